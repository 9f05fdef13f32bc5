"""The instructions from which cheaper code may be built: whatever the target describes with a meaning."""

from collections.abc import Iterator
from itertools import permutations
from typing import NamedTuple

import numpy as np

from ...extract.choices.operand_forms import OperandForm
from ...extract.choices.variants import ResultModifiers
from ...extract.selector import Selector
from ...lang.lane_integers import Lanes
from ...lang.lanes import LanesFunction, compile_lanes
from ...lang.primitives import PLACEMENT, is_float
from ...lang.terms import Function, flatten
from ...machine.specs import Spec
from ...translate.uses import Place
from .vectors import any_values

_MOST_OPERANDS = 3
_PROBES = 512


class Component(NamedTuple):
    """One result of one instruction."""

    name: str
    result: str  # empty for the first
    size: int
    operands: tuple[int, ...]  # their sizes
    cost: float  # with every operand in a register
    is_scalar: bool
    is_float: bool
    evaluate: LanesFunction


def components(selector: Selector) -> list[Component]:
    """Cheapest first. Of those that compute the same, in whatever order of operands, only one is kept."""
    found = [each for spec in selector.book.machine.specs.values() for each in _results(spec, selector)]
    random = np.random.default_rng(0)
    probes: dict[int, list[Lanes]] = {}
    for size in sorted({size for each in found for size in each.operands}):
        probes[size] = []
        for _ in range(_MOST_OPERANDS):
            probes[size].append(any_values(random, size, probes[size], _PROBES))

    kept: dict[object, Component] = {}
    for each in sorted(found, key=lambda each: (each.cost, bool(each.result), len(each.name), each.name)):
        orders = permutations(range(len(each.operands)))
        inputs = ([probes[size][at] for size, at in zip(each.operands, order, strict=True)] for order in orders)
        behaviour = frozenset(each.evaluate(*args)[0].tobytes() for args in inputs)
        kept.setdefault((each.is_scalar, each.size, tuple(sorted(each.operands)), behaviour), each)
    return list(kept.values())


def _results(spec: Spec, selector: Selector) -> Iterator[Component]:
    definition = spec.definition
    if (
        not definition
        or spec.unit.value not in ("valu", "salu")
        or not 0 < len(definition.parameters) <= _MOST_OPERANDS
    ):
        return
    if not {"uniform_source", "accumulates", "reads_exec", "writes_exec"}.isdisjoint(definition.traits):
        return
    function = selector.book.meanings.function(spec.name)
    if not function.results or function.undefined or (cost := _cost(spec, function, selector)) is None:
        return
    for index, result in enumerate(function.results):
        circuit = flatten(function.parameters, [result])
        primitives = {gate.op for gate in circuit.gates}
        if primitives.isdisjoint(PLACEMENT) and not any(each.startswith("approx_") for each in primitives):
            yield Component(
                spec.name,
                definition.results[index].name if index else "",
                result.size,
                tuple(each.size for each in function.parameters),
                cost,
                spec.unit.value == "salu",
                any(map(is_float, primitives)),
                compile_lanes(circuit),
            )


def _cost(spec: Spec, function: Function, selector: Selector) -> float | None:
    kinds = [each.type for each in function.definition.parameters]
    register = Place.SGPR if spec.unit.value == "salu" else Place.VGPR
    special = {"mask": (Place.MASK, selector.book.machine.mask_size), "scc": (Place.SCC, 1)}
    forms = []
    for index, (kind, parameter) in enumerate(zip(kinds, function.parameters, strict=True)):
        place, size = special.get(kind, (register, parameter.size // 8))
        forms.append(OperandForm(index, place, 0, size))
    variant = None if "mix" in kinds else selector.combinations.variants.of(spec, ResultModifiers(), forms)
    return selector.pricing.cost(variant, 0) if variant else None
