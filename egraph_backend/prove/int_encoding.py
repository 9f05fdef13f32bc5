"""Int-blasting: a goal in integer arithmetic, where products and quotients are far cheaper than as circuits.

What has no arithmetic meaning becomes an unknown within its bounds, so a proof is sound and a model is only a hint.
"""

from collections.abc import Iterator
from functools import cache, reduce
from itertools import combinations, pairwise

from .arithmetic import IntegerTheory, IntTerm, fixed
from .goals import Failure, Goal, Outcome, ProofContext, Tactic
from .rounding_errors import estimate
from .simplifier import Simplifier
from .solver import Answer

_CONNECTIVES = {"&": "and", "|": "or", "^": "xor", "~": "not", "==": "=", "select": "ite"}
_MAX_PAIRS = 12


def integer_tactic(ctx: ProofContext, encoding: "IntEncoding", linear: bool, multiplied: bool) -> Tactic:
    script = encoding.script(linear, multiplied)

    def attempt(work: int) -> Outcome:
        answer = ctx.solver.solve(script, "ALL", work // 2)
        if answer is Answer.UNSAT:
            return ["integers" if linear and not multiplied else "nonlinear integers"]
        if answer is Answer.UNKNOWN:
            return Failure.NEEDS_WORK
        ctx.try_as_counterexample(encoding.inputs(answer))
        return Failure.STUCK

    return attempt


class IntEncoding:
    def __init__(self, graph: Simplifier, goal: Goal) -> None:
        self._graph, self._arithmetic = graph, IntegerTheory()
        self._numbers: dict[int, IntTerm] = {}
        self._truth = cache(lambda node: self._arithmetic.proposition(self._formula(node)))
        self._quotient, self._power = cache(self._new_quotient), cache(self._new_power)
        self._conjunctions: dict[tuple[int, ...], IntTerm] = {}
        self._products: list[tuple[IntTerm, IntTerm, IntTerm]] = []
        self._cuts: dict[int, set[int]] = {}
        for _, gate in graph.gates_under(goal.facts):
            if gate.op == "slice":
                self._cuts.setdefault(gate.args[0], set()).update((gate.data, gate.data + gate.size))
        self._assertions = [self._truth(fact) for fact in goal.facts]
        self._assertions += self._product_facts()

    @property
    def is_linear(self) -> bool:
        return self.script(linear=True) == self.script(linear=False)

    def script(self, linear: bool, multiplied: bool = False) -> str:
        """`linear` leaves products uninterpreted. `multiplied` adds each comparison times each factor."""
        factors = dict.fromkeys(factor for a, b, _ in self._products for factor in (a, b) if factor.low >= 0)
        more = self._arithmetic.multiplied(factors if multiplied else ())
        return self._arithmetic.script([*self._assertions, *more], linear)

    def inputs(self, model: dict[str, int]) -> dict[int, int]:
        read = [node for node in self._graph.inputs if node in self._numbers]
        return {
            node: self._arithmetic.evaluate(self._numbers[node], model) % (1 << self._graph.size(node)) for node in read
        }

    def _formula(self, node: int) -> str:
        op, _, args, _ = self._graph.gates[node]
        compare = self._arithmetic.compare
        if op in _CONNECTIVES and all(self._graph.size(arg) == 1 for arg in args):
            return f"({_CONNECTIVES[op]} {' '.join(map(self._truth, args))})"
        if op in ("==", "<"):
            return compare(op[0], *map(self._number, args))
        if op == "signed_lt":
            return compare("<", *map(self._signed, args))
        return compare("=", self._number(node), fixed(1))

    def _number(self, node: int) -> IntTerm:
        if node not in self._numbers:
            self._numbers[node] = self._arithmetic.within(self._translate(node), 0, (1 << self._graph.size(node)) - 1)
        return self._numbers[node]

    def _signed(self, node: int) -> IntTerm:
        size = self._graph.size(node)
        value = self._number(node) - self._number(self._graph.sign(node)) * (1 << size)
        return self._arithmetic.within(value, -1 << size - 1, (1 << size - 1) - 1)

    def _translate(self, node: int) -> IntTerm:
        op, size, args, data = self._graph.gates[node]
        arithmetic, number, ones = self._arithmetic, self._number, (1 << size) - 1
        match op:
            case "const":
                return fixed(data)
            case "~":
                return fixed(ones) - number(args[0])
            case "==" | "<" | "signed_lt":
                return arithmetic.indicator(self._truth(node))
            case "&" | "|" | "^":
                return self._bitwise(op, size, args)
            case "concat":
                return number(args[0]) * (1 << self._graph.size(args[1])) + number(args[1])
            case "slice":
                return arithmetic.modulo(arithmetic.floor(number(args[0]), data), size)
            case "select":
                return self._choice(*map(number, args))
            case "+" | "-" | "*" | "<<" | "mul_high" | "signed_mul_high":
                return arithmetic.modulo(self._unwrapped(op, size, *args), size)
            case "/" | "%":
                a, b = map(number, args)
                return self._quotient(a, b, ones) if op == "/" else self._remainder(a, b, ones)
            case ">>":
                return self._shifted_right(size, *args)
            case "clz":
                return self._leading_zeros(size, number(args[0]))
            case "ieee_to_unsigned":
                return self._truncated(size, args[0])
            case "ctz":
                return arithmetic.unknown(0, size)
        spans = pairwise(sorted({0, size, *self._cuts.get(node, ())}))
        return sum((arithmetic.unknown(0, (1 << end - low) - 1) * (1 << low) for low, end in spans), fixed(0))

    def _unwrapped(self, op: str, size: int, a: int, b: int) -> IntTerm:
        number, signed = self._number, self._signed
        match op:
            case "+":
                return number(a) + number(b)
            case "-":
                return number(a) - number(b)
            case "*":
                return self._product(self._factor(a), self._factor(b))
            case "<<":
                return self._arithmetic.product(number(a), self._power(b, size))
            case "mul_high":
                return self._arithmetic.floor(self._product(number(a), number(b)), size)
        return self._arithmetic.floor(self._product(signed(a), signed(b)), size)

    def _factor(self, node: int) -> IntTerm:
        """A wrapping product is the same whether a factor is read as signed or not. Signed may be smaller."""
        graph = self._graph
        top, value = graph.gates[graph.pieces(node)[-1]], graph.value(node)
        is_fill = top.op == "select" and [graph.value(each) for each in top.args[1:]] == [(1 << top.size) - 1, 0]
        if is_fill and top.size < graph.size(node):
            lower = graph.bits(node, 0, graph.size(node) - top.size)
            if graph.sign(lower) == top.args[0]:
                return self._signed(lower)
        return self._number(node) if value is None else self._signed(node)

    def _product(self, a: IntTerm, b: IntTerm) -> IntTerm:
        product = self._arithmetic.product(a, b)
        if a.low != a.high and b.low != b.high:
            self._products.append((a, b, product))
        return product

    def _product_facts(self) -> Iterator[str]:
        """Bounds that expanding a product loses, and that products of natural numbers grow with their factors."""
        text = self._arithmetic.text
        for _, _, product in self._products:
            yield f"(<= {text(fixed(product.low))} {text(product)} {text(fixed(product.high))})"
        natural = [list(map(text, each)) for each in dict.fromkeys(self._products) if each[0].low >= 0 <= each[1].low]
        for first, second in combinations(natural[:_MAX_PAIRS], 2):
            for (a, b, p), (c, d, q) in ((first, second), (second, first)):
                yield f"(=> (or (and (<= {a} {c}) (<= {b} {d})) (and (<= {a} {d}) (<= {b} {c}))) (<= {p} {q}))"

    def _choice(self, bit: IntTerm, a: IntTerm, b: IntTerm) -> IntTerm:
        return self._arithmetic.within(b + self._arithmetic.product(bit, a - b), min(a.low, b.low), max(a.high, b.high))

    def _truncated(self, size: int, node: int) -> IntTerm:
        """The whole part of a float, of which something is known if its rounding errors are."""
        arithmetic, text = self._arithmetic, self._arithmetic.text
        whole = arithmetic.unknown(0, (1 << size) - 1)
        if not (known := estimate(self._graph, node)):
            return whole
        above, below = (reduce(arithmetic.product, map(self._number, each), fixed(1)) for each in known[2:])
        scaled = self._product(whole, below)
        at_most = f"(<= {text(scaled * known.most.denominator)} {text(above * known.most.numerator)})"
        at_least = f"(> {text((scaled + below) * known.least.denominator)} {text(above * known.least.numerator)})"
        zeros = " ".join(f"(= {text(self._number(each))} 0)" for each in (*known.factors, *known.divisors))
        saturates = f"(= {text(whole)} {(1 << size) - 1})"
        return arithmetic.define(whole, f"(or {zeros} (and {at_most} (or {at_least} {saturates})))")

    def _bitwise(self, op: str, size: int, args: tuple[int, ...]) -> IntTerm:
        arithmetic, text = self._arithmetic, self._arithmetic.text
        a, b = map(self._number, args)
        if size == 1:
            both = arithmetic.indicator(f"(and {self._truth(args[0])} {self._truth(args[1])})")
        elif args in self._conjunctions:
            both = self._conjunctions[args]
        else:
            both = self._conjunctions[args] = arithmetic.unknown(0, min(a.high, b.high))
            upper = (f"(<= {text(both)} {text(each)})" for each in (a, b))
            arithmetic.define(both, *upper, f"(< {text(a + b - both)} {1 << size})")
        highest = (1 << max(a.high, b.high).bit_length()) - 1
        return both if op == "&" else arithmetic.within(a + b - both * (1 if op == "|" else 2), 0, highest)

    def _new_quotient(self, a: IntTerm, b: IntTerm, by_zero: int) -> IntTerm:
        arithmetic, text = self._arithmetic, self._arithmetic.text
        quotient = arithmetic.unknown(0, a.high // b.low if b.low else by_zero)
        rest = a - self._product(quotient, b)
        pairs = ((fixed(0), rest), (rest + fixed(1), b), (quotient, a))
        divides = f"(and {' '.join(arithmetic.at_most(*pair) for pair in pairs)})"
        return arithmetic.define(quotient, f"(ite (= {text(b)} 0) (= {text(quotient)} {by_zero}) {divides})")

    def _remainder(self, a: IntTerm, b: IntTerm, by_zero: int) -> IntTerm:
        rest = a - self._arithmetic.product(self._quotient(a, b, by_zero), b)
        return self._arithmetic.within(rest, 0, min(a.high, b.high - 1) if b.low else a.high)

    def _new_power(self, count: int, size: int) -> IntTerm:
        """2**count, up to 2**size."""
        number, text = self._number(count), self._arithmetic.text
        power = self._arithmetic.unknown(1, 1 << min(number.high, size))
        cases = [f"(=> (= {text(number)} {each}) (= {text(power)} {1 << each}))" for each in range(size)]
        cases.append(f"(=> (>= {text(number)} {size}) (= {text(power)} {1 << size}))")
        return self._arithmetic.define(power, *cases)

    def _shifted_right(self, size: int, node: int, count: int) -> IntTerm:
        value, by, text = self._number(node), self._number(count), self._arithmetic.text
        result = self._arithmetic.unknown(0, value.high)
        cases = [
            f"(=> ({'=' if each < size else '>='} {text(by)} {each}) "
            f"(<= 0 {text(value - result * (1 << each))} {(1 << each) - 1}))"
            for each in range(min(by.high, size) + 1)
        ]
        return self._arithmetic.define(result, *cases)

    def _leading_zeros(self, size: int, value: IntTerm) -> IntTerm:
        count, text = self._arithmetic.unknown(0, size), self._arithmetic.text
        cases = (f"(= (>= {text(count)} {each}) (< {text(value)} {1 << size - each}))" for each in range(1, size + 1))
        return self._arithmetic.define(count, *cases)
