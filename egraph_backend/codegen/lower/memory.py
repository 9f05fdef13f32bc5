"""The instructions for loads, stores, atomics and barriers."""

from collections.abc import Sequence
from functools import cache

from ...machine.instruction import Instruction
from ...machine.locations import Const, File, Part, Source
from ...machine.machine import Machine
from ...machine.memory_model import Access, Scope, Space
from ...machine.specs import FENCE, Spec
from ...support.errors import UnsupportedError
from ...translate.nodes import Address, Append, Atomic, Barrier, Load, Store, TypedLoad
from ...translate.uses import Use
from ..ir.builder import Builder
from .emission import Emitter

_WORKGROUP_BARRIER = -1
_WIDTHS = {1: "byte", 2: "short", 4: "dword"}


def vector_stem(machine: Machine, space: Space) -> str:
    """A target without instructions of its own for a space reaches it through FLAT or a descriptor."""
    fallback = "flat" if space is Space.GLOBAL else "buffer"
    return space.value if f"{space.value}_load_dword" in machine.opcodes else fallback


def width_suffix(size: int) -> str:
    return _WIDTHS.get(size) or f"dwordx{size // 4}"


def lower_load(emitter: Emitter, load: Load) -> None:
    target, access, address, size, is_signed, transposes = load
    if target.file is File.SGPR:
        name = f"{'s_buffer' if address.descriptor else 's'}_load_{width_suffix(size)}"
    elif transposes:
        name = f"global_load_tr_b{8 * size}"
    elif access.space is Space.LDS:
        name = _lds_name("read", address, size, "b" if size >= 4 else "i" if is_signed else "u")
    else:
        sign = "" if size >= 4 else "s" if is_signed else "u"
        name = f"{vector_stem(emitter.builder.machine, access.space)}_load_{sign}{width_suffix(size)}"
    _emit(emitter, name, access, address, target)


def lower_typed_load(emitter: Emitter, load: TypedLoad) -> None:
    target, access, address, channels, format = load
    name = f"tbuffer_load_format_{'d16_' * (target.size < 4 * channels)}{'xyzw'[:channels]}"
    if name not in emitter.builder.machine.specs:
        raise UnsupportedError(f"{emitter.builder.machine.name} has no typed load of 16-bit values")
    _emit(emitter, name, access, address, target).fields["format"] = format


def lower_store(emitter: Emitter, store: Store) -> None:
    access, address, size, data = store
    if access.space is Space.LDS:
        name = _lds_name("write", address, size, "b")
    else:
        name = f"{vector_stem(emitter.builder.machine, access.space)}_store_{width_suffix(size)}"
    _emit(emitter, name, access, address, None, data)


def lower_atomic(emitter: Emitter, atomic: Atomic) -> None:
    target, access, address, operation, data, compare = atomic
    machine, bits = emitter.builder.machine, 32 * len(data)
    stem = "ds" if access.space is Space.LDS else vector_stem(machine, access.space)
    spec = atomic_spec(machine, stem, operation, bits, returns=stem != "ds" or target is not None)
    assert spec.definition
    roles = [each.name for each in spec.definition.parameters]
    operands = {"data": data, "compare": compare} if "compare" in roles else {"data": [*data, *compare]}
    _emit(emitter, spec.name, access, address, target, [operands[role] for role in roles if role in operands])


def atomic_spec(machine: Machine, stem: str, operation: str, bits: int, *, returns: bool) -> Spec:
    if spec := _atomics(machine, stem).get((operation, bits, returns)):
        return spec
    raise UnsupportedError(f"{machine.name} has no {bits}-bit `{operation}` on this memory")


@cache
def _atomics(machine: Machine, stem: str) -> dict[tuple[str | int, int, bool], Spec]:
    """Those whose names start so, by their meanings: the trait `atomic`, the size, and whether there is a result."""
    found = {}
    for spec in (machine.specs[name] for name in machine.specs if name.startswith(f"{stem}_")):
        if spec.definition and spec.definition.parameters and "atomic" in spec.traits:
            results, data = spec.definition.results, spec.definition.parameters[-1]
            size = int(results[0].size if results else data.size)
            found[spec.traits["atomic"][0], size, bool(results)] = spec
    return found


def lower_append(emitter: Emitter, append: Append) -> None:
    builder = emitter.builder
    machine, lanes = builder.machine, builder.temp(File.VGPR)
    builder.emit("ds_consume" if append.consumes else "ds_append", [lanes], offset=append.offset)
    if machine.wave_size <= machine.chip.lds_lanes or builder.program.workgroup_size <= machine.wave_size:
        builder.emit("v_readfirstlane_b32", [append.target], [lanes])
        return
    # Another wave can come between the two halves of a wave64, and only the second half updates the counter.
    above = emitter.select("ufind_msb_rev", [machine.exec], File.SGPR)
    last = emitter.select("isub", [Const(machine.wave_size - 1, 4), above], File.SGPR)
    builder.emit("v_readlane_b32", [append.target], [lanes, last])


def lower_barrier(builder: Builder, barrier: Barrier) -> None:
    """A wave sees its own accesses in order, so there is something to wait for only if other waves are meant."""
    has_other_waves = builder.program.workgroup_size > builder.machine.wave_size
    meets = barrier.execution is Scope.WORKGROUP and has_other_waves
    spaces = barrier.spaces if barrier.memory >= (Scope.WORKGROUP if has_other_waves else Scope.DEVICE) else ()
    # Also where the waves share a cache that keeps their accesses in order. ACO waits there if they are FLAT, and
    # in Mesa 26 if a store to LDS announces them.
    buffers = Space.GLOBAL in spaces
    builder.emit(FENCE, lds=meets or (Space.LDS in spaces and has_other_waves), vmem=buffers, smem=buffers)
    if meets and builder.machine.has("split_barrier"):
        builder.emit("s_barrier_signal", [], [Const(_WORKGROUP_BARRIER % 2**32, 4)])
        builder.emit("s_barrier_wait", imm=_WORKGROUP_BARRIER % 2**16)
    elif meets:
        builder.emit("s_barrier")


def _lds_name(verb: str, address: Address, size: int, kind: str) -> str:
    if not address.pair:
        return f"ds_{verb}_{kind}{8 * size}"
    return f"ds_{verb}2{'st64' if address.pair.unit > size else ''}_b{4 * size}"


def _emit(
    emitter: Emitter,
    name: str,
    access: Access,
    address: Address,
    target: Part | None,
    data: Sequence[Sequence[Use | None]] = (),
) -> Instruction:
    """Each item of `data` is an operand, given as the words that lie side by side."""
    builder, parts = emitter.builder, emitter.address(address.mode)
    spec, field = builder.machine.specs[name], parts["offset"]
    assert spec.definition and isinstance(field, Const)
    takes_zero = spec.forms[0].encoding == "mubuf" and not builder.machine.has("vbuffer")
    given: dict[str, Source] = {"soffset": Const(0, 4)} if takes_zero else {}
    given |= parts
    if address.descriptor:
        given["descriptor"] = builder.collect(File.SGPR, [*map(emitter.source, address.descriptor)])
    if access.space is Space.SCRATCH and "vaddr" in parts:
        given["voffset"] = parts["vaddr"]
    if address.scalar_offset:
        given["soffset"] = emitter.source(address.scalar_offset)
    if address.record:  # it comes first in the same operand
        within = [parts["voffset"]] if "voffset" in parts else []
        given["voffset"] = builder.collect(File.VGPR, [emitter.source(address.record), *within])
    roles = spec.definition.parameters[: len(spec.definition.parameters) - len(data)]
    sources = [given.get(role.name) for role in roles]
    sources += [_gathered(emitter, words) for words in data]
    offset = field.value - (field.value >> 31 << 32)
    fields = builder.machine.chip.memory.bits(spec, access)
    if pair := address.pair:
        fields |= {"offset0": pair.first + offset // pair.unit, "offset1": pair.second + offset // pair.unit}
    else:
        fields["offset"] = offset
    fields["idxen"] = int(address.record is not None)
    instruction = builder.emit(spec, [target] * len(spec.definition.results), sources, **fields)
    instruction.access = access
    return instruction


def _gathered(emitter: Emitter, words: Sequence[Use | None]) -> Part:
    builder = emitter.builder
    pieces = [emitter.source(word) if word else builder.temp(File.VGPR) for word in words]
    builder.undefine([piece for piece, word in zip(pieces, words, strict=True) if not word and isinstance(piece, Part)])
    return builder.collect(File.VGPR, pieces)
