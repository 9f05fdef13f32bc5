"""A hash-consed graph of gates. A node is an index."""

from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from functools import reduce

from ..lang.scalar import compile_scalar
from ..lang.terms import Circuit, Gate

FRACTION_BITS = {16: 10, 32: 23, 64: 52}
COMMUTATIVE: tuple[str, ...] = ("+", "*", "&", "|", "^", "==", "mul_high", "signed_mul_high")
COMMUTATIVE += ("ieee_add", "ieee_mul", "ieee_fma", "ieee_min", "ieee_max", "ieee_eq")  # the first two operands
PRODUCTS = ("*", "/", "%", "mul_high", "signed_mul_high")
SHIFTS = ("<<", ">>", "signed_shr")


def infinity(size: int) -> int:
    return (1 << size - 1) - (1 << FRACTION_BITS[size])


def float_magnitude(bits: int, size: int) -> Fraction:
    fraction = FRACTION_BITS[size]
    exponent, significand = divmod(bits & (1 << size - 1) - 1, 1 << fraction)
    bias = infinity(size) >> fraction + 1
    return (significand + (bool(exponent) << fraction)) * Fraction(2) ** (max(exponent, 1) - bias - fraction)


def may_make_nan(op: str) -> bool:
    exceptions = ("ieee_eq", "ieee_lt", "ieee_to_", "ieee_from_")
    return op.startswith(("ieee_", "approx_")) and not op.startswith(exceptions)


def float_operands(gate: Gate) -> tuple[int, ...]:
    if not gate.op.startswith(("ieee_", "approx_")) or gate.op.startswith("ieee_from_"):
        return ()
    return gate.args[:1] if gate.op == "ieee_ldexp" else gate.args


def operand_orders(gate: Gate) -> list[tuple[int, ...]]:
    return [gate.args, (*gate.args[1::-1], *gate.args[2:])] if gate.op in COMMUTATIVE else [gate.args]


def gives_float(op: str) -> bool:
    return may_make_nan(op) or op.startswith("ieee_from_")


class GateGraph:
    def __init__(self, input_sizes: Iterable[int] = ()) -> None:
        self.gates: list[Gate] = []
        self.inputs: list[int] = []
        self._nodes: dict[Gate, int] = {}
        for size in input_sizes:
            self.input(size)

    def node(self, op: str, size: int, *args: int, data: int = 0) -> int:
        gate = Gate(op, size, args, data)
        if gate not in self._nodes:
            self._nodes[gate] = len(self.gates)
            self.gates.append(gate)
        return self._nodes[gate]

    def input(self, size: int) -> int:
        self.inputs.append(GateGraph.node(self, "input", size, data=len(self.inputs)))
        return self.inputs[-1]

    def const(self, value: int, size: int) -> int:
        return GateGraph.node(self, "const", size, data=value & (1 << size) - 1)

    def size(self, node: int) -> int:
        return self.gates[node].size

    def value(self, node: int) -> int | None:
        return self.gates[node].data if self.gates[node].op == "const" else None

    def apply(self, op: str, first: int, *others: int) -> int:
        """A primitive whose result has the size of its first operand."""
        return self.node(op, self.size(first), first, *others)

    def bits(self, node: int, low: int, size: int) -> int:
        return node if size == self.size(node) else self.node("slice", size, node, data=low)

    def resized(self, node: int, size: int, extension: str = "zext") -> int:
        return self.node(extension, size, node) if size > self.size(node) else self.bits(node, 0, size)

    def select(self, condition: int, chosen: int, otherwise: int) -> int:
        return self.node("select", self.size(chosen), condition, chosen, otherwise)

    def equal(self, a: int, b: int) -> int:
        return self.node("==", 1, a, b)

    def equals(self, node: int, value: int) -> int:
        return self.equal(node, self.const(value, self.size(node)))

    def negation(self, node: int) -> int:
        return self.apply("~", node)

    def truth_of(self, fact: int) -> tuple[int, int]:
        """The fact without its negation, if it has one, and the constant that this equals where the fact holds."""
        op, _, args, _ = self.gates[fact]
        return (args[0], self.const(0, 1)) if op == "~" else (fact, self.const(1, 1))

    def all_of(self, conditions: Iterable[int]) -> int:
        return reduce(lambda a, b: self.node("&", 1, a, b), conditions, self.const(1, 1))

    def any_of(self, conditions: Iterable[int]) -> int:
        return reduce(lambda a, b: self.node("|", 1, a, b), conditions, self.const(0, 1))

    def implies(self, condition: int, consequence: int) -> int:
        return self.node("|", 1, self.negation(condition), consequence)

    def magnitude(self, node: int) -> int:
        return self.bits(node, 0, self.size(node) - 1)

    def sign(self, node: int) -> int:
        return self.bits(node, self.size(node) - 1, 1)

    def is_nan(self, node: int) -> int:
        size = self.size(node)
        return self.node("<", 1, self.const(infinity(size), size - 1), self.magnitude(node))

    def is_inf(self, node: int) -> int:
        return self.equals(self.magnitude(node), infinity(self.size(node)))

    def is_zero(self, node: int) -> int:
        return self.equals(self.magnitude(node), 0)

    def flushed(self, node: int) -> int:
        size = self.size(node)
        exponent, sign = (self.apply("&", node, self.const(mask, size)) for mask in (infinity(size), 1 << size - 1))
        return self.select(self.equals(exponent, 0), sign, node)

    def cone(self, roots: Iterable[int]) -> list[int]:
        """The nodes that the roots depend on, operands first."""
        seen, stack = set(), list(roots)
        while stack:
            if (node := stack.pop()) not in seen:
                seen.add(node)
                stack += self.gates[node].args
        return sorted(seen)

    def gates_under(self, roots: Iterable[int]) -> list[tuple[int, Gate]]:
        return [(node, self.gates[node]) for node in self.cone(roots)]

    def inline(self, circuit: Circuit, inputs: Sequence[int]) -> list[int]:
        """Copies a circuit in, and gives the nodes of its outputs."""
        nodes = list(inputs)
        for gate in circuit.gates[circuit.inputs :]:
            nodes.append(self.node(gate.op, gate.size, *[nodes[arg] for arg in gate.args], data=gate.data))
        return [nodes[output] for output in circuit.outputs]

    def substitute(self, roots: Sequence[int], replacements: Mapping[int, int]) -> list[int]:
        new = dict(replacements)
        for node, gate in self.gates_under(roots):
            if node not in new and any(arg in new for arg in gate.args):
                new[node] = self.node(gate.op, gate.size, *[new.get(arg, arg) for arg in gate.args], data=gate.data)
        return [new.get(root, root) for root in roots]

    def circuit(self, outputs: Sequence[int]) -> Circuit:
        order = [*self.inputs, *(node for node in self.cone(outputs) if self.gates[node].op != "input")]
        index = {node: at for at, node in enumerate(order)}
        gates = (self.gates[node] for node in order)
        renumbered = tuple(Gate(op, size, tuple([index[arg] for arg in args]), data) for op, size, args, data in gates)
        return Circuit(len(self.inputs), renumbered, tuple(index[output] for output in outputs))

    def compute(self, gate: Gate, operands: Sequence[int]) -> int:
        """The value of one gate, for these values of its operands."""
        return compile_scalar(Circuit.of_gate(gate, [self.size(arg) for arg in gate.args]))(*operands)[0]

    def evaluate(self, roots: Iterable[int], chosen: Mapping[int, int]) -> dict[int, int]:
        """The value of each node under the roots. `chosen` overrides nodes; an input that it lacks is 0."""
        values = dict(chosen)
        for node, gate in self.gates_under(roots):
            if node not in values:
                leaf = gate.data if gate.op == "const" else 0
                values[node] = self.compute(gate, [values[arg] for arg in gate.args]) if gate.args else leaf
        return values
