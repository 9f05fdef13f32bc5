"""The ABI of a shader that comes without an ABI file, derived from how it uses its arguments. See docs/inputs.md."""

from ..errors import InputError, Location
from .abi import Abi, Argument, Binding, generation
from .shader import Alu, Body, Constant, Instruction, Intrinsic, Value, instructions, intrinsics

_MAX_BASE = 63
_ADDRESS32_HI = 0xFFFF8000


def default_abi(
    body: Body, file: str, target: str, workgroup: tuple[int, ...] | None, float_controls: int, wave: int
) -> Abi:
    loads = {each.number("base"): each for each in _argument_loads(body, file)}
    gfx, uses = generation(target), _Uses(body)
    names = _local_id_names(loads, gfx, workgroup)
    sets: dict[int, int] = {}
    shapes: list[tuple[str, str, int]] = []
    pushed = 0
    for base in range(max(loads, default=0) + 1):
        load = loads.get(base)
        size = load.result.components if load and load.result else 1
        if base in names:
            shapes.append((names[base], "v", size))
        elif not load:
            shapes.append((f"unused[{base}]", "s", 1) if base else ("ring_offsets", "s", 2))
        elif base in uses.descriptors:
            shapes.append((f"descriptor_set[{sets.setdefault(base, len(sets))}]", "s", size))
        elif base in uses.pointers:
            shapes.append(("push_constants_ptr", "s", size))
        else:
            shapes.append((f"push_constant[{pushed}]", "s", size))
            pushed += 4 * size
    used = {each.name for each in intrinsics(body)}
    if "load_num_workgroups" in used:
        shapes.append(("num_workgroups", "s", 3))
    user_sgprs = sum(size for _, register_file, size in shapes if register_file == "s")
    if user_sgprs > _MAX_BASE:
        raise InputError(f"the arguments need {user_sgprs} SGPRs, which no driver passes", Location(file))
    system = [f"workgroup_id.{axis}" for axis in "xyz" if "load_workgroup_id" in used]
    system += ["tg_size"] * ("load_subgroup_id" in used) + ["scratch_offset"] * (gfx < 11)
    bindings = tuple(
        Binding(sets[base], offset // 16, "storage_buffer", 1, offset)
        for base in sets
        for offset in sorted(uses.descriptors[base])
    )
    masks = {each.sources[0].value.size for each in intrinsics(body) if each.name == "inverse_ballot"}
    return Abi(
        target,
        32 if gfx >= 10 and (wave == 32 or masks == {32}) else 64,
        _place([*shapes, *((name, "s", 1) for name in system)]),
        _float_mode(float_controls),
        uses.address32_hi,
        user_sgprs,
        bindings,
        256 if uses.pointers - uses.descriptors.keys() else pushed,
    )


def _argument_loads(body: Body, file: str) -> list[Intrinsic]:
    loads = [each for each in intrinsics(body) if each.name.endswith("_arg_amd")]
    for load in loads:
        if load.indices.get("base") not in range(_MAX_BASE + 1):
            raise InputError(f"`{load.name}` needs a `base` from 0 to {_MAX_BASE}", Location(file, load.line))
    return loads


def _local_id_names(loads: dict[int, Intrinsic], gfx: int, workgroup: tuple[int, ...] | None) -> dict[int, str]:
    """The three IDs have consecutive bases. If x is not loaded, the upper bounds tell which axis comes first."""
    bounds = {
        base: load.indices.get("arg_upper_bound_u32_amd") for base, load in loads.items() if "vector" in load.name
    }
    if not bounds:
        return {}
    first = min(bounds)
    axes = ("packed",) if gfx >= 11 else ("x", "y", "z")
    for start in range(first, first - len(axes), -1) if workgroup else ():
        expected = {start + axis: size - 1 for axis, size in enumerate(workgroup or ())}
        if bounds.items() <= expected.items() and all(base in bounds or base not in loads for base in expected):
            first = start
            break
    names = {base: f"argument[{base}]" for base in bounds}
    for base, axis in enumerate(axes, start=first):
        if base in bounds or base not in loads:
            names[base] = f"local_invocation_id.{axis}"
    return names


def _place(shapes: list[tuple[str, str, int]]) -> tuple[Argument, ...]:
    free = {"s": 0, "v": 0}
    arguments = []
    for name, file, size in shapes:
        arguments.append(Argument(name, file, free[file], size))
        free[file] += size
    return tuple(arguments)


def _float_mode(float_controls: int) -> int:
    def demands(*bits: int) -> bool:
        return any(float_controls >> bit & 1 for bit in bits)

    keep16 = demands(9, 11) or not demands(12, 14)
    return 0x03 * demands(19) | 0x0C * demands(18, 20) | 0x30 * demands(10) | 0xC0 * keep16


class _Uses:
    """Which scalar arguments are the low halves of pointers, and at which offsets those hold descriptors."""

    def __init__(self, body: Body) -> None:
        self.pointers: set[int] = set()
        self.descriptors: dict[int, set[int]] = {}
        self.address32_hi = _ADDRESS32_HI
        self._makers: dict[Value, Instruction] = {each.result: each for each in instructions(body) if each.result}
        buffers = {
            source.value
            for each in intrinsics(body)
            if "ssbo" in each.name or "ubo" in each.name
            for source in each.sources[each.name == "store_ssbo" :][:1]
        }
        for load in intrinsics(body):
            if load.name == "load_smem_amd" and len(load.sources) == 2:
                self._note_load(load, is_descriptor=load.result in buffers)

    def _note_load(self, load: Intrinsic, *, is_descriptor: bool) -> None:
        pointer, offset = (self._makers.get(source.value) for source in load.sources)
        if not (isinstance(pointer, Alu) and pointer.opcode == "pack_64_2x32_split" and len(pointer.sources) == 2):
            return
        low, high = (self._makers.get(source.value) for source in pointer.sources)
        if isinstance(low, Intrinsic) and low.name == "load_scalar_arg_amd" and isinstance(high, Constant):
            self.pointers.add(low.number("base"))
            self.address32_hi = high.values[0]
            if is_descriptor:
                offsets = self.descriptors.setdefault(low.number("base"), set())
                offsets.update(offset.values[:1] if isinstance(offset, Constant) else ())
