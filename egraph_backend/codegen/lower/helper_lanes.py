"""Switching exec between whole quads (WQM) and the exact mask, which has the pixels that are covered and alive."""

from collections.abc import Iterator
from contextlib import contextmanager

from ...machine.locations import Const, Part
from ...translate.helper_lanes import plan_helpers
from ...translate.skeleton import Skeleton
from ..ir.builder import Builder

# The rule of an instruction that turns helper lanes on again. What was written just before, they have missed.
WIDENING_RULE = "whole quads"


class HelperLanes:
    def __init__(self, builder: Builder, skeleton: Skeleton) -> None:
        self._builder = builder
        self._exec = builder.machine.exec
        self._plan = plan_helpers(skeleton)
        self.exact: Part | None = None  # None: no lane in exec has to be told from the others

    def turn_on(self) -> None:
        """On entry, if the shader needs them."""
        if self._plan and self._plan.needs_exact_mask:
            self.exact = self._builder.mask()
            self._builder.emit_mask("s_mov", self.exact, self._exec)
        if self._plan:
            self._builder.emit_mask("s_wqm", self._exec, self._exec)

    def turn_off_if_done(self, position: int) -> bool:
        """At the top level. Returns whether exec has changed."""
        if not (self.exact and self._plan) or position <= self._plan.last:
            return False
        self._builder.emit_mask("s_mov", self._exec, self.exact)
        self.exact = None
        return True

    @contextmanager
    def masked_off(self) -> Iterator[None]:
        """For one step. Exec may be empty meanwhile."""
        builder, code = self._builder, self._builder.block.instructions
        if self.exact is None:
            yield
            return
        if code and code[-1].rule == WIDENING_RULE:
            quads = code.pop().operands[0].source
            assert quads
        else:
            builder.emit_mask("s_and_saveexec", quads := builder.mask(), self.exact)
        yield
        builder.emit_mask("s_mov", self._exec, quads).rule = WIDENING_RULE

    def drop_dead_quads(self) -> None:
        """Where no lane is waiting elsewhere."""
        assert self.exact and self._plan
        if self._plan.terminates:
            self._builder.emit_mask("s_wqm", quads := self._builder.mask(), self.exact)
            self._builder.emit_mask("s_and", self._exec, self._exec, quads)
        else:
            self._builder.emit_mask("s_wqm", self._exec, self.exact)

    def find(self, helpers: Part) -> None:
        if self.exact:
            self._builder.emit_mask("s_not", helpers, self.exact)
        else:
            self._builder.copy([helpers], [Const(0, helpers.size)])
