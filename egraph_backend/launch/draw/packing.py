"""Fills fragment waves with the quads of triangles, and with their attributes."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from ...nir.stages import FragmentInput
from ..images.channels import float_bits, reals
from .fragments import FragmentWave
from .raster import Quads, Triangle
from .words import Words


class Piece(NamedTuple):
    """Some quads of one triangle."""

    triangle: Triangle
    attributes: Words  # from `attributes_of`
    quads: Quads


def attributes_of(inputs: Sequence[FragmentInput], parameters: Words) -> Words:
    """One primitive's part of `FragmentWave.attributes`, from its parameters by slot, channel and corner."""
    attributes = Words.undefined(max((each.attribute + 1 for each in inputs), default=0), 4, 3)
    for each in inputs:
        if each.constant is not None:
            corners = Words.of(np.repeat(float_bits(np.array(each.constant, np.float64))[:, None], 3, axis=1))
        elif each.param is not None:
            corners = parameters[each.param]
        else:
            continue  # a triangle has no point coordinate
        attributes[each.attribute] = corners if each.mode.startswith("explicit") else _differences(corners, each.mode)
    return attributes


def _differences(corners: Words, mode: str) -> Words:
    """P0, P1 - P0 and P2 - P0, rounded to nearest. A flat attribute is that of the first vertex."""
    result = Words.of(np.zeros((4, 3)))
    result[:, 0] = corners[:, 0]
    parts = {"flat": [], "float32": [(corners, 32, 0)]}.get(mode, [(corners.half(n), 16, 16 * n) for n in (0, 1)])
    for part, size, shift in parts:
        numbers, is_undefined = reals(part.values, size), part.poison[:, 1:] | part.poison[:, :1] != 0
        with np.errstate(invalid="ignore"):
            result.values[:, 1:] |= float_bits(numbers[:, 1:] - numbers[:, :1], size) << np.uint64(shift)
        result.poison[:, 1:] |= is_undefined * np.uint64((1 << size) - 1 << shift)
    return result


def packed(pieces: Iterable[Piece], wave_size: int) -> Iterator[FragmentWave]:
    """In order. All waves but the last are full, so most hold several triangles or share one."""
    taken: list[Piece] = []
    room = wave_size // 4
    for piece in pieces:
        rest = piece.quads
        while len(rest.x):
            taken.append(piece._replace(quads=rest.part(slice(room))))
            rest, room = rest.part(slice(room, None)), room - len(taken[-1].quads.x)
            if not room:
                yield _wave(taken)
                taken, room = [], wave_size // 4
    if taken:
        yield _wave(taken)


def _wave(pieces: Sequence[Piece]) -> FragmentWave:
    entries = [each.triangle.entry(each.quads) for each in pieces]
    entry = {name: Words.of(np.concatenate([each[name] for each in entries], axis=-1)) for name in entries[0]}
    starts = [index == 0 or each.triangle is not pieces[index - 1].triangle for index, each in enumerate(pieces)]
    primitives = np.repeat([*accumulate(map(int, starts))], [len(each.quads.x) for each in pieces]) - 1
    kept = [each.attributes for each, starts_one in zip(pieces, starts, strict=True) if starts_one]
    attributes = Words(np.array([each.values for each in kept]), np.array([each.poison for each in kept]))
    return FragmentWave(np.concatenate([each.quads.covered.ravel() for each in pieces]), primitives, entry, attributes)
