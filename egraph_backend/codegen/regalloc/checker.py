"""Checks an allocation against the program that it came from. It shares no code with the allocator.

Each byte of a register, of a lane that holds a spilled SGPR, and of scratch memory is a *place*. Each byte of a
temporary is a *name*, and so is each constant byte. The checker works out which names each place is sure to hold:

- An instruction's result takes its name from every other place, and is all that its own place holds.
- A copy of the original program gives the target's name to every place that has the source's. It moves nothing.
- A copy, spill or reload of the allocated program gives one place all the names of another.
- Where paths join, a place keeps the names that it has on all of them; an undefined name is everywhere. SGPRs follow
  the wave's edges and VGPRs the lanes'.

Every operand must then find its name in its place. Copies are judged before they become moves, and a copy spoils
whatever it does not write of a register that it touches. Lanes are not told apart: a VGPR that is written in all
lanes anywhere in a divergent region loses every other name on each edge of the region.
"""

from collections.abc import Hashable, Iterable, Iterator
from enum import Enum

from ...machine.fitting import fits
from ...machine.locations import EXEC, M0, NULL, VCC, Const, File, Part, Reg, Source, Temp
from ...machine.machine import Machine
from ...machine.program import Block, Instruction, Program, Result
from ...machine.specs import COPY, ENTRY, UNDEFINE, Rest, Unit


class Fault(Enum):
    CHANGED = "the code is not that of the original program"
    WRONG_VALUE = "an operand does not hold its value"
    MISALIGNED = "scalar registers are not aligned"
    OUT_OF_RANGE = "a register or a slot is beyond the limit"
    OVERLAP = "a result overlaps what it must not"
    NO_ENCODING = "no encoding takes these registers"


class AllocationError(Exception):
    """The allocator is at fault, or it was given a program that reads what was never written."""

    def __init__(self, fault: Fault, block: int, instruction: Instruction | None, detail: object) -> None:
        name = instruction.spec.name if instruction else "the end"
        super().__init__(f"{fault.value}: block {block}, at {name}: {detail}")
        self.fault = fault
        self.block = block
        self.instruction = instruction


_Place = tuple[str, int]  # "v", "s", "lane", "scratch", "constant" or "undefined", and an index
_Name = Hashable  # (Temp, byte); an int for a constant; a special register's own place
_Holdings = dict[_Place, frozenset[_Name]]
_Step = tuple[Instruction | None, Instruction | None]  # of the original program, of the allocated one, or of both

_UNDEFINED: _Place = ("undefined", 0)
_PLACES_OF = {File.VGPR: ("v", "scratch"), File.SGPR: ("s", "lane")}
_NOTHING: frozenset[_Name] = frozenset()


def check_allocation(original: Program, allocated: Program, machine: Machine, vgprs: int, sgprs: int) -> None:
    """Raises AllocationError unless `allocated` computes what `original` does, within that many registers."""
    if [_edges(block) for block in original.blocks] != [_edges(block) for block in allocated.blocks]:
        raise AllocationError(Fault.CHANGED, 0, None, "the blocks differ")
    steps = [list(_paired(*blocks)) for blocks in zip(original.blocks, allocated.blocks, strict=True)]
    _Registers(machine, vgprs, sgprs, allocated).check(steps)
    _Flow(original, allocated, machine, steps).check()


def _edges(block: Block) -> tuple[list[int], list[int]]:
    return block.successors, block.lane_successors


def _paired(original: Block, allocated: Block) -> Iterator[_Step]:
    """Between two real instructions, names and contents move independently, so their order does not matter."""
    pending = iter(original.instructions)

    def up_to_real() -> Iterator[Instruction]:
        for each in pending:
            yield each
            if each.spec not in (COPY, UNDEFINE):
                return

    for instruction in allocated.instructions:
        if instruction.spec is COPY or instruction.rule == "spill":
            yield None, instruction
            continue
        copies = list(up_to_real())
        twin = copies.pop() if copies else None
        if twin is None or not _same_but_for_registers(twin, instruction):
            raise AllocationError(Fault.CHANGED, original.index, instruction, twin)
        yield from ((copy, None) for copy in copies)
        yield twin, instruction
    for rest in pending:
        if rest.spec not in (COPY, UNDEFINE):
            raise AllocationError(Fault.CHANGED, original.index, rest, "it is missing")
        yield rest, None


def _same_but_for_registers(old: Instruction, new: Instruction) -> bool:
    def stands_for(before: Source | None, after: Source | None, size: int | None = None) -> bool:
        if not isinstance(before, Part):
            return before == after
        return isinstance(after, Reg) and (after.file, after.size) == (before.file, size or before.size)

    def same_result(before: Result, after: Result) -> bool:
        if before.insert:
            offset, size = before.insert
            placed = isinstance(after.target, Reg) and after.target.byte == offset and after.rest is Rest.ZERO
            return placed and stands_for(before.target, after.target, size)
        return stands_for(before.target, after.target)

    return (
        (old.spec, old.fields, len(old.operands), len(old.results))
        == (new.spec, new.fields, len(new.operands), len(new.results))
        and all(
            a[1:] == b[1:] and stands_for(a.source, b.source) for a, b in zip(old.operands, new.operands, strict=True)
        )
        and all(map(same_result, old.results, new.results))
    )


def _places(register: Reg) -> list[_Place]:
    return [(register.file.value, register.start + byte) for byte in range(register.size)]


def _widened(register: Reg) -> Reg:
    return Reg(register.file, register.start - register.byte, register.byte + register.size + 3 & ~3)


def _names(source: Source) -> list[_Name]:
    if isinstance(source, Part):
        return [(source.temp, source.offset + byte) for byte in range(source.size)]
    if isinstance(source, Const):
        return [source.value >> 8 * byte & 0xFF for byte in range(source.size)]
    return list(_places(source))


def _registers(locations: Iterable[Source | None]) -> list[Reg]:
    return [each for each in locations if isinstance(each, Reg) and each.file is not File.SCC]


def _targets(instruction: Instruction) -> list[Reg]:
    return _registers(result.target for result in instruction.results)


def _sources(instruction: Instruction) -> list[Reg]:
    return _registers(operand.source for operand in instruction.operands)


def _overlap(first: Reg, second: Reg) -> bool:
    return (
        first.file is second.file
        and first.start < second.start + second.size
        and second.start < first.start + first.size
    )


class _Registers:
    """The checks that need only one instruction at a time."""

    def __init__(self, machine: Machine, vgprs: int, sgprs: int, allocated: Program) -> None:
        self._machine = machine
        self._limits = {File.VGPR: vgprs, File.SGPR: sgprs}
        spills = (each for each in allocated.instructions() if each.rule == "spill")
        self._lane_holders = {_targets(each)[0] for each in spills if each.spec.name == "v_writelane_b32"}

    def check(self, steps: list[list[_Step]]) -> None:
        for index, block in enumerate(steps):
            for old, new in block:
                if new:
                    for fault, detail in self._faults(old, new):
                        raise AllocationError(fault, index, new, detail)

    def _faults(self, old: Instruction | None, new: Instruction) -> Iterator[tuple[Fault, object]]:
        targets, sources = _targets(new), _sources(new)
        given = _targets(old) + _sources(old) if old else []
        if any(isinstance(each, Part) for each in [r.target for r in new.results] + [o.source for o in new.operands]):
            yield Fault.CHANGED, "a temporary is left"
        if old is None and len(targets) < len(new.results):
            yield Fault.OVERLAP, "a copy or spill writes SCC"
        for register in targets + sources:
            if register not in given and not self._in_range(register, new):
                yield Fault.OUT_OF_RANGE, register
            alignment = 16 if register.size > 8 else 8 if register.size > 4 else 1
            if register.file is File.SGPR and new.spec.unit is not Unit.PSEUDO and register.start % alignment:
                yield Fault.MISALIGNED, register
        if new.spec.unit is not Unit.PSEUDO and not fits(new, self._machine):
            yield Fault.NO_ENCODING, (targets, sources)
        for index, target in enumerate(targets):
            others = targets[:index] + self._read_late(new)
            if not (new.rule == "spill" and new.spec.name == "v_writelane_b32"):
                others += self._lane_holders
            if any(_overlap(target, other) for other in others) and (target.file, target.number) != (File.SGPR, NULL):
                yield Fault.OVERLAP, target

    def _in_range(self, register: Reg, instruction: Instruction) -> bool:
        first, last = register.number, (register.start + register.size - 1) // 4
        if last < self._limits[register.file] or register.file is File.VGPR:
            return last < self._limits[register.file]
        if first == NULL:
            return self._machine.gfx >= 10 and register not in _sources(instruction)
        return VCC <= first <= last <= VCC + 1 or (instruction.spec is COPY and first in (M0, EXEC, EXEC + 1))

    def _read_late(self, instruction: Instruction) -> list[Reg]:
        """The operands that the hardware may read after it has begun to write the results."""
        name, machine = instruction.spec.name, self._machine
        if machine.gfx == 11 and name.startswith(("v_mad_u64_u32", "v_mad_i64_i32")):
            late = [each for each in _sources(instruction) if each.file is File.VGPR]
        else:
            late = []
        writes_mask = any(
            each.file is File.SGPR and each.size == 8 and each.number < M0 for each in _targets(instruction)
        )
        if instruction.spec.unit is Unit.VALU and machine.gfx >= 10 and machine.wave_size == 64 and writes_mask:
            operands = instruction.operands[: 2 if name.startswith(("v_addc", "v_subb")) else None]
            late += [each for each in _registers(operand.source for operand in operands) if each.file is File.SGPR]
        return late


class _State:
    """Places with the same content share one set of names."""

    def __init__(self, entry: Iterable[_Holdings]) -> None:
        self.at: dict[_Place, set[_Name]] = {}
        self._sets_with: dict[_Name, list[set[_Name]]] = {}
        for holdings in entry:
            for place, names in holdings.items():
                for name in names:
                    self._add(name, self.content(place))

    def content(self, place: _Place) -> set[_Name]:
        if place not in self.at:
            self.at[place] = set()
            if place[0] == "constant" or (place[0] == "s" and place[1] >= 4 * M0):
                self._add(place[1] if place[0] == "constant" else place, self.at[place])
        return self.at[place]

    def holds(self, place: _Place, name: _Name) -> bool:
        return name in self.content(place) or name in self.content(_UNDEFINED)

    def write(self, place: _Place, name: _Name) -> None:
        self.forget(name)
        self.at[place] = set()
        self._add(name, self.at[place])

    def undefine(self, name: _Name) -> None:
        self.forget(name)
        self._add(name, self.content(_UNDEFINED))

    def forget(self, name: _Name) -> None:
        for names in self._sets_with.pop(name, ()):
            names.discard(name)

    def spoil(self, places: Iterable[_Place]) -> None:
        for place in places:
            self.at.pop(place, None)

    def rename(self, pairs: list[tuple[_Name, _Name]]) -> None:
        for _, source in pairs:
            if isinstance(source, int):
                self.content(("constant", source))
        found = [(target, list(self._sets_with.get(source, ()))) for target, source in pairs]
        for target, _ in found:
            self.forget(target)
        for target, sets in found:
            for names in sets:
                self._add(target, names)

    def move(self, pairs: Iterable[tuple[_Place, _Place]], spoiled: Iterable[_Place] = ()) -> None:
        moved = {target: self.content(source) for target, source in pairs}
        self.spoil(spoiled)
        self.at.update(moved)

    def _add(self, name: _Name, names: set[_Name]) -> None:
        if name not in names:
            names.add(name)
            self._sets_with.setdefault(name, []).append(names)


def _meet(first: _Holdings, second: _Holdings) -> _Holdings:
    undefined = first.get(_UNDEFINED, _NOTHING), second.get(_UNDEFINED, _NOTHING)
    met = {}
    for place in first.keys() | second.keys():
        one, other = first.get(place, _NOTHING), second.get(place, _NOTHING)
        if names := one & other | one & undefined[1] | other & undefined[0]:
            met[place] = names
    return met


class _Flow:
    def __init__(self, original: Program, allocated: Program, machine: Machine, steps: list[list[_Step]]) -> None:
        self._blocks = original.blocks
        self._allocated = allocated
        self._descriptor = original.scratch_base
        self._original_scratch = original.scratch_size
        self._lane_targets = {each for block in original.blocks for each in block.lane_successors}
        self._machine = machine
        self._steps = steps
        self._shared = _temps_between_blocks(original)
        self._flooded = _flooded_places(original, steps)
        self._entry: dict[File, dict[int, _Holdings]] = {file: {0: {}} for file in _PLACES_OF}

    def check(self) -> None:
        """What a place holds only shrinks from visit to visit, so a fault that shows early is real."""
        pending = {0}
        while pending:
            block = self._blocks[min(pending)]
            pending.remove(block.index)
            state = _State(self._entry[file].get(block.index, {}) for file in _PLACES_OF)
            lanes_arrived = block.index in self._entry[File.VGPR] or block.index not in self._lane_targets
            self._run(block.index, state, lanes_arrived)
            for file, successors in ((File.SGPR, block.successors), (File.VGPR, block.lane_successors)):
                if block.index in self._entry[file]:
                    holdings = self._holdings(state, file)
                    pending |= {each for each in successors if self._flow(file, holdings, block, self._blocks[each])}

    def _flow(self, file: File, holdings: _Holdings, source: Block, target: Block) -> bool:
        if file is File.VGPR:
            holdings = dict(holdings)
            for region in (source.divergent_region, target.divergent_region):
                for place, temps in self._flooded.get(region, {}).items():
                    names = holdings.get(place, _NOTHING)
                    holdings[place] = frozenset(n for n in names if isinstance(n, tuple) and temps == {n[0]})
        known = self._entry[file].get(target.index)
        self._entry[file][target.index] = holdings if known is None else _meet(known, holdings)
        return self._entry[file][target.index] != known

    def _holdings(self, state: _State, file: File) -> _Holdings:
        def lasts(name: _Name) -> bool:
            return not isinstance(name, tuple) or (name[0] in self._shared and name[0].file is file)

        kinds = (*_PLACES_OF[file], "constant", "undefined")
        kept = ((place, frozenset(filter(lasts, names))) for place, names in state.at.items() if place[0] in kinds)
        return {place: names for place, names in kept if names and not (place[0] == "s" and place[1] >= 4 * M0)}

    def _run(self, index: int, state: _State, lanes_arrived: bool) -> None:
        special: list[_Place] = []  # that the original program has just copied to

        def expect(instruction: Instruction | None, places: list[_Place], names: list[_Name]) -> None:
            for place, name in zip(places, names, strict=True):
                if not state.holds(place, name) and (lanes_arrived or place[0] != "v"):
                    raise AllocationError(Fault.WRONG_VALUE, index, instruction, f"{name} is not in {place}")

        for old, new in [*self._steps[index], (None, None)]:
            if old and not new:
                special += [place for target in _targets(old) for place in _places(target)]
                _apply_original(old, state)
            elif new and not old:
                if new.spec.name.startswith("buffer_") and self._descriptor:
                    expect(new, _places(_sources(new)[0]), _names(self._descriptor.whole))
                self._apply_inserted(index, new, state)
            else:
                expect(new, special, list(special))
                special = []
                _forget_special(state)
            if old and new:
                for before, after in zip(old.operands, new.operands, strict=True):
                    if isinstance(before.source, Part) and isinstance(after.source, Reg):
                        expect(new, _places(after.source), _names(before.source))
                _apply_results(index, old, new, state)

    def _apply_inserted(self, index: int, instruction: Instruction, state: _State) -> None:
        if instruction.spec is COPY:
            _apply_copy(instruction, state)
            return
        targets, sources = _targets(instruction), [operand.source for operand in instruction.operands]
        name = instruction.spec.name
        stores = "store" in name or name == "v_writelane_b32"
        data = (sources[0] if name == "v_writelane_b32" else sources[-1]) if stores else targets[0]
        if not isinstance(data, Reg):
            raise AllocationError(Fault.CHANGED, index, instruction, "a spill of no register")
        if name in ("v_writelane_b32", "v_readlane_b32"):
            holder = targets[0] if stores else _sources(instruction)[0]
            lane = _constant(index, instruction, sources[1], state) % self._machine.wave_size
            slot = [("lane", 4 * (64 * holder.number + lane) + byte) for byte in range(4)]
        else:
            slot = self._scratch_slot(index, instruction, data.size, state)
        state.move(zip(slot, _places(data), strict=True) if stores else zip(_places(data), slot, strict=True))

    def _scratch_slot(self, index: int, instruction: Instruction, size: int, state: _State) -> list[_Place]:
        address = instruction.fields.get("offset", 0)
        if instruction.spec.name.startswith("buffer_"):
            address += _constant(index, instruction, instruction.operands[2].source, state) // self._machine.wave_size
        elif base := instruction.operands[1].source:
            address += _constant(index, instruction, base, state)
        if address < self._original_scratch or address + size > self._allocated.scratch_size:
            raise AllocationError(Fault.OUT_OF_RANGE, index, instruction, f"scratch byte {address}")
        return [("scratch", address + byte) for byte in range(size)]


def _constant(index: int, instruction: Instruction, source: Source | None, state: _State) -> int:
    if isinstance(source, Const):
        return source.value
    places = _places(source) if isinstance(source, Reg) else []
    known = [name for place in places for name in state.content(place) if isinstance(name, int)]
    if not places or len(known) != len(places):
        raise AllocationError(Fault.WRONG_VALUE, index, instruction, "the address of a slot is not known")
    return int.from_bytes(bytes(known), "little")


def _forget_special(state: _State) -> None:
    """Any instruction may change exec or M0."""
    for number in (M0, EXEC, EXEC + 1):
        if ("s", 4 * number) in state.at:
            for place in _places(Reg(File.SGPR, 4 * number, 4)):
                state.forget(place)
                state.spoil([place])


def _apply_original(instruction: Instruction, state: _State) -> None:
    targets = [name for result in instruction.results if result.target for name in _names(result.target)]
    if instruction.spec is UNDEFINE:
        for name in targets:
            state.undefine(name)
    else:
        sources = [name for operand in instruction.operands if operand.source for name in _names(operand.source)]
        state.rename(list(zip(targets, sources, strict=True)))


def _apply_copy(copy: Instruction, state: _State) -> None:
    pairs: list[tuple[_Place, _Place]] = []
    for target, operand in zip(_targets(copy), copy.operands, strict=True):
        source = operand.source
        assert isinstance(source, Reg | Const)
        constants: list[_Place] = [("constant", byte) for byte in _names(source) if isinstance(byte, int)]
        pairs += zip(_places(target), _places(source) if isinstance(source, Reg) else constants, strict=True)
    spares = [Reg(File(use[0]), 4 * number, 4) for use, number in copy.fields.items()]
    if any(_overlap(spare, each) for spare in spares for each in _targets(copy) + _sources(copy)):
        pairs = []
    state.move(pairs, [place for each in _targets(copy) + spares for place in _places(_widened(each))])


def _apply_results(index: int, old: Instruction, new: Instruction, state: _State) -> None:
    for before, after in zip(old.results, new.results, strict=True):
        part, register = before.target, after.target
        if not isinstance(part, Part) or not isinstance(register, Reg):
            continue
        if old.spec is ENTRY and (not part.temp.fixed or register != part.temp.fixed.part(part.offset, part.size)):
            raise AllocationError(Fault.WRONG_VALUE, index, new, f"an argument does not arrive in {register}")
        if after.rest is not Rest.KEEP or register.file is File.SGPR:
            state.spoil(_places(_widened(register)))
        if before.insert or register.file is File.SGPR:
            register = _widened(register)
        for place, name in zip(_places(register), _names(part.part(0, register.size)), strict=True):
            state.write(place, name)


def _temps_between_blocks(program: Program) -> set[Temp]:
    """Those that some block reads before it has written them. The names of the others can go at a block's end."""
    shared = {program.scratch_base} if program.scratch_base else set()
    for block in program.blocks:
        written: set[_Name] = set()
        for instruction in block.instructions:
            for operand in instruction.operands:
                if isinstance(operand.source, Part) and not written.issuperset(_names(operand.source)):
                    shared.add(operand.source.temp)
            written.update(name for result in instruction.results if result.target for name in _names(result.target))
    return shared


def _flooded_places(program: Program, steps: list[list[_Step]]) -> dict[int | None, dict[_Place, set[Temp]]]:
    """For each divergent region, the places that it writes in all lanes, and the temporaries that it writes there."""
    places: dict[Temp, list[_Place]] = {}
    for old, new in (step for block in steps for step in block):
        if old and new:
            before = [each.source for each in old.operands] + [each.target for each in old.results]
            after = [each.source for each in new.operands] + [each.target for each in new.results]
            for part, register in zip(before, after, strict=True):
                if isinstance(part, Part) and part.temp.whole_wave and isinstance(register, Reg):
                    places.setdefault(part.temp, []).extend(_places(register))
    flooded: dict[int | None, dict[_Place, set[Temp]]] = {}
    for block in program.blocks:
        targets = [result.target for instruction in block.instructions for result in instruction.results]
        for part in targets if block.divergent_region is not None else ():
            if isinstance(part, Part):
                for place in places.get(part.temp, ()):
                    flooded.setdefault(block.divergent_region, {}).setdefault(place, set()).add(part.temp)
    return flooded
