"""Turns a parallel copy between registers into moves.

The copy lists, as pairs that move nothing, the other live bytes of the registers that it writes in part. Its `fields`
have the numbers of the spare registers that `spares_needed` asked for.
"""

from collections import Counter

from ...machine.instruction import Instruction
from ...machine.locations import Const, File, Part, Reg, Source
from ...machine.machine import Machine
from .editing import Pair, pairs_of
from .move_emitter import MoveEmitter
from .narrow_moves import VGPR_CYCLE_TEMP, VGPR_SHIFT_TEMP, move_bytes

SGPR_CYCLE_TEMP = "sgpr_cycle_temp"

_Moves = dict[Reg, Source]  # by target


def spares_needed(moves: list[Pair], machine: Machine, scc_is_live: bool) -> dict[str, File]:
    """For a copy between temporaries: the registers to set aside, whichever registers they get."""
    spares = {}
    pairs = [(target, source) for target, source in moves if not isinstance(source, Const)]
    if scc_is_live and sum(target.size for target, _ in pairs if target.file is File.SGPR) > 4:
        spares[SGPR_CYCLE_TEMP] = File.SGPR
    narrow = [(to, source) for to, source in pairs if to.file is File.VGPR and _edges(to, source) % 4]
    if not narrow:
        return spares
    has_sdwa = any(form.encoding == "sdwa" for form in machine.specs["v_mov_b32"].forms)
    can_swap = has_sdwa or (machine.has("true16") and not any(_edges(*pair) % 2 for pair in narrow))
    if not can_swap and len(pairs) > 1:
        spares[VGPR_CYCLE_TEMP] = File.VGPR
    shifts_scalars = any(source.file is File.SGPR and (_edges(source) % 4 or source.size > 1) for _, source in narrow)
    if not machine.has("true16") and (not has_sdwa or (shifts_scalars and not machine.has("sdwa_scalars"))):
        spares[VGPR_SHIFT_TEMP] = File.VGPR
    return spares


def _edges(*locations: Part | Reg) -> int:
    """A number that is a multiple of a power of two if all their offsets and sizes are."""
    bits = 0
    for _, offset, size in locations:
        bits |= offset | size
    return bits


def lower_copy(copy: Instruction, machine: Machine) -> list[Instruction]:
    """VGPRs go first: they may be copied from SGPRs that are overwritten, and exec may be one of those."""
    emitter = MoveEmitter(machine, copy.lines)
    for file in (File.VGPR, File.SGPR):
        pairs = [(to, source) for to, source in pairs_of(copy) if isinstance(to, Reg) and to.file is file]
        if any(_edges(to, source if isinstance(source, Reg) else to) % 4 for to, source in pairs):
            assert file is File.VGPR, "a copy of part of an SGPR"
            move_bytes(emitter, pairs, copy.fields)
        elif pairs:
            words = ((to.part(at, 4), source.part(at, 4)) for to, source in pairs for at in range(0, to.size, 4))
            cycle_temp = copy.fields.get(SGPR_CYCLE_TEMP) if file is File.SGPR else None
            _move_registers(emitter, {to: source for to, source in words if to != source}, cycle_temp)
    return emitter.code


def _move_registers(emitter: MoveEmitter, moves: _Moves, cycle_temp: int | None) -> None:
    while moves:
        readers = Counter(moves.values())
        ready = sorted((target for target in moves if not readers[target]), key=lambda target: target.start)
        if not ready:
            _break_cycle(emitter, moves, cycle_temp)
        for target in ready:
            if target in moves and not _move_pair(emitter, moves, target):
                emitter.move(target, moves.pop(target))


def _move_pair(emitter: MoveEmitter, moves: _Moves, target: Reg) -> bool:
    """Takes a neighbour along, if nothing else is still to read that."""
    for low in (target, target.part(-4, 4)):
        high = low.part(4, 4)
        if low in moves and high in moves and (source := joined(moves[low], moves[high])):
            is_read = any(each in (low, high) for reader, each in moves.items() if reader not in (low, high))
            if not is_read and emitter.move_pair(low.part(0, 8), source):
                del moves[low], moves[high]
                return True
    return False


def joined(low: Source, high: Source) -> Source | None:
    """Two sources of one size as one of twice that."""
    size = low.size
    if isinstance(low, Const):
        return Const(high.value << 8 * size | low.value, 2 * size) if isinstance(high, Const) else None
    return low.part(0, 2 * size) if high == low.part(size, size) and low[1] % 4 == 0 else None


def _break_cycle(emitter: MoveEmitter, moves: _Moves, cycle_temp: int | None) -> None:
    """Each target is read by exactly one move, so there are only cycles."""
    target, source = next(iter(moves.items()))
    assert isinstance(source, Reg)
    if cycle_temp is not None:
        moves[target] = spare = Reg(target.file, 4 * cycle_temp, 4)
        emitter.move(spare, source)
        return
    emitter.swap(target, source)
    del moves[target]
    reader = next(each for each in moves if moves[each] == target)
    moves[reader] = source
    if reader == source:
        del moves[reader]
