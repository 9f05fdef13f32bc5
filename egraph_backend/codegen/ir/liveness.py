"""Which bytes of which temporaries are live where.

SGPRs and whole-wave VGPRs are live along the wave's edges, and other VGPRs along the lanes'. A set of bytes is a mask:
bit n for byte n.
"""

from functools import cache, lru_cache
from typing import NamedTuple

from ...machine.instruction import Instruction
from ...machine.locations import EXEC, SCC, File, Part, Reg, Temp
from ...machine.specs import Spec, Unit
from .program import Block, Program

Live = dict[Temp, int]  # no mask is zero


class Liveness(NamedTuple):
    live_in: list[Live]  # by block index
    live_out: list[Live]


def byte_mask(part: Part) -> int:
    """An SGPR is live, and is written, as a whole."""
    temp, offset, size = part
    mask = (1 << size) - 1 << offset
    return whole_registers(mask) if (offset | size) & 3 and temp.file is File.SGPR else mask


@lru_cache(maxsize=4096)
def whole_registers(mask: int) -> int:
    """All the bytes of the registers that the mask touches."""
    return sum(15 << at for at in range(0, mask.bit_length(), 4) if mask >> at & 15)


def parts_read(instruction: Instruction) -> list[Part]:
    return [operand.source for operand in instruction.operands if isinstance(operand.source, Part)]


def parts_written(instruction: Instruction) -> list[Part]:
    return [result.target for result in instruction.results if isinstance(result.target, Part)]


def writes_exec(instruction: Instruction) -> bool:
    for target, _, _ in instruction.results:
        if isinstance(target, Reg) and target.file is File.SGPR and target.number >= EXEC:
            return True
    return "writes_exec" in instruction.spec.traits


def writes_scc(instruction: Instruction) -> bool:
    return any(result.target == SCC for result in instruction.results)


def scc_liveness(code: list[Instruction], live_out: bool = False) -> list[bool]:
    """Whether SCC is live before each instruction, and at the end."""
    live = [live_out]
    for instruction in reversed(code):
        if instruction.spec.unit is Unit.VALU:
            live.append(live[-1])
        else:
            reads = any(operand.source == SCC for operand in instruction.operands)
            live.append(reads or (live[-1] and not writes_scc(instruction)))
    return live[::-1]


def read_late(instruction: Instruction) -> list[Reg | Part]:
    """The operands that no result may overlap, as the hardware reads them after it has begun to write."""
    sources = ((instruction.operands[index].source, file) for index, file in _kept_apart(instruction.spec))
    return [source for source, file in sources if isinstance(source, Reg | Part) and source.file is file]


@cache
def _kept_apart(spec: Spec) -> list[tuple[int, File]]:
    return sorted({(index, slot.file) for form in spec.forms for slot in form.results for index in slot.apart}, key=str)


def predecessors(program: Program) -> tuple[list[list[int]], list[list[int]]]:
    """Of each block: along the wave's edges, and along the lanes'."""
    wave: list[list[int]] = [[] for _ in program.blocks]
    lanes: list[list[int]] = [[] for _ in program.blocks]
    for block in program.blocks:
        for found, successors in ((wave, block.successors), (lanes, block.lane_successors)):
            for successor in successors:
                found[successor].append(block.index)
    return wave, lanes


def analyze_liveness(program: Program) -> Liveness:
    """Walks back from each use to the writes that reach it, so the time taken is that of writing down the answer."""
    blocks = program.blocks
    wave_predecessors, lane_predecessors = predecessors(program)
    exposed, written = zip(*map(_exposed_and_written, blocks), strict=True)
    live_in: list[Live] = list(exposed)
    live_out: list[Live] = [{} for _ in blocks]
    pending = [(index, temp, mask) for index, live in enumerate(live_in) for temp, mask in live.items()]
    while pending:
        index, temp, mask = pending.pop()
        for before in (lane_predecessors if temp.file is File.VGPR and not temp.whole_wave else wave_predecessors)[
            index
        ]:
            known = live_out[before].get(temp, 0)
            if not mask & ~known:
                continue
            live_out[before][temp] = known | mask
            known = live_in[before].get(temp, 0)
            if new := mask & ~written[before].get(temp, 0) & ~known:
                live_in[before][temp] = known | new
                pending.append((before, temp, new))
    return Liveness(live_in, live_out)


def _exposed_and_written(block: Block) -> tuple[Live, Live]:
    """The bytes that the block reads before it writes them, and those that it writes."""
    exposed: Live = {}
    written: Live = {}
    for instruction in block.instructions:
        for part in parts_read(instruction):
            if mask := byte_mask(part) & ~written.get(part.temp, 0):
                exposed[part.temp] = exposed.get(part.temp, 0) | mask
        for part in parts_written(instruction):
            written[part.temp] = written.get(part.temp, 0) | byte_mask(part)
    return exposed, written
