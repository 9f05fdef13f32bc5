"""Known bits and ranges. The transfer functions are the proved facts of verify/bounds.facts."""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

from ..lang.expressions import Apply
from ..lang.facts import transfer_at
from ..lang.meanings import Meanings
from ..lang.scalar import ScalarFunction, compile_scalar
from ..lang.terms import Function, flatten
from .ranges import RangeFacts


class Bounds(NamedTuple):
    """Of a value x: low <= x <= high, x & zeros == 0, and x or ~x, whichever is positive, is at most reach."""

    low: int
    high: int
    zeros: int
    reach: int

    def meet(self, other: "Bounds") -> "Bounds":
        """For a value of which both hold."""
        low, high = max(self.low, other.low), min(self.high, other.high)
        return Bounds(low, high, self.zeros | other.zeros, min(self.reach, other.reach))

    def join(self, other: "Bounds") -> "Bounds":
        """For a value of which either holds."""
        low, high = min(self.low, other.low), max(self.high, other.high)
        return Bounds(low, high, self.zeros & other.zeros, max(self.reach, other.reach))


def unknown(size: int) -> Bounds:
    return Bounds(0, (1 << size) - 1, 0, (1 << size - 1) - 1)


def exactly(value: int, size: int) -> Bounds:
    inverse = value ^ (1 << size) - 1
    return Bounds(value, value, inverse, min(value, inverse))


def at_most(high: int, size: int) -> Bounds:
    ones = (1 << size) - 1
    return Bounds(0, high, ones >> high.bit_length() << high.bit_length(), min(high, ones >> 1))


TransferFunction = Callable[[Sequence[Bounds]], Bounds]


class Facts:
    def __init__(self, meanings: Meanings) -> None:
        self._meanings = meanings
        facts = (rule for rule in meanings.library.rules if rule.kind == "fact" and not rule.is_range)
        self._facts = {fact.left.name: fact for fact in facts if isinstance(fact.left, Apply)}
        self.ranges = RangeFacts(meanings)
        self._fact = cache(self._compile_fact)
        self.transfer = cache(self._make_transfer)

    def has_fact(self, opcode: str) -> bool:
        return opcode in self._facts

    def tighten(self, bounds: Bounds, size: int) -> Bounds:
        """Refines each of the bounds by the others (a reduced product), with the fact about `mov`."""
        return self.transfer(self._meanings.function("mov", [size]))([bounds])

    def _make_transfer(self, function: Function) -> TransferFunction:
        """From the bounds of the operands to those of the result, which is exact for constants."""
        size = function.result_sizes[0]
        nothing = unknown(size)
        if "marker" in function.definition.traits:  # it must not fold away
            return lambda operands: nothing
        fact = self._fact(function)
        tighten = fact and self._fact(self._meanings.function("mov", [size]))

        @lru_cache(maxsize=64)  # mostly, nothing is known of the operands
        def transfer(*operands: Bounds) -> Bounds:
            for each in operands:
                if each[0] != each[1]:
                    break
            else:
                return exactly(compile_scalar(function.circuit)(*[each[0] for each in operands])[0], size)
            if not fact or not tighten:
                return nothing
            return Bounds._make(tighten(*fact(*[bound for each in operands for bound in each])))

        return lambda operands: transfer(*operands)

    def _compile_fact(self, function: Function) -> ScalarFunction | None:
        if function.name not in self._facts:
            return None
        found = transfer_at(self._facts[function.name], self._meanings, [each.size for each in function.parameters])
        return compile_scalar(flatten(found.inputs, found.outputs))
