"""The clean-up passes, in order."""

from ...machine.machine import Machine
from ..ir.program import Program
from . import conditions, exec_masks
from .cfg import CfgNode, build_cfg, lay_out
from .constants import fold_constant_masks
from .dead_code import remove_dead_code
from .jumps import rotate_loops, simplify_jumps, sink_exits
from .peephole import run_peepholes
from .skips import remove_skip_branches

_PEEPHOLES = [
    exec_masks.drop_repeated_move,
    exec_masks.simplify_saveexec,
    exec_masks.compute_into_exec,
    exec_masks.compare_into_exec,
    exec_masks.save_while_narrowing,
    exec_masks.bypass_restore,
    conditions.drop_test_for_zero,
    conditions.branch_on_vcc,
]


def clean_up(program: Program, machine: Machine) -> None:
    """Shortens the control flow of an allocated program, in place. Its blocks are numbered anew."""
    nodes = simplify_jumps(build_cfg(program))
    fold_constant_masks(nodes, machine)
    nodes = _simplify(nodes, machine)
    remove_skip_branches(nodes, machine)
    nodes = _simplify(nodes, machine)
    for node in nodes:
        run_peepholes(node, machine, _PEEPHOLES)
    nodes = _simplify(nodes, machine)
    lay_out(rotate_loops(sink_exits(nodes)), program, machine)


def _simplify(nodes: list[CfgNode], machine: Machine) -> list[CfgNode]:
    """Dead code leaves empty nodes, and a branch that then goes nowhere leaves its test dead."""
    nodes = simplify_jumps(nodes)
    while True:
        remove_dead_code(nodes, machine)
        count, nodes = len(nodes), simplify_jumps(nodes)
        if len(nodes) == count:
            return nodes
