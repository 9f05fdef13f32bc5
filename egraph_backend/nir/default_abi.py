"""The ABI of a shader that comes without an ABI file, derived from how it uses its arguments. See docs/inputs.md.

Whatever the dump does not determine is noted as a guess, so that no run rests on it.
"""

import re
from collections import defaultdict

from ..machine.chips import find_chip
from ..support.errors import InputError, Location
from .abi import DEFAULT_ADDRESS32_HI, SYSTEM_SGPRS, Abi, Argument, Binding, Guess, place_arguments
from .base_types import BaseType, base_types
from .entry import scratch_sgprs
from .float_controls import float_mode
from .header import Header
from .intrinsics import Effect
from .shader import Alu, Body, Constant, Instruction, Intrinsic, Source, Value, instructions, intrinsics

WAVE_SIZE = "the wave size"  # as a guess names it
_MAX_BASE = 63
_PLACE = re.compile(r"[^[]*\(\S+, (\d{1,2}), (\d{1,9})\)")  # the set and binding that a declaration ends with
_SAME_IN_ANY_WAVE = re.compile(r"(load|store)_(?!subgroup_id|.*wg_div).*|.*atomic.*|barrier")


def default_abi(header: Header, body: Body, target: str) -> Abi:
    inference = _Inference(header, body, target)
    arguments, user_sgprs = inference.arguments()
    wave_size, is_assumed = inference.wave_size(), not header.is_for_default_abi
    return Abi(
        target,
        wave_size,
        arguments,
        float_mode(header.float_controls),
        inference.uses.address32_hi,
        user_sgprs,
        tuple(inference.bindings),
        inference.push_constant_size,
        is_assumed=is_assumed,
        guesses=tuple(inference.guesses) if is_assumed else (),
    )


class _Inference:
    def __init__(self, header: Header, body: Body, target: str) -> None:
        self.loads = {each.number("base"): each for each in argument_loads(body, header.file)}
        self.header, self.target, self.uses = header, target, _Uses(body)
        self.used = {each.name: each for each in reversed(list(intrinsics(body)))}  # the first of each
        self.masks = {
            name: {value.size for each in intrinsics(body) if each.name == name for value in _mask_of(each)}
            for name in ("ballot", "inverse_ballot")
        }
        self.first_base = 0 if 0 in self.loads else 1  # Mesa 26.2 passes no `ring_offsets` from GFX11
        self.bindings: list[Binding] = []
        self.push_constant_size = 0
        self.guesses: list[Guess] = []
        if "workgroup_size" not in header:
            self.guesses.append(Guess("the workgroup's size", max(header.start, 1)))
        if not ("shader" in header and header.release.keeps_float_mode) and (line := _first_float_line(body)):
            self.guesses.append(Guess("the float mode", line))

    def wave_size(self) -> int:
        """RADV gives a ballot 32 bits only in wave32, and an inverse ballot the wave's size."""
        if 32 not in find_chip(self.target).wave_sizes:
            return 64
        if stated := self.header.wave_size:
            return stated
        if self.masks["inverse_ballot"] == {32} or self.masks["ballot"] == {32}:
            return 32
        lines = [each.line for name, each in self.used.items() if not _SAME_IN_ANY_WAVE.fullmatch(name)]
        if lines and not self.masks["inverse_ballot"]:
            self.guesses.append(Guess(WAVE_SIZE, min(lines)))
        return 64

    def arguments(self) -> tuple[tuple[Argument, ...], int]:
        """Also how many SGPRs the driver fills."""
        chip, ids, sets = find_chip(self.target), self._local_ids(), self._descriptor_sets()
        system = self._system_values()
        names = sets | system | self._push_constants(len(sets), system)
        shapes: list[tuple[str, str, int]] = []
        for base in range(max(self.loads, default=0) + 1):
            if base in ids:
                shapes.append((ids[base], "v", self._size(base)))
            elif base in names:
                shapes.append((names[base], "s", self._size(base)))
            else:
                shapes.append((f"unused[{base}]", "s", 1) if base else ("ring_offsets", "s", 2))
        if "load_num_workgroups" in self.used:
            shapes.append(("num_workgroups", "s", 3))
        user_sgprs = sum(size for name, file, size in shapes if file == "s" and name not in SYSTEM_SGPRS)
        if user_sgprs > _MAX_BASE:
            cause = f"the arguments need {user_sgprs} SGPRs, which no driver passes"
            raise InputError(cause, Location(self.header.file))
        added = [f"workgroup_id.{axis}" for axis in "xyz" if "load_workgroup_id" in self.used]
        added += ["tg_size"] if "load_subgroup_id" in self.used else []
        added = [] if chip.has("trap_temporaries") else [name for name in added if name not in system.values()]
        added += scratch_sgprs(chip)
        shapes += [(name, "s", 1) for name in added]
        # The hardware's SGPRs follow the driver's, in this order.
        ranks = {name: rank for rank, name in enumerate([*SYSTEM_SGPRS, "scratch_offset"], start=1)}
        order = sorted(range(len(shapes)), key=lambda base: ranks.get(shapes[base][0], 0))
        placed = dict(zip(order, place_arguments(shapes[base] for base in order), strict=True))
        return tuple(placed[base] for base in sorted(placed)), user_sgprs

    def _system_values(self) -> dict[int, str]:
        """Those that are arguments follow the push constants: x, then y and z, which have a bound, then `tg_size`."""
        if not self.header.release.system_values_are_arguments:
            return {}
        loads = {base: self.loads[base] for base in self._other_scalars() if base not in self.uses.pointers}
        bases: dict[str, int] = {}
        for base, load in loads.items():
            if "wg_div" in load.name or self._size(base) == 3:
                bases["tg_size" if "wg_div" in load.name else "num_workgroups"] = base
        if not find_chip(self.target).has("trap_temporaries"):
            words = [base for base in loads if base not in bases.values() and self._size(base) == 1]
            bounded = [base for base in words if loads[base].indices.get("arg_upper_bound_u32_amd")]
            plain = [base for base in words if base not in bounded]
            bases |= zip(("workgroup_id.y", "workgroup_id.z"), bounded, strict=False)
            bases |= zip(["workgroup_id.x"], plain[-1:], strict=False)
            has_x = self.header.release.marks_tg_size and 4 * (len(plain) - 1) == self.header.number("uniforms")
            if len(bounded) == 1 or (plain and not has_x):
                self.guesses.append(Guess("which arguments hold the workgroup ID", loads[words[-1]].line))
        return {base: name for name, base in bases.items()}

    def _other_scalars(self) -> list[int]:
        loads = self.loads.items()
        return sorted(b for b, load in loads if load.name.startswith("load_scalar") and b not in self.uses.descriptors)

    def _size(self, base: int) -> int:
        result = self.loads[base].result if base in self.loads else None
        return result.components if result else 1

    def _local_ids(self) -> dict[int, str]:
        """The IDs have consecutive bases. If x is not loaded, the upper bounds tell which axis comes first."""
        loads = self.loads
        bounds = {b: load.indices.get("arg_upper_bound_u32_amd") for b, load in loads.items() if "vector" in load.name}
        if not bounds:
            return {}
        x, y, z = (size - 1 for size in self.header.numbers("workgroup_size", 3) or (0, 0, 0))
        is_packed = find_chip(self.target).has("packed_local_ids")
        axes = {"packed": x | y << 10 | z << 20} if is_packed else {"x": x, "y": y, "z": z}
        first, fitting = min(bounds), []
        for start in range(first, first - len(axes), -1):
            expected = dict(enumerate(axes.values(), start))
            if bounds.items() <= expected.items() and all(base in bounds or base not in loads for base in expected):
                fitting.append(start)
        if len(fitting) != 1:
            self.guesses.append(Guess(f"which local invocation ID argument {first} is", loads[first].line))
        names = {base: f"argument[{base}]" for base in bounds}
        for base, axis in enumerate(axes, start=fitting[0] if fitting else first):
            if base in bounds or base not in loads:
                names[base] = f"local_invocation_id.{axis}"
        return names

    def _descriptor_sets(self) -> dict[int, str]:
        """RADV passes sets, and lays out bindings, by their numbers. If all that are declared are used, that tells."""
        offsets = {base: sorted(self.uses.descriptors[base]) for base in sorted(self.uses.descriptors)}
        declared = _declared_buffers(self.header)
        is_known = (
            list(offsets) == list(range(self.first_base, self.first_base + len(declared)))
            and list(map(len, offsets.values())) == list(map(len, declared.values()))
            and self.uses.irregular.isdisjoint(offsets)
        )
        if not is_known:
            declared = {number: [offset // 16 for offset in each] for number, each in enumerate(offsets.values())}
            if offsets:
                self.guesses.append(Guess("the set and binding of each descriptor", self.loads[min(offsets)].line))
        for (number, bindings), listed in zip(declared.items(), offsets.values(), strict=True):
            pairs = zip(bindings, listed, strict=True)
            self.bindings += [Binding(number, binding, "storage_buffer", 1, offset) for binding, offset in pairs]
        return {base: f"descriptor_set[{number}]" for base, number in zip(offsets, declared, strict=True)}

    def _push_constants(self, sets: int, system: dict[int, str]) -> dict[int, str]:
        """RADV passes just the words that are read, so only when that is all of them is it known which is which."""
        scalars, first = [base for base in self._other_scalars() if base not in system], self.first_base + sets
        names, pushed = {}, 0
        for base in scalars:
            names[base] = "push_constants_ptr" if base in self.uses.pointers else f"push_constant[{pushed}]"
            pushed += 0 if base in self.uses.pointers else 4 * self._size(base)
        self.push_constant_size = pushed if self.uses.pointers.isdisjoint(scalars) else 256
        is_known = (
            scalars == list(range(first, first + len(scalars)))
            and 4 * len(scalars) == pushed == self.header.number("uniforms")
            # In Mesa 25.0 the workgroup ID comes next; without it, the last could be `tg_size`.
            and ("load_workgroup_id" in self.used or self.header.release.system_values_are_arguments)
        )
        if scalars and not is_known:
            which = f"argument {scalars[0]} holds" if len(scalars) == 1 else f"arguments {str(scalars)[1:-1]} hold"
            self.guesses.append(Guess(f"which push constant or system value {which}", self.loads[scalars[0]].line))
        return names


def argument_loads(body: Body, file: str) -> list[Intrinsic]:
    loads = [each for each in intrinsics(body) if each.info.effect is Effect.ARGUMENT and not each.reads_ttmp]
    for load in loads:
        if load.indices.get("base") not in range(_MAX_BASE + 1):
            raise InputError(f"`{load.name}` needs a `base` from 0 to {_MAX_BASE}", Location(file, load.line))
    return loads


def _first_float_line(body: Body) -> int | None:
    for each in instructions(body):
        if isinstance(each, Alu):
            (operand,), result = base_types(each.opcode, 1)
            if not {operand, result}.isdisjoint((BaseType.FLOAT, BaseType.HALVES)):
                return each.line
        elif isinstance(each, Intrinsic) and each.operation.startswith("f"):
            return each.line
    return None


def _mask_of(ballot: Intrinsic) -> list[Value]:
    values = [ballot.result, *(source.value for source in ballot.sources)]
    return [value for value in values if value and value.size > 1]


def _declared_buffers(header: Header) -> dict[int, list[int]]:
    """The bindings of each set, in order. Nothing if one is an array, whose elements cannot be told apart."""
    places = set()
    for line in header.declarations:
        if line.startswith(("decl_var ssbo", "decl_var ubo")):
            if not (match := _PLACE.fullmatch(line)):
                return {}
            places.add((int(match[1]), int(match[2])))
    sets = defaultdict(list)
    for number, binding in sorted(places):
        sets[number].append(binding)
    return sets


class _Uses:
    """Which scalar arguments are the low halves of pointers, and at which offsets those hold descriptors."""

    def __init__(self, body: Body) -> None:
        self.pointers: set[int] = set()
        self.descriptors: dict[int, set[int]] = {}
        self.irregular: set[int] = set()  # the pointers that are not only for descriptors at constant offsets
        self.address32_hi = DEFAULT_ADDRESS32_HI
        self._definitions: dict[Value, Instruction] = {each.result: each for each in instructions(body) if each.result}
        self._words: dict[Value, set[int]] = defaultdict(set)  # of each value: those at which a descriptor starts
        for each in intrinsics(body):
            if "descriptor" in each.info.sources and len(each.sources) == len(each.info.sources):
                first = self._origin(each.roles["descriptor"])
                self._words[first.value].add(first.swizzle[0])
        for load in intrinsics(body):
            if len(load.sources) == 2 and load.name in ("load_smem_amd", "load_global_amd"):  # Mesa 26 has the second
                self._note_load(load, self._words[load.result] if load.result else set())

    def _origin(self, descriptor: Source) -> Source:
        """Mesa 26 loads several descriptors at once, and takes them apart."""
        made = self._definitions.get(descriptor.value)
        return made.sources[0] if isinstance(made, Alu) and made.opcode in ("vec4", "mov") else descriptor

    def _note_load(self, load: Intrinsic, descriptors: set[int]) -> None:
        pointer, offset = (self._definitions.get(source.value) for source in load.sources)
        if not (isinstance(pointer, Alu) and pointer.opcode == "pack_64_2x32_split" and len(pointer.sources) == 2):
            return
        low, high = (self._definitions.get(source.value) for source in pointer.sources)
        if isinstance(low, Intrinsic) and low.name == "load_scalar_arg_amd" and isinstance(high, Constant):
            self.pointers.add(base := low.number("base"))
            self.address32_hi = high.values[0]
            if descriptors:
                offsets = self.descriptors.setdefault(base, set())
                if isinstance(offset, Constant) and isinstance(start := load.indices.get("base", 0), int):
                    offsets.update((start + offset.values[0] + 4 * word) % 2**32 for word in descriptors)
            if not (descriptors and isinstance(offset, Constant)):
                self.irregular.add(base)
