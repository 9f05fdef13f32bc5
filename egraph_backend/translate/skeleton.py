"""What stays outside the e-graph: control flow, phis, memory accesses and subgroup operations.

Positions number the shader from top to bottom. The leaves that a step makes are ready at its position, and whatever
is computed at a position comes before the step there.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol

from attrs import define, field

from ..codegen.builder import Builder
from ..extract.places import Place, Use
from ..machine.locations import Const, File, Part
from ..machine.program import Program
from ..nir.shader import Value
from ..saturate.graph import ValueGraph


class Emission(Protocol):
    """What a step has at hand when its turn comes."""

    @property
    def builder(self) -> Builder: ...

    @property
    def exec_is_full(self) -> bool: ...

    def source(self, use: Use) -> Part | Const: ...

    def address(self, use: Use) -> Mapping[str, Part | Const]:
        """By the names in target/addresses.defs."""

    def select(self, opcode: str, operands: Sequence[Part | Const], file: File) -> Part: ...


class Step(NamedTuple):
    position: int
    line: int
    uses: Sequence[Use]
    emit: Callable[[Emission], None]


@define(eq=False)
class Site:
    """Straight-line code. It dominates the sites that start after it in its own body, nested ones included."""

    start: int
    outer: "Site | None"  # the site before the if or loop that it is in
    preheader: "Site | None"  # the site before the innermost loop that it is in
    loop_depth: int
    end: int = 0
    scope_end: int = 0  # the last position of its body
    steps: list[Step] = field(factory=list)
    test: Use | None = None  # of the branch or jump that follows

    def dominates(self, other: "Site") -> bool:
        return self.start <= other.start <= self.scope_end


@define(eq=False)
class Branch:
    """`then` runs if the test of the site before holds. With an `otherwise`, both sides reach their end."""

    divergent: bool
    then: "Body"
    otherwise: "Body"
    then_falls: bool  # some lane can reach the end of `then`
    has_jumps: bool


@define(eq=False)
class Cycle:
    body: "Body"
    divergent_break: bool
    divergent_continue: bool


@define(eq=False)
class Jump:
    """A conditional jump is taken unless the test of the site before holds."""

    kind: str  # "break" or "continue"
    conditional: bool = False
    divergent: bool = False


Body = list[Site | Branch | Cycle | Jump]


class Leaf(NamedTuple):
    part: Part
    place: Place
    site: Site
    position: int


class Origin(NamedTuple):
    """Where the shader computes a value."""

    term: int
    site: Site
    position: int
    line: int


@define(eq=False)
class Skeleton:
    graph: ValueGraph
    program: Program  # with no code yet; it has numbered the temporaries of the leaves
    body: Body = field(factory=list)
    leaves: dict[int, Leaf] = field(factory=dict)
    aliases: dict[int, int] = field(factory=dict)  # a leaf with no register of its own -> the term that it stands for
    origins: list[Origin] = field(factory=list)
    terms: dict[Value, Sequence[int | None]] = field(factory=dict)  # by component; None where it is undefined
    has_full_waves: bool = False  # every wave starts with all its lanes

    def sites(self) -> Iterator[Site]:
        return _sites(self.body)

    def demands(self) -> Iterator[tuple[Use, Site, int]]:
        """Each use, with the site and position that need it."""
        for site in self.sites():
            for step in site.steps:
                for use in step.uses:
                    yield use, site, step.position
            if site.test:
                yield site.test, site, site.end

    def unlink(self) -> None:
        """When it has served: steps refer back to their translation, so it would wait for the cycle collector."""
        for site in self.sites():
            site.steps.clear()


def _sites(body: Body) -> Iterator[Site]:
    for node in body:
        if isinstance(node, Site):
            yield node
        elif isinstance(node, Branch):
            yield from _sites(node.then)
            yield from _sites(node.otherwise)
        elif isinstance(node, Cycle):
            yield from _sites(node.body)
