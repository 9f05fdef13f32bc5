"""Known bits and ranges of a loop's phis, before the loop is translated.

Abstract interpretation with widening: the bounds grow until those of the next iteration lie inside them. The
conditions that hold on the back edge narrow the values.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import reduce

from ..nir.cfg import falls
from ..nir.shader import Alu, Body, Constant, If, Loop, Phi, Source, Value
from ..saturate.bounds import Bounds, exactly, unknown
from .assumptions import Assumption, implied
from .context import Context

_MOST_GUESSES = 6
_MOST_DEPTH = 6
_SIGN = 1 << 31


class Induction:
    def __init__(self, ctx: Context, loop: Loop, entry: str) -> None:
        """`entry` is the label of the block before the loop."""
        self._ctx = ctx
        self._loop = loop
        self._entry = entry
        self._settled: dict[Value, Bounds] = {}

    def bounds(self, phi: Phi) -> Sequence[Bounds]:
        """Empty if nothing is known."""
        if (phi.result.size, phi.result.components) != (32, 1):
            return ()
        back_edges = [source for label, source in phi.sources.items() if label != self._entry]
        known: dict[Value, list[Assumption]] = defaultdict(list)
        for assumption in self._back_edge_conditions(self._loop.body) if len(back_edges) == 1 else ():
            known[assumption.value].append(assumption)
        guess = first = self._of(phi.sources[self._entry], {}, {}, 0)
        for _ in range(_MOST_GUESSES):
            if guess == unknown(32):
                break
            seen = self._settled | {phi.result: guess}
            for assumption in known.get(phi.result, ()):
                other = self._of(assumption.other, dict(self._settled), {}, 1)
                seen[phi.result] = assumption.narrow(self._ctx, seen[phi.result], other)
            reached = reduce(Bounds.join, [self._of(source, seen, known, 0) for source in back_edges], first)
            if guess.join(reached) == guess:
                self._settled[phi.result] = reached
                return [reached]
            guess = _widened(guess, reached)
        return ()

    def _back_edge_conditions(self, body: Body) -> Iterator[Assumption]:
        """What holds at the end of the body. With one back edge, it holds for the next iteration."""
        if not falls(body):
            return
        for node in body:
            if isinstance(node, If) and falls(node.then) != falls(node.otherwise):
                yield from implied(self._ctx, node.condition.value, falls(node.then))
                yield from self._back_edge_conditions(node.then if falls(node.then) else node.otherwise)

    def _of(
        self, source: Source, seen: dict[Value, Bounds], known: dict[Value, list[Assumption]], depth: int
    ) -> Bounds:
        ctx, value = self._ctx, source.value
        if value in seen:
            return seen[value]
        if value in ctx.terms:
            bounds = ctx.graph.bounds[ctx.read(source)[0]]
            return unknown(value.size) if ctx.components(source)[0] is None else bounds
        definition = ctx.analysis.definitions.get(value)
        if isinstance(definition, Constant):
            return exactly(definition.values[source.swizzle[0]], value.size)
        if value.components > 1 or depth > _MOST_DEPTH:
            return unknown(value.size)
        bounds = seen[value] = unknown(value.size)  # which is right for any phi that it is reached from again
        if isinstance(definition, Phi) and definition in ctx.analysis.phis_after_ifs:
            incoming = [self._of(each, seen, known, depth + 1) for each in definition.sources.values()]
            bounds = reduce(Bounds.join, incoming)
        elif isinstance(definition, Alu) and ctx.graph.facts.has_fact(definition.opcode):
            function = ctx.meanings.function(definition.opcode, [each.value.size for each in definition.sources])
            operands = [self._of(each, seen, known, depth + 1) for each in definition.sources]
            bounds = ctx.graph.facts.transfer(function)(operands)
        for assumption in known.get(value, ()):
            bounds = assumption.narrow(ctx, bounds, self._of(assumption.other, seen, known, depth + 1))
        seen[value] = bounds
        return bounds


def _widened(guess: Bounds, reached: Bounds) -> Bounds:
    """A counter with a signed limit stays below the sign bit, so that is tried first."""
    joined, nothing = guess.join(reached), unknown(32)
    low = guess.low if joined.low == guess.low else 0
    if joined.high == guess.high:
        return Bounds(low, guess.high, joined.zeros, joined.reach if joined.reach == guess.reach else nothing.reach)
    trailing = joined.zeros & ~(joined.zeros + 1)
    high = _SIGN - 1 if joined.high < _SIGN else nothing.high
    return Bounds(low, high, trailing | nothing.high & ~high, nothing.reach)
