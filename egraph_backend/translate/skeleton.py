"""What stays outside the e-graph: control flow, phis, memory accesses and subgroup operations.

Positions number the shader from top to bottom. The leaves that a step makes are ready at its position, and whatever
is computed at a position comes before the step there.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from attrs import define, field

from ..machine.locations import File, Part, Reg, Temp
from ..nir.shader import Shader, Value
from ..saturate.graph import EGraph
from .nodes import Node, uses_of
from .uses import Place, Use


class Step(NamedTuple):
    position: int
    line: int
    node: Node
    uses: Sequence[Use]


@define(eq=False)
class Region:
    """A basic block. It dominates the regions that start after it in its own body, nested ones included."""

    start: int
    outer: "Region | None"  # the region before the if or loop that it is in
    preheader: "Region | None"  # the region before the innermost loop that it is in
    loop_depth: int
    end: int = 0
    scope_end: int = 0  # the last position of its body
    steps: list[Step] = field(factory=list)
    test: Use | None = None  # of the branch or jump that follows

    def dominates(self, other: "Region") -> bool:
        return self.start <= other.start <= self.scope_end

    def add(self, node: Node, position: int, line: int = 0) -> None:
        self.steps.append(Step(position, line, node, uses_of(node)))


@define(eq=False)
class Branch:
    """`then` runs if the test of the region before holds. With an `otherwise`, both sides reach their end."""

    divergent: bool
    then: "Body"
    otherwise: "Body"
    then_falls: bool  # some lane can reach the end of `then`
    has_jumps: bool
    has_continues: bool
    discards: frozenset[str] = frozenset()  # the kinds of those inside it


@define(eq=False)
class Loop:
    body: "Body"
    divergent_break: bool
    divergent_continue: bool
    discards: frozenset[str] = frozenset()


@define(eq=False)
class Jump:
    """A conditional jump is taken unless the test of the region before holds."""

    kind: str  # "break" or "continue"
    conditional: bool = False
    divergent: bool = False


@define(eq=False)
class Discard:
    """Of the lanes for which the test of the region before fails. A demoted lane goes on as a helper."""

    kind: str  # "demote" or "terminate"


Body = list[Region | Branch | Loop | Jump | Discard]


class Leaf(NamedTuple):
    part: Part
    place: Place
    region: Region
    position: int


class Origin(NamedTuple):
    """Where the shader computes a value."""

    term: int
    region: Region
    position: int
    line: int


@define(eq=False)
class Skeleton:
    graph: EGraph
    body: Body = field(factory=list)
    shader: Shader | None = None  # None if it is made by hand, only to be extracted
    leaves: dict[int, Leaf] = field(factory=dict)
    aliases: dict[int, int] = field(factory=dict)  # a leaf with no register of its own -> the term that it stands for
    origins: list[Origin] = field(factory=list)
    terms: dict[Value, Sequence[int | None]] = field(factory=dict)  # by component; None where it is undefined
    temp_count: int = 0
    # Where the ABI has them, the temporaries of `ring_offsets` and `scratch_offset`: spilling may yet need them.
    scratch_base: Temp | None = None
    scratch_offset: Temp | None = None

    def new_temp(self, file: File, size: int, fixed: Reg | None = None, *, whole_wave: bool = False) -> Temp:
        self.temp_count += 1
        return Temp(self.temp_count, file, size, fixed, whole_wave)

    def regions(self) -> Iterator[Region]:
        pending = self.body[::-1]
        while pending:
            node = pending.pop()
            if isinstance(node, Region):
                yield node
            elif isinstance(node, Branch | Loop):
                pending += reversed(node.then + node.otherwise if isinstance(node, Branch) else node.body)

    def uses(self) -> Iterator[tuple[Use, Region, int]]:
        """Each use, with the region and position that need it."""
        for region in self.regions():
            for step in region.steps:
                for use in step.uses:
                    yield use, region, step.position
            if region.test:
                yield region.test, region, region.end
