"""What one instance of a rule claims, as a circuit: where `given` is true, so is `goal`."""

from collections.abc import Iterator, Mapping
from functools import cached_property

from attrs import define, field, frozen

from ..errors import InputError
from ..lang.instances import Instance, float_lanes
from ..lang.primitives import FLOAT_SIZES, PLACEMENT, is_float
from ..lang.terms import Circuit, Function, Term, subterms
from .graph import Graph, float_operands, gives_float, infinity


@frozen(slots=False)
class Claim:
    """The circuit's outputs are `given`, `goal`, whether the right side is undefined, and the value of each of `shown`.

    The claim is for any NaN that a float primitive may make, and for any function in place of an approximate one.
    """

    circuit: Circuit
    real: bool = False  # its floats stand for real numbers
    names: tuple[str, ...] = field(default=(), eq=False)  # of the inputs
    shown: tuple[Term, ...] = field(default=(), eq=False, repr=False)

    @cached_property
    def input_sizes(self) -> tuple[int, ...]:
        return tuple(step.size for step in self.circuit.steps[: self.circuit.inputs])

    @cached_property
    def has_floats(self) -> bool:
        return any(is_float(step.op) for step in self.circuit.steps)

    def that_nothing_is_given(self) -> "Claim":
        """It holds just if the rule can never fire."""
        graph = Graph(self.input_sizes)
        given = graph.inline(self.circuit, graph.inputs)[0]
        return Claim(graph.circuit([given, graph.const(0, 1)]), self.real)


def claim_of(instance: Instance) -> Claim:
    return _Framer(instance).claim()


def result_floats(term: Term) -> int:
    """Like `float_lanes`, for the primitives of a lemma too."""
    return term.size if gives_float(term.op) else float_lanes(term)


@define
class _Framer:
    instance: Instance
    graph: Graph = field(factory=Graph)
    names: list[str] = field(factory=list)
    scope: dict[str, int] = field(factory=dict)
    nodes: dict[Term, int] = field(factory=dict)  # for the terms of the rule itself
    wave: dict[str, int] = field(factory=dict)
    flushed: list[int] = field(factory=list)

    def claim(self) -> Claim:
        instance, graph = self.instance, self.graph
        self.scope = {each.name: self._input(each.name, each.size) for each in instance.variables}
        left, right = self._value(instance.left), self._value(instance.right)
        freedoms = list(self._freedoms(left, right))
        given = [*map(self._value, instance.guards), *freedoms, graph.negation(self._undefined(instance.left))]
        undefined = self._undefined(instance.right)
        goal = graph.all_of([graph.negation(undefined), *self._agreement(left, right)])
        sides = (instance.left, instance.right)
        shown = tuple(term for term in subterms(sides) if term.op not in ("input", "const") or term in sides)
        circuit = graph.circuit([graph.all_of(given), goal, undefined, *map(self._value, shown)])
        return Claim(circuit, "real_arithmetic" in instance.rule.freedoms, tuple(self.names), shown)

    def _input(self, name: str, size: int) -> int:
        self.names.append(name)
        return self.graph.input(size)

    def _value(self, term: Term) -> int:
        return self._visit(term, self.scope, self.nodes)

    def _visit(self, term: Term, scope: Mapping[str, int], done: dict[Term, int]) -> int:
        if term.op == "input":
            return scope[term.name]
        if term not in done:
            args = [self._visit(arg, scope, done) for arg in term.args]
            if function := term.function:
                if not function.results:
                    raise InputError(f"`{function.name}` has no meaning as a value", self.instance.rule.at)
                done[term] = self._within(function, function.results[term.data], args)
            elif term.op in PLACEMENT:
                done[term] = self._placed(term, args)
            elif self.instance.rule.freedoms & {"any_denormal", "real_arithmetic"} and _is_flush(term):
                self.flushed.append(args[2])
                done[term] = args[2]
            else:
                done[term] = self.graph.node(term.op, term.size, *args, data=term.data)
        return done[term]

    def _within(self, function: Function, term: Term, args: list[int]) -> int:
        return self._visit(term, {each.name: arg for each, arg in zip(function.parameters, args, strict=True)}, {})

    def _placed(self, term: Term, args: list[int]) -> int:
        graph, size = self.graph, term.size
        if term.op == "widen":
            return graph.node("concat", size, self._input("garbage", size - graph.size(args[0])), args[0])
        if term.op == "lane":
            word = args[0]
            return graph.negation(graph.equals(graph.apply("&", word, self._own_bit(graph.size(word))), 0))
        if term.op == "exec":
            return self._exec(size)
        known = self._exec(size) if self._is_uniform(term.args[0]) else self._own_bit(size)
        garbage = graph.apply("&", self._input("garbage", size), graph.negation(known))
        return graph.apply("|", garbage, graph.select(args[0], known, graph.const(0, size)))

    def _own_bit(self, wave: int) -> int:
        if "lane" not in self.wave:
            self.wave["lane"] = self._input("this lane", wave.bit_length() - 1)
        return self.graph.apply("<<", self.graph.const(1, wave), self.wave["lane"])

    def _exec(self, wave: int) -> int:
        if "exec" not in self.wave:
            self.wave["exec"] = self._input("other active lanes", wave)
        return self.graph.apply("|", self.wave["exec"], self._own_bit(wave))

    def _is_uniform(self, term: Term) -> bool:
        same = self.instance.uniform | self.instance.constants
        uniform = [each for each in self.instance.variables if each.name in same]
        return all(each in uniform for each in subterms([term]) if each.op in ("input", "lane", "widen"))

    def _undefined(self, root: Term) -> int:
        """An undefined value spoils whatever uses it, but for the side that a select does not choose."""
        graph, never = self.graph, self.graph.const(0, 1)
        spoiled: dict[Term, int] = {}
        for term in subterms([root]):
            causes = [spoiled[arg] for arg in term.args]
            if (order := _select_operands(term)) and any(cause != never for cause in causes):
                condition, chosen, otherwise = order
                choice = graph.select(self._value(term.args[condition]), causes[chosen], causes[otherwise])
                causes = [causes[condition], choice]
            if term.function and term.function.undefined:
                causes.append(self._within(term.function, term.function.undefined, list(map(self._value, term.args))))
            if "real_arithmetic" in self.instance.rule.freedoms:
                causes += self._outside_domains(term)
            spoiled[term] = graph.any_of(cause for cause in causes if cause != never)
        return spoiled[root]

    def _outside_domains(self, term: Term) -> Iterator[int]:
        """Where the term's own meaning has no real value."""
        graph = self.graph
        operands = set(graph.cone(map(self._value, term.args)))
        for step in (graph.steps[node] for node in graph.cone([self._value(term)]) if node not in operands):
            if step.op in ("ieee_div", "approx_rcp", "approx_rsq", "approx_log2"):
                yield graph.is_zero(step.args[-1])
            if step.op in ("approx_sqrt", "approx_rsq", "approx_log2"):
                yield graph.all_of([graph.sign(step.args[0]), graph.negation(graph.is_zero(step.args[0]))])

    def _freedoms(self, left: int, right: int) -> Iterator[int]:
        graph, freedoms = self.graph, self.instance.rule.freedoms
        for freedom, test in (("no_nan", graph.is_nan), ("no_inf", graph.is_inf)):
            if freedom in freedoms:
                yield from (graph.negation(test(node)) for node in self._floats(self.instance.left))
        if "any_denormal" in freedoms:
            floats = [*self.flushed, *self._floats(self.instance.left), *self._floats(self.instance.right)]
            floats += [node for node in graph.cone([left, right]) if gives_float(graph.steps[node].op)]
            yield from (graph.negation(graph.is_denormal(node)) for node in dict.fromkeys(floats))

    def _floats(self, root: Term) -> Iterator[int]:
        """The float operands and results of each operation; not those inside its meaning, which it may discard."""
        for term in subterms([root]):
            size = result_floats(term) or _sign_floats(term)
            if size:
                yield from self._halves(self._value(term), size)
            args = list(map(self._value, term.args))
            if function := term.function:
                operands = self.graph.inline(_float_parameters(function), args)
                # A meaning in bit operations alone is taken to read floats like those that it gives.
                alike = (
                    arg for arg in args if size and self.graph.size(arg) == term.size and not _reads_integers(function)
                )
                yield from operands or (half for arg in alike for half in self._halves(arg, size))
            elif is_float(term.op):
                yield from float_operands(self.graph.steps[self._value(term)])

    def _halves(self, node: int, size: int) -> list[int]:
        return [self.graph.bits(node, low, size) for low in range(0, self.graph.size(node), size)]

    def _agreement(self, left: int, right: int) -> Iterator[int]:
        graph, instance, freedoms = self.graph, self.instance, self.instance.rule.freedoms
        arithmetic = result_floats(instance.left)
        size = arithmetic or result_floats(instance.right) or _sign_floats(instance.left)
        if not size:
            yield graph.equal(left, right)
            return
        for a, b in zip(self._halves(left, size), self._halves(right, size), strict=True):
            ways = [graph.equal(a, b)]
            if arithmetic:
                ways.append(graph.all_of([graph.is_nan(a), graph.is_nan(b)]))
            if "no_signed_zero" in freedoms:
                ways.append(graph.all_of([graph.is_zero(a), graph.is_zero(b)]))
            if "real_arithmetic" in freedoms:
                ways.append(graph.node("ieee_eq", 1, a, b))
            yield graph.any_of(ways)


def _is_flush(term: Term) -> bool:
    """Whether it is `flush_always(x)`, which as a helper has left only its shape."""
    match term:
        case Term("select", size, (Term("==", _, (exponent, Term("const", data=0))), sign, x)) if size in FLOAT_SIZES:
            return _is_masked(exponent, x, infinity(size)) and _is_masked(sign, x, 1 << size - 1)
    return False


def _is_masked(term: Term, operand: Term, mask: int) -> bool:
    return term.op == "&" and term.args[0] is operand and (term.args[1].op, term.args[1].data) == ("const", mask)


def _select_operands(term: Term) -> list[int] | None:
    """If the term only chooses between two operands, the positions of the condition and of those two."""
    if term.op == "select":
        return [0, 1, 2]
    if term.function and len(term.args) == 3:
        meaning, names = term.function.results[term.data], [each.name for each in term.function.parameters]
        if meaning.op == "select" and all(arg.op == "input" for arg in meaning.args):
            return [names.index(arg.name) for arg in meaning.args]
    return None


def _float_parameters(function: Function) -> Circuit:
    """The floats that the meaning reads from its parameters, through bit operations alone."""
    circuit = function.circuit
    moved, computed = set(range(circuit.inputs)), set()
    found = []
    for at, step in enumerate(circuit.steps):
        if not moved.isdisjoint(step.args):
            moved.add(at)
        if is_float(step.op) or not computed.isdisjoint(step.args):
            computed.add(at)
        found += [arg for arg in float_operands(step) if arg in moved and arg not in computed]
    return circuit._replace(outputs=tuple(found))


def _sign_floats(term: Term) -> int:
    """If the term only changes signs, the size of its floats."""
    if not term.function or "sign" not in term.function.definition.traits:
        return 0
    return term.size // 2 if term.function.results[0].op == "concat" else term.size


def _reads_integers(function: Function) -> bool:
    return any(step.op.startswith("ieee_from_") for step in function.circuit.steps)
