"""Shorter ways to save, narrow and restore exec."""

from attrs import evolve

from ...machine.instruction import Result
from ...machine.locations import M0, SCC, Const, Reg, Source, sgpr
from ...machine.specs import Unit
from ..ir.register_sets import EXEC_PAIR, SCC_BIT, registers
from .cfg import Op, is_legal, op_of
from .peephole import Window


def simplify_saveexec(window: Window) -> bool:
    """An s_and_saveexec becomes an s_and if its save is dead or redundant, and an s_mov if the new exec is dead."""
    machine, last = window.machine, window.last
    if last.name != machine.mask_spec("s_and_saveexec").name or last.target is None:
        return False
    if not window.live & registers(last.target) or _copy_of_exec(window) == last.target:
        narrow = machine.mask_spec("s_and")
        window.ops[-1] = last.replaced(narrow, [machine.exec, SCC], [machine.exec, *last.sources])
    elif not window.live & (EXEC_PAIR | SCC_BIT):
        window.ops[-1] = last.replaced(machine.mask_spec("s_mov"), [last.target], [machine.exec])
    return False


def drop_repeated_move(window: Window) -> bool:
    """Saving exec where it was just restored from, or restoring it while it still is what was saved."""
    machine, last = window.machine, window.last
    if last.name != machine.mask_spec("s_mov").name or machine.exec not in (last.target, *last.sources):
        return False
    other = last.sources[0] if last.target == machine.exec else last.target
    if other != machine.exec and other != _copy_of_exec(window):
        index = window.writer(registers(other) | EXEC_PAIR)
        if index is None or not _is_move(window, window.ops[index], other, machine.exec):
            return False
    window.ops.pop()
    return True


def bypass_restore(window: Window) -> bool:
    """When exec is restored only to be combined with a mask, the saved value will do. The restore is then dead."""
    machine, last = window.machine, window.last
    if last.target != machine.exec or machine.exec not in last.sources or "reads_exec" in last.instruction.spec.traits:
        return False
    index, saved = window.writer(EXEC_PAIR), _copy_of_exec(window)
    if index is not None and _is_free_operand(saved, window) and not window.between(index)[0] & EXEC_PAIR:
        old = last.instruction.operands
        operands = [each._replace(source=saved) if each.source == machine.exec else each for each in old]
        window.ops[-1] = op_of(evolve(last.instruction, operands=operands))
    return False


def compute_into_exec(window: Window) -> bool:
    """A scalar result that is only moved to exec, or to M0, is written there at once, in the place of the move."""
    machine, last = window.machine, window.last
    mask = last.sources[0] if last.sources else None
    is_to_m0 = last.name == "s_mov_b32" and last.target == sgpr(M0)
    if not (is_to_m0 or _is_move(window, last, machine.exec, mask)) or window.live & registers(mask):
        return False
    if (index := window.writer(registers(mask))) is None:
        return False
    producer, (read, written) = window.ops[index], window.between(index)
    if producer.instruction.spec.unit is not Unit.SALU or producer.target != mask or producer.written & EXEC_PAIR:
        return False
    if producer.read & written or producer.written & (read | window.live):
        return False
    direct = evolve(producer.instruction, results=[Result(last.target), *producer.instruction.results[1:]])
    if not is_legal(direct, machine):
        return False
    window.ops[index:] = [*window.ops[index + 1 : -1], op_of(direct)]
    return True


def compare_into_exec(window: Window) -> bool:
    """A comparison whose mask only narrows exec becomes a v_cmpx, in the place of the narrowing.

    With a save that takes as many instructions, but from GFX10 it spares the scalar unit a wait for the vector unit.
    On GFX10.1 it would have to wait for the save.
    """
    machine, last = window.machine, window.last
    only_exec = machine.has("cmpx_writes_only_exec")
    can_save = only_exec and "rdna1_sequences" not in machine.chip.hazards
    saves = last.name == machine.mask_spec("s_and_saveexec").name
    mask = last.sources[0] if saves else _narrowing_mask(window)
    if not isinstance(mask, Reg) or window.live & last.written & SCC_BIT or (saves and not can_save):
        return False
    if (index := window.writer(registers(mask))) is None:
        return False
    compare, saved = window.ops[index], registers(last.target) if saves else 0
    traits, (read, written) = compare.instruction.spec.traits, window.between(index)
    if "writes_exec_as" not in traits or compare.target != mask or read & compare.written:
        return False
    changes_mode = any("writes_mode" in each.instruction.spec.traits for each in window.ops[index:])
    if changes_mode or compare.read & (written | saved):
        return False
    if only_exec and window.live & registers(mask) & ~saved:
        return False
    spec = machine.specs[str(traits["writes_exec_as"][0])]
    fused = evolve(compare.instruction, spec=spec, results=[Result(machine.exec if only_exec else mask)])
    if not is_legal(fused, machine):
        return False
    save = [last.replaced(machine.mask_spec("s_mov"), [last.target], [machine.exec])] if saves and last.target else []
    window.ops[index:] = [*window.ops[index + 1 : -1], *save, op_of(fused)]
    return True


def save_while_narrowing(window: Window) -> bool:
    """A save of exec and the s_and after it are one s_and_saveexec."""
    machine, last = window.machine, window.last
    mask = _narrowing_mask(window)
    if mask is None or last.name != machine.mask_spec("s_and").name or len(window.ops) < 2:
        return False
    save = window.ops[-2]
    if save.target is None or not _is_move(window, save, save.target, machine.exec) or save.written & last.read:
        return False
    window.ops[-2:] = [last.replaced(machine.mask_spec("s_and_saveexec"), [save.target, SCC], [mask])]
    return True


def _is_free_operand(source: Source | None, window: Window) -> bool:
    """Any scalar instruction can take it, whatever its other operands are."""
    return window.machine.is_inline(source) if isinstance(source, Const) else source is not None


def _narrowing_mask(window: Window) -> Source | None:
    """The mask that the last op limits exec to. If it was compared under this exec, a move does that too."""
    machine, last = window.machine, window.last
    if last.target != machine.exec:
        return None
    if last.name == machine.mask_spec("s_and").name and machine.exec in last.sources:
        return last.sources[last.sources[0] == machine.exec]
    return last.sources[0] if last.name == machine.mask_spec("s_mov").name else None


def _copy_of_exec(window: Window) -> Source | None:
    """What exec was last restored from, if that is unchanged before the last op."""
    if (index := window.writer(EXEC_PAIR)) is None:
        return None
    restore = window.ops[index]
    source = restore.sources[0] if restore.sources else None
    unchanged = _is_move(window, restore, window.machine.exec, source) and not window.between(index)[1] & restore.read
    return source if unchanged else None


def _is_move(window: Window, move: Op, target: Source | None, source: Source | None) -> bool:
    return move.name == window.machine.mask_spec("s_mov").name and move.target == target and move.sources == [source]
