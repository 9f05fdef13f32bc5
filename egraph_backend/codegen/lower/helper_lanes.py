"""Switching exec between whole quads (WQM) and the exact mask, which has the pixels that are covered and alive."""

from collections.abc import Iterator
from contextlib import contextmanager

from ...machine.locations import Const, Part, Source
from ...translate.helper_lanes import last_with_helpers
from ...translate.skeleton import Body, Branch, Discard, Loop, Skeleton
from ..ir.builder import Builder

# The rule of an instruction that turns helper lanes on again. What was written just before, they have missed.
WIDENING_RULE = "whole quads"


class HelperLanes:
    def __init__(self, builder: Builder, skeleton: Skeleton) -> None:
        self._builder = builder
        self._exec = builder.machine.exec
        self._last = last_with_helpers(skeleton)
        self.exact: Part | None = None  # None: exec is exact
        self._quads_are_whole = not _terminates(skeleton.body)

    def turn_on(self) -> None:
        """On entry, if the shader needs them."""
        if self._last is not None:
            self.exact = self._builder.mask()
            self._builder.emit_mask("s_mov", self.exact, self._exec)
            self._builder.emit_mask("s_wqm", self._exec, self._exec)

    def turn_off_if_done(self, position: int) -> bool:
        """At the top level. Returns whether exec has changed."""
        if self.exact is None or self._last is None or position <= self._last:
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
        assert self.exact
        quads: Source = self._exec if self._quads_are_whole else self._builder.mask()
        self._builder.emit_mask("s_wqm", quads, self.exact)
        if not self._quads_are_whole:
            self._builder.emit_mask("s_and", self._exec, self._exec, quads)

    def find(self, helpers: Part) -> None:
        if self.exact:
            self._builder.emit_mask("s_not", helpers, self.exact)
        else:
            self._builder.copy([helpers], [Const(0, helpers.size)])


def _terminates(body: Body) -> bool:
    nested = (kind for node in body if isinstance(node, Branch | Loop) for kind in node.discards)
    return "terminate" in (*nested, *(node.kind for node in body if isinstance(node, Discard)))
