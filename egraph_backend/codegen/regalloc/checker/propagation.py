"""Follows names through the places of an allocated program, to a fixed point."""

from ....machine.instruction import Instruction
from ....machine.locations import EXEC, M0, Const, File, Part, Reg, Source, Temp
from ....machine.machine import Machine
from ....machine.specs import COPY, ENTRY, UNDEFINE, DstUnused
from ...ir.program import Block, Program
from .faults import AllocationError, Fault
from .places import Name, Place, Step, names_of, overlap, places_of, sources_of, targets_of, widened
from .state import NOTHING, Holdings, State, meet

_PLACES_OF = {File.VGPR: ("v", "scratch"), File.SGPR: ("s", "lane")}


class Flow:
    def __init__(self, original: Program, allocated: Program, machine: Machine, steps: list[list[Step]]) -> None:
        self._blocks = original.blocks
        self._allocated = allocated
        self._descriptor = original.scratch_base
        self._original_scratch = original.scratch_size
        self._lane_targets = {each for block in original.blocks for each in block.lane_successors}
        self._machine = machine
        self._steps = steps
        self._shared = _temps_between_blocks(original)
        self._flooded = _flooded_places(original, steps)
        self._entry: dict[File, dict[int, Holdings]] = {file: {0: {}} for file in _PLACES_OF}

    def check(self) -> None:
        """What a place holds only shrinks from visit to visit, so a fault that shows early is real."""
        pending = {0}
        while pending:
            block = self._blocks[min(pending)]
            pending.remove(block.index)
            state = State(self._entry[file].get(block.index, {}) for file in _PLACES_OF)
            lanes_arrived = block.index in self._entry[File.VGPR] or block.index not in self._lane_targets
            self._run(block.index, state, lanes_arrived)
            for file, successors in ((File.SGPR, block.successors), (File.VGPR, block.lane_successors)):
                if block.index in self._entry[file]:
                    holdings = self._holdings(state, file)
                    pending |= {each for each in successors if self._flow(file, holdings, block, self._blocks[each])}

    def _flow(self, file: File, holdings: Holdings, source: Block, target: Block) -> bool:
        if file is File.VGPR:
            holdings = dict(holdings)
            for region in (source.divergent_region, target.divergent_region):
                for place, temps in self._flooded.get(region, {}).items():
                    names = holdings.get(place, NOTHING)
                    holdings[place] = frozenset(n for n in names if isinstance(n, tuple) and temps == {n[0]})
        known = self._entry[file].get(target.index)
        self._entry[file][target.index] = holdings if known is None else meet(known, holdings)
        return self._entry[file][target.index] != known

    def _holdings(self, state: State, file: File) -> Holdings:
        def lasts(name: Name) -> bool:
            return not isinstance(name, tuple) or (name[0] in self._shared and name[0].file is file)

        kinds = (*_PLACES_OF[file], "constant", "undefined")
        kept = ((place, frozenset(filter(lasts, names))) for place, names in state.at.items() if place[0] in kinds)
        return {place: names for place, names in kept if names and not (place[0] == "s" and place[1] >= 4 * M0)}

    def _run(self, index: int, state: State, lanes_arrived: bool) -> None:
        special: list[Place] = []  # that the original program has just copied to

        def expect(instruction: Instruction | None, places: list[Place], names: list[Name]) -> None:
            for place, name in zip(places, names, strict=True):
                if not state.holds(place, name) and (lanes_arrived or place[0] != "v"):
                    raise AllocationError(Fault.WRONG_VALUE, index, instruction, f"{name} is not in {place}")

        for old, new in [*self._steps[index], (None, None)]:
            if old and not new:
                special += [place for target in targets_of(old) for place in places_of(target)]
                _apply_original(old, state)
            elif new and not old:
                if new.spec.name.startswith("buffer_") and self._descriptor:
                    expect(new, places_of(sources_of(new)[0]), names_of(self._descriptor.whole))
                self._apply_inserted(index, new, state)
            else:
                expect(new, special, list(special))
                special = []
                _forget_special(state)
            if old and new:
                for before, after in zip(old.operands, new.operands, strict=True):
                    if isinstance(before.source, Part) and isinstance(after.source, Reg):
                        expect(new, places_of(after.source), names_of(before.source))
                _apply_results(index, old, new, state)

    def _apply_inserted(self, index: int, instruction: Instruction, state: State) -> None:
        if instruction.spec is COPY:
            _apply_copy(instruction, state)
            return
        targets, sources = targets_of(instruction), [operand.source for operand in instruction.operands]
        name = instruction.spec.name
        stores = "store" in name or name == "v_writelane_b32"
        data = (sources[0] if name == "v_writelane_b32" else sources[-1]) if stores else targets[0]
        if not isinstance(data, Reg):
            raise AllocationError(Fault.CHANGED, index, instruction, "a spill of no register")
        if name in ("v_writelane_b32", "v_readlane_b32"):
            holder = targets[0] if stores else sources_of(instruction)[0]
            lane = _constant(index, instruction, sources[1], state) % self._machine.wave_size
            slot = [("lane", 4 * (64 * holder.number + lane) + byte) for byte in range(4)]
        else:
            slot = self._scratch_slot(index, instruction, data.size, state)
        state.move(zip(slot, places_of(data), strict=True) if stores else zip(places_of(data), slot, strict=True))

    def _scratch_slot(self, index: int, instruction: Instruction, size: int, state: State) -> list[Place]:
        address = instruction.fields.get("offset", 0)
        if instruction.spec.name.startswith("buffer_"):
            address += _constant(index, instruction, instruction.operands[2].source, state) // self._machine.wave_size
        elif base := instruction.operands[1].source:
            address += _constant(index, instruction, base, state)
        if address < self._original_scratch or address + size > self._allocated.scratch_size:
            raise AllocationError(Fault.OUT_OF_RANGE, index, instruction, f"scratch byte {address}")
        return [("scratch", address + byte) for byte in range(size)]


def _constant(index: int, instruction: Instruction, source: Source | None, state: State) -> int:
    if isinstance(source, Const):
        return source.value
    places = places_of(source) if isinstance(source, Reg) else []
    known = [name for place in places for name in state.content(place) if isinstance(name, int)]
    if not places or len(known) != len(places):
        raise AllocationError(Fault.WRONG_VALUE, index, instruction, "the address of a slot is not known")
    return int.from_bytes(bytes(known), "little")


def _forget_special(state: State) -> None:
    """Any instruction may change exec or M0."""
    for number in (M0, EXEC, EXEC + 1):
        if ("s", 4 * number) in state.at:
            for place in places_of(Reg(File.SGPR, 4 * number, 4)):
                state.forget(place)
                state.spoil([place])


def _apply_original(instruction: Instruction, state: State) -> None:
    targets = [name for result in instruction.results if result.target for name in names_of(result.target)]
    if instruction.spec is UNDEFINE:
        for name in targets:
            state.undefine(name)
    else:
        sources = [name for operand in instruction.operands if operand.source for name in names_of(operand.source)]
        state.rename(list(zip(targets, sources, strict=True)))


def _apply_copy(copy: Instruction, state: State) -> None:
    pairs: list[tuple[Place, Place]] = []
    for target, operand in zip(targets_of(copy), copy.operands, strict=True):
        source = operand.source
        assert isinstance(source, Reg | Const)
        constants: list[Place] = [("constant", byte) for byte in names_of(source) if isinstance(byte, int)]
        pairs += zip(places_of(target), places_of(source) if isinstance(source, Reg) else constants, strict=True)
    spares = [Reg(File(use[0]), 4 * number, 4) for use, number in copy.fields.items()]
    if any(overlap(spare, each) for spare in spares for each in targets_of(copy) + sources_of(copy)):
        pairs = []
    state.move(pairs, [place for each in targets_of(copy) + spares for place in places_of(widened(each))])


def _apply_results(index: int, old: Instruction, new: Instruction, state: State) -> None:
    for before, after in zip(old.results, new.results, strict=True):
        part, register = before.target, after.target
        if not isinstance(part, Part) or not isinstance(register, Reg):
            continue
        if old.spec is ENTRY and (not part.temp.fixed or register != part.temp.fixed.part(part.offset, part.size)):
            raise AllocationError(Fault.WRONG_VALUE, index, new, f"an argument does not arrive in {register}")
        if after.unused is not DstUnused.KEEP or register.file is File.SGPR:
            state.spoil(places_of(widened(register)))
        if before.insert or register.file is File.SGPR:
            register = widened(register)
        for place, name in zip(places_of(register), names_of(part.part(0, register.size)), strict=True):
            state.write(place, name)


def _temps_between_blocks(program: Program) -> set[Temp]:
    """Those that some block reads before it has written them. The names of the others can go at a block's end."""
    shared = {program.scratch_base} if program.scratch_base else set()
    for block in program.blocks:
        written: set[Name] = set()
        for instruction in block.instructions:
            for operand in instruction.operands:
                if isinstance(operand.source, Part) and not written.issuperset(names_of(operand.source)):
                    shared.add(operand.source.temp)
            written.update(name for result in instruction.results if result.target for name in names_of(result.target))
    return shared


def _flooded_places(program: Program, steps: list[list[Step]]) -> dict[int | None, dict[Place, set[Temp]]]:
    """For each divergent region, the places that it writes in all lanes, and the temporaries that it writes there."""
    places: dict[Temp, list[Place]] = {}
    for old, new in (step for block in steps for step in block):
        if old and new:
            before = [each.source for each in old.operands] + [each.target for each in old.results]
            after = [each.source for each in new.operands] + [each.target for each in new.results]
            for part, register in zip(before, after, strict=True):
                if isinstance(part, Part) and part.temp.whole_wave and isinstance(register, Reg):
                    places.setdefault(part.temp, []).extend(places_of(register))
    flooded: dict[int | None, dict[Place, set[Temp]]] = {}
    for block in program.blocks:
        targets = [result.target for instruction in block.instructions for result in instruction.results]
        for part in targets if block.divergent_region is not None else ():
            if isinstance(part, Part):
                for place in places.get(part.temp, ()):
                    flooded.setdefault(block.divergent_region, {}).setdefault(place, set()).add(part.temp)
    return flooded
