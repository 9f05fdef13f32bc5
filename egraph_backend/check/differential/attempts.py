"""Turns a recipe into runs that can be compared: with frozen memory or real, and repaired if they are rejected."""

from collections import Counter
from collections.abc import Callable, Sequence

from attrs import define, evolve, field

from ...nir.shader import Block
from .inputs import Recipe
from .recipes import Recipes
from .repairs import Repairs
from .runner import Runner, Runs
from .trace import Trace
from .trials import Trial

_REPAIRS = 3


@define(eq=False)
class Attempts:
    runner: Runner
    recipes: Recipes
    repairs: Repairs
    reached: set[Block | int]  # it adds the blocks, and the lines of observable stores
    observers: Sequence[Callable[[Trial, Trace], None]]
    is_stuck: bool = False  # no run with real memory has shown anything
    _failures: Counter[Trial | None] = field(factory=Counter, init=False)  # of the runs that come from each
    _thawed: set[Block] = field(factory=set, init=False)  # those that were tried without frozen memory
    _shortened: set[Block] = field(factory=set, init=False)  # blocks whose loop a repair has tried to end sooner
    _trace: Trace = field(init=False)  # of the last trial

    def once(self, recipe: Recipe, parent: Trial | None = None, style: str = "") -> Runs:
        if self.is_stuck:
            recipe = evolve(recipe, is_frozen=True, waves=recipe.waves or frozenset([0]))
        yield from self._run(recipe, parent, style)

    def is_hopeless(self, trial: Trial) -> bool:
        """Whether the runs that come from it keep failing."""
        return self._failures[trial] >= _REPAIRS

    def _run(self, recipe: Recipe, parent: Trial | None, style: str = "") -> Runs:
        run, self._trace = self.runner.run(self.recipes.with_fresh_data(recipe, style), parent)
        self._failures[parent] += run.trial.has_failed
        for add in self.observers:
            add(run.trial, self._trace)
        if run.trial.is_comparable:
            self.reached.update(self._trace.shown_blocks, () if run.trial.recipe.is_frozen else run.trial.observable)
            yield run
        # New code is to be seen with real memory too, where the order of its accesses matters.
        is_new = not self._thawed.issuperset(run.trial.blocks) and run.trial.is_evidence
        self._thawed.update(run.trial.blocks if is_new else ())
        if is_new and recipe.is_frozen:
            yield from self._run(evolve(run.trial.recipe, is_frozen=False), run.trial, run.trial.recipe.floats)

    def with_repairs(self, recipe: Recipe, parent: Trial | None = None, repairs: int = _REPAIRS) -> Runs:
        """A run that is rejected after it reached new blocks is tried again, with the cause removed if possible."""
        known = set(self.reached)
        yield from self.once(recipe, parent)
        for attempt in range(repairs):
            trial = self.runner.trials[-1]
            is_known = trial.blocks.keys() <= (self.reached if attempt else known)
            is_stubborn = trial.has_failed and trial.hottest in self._shortened and self.runner.keeps_running_out(trial)
            if is_stubborn and self.runner.may_extend(trial):
                yield from self.once(trial.recipe, trial)
                continue
            if not trial.has_failed or (is_known and (self.runner.has_observed or attempt)):
                break
            recipe = self.repaired(trial, self._trace)
            yield from self.once(recipe, trial if recipe is trial.recipe else parent)
        if not (trial := self.runner.trials[-1]).has_failed:
            for each in self.repairs.right_checksums(trial, self._trace):
                yield from self.once(each, trial)

    def repaired(self, trial: Trial, trace: Trace) -> Recipe:
        kind, recipe = trial.rejection and trial.rejection.kind, None
        if kind == "fault":
            recipe = self.repairs.valid_access(trial, trace)
        elif kind == "steps":
            recipe = self.repairs.shorter_loop(trial, trace)
            self._shortened.add(trial.hottest)
            self.runner.unrepaired += recipe is None
            if not recipe and self.runner.may_extend(trial):
                return trial.recipe
        return recipe or self.recipes.changed(trial)
