"""Constant propagation into exec, which frees the saved mask and decides s_cbranch_execz."""

from ...machine.fitting import shortest_size
from ...machine.locations import Const, File, Reg, Source
from ...machine.machine import Machine
from ..ir.register_sets import SGPRS
from .cfg import CfgNode, Op, predecessor_counts

_Known = dict[int, int]  # the values of SGPRs, by their numbers


def fold_constant_masks(nodes: list[CfgNode], machine: Machine) -> None:
    """One pass in layout order, so nothing is known at the top of a loop."""
    predecessors = predecessor_counts(nodes)
    arriving: dict[CfgNode, list[_Known]] = {node: [] for node in nodes}
    for node in nodes:
        known = _common(arriving[node]) if len(arriving[node]) == predecessors[node] else {}
        node.ops = [_advance(op, known, machine) for op in node.ops]
        for successor in node.successors:
            arriving[successor].append(known)
        if node.branch and node.branch.name == "s_cbranch_execz" and (mask := _value(machine.exec, known)):
            node.next = node.next if mask.value else node.taken
            node.drop_branch()


def _common(ways: list[_Known]) -> _Known:
    return {number: value for number, value in ways[0].items() if all(way.get(number) == value for way in ways)}


def _advance(op: Op, known: _Known, machine: Machine) -> Op:
    """Updates `known`, and gives the op that does the same."""
    target = op.target
    moved = _value(op.sources[0], known) if op.name in ("s_mov_b32", "s_mov_b64") else None
    if op.written & SGPRS:
        for number in [number for number in known if op.written >> number & 1]:
            del known[number]
    if moved is None or not isinstance(target, Reg) or moved.size != target.size:
        return op
    known.update({target.number + at // 4: moved.part(at, 4).value for at in range(0, moved.size, 4)})
    if target != machine.exec:
        return op
    direct = op.replaced(op.instruction.spec, [target], [moved])
    return direct if shortest_size(direct.instruction, machine) else op


def _value(source: Source | None, known: _Known) -> Const | None:
    """Of whole registers."""
    if source is None or source.size % 4:
        return None
    if isinstance(source, Const):
        return source
    if not isinstance(source, Reg) or source.file is not File.SGPR:
        return None
    numbers = range(source.number, source.number + source.size // 4)
    if not all(number in known for number in numbers):
        return None
    return Const(sum(known[number] << 32 * index for index, number in enumerate(numbers)), source.size)
