"""Which goals are still open, how often each was tried, and where recent runs came by their sites."""

from collections import Counter, defaultdict, deque
from collections.abc import Collection, Iterable
from random import Random
from typing import NamedTuple

from attrs import define, field

from ...nir.shader import instructions
from .goals import CoverageGoal, Site, cases_met, kind_of, site_of
from .paths import LanePath, Target
from .roles import Roles
from .trace import Event, Trace
from .trials import Trial

# Others have 1.5.
_WORTH = {"branch": 3, "discard": 60, "access": 6, "select": 3, "logic": 2, "bit": 2, "arithmetic": 1.4}
_NEW_SIDE = 60  # the worth of a side of a branch that was taken in no iteration
_DECAY = 0.4  # of a goal's priority, with each attempt
_LEAST_PRIORITY = 0.2
_SAMPLED, _REMEMBERED = 12, 6  # executions of one site: in a run, and over runs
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
    _kinds: dict[object, str] = field(init=False)
    _open: dict[Site, set[int]] = field(factory=dict, init=False)  # the cases, for each site that a run has come by
    _sides: set[tuple[object, int]] = field(factory=set, init=False)  # of branches, that were covered
    _priorities: dict[CoverageGoal, float] = field(factory=dict, init=False)
    _occurrences: dict[Site, deque[Occurrence]] = field(factory=dict, init=False)

    def __attrs_post_init__(self) -> None:
        nodes = [*instructions(self.roles.shader.body), *self.roles.flow.branches.values()]
        self._kinds = {each: kind for each in nodes if (kind := kind_of(each))}

    def add(self, trial: Trial, trace: Trace) -> None:
        by_site = defaultdict(list)
        for event in trace.events:
            if (kind := self._kinds.get(event.node)) and (event.live or kind in ("access", "branch", "discard")):
                by_site[site_of(event, kind)].append(event)
        events = {site: some for site, some in by_site.items() if self._open.get(site, True)}
        sample = {
            site: some[:: -(-len(some) // _SAMPLED)] if site.kind != "branch" else some for site, some in events.items()
        }
        for site, met in cases_met(self.roles.settings, sample, self.roles.shader.abi.wave_size):
            if site not in self._open:
                self._open[site], self._occurrences[site] = set(range(len(met))), deque(maxlen=_REMEMBERED)
            if not trial.has_failed or all(each.trial.has_failed for each in self._occurrences[site]):
                self._occurrences[site].append(Occurrence(trial, trace, self.random.choice(events[site][:4])))
            for case in [each for each in self._open[site] if met[each] and trial.is_comparable]:
                self._open[site].remove(case)
                self.gained += 0.25 if site.kind == "arithmetic" else 1
                self._sides.add((site.node, case))
            if not self._open[site]:
                self._occurrences[site].clear()
        self._priorities = {}
        self.attempt([CoverageGoal(site, case) for site, cases in self._open.items() for case in cases], 0)

    def attempt(self, goals: Iterable[CoverageGoal], count: float) -> None:
        for goal in goals:
            self.attempts[goal] += count
            self._priorities[goal] = self.worth(goal) * _DECAY ** self.attempts[goal] * self.random.uniform(0.8, 1.2)

    def next_goal(self) -> CoverageGoal | None:
        goal = max(self._priorities, key=self._priorities.__getitem__, default=None)
        return goal if goal and self._priorities[goal] > _LEAST_PRIORITY else None

    def occurrence(self, goal: CoverageGoal, at_hand: Collection[Trace]) -> Occurrence:
        """A first attempt takes a cheap one."""
        seen = self._occurrences[goal.site]
        every = [each for each in seen if not each.trial.has_failed] or list(seen)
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
        return _NEW_SIDE / (1 + goal.site.iteration) if is_new else _WORTH.get(goal.site.kind, 1.5)
