"""A graph that brings each new node to a normal form, so that most ways of writing a value meet in one node.

Whatever only moves bits (extensions, shifts and masks by constants, reversal) becomes a concatenation of slices.
Floats are not folded: their NaNs are arbitrary, and the same graph may be read as real numbers.
"""

from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise

from ..lang.primitives import is_float
from ..lang.terms import Gate
from .graph import COMMUTATIVE, GateGraph

_BITWISE = ("&", "|", "^")
_MAX_RUNS = 8  # a mask with more runs of equal bits than this stays a mask


class Simplifier(GateGraph):
    def __init__(self, input_sizes: Iterable[int] = ()) -> None:
        self._simplified: dict[Gate, int] = {}
        self._counted: dict[int, int] = {}  # the operand of each popcount
        super().__init__(input_sizes)

    def node(self, op: str, size: int, *args: int, data: int = 0) -> int:
        if op in COMMUTATIVE:  # a constant comes second
            args = (*sorted(args[:2], key=lambda arg: (self.gates[arg].op == "const", arg)), *args[2:])
        gate = Gate(op, size, args, data)
        if gate not in self._simplified:
            simpler = self._simplify(gate)
            self._simplified[gate] = super().node(op, size, *args, data=data) if simpler is None else simpler
        return self._simplified[gate]

    def pieces(self, node: int) -> list[int]:
        """What the node is a concatenation of, lowest first."""
        pieces = []
        while self.gates[node].op == "concat":
            node, lowest = self.gates[node].args
            pieces.append(lowest)
        return [*pieces, node]

    def joined(self, parts: Iterable[int]) -> int:
        """The concatenation, lowest first."""
        pieces: list[int] = []
        for piece in (piece for part in parts for piece in self.pieces(part)):
            while pieces and (merged := self._merged(pieces[-1], piece)) is not None:
                pieces.pop()
                piece = merged
            pieces.append(piece)
        whole = pieces.pop()
        for piece in reversed(pieces):
            whole = GateGraph.node(self, "concat", self.size(whole) + self.size(piece), whole, piece)
        return whole

    def _merged(self, low: int, high: int) -> int | None:
        lower, upper = self.gates[low], self.gates[high]
        size = lower.size + upper.size
        if lower.op == upper.op == "const":
            return self.const(upper.data << lower.size | lower.data, size)
        if lower.op == upper.op == "slice" and lower.args == upper.args and lower.data + lower.size == upper.data:
            return self.bits(lower.args[0], lower.data, size)
        if upper.op == "slice" and upper.data == lower.size and self.bits(upper.args[0], 0, lower.size) == low:
            return self.bits(upper.args[0], 0, size)
        return None

    def _simplify(self, gate: Gate) -> int | None:
        op, size, args, _ = gate
        values = [self.value(arg) for arg in args]
        if not args or is_float(op):
            return None
        if None not in values:
            return self.const(self.compute(gate, [value or 0 for value in values]), size)
        match op:
            case "slice":
                return self._slice(args[0], gate.data, size)
            case "concat":
                return self.joined(args[::-1])
            case "zext" | "sext":
                extra = size - self.size(args[0])
                fill = self._replicated(self.sign(args[0]), extra) if op == "sext" else self.const(0, extra)
                return self.joined([args[0], fill])
            case "reverse":
                return self.joined([self.bits(args[0], bit, 1) for bit in reversed(range(size))])
            case "popcount":
                count = self.resized(self._count(args[0]), size)
                self._counted[count] = args[0]
                return count
            case "~":
                return self._inverse(args[0])
            case "&" | "|" | "^":
                return self._bitwise(op, *args)
            case "<<" | ">>" | "signed_shr":
                return self._shift(op, *args)
            case "select":
                return self._select(*args)
            case "==":
                return self._equality(*args)
            case "<" | "signed_lt":
                return self.const(0, 1) if args[0] == args[1] or (op == "<" and values[1] == 0) else None
            case "mul_high" | "signed_mul_high" if size <= 32:
                wide = [self.resized(arg, 2 * size, "zext" if op == "mul_high" else "sext") for arg in args]
                return self.bits(self.apply("*", *wide), size, size)
            case "signed_div" | "signed_rem":
                a, b = (self._negated_if(self.sign(arg), arg) for arg in args)
                if op == "signed_rem":
                    return self._negated_if(self.sign(args[0]), self.apply("%", a, b))
                return self._negated_if(self.apply("^", *map(self.sign, args)), self.apply("/", a, b))
            case "+" | "-" | "*" | "/" | "%":
                return self._arithmetic(op, *args)
        return None

    def _replicated(self, bit: int, size: int) -> int:
        return self.select(bit, self.const(-1, size), self.const(0, size))

    def _negated_if(self, condition: int, node: int) -> int:
        return self.select(condition, self.apply("-", self.const(0, self.size(node)), node), node)

    def _count(self, node: int) -> int:
        """A tree of narrow additions: the counts of a value and of its halves share their nodes."""
        size = self.size(node)
        if size == 1:
            return node
        halves = self.bits(node, 0, size // 2), self.bits(node, size // 2, size - size // 2)
        return self.apply("+", *[self.resized(self._count(half), size.bit_length()) for half in halves])

    def _slice(self, whole: int, low: int, size: int) -> int | None:
        op, _, args, data = self.gates[whole]
        if op == "slice":
            return self.bits(args[0], data + low, size)
        if op == "concat":
            parts, start = [], 0
            for piece in self.pieces(whole):
                first, end = max(low, start), min(low + size, start + self.size(piece))
                if first < end:
                    parts.append(self.bits(piece, first - start, end - first))
                start += self.size(piece)
            return self.joined(parts)
        if op in ("~", *_BITWISE) or (op in ("+", "-", "*") and not low):
            return self.node(op, size, *[self.bits(arg, low, size) for arg in args])
        if op == "select" and all(self.gates[arg].op == "const" for arg in args[1:]):
            return self.select(args[0], *[self.bits(arg, low, size) for arg in args[1:]])
        return None

    def _inverse(self, node: int) -> int | None:
        op, _, args, _ = self.gates[node]
        if op == "concat":
            return self.joined([self.negation(piece) for piece in self.pieces(node)])
        return args[0] if op == "~" else None

    def _bitwise(self, op: str, a: int, b: int) -> int | None:
        size, mask = self.size(a), self.value(b)
        if a == b:
            return self.const(0, size) if op == "^" else a
        if any(self.gates[x].op == "~" and self.gates[x].args == (y,) for x, y in ((a, b), (b, a))):
            return self.const(0 if op == "&" else -1, size)
        for x, y in ((a, b), (b, a)):
            if op == "^" and self.gates[x].op == "~":
                return self.negation(self.apply("^", self.gates[x].args[0], y))
        if mask == 0:
            return b if op == "&" else a
        if mask == (1 << size) - 1:
            return a if op == "&" else b if op == "|" else self.negation(a)
        if parts := self._aligned(a, b, self._cuts(a) | self._cuts(b) | self._runs(b)):
            return self.joined([self.apply(op, *pair) for pair in parts])
        return self._through_select(op, a, b)

    def _through_select(self, op: str, a: int, b: int) -> int | None:
        """`x * select(c, 1, 0)` and `x & select(c, -1, 0)` are selects."""
        for choice, other in ((a, b), (b, a)):
            gate = self.gates[choice]
            if gate.op == "select" and all(self.value(arg) is not None for arg in gate.args[1:]):
                return self.select(gate.args[0], *[self.apply(op, other, arg) for arg in gate.args[1:]])
        return None

    def _cuts(self, node: int) -> set[int]:
        return set(accumulate(self.size(piece) for piece in self.pieces(node)))

    def _runs(self, node: int) -> set[int]:
        mask = self.value(node) or 0
        edges = {bit for bit in range(1, self.size(node)) if (mask >> bit ^ mask >> bit - 1) & 1}
        return edges if len(edges) < _MAX_RUNS else set()

    def _aligned(self, a: int, b: int, cuts: set[int]) -> Sequence[tuple[int, int]]:
        spans = list(pairwise([0, *sorted(cuts)])) if len(cuts) > 1 else []
        return [(self.bits(a, low, end - low), self.bits(b, low, end - low)) for low, end in spans]

    def _shift(self, op: str, node: int, by: int) -> int | None:
        size, count = self.size(node), self.value(by)
        if count == 0 or self.value(node) == 0:
            return node
        if count is None:
            *lower, top = self.pieces(by)
            return self.apply(op, node, self.joined(lower)) if self.value(top) == 0 else None
        if op == "signed_shr":
            count = min(count, size - 1)
            return self.resized(self.bits(node, count, size - count), size, "sext")
        if count >= size:
            return self.const(0, size)
        if op == ">>":
            return self.resized(self.bits(node, count, size - count), size)
        return self.joined([self.const(0, count), self.bits(node, 0, size - count)])

    def _select(self, condition: int, a: int, b: int) -> int | None:
        test = self.gates[condition]
        if test.op == "const" or a == b:
            return a if test.data else b
        if test.op == "~":
            return self.select(test.args[0], b, a)
        if self.size(a) == 1 and self.value(a) is not None and self.value(b) is not None:
            return condition if self.value(a) else self.negation(condition)
        return None

    def _equality(self, a: int, b: int) -> int | None:
        op, size, args, _ = self.gates[a]
        value = self.value(b)
        if a == b:
            return self.const(1, 1)
        if size == 1 and value is not None:
            return a if value else self.negation(a)
        if value == 1 and (word := self._counted.get(a)) is not None:  # once its ctz is known, so is the word
            power = self.apply("<<", self.const(1, size), self.apply("ctz", word))
            return self.all_of([self.equal(word, power), self.negation(self.equals(word, 0))])
        if op in ("clz", "ctz") and value is not None:
            if value >= size:
                return self.equals(args[0], 0) if value == size else self.const(0, 1)
            if op == "clz":
                return self.equals(self.bits(args[0], size - 1 - value, value + 1), 1)
            return self.equals(self.bits(args[0], 0, value + 1), 1 << value)
        if parts := self._aligned(a, b, self._cuts(a) | self._cuts(b)):
            return self.all_of([self.equal(*pair) for pair in parts])
        return None

    def _arithmetic(self, op: str, a: int, b: int) -> int | None:
        size, value = self.size(a), self.value(b)
        if op in "+-":
            return a if value == 0 else self.const(0, size) if op == "-" and a == b else None
        if value and value.bit_count() == 1:
            if op == "%":
                return self.apply("&", a, self.const(value - 1, size))
            return self.apply("<<" if op == "*" else ">>", a, self.const(value.bit_length() - 1, 8))
        if op == "*":
            return b if value == 0 else self._through_select(op, a, b)
        return None
