"""Compares what a vertex or a fragment shader exports, and counts how much of it would show a wrong instruction."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...interpret.state import Bits, ones
from ...launch.dispatch import SCRATCH, Dispatch
from ...launch.draw.exports import EXPORT_FORMATS, PARAMETER, POSITION, export_formats, target_name
from ...launch.draw.fragments import FragmentDispatch
from ...launch.draw.vertices import VertexDispatch
from ...launch.draw.words import Flags, Words
from ...launch.memory import Store
from .float_tolerance import mismatches, shown
from .roles import Roles

_PLAIN = {16: (0, 0x3C00, 0x7FFF, 0xFFFF), 32: (0, 0x3F800000)}  # 0 and 1, in any format


class _Exported(NamedTuple):
    target: int
    size: int  # of a channel, in bits
    words: Words  # a row for each channel; a column for each surviving pixel, or each corner of each triangle


class ExportCounts(NamedTuple):
    """As in a Trial."""

    stored: int
    defined: int
    observable: dict[int, int]
    lines: set[int]


def export_difference(reference: Dispatch, emulated: Dispatch) -> str | None:
    if cause := _other_survivors(reference, emulated):
        return cause
    for (target, size, wanted), (*_, got) in zip(_exported(reference), _exported(emulated), strict=True):
        for channel, name in enumerate("xyzw"):
            ours, theirs = (Bits(each.values[channel], each.poison[channel]) for each in (wanted, got))
            for at in mismatches(ours, theirs, size).nonzero()[0][:1].tolist():
                where = f"to {target_name(target)}.{name}, for {_describe(reference, at)}"
                return f"the NIR exports {shown(ours, at, size)} {where}; the code exports {shown(theirs, at, size)}"
    return None


def store_in_discarded_lane(reference: Dispatch, emulated: Dispatch) -> str | None:
    """Only the NIR's run tells whether a lane was demoted by then. It counts even if no byte is the worse for it."""
    if not isinstance(reference, FragmentDispatch):
        return None

    def discarded(store: Store) -> Iterator[tuple[int, int]]:
        for at in np.flatnonzero(~reference.results[0].survivors[store.origin.lanes]):
            yield from ((int(store.origin.lanes[at]), each) for each in store.byte_addresses[at].tolist())

    allowed = {each for store in reference.memory.stores or [] for each in discarded(store)}
    for store in emulated.memory.stores or []:
        for lane, address in (each for each in discarded(store) if each not in allowed and each[1] not in SCRATCH):
            where = f"to {reference.describe(address)}, at offset {store.origin.site:#x}"
            return f"the code stores {where}, in lane {lane}, which is discarded; the NIR does not"
    return None


def export_counts(roles: Roles, dispatch: Dispatch) -> ExportCounts:
    """A constant, or a channel that is 0 or 1 everywhere, says little of what the lanes compute."""
    stored, defined, observable, lines = 0, 0, {}, set()
    for target, size, exported in _exported(dispatch):
        is_zero = (exported.values | exported.poison) & np.uint64(ones(size - 1)) == 0  # whatever its sign
        words = Words(exported.values * ~is_zero, exported.poison * ~is_zero)
        for export in roles.outline.exports.get(target, ()) if words.values.size else ():
            lines.add(export.line)
            is_telling = words.poison == 0
            if export.line not in roles.outline.fills:
                is_computed = [not roles.outline.is_constant(export.sources[0], at * size // 32) for at in range(4)]
                is_telling &= ~np.isin(words.values, _PLAIN[size]) & np.array(is_computed)[:, None]
                is_telling |= (words.poison == 0) & _varies(words)[:, None]
            if count := int(np.count_nonzero(is_telling)):
                observable[export.line] = count * size // 8
        if target in roles.outline.exports:
            channels = roles.outline.exports[target][0].number("wrmask").bit_count()
            known = int(np.count_nonzero(words.poison & np.uint64(ones(size)) == 0))
            stored += max(channels * words.values.shape[1], known) * size // 8
            defined += known * size // 8
    if isinstance(dispatch, FragmentDispatch) and not roles.outline.exports:
        covered = sum(np.count_nonzero(each.covered) for each in dispatch.waves)
        if 0 < (survivors := int(np.count_nonzero(dispatch.results[0].survivors))) < covered:
            stored, defined = stored + survivors, defined + survivors
            observable |= dict.fromkeys(roles.outline.discards, survivors)
    return ExportCounts(stored, defined, observable, lines)


def _varies(words: Words) -> Flags:
    return np.array(
        [len(set(row[known].tolist())) > 1 for row, known in zip(words.values, words.poison == 0, strict=True)]
    )


def _exported(dispatch: Dispatch) -> Iterator[_Exported]:
    if isinstance(dispatch, FragmentDispatch):
        (shaded,) = dispatch.results
        for target, name in export_formats(dispatch.shader.abi).items():
            size = 16 if EXPORT_FORMATS[name] is None else 32
            yield _Exported(target, size, shaded.exports[target][:, shaded.survivors])
    elif isinstance(dispatch, VertexDispatch):
        (triangles,) = dispatch.results
        for first, words in ((POSITION, triangles.positions), (PARAMETER, triangles.parameters)):
            for slot in range(words.values.shape[1]):
                values, poison = (
                    np.moveaxis(each[:, slot], 1, 0).reshape(4, -1) for each in (words.values, words.poison)
                )
                yield _Exported(first + slot, 32, Words(values, poison))


def _other_survivors(reference: Dispatch, emulated: Dispatch) -> str | None:
    if isinstance(reference, FragmentDispatch) and isinstance(emulated, FragmentDispatch):
        wanted, got = (each.results[0].survivors for each in (reference, emulated))
        for lane in np.flatnonzero(wanted != got)[:1]:
            return f"the NIR {'keeps' if wanted[lane] else 'discards'} the pixel of lane {lane}, and the code does not"
    if isinstance(reference, VertexDispatch) and isinstance(emulated, VertexDispatch):
        ours, theirs = (len(each.results[0]) for each in (reference, emulated))
        return f"the NIR keeps {ours} triangles, and the code {theirs}" if ours != theirs else None
    return None


def _describe(dispatch: Dispatch, column: int) -> str:
    if isinstance(dispatch, FragmentDispatch):
        return f"lane {np.flatnonzero(dispatch.results[0].survivors)[column]}"
    return f"corner {column % 3} of triangle {column // 3}"
