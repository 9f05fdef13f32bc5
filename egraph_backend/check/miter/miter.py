"""A lane's claims together with the facts that keep it on the NIR's path, evaluated for many candidates at once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...interpret.arithmetic import Arithmetic
from ...interpret.state import Mask
from ...lang.lane_integers import Lanes
from ..differential.paths import LanePath
from ..differential.symbolic import Symbolic, Valuation, cone, cost_of
from .claims import Claim
from .tolerance import TolerantValuation

HOLDS = 1 << 14
_TOLERATED = 64  # candidates, for which it is worked out whether a difference is only one of rounding


class Rating(NamedTuple):
    """Its arrays have a column for each candidate."""

    broken: Mask  # a row for each fact
    obstacles: NDArray[np.int16]  # a row for each claim: HOLDS, or else how many facts are broken before it is due
    flipped: Mask  # a row for each test: whether it comes out otherwise than in the run


class Miter:
    def __init__(self, path: LanePath, claims: Sequence[Claim], arithmetic: Arithmetic) -> None:
        self.path, self.claims, self.arithmetic = path, claims, arithmetic
        self.work = 0.0  # so far, in steps of a run that take as long
        last, times = path.events[: path.horizon][-1].time, dict[Symbolic, int]()
        for each in sorted(path.constraints, key=lambda each: each.event.time):
            if each.kind != "aliasing" and each.event.time <= last:
                times.setdefault(each.holds, each.event.time)
        self.facts, self.times = list(times), list(times.values())
        self.due = np.searchsorted(self.times, [each.due for each in claims], side="right")  # counts of facts
        roots = [*self.facts, *(one for each in claims for one in (each.code, *each.nir))]
        self.operations, self.inputs = cone(roots, -1), path.graph.inputs_of(roots)
        self.tests = [each for each in self.operations if each.size == 1]
        self.original = np.array([each.value for each in self.inputs], np.uint64)[:, None]
        self._cost = cost_of(self.operations) + 4 * len(self.inputs)

    def evaluate(self, candidates: Lanes) -> tuple[Valuation, Mask, Mask]:
        """Also gives the facts that are broken, and the claims."""
        count = candidates.shape[1]
        self.work += 100 + self._cost * (1 + count / 1000) / 6
        values = Valuation(dict(zip(self.inputs, candidates, strict=True)), self.operations)
        broken = _rows([values[each] == 0 for each in self.facts], count)
        return values, broken, _rows([_differs(each, values) for each in self.claims], count)

    def rate(self, candidates: Lanes, random: np.random.Generator) -> Rating:
        values, broken, differs = self.evaluate(candidates)
        before = _counts_before(broken)[self.due]
        if rows := [at for at in np.flatnonzero(differs.any(axis=1)).tolist() if self.claims[at].code.float_inputs]:
            gaps = np.array([_gap(self.claims[at], values, differs.shape[1]) for at in rows]) * differs[rows]
            merit = (gaps / (1 + 4 * before[rows]) / np.sqrt(differs[rows].sum(axis=1, keepdims=True))).max(axis=0)
            columns = (-merit * random.uniform(0.2, 1, len(merit))).argsort()[:_TOLERATED]
            self._excuse_rounding(differs, rows, np.union1d(columns, [0]), values)
        flipped = _rows([values[each] != each.value for each in self.tests], candidates.shape[1])
        return Rating(broken, np.where(differs, before, np.int16(HOLDS)), flipped)

    def _excuse_rounding(self, differs: Mask, rows: list[int], columns: NDArray[np.intp], values: Valuation) -> None:
        """That is slow, so only a few candidates keep their differences in floats: the large, the rare and the near."""
        facts = self.facts[: self.due[rows].max()]
        roots = [*facts, *(each for at in rows for each in self.claims[at].nir)]
        operations = [each for each in cone(roots, -1) if each.float_inputs]
        self.work += cost_of(operations)
        tolerant = TolerantValuation(self.arithmetic, operations, values, columns)
        unsure = _counts_before(_rows([tolerant[each].undefined != 0 for each in facts], len(columns)))
        for at in rows:
            claim, kept = self.claims[at], differs[at, columns] & (unsure[self.due[at]] == 0)
            code = np.broadcast_to(values[claim.code], differs.shape[1])[columns]
            for bits in (tolerant[each] for each in claim.nir):
                kept &= (bits.value ^ code) & ~bits.undefined != 0
            differs[at], differs[at, columns] = False, kept


def _rows(rows: Sequence[Mask], count: int) -> Mask:
    """A value that no input bears on has only one element."""
    stacked = np.empty((len(rows), count), np.bool_)
    for at, each in enumerate(rows):
        stacked[at] = each
    return stacked


def _counts_before(rows: Mask) -> NDArray[np.int16]:
    return np.pad(rows.cumsum(axis=0, dtype=np.int16), ((1, 0), (0, 0)))


def _differs(claim: Claim, values: Valuation) -> Mask:
    differs: Mask = values[claim.code] != values[claim.nir[0]]
    for each in claim.nir[1:]:
        differs = differs & (values[claim.code] != values[each])
    return differs


def _gap(claim: Claim, values: Valuation, count: int) -> NDArray[np.float64]:
    """Between 0 and 1: how high the bits are in which the two differ."""
    ours, theirs = values[claim.code], values[claim.nir[0]]
    return np.broadcast_to(
        np.log2(1.0 + (np.maximum(ours, theirs) - np.minimum(ours, theirs))) / claim.code.size, count
    )
