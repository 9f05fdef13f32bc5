"""What may be known of a float operation that is left uninterpreted: proved lemmas, and the assumptions of
verify/approximations.defs."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ..lang.declarations import Rule
from ..lang.expressions import Apply, walk
from ..lang.instances import instances
from ..lang.library import Library
from ..lang.meanings import Meanings, Settings
from ..lang.terms import Circuit
from ..support.files import DATA
from .claims import claim_of
from .graph import GateGraph, operand_orders

_NAMES = ("floats.defs", "approximations.defs", "rounding.defs", "floats.lemmas", "rounding.lemmas")
LEMMA_FILES = tuple((DATA / "verify" / name).resolve() for name in _NAMES)


class Lemma(NamedTuple):
    given: int
    goal: int


@cache
def lemma_library() -> Library:
    return Library().with_files(LEMMA_FILES)


def is_lemma(rule: Rule) -> bool:
    return Path(rule.at.file).resolve() in LEMMA_FILES


def assumption_about(graph: GateGraph, node: int) -> int:
    op, size, (operand,), _ = graph.gates[node]
    return graph.inline(_assumption(op, size), [operand, node])[0]


@cache
def _assumption(op: str, size: int) -> Circuit:
    return Meanings(lemma_library()).function(op.replace("approx_", "assumed_of_"), [size, size]).circuit


def lemmas_about(graph: GateGraph, node: int) -> Iterator[Lemma]:
    gate = graph.gates[node]
    alone = gate._replace(args=tuple(range(len(gate.args))))
    for circuit in _circuits(gate.op):
        if alone in circuit.gates and circuit.input_sizes == [graph.size(arg) for arg in gate.args]:
            yield from (Lemma(*graph.inline(circuit, operands)[:2]) for operands in operand_orders(gate))


@cache
def _circuits(op: str) -> list[Circuit]:
    """A lemma is about the primitive on its left side, whose operands are its variables. `rtz32` is either rounding."""
    library = lemma_library()
    general = (rule for rule in library.rules if rule.family == "floats")
    rules = [rule for rule in general if any(isinstance(e, Apply) and e.name == op for e in walk(rule.left))]
    modes = [Meanings(library, Settings(rtz32=toward_zero)) for toward_zero in (False, True)]
    circuits = (claim_of(each, mode).circuit for rule in rules for mode in modes for each in instances(rule, mode))
    return list(dict.fromkeys(circuits))
