"""Follows names through the cells of an allocated program, to a fixed point."""

from ....machine.instruction import Instruction
from ....machine.locations import EXEC, M0, TTMP, Const, File, Part, Reg, Source, Temp
from ....machine.machine import Machine
from ....machine.specs import COPY, ENTRY, UNDEFINE, DstUnused
from ...ir.program import Block, Program
from .cells import Cell, Matched, Name, cells_of, names_of, overlap, sources_of, targets_of, widened
from .faults import AllocationError, Fault
from .state import NOTHING, CheckerState, Contents, meet

_CELLS_OF = {File.VGPR: ("v", "scratch"), File.SGPR: ("s", "lane")}


class Dataflow:
    def __init__(self, original: Program, allocated: Program, machine: Machine, paired: list[list[Matched]]) -> None:
        self._blocks = original.blocks
        self._allocated = allocated
        self._descriptor = original.scratch_base
        self._original_scratch = original.scratch_size
        self._lane_targets = {each for block in original.blocks for each in block.lane_successors}
        self._machine = machine
        self._pairs = paired
        self._shared = _temps_between_blocks(original)
        self._whole_wave = _whole_wave_writes(original, paired)
        self._entry: dict[File, dict[int, Contents]] = {file: {0: {}} for file in _CELLS_OF}

    def check(self) -> None:
        """What a cell holds only shrinks from visit to visit, so a fault that shows early is real."""
        pending = {0}
        while pending:
            block = self._blocks[min(pending)]
            pending.remove(block.index)
            state = CheckerState(self._entry[file].get(block.index, {}) for file in _CELLS_OF)
            lanes_arrived = block.index in self._entry[File.VGPR] or block.index not in self._lane_targets
            self._run(block.index, state, lanes_arrived)
            for file, successors in ((File.SGPR, block.successors), (File.VGPR, block.lane_successors)):
                if block.index in self._entry[file]:
                    contents = self._contents(state, file)
                    pending |= {each for each in successors if self._flow(file, contents, block, self._blocks[each])}

    def _flow(self, file: File, contents: Contents, source: Block, target: Block) -> bool:
        if file is File.VGPR:
            contents = dict(contents)
            for region in (source.divergent_region, target.divergent_region):
                for cell, temps in self._whole_wave.get(region, {}).items():
                    names = contents.get(cell, NOTHING)
                    contents[cell] = frozenset(n for n in names if isinstance(n, tuple) and temps == {n[0]})
        known = self._entry[file].get(target.index)
        self._entry[file][target.index] = contents if known is None else meet(known, contents)
        return self._entry[file][target.index] != known

    def _contents(self, state: CheckerState, file: File) -> Contents:
        def lasts(name: Name) -> bool:
            return not isinstance(name, tuple) or (name[0] in self._shared and name[0].file is file)

        kinds = (*_CELLS_OF[file], "constant", "undefined")
        kept = ((cell, frozenset(filter(lasts, names))) for cell, names in state.at.items() if cell[0] in kinds)
        return {cell: names for cell, names in kept if names and not (cell[0] == "s" and cell[1] >= 4 * TTMP.start)}

    def _run(self, index: int, state: CheckerState, lanes_arrived: bool) -> None:
        special: list[Cell] = []  # that the original program has just copied to

        def expect(instruction: Instruction | None, cells: list[Cell], names: list[Name]) -> None:
            for cell, name in zip(cells, names, strict=True):
                if not state.holds(cell, name) and (lanes_arrived or cell[0] != "v"):
                    raise AllocationError(Fault.WRONG_VALUE, index, instruction, f"{name} is not in {cell}")

        for old, new in [*self._pairs[index], (None, None)]:
            if old and not new:
                special += [cell for target in targets_of(old) for cell in cells_of(target)]
                _apply_original(old, state)
            elif new and not old:
                if new.spec.name.startswith("buffer_") and self._descriptor:
                    expect(new, cells_of(sources_of(new)[0]), names_of(self._descriptor.whole))
                self._apply_inserted(index, new, state)
            else:
                expect(new, special, list(special))
                special = []
                _forget_special(state)
            if old and new:
                for before, after in zip(old.operands, new.operands, strict=True):
                    if isinstance(before.source, Part) and isinstance(after.source, Reg):
                        expect(new, cells_of(after.source), names_of(before.source))
                _apply_results(index, old, new, state)

    def _apply_inserted(self, index: int, instruction: Instruction, state: CheckerState) -> None:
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
        state.move(zip(slot, cells_of(data), strict=True) if stores else zip(cells_of(data), slot, strict=True))

    def _scratch_slot(self, index: int, instruction: Instruction, size: int, state: CheckerState) -> list[Cell]:
        address = instruction.fields.get("offset", 0)
        if instruction.spec.name.startswith("buffer_"):
            address += _constant(index, instruction, instruction.operands[2].source, state) // self._machine.wave_size
        elif base := instruction.operands[1].source:
            address += _constant(index, instruction, base, state)
        if address < self._original_scratch or address + size > self._allocated.scratch_size:
            raise AllocationError(Fault.OUT_OF_RANGE, index, instruction, f"scratch byte {address}")
        return [("scratch", address + byte) for byte in range(size)]


def _constant(index: int, instruction: Instruction, source: Source | None, state: CheckerState) -> int:
    if isinstance(source, Const):
        return source.value
    cells = cells_of(source) if isinstance(source, Reg) else []
    known = [name for cell in cells for name in state.content(cell) if isinstance(name, int)]
    if not cells or len(known) != len(cells):
        raise AllocationError(Fault.WRONG_VALUE, index, instruction, "the address of a slot is not known")
    return int.from_bytes(bytes(known), "little")


def _forget_special(state: CheckerState) -> None:
    """Any instruction may change exec or M0."""
    for number in (M0, EXEC, EXEC + 1):
        if ("s", 4 * number) in state.at:
            for cell in cells_of(Reg(File.SGPR, 4 * number, 4)):
                state.forget(cell)
                state.clobber([cell])


def _apply_original(instruction: Instruction, state: CheckerState) -> None:
    targets = [name for result in instruction.results if result.target for name in names_of(result.target)]
    if instruction.spec is UNDEFINE:
        for name in targets:
            state.undefine(name)
    else:
        sources = [name for operand in instruction.operands if operand.source for name in names_of(operand.source)]
        state.rename(list(zip(targets, sources, strict=True)))


def _apply_copy(copy: Instruction, state: CheckerState) -> None:
    pairs: list[tuple[Cell, Cell]] = []
    for target, operand in zip(targets_of(copy), copy.operands, strict=True):
        source = operand.source
        assert isinstance(source, Reg | Const)
        constants: list[Cell] = [("constant", byte) for byte in names_of(source) if isinstance(byte, int)]
        pairs += zip(cells_of(target), cells_of(source) if isinstance(source, Reg) else constants, strict=True)
    spares = [Reg(File(use[0]), 4 * number, 4) for use, number in copy.fields.items()]
    if any(overlap(spare, each) for spare in spares for each in targets_of(copy) + sources_of(copy)):
        pairs = []
    state.move(pairs, [cell for each in targets_of(copy) + spares for cell in cells_of(widened(each))])


def _apply_results(index: int, old: Instruction, new: Instruction, state: CheckerState) -> None:
    for before, after in zip(old.results, new.results, strict=True):
        part, register = before.target, after.target
        if not isinstance(part, Part) or not isinstance(register, Reg):
            continue
        if old.spec is ENTRY and (not part.temp.fixed or register != part.temp.fixed.part(part.offset, part.size)):
            raise AllocationError(Fault.WRONG_VALUE, index, new, f"an argument does not arrive in {register}")
        if after.unused is not DstUnused.KEEP or register.file is File.SGPR:
            state.clobber(cells_of(widened(register)))
        if before.insert or register.file is File.SGPR:
            register = widened(register)
        for cell, name in zip(cells_of(register), names_of(part.part(0, register.size)), strict=True):
            state.write(cell, name)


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


def _whole_wave_writes(program: Program, paired: list[list[Matched]]) -> dict[int | None, dict[Cell, set[Temp]]]:
    """For each divergent region, the cells that it writes in all lanes, and the temporaries that it writes there."""
    cells: dict[Temp, list[Cell]] = {}
    for old, new in (pair for block in paired for pair in block):
        if old and new:
            before = [each.source for each in old.operands] + [each.target for each in old.results]
            after = [each.source for each in new.operands] + [each.target for each in new.results]
            for part, register in zip(before, after, strict=True):
                if isinstance(part, Part) and part.temp.whole_wave and isinstance(register, Reg):
                    cells.setdefault(part.temp, []).extend(cells_of(register))
    written: dict[int | None, dict[Cell, set[Temp]]] = {}
    for block in program.blocks:
        targets = [result.target for instruction in block.instructions for result in instruction.results]
        for part in targets if block.divergent_region is not None else ():
            if isinstance(part, Part):
                for cell in cells.get(part.temp, ()):
                    written.setdefault(block.divergent_region, {}).setdefault(cell, set()).add(part.temp)
    return written
