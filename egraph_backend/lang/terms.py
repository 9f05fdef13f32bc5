"""Terms: expressions in which every size is known. `flatten` turns them into what evaluators compile."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from attrs import field, frozen

from ..support.errors import InputError
from .declarations import Definition

# Chip on a rule once its helpers, lets and meanings are written out.
MAX_DEPTH = 200
MAX_TERMS = 5000


@frozen(eq=False)
class Term:
    """One of: "input" (`name` says which), "const" (`data` is the value), "call" (`data` is the index of the
    result of `function` that is meant), or a primitive."""

    op: str
    size: int
    args: tuple["Term", ...] = ()
    data: int = 0
    name: str = ""
    function: "Function | None" = None

    def __str__(self) -> str:
        args = [str(arg) for arg in self.args]
        if self.op == "input":
            return self.name
        if self.op == "const":
            return str(self.data) if self.data < 10 else hex(self.data)
        if self.function:
            result = f".{self.function.definition.results[self.data].name}" if self.data else ""
            return f"{self.function.name}({', '.join(args)}){result}"
        if self.op == "slice":
            return f"{args[0]}[{self.data + self.size - 1}:{self.data}]"
        if not self.op.isidentifier():
            return f"({f' {self.op} '.join(args)})" if len(args) == 2 else f"{self.op}{args[0]}"
        return f"{self.op}({', '.join(args)})"


def variable(name: str, size: int) -> Term:
    return Term("input", size, name=name)


def constant(value: int, size: int) -> Term:
    return Term("const", size, data=value & ((1 << size) - 1))


def subterms(roots: Iterable[Term]) -> Iterator[Term]:
    """Each term once, operands before their users. It does not look into the meanings of calls."""
    return _unseen_subterms(roots, set())


def _unseen_subterms(terms: Iterable[Term], seen: set[Term]) -> Iterator[Term]:
    for term in terms:
        if term not in seen:
            seen.add(term)
            yield from _unseen_subterms(term.args, seen)
            yield term


def is_within_limits(roots: Sequence[Term], *, is_shared: bool = False) -> bool:
    """Whether the terms are small enough for the recursive walks that everything else makes."""
    extents: dict[Function, tuple[int, int]] = {}

    def extent(roots: Iterable[Term]) -> tuple[int, int]:
        depths: dict[Term, int] = {}
        count = 0
        for term in subterms(roots):
            if (function := term.function) and function not in extents:
                extents[function] = extent([*function.results, *filter(None, [function.undefined])])
            inner_depth, inner_count = extents[function] if function else (0, 0)
            depths[term] = 1 + max([inner_depth, *(depths[arg] for arg in term.args)])
            count += 1 + inner_count
        return max(depths.values(), default=0), count

    depth, count = extent(roots)
    as_trees: dict[Term, int] = {}  # the compiler builds a right side without sharing
    for term in () if is_shared else subterms(roots):
        as_trees[term] = 1 + sum(as_trees[arg] for arg in term.args)
    return max(depth, len(roots)) <= MAX_DEPTH and max([count, *as_trees.values()]) <= MAX_TERMS


class Gate(NamedTuple):
    op: str  # "input" (`data` is its position), "const", or a primitive
    size: int
    args: tuple[int, ...]  # earlier gates
    data: int


class Circuit(NamedTuple):
    """Straight-line primitives with common gates shared. The inputs are the first gates."""

    inputs: int
    gates: tuple[Gate, ...]
    outputs: tuple[int, ...]

    @staticmethod
    def of_gate(gate: Gate, sizes: Sequence[int]) -> "Circuit":
        """The gate alone, on inputs of these sizes."""
        inputs = (Gate("input", size, (), at) for at, size in enumerate(sizes))
        return Circuit(len(sizes), (*inputs, gate._replace(args=tuple(range(len(sizes))))), (len(sizes),))

    @property
    def input_sizes(self) -> list[int]:
        return [gate.size for gate in self.gates[: self.inputs]]


@frozen(eq=False, slots=False)
class Function:
    """A definition at fixed sizes, under fixed settings."""

    definition: Definition
    parameters: tuple[Term, ...]
    result_sizes: tuple[int, ...]
    results: tuple[Term, ...] = field(repr=False)  # empty if the definition gives no meaning, as for a load
    undefined: Term | None = field(repr=False)  # true for the inputs on which the results mean nothing

    @cached_property
    def name(self) -> str:
        return self.definition.name

    @cached_property
    def circuit(self) -> Circuit:
        return flatten(self.parameters, self.results)


def flatten(inputs: Sequence[Term], outputs: Sequence[Term]) -> Circuit:
    """Inlines every call. Inputs are matched by name."""
    gates: dict[Gate, int] = {Gate("input", each.size, (), at): at for at, each in enumerate(inputs)}

    def visit(term: Term, scope: Mapping[str, int], done: dict[Term, int]) -> int:
        if term.op == "input":
            return scope[term.name]
        if term not in done:
            args = tuple([visit(arg, scope, done) for arg in term.args])
            if function := term.function:
                if not function.results:
                    raise InputError(f"`{function.name}` has no meaning as a value", function.definition.statement.at)
                inner = {parameter.name: arg for parameter, arg in zip(function.parameters, args, strict=True)}
                done[term] = visit(function.results[term.data], inner, {})
            else:
                done[term] = gates.setdefault(Gate(term.op, term.size, args, term.data), len(gates))
        return done[term]

    scope = {each.name: at for at, each in enumerate(inputs)}
    done: dict[Term, int] = {}
    roots = tuple([visit(output, scope, done) for output in outputs])
    return Circuit(len(inputs), tuple(gates), roots)
