"""Chooses the runs and the lanes to build miters for, so that between them every instruction's result is live."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
from attrs import define, field

from ...nir.shader import Alu, Block, Instruction, Intrinsic
from ..differential.trace import Trace
from ..differential.trials import Trial

_LANES = 3  # of one run
_FIRST = 0.35  # how often the lowest of the best lanes is taken: it often has work of its own
_WORN = 0.3  # what is left of the worth of a visit or a run, each time that it is used
_RARE = 100  # more worth, for what few runs have shown
_ENOUGH = 8  # miters through each block

_Visit = Instruction | tuple[Block, bool]  # a live result; or a block, and whether the lane has been there before


@define(eq=False)
class LaneChooser:
    trials: Sequence[Trial]
    waves: int
    random: np.random.Generator
    _visits: Counter[_Visit] = field(factory=Counter, init=False)
    _runs: Counter[Block | Instruction] = field(factory=Counter, init=False)  # that have shown each
    _uses: Counter[Trial] = field(factory=Counter, init=False)

    def __attrs_post_init__(self) -> None:
        self._runs.update(one for each in self.trials if each.is_evidence for one in (*each.blocks, *each.live))

    def next_wave(self) -> tuple[Trial, int] | None:
        """Of a short run that ends, if possible with numbers that are unlike."""
        trial = max(self.trials, key=self._merit, default=None)
        if not trial or all(self._visits[each, False] >= _ENOUGH for each in trial.blocks):
            return None
        waves = sorted(trial.recipe.waves or range(self.waves))
        self._uses[trial] += 1
        return trial, waves[(self._uses[trial] - 1) % len(waves)]

    def lanes(self, trace: Trace, wave: int) -> list[int]:
        masks, lanes = _lanes_of_visits(trace, wave), list[int]()
        numbers = np.arange(trace.roles.shader.abi.wave_size, dtype=np.uint64)
        while masks and len(lanes) < _LANES:
            takes_part = np.array([*masks.values()], np.uint64)[:, None] >> numbers & 1
            gains = np.array([self._worth(each) for each in masks]) @ takes_part
            best = np.flatnonzero(gains >= 0.999 * gains.max())
            lanes.append(int(best[0] if self.random.random() < _FIRST else self.random.choice(best)))
            self._visits.update(each for each, mask in masks.items() if mask >> lanes[-1] & 1)
            masks = {each: mask for each, mask in masks.items() if not mask >> lanes[-1] & 1}
        return lanes

    def _worth(self, visit: _Visit) -> float:
        size, node = (len(visit[0].instructions) / 2 + 3, visit[0]) if isinstance(visit, tuple) else (1, visit)
        return size * (1 + _RARE / (1 + self._runs[node]) ** 2) * _WORN ** self._visits[visit]

    def _merit(self, trial: Trial) -> float:
        blocks = trial.blocks.items()
        worth = sum(self._worth((block, again)) for block, count in blocks for again in (False, True)[:count])
        worth += sum(map(self._worth, trial.live))
        quality = (1 + trial.recipe.is_scrambled) * (4 if trial.is_evidence else 1) / (1 + trial.recipe.is_frozen)
        return float(worth * quality * _WORN ** self._uses[trial] / (trial.cost + 3000) ** 0.7)


def _lanes_of_visits(trace: Trace, wave: int) -> dict[_Visit, int]:
    masks: dict[_Visit, int] = defaultdict(int)
    for block, mask in trace.visits[wave]:
        masks[block, True] |= masks[block, False] & mask
        masks[block, False] |= mask
    for event in trace.events:
        if event.live and event.wave == wave and isinstance(event.node, Alu | Intrinsic):
            masks[event.node] |= event.live
    return {each: mask for each, mask in masks.items() if mask}
