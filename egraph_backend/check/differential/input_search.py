"""Searches for inputs on which a shader ends, does not race, and would show a wrong instruction.

It starts from a few recipes that give all counts and sizes one value. From there it runs the changes that a forecast
expects to meet goals that few runs have met. As a forecast does not see everything, it also changes at random the
inputs that are to blame for a run's rejection, or for a branch never taken. Budgets count steps: a seed has one
outcome.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import cycle
from random import Random

import numpy as np
from attrs import define, evolve, field

from ...interpret.run import Interpreter
from ...launch.dispatch import Dispatch
from ...nir.cfg import ControlFlow, control_flow
from ...nir.shader import Alu, Block, instructions
from .forecast import Forecast, Goal, forecast
from .inputs import FLOAT_STYLES, Inputs, Pattern, Recipe
from .proposals import NUMBERS, Proposals, propose
from .roles import POINTER, Input, Roles
from .trials import Trial, run_trial

Runs = Iterator[tuple[Trial, Dispatch]]

_SCALES = (4, 64, 1, 16, 256, 2, 0)
_TRIAL_COST = 300  # in steps: what it takes to set up a run
_FLOAT_COST = 4  # more than another instruction, for what a compiler may do to its result
_PATIENCE = 1.75  # how many runs of full length may reach nothing new
_MAX_RUNS = 18  # of full length, in all
_GENERATIONS, _FITTEST = 4, 24
_MAX_STALLS = 5  # after so many evolutions in vain, the missing blocks may well be dead
_PICKS = 3  # from one forecast
_WORTH_A_RUN = 0.5  # a goal that no run has met is worth 1
_BLOCK_WORTH = 30
_SMALL_BUFFER = 208


@define(eq=False)
class InputSearch:
    interpreter: Interpreter
    seed: int = 0
    effort: float = 1
    trials: list[Trial] = field(factory=list, init=False)
    flow: ControlFlow = field(init=False)
    roles: Roles = field(init=False)
    _random: Random = field(init=False)
    _styles: Iterator[str] = field(factory=lambda: cycle(FLOAT_STYLES), init=False)
    _waves: int = field(init=False)
    _max_steps: int = field(init=False)
    _step_cost: float = field(init=False)
    _spent: int = field(default=0, init=False)
    _visits: Counter[Block] = field(factory=Counter, init=False)
    _reached: set[Block | int] = field(factory=set, init=False)  # blocks, and the lines of observable stores
    _met: dict[Goal, float] = field(factory=lambda: defaultdict(float), init=False)  # an attempt counts for a part
    _blame: Counter[Input] = field(factory=Counter, init=False)
    _stalls: int = field(default=0, init=False)
    _loaded: set[Input] = field(factory=set, init=False)  # in any forecast. Changes to others would only pile up.
    _compared: list[int] = field(factory=list, init=False)

    def __attrs_post_init__(self) -> None:
        shader = self.interpreter.shader
        self.flow, self.roles, self._random = control_flow(shader.body), Roles(shader), Random(self.seed)
        self._waves = -(-math.prod(shader.workgroup_size) // shader.abi.wave_size)
        every = list(instructions(shader.body))
        self._max_steps = math.ceil(self.effort) * (8000 + self._waves * (2500 + 3 * len(every)))
        floats = sum(isinstance(each, Alu) and each.opcode.startswith("f") for each in every)
        self._step_cost = 1 + _FLOAT_COST * floats / max(len(every), 1)

    def runs(self) -> Runs:
        """Every run that is not rejected, as it is made. There may be none."""
        for scale in _SCALES:
            yield from self._try(Recipe(self._random.getrandbits(32), scale))
            if sum(each.observed > 0 for each in self.trials) >= (2 if self.effort >= 1 else 1):
                break
        yield from self._explore()
        yield from self._vary_data()

    def obstacle(self) -> str:
        """The most frequent cause for rejecting a run."""
        return Counter(each.rejection.cause for each in self.trials if each.rejection).most_common(1)[0][0]

    def _explore(self) -> Runs:
        """It goes on for longer while it still gets somewhere, and the more of the shader is missing."""
        unit, start, idle = min(self.effort, 1) * self._max_steps, self._spent, 0
        progress = start
        while self._spent < start + _MAX_RUNS * unit:
            has_observed, missing = any(each.observed for each in self.trials), self.flow.reachable - self._reached
            is_complete = has_observed and not missing
            patience = _PATIENCE + 8 * len(missing) / len(self.flow.reachable) * (self._stalls <= _MAX_STALLS)
            patience *= min(self.effort, 1) if is_complete else 1
            if has_observed and (self._spent > progress + patience * unit or (is_complete and idle > 2)):
                return
            parent, reached, count = self._parent(), len(self._reached), len(self.trials)
            if self._random.random() < (0.3 if parent.rejection else 1 if is_complete else 0.7 / (1 + idle)):
                yield from self._follow_forecast(parent)
                idle = idle + 1 if len(self.trials) == count else 0
            else:
                yield from self._try(self._changed(parent), parent)
            if len(self._reached) > reached:
                progress, idle = self._spent, 0

    def _try(self, recipe: Recipe, parent: Trial | None = None, style: str = "") -> Runs:
        """Each run gets data of its own. One that takes far longer than the run it comes from is seldom worth it."""
        recipe = evolve(recipe, data_seed=self._random.getrandbits(32), floats=style or self._style())
        steps = 2 * parent.steps + self._max_steps // 3 if parent and parent.observed else self._max_steps
        trial, dispatch = run_trial(self.interpreter, self.roles, recipe, min(steps, self._max_steps))
        self.trials.append(trial)
        self._spent += round(trial.steps * self._step_cost) + _TRIAL_COST
        self._visits.update(trial.blocks.keys())
        if not trial.rejection:
            self._reached.update(trial.blocks, trial.observable)
            for block in trial.blocks:
                self._met[Goal(block)] += 1 if trial.observed else 0.3
            yield trial, dispatch

    def _style(self) -> str:
        """Each in turn, but those with which most runs were rejected get fewer turns."""
        while True:
            style = next(self._styles)
            rejected = [bool(each.rejection) for each in self.trials if each.recipe.floats == style]
            if self._random.random() >= (sum(rejected) / (len(rejected) + 0.5)) ** 2:
                return style

    def _parent(self) -> Trial:
        """The best of a few, where a block counts for more the fewer trials have reached it."""
        visits = self._visits

        def merit(trial: Trial) -> float:
            novelty = sum((1 if block in self._reached else 3) / visits[block] for block in trial.blocks)
            return novelty * (3 if trial.observed else 1) / (1 + 2 * trial.steps / self._max_steps)

        return max(self._random.choices(self.trials, k=3 + len(self.trials) // 4), key=merit)

    def _evolve(self, parent: Trial) -> tuple[Proposals, Forecast]:
        """A branch may need several inputs changed at once. So while no candidate reaches a new block, those are
        crossed that meet goals which few others meet."""
        random, inputs = np.random.default_rng(self._random.getrandbits(32)), Inputs(self.roles, parent.recipe)
        weights = {
            each: (0.05 if self.roles.inputs[each] & POINTER else 1) / (1 + self._blame[each])
            for each in self.roles.steering_inputs
            if each.kind != "load" or each in self._loaded or not self._loaded
        }
        proposals = propose(inputs, weights, self.roles.compared + self._compared, random)
        for generations_left in reversed(range(1 if self._stalls > _MAX_STALLS else _GENERATIONS)):
            estimate = forecast(inputs, proposals.values, random)
            self._compared = list(dict.fromkeys(estimate.compared))
            self._loaded |= estimate.loaded
            self._spent += _TRIAL_COST + 2 * estimate.work
            blocks = {goal.block for goal in estimate.goals}
            if any(self._met[Goal(each)] < 0.5 for each in blocks) or self._reached >= self.flow.reachable:
                self._stalls = 0 if blocks - self._reached else self._stalls
                break
            if not generations_left:
                self._stalls += 1
                break
            hits = estimate.hits.astype(np.float32)
            fitness = (hits.sum(axis=1) + 1) ** -0.5 @ hits
            fresh = propose(inputs, weights, self.roles.compared + self._compared, random)
            proposals = proposals.crossed(fitness.argsort()[-_FITTEST:], fresh, random)
        return proposals, estimate

    def _follow_forecast(self, parent: Trial) -> Runs:
        proposals, estimate = self._evolve(parent)
        steps = estimate.steps * self._waves
        appeal = (steps <= max(self._max_steps / 2, steps[0] if parent.observed else 0)) / (
            1 + 3 * steps / self._max_steps
        )
        appeal *= np.where(estimate.faults & ~estimate.faults[0], 0.2, 1) * np.where(estimate.stores, 1, 0.2)
        worth = np.array([1 if each.line or each.case else _BLOCK_WORTH for each in estimate.goals])
        hits, budget = estimate.hits.astype(np.float32), self._spent + self._max_steps // 2
        for _ in range(_PICKS):
            gain = (worth * 0.2 ** np.array([self._met[each] for each in estimate.goals])).astype(np.float32) @ hits
            # Goals that were met still count: what a run computes is seen only if the rest of it is alive.
            best = int(((gain + 0.02 * (worth.astype(np.float32) @ hits)) * appeal * (gain >= _WORTH_A_RUN)).argmax())
            if gain[best] < _WORTH_A_RUN or not appeal[best] or self._spent > budget:
                return
            appeal[best] = 0
            yield from self._try_changes(parent, proposals.patterns(best))
            trial = self.trials[-1]
            for row in estimate.hits[:, best].nonzero()[0].tolist():
                goal = estimate.goals[row]
                self._met[goal] += (
                    1 if trial.observed and goal.block in trial.blocks and goal != Goal(goal.block) else 0.3
                )

    def _try_changes(self, parent: Trial, changes: dict[Input, Pattern]) -> Runs:
        """If the run is rejected, it is tried once more without those that are to blame."""
        yield from self._try(parent.recipe.with_patterns(changes), parent)
        if (rejection := self.trials[-1].rejection) and not parent.rejection:
            blamed = {each for site in rejection.sites for each in self.roles.causes(site)}
            self._blame.update(each for each in changes if each in blamed)
            if (rest := {each: changes[each] for each in changes if each not in blamed}) and rest != changes:
                yield from self._try(parent.recipe.with_patterns(rest), parent)

    def _changed(self, parent: Trial) -> Recipe:
        random, recipe = self._random, parent.recipe
        missed = [
            block
            for block, before in self.flow.predecessors.items()
            if block not in parent.blocks and any(each in parent.blocks for each in before)
        ]
        sites = (
            parent.rejection.sites
            if parent.rejection
            else [each for each in missed if each not in self._reached] or missed
        )
        suspects = (self.roles.causes(random.choice(sites)) if sites else []) or list(self.roles.inputs)
        if not suspects or random.random() < 0.15:
            return evolve(recipe, seed=random.getrandbits(32))
        kept = [each for each in suspects if not self.roles.inputs[each] & POINTER or random.random() < 0.2]
        suspects = kept or suspects
        if random.random() < 0.25:
            pattern = self._pattern()
            changes = {each: pattern for each in suspects if each.kind != "group" and random.random() < 0.7}
        else:
            changes = {each: self._pattern() for each in random.choices(suspects, k=random.randint(1, 2))}
        return recipe.with_patterns(changes)

    def _pattern(self) -> Pattern:
        random, compared = self._random, self.roles.compared
        number = random.choice(compared) + random.randint(0, 1) if compared and random.random() < 0.3 else None
        kind = random.choice(("same",) * 6 + ("below", "below", "rising", "edges"))
        return Pattern(kind, random.choice(NUMBERS) if number is None else number)

    def _vary_data(self) -> Runs:
        """The fullest run again, with what the search avoids: edge cases of floats, buffers that are too
        small, and lanes that disagree."""
        best = max(
            self.trials, key=lambda each: len(each.blocks) * math.log1p(each.observed) / (each.steps + 2000) ** 0.2
        )
        if not best.observed:
            return
        recipe, floats = best.recipe, [each for each in self.roles.inputs if self.roles.float_size(each)]
        loaded = [each for each, role in self.roles.inputs.items() if each in self.roles.varying and not role & POINTER]
        yield from self._try(evolve(recipe, buffer_size=_SMALL_BUFFER), best, "short")
        for pattern in (Pattern("edges"), Pattern("below", 8)) if loaded else ():
            yield from self._try(recipe.with_patterns(dict.fromkeys(loaded, pattern)), best)
        recipe = evolve(recipe, patterns={each: one for each, one in recipe.patterns.items() if each not in floats})
        budget = self._spent + min(self.effort, 1) * self._max_steps / 2
        for style in ("edges", *FLOAT_STYLES * 2) if floats else ("",) * 4:
            yield from self._try(evolve(recipe, seed=self._random.getrandbits(32)), best, style)
            if self._spent > budget:
                return
