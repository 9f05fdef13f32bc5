"""Searches for inputs on which a shader ends, does not race, stores something, and reaches many blocks.

It starts from a few recipes that give all counts and sizes one value. From there it changes only the inputs that are to
blame: for a run's flaw, or for a branch that was never taken. Budgets count steps, so a seed gives one outcome.
"""

import math
from collections import Counter
from collections.abc import Iterator
from random import Random

from attrs import define, evolve, field

from ..launch.dispatch import Dispatch
from ..nir.flow import ControlFlow, control_flow
from ..nir.interpret.run import Interpreter
from ..nir.shader import Block, instructions
from .inputs import Pattern, Recipe
from .roles import Input, Role, Roles
from .trials import Trial, run_trial

_SCALES = (4, 64, 1, 16, 256, 2, 0)
_NUMBERS = (0, 0, 1, 1, 1, 2, 3, 4, 5, 8, 16, 32, 37, 64, 100, 128, 256, 512, 1024, 2048, 4096, 10_000, 65536)
_TRIAL_COST = 400  # in steps: what it takes to set up a run
_PATIENCE = 5  # how many runs of full length may bring nothing new
_MAX_PATIENCES = 5
_ENOUGH_BYTES = 128
_POINTER = Role.LOW | Role.HIGH
_MAX_CHOSEN = 5
_SMALL_BUFFER = 208


@define(eq=False)
class Search:
    interpreter: Interpreter
    seed: int = 0
    effort: float = 1
    trials: list[Trial] = field(factory=list, init=False)
    flow: ControlFlow = field(init=False)
    _roles: Roles = field(init=False)
    _random: Random = field(init=False)
    _max_steps: int = field(init=False)
    _visits: Counter[Block] = field(factory=Counter, init=False)
    _most_stored: int = field(default=0, init=False)
    _spent: int = field(default=0, init=False)
    _reached: set[Block] = field(factory=set, init=False)  # by the trials that are fit

    def __attrs_post_init__(self) -> None:
        shader = self.interpreter.shader
        self.flow, self._roles, self._random = control_flow(shader.body), Roles(shader), Random(self.seed)
        waves = -(-math.prod(shader.workgroup_size) // shader.abi.wave_size)
        self._max_steps = math.ceil(self.effort) * (
            8000 + waves * (2500 + 3 * sum(1 for _ in instructions(shader.body)))
        )

    def runs(self) -> Iterator[tuple[Trial, Dispatch]]:
        """Runs that are fit, and together reach every block that was reached. There may be none."""
        self._explore()
        left = set(self._reached)
        fit = [each for each in self.trials if _is_fit(each)]
        for count in range(_MAX_CHOSEN * math.ceil(self.effort)):
            if not left:
                break
            best = max(fit, key=lambda each: (len(left.intersection(each.blocks)), each.stored))
            left.difference_update(best.blocks)
            yield run_trial(self.interpreter, self._roles, best.recipe, self._max_steps)
            if not count:
                yield from self._bolder(best)
                widest = max(fit, key=lambda each: each.stored)
                if best.stored < _ENOUGH_BYTES and best.stored < widest.stored:
                    left.difference_update(widest.blocks)
                    yield run_trial(self.interpreter, self._roles, widest.recipe, self._max_steps)

    def obstacle(self) -> str:
        """What most often kept a run from being fit."""
        causes = Counter(each.flaw.cause if each.flaw else "nothing defined was stored" for each in self.trials)
        return causes.most_common(1)[0][0]

    def _explore(self) -> None:
        for scale, floats in zip(_SCALES, ("ordinary", "simple") * len(_SCALES), strict=False):
            self._try(Recipe(self._random.getrandbits(32), scale, floats))
            if self._is_satisfied():
                return
        patience = _PATIENCE * min(self.effort, 1) * self._max_steps
        limit = self._spent + _MAX_PATIENCES * patience
        deadline = self._spent + patience if self._reached else limit
        while self._spent < deadline and not self._is_satisfied():
            before = len(self._reached), self._most_stored
            self._try(self._changed(self._parent()))
            if (len(self._reached), self._most_stored) != before:
                deadline = min(self._spent + patience, limit)

    def _is_satisfied(self) -> bool:
        return self._reached == self.flow.reachable and self._most_stored == _ENOUGH_BYTES

    def _try(self, recipe: Recipe) -> None:
        trial, _ = run_trial(self.interpreter, self._roles, recipe, self._max_steps)
        self.trials.append(trial)
        self._spent += trial.steps + _TRIAL_COST
        if _is_fit(trial):
            self._reached.update(trial.blocks)
            self._most_stored = max(self._most_stored, min(trial.stored, _ENOUGH_BYTES))
        self._visits.update(trial.blocks.keys())

    def _parent(self) -> Trial:
        """The best of a few, where a block counts for more the fewer trials have reached it."""
        visits = self._visits

        def merit(trial: Trial) -> float:
            novelty = sum((1 if block in self._reached else 3) / visits[block] for block in trial.blocks)
            return novelty * (1 if trial.flaw else 2) / (1 + trial.steps / self._max_steps)

        return max(self._random.choices(self.trials, k=4), key=merit)

    def _changed(self, parent: Trial) -> Recipe:
        random, recipe = self._random, parent.recipe
        missed = [
            block
            for block, before in self.flow.predecessors.items()
            if block not in parent.blocks and any(each in parent.blocks for each in before)
        ]
        sites = parent.flaw.sites if parent.flaw else [each for each in missed if each not in self._reached] or missed
        suspects = (self._roles.causes(random.choice(sites)) if sites else []) or list(self._roles.inputs)
        if not suspects or random.random() < 0.05:
            return evolve(recipe, seed=random.getrandbits(32), floats=random.choice(("ordinary", "simple")))
        suspects = [
            each for each in suspects if not self._roles.inputs[each] & _POINTER or random.random() < 0.2
        ] or suspects
        if random.random() < 0.25:
            pattern = self._pattern()
            return recipe.with_patterns(
                {each: pattern for each in suspects if each.kind != "group" and random.random() < 0.7}
            )
        return recipe.with_patterns(
            {each: self._pattern() for each in random.choices(suspects, k=random.randint(1, 2))}
        )

    def _pattern(self) -> Pattern:
        random, compared = self._random, self._roles.compared
        number = random.choice(compared) + random.randint(0, 1) if compared and random.random() < 0.3 else None
        kind = random.choice(("same",) * 6 + ("below", "below", "rising", "edges"))
        return Pattern(kind, random.choice(_NUMBERS) if number is None else number)

    def _bolder(self, trial: Trial) -> Iterator[tuple[Trial, Dispatch]]:
        """The same path with what the search shies away from: a workgroup other than the first, edge cases of floats,
        buffers that are too small, and lanes that disagree."""
        recipe = trial.recipe
        for ids in ((1, 2, 3), (0, 1, 1), (1, 0, 0)):
            moved = recipe.with_patterns({Input("group", axis): Pattern("same", at) for axis, at in enumerate(ids)})
            if _is_fit(run_trial(self.interpreter, self._roles, moved, self._max_steps)[0]):
                recipe = moved
                break
        loaded = [each for each, role in self._roles.inputs.items() if each.kind == "load" and not role & _POINTER]
        bolder_ones = [evolve(recipe, floats="edges"), evolve(recipe, seed=recipe.seed + 1, buffer_size=_SMALL_BUFFER)]
        for pattern in (Pattern("edges"), Pattern("below", 8)) if loaded else ():
            bolder_ones.append(recipe.with_patterns(dict.fromkeys(loaded, pattern)))
        for bolder in bolder_ones:
            run = run_trial(self.interpreter, self._roles, bolder, self._max_steps)
            if _is_fit(run[0]):
                yield run


def _is_fit(trial: Trial) -> bool:
    return not trial.flaw and trial.stored > 0
