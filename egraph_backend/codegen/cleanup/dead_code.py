"""Which scalar registers are live, and removing the instructions whose results are not."""

from ...machine.machine import Machine
from ...machine.specs import Unit
from ..ir.register_sets import EXEC_PAIR, SCC_BIT, SGPRS, VCC_PAIR, VGPRS
from .cfg import CfgNode, Op


def implicitly_read(machine: Machine) -> int:
    """M0 and FLAT_SCRATCH are read by instructions that do not name them, so they count as live throughout."""
    return SGPRS >> machine.sgprs << machine.sgprs & ~(VCC_PAIR | EXEC_PAIR)


def live_out(node: CfgNode) -> int:
    """At the end of its ops."""
    live = node.branch.read if node.branch else 0
    for successor in node.successors:
        live |= successor.live_in
    return live


def live_after_each(node: CfgNode) -> list[int]:
    live, lives = live_out(node), []
    for op in reversed(node.ops):
        lives.append(live)
        live = live & ~op.written | op.read
    return lives[::-1]


def remove_dead_code(nodes: list[CfgNode], machine: Machine) -> None:
    """Also sets `live_in`. What only dead instructions read is dead too, round loops as well."""
    always = implicitly_read(machine)
    predecessors: dict[CfgNode, list[CfgNode]] = {node: [] for node in nodes}
    for node in nodes:
        node.live_in = 0
        for successor in node.successors:
            predecessors[successor].append(node)
    needed: dict[CfgNode, list[Op]] = {}
    stale = set(nodes)
    while stale:
        for node in reversed(nodes):
            if node in stale:
                stale.remove(node)
                needed[node], live = _live_ops(node, always)
                if live != node.live_in:
                    node.live_in = live
                    stale.update(predecessors[node])
    for node in nodes:
        node.ops = needed[node]


def _live_ops(node: CfgNode, always: int) -> tuple[list[Op], int]:
    live, ops = live_out(node), []
    for op in reversed(node.ops):
        instruction, read, written = op
        if not written or written & (live | always | VGPRS) or instruction.spec.unit not in (Unit.SALU, Unit.VALU):
            ops.append(op)
            live = live & ~written | read
    return ops[::-1], live & (SGPRS | SCC_BIT)
