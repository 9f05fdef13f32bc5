"""Atomic operations on buffers, global memory and LDS."""

from ..machine.locations import Const, File
from ..nir.shader import Intrinsic
from .accesses import access, prefix
from .memory import address_of
from .prologue import Prologue
from .skeleton import Emission
from .values import Values

# NIR's operation -> (its name in vector memory, in LDS, and its type there)
_NAMES = {
    "iadd": ("add", "add", "u"),
    "imin": ("smin", "min", "i"),
    "umin": ("umin", "min", "u"),
    "imax": ("smax", "max", "i"),
    "umax": ("umax", "max", "u"),
    "iand": ("and", "and", "b"),
    "ior": ("or", "or", "b"),
    "ixor": ("xor", "xor", "b"),
    "xchg": ("swap", "wrxchg", "b"),
    "cmpxchg": ("cmpswap", "cmpst", "b"),
    "fcmpxchg": ("fcmpswap", "cmpst", "f"),
    "inc_wrap": ("inc", "inc", "u"),
    "dec_wrap": ("dec", "dec", "u"),
    "fadd": ("add_f32", "add", "f"),
    "fmin": ("fmin", "min", "f"),
    "fmax": ("fmax", "max", "f"),
}


def translate_atomic(values: Values, prologue: Prologue, atomic: Intrinsic) -> None:
    result, operation, specs = atomic.result, str(atomic.indices["atomic_op"]), values.machine.specs
    assert result
    address, returns = address_of(values, prologue, atomic), bool(values.survey.users[result])
    first = 2 if address.space == "buffer" else 1
    # For a swap, NIR has the value to compare with, and then the new one.
    data = [values.words(values.read(each)[0]) for each in atomic.sources[first : first + 1 + ("swap" in atomic.name)]]
    in_memory, in_lds, kind = _NAMES[operation]
    if address.space == "lds":
        if in_lds == "cmpst" and "ds_cmpst_b32" not in specs:
            in_lds, data = "cmpstore", data[::-1]
        returns |= operation == "xchg"
        name = f"ds_{in_lds}{'_rtn' * returns}_{kind}{result.size}"
    else:
        name = f"{prefix(values, address.space)}_atomic_{in_memory}{'_x2' * (result.size == 64)}"
        data = [[word for words in reversed(data) for word in words]]
    if name not in specs:
        raise values.unsupported(atomic, f"{values.machine.name} has no {result.size}-bit `{operation}` on this memory")
    target = values.temp(File.VGPR, result.size // 8) if returns else None
    access(values, name, address._replace(reorderable=False), 0, target, data)
    values.terms[result] = [values.from_words(values.word_leaves(target, uniform=False))] if target else [None]


def translate_append(values: Values, intrinsic: Intrinsic) -> None:
    """One update of a counter for the whole wave."""
    assert intrinsic.result
    machine, count = values.machine, values.temp(File.SGPR, 4)
    name = "ds_append" if intrinsic.name == "shared_append_amd" else "ds_consume"

    def emit(emission: Emission) -> None:
        builder = emission.builder
        builder.emit(name, [lanes := builder.temp(File.VGPR)], offset=intrinsic.number("base"))
        if machine.wave_size <= machine.limits.lds_lanes or values.program.workgroup_size <= machine.wave_size:
            builder.emit("v_readfirstlane_b32", [count], [lanes])
            return
        # Another wave can come between the two halves of a wave64, and only the second half updates the counter.
        last = builder.temp(File.SGPR)
        builder.emit("s_flbit_i32_b64", [above := builder.temp(File.SGPR)], [machine.exec])
        builder.emit("s_sub_u32", [last], [Const(machine.wave_size - 1, 4), above])
        builder.emit("v_readlane_b32", [count], [lanes, last])

    values.step([], emit)
    values.terms[intrinsic.result] = [values.leaf(count, uniform=True)]
