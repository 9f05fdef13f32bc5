"""Other numbers on a known path.

A search for paths leaves most inputs small and alike, and then a wrong register or a lost carry changes nothing. So a
run is repeated with as many inputs drawn afresh as its branches allow.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np
from attrs import define, evolve, field

from ...nir.shader import Block, Instruction
from .edges import spread_integers
from .inputs import Pattern, Recipe
from .origins import Input
from .paths import LanePath
from .roles import POINTER, Roles
from .trace import Event, Trace
from .trials import Trial
from .value_profile import Probe, ValueProfile
from .walks import WIDTHS, Walk

BATCH = 3  # recipes from one walk
_MOST_FREE = 128  # inputs
_REMEMBERED = 4  # runs through each block


class Visit(NamedTuple):
    trial: Trial
    trace: Trace
    wave: int
    lanes: int
    result: Event | None = None  # that is live in them


class _Subject(NamedTuple):
    node: Block | Instruction  # the one is shown by coming through it, the other if its result is live
    is_frozen: bool


@define(eq=False)
class Scrambler:
    roles: Roles
    random: np.random.Generator
    work: float = 0  # so far, in steps of a run that take as long
    _profile: ValueProfile = field(factory=ValueProfile, init=False)
    # The last runs that showed each, and how many scrambled ones did or were meant to.
    _visits: dict[_Subject, deque[Visit]] = field(factory=dict, init=False)
    _counts: Counter[_Subject] = field(factory=Counter, init=False)

    def add(self, trial: Trial, trace: Trace) -> None:
        entries = trace.entries.items()
        found: dict[Block | Instruction, Visit] = {
            each: Visit(trial, trace, *entry[1:])
            for each, entry in entries
            if each.instructions and each in trace.shown_blocks
        }
        found |= {each: Visit(trial, trace, *event.place, event) for each, event in trace.first_live.items()}
        for each, visit in found.items():
            key = _Subject(each, trial.recipe.is_frozen)
            self._counts[key] += trial.recipe.is_scrambled and trial.is_evidence
            visits = self._visits.setdefault(key, deque(maxlen=_REMEMBERED))
            if trial.is_evidence or not any(each.trial.is_evidence for each in visits):
                visits.append(visit)

    def next_visit(self) -> Visit | None:
        """A cheap run through the block that has been scrambled least, in which its most neglected result shows."""
        by_block = defaultdict(list)
        for each in self._visits:
            by_block[each.node if isinstance(each.node, Block) else self.roles.outline.block_of[each.node]].append(each)
        if not (keys := max(by_block.values(), key=lambda some: sum(map(self._need, some)), default=None)):
            return None
        visits = self._visits[max(keys, key=self._need)]
        visit = min(visits, key=lambda each: (each.trial.cost + 500) * self.random.uniform(1, 2))
        self._counts.update(key for key in keys if any(each.trial is visit.trial for each in self._visits[key]))
        return visit

    def _need(self, key: _Subject) -> float:
        return (0.9 if isinstance(key.node, Block) else 1) / (1 + (1 + key.is_frozen) * self._counts[key]) ** 2

    def recipes(self, path: LanePath, result: Event | None) -> Iterator[Recipe]:
        """Two with the numbers that the profile lacks most, and one with small ones that leave other lanes free."""
        visits, random = len(path.values), self.random
        facts = list(dict.fromkeys(each.holds for each in path.constraints if each.kind != "aliasing"))
        shows = result and path.shows(result)
        facts += [shows] if shows and shows.inputs and shows.value else []
        probe, bound = Probe(path, facts, self._profile), path.graph.inputs_of(facts)
        kept = {path.origins[each] for each in bound}
        rated = path.graph.inputs_of(probe.roots) if probe.is_useful else []
        rated = [each for each in rated if not self.roles.float_size(path.origins[each])]
        free = [
            each for each in dict.fromkeys(bound + rated) if not self.roles.inputs.get(path.origins[each], 0) & POINTER
        ]
        start = self._with_other_floats(path.recipe, {path.origins[each] for each in bound + free})
        self.work += len(path.values) - visits
        if not free:
            for width in random.choice(WIDTHS, BATCH).tolist():
                yield path.changed_recipe(self._redrawn(start, kept, width), {}, {})
            return
        walk = Walk(path, facts, [free[at] for at in random.permutation(len(free))[:_MOST_FREE]], random)
        walkers = walk.wandered()
        moved = (walkers != walk.start).sum(axis=0)
        for turn in range(BATCH):
            width = int(random.choice(WIDTHS if turn else WIDTHS[:2]))
            alike = np.flatnonzero(width == WIDTHS)
            own = walkers[:, alike[(moved[alike] * random.uniform(0.8, 1, len(alike))).argmax()]]
            own = walk.climbed(walkers, probe, self._profile) if turn and probe.is_useful else own
            # What suits one lane often suits the others, and they then try as many values at once.
            rows = zip(walk.free, walkers[:, random.choice(alike, self.roles.shader.abi.wave_size)], strict=True)
            others = {each: row for each, row in rows if each in bound} if turn and random.random() < 0.6 else {}
            recipe = self._redrawn(start, kept if turn else kept - self.roles.varying, width)
            self.work, walk.work = self.work + walk.work, 0
            yield path.changed_recipe(recipe, dict(zip(walk.free, own.tolist(), strict=True)), others)

    def _with_other_floats(self, recipe: Recipe, kept: Collection[Input]) -> Recipe:
        loads = {each.place for each in kept if each.kind == "load"}
        floats = [each for each in self.roles.steering_inputs if self.roles.float_size(each) and each not in kept]
        return recipe.without([each for each in floats if each.kind != "load" or each.place not in loads])

    def _redrawn(self, recipe: Recipe, kept: Collection[Input], width: int) -> Recipe:
        """The integers."""
        roles = self.roles
        free = [each for each in roles.steering_inputs if each not in kept and not roles.inputs[each] & POINTER]
        integers = dict.fromkeys(each for each in free if not roles.float_size(each))
        words = [each for each in integers if each.kind in ("push", "group")]
        numbers = spread_integers(self.random, np.full(len(words), 32), width).tolist()
        patterns = {each: Pattern("same", number) for each, number in zip(words, numbers, strict=True)}
        loads = {}
        for key, rows in recipe.loads.items():
            is_free = np.array([each in integers for each in key.inputs(roles)])[:, None]
            fresh = spread_integers(self.random, np.full(rows.shape, 8 * key.shape[1]), width)
            loads[key] = np.where(is_free, fresh, rows)
        self.work += 2 * len(loads)
        return evolve(recipe, patterns={**recipe.patterns, **patterns}, loads=loads, is_scrambled=True)
