"""Finds terms for `demand` and `assume`: simpler ones that agree in the bits and in the cases that matter.

They equal no class, so they cannot be found by saturation. The search goes down from one value, by the proved
`simplify` statements, and adds terms only where one of those changes something.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property

from ..lang.declarations import Rule
from ..lang.instances import Instance, instances
from ..lang.meanings import Meanings
from ..lang.primitives import CONTEXTS
from ..lang.terms import Function, Term, subterms
from ..support.errors import UnsupportedError
from .bounds import Bounds, Facts
from .cases import MOST_DEPTH, Case, Context, Operation, Shapes
from .guards import Binding, Evaluators, is_opcode

Builder = Callable[["Simplifier", Binding, Context], int]


class Step:
    """A `simplify` at one choice of sizes."""

    def __init__(self, instance: Instance, meanings: Meanings, facts: Facts) -> None:
        self.instance = instance
        self.pattern, self.mask = instance.left.args
        self.columns = {each.name: column for column, each in enumerate(instance.variables)}
        self._evaluators = Evaluators(instance, self.columns, meanings, facts)

    @cached_property
    def guards(self) -> list[Builder]:
        return [_guard_of(guard, self._evaluators) for guard in self.instance.guards]

    @cached_property
    def build(self) -> Builder:
        return builder_of(self.instance.right.args[0], self._evaluators)


class Steps:
    def __init__(self, meanings: Meanings, facts: Facts) -> None:
        self._meanings, self._facts = meanings, facts
        self._sized = cache(self._make_steps)
        self.of = cache(self._steps_of)

    def has(self, function: Function) -> bool:
        return function.name in self._rules

    @cached_property
    def _rules(self) -> dict[str, list[Rule]]:
        found = defaultdict(list)
        for rule in self._meanings.library.rules:
            for opcode in rule.called_on_left[1:2] if rule.kind == "simplify" else ():
                found[opcode].append(rule)
        return found

    def _make_steps(self, rule: Rule) -> list[Step]:
        return [Step(each, self._meanings, self._facts) for each in instances(rule, self._meanings)]

    def _steps_of(self, function: Function) -> list[Step]:
        steps = (step for rule in self._rules.get(function.name, ()) for step in self._sized(rule))
        return [step for step in steps if step.pattern.function is function]


class Simplifier:
    """It is valid until classes merge."""

    def __init__(self, shapes: Shapes, steps: Steps) -> None:
        self.graph = shapes.graph
        self._steps = steps
        self._shapes = shapes
        self._anywhere = Context([Case(self._shapes, {})])
        self._class_of = {each: own for own, operations in self._shapes.every.items() for each in operations}
        self._rule = ""
        self._depth = 0

    def run(self, builder: Builder, binding: Binding, rule: str) -> int:
        self._rule = rule
        return builder(self, binding, self._anywhere)

    def apply(self, function: Function, args: Sequence[int]) -> int:
        operation = function, self.graph.canonical(function, args).args
        known = self._class_of.get(operation)
        return self.graph.apply(*operation, self._rule) if known is None else known

    def of_class(self, value: int, demanded: int, context: Context) -> int:
        if (value, demanded) not in context.simplified:
            context.simplified[value, demanded] = value  # for a class that leads back to itself
            context.simplified[value, demanded] = self._search(value, demanded, context)
        return context.simplified[value, demanded]

    def of_operation(self, operation: Operation, demanded: int, context: Context) -> int:
        operation = operation[0], self.graph.canonical(*operation).args
        own = self._class_of.get(operation)
        bounds = [case.of_operation(operation) if own is None else case[own] for case in context.cases]
        if (constant := self._constant(bounds, demanded, operation[0].result_sizes[0])) is not None:
            return constant
        results = (each for each in self._results(operation, demanded, context) if each != own)
        found = next(results, own)
        return self.apply(*operation) if found is None else found

    def _search(self, value: int, demanded: int, context: Context) -> int:
        size = self.graph.sizes[value]
        if demanded == (1 << size) - 1 and not any(case.affects(value) for case in context.cases):
            return value
        if (constant := self._constant([case[value] for case in context.cases], demanded, size)) is not None:
            return constant
        if value in context.equal:
            return context.equal[value]
        results = (self._results(each, demanded, context) for each in self._shapes.simplest[value])
        return next((result for some in results for result in some if result != value), value)

    def _constant(self, bounds: Sequence[Bounds], demanded: int, size: int) -> int | None:
        """One that will do for a value that has any of these bounds."""
        if all(not demanded & ~each.zeros for each in bounds):
            return self.graph.constant(0, size)
        if all(each.low == each.high == bounds[0].low for each in bounds):
            return self.graph.constant(bounds[0].low, size)
        return None

    def _results(self, operation: Operation, demanded: int, context: Context) -> Iterator[int]:
        for step in self._steps.of(operation[0]) if self._depth < MOST_DEPTH else ():
            for bound in self._matches(step, step.pattern, operation, {}):
                bound[step.mask.name] = self.graph.constant(demanded, step.mask.size)
                binding = [bound[name] for name in step.columns]
                self._depth += 1
                is_allowed = all(guard(self, binding, context) for guard in step.guards)
                result = step.build(self, binding, context) if is_allowed else None
                self._depth -= 1
                if result is not None:
                    yield result

    def _matches(self, step: Step, pattern: Term, found: Operation, bound: dict[str, int]) -> Iterator[dict[str, int]]:
        function, args = found
        if function is not pattern.function:
            return
        for order in [args, *[(*args[1::-1], *args[2:])] * ("commutative" in function.definition.traits)]:
            partial = [bound]
            for part, value in zip(pattern.args, order, strict=True):
                partial = [more for each in partial for more in self._bindings(step, part, value, each)]
            yield from partial

    def _bindings(self, step: Step, pattern: Term, value: int, bound: dict[str, int]) -> Iterator[dict[str, int]]:
        if pattern.function:
            for each in self._shapes.every.get(value, ()):
                yield from self._matches(step, pattern, each, bound)
        elif pattern.op == "const":
            if self.graph.value_of(value) == pattern.data:
                yield dict(bound)
        elif bound.get(pattern.name, value) == value and (
            pattern.name not in step.instance.constants or self.graph.value_of(value) is not None
        ):
            yield bound | {pattern.name: value}


def builder_of(right: Term, evaluators: Evaluators) -> Builder:
    instance = evaluators.instance
    uses = Counter(each for root in (instance.right, *instance.guards) for each in _contexts_in(root))
    if max(uses.values(), default=0) > 1:  # a proof takes them for one value, and the search might not
        raise UnsupportedError("the result of a `demand` or an `assume` can be used only once", instance.rule.at)
    return _builder(right, evaluators)


def _contexts_in(term: Term) -> list[Term]:
    return [term] * (term.op in CONTEXTS) + [each for arg in term.args for each in _contexts_in(arg)]


def _builder(term: Term, evaluators: Evaluators) -> Builder:
    if term.op == "input":
        column = evaluators.columns[term.name]
        return lambda search, binding, context: binding[column]
    if evaluators.is_constant(term):
        fold = evaluators.constant(term)
        return lambda search, binding, context: search.graph.constant(fold(search.graph, binding), term.size)
    if term.op == "demand":
        return _demanding(term.args[0], term.args[1], evaluators)
    if term.op == "assume":
        return _assuming(term.args[0], term.args[1], evaluators)
    function, operands = _operation(term, evaluators)
    return lambda search, binding, context: search.apply(function, [e(search, binding, context) for e in operands])


def _operation(term: Term, evaluators: Evaluators) -> tuple[Function, list[Builder]]:
    if not term.function or not is_opcode(term):
        what = term.function.name if term.function else term.op
        raise UnsupportedError(f"`{what}` cannot stand beside `demand` or `assume`", evaluators.instance.rule.at)
    return term.function, [_builder(arg, evaluators) for arg in term.args]


def _demanding(value: Term, mask: Term | None, evaluators: Evaluators) -> Builder:
    """A bit of the mask that may be set counts as set."""
    ones, bounds = (1 << value.size) - 1, mask and evaluators.bounds(mask)

    def demanded(binding: Binding, context: Context) -> int:
        zeros = ones if bounds else 0
        for case in context.cases:
            zeros &= bounds(case, binding).zeros if bounds else 0
        return ones & ~zeros

    if not value.function or evaluators.is_constant(value):
        build = _builder(value, evaluators)
        return lambda search, binding, context: search.of_class(
            build(search, binding, context), demanded(binding, context), context
        )
    function, operands = _operation(value, evaluators)
    return lambda search, binding, context: search.of_operation(
        (function, tuple(each(search, binding, context) for each in operands)), demanded(binding, context), context
    )


def _assuming(condition: Term, value: Term, evaluators: Evaluators) -> Builder:
    is_negated = bool(condition.function and condition.function.name == "inot")
    test = _builder(condition.args[0] if is_negated else condition, evaluators)
    build = _builder(value, evaluators) if value.op in CONTEXTS else _demanding(value, None, evaluators)
    return lambda search, binding, context: build(
        search, binding, context.assuming(test(search, binding, context), int(not is_negated))
    )


def _guard_of(guard: Term, evaluators: Evaluators) -> Builder:
    """Bounds must show it in every case. Simplified terms are equal if they are one class."""
    if guard.op == "==" and any(each.op in CONTEXTS for each in subterms([guard])):
        first, second = (builder_of(each, evaluators) for each in guard.args)
        return lambda search, binding, context: first(search, binding, context) == second(search, binding, context)
    bounds = evaluators.bounds(guard)
    return lambda search, binding, context: all(bounds(case, binding).low for case in context.cases)
