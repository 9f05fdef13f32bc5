"""The peephole driver: it shows each scalar instruction together with the few before it."""

from collections.abc import Callable, Sequence

from ...machine.machine import Machine
from .cfg import CfgNode, Op
from .dead_code import live_after_each

_LOOK_BACK = 24  # ops


class Window:
    """The ops of a node up to `last`. A peephole may change any of them, but not what is live after `last`."""

    def __init__(self, node: CfgNode, machine: Machine) -> None:
        self.node = node
        self.machine = machine
        self.ops: list[Op] = []
        self.live = 0  # after the last op
        self.at_end = False  # the node's branch comes next

    @property
    def last(self) -> Op:
        return self.ops[-1]

    def writer(self, registers: int) -> int | None:
        """The index of the latest op before the last that writes any of these."""
        recent = range(len(self.ops) - 1)[-_LOOK_BACK:]
        return next((index for index in reversed(recent) if self.ops[index].written & registers), None)

    def between(self, index: int) -> tuple[int, int]:
        """What is read, and what is written, after that op and before the last."""
        read = written = 0
        for op in self.ops[index + 1 : -1]:
            read, written = read | op.read, written | op.written
        return read, written


def run_peepholes(node: CfgNode, machine: Machine, peepholes: Sequence[Callable[[Window], bool]]) -> None:
    """Offers each scalar op to the peepholes, until one says that it has removed the op."""
    window = Window(node, machine)
    for index, (op, live) in enumerate(zip(node.ops, live_after_each(node), strict=True), 1):
        window.ops.append(op)
        if op.name.startswith("s_"):
            window.live, window.at_end = live, index == len(node.ops)
            any(peephole(window) for peephole in peepholes)
    node.ops = window.ops
