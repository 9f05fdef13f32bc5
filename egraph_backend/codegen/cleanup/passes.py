"""The clean-up passes, in order."""

from ...machine.machine import Machine
from ..ir.program import Program
from . import conditions, exec_masks
from .block_graph import Node, read_flow, write_flow
from .constants import fold_constant_masks
from .dead_code import remove_dead_code
from .jumps import rotate_loops, simplify_jumps, sink_exits
from .skips import drop_skips
from .window import rewrite_scalar_steps

_REWRITES = [
    exec_masks.drop_repeated_move,
    exec_masks.drop_needless_half,
    exec_masks.compute_into_exec,
    exec_masks.compare_into_exec,
    exec_masks.save_while_narrowing,
    exec_masks.bypass_restore,
    conditions.drop_test_for_zero,
    conditions.branch_on_vcc,
]


def clean_up(program: Program, machine: Machine) -> None:
    """Shortens the control flow of an allocated program, in place. Its blocks are numbered anew."""
    nodes = simplify_jumps(read_flow(program))
    fold_constant_masks(nodes, machine)
    nodes = _tidy(nodes, machine)
    drop_skips(nodes, machine)
    nodes = _tidy(nodes, machine)
    for node in nodes:
        rewrite_scalar_steps(node, machine, _REWRITES)
    nodes = _tidy(nodes, machine)
    write_flow(rotate_loops(sink_exits(nodes)), program, machine)


def _tidy(nodes: list[Node], machine: Machine) -> list[Node]:
    """Dead code leaves empty nodes, and a branch that then goes nowhere leaves its test dead."""
    nodes = simplify_jumps(nodes)
    while True:
        remove_dead_code(nodes, machine)
        count, nodes = len(nodes), simplify_jumps(nodes)
        if len(nodes) == count:
            return nodes
