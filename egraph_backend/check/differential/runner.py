"""Runs the recipes of a search: decides with which waves and for how long, and keeps count of the cost."""

import math
from collections import Counter
from collections.abc import Iterator

from attrs import define, evolve, field

from ...interpret.run import Interpreter
from ...nir.shader import Alu, Block, Texture, instructions
from ...nir.stages import Stage
from .inputs import FILLERS, FLOAT_STYLES, Recipe
from .races import Race
from .roles import Roles
from .trace import Trace
from .trials import Run, Trial, run_trial

Runs = Iterator[Run]

# In steps: what it takes to set up a run, to find what a compiler may do to a float, and to sample a texture.
_TRIAL_COST, _FLOAT_COST, _TEXTURE_COST = 300, 4, 80
_LONGEST_TRACED, _LONGEST = 130_000, 1_000_000  # runs, in steps
_EXTENSIONS, _LONGEST_EXTENDED = 3, 25_000  # for one loop; and the steps of a run that may still get more
_RACE_CREDIT = 2  # how often a run may be repeated in vain, to see whether its race matters


@define(eq=False)
class Runner:
    interpreter: Interpreter
    roles: Roles
    effort: float
    trials: list[Trial] = field(factory=list, init=False)
    work: float = field(default=0, init=False)  # in steps
    has_observed: bool = field(default=False, init=False)  # whether some store has shown something
    unrepaired: int = field(default=0, init=False)  # runs that were too long, and that no solution shortened
    # For each block, a wave's fewest visits in a run that came by and ended. Some loops have a fixed number of rounds.
    unavoidable: dict[Block, int] = field(factory=dict, init=False)
    size: int = field(init=False)  # in instructions
    waves: int = field(init=False)
    max_steps: int = field(init=False)
    _wave_steps: int = field(init=False)  # what one wave may take
    _extra_cost: float = field(init=False)  # of a step, on average
    _race_credit: float = field(default=_RACE_CREDIT, init=False)
    _has_evidence: bool = field(default=False, init=False)  # as `has_observed`, but without an assumption
    _extensions: Counter[Block] = field(factory=Counter, init=False)
    _has_run_long: bool = field(default=False, init=False)

    def __attrs_post_init__(self) -> None:
        shader = self.roles.shader
        every = list(instructions(shader.body))
        self.size, self.waves = len(every), -(-math.prod(shader.workgroup_size) // shader.abi.wave_size)
        self._wave_steps = math.ceil(self.effort) * (2500 + 3 * self.size)
        if shader.stage is not Stage.COMPUTE:  # no wave is ever left out
            self.waves = 1
        self.max_steps = math.ceil(self.effort) * 8000 + self.waves * self._wave_steps
        floats = sum(isinstance(each, Alu) and each.opcode.startswith("f") for each in every)
        textures = sum(isinstance(each, Texture) for each in every)
        self._extra_cost = (_FLOAT_COST * floats + _TEXTURE_COST * textures) / max(self.size, 1)

    def run(self, recipe: Recipe, parent: Trial | None) -> tuple[Run, Trace]:
        if self.waves == 1 or not (self._has_evidence or recipe.is_frozen):  # only all waves show whether they race
            recipe = evolve(recipe, waves=None)
        steps = self._steps(recipe, parent)
        run, trace = self._counted(recipe, steps)
        race = run.trial.race
        will_do = race and race.is_benign and self._has_evidence
        if race and race.loads and not (will_do or run.trial.is_prefix) and self._race_credit > 0:
            again = self._counted(recipe, steps, race)
            if again[0].trial.observed:
                (run, trace), self._race_credit = again, min(self._race_credit + 1, _RACE_CREDIT)
            else:
                self._race_credit -= 1 if self.has_observed else 0.25
        if self.has_observed and self.can_freeze and run.trial.race and not run.trial.is_comparable:
            run, trace = self._counted(evolve(recipe, is_frozen=True), steps)
        self._add(run.trial)
        return run, trace

    @property
    def can_freeze(self) -> bool:
        return self.roles.shader.stage is Stage.COMPUTE

    def keeps_running_out(self, trial: Trial) -> bool:
        """Of steps, in a loop that no run has got through."""
        alike = [each for each in self.trials if each.is_prefix and each.hottest is trial.hottest]
        return trial.is_prefix and not trial.has_faulted and trial.hottest not in self.unavoidable and len(alike) > 1

    def may_extend(self, trial: Trial) -> bool:
        """Whether a run that was too long is to get more steps."""
        self._extensions[trial.hottest] += 1
        return self._extensions[trial.hottest] <= _EXTENSIONS and trial.cost < self.effort * _LONGEST_EXTENDED

    def is_in_long_loop(self, trial: Trial) -> bool:
        """Whether the steps ran out in a loop that no input can shorten, and there is nothing else to go by."""
        if self.has_observed or self._has_run_long or not trial.rejection or trial.rejection.kind != "steps":
            return False
        loop = self.roles.flow.loop_of[trial.hottest]
        return loop is not None and loop.has_break and not self.roles.causes(loop)

    def long_runs(self, recipe: Recipe) -> Runs:
        self._has_run_long, budget = True, int(self.effort * min(self.effort, 1) * _LONGEST)
        for at, style in enumerate(FLOAT_STYLES[:3]):
            recipe = evolve(recipe, data_seed=recipe.data_seed + at, floats=style)
            run, _ = run_trial(self.interpreter, self.roles, recipe, budget, is_traced=False)
            self._add(run.trial)
            if run.trial.is_comparable:
                yield run
            budget -= run.trial.cost
            if run.trial.cost > budget or (self.has_observed and run.trial.cost > self.effort * _LONGEST / 50):
                return

    def variations(self, trial: Trial) -> Runs:
        """Whole workgroups on the same path with other data, to confirm a suspicion. They leave the search alone."""
        recipe, steps = (
            evolve(trial.recipe, waves=None, is_frozen=False),
            2 * self._cost_of(trial, None) + self.max_steps,
        )
        plain = recipe.without([each for each in self.roles.inputs if each in self.roles.varying])
        recipes = [evolve(recipe, data_seed=at, floats=each) for at, each in enumerate(("short", "powers"))]
        for each in (recipe, *recipes, *(evolve(plain, filler=each) for each in FILLERS)):
            if (run := run_trial(self.interpreter, self.roles, each, steps)[0]).trial.is_comparable:
                yield run

    def obstacle(self) -> str:
        """The most frequent cause for rejecting a run, if any was."""
        flawed = (each for each in self.trials if each.rejection or each.race)
        causes = Counter(each.rejection.cause if each.rejection else str(each.race) for each in flawed)
        return max(causes, key=causes.__getitem__, default="")

    def _steps(self, recipe: Recipe, parent: Trial | None) -> int:
        """A run that takes far longer than the one it comes from is seldom worth it."""
        if parent and parent.is_prefix and parent.recipe.loads is recipe.loads:  # the same again
            return 4 * self._cost_of(parent, recipe.waves)
        if not self.has_observed and not recipe.is_frozen:  # the shader may just take long
            usual = self.max_steps // 2
            return max(usual, min(usual << min(self.unrepaired + len(self.trials) // 12, 3), _LONGEST_TRACED))
        inherited = self._cost_of(parent, recipe.waves) if parent and not parent.is_prefix else 0
        costs = (self._cost_of(each, recipe.waves) for each in self.trials if each.observed)
        inherited = max(inherited, min(costs, default=0))
        return (3 * inherited + self._count(recipe.waves) * self._wave_steps) // 2

    def _counted(self, recipe: Recipe, steps: int, known: Race | None = None) -> tuple[Run, Trace]:
        run, trace = run_trial(self.interpreter, self.roles, recipe, steps, known, unavoidable=self.unavoidable)
        work = run.trial.cost + run.trial.steps * self._extra_cost + _TRIAL_COST
        self.work += work if run.trial.is_comparable else 0.7 * work
        return run, trace

    def _add(self, trial: Trial) -> None:
        self.trials.append(trial)
        for block, count in () if trial.is_prefix else trial.blocks.items():
            self.unavoidable[block] = min(
                self.unavoidable.get(block, count), -(-count // self._count(trial.recipe.waves))
            )
        self.has_observed |= trial.observed > 0
        self._has_evidence |= trial.observed > 0 and not trial.assumption

    def _cost_of(self, trial: Trial, waves: frozenset[int] | None) -> int:
        """If it were run with these."""
        return trial.cost * self._count(waves) // self._count(trial.recipe.waves)

    def _count(self, waves: frozenset[int] | None) -> int:
        return len(waves) if waves else self.waves
