"""An instruction's register constraints. They are found by trying registers, so only `fits` knows encodings.

A *slot* is a position in an instruction's results followed by its operands.
"""

from collections.abc import Hashable, Iterator, Mapping
from functools import cache, lru_cache
from itertools import product
from typing import NamedTuple

from attrs import evolve, frozen

from ...machine.fitting import shortest_size
from ...machine.instruction import Instruction, Result
from ...machine.locations import NULL, VCC, Const, File, Part, Reg, Source, Storage
from ...machine.machine import Machine
from ...machine.specs import DstUnused, Spec, Unit
from .editing import rebuilt

LOW_VGPRS = 128  # that the short encodings of 16-bit instructions reach on GFX11
_ACCUMULATOR = 2  # the operand
_PROBE_SPACING = 32  # bytes between the registers that are tried


class Requirements(NamedTuple):
    tied: int | None = None  # the slot that must have the register of the first result
    vcc: tuple[int, ...] = ()  # the slots that must be VCC
    misplaced: tuple[int, ...] = ()  # those that cannot be at their byte offset, and need a temporary of their own
    offsets: tuple[tuple[int, int], ...] = ()  # slots of narrow temporaries, each with the set of bytes it can be at
    wide: bool = False  # a narrow result clobbers the rest of its register
    low: bool = False  # the VGPRs must be below LOW_VGPRS
    # Hints, for a shorter encoding or one register fewer:
    shorter_tied: int | None = None
    shorter_vcc: tuple[int, ...] = ()
    nullable: int | None = None  # the slot of a carry that can go to the null register


UNCONSTRAINED = Requirements()
_PROBED: dict[Hashable, Requirements] = {}


def slots(instruction: Instruction) -> list[Source | None]:
    return [each.target for each in instruction.results] + [each.source for each in instruction.operands]


def with_slots(instruction: Instruction, new: Mapping[int, Storage]) -> Instruction:
    results = [each._replace(target=new.get(slot, each.target)) for slot, each in enumerate(instruction.results)]
    operands = enumerate(instruction.operands, len(results))
    return rebuilt(instruction, results, [each._replace(source=new.get(slot, each.source)) for slot, each in operands])


def placed_result(result: Result, register: Reg, keep: bool) -> Result:
    if result.insert:
        return Result(register.part(*result.insert), DstUnused.ZERO)
    keeps = keep and register.size < 4 and register.file is File.VGPR
    return Result(register, DstUnused.KEEP if keeps else DstUnused.ANY)


def requirements_of(instruction: Instruction, machine: Machine) -> Requirements:
    spec = instruction.spec
    if spec.unit is Unit.PSEUDO:
        return UNCONSTRAINED
    locations = slots(instruction)
    if "matrix" in spec.traits:  # the result may not overlap just part of C
        return Requirements(tied=1 + _ACCUMULATOR) if isinstance(locations[-1], Part) else UNCONSTRAINED
    ties, masks = _options(spec, len(instruction.operands))
    has_carry = spec.unit is Unit.VALU and len(instruction.results) > 1
    narrow = [each for each in locations if isinstance(each, Part) and (each.offset | each.size) & 3]
    if not (ties or masks or has_carry or narrow):
        return UNCONSTRAINED
    key = _key(instruction, locations, machine)
    if key not in _PROBED:
        _PROBED[key] = _Prober(instruction, machine).requirements()
    return _PROBED[key]


@cache
def _options(spec: Spec, operand_count: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The slots that some encoding ties to the result, and those that some encoding has in VCC."""
    forms = [form for form in spec.forms if len(form.sources) == operand_count]
    first = len(spec.definition.results) if spec.definition else 0
    ties = {first + slot.tied for form in forms for slot in form.results[:1] if slot.tied is not None}
    if "accumulates" in spec.traits:
        ties.add(first + _ACCUMULATOR)
    if "also" in spec.traits and spec.unit is Unit.SALU and first > 0 and operand_count == 2:
        ties |= {first, first + 1}
    fixed = ([each.fixed for each in form.results] + [each.fixed for each in form.sources] for form in forms)
    masks = {slot for numbers in fixed for slot, number in enumerate(numbers) if number == VCC}
    return tuple(sorted(ties, reverse=True)), tuple(sorted(masks))


def _key(instruction: Instruction, locations: list[Source | None], machine: Machine) -> Hashable:
    spec = instruction.spec
    key: list[Hashable] = [machine, spec, *(name for name, value in instruction.fields.items() if value)]
    key += [result.insert for result in instruction.results]
    key += [operand[1:] for operand in instruction.operands]
    scalars = [_identity(each) for each in locations]
    for slot, (location, scalar) in enumerate(zip(locations, scalars, strict=True)):
        if isinstance(location, Part):
            temp = location.temp
            key.append((temp.file is File.VGPR, temp.size < 3, location.offset & 3, location.size))
        elif isinstance(location, Const):
            key.append(_constant_key(machine, spec, slot - len(instruction.results), location))
        else:
            key.append(location)
        key.append(scalar and scalars.index(scalar))
    return tuple(key)


def _identity(location: Source | None) -> Hashable:
    """The same for the operands that take one place on the constant bus together."""
    if isinstance(location, Part):
        return (location.temp, location.offset >> 2) if location.temp.file is File.SGPR else None
    return location


@lru_cache(maxsize=4096)
def _constant_key(machine: Machine, spec: Spec, index: int, constant: Const) -> Hashable:
    """Of a plain word, it only matters whether it is inline and whether it has 16 bits."""
    kinds = [slot.kind for slot in spec.forms[0].sources]
    if constant.size == 4 and index < len(kinds) and kinds[index] in ("b32", "f32"):
        return machine.is_inline(constant, kinds[index]), (constant.value + 0x8000) % 2**32 < 0x10000, None
    return constant


@frozen
class _Trial:
    offsets: Mapping[int, int]  # in their registers, of the VGPR slots
    tied: int | None = None
    vcc: tuple[int, ...] = ()
    keep: bool = True
    high: bool = False
    null: int | None = None


class _Prober:
    def __init__(self, instruction: Instruction, machine: Machine) -> None:
        self._instruction = instruction
        self._machine = machine
        self._parts = {slot: each for slot, each in enumerate(slots(instruction)) if isinstance(each, Part)}
        self._natural = {slot: part.offset & 3 for slot, part in self._parts.items() if part.file is File.VGPR}
        ties, masks = _options(instruction.spec, len(instruction.operands))
        self._ties = [slot for slot in ties if 0 in self._parts and slots(instruction)[slot]]
        self._masks = tuple(slot for slot in masks if slot in self._parts)

    def requirements(self) -> Requirements:
        base = next((trial for trial in self._trials() if self._size(trial)), None)
        if base is None:
            raise ValueError(f"no registers would let this be encoded: {self._instruction}")
        for slot in base.vcc:
            if self._size(freer := evolve(base, vcc=tuple(each for each in base.vcc if each != slot))):
                base = freer
        size = self._size(base)
        offsets = self._offsets(base)
        optional_ties = [slot for slot in self._ties if base.tied is None and self._are_alike(0, slot)]
        carries = [slot for slot in self._parts if 0 < slot < len(self._instruction.results) and slot not in base.vcc]
        return Requirements(
            tied=base.tied,
            vcc=base.vcc,
            misplaced=tuple(slot for slot, offset in self._natural.items() if base.offsets[slot] != offset),
            offsets=tuple((slot, sum(1 << offset for offset in found)) for slot, found in offsets.items()),
            wide=not base.keep,
            low=self._machine.has("true16") and not self._always_fits(evolve(base, high=True), offsets),
            shorter_tied=next((each for each in optional_ties if 0 < self._size(evolve(base, tied=each)) < size), None),
            shorter_vcc=self._masks if 0 < self._size(evolve(base, vcc=self._masks)) < size else (),
            nullable=next((each for each in carries if self._nullable(base, offsets, each)), None),
        )

    def _are_alike(self, first: int, second: int) -> bool:
        parts = self._parts
        return second in parts and (parts[first].file, parts[first].size) == (parts[second].file, parts[second].size)

    def _trials(self) -> Iterator[_Trial]:
        """Those that cost the fewest copies come first."""
        natural, result = self._natural, {0: 0} if self._instruction.results and 0 in self._natural else {}
        for offsets in (natural, natural | result, dict.fromkeys(natural, 0)):
            for tied, vcc in product((None, *self._ties), ((), self._masks)):
                yield _Trial(offsets, tied, vcc)
                if offsets.get(0) == 0:
                    yield _Trial(offsets, tied, vcc, keep=False)

    def _offsets(self, base: _Trial) -> dict[int, list[int]]:
        """For each narrow temporary, byte offsets that can be combined freely with those of the others."""
        offsets = {slot: [base.offsets[slot]] for slot in self._natural if self._parts[slot].temp.size < 3}
        offsets.pop(-1 if base.tied is None else base.tied, None)
        for slot, found in offsets.items():
            for offset in range(0, 4 if slot or base.keep else 0, self._parts[slot].size):
                if offset not in found and self._always_fits(base, offsets | {slot: [offset]}):
                    found.append(offset)
        return offsets

    def _nullable(self, base: _Trial, offsets: dict[int, list[int]], slot: int) -> bool:
        return self._machine.has("null_register") and self._always_fits(evolve(base, null=slot), offsets)

    def _always_fits(self, base: _Trial, offsets: Mapping[int, list[int]]) -> bool:
        """With each combination of these offsets."""
        combinations = (dict(zip(offsets, each, strict=True)) for each in product(*offsets.values()))
        return all(self._size(evolve(base, offsets={**base.offsets, **each})) for each in combinations)

    def _size(self, trial: _Trial) -> int:
        """Of the shortest encoding, or 0 if there is none."""
        instruction = self._instruction
        registers: dict[int, Reg] = {}
        scalars = {_identity(self._parts[slot]): 4 * VCC for slot in trial.vcc}
        for slot, part in self._parts.items():
            start = _PROBE_SPACING * slot
            if part.file is File.VGPR:
                start += trial.offsets[slot] + 4 * LOW_VGPRS * trial.high
            else:
                start = 4 * NULL if slot == trial.null else scalars.setdefault(_identity(part), start) + part.offset % 4
            registers[slot] = Reg(part.file, start, part.size)
        if trial.tied is not None:
            tied = slots(instruction)[trial.tied]
            assert tied
            registers[trial.tied] = registers[0].part(0, tied.size)
        placed = with_slots(instruction, registers)
        for slot, result in enumerate(instruction.results):
            if slot in registers:
                placed.results[slot] = placed_result(result, registers[slot], trial.keep)
        return shortest_size(placed, self._machine) or 0
