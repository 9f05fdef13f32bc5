"""Rewriting a step together with the few before it."""

from collections.abc import Callable, Sequence

from ...machine.machine import Machine
from .block_graph import Node, Step
from .dead_code import live_after_each

_LOOK_BACK = 24  # steps


class Window:
    """The steps of a node up to `last`. A rewrite may change any of them, but not what is live after `last`."""

    def __init__(self, node: Node, machine: Machine) -> None:
        self.node = node
        self.machine = machine
        self.steps: list[Step] = []
        self.live = 0  # after the last step
        self.at_end = False  # the node's branch comes next

    @property
    def last(self) -> Step:
        return self.steps[-1]

    def writer(self, registers: int) -> int | None:
        """The index of the latest step before the last that writes any of these."""
        end = len(self.steps) - 1
        return next(
            (i for i in range(end - 1, max(end - _LOOK_BACK, 0) - 1, -1) if self.steps[i].written & registers), None
        )

    def between(self, index: int) -> tuple[int, int]:
        """What is read, and what is written, after that step and before the last."""
        read = written = 0
        for step in self.steps[index + 1 : -1]:
            read, written = read | step.read, written | step.written
        return read, written


def rewrite_scalar_steps(node: Node, machine: Machine, rewrites: Sequence[Callable[[Window], bool]]) -> None:
    """Offers each scalar step to the rewrites, until one says that it has removed the step."""
    window = Window(node, machine)
    for index, (step, live) in enumerate(zip(node.steps, live_after_each(node), strict=True), 1):
        window.steps.append(step)
        if step.name.startswith("s_"):
            window.live, window.at_end = live, index == len(node.steps)
            any(rewrite(window) for rewrite in rewrites)
    node.steps = window.steps
