"""Builds miters from the runs of a search, and turns their counterexamples into more runs."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
from attrs import define, evolve, field

from ..differential.dispatches import emulator_steps
from ..differential.input_search import InputSearch
from ..differential.inputs import Recipe
from ..differential.paths import LanePath
from ..differential.planting import planted
from ..differential.roles import Roles
from ..differential.runner import Runs
from ..differential.solving import Changes
from ..differential.trace import Trace
from ..differential.trials import Run, Trial, run_trial
from .claims import Site
from .lanes import LaneChooser
from .miter import Miter
from .queries import Queries
from .search import Search
from .shadow import follow

# In steps of a run that take as long: the budget for miters, that for running counterexamples, and for one of those.
_WORK, _WORK_PER_INSTRUCTION, _MOST_WORK = 20_000, 100, 300_000
_CONFIRMING, _LONG_RUN = 200_000, 40_000
_HORIZON = 6000  # events of a lane
_GENERATIONS = 4
_ATTEMPTS = 3  # counterexamples that are run for one site


@define(eq=False)
class MiterRuns:
    search: InputSearch
    code: bytes
    _roles: Roles = field(init=False)
    _work: float = field(default=0, init=False)
    _confirming: float = field(default=0, init=False)
    _attempts: Counter[Site] = field(factory=Counter, init=False)

    def __attrs_post_init__(self) -> None:
        self._roles = self.search.roles.with_all_steering()

    def runs(self) -> Runs:
        """After the search has made its own."""
        effort, trials = self.search.effort, [each for each in self.search.trials if each.is_comparable]
        size = sum(len(block.instructions) for block in {block for each in trials for block in each.blocks})
        budget = effort * min(_WORK + _WORK_PER_INSTRUCTION * size, _MOST_WORK)
        random = np.random.default_rng(self.search.seed)
        chooser = LaneChooser([each for each in trials if each.cost < budget], self.search.runner.waves, random)
        queries = Queries(budget / 3)
        while self._work < budget and self._may_confirm and (chosen := chooser.next_wave()):
            for miter in self._miters(*chosen, chooser):
                search = Search(miter, random)
                for changes, sites in search.counterexamples(_GENERATIONS, queries):
                    if self._may_confirm and min(self._attempts[each] for each in sites) < _ATTEMPTS:
                        self._attempts.update(sites)
                        yield from self._confirmations(miter.path, changes, sites, chosen[0])
                self._work += search.miter.work
                if self._work > budget:
                    return

    @property
    def _may_confirm(self) -> bool:
        return self._confirming < self.search.effort * _CONFIRMING

    def _miters(self, trial: Trial, wave: int, chooser: LaneChooser) -> Iterator[Miter]:
        """The run is repeated with only one wave, and with all its inputs recorded."""
        run, trace = self._run(evolve(trial.recipe, waves=frozenset([wave])), min(trial.cost, _LONG_RUN) + 1000)
        paths = [LanePath(trace, run.trial.recipe, wave, each, _HORIZON) for each in chooser.lanes(trace, wave)]
        is_whole = not run.trial.is_prefix and all(len(each.events) <= _HORIZON for each in paths)
        twin = evolve(run.dispatch, max_steps=emulator_steps(run.dispatch, self.code) if is_whole else _HORIZON)
        every = follow(paths, twin, self.code)
        self._work += 300 + run.trial.cost + sum(len(each.values) + 2 * twin.steps for each in paths)
        for path, claims in zip(paths, every, strict=False):
            if is_whole:
                claims.reach(len(trace.events))
            if untried := [each for each in claims.made if self._attempts[each.site] < _ATTEMPTS]:
                yield Miter(path, untried, self.search.interpreter.arithmetic)

    def _confirmations(self, path: LanePath, changes: Changes, sites: set[Site], parent: Trial) -> Runs:
        """If other lanes race on the new inputs, memory is frozen. If they fault or loop, they get the same values."""
        values = {each: changes.get(each, each.value) for each in path.graph.inputs}
        size = self._roles.shader.abi.wave_size
        recipe = evolve(path.recipe, planted=planted(path, changes))
        alone = path.changed_recipe(recipe, changes, {})
        alike = path.changed_recipe(recipe, values, {each: np.full(size, values[each], np.uint64) for each in values})
        usual = 2 * parent.cost + 3000 + 3 * self.search.runner.size
        # Only few counterexamples to a claim about an access are mistaken.
        long = int(self.search.effort * _LONG_RUN) * (3 if any(each.kind != "branch" for each in sites) else 1)
        for recipe, steps in ((alone, usual), (alike, max(usual, long))):
            runs = [self._run(recipe, steps)[0]]
            if runs[0].trial.race and not runs[0].trial.race.is_benign and self.search.runner.can_freeze:
                runs.append(self._run(evolve(recipe, is_frozen=True), steps)[0])
            self._confirming += sum(1000 + 2 * each.trial.cost for each in runs)
            yield from (each for each in runs if each.trial.is_comparable)
            if runs[-1].trial.is_evidence:
                return

    def _run(self, recipe: Recipe, steps: int) -> tuple[Run, Trace]:
        return run_trial(self.search.interpreter, self._roles, recipe, steps)
