"""Which values may differ between the active lanes of a wave, and where control flow diverges.

Every rule has the form "this is divergent if that is", so the rules are the edges of a graph, and the answer is what
can be reached from the sources of divergence. The shader must be in loop-closed form.
"""

from collections import defaultdict
from collections.abc import Container, Hashable, Iterable

from attrs import define, field, frozen

from .cfg import ControlFlow, control_flow
from .intrinsics import IDEMPOTENT, Divergent
from .shader import Alu, Block, Body, If, Intrinsic, Loop, Phi, Shader, Value

_ROOT = "source of divergence"


@frozen(eq=False)
class Divergence:
    _divergent: frozenset[Hashable]

    def value(self, value: Value) -> bool:
        return value in self._divergent

    def branch(self, branch: If) -> bool:
        return branch.condition.value in self._divergent

    def divergent_break(self, loop: Loop) -> bool:
        """Whether some lanes may leave the loop while others stay."""
        return (loop, "break") in self._divergent

    def divergent_continue(self, loop: Loop) -> bool:
        """Whether some lanes may skip the rest of an iteration that others finish."""
        return (loop, "continue") in self._divergent


def analyze_divergence(shader: Shader, ignoring_undefined: Container[Phi] = ()) -> Divergence:
    """The phis in `ignoring_undefined` follow an if, and all lanes will get their one defined source."""
    graph = _Graph(control_flow(shader.body), shader.abi.wave_size, ignoring_undefined)
    graph.add_body(shader.body, None, object())
    return Divergence(graph.reachable())


@define
class _Graph:
    flow: ControlFlow
    wave_size: int
    ignoring_undefined: Container[Phi]
    _edges: dict[Hashable, list[Hashable]] = field(factory=lambda: defaultdict(list))
    _needs_both: set[Hashable] = field(factory=set)  # of its two causes

    def reachable(self) -> frozenset[Hashable]:
        found: set[Hashable] = {_ROOT}
        work: list[Hashable] = [_ROOT]
        while work:
            for effect in self._edges.get(work.pop(), ()):
                if effect in self._needs_both:
                    self._needs_both.remove(effect)
                elif effect not in found:
                    found.add(effect)
                    work.append(effect)
        return frozenset(found)

    def _follows(self, effect: Hashable, causes: Iterable[Hashable]) -> Hashable:
        for cause in causes:
            self._edges[cause].append(effect)
        return effect

    def add_body(self, body: Body, loop: Loop | None, partial: Hashable) -> list[Hashable]:
        """`partial` is divergent if only some of the lanes in this iteration of `loop` may be here.

        Returns that node for each `continue` in the body.
        """
        continues: list[Hashable] = []
        before: If | Loop | None = None
        for node in body:
            if isinstance(node, Block):
                self._add_block(node, before)
                if node.jump:
                    self._follows((loop, node.jump), [partial])
                if node.jump == "continue":
                    continues.append(partial)
                continue
            before = node
            if isinstance(node, If):
                inside = self._follows(object(), [partial, node.condition.value])
                skipping = self.add_body(node.then, loop, inside) + self.add_body(node.otherwise, loop, inside)
                if skipping:  # lanes that have continued miss the rest of the iteration, and any break in it
                    partial = self._follows(object(), [partial, *skipping])
                    continues += skipping
            else:
                self.add_body(node.body, node, object())
        return continues

    def _add_block(self, block: Block, before: If | Loop | None) -> None:
        for phi in block.phis:
            self._follows(phi.result, [source.value for source in phi.sources.values()])
            self._follows(phi.result, self._control_dependences(phi, block, before))
        for each in block.instructions:
            if isinstance(each, Alu):
                for source in each.sources:
                    self._edges[source.value].append(each.result)
            elif isinstance(each, Intrinsic) and each.result:
                self._follows(each.result, self._causes(each))

    def _control_dependences(self, phi: Phi, block: Block, before: If | Loop | None) -> list[Hashable]:
        """What makes lanes take different sources of the phi, or the same one at different times."""
        if isinstance(before, Loop):
            return [(before, "break")]
        arriving = [each for each in self.flow.predecessors[block] if each in self.flow.reachable]
        if isinstance(before, If):
            return [before.condition.value] if len(arriving) > 1 and phi not in self.ignoring_undefined else []
        carried = {phi.sources[each.label] for each in arriving[1:]}
        return [(self.flow.loop_of[block], "continue")] if len(carried) > 1 else []

    def _causes(self, intrinsic: Intrinsic) -> list[Hashable]:
        rule = intrinsic.info.divergent
        if rule is Divergent.IF_CLUSTERED:
            rule = Divergent.AS_A_SCAN if 0 < intrinsic.number("cluster_size") < self.wave_size else Divergent.NEVER
        if rule is Divergent.NEVER:
            return []
        if rule is Divergent.ALWAYS or (
            rule is Divergent.AS_A_SCAN and intrinsic.indices["reduction_op"] not in IDEMPOTENT
        ):
            return [_ROOT]
        if rule is Divergent.IF_BOTH:
            self._needs_both.add(intrinsic.result)
        return [source.value for source in intrinsic.sources]
