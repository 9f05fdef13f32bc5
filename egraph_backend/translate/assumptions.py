"""The bounds that a branch's condition implies for the values that it compares.

They hold only where the branch dominates, so they must never reach an e-class. There the value gets a new leaf with
tighter bounds, which the e-graph cannot relate to the original and extraction reads from the original's register.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..nir.shader import Alu, Source, Value
from ..saturate.bounds import Bounds
from .context import Context

# By comparison and outcome: how its first operand relates to the second, and the second to the first.
_RELATIONS = {
    ("ult", True): ("ult", "ugt"), ("ult", False): ("uge", "ule"), ("uge", True): ("uge", "ule"),
    ("uge", False): ("ult", "ugt"), ("ilt", True): ("ilt", "ige"), ("ilt", False): ("ige", "ile"),
    ("ige", True): ("ige", "ile"), ("ige", False): ("ilt", "ige"), ("ieq", True): ("ieq", "ieq"),
    ("ine", False): ("ieq", "ieq"),
}  # fmt: skip
_MOST_CONDITION_PARTS = 16
# A new leaf hides how its value was computed, so it must gain something: these are the 24-bit multiplies' range.
_WORTH_KNOWING = 1 << 24

Shadowed = list[tuple[Value, Sequence[int | None]]]


class Assumption(NamedTuple):
    value: Value
    relation: str
    other: Source

    def narrow(self, ctx: Context, own: Bounds, other: Bounds) -> Bounds:
        facts = ctx.graph.facts
        narrowed = own.meet(facts.transfer(ctx.meanings.function(f"assume_{self.relation}", (32, 32)))([own, other]))
        narrowed = facts.tighten(narrowed, 32)
        # Behind a branch that is never taken, the bounds can contradict each other.
        return narrowed if narrowed.low <= narrowed.high and not narrowed.low & narrowed.zeros else own


def implied(ctx: Context, condition: Value, outcome: bool) -> Iterator[Assumption]:
    pending = [(condition, outcome)]
    for _ in range(_MOST_CONDITION_PARTS):
        if not pending:
            return
        condition, outcome = pending.pop(0)
        alu = ctx.analysis.definitions.get(condition)
        if not isinstance(alu, Alu) or condition.components > 1:
            continue
        if alu.opcode in ("inot", "iand" if outcome else "ior"):
            pending += [(source.value, outcome != (alu.opcode == "inot")) for source in alu.sources]
        elif (relations := _RELATIONS.get((alu.opcode, outcome))) and alu.sources[0].value.size == 32:
            for own, relation, other in zip(alu.sources, relations, reversed(alu.sources), strict=True):
                if own.value.components == 1:
                    yield Assumption(own.value, relation, other)


def assume(ctx: Context, condition: Value, outcome: bool) -> Shadowed:
    """From this position on. Returns the terms to restore at the end of the body."""
    graph, shadowed = ctx.graph, Shadowed()
    for assumption in implied(ctx, condition, outcome):
        terms = ctx.terms[assumption.value]
        if (term := terms[0]) is None or not ctx.analysis.feeds_multiply(assumption.value):
            continue
        before = graph.bounds[term]
        after = assumption.narrow(ctx, before, graph.bounds[ctx.read(assumption.other)[0]])
        if after.high < _WORTH_KNOWING <= before.high and not graph.uniform[term]:
            shadowed.append((assumption.value, terms))
            leaf = graph.leaf(32, uniform=False, ready=ctx.position, bounds=after)
            ctx.skeleton.aliases[leaf] = term
            ctx.terms[assumption.value] = [leaf]
    return shadowed
