"""Phis, as registers that each predecessor writes and the merge reads."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import NamedTuple

from ..machine.locations import File, Part
from ..nir.shader import Phi
from ..saturate.bounds import Bounds, at_most
from .context import Context
from .nodes import Copy, Undefine
from .skeleton import Region
from .uses import Place, Use


class Predecessor(NamedTuple):
    region: Region  # at whose end the copies go
    label: str  # of the predecessor in NIR


class PhiRegisters(NamedTuple):
    """The registers of one component of a phi."""

    phi: Phi
    component: int
    parts: tuple[Part, ...]  # one for each word
    is_mask: bool


def alias_phis(ctx: Context, phis: Sequence[Phi], label: str) -> None:
    """For a block with one predecessor."""
    for phi in phis:
        ctx.terms[phi.result] = ctx.components(phi.sources[label])


def alias_if_known(ctx: Context, phi: Phi, sides: Sequence[Predecessor], before: Region) -> bool:
    """After an if: where all that is defined is one value from before it, the phi is that value."""
    incoming = [ctx.components(phi.sources[side.label]) for side in sides]
    defined = [{term for term in terms if term is not None} for terms in zip(*incoming, strict=True)]
    if not sides or any(
        len(terms) > 1 or any(ctx.graph.ready[term] > before.end for term in terms) for terms in defined
    ):
        return False
    ctx.terms[phi.result] = [min(terms, default=None) for terms in defined]
    return True


def allocate(ctx: Context, phis: Sequence[Phi], *, divergent_join: bool) -> list[PhiRegisters]:
    """At a divergent join, lanes arrive at different times. A mask is written for all lanes at once, so a boolean
    is then held as an integer. So is a uniform one, which is cheaper to make and to test that way."""
    phi_registers = []
    for phi in phis:
        size, divergent = phi.result.size, ctx.analysis.divergence.value(phi.result)
        is_mask = size == 1 and divergent and not divergent_join
        in_vgprs = divergent and not is_mask if size == 1 else ctx.analysis.belongs_in_vgprs(phi.result)
        sizes = [ctx.machine.mask_size] if is_mask else [4, 4] if size == 64 else [size // 8 or 4]
        for component in range(phi.result.components):
            parts = tuple(ctx.temp(File.VGPR if in_vgprs else File.SGPR, each) for each in sizes)
            phi_registers.append(PhiRegisters(phi, component, parts, is_mask))
    return phi_registers


def copy_incoming(
    ctx: Context, phi_registers: Sequence[PhiRegisters], predecessor: Predecessor, before: Region | None = None
) -> None:
    """The wave may pass through both sides of an if, so an SGPR is undefined `before` it, not on the other side."""
    copies: list[tuple[Part, Use]] = []
    undefined: list[Part] = []
    for registers in phi_registers:
        if (words := _incoming(ctx, registers, predecessor)) is None:
            if before and registers.parts[0].file is File.SGPR:
                _at_end(ctx, before, [], registers.parts)
            else:
                undefined += registers.parts
        else:
            place = Place.INTO_VGPR if registers.parts[0].file is File.VGPR else Place.INTO_SGPR
            copies += [(part, Use(word, place)) for part, word in zip(registers.parts, words, strict=True)]
    _at_end(ctx, predecessor.region, copies, undefined)


def merge(
    ctx: Context,
    phi_registers: Sequence[PhiRegisters],
    predecessors: Sequence[Predecessor],
    before: Region | None = None,
) -> None:
    """The phis after an if or a loop. Nothing writes their registers while they are live, so no copy is needed."""
    for predecessor in predecessors:
        copy_incoming(ctx, phi_registers, predecessor, before)
    for registers in phi_registers:
        incoming = [words for predecessor in predecessors if (words := _incoming(ctx, registers, predecessor))]
        known = [[ctx.graph.bounds[ctx.graph.find(word)] for word in words] for words in incoming]
        bounds = [reduce(Bounds.join, each) for each in zip(*known, strict=True)]
        _define(ctx, registers, registers.parts, bounds if len(incoming) == len(predecessors) else ())


def open_header(ctx: Context, phi_registers: Sequence[PhiRegisters], bounds: Callable[[Phi], Sequence[Bounds]]) -> None:
    """A loop's phis are copied out of their registers, which a back edge may write while they are live (lost copy)."""
    sources = [part for registers in phi_registers for part in registers.parts]
    targets: list[Part] = []
    for registers, known in [(registers, bounds(registers.phi)) for registers in phi_registers]:
        parts = [ctx.temp(part.file, part.size) for part in registers.parts]
        _define(ctx, registers, parts, known)
        targets += parts
    if targets:
        ctx.step(Copy(targets, sources))


def select_booleans(ctx: Context, phis: Sequence[Phi], test: int, before: Region, sides: Sequence[Predecessor]) -> None:
    """After a divergent if, a boolean is a select on the test between the masks that the two sides leave."""
    for phi in phis:
        selected = []
        for component in range(phi.result.components):
            chosen = []
            for side in sides:
                term = ctx.components(phi.sources[side.label])[component]
                if term is not None and ctx.graph.ready[ctx.graph.find(term)] > before.end:
                    mask = ctx.temp(File.SGPR, ctx.machine.mask_size)
                    _at_end(ctx, before, [], [mask])
                    _at_end(ctx, side.region, [(mask, Use(term, Place.INTO_SGPR))], [])
                    term = ctx.leaf(mask, uniform=False, is_mask=True)
                chosen.append(ctx.constant(0, 1) if term is None else term)
            selected.append(ctx.op("bcsel", test, *chosen))
        ctx.terms[phi.result] = selected


def _incoming(ctx: Context, registers: PhiRegisters, predecessor: Predecessor) -> list[int] | None:
    term = ctx.components(registers.phi.sources[predecessor.label])[registers.component]
    if term is None:
        return None
    return [ctx.op("b2i32", term)] if registers.phi.result.size == 1 and not registers.is_mask else ctx.words(term)


def _define(ctx: Context, registers: PhiRegisters, parts: Sequence[Part], bounds: Sequence[Bounds]) -> None:
    result = registers.phi.result
    uniform = not ctx.analysis.divergence.value(result)
    if registers.is_mask:
        term = ctx.leaf(parts[0], uniform=uniform, is_mask=True)
    elif result.size == 1:
        term = ctx.op("ine", ctx.leaf(parts[0], uniform=uniform, bounds=at_most(1, 32)), ctx.constant(0))
    else:
        known: Sequence[Bounds | None] = bounds or [None] * len(parts)
        words = [ctx.leaf(part, uniform=uniform, bounds=each) for part, each in zip(parts, known, strict=True)]
        term = ctx.from_words(words)
    ctx.terms[result] = [*ctx.terms.get(result, ()), term]


def _at_end(ctx: Context, region: Region, copies: Sequence[tuple[Part, Use]], undefined: Sequence[Part]) -> None:
    if copies:
        region.add(Copy([part for part, _ in copies], [use for _, use in copies]), region.end, ctx.line)
    if undefined:
        region.add(Undefine(undefined), region.end, ctx.line)
