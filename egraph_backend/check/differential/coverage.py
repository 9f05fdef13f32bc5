"""Which goals are still open, how often each was tried, and where recent runs came by their sites."""

from collections import Counter, defaultdict, deque
from collections.abc import Collection, Iterable, Sequence
from random import Random
from typing import NamedTuple

from attrs import define, field

from ...nir.shader import If, instructions
from .divisions import division_operands
from .goals import CoverageGoal, Site, cases_met, kind_of, last_lanes, repeats, site_of, within_wave
from .paths import LanePath, Target
from .roles import Roles
from .trace import Event, Trace
from .trials import Trial

# Others have 1.5.
_WORTH = {"branch": 3, "division": 6, "discard": 60, "access": 6, "select": 3, "logic": 2, "bit": 2}
_REACHING = ("access", "branch", "discard")  # the other kinds count only among scrambled numbers
_NEW_SIDE = 60  # the worth of a side of a branch that was taken in no iteration
_AGAIN = 8  # and of one that no lane has taken twice, or the last lane never
_CUT_SHORT = 3  # runs that take a side but do not end, after which no better one is sought
_DECAY = 0.4  # of a goal's priority, with each attempt
_LEAST_PRIORITY, _URGENT = 0.2, 7
_SAMPLED, _REMEMBERED = 12, 4  # executions of one site: in a run, and over runs
_MAX_TARGETS = 600


class Occurrence(NamedTuple):
    trial: Trial
    trace: Trace
    event: Event


@define(eq=False)
class OpenGoals:
    roles: Roles
    random: Random
    attempts: dict[CoverageGoal, float] = field(factory=lambda: defaultdict(float), init=False)
    gained: float = field(default=0, init=False)  # grows with each goal that is covered
    waves_at: set[tuple[object, int]] = field(factory=set, init=False)  # each branch, and a wave that came by
    _kinds: dict[object, str] = field(init=False)
    _cases: dict[Site, Sequence[int]] = field(factory=dict, init=False)
    _open: dict[Site, set[int]] = field(factory=dict, init=False)  # the cases, for each site that a run has come by
    _sides: set[tuple[object, int]] = field(factory=set, init=False)  # of branches, that were covered
    _cut_short: Counter[tuple[Site, int]] = field(factory=Counter, init=False)  # runs that met each, but did not end
    _priorities: dict[CoverageGoal, float] = field(factory=dict, init=False)
    _occurrences: dict[tuple[Site, bool], deque[Occurrence]] = field(init=False)  # by whether they are scrambled

    def __attrs_post_init__(self) -> None:
        nodes = [*instructions(self.roles.shader.body), *self.roles.flow.branches.values()]
        self._occurrences = defaultdict(lambda: deque(maxlen=_REMEMBERED))
        self._kinds = {each: kind for each in nodes if (kind := kind_of(each))}

    def add(self, trial: Trial, trace: Trace) -> None:
        by_site = defaultdict(list)
        for event in trace.events:
            if (kind := self._kinds.get(event.node)) == "division" and not division_operands(event):
                del self._kinds[event.node]  # it is some other high product
            elif kind and (event.live or kind in _REACHING):
                by_site[site_of(event, kind)].append(within_wave(event) if kind == "order" else event)
        branches = [each for each in trace.events if isinstance(each.node, If)]
        self.waves_at.update((each.node, each.wave) for each in branches)
        varying = [each for each in branches if self.roles.outline.lanes_interact and self.roles.varies(each.node)]
        for site, event in (*repeats(branches), *last_lanes(varying, self.roles.shader.abi.wave_size)):
            by_site[site].append(event)
        events = {site: some for site, some in by_site.items() if self._open.get(site, True)}
        sample = {
            site: some[:: -(-len(some) // _SAMPLED)] if site.kind != "branch" else some for site, some in events.items()
        }
        for site, met in cases_met(self.roles.settings, sample, self.roles.shader.abi.wave_size):
            self._cases[site] = range(len(met)) if site.again is None else [site.again]
            self._open.setdefault(site, set(self._cases[site]))
            seen = self._occurrences[site, trial.recipe.is_scrambled]
            if not trial.has_failed or all(each.trial.has_failed for each in seen):
                seen.append(Occurrence(trial, trace, self.random.choice(events[site][:4])))
            counts = trial.is_comparable and (trial.recipe.is_scrambled or site.kind in _REACHING)
            counts &= site.again is None or trial.is_evidence
            for case in [each for each in self._open[site] if met[each] and counts]:
                self._cut_short[site, case] += trial.is_prefix
                if trial.is_prefix and site.kind == "branch" and self._cut_short[site, case] < _CUT_SHORT:
                    continue
                self._open[site].remove(case)
                self.gained += 1
                self._sides.add((site.node, case))
            for is_scrambled in () if self._open[site] else (False, True):
                self._occurrences.pop((site, is_scrambled), None)
        self._priorities = {}
        self.attempt([CoverageGoal(site, case) for site, cases in self._open.items() for case in cases], 0)

    def reopen(self) -> None:
        """A case that one run has met may have shown nothing there. A finished site waits for a run to come by."""
        self._open = {site: set(self._cases[site]) for site, cases in self._open.items() if cases}
        self.attempts.clear()
        self._cut_short.clear()

    def attempt(self, goals: Iterable[CoverageGoal], count: float) -> None:
        for goal in goals:
            self.attempts[goal] += count
            self._priorities[goal] = self.worth(goal) * _DECAY ** self.attempts[goal] * self.random.uniform(0.8, 1.2)

    def next_goal(self) -> CoverageGoal | None:
        goal = max(self._priorities, key=self._priorities.__getitem__, default=None)
        return goal if goal and self._priorities[goal] > _LEAST_PRIORITY else None

    def is_urgent(self, goal: CoverageGoal) -> bool:
        """Whether it may well lead to code that no run has reached."""
        return self._priorities[goal] > _URGENT

    def occurrence(self, goal: CoverageGoal, at_hand: Collection[Trace]) -> Occurrence:
        """A first attempt takes a cheap one. New code is sought among plain numbers, with which loops are short."""
        plain, scrambled = (list(self._occurrences[goal.site, each]) for each in (False, True))
        preferred = scrambled if goal.site.kind not in _REACHING else [] if self.attempts[goal] > 1 else plain
        sound = ([each for each in some if not each.trial.has_failed] for some in (preferred, plain + scrambled))
        every = next(filter(None, sound), plain + scrambled)
        if self.attempts[goal] < 1:
            every = [each for each in every if not each.trial.recipe.is_frozen] or every
        if self.attempts[goal]:
            return self.random.choice(every)
        return min(reversed(every), key=lambda each: (each.trial.steps + 2000) / (1 + (each.trace in at_hand)))

    def targets(self, path: LanePath) -> list[Target]:
        """The open goals on a path that its inputs bear on."""
        found, seen = [], Counter[Site]()
        for event in path.events:
            if event.live >> path.lane & 1 and (kind := self._kinds.get(event.node)):
                site = site_of(event, kind)
                seen[site] += 1
                if seen[site] <= 2:
                    found += [(event, CoverageGoal(site, case)) for case in self._open.get(site, ())]
        found = [each for each in found if self._priorities[each[1]] > _LEAST_PRIORITY]
        if len(found) > _MAX_TARGETS:
            start = self.random.randrange(len(found))
            found = (found[start:] + found)[:_MAX_TARGETS]
        every = [path.target(goal, event, self.worth(goal), must_show=True) for event, goal in found]
        return [each for each in every if each.holds.inputs]

    def worth(self, goal: CoverageGoal) -> float:
        is_new = goal.site.kind == "branch" and (goal.site.node, goal.case) not in self._sides
        if goal.site.again is not None or (goal.site.is_last_lane and not is_new):
            return _AGAIN
        return _NEW_SIDE / (1 + goal.site.iteration) if is_new else _WORTH.get(goal.site.kind, 1.5)
