"""Encodes the terms of a rule as gates: their meanings, the undefined bits of registers, and poison."""

from collections.abc import Iterator, Mapping, Sequence

from attrs import define, evolve, field

from ..lang.instances import Instance
from ..lang.meanings import Meanings
from ..lang.primitives import CONTEXTS, FLOAT_SIZES, UNDETERMINED
from ..lang.terms import Function, Term, subterms
from ..support.errors import InputError
from .graph import GateGraph, infinity


@define
class RuleEncoder:
    instance: Instance
    meanings: Meanings
    graph: GateGraph = field(factory=GateGraph)
    names: list[str] = field(factory=list)  # of the graph's inputs
    _scope: dict[str, int] = field(factory=dict)
    _nodes: dict[Term, int] = field(factory=dict)  # for the terms of the rule itself
    _wave: dict[str, int] = field(factory=dict)

    def __attrs_post_init__(self) -> None:
        self._scope = {each.name: self._input(each.name, each.size) for each in self.instance.variables}

    @property
    def is_real(self) -> bool:
        return "real_arithmetic" in self.instance.rule.freedoms

    def value(self, term: Term) -> int:
        return self._visit(term, self._scope, self._nodes)

    def within(self, function: Function, term: Term, args: Sequence[int]) -> int:
        """A term of the function's body, for these operands."""
        return self._visit(term, {each.name: arg for each, arg in zip(function.parameters, args, strict=True)}, {})

    def with_flush(self, flush32: bool, flush16: bool) -> Meanings:
        own = self.meanings
        return Meanings(own.library, evolve(own.settings, flush32=flush32, flush16=flush16), own.settings_read)

    def undefined(self, root: Term) -> int:
        """Like LLVM's poison, an undefined value reaches every user, except through the unchosen side of a select."""
        graph, never = self.graph, self.graph.const(0, 1)
        poisoned: dict[Term, int] = {}
        for term in subterms([root]):
            causes = [poisoned[arg] for arg in term.args]
            if any(cause != never for cause in causes) and (order := _select_operands(term)):
                condition, chosen, otherwise = order
                choice = graph.select(self.value(term.args[condition]), causes[chosen], causes[otherwise])
                causes = [causes[condition], choice]
            if term.function and term.function.undefined:
                causes.append(self.within(term.function, term.function.undefined, list(map(self.value, term.args))))
            if self.is_real:
                causes += self._outside_domains(term)
            poisoned[term] = graph.any_of(cause for cause in causes if cause != never)
        return poisoned[root]

    def _outside_domains(self, term: Term) -> Iterator[int]:
        """Where the term's own meaning has no real value."""
        graph = self.graph
        operands = set(graph.cone(map(self.value, term.args)))
        for gate in (gate for node, gate in graph.gates_under([self.value(term)]) if node not in operands):
            if gate.op in ("ieee_div", "approx_rcp", "approx_rsq", "approx_log2"):
                yield graph.is_zero(gate.args[-1])
            if gate.op in ("approx_sqrt", "approx_rsq", "approx_log2"):
                yield graph.all_of([graph.sign(gate.args[0]), graph.negation(graph.is_zero(gate.args[0]))])

    def _input(self, name: str, size: int) -> int:
        self.names.append(name)
        return self.graph.input(size)

    def _visit(self, term: Term, scope: Mapping[str, int], done: dict[Term, int]) -> int:
        if term.op == "input":
            return scope[term.name]
        if term not in done:
            args = [self._visit(arg, scope, done) for arg in term.args]
            if function := term.function:
                if not function.results:
                    raise InputError(f"`{function.name}` has no meaning as a value", self.instance.rule.at)
                done[term] = self.within(function, function.results[term.data], args)
            elif term.op in UNDETERMINED:
                done[term] = self._with_garbage(term, args)
            elif self.is_real and _is_flush(term) and self._may_flush(term.size):
                done[term] = args[2]
            else:
                done[term] = self.graph.node(term.op, term.size, *args, data=term.data)
        return done[term]

    def _may_flush(self, size: int) -> bool:
        """Real arithmetic overlooks flushing, but not that of an instruction which ignores the float mode."""
        mode = self.meanings.setting("flush32" if size == 32 else "flush16")
        return bool(mode) or "any_denormal" in self.instance.rule.freedoms

    def _with_garbage(self, term: Term, args: list[int]) -> int:
        graph, size = self.graph, term.size
        if term.op == "widen":
            return graph.node("concat", size, self._input("garbage", size - graph.size(args[0])), args[0])
        if term.op == "assume":
            return graph.select(args[0], args[1], self._input("garbage", size))
        if term.op == "demand":
            changed = graph.apply("&", self._input("garbage", size), graph.negation(args[1]))
            return graph.apply("^", args[0], changed)
        if term.op == "lane":
            word = args[0]
            return graph.negation(graph.equals(graph.apply("&", word, self._own_bit(graph.size(word))), 0))
        if term.op == "exec":
            return self._exec(size)
        known = self._exec(size) if self._is_uniform(term.args[0]) else self._own_bit(size)
        garbage = graph.apply("&", self._input("garbage", size), graph.negation(known))
        return graph.apply("|", garbage, graph.select(args[0], known, graph.const(0, size)))

    def _own_bit(self, wave: int) -> int:
        if "lane" not in self._wave:
            self._wave["lane"] = self._input("this lane", wave.bit_length() - 1)
        return self.graph.apply("<<", self.graph.const(1, wave), self._wave["lane"])

    def _exec(self, wave: int) -> int:
        if "exec" not in self._wave:
            self._wave["exec"] = self._input("other active lanes", wave)
        return self.graph.apply("|", self._wave["exec"], self._own_bit(wave))

    def _is_uniform(self, term: Term) -> bool:
        same = self.instance.uniform | self.instance.constants
        uniform = [each for each in self.instance.variables if each.name in same]
        return all(each in uniform for each in subterms([term]) if each.op in ("input", "lane", "widen", *CONTEXTS))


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
