"""What a rule does with a match: decides its guards, and builds its right side."""

from collections.abc import Callable, Sequence
from enum import Enum
from functools import cached_property
from typing import NamedTuple

from ..lang.declarations import Definition
from ..lang.instances import Instance, float_lanes
from ..lang.meanings import Meanings
from ..lang.primitives import CONTEXTS, PLACEMENT
from ..lang.terms import Function, Term, subterms
from ..support.errors import UnsupportedError
from .bounds import Bounds, Facts
from .cases import Shapes
from .graph import EGraph
from .guards import Binding, Evaluators, is_opcode
from .queries import Query, query_of
from .simplifier import Builder, Simplifier, Steps, builder_of

__all__ = ["Action", "Binding", "RuleEffect", "Tile"]


class Tile(NamedTuple):
    """The machine side of a rule, with classes for leaves. `op` is the kind of a definition, or a primitive."""

    op: str
    size: int
    args: tuple["Tile | int", ...]
    data: int = 0  # which result of an instruction; the first bit of a slice
    function: Function | None = None

    @property
    def definition(self) -> Definition:
        assert self.function
        return self.function.definition


class RuleEffect(Enum):
    UNION = "union"  # the two sides are one value
    OFFER = "offer"  # the right side may stand in for the left, but not the other way round
    SELECT = "select"  # the right side is machine code


class Action:
    def __init__(self, instance: Instance, meanings: Meanings, facts: Facts) -> None:
        self.instance = instance
        self.name = instance.rule.name
        self.freedoms = instance.rule.freedoms
        self._column = {each.name: column for column, each in enumerate(instance.variables, start=1)}
        self._evaluators = Evaluators(instance, self._column, meanings, facts)
        self._uniform = [self._column[name] for name in sorted(instance.uniform)]
        self._divergent = [self._column[name] for name in sorted(instance.divergent)]
        self.effect = self._effect()
        terms = list(subterms([instance.right]))
        self.simplifies = self.effect is RuleEffect.UNION and any(term.op in CONTEXTS for term in terms)
        self.adds_terms = any(is_opcode(term) and not self._evaluators.is_constant(term) for term in terms)
        self._floats = [term for term in terms if is_opcode(term) and float_lanes(term)]
        self.builds_floats = bool(self._floats)
        self.has_second_result = any(term.function and term.data for term in terms)
        self.is_essential = instance.rule.kind == "lower" or self.effect is RuleEffect.SELECT
        self.floats_asked = list(self._evaluators.floats_asked())  # the columns whose ranges its guards need
        self.is_scalar = self.effect is RuleEffect.SELECT and _gives_scalar(instance.right)

    def allows(self, graph: EGraph, binding: Binding) -> bool:
        """`binding` must hold the classes as they are now."""
        uniform = graph.uniform
        if self.is_scalar and not uniform[binding[0]]:
            return False
        for column in self._uniform:
            if not uniform[binding[column]]:
                return False
        for column in self._divergent:
            if uniform[binding[column]]:
                return False
        for hint in self._hints:
            if not hint(graph, binding):
                return False
        for guard in self._guards:
            if not guard(graph, binding)[0]:
                return False
        for column in self.floats_asked:
            graph.ranges.trusted.add(binding[column])
        return True

    @cached_property
    def query(self) -> Query:
        return query_of(self.instance)

    @cached_property
    def build(self) -> Callable[[EGraph, Binding], Tile | int]:
        if not self.simplifies:
            return self._machine_builder(self.instance.right)
        steps, builder = Steps(self._evaluators.meanings, self._evaluators.facts), self.simplified
        return lambda graph, binding: Simplifier(Shapes(graph, steps.has), steps).run(builder, binding, self.name)

    @cached_property
    def simplified(self) -> Builder:
        """In place of `build`, for matches that share a simplifier."""
        return builder_of(self.instance.right, self._evaluators)

    def float_classes(self, binding: Binding) -> list[int]:
        """The root of a match and its inner float operations. A flag on any of them can block an inexact rule."""
        return [binding[0], *binding[len(self._column) + 1 :]]

    def float_operations(self, graph: EGraph, binding: Binding) -> list[int]:
        return [build(graph, binding) for build in self._float_builders]

    @cached_property
    def _float_builders(self) -> list[Callable[[EGraph, Binding], int]]:
        return [self._value_builder(term) for term in self._floats]

    @cached_property
    def _guards(self) -> list[Callable[[EGraph, Binding], Bounds]]:
        return [self._evaluators.bounds(guard) for guard in self.instance.guards]

    @cached_property
    def _hints(self) -> list[Callable[[EGraph, Binding], bool]]:
        return [self._hint(name, args) for name, args in self.instance.hints]

    def _hint(self, name: str, args: Sequence[Term]) -> Callable[[EGraph, Binding], bool]:
        function = args[0].function if name == "computed" else None
        operands = args[0].args if function else args
        if any(each.op != "input" for each in operands):
            raise UnsupportedError(f"`{name}` can look only at variables of the left side", self.instance.rule.at)
        columns = [self._column[each.name] for each in operands]
        first, last = columns[0], columns[-1]
        if function:
            return lambda graph, binding: graph.holds(function, tuple([binding[column] for column in columns]))
        if name == "related":
            return lambda graph, binding: not graph.sources(binding[first]).isdisjoint(graph.sources(binding[last]))
        if name == "deeper":
            return lambda graph, binding: graph.loop_depth(binding[first]) > graph.loop_depth(binding[last])
        return lambda graph, binding: name == "computed" or graph.value_of(binding[first]) is None

    def _effect(self) -> RuleEffect:
        left, right = self.instance.left, self.instance.right
        if right.op not in ("input", *CONTEXTS) and not is_opcode(right) and not self._evaluators.is_constant(right):
            return RuleEffect.SELECT
        is_partial = any(term.function and term.function.undefined for term in subterms([left]))
        picks_nan = float_lanes(left) not in (0, float_lanes(right))
        return RuleEffect.OFFER if self.freedoms or is_partial or picks_nan else RuleEffect.UNION

    def _value_builder(self, term: Term) -> Callable[[EGraph, Binding], int]:
        if term.op == "input":
            column = self._column[term.name]
            return lambda graph, binding: binding[column]
        if self._evaluators.is_constant(term):
            fold = self._evaluators.constant(term)
            return lambda graph, binding: graph.constant(fold(graph, binding), term.size)
        function, name = term.function, self.name
        if not function or not is_opcode(term):
            what = function.name if function else term.op
            raise UnsupportedError(f"`{what}` cannot compute an operand of a NIR opcode", self.instance.rule.at)
        operands = [self._value_builder(arg) for arg in term.args]
        return lambda graph, binding: graph.apply(function, tuple([each(graph, binding) for each in operands]), name)

    def _machine_builder(self, term: Term) -> Callable[[EGraph, Binding], Tile | int]:
        if term.op == "input" or is_opcode(term) or self._evaluators.is_constant(term):
            return self._value_builder(term)
        function = term.function
        if not function and term.op not in (*PLACEMENT, "slice", "concat"):
            cause = f"`{term.op}` can compute only constants here; use a NIR opcode or an instruction"
            raise UnsupportedError(cause, self.instance.rule.at)
        op = function.definition.kind if function else term.op
        size, data, operands = term.size, term.data, [self._machine_builder(arg) for arg in term.args]
        return lambda graph, binding: Tile(op, size, tuple([each(graph, binding) for each in operands]), data, function)


def _gives_scalar(term: Term) -> bool:
    """Whether the result is in an SGPR or SCC, as only that of a uniform value can be."""
    if term.op in ("slice", "concat"):
        return _gives_scalar(term.args[0])
    return bool(term.function and term.function.definition.traits.keys() & {"salu", "pseudo_scalar"})
