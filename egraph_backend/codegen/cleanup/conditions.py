"""Peepholes that remove a test whose result is already in SCC or in VCCZ."""

from functools import cache

from attrs import evolve

from ...lang.expressions import Apply, Name, Number
from ...machine.instruction import Result
from ...machine.locations import Const, Reg
from ...machine.specs import Spec
from ..ir.register_sets import EXEC_PAIR, SCC_BIT, VCC_PAIR, registers
from .cfg import Op, is_legal, op_of
from .peephole import Window

# Whether SCC gets set for a value that is not zero.
_TESTS = {f"s_cmp_{relation}_{kind}": relation == "lg" for relation in ("lg", "eq") for kind in ("u32", "i32", "u64")}


def drop_test_for_zero(window: Window) -> bool:
    """Most scalar instructions set SCC if their result is not zero, and a select of zero leaves that there too."""
    last = window.last
    if last.name not in _TESTS:
        return False
    tested, zero = last.sources[::-1] if isinstance(last.sources[0], Const) else last.sources
    if not isinstance(tested, Reg) or zero != Const(0, tested.size):
        return False
    index = window.writer(registers(tested) | SCC_BIT)
    if index is None or window.ops[index].target != tested:
        return False
    when_nonzero = _scc_when_nonzero(window.ops[index])
    if when_nonzero is None or (when_nonzero != _TESTS[last.name] and not _invert_branch(window)):
        return False
    window.ops.pop()
    return True


def branch_on_vcc(window: Window) -> bool:
    """A comparison leaves zeros for inactive lanes, so its mask needs no AND with exec to be branched on.

    Not on GFX7, where a scalar load can leave the flag stale.
    """
    machine, last, node = window.machine, window.last, window.node
    if machine.has("stale_vccz") or last.name != machine.mask_spec("s_and").name or machine.exec not in last.sources:
        return False
    if not _only_branch_reads_scc(window) or window.live & registers(last.target):
        return False
    mask = last.sources[last.sources[0] == machine.exec]
    index = window.writer(registers(mask) | EXEC_PAIR)
    if index is None or not window.ops[index].name.startswith("v_cmp_") or window.ops[index].target != mask:
        return False
    if mask != machine.vcc:
        read, written = window.between(index)
        compare = evolve(window.ops[index].instruction, results=[Result(machine.vcc)])
        if (read | window.live) & (registers(mask) | VCC_PAIR) or written & VCC_PAIR or not is_legal(compare, machine):
            return False
        window.ops[index] = op_of(compare)
    assert node.branch
    name = "s_cbranch_vccnz" if node.branch.name == "s_cbranch_scc1" else "s_cbranch_vccz"
    node.branch = node.branch.replaced(machine.specs[name], [], [machine.vcc])
    window.ops.pop()
    return True


def _only_branch_reads_scc(window: Window) -> bool:
    node = window.node
    if not (window.at_end and node.branch and node.branch.read == SCC_BIT):
        return False
    return not any(successor.live_in & SCC_BIT for successor in node.successors)


def _invert_branch(window: Window) -> bool:
    if not _only_branch_reads_scc(window):
        return False
    node = window.node
    node.next, node.taken = node.taken, node.next
    return True


def _scc_when_nonzero(writer: Op) -> bool | None:
    """What SCC is after the op exactly if its result is not zero, if the two are tied."""
    if _flags_nonzero(writer.instruction.spec):
        return True
    match writer.sources:
        case [Const(when_set), Const(when_clear), _] if writer.name.startswith("s_cselect"):
            return bool(when_set) if bool(when_set) != bool(when_clear) else None
    return None


@cache
def _flags_nonzero(spec: Spec) -> bool:
    """Whether its definition says `let scc = result != 0`."""
    match dict(spec.definition.body.lets).get("scc") if spec.definition else None:
        case Apply("not", (Apply("==", (Name("result"), Number(0))),)):
            return True
    return False
