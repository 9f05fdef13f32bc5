"""Phis, as registers that each predecessor writes and the merge reads."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import NamedTuple

from ..machine.locations import File, Part
from ..nir.shader import Phi
from ..saturate.bounds import Bounds, at_most
from .nodes import Copy, Undefine
from .skeleton import Region
from .uses import Place, Use
from .values import Values


class Arrival(NamedTuple):
    region: Region  # at whose end the copies go
    label: str  # of the predecessor in NIR


class Carrier(NamedTuple):
    """The registers of one component of a phi."""

    phi: Phi
    component: int
    parts: tuple[Part, ...]  # one for each word
    is_mask: bool


def alias_phis(values: Values, phis: Sequence[Phi], label: str) -> None:
    """For a block that is reached in one way only."""
    for phi in phis:
        source = phi.sources[label]
        values.terms[phi.result] = [values.terms[source.value][index] for index in source.swizzle]


def carriers_for(values: Values, phis: Sequence[Phi], *, lanes_part: bool) -> list[Carrier]:
    """With `lanes_part`, lanes arrive at different times. A mask is written for all lanes at once, so a boolean
    then travels as an integer. So does a uniform one, which is cheaper to make and to test that way."""
    carriers = []
    for phi in phis:
        size, divergent = phi.result.size, values.survey.divergence.value(phi.result)
        is_mask = size == 1 and divergent and not lanes_part
        in_vgprs = divergent and not is_mask if size == 1 else values.survey.belongs_in_vgprs(phi.result)
        sizes = [values.machine.mask_size] if is_mask else [4, 4] if size == 64 else [size // 8 or 4]
        for component in range(phi.result.components):
            parts = tuple(values.temp(File.VGPR if in_vgprs else File.SGPR, each) for each in sizes)
            carriers.append(Carrier(phi, component, parts, is_mask))
    return carriers


def arrive(values: Values, carriers: Sequence[Carrier], arrival: Arrival) -> None:
    copies: list[tuple[Part, Use]] = []
    undefined: list[Part] = []
    for carrier in carriers:
        if (words := _incoming(values, carrier, arrival)) is None:
            undefined += carrier.parts
        else:
            place = Place.INTO_VGPR if carrier.parts[0].file is File.VGPR else Place.INTO_SGPR
            copies += [(part, Use(word, place)) for part, word in zip(carrier.parts, words, strict=True)]
    _at_end(values, arrival.region, copies, undefined)


def merge(values: Values, carriers: Sequence[Carrier], arrivals: Sequence[Arrival]) -> None:
    """The phis after an if or a loop. Nothing writes their carriers while they are live, so those are the values."""
    for arrival in arrivals:
        arrive(values, carriers, arrival)
    for carrier in carriers:
        incoming = [words for arrival in arrivals if (words := _incoming(values, carrier, arrival))]
        known = [[values.graph.bounds[values.graph.find(word)] for word in words] for words in incoming]
        bounds = [reduce(Bounds.join, each) for each in zip(*known, strict=True)]
        _define(values, carrier, carrier.parts, bounds if len(incoming) == len(arrivals) else ())


def open_header(values: Values, carriers: Sequence[Carrier], bounds: Callable[[Phi], Sequence[Bounds]]) -> None:
    """A loop's phis are copied out of their carriers, which the next values may enter while they are still live."""
    sources = [part for carrier in carriers for part in carrier.parts]
    targets: list[Part] = []
    for carrier, known in [(carrier, bounds(carrier.phi)) for carrier in carriers]:
        parts = [values.temp(part.file, part.size) for part in carrier.parts]
        _define(values, carrier, parts, known)
        targets += parts
    if targets:
        values.step(Copy(targets, sources))


def select_booleans(values: Values, phis: Sequence[Phi], test: int, before: Region, sides: Sequence[Arrival]) -> None:
    """After a divergent if, a boolean is a select on the test between the masks that the two sides leave."""
    for phi in phis:
        selected = []
        for component in range(phi.result.components):
            chosen = []
            for side in sides:
                source = phi.sources[side.label]
                term = values.terms[source.value][source.swizzle[component]]
                if term is not None and values.graph.ready[values.graph.find(term)] > before.end:
                    mask = values.temp(File.SGPR, values.machine.mask_size)
                    _at_end(values, before, [], [mask])
                    _at_end(values, side.region, [(mask, Use(term, Place.INTO_SGPR))], [])
                    term = values.mask_leaf(mask, uniform=False)
                chosen.append(values.constant(0, 1) if term is None else term)
            selected.append(values.op("bcsel", test, *chosen))
        values.terms[phi.result] = selected


def _incoming(values: Values, carrier: Carrier, arrival: Arrival) -> list[int] | None:
    source = carrier.phi.sources[arrival.label]
    term = values.terms[source.value][source.swizzle[carrier.component]]
    if term is None:
        return None
    return [values.op("b2i32", term)] if source.value.size == 1 and not carrier.is_mask else values.words(term)


def _define(values: Values, carrier: Carrier, parts: Sequence[Part], bounds: Sequence[Bounds]) -> None:
    result = carrier.phi.result
    uniform = not values.survey.divergence.value(result)
    if carrier.is_mask:
        term = values.mask_leaf(parts[0], uniform=uniform)
    elif result.size == 1:
        term = values.op("ine", values.leaf(parts[0], uniform=uniform, bounds=at_most(1, 32)), values.constant(0))
    else:
        known: Sequence[Bounds | None] = bounds or [None] * len(parts)
        words = [values.leaf(part, uniform=uniform, bounds=each) for part, each in zip(parts, known, strict=True)]
        term = values.from_words(words)
    values.terms[result] = [*values.terms.get(result, ()), term]


def _at_end(values: Values, region: Region, copies: Sequence[tuple[Part, Use]], undefined: Sequence[Part]) -> None:
    if copies:
        region.add(Copy([part for part, _ in copies], [use for _, use in copies]), region.end, values.line)
    if undefined:
        region.add(Undefine(undefined), region.end, values.line)
