"""Nodes of a graph with Python's operators, for writing circuits. An integer takes the size of the word beside it."""

from collections.abc import Callable

from attrs import frozen

from .graph import GateGraph


def _operator(op: str, size: int | None = None) -> Callable[["Word", "Word | int"], "Word"]:
    return lambda word, other: word.apply(op, other, size=size)


@frozen
class Word:
    graph: GateGraph
    node: int

    @property
    def size(self) -> int:
        return self.graph.size(self.node)

    @property
    def top(self) -> "Word":
        return self[self.size - 1]

    def const(self, value: int, size: int | None = None) -> "Word":
        return Word(self.graph, self.graph.const(value, size or self.size))

    def apply(self, op: str, *others: "Word | int", size: int | None = None) -> "Word":
        operands = [(self.const(each) if isinstance(each, int) else each).node for each in others]
        return Word(self.graph, self.graph.node(op, size or self.size, self.node, *operands))

    def __getitem__(self, bits: int | slice) -> "Word":
        """As for a list, whose first item is the lowest bit."""
        low, end, _ = (slice(bits, bits + 1) if isinstance(bits, int) else bits).indices(self.size)
        return Word(self.graph, self.graph.bits(self.node, low, end - low))

    def above(self, lower: "Word") -> "Word":
        return self.apply("concat", lower, size=self.size + lower.size)

    def resized(self, size: int, extension: str = "zext") -> "Word":
        return Word(self.graph, self.graph.resized(self.node, size, extension))

    def padded(self, size: int) -> "Word":
        """With zeros below, if it is smaller than that."""
        return self.above(self.const(0, size - self.size)) if size > self.size else self

    def choose(self, chosen: "Word", otherwise: "Word") -> "Word":
        return self.apply("select", chosen, otherwise, size=chosen.size)

    def unless(self, condition: "Word", other: "Word | int") -> "Word":
        return condition.choose(self.const(other) if isinstance(other, int) else other, self)

    equals = _operator("==", size=1)
    below = _operator("<", size=1)
    signed_below = _operator("signed_lt", size=1)
    __add__ = _operator("+")
    __sub__ = _operator("-")
    __and__ = _operator("&")
    __or__ = _operator("|")
    __xor__ = _operator("^")
    __lshift__ = _operator("<<")
    __rshift__ = _operator(">>")

    def __neg__(self) -> "Word":
        return self.const(0) - self

    def __invert__(self) -> "Word":
        return self.apply("~")
