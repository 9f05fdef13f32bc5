"""Which scalar registers are live, and removing the instructions whose results are not."""

from ...machine.machine import Machine
from ...machine.specs import Unit
from ..ir.register_sets import EXEC_PAIR, SCC_BIT, SGPRS, VCC_PAIR, VGPRS
from .block_graph import Node, Step


def implicitly_read(machine: Machine) -> int:
    """M0 and FLAT_SCRATCH are read by instructions that do not name them, so they count as live throughout."""
    return SGPRS >> machine.sgprs << machine.sgprs & ~(VCC_PAIR | EXEC_PAIR)


def live_out(node: Node) -> int:
    """At the end of its steps."""
    live = node.branch.read if node.branch else 0
    for successor in node.successors:
        live |= successor.live_in
    return live


def live_after_each(node: Node) -> list[int]:
    live, lives = live_out(node), []
    for step in reversed(node.steps):
        lives.append(live)
        live = live & ~step.written | step.read
    return lives[::-1]


def remove_dead_code(nodes: list[Node], machine: Machine) -> None:
    """Also sets `live_in`. What only dead instructions read is dead too, round loops as well."""
    always = implicitly_read(machine)
    predecessors: dict[Node, list[Node]] = {node: [] for node in nodes}
    for node in nodes:
        node.live_in = 0
        for successor in node.successors:
            predecessors[successor].append(node)
    needed: dict[Node, list[Step]] = {}
    stale = set(nodes)
    while stale:
        for node in reversed(nodes):
            if node in stale:
                stale.remove(node)
                needed[node], live = _needed_steps(node, always)
                if live != node.live_in:
                    node.live_in = live
                    stale.update(predecessors[node])
    for node in nodes:
        node.steps = needed[node]


def _needed_steps(node: Node, always: int) -> tuple[list[Step], int]:
    live, steps = live_out(node), []
    for step in reversed(node.steps):
        instruction, read, written = step
        if not written or written & (live | always | VGPRS) or instruction.spec.unit not in (Unit.SALU, Unit.VALU):
            steps.append(step)
            live = live & ~written | read
    return steps[::-1], live & (SGPRS | SCC_BIT)
