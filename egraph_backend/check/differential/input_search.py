"""Searches for inputs on which a shader ends, does not race, and would show a wrong instruction.

It starts from a few recipes that give all counts and sizes one value. From there it is concolic: it takes a goal that
no run has covered and a lane that came by its site, solves for inputs on which the lane meets it, and runs those.
Budgets count steps, so a seed has one outcome.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import cycle
from random import Random

import numpy as np
from attrs import define, evolve, field

from ...interpret.run import Interpreter
from ...interpret.state import Mask
from ...launch.dispatch import Dispatch
from ...nir.shader import Alu, Block, If, Intrinsic, blocks, instructions
from .coverage import OpenGoals
from .goals import CoverageGoal
from .inputs import FLOAT_STYLES, Pattern, Recipe
from .paths import LanePath, Target
from .roles import POINTER, Roles
from .solving import NUMBERS, Changes, PathSolver
from .symbolic import Symbolic
from .trace import Event, Trace
from .trials import Trial, run_trial

Runs = Iterator[tuple[Trial, Dispatch]]

_SCALES = (4, 64, 1, 16, 256, 2, 0)
# In steps: what it takes to set up a run, and to find what a compiler may do to a float.
_TRIAL_COST, _FLOAT_COST = 300, 4
_PATIENCE, _PATIENCE_PER_INSTRUCTION = 25_000, 40  # the steps that may pass without a new block
_REWARD = 1000  # more steps, for each goal that is covered
_MAX_WORK = 650_000
_REPAIRS = 3
_FOCUS = 100  # the worth of the goal that a run is made for
_SHARES = (0, 0, 0, 0, 0.5, 0.5, 0.9, 0.97)  # of the other lanes, that get the values which were found for one
_SMALL_BUFFER = 208


@define(eq=False)
class InputSearch:
    interpreter: Interpreter
    seed: int = 0
    effort: float = 1
    trials: list[Trial] = field(factory=list, init=False)
    roles: Roles = field(init=False)
    _coverage: OpenGoals = field(init=False)
    _solver: PathSolver = field(init=False)
    _random: Random = field(init=False)
    _styles: Iterator[str] = field(factory=lambda: cycle(FLOAT_STYLES), init=False)
    _max_steps: int = field(init=False)
    _float_cost: float = field(init=False)
    _run_work: float = field(default=0, init=False)
    _unrepaired: int = field(default=0, init=False)  # runs that were too long, and that no solution shortened
    _reached: set[Block | int] = field(factory=set, init=False)  # blocks, and the lines of observable stores
    _trace: Trace = field(init=False)  # of the last trial
    _paths: dict[tuple[Trace, int, int], LanePath] = field(factory=dict, init=False)  # the last few, by wave and lane

    def __attrs_post_init__(self) -> None:
        shader = self.interpreter.shader
        self.roles, self._random = Roles(shader), Random(self.seed)
        self._coverage, self._solver = OpenGoals(self.roles, self._random), PathSolver(np.random.default_rng(self.seed))
        waves, every = -(-math.prod(shader.workgroup_size) // shader.abi.wave_size), list(instructions(shader.body))
        self._max_steps = math.ceil(self.effort) * (8000 + waves * (2500 + 3 * len(every)))
        floats = sum(isinstance(each, Alu) and each.opcode.startswith("f") for each in every)
        self._float_cost = _FLOAT_COST * floats / max(len(every), 1)

    def runs(self) -> Runs:
        """Every run that can be compared, as it is made. There may be none."""
        for scale in _SCALES:
            yield from self._try_and_repair(Recipe(self._random.getrandbits(32), scale))
            if sum(each.observed > 0 for each in self.trials) >= (2 if self.effort >= 1 else 1):
                break
            if self._spent > self._patience * (1 if self._has_observed else 4):
                break
        yield from self._explore()
        yield from self._vary_data()

    def obstacle(self) -> str:
        """The most frequent cause for rejecting a run."""
        return Counter(each.rejection.cause for each in self.trials if each.rejection).most_common(1)[0][0]

    @property
    def _has_observed(self) -> bool:
        return any(each.observed for each in self.trials)

    @property
    def _patience(self) -> float:
        seen = sum(len(each.instructions) for each in self._reached if isinstance(each, Block))
        return self.effort * (_PATIENCE + _PATIENCE_PER_INSTRUCTION * seen)

    @property
    def _spent(self) -> float:
        return self._run_work + self._solver.work

    def _explore(self) -> Runs:
        """New blocks and covered goals buy more time. So does having observed nothing."""
        deadline = self._spent + self._patience
        while self._spent < max(self.effort, 0.25) * _MAX_WORK:
            if self._spent > deadline + (0 if self._has_observed else 8 * self._patience):
                return
            reached, gained = len(self._reached), self._coverage.gained
            goal = self._coverage.next_goal()
            if goal and self._random.random() < (0.97 if self._has_observed else 0.8):
                yield from self._pursue(goal)
            elif goal or not self._has_observed or self.roles.flow.reachable - self._reached:
                parent = self._parent()
                yield from self._try_and_repair(self._changed(parent), parent)
            else:
                return
            deadline += self.effort * _REWARD * (self._coverage.gained - gained)
            deadline = max(deadline, self._spent + self._patience) if len(self._reached) > reached else deadline

    def _try(self, recipe: Recipe, parent: Trial | None = None, style: str = "") -> Runs:
        """Each run gets data of its own. One that takes far longer than the run it comes from is seldom worth it."""
        recipe = evolve(recipe, data_seed=self._random.getrandbits(32), floats=style or self._style())
        steps = self._max_steps // 2
        if not self._has_observed:  # the shader may just take long
            steps <<= min(self._unrepaired + len(self.trials) // 12, 3)
        elif parent and not parent.is_prefix:
            steps = parent.cost + min(parent.cost, self._max_steps) + self._max_steps // 4
        trial, dispatch, self._trace = run_trial(self.interpreter, self.roles, recipe, steps)
        self.trials.append(trial)
        work = trial.cost + trial.steps * self._float_cost + _TRIAL_COST
        self._run_work += work if trial.is_comparable else 0.7 * work
        self._coverage.add(trial, self._trace)
        if trial.is_comparable:
            self._reached.update(self._trace.shown_blocks, trial.observable)
            yield trial, dispatch

    def _try_and_repair(self, recipe: Recipe, parent: Trial | None = None) -> Runs:
        """A run that is rejected after it reached new blocks is tried again, with the cause removed if possible."""
        known = set(self._reached)
        yield from self._try(recipe, parent)
        for attempt in range(_REPAIRS):
            trial = self.trials[-1]
            is_known = trial.blocks.keys() <= (self._reached if attempt else known)
            if not trial.rejection or (is_known and (self._has_observed or attempt)):
                break
            yield from self._try(self._repaired(trial, self._trace) or self._changed(trial), parent)
        if not self.trials[-1].rejection:
            yield from self._satisfy_checksums(self.trials[-1], self._trace)

    def _satisfy_checksums(self, trial: Trial, trace: Trace) -> Runs:
        tests = {each.node: each for each in trace.events if each.node in self.roles.checksums and each.live}
        for event in list(tests.values())[-2:]:
            path = self._path(trial, trace, event, prefers_known=True)
            is_equal = path.cases(event, "equality")[0]
            if not is_equal.value and (recipe := self._solved(path, event, is_equal, worth=2)):
                yield from self._try(recipe, trial)

    def _path(self, trial: Trial, trace: Trace, event: Event, *, prefers_known: bool) -> LanePath:
        """The first lane is often special."""
        lanes = [each for each in range(event.mask.bit_length()) if (event.live or event.mask) >> each & 1]
        known = [each for each in lanes if prefers_known and (trace, event.wave, each) in self._paths]
        key = trace, event.wave, self._random.choice(known or self._random.choice([lanes[:1], lanes]))
        path = self._paths.pop(key, None)
        if not path:
            path = LanePath(trace, trial.recipe, *key[1:])
            self._run_work += len(path.values) + len(trace.events) / 100
        self._paths = dict([*self._paths.items(), (key, path)][-16:])
        return path

    def _pursue(self, goal: CoverageGoal) -> Runs:
        """A first attempt keeps the whole path, and takes other goals along. Later ones ask for less."""
        coverage, is_first = self._coverage, self._coverage.attempts[goal] < 1
        trial, trace, event = coverage.occurrence(goal, {each for each, _, _ in self._paths})
        path = self._path(trial, trace, event, prefers_known=is_first)
        focus = path.target(goal, event, coverage.worth(goal))
        self._run_work += 10
        coverage.attempt([goal], 1 if focus.holds.inputs else 0.5)
        if focus.holds.value and trial.rejection:  # it was met, but in vain
            yield from self._try(self._repaired(trial, trace) or self._changed(trial))
        elif not focus.holds.inputs:
            return
        elif goal.site.kind == "arithmetic":  # these are many, and only worth trying all at once
            yield from self._run_improved(trial, path, self._targets(path, 0.7), {})
        elif not is_first and self._random.random() < 0.6:
            if changes := self._solver.reach(path, focus, path.essential_constraints(event)):
                yield from self._try_and_repair(path.changed_recipe(changes), trial)
        elif (changes := self._solver.reach(path, focus, path.constraints)) is not None:
            others = [each for each in self._targets(path, 0.1) if each.goal != goal] if is_first else []
            yield from self._run_improved(trial, path, [focus._replace(worth=_FOCUS), *others], changes)

    def _targets(self, path: LanePath, attempt: float) -> list[Target]:
        visits, targets = len(path.values), self._coverage.targets(path)
        self._run_work += len(path.values) - visits + 2 * len(targets)
        goals = dict.fromkeys(each.goal for each in targets)
        self._coverage.attempt([each for each in goals if each and each.site.kind == "arithmetic"], attempt)
        return targets

    def _run_improved(self, parent: Trial, path: LanePath, targets: list[Target], changes: Changes) -> Runs:
        if (improved := self._solver.improve(path, targets, changes)) is not None:
            others = self._some_lanes(self._random.choice(_SHARES))
            yield from self._try_and_repair(path.changed_recipe(improved, others), parent)

    def _solved(
        self, path: LanePath, event: Event, holds: Symbolic, worth: float = 10, share: float = 0
    ) -> Recipe | None:
        constraints = [each for each in path.constraints if each.kind != "aliasing"]
        changes = self._solver.reach(path, Target(None, event.time, holds, worth), constraints)
        return path.changed_recipe(changes, self._some_lanes(share)) if changes else None

    def _some_lanes(self, share: float) -> Mask:
        return self._solver.random.random(self.roles.shader.abi.wave_size) < share

    def _repaired(self, trial: Trial, trace: Trace) -> Recipe | None:
        """Solves for a faulty access to be valid, or for a loop to be left after a few iterations."""
        kind, last = trial.rejection and trial.rejection.kind, trace.events[-1] if trace.events else None
        if kind == "fault" and last and isinstance(last.node, Intrinsic) and last.node.info.space:
            for _ in range(3):
                path = self._path(trial, trace, last, prefers_known=False)
                if not (holds := path.is_valid(last)).value:
                    return self._solved(path, last, holds)
        if kind != "steps":
            return None
        exits: dict[If, list[Event]] = defaultdict(list)
        for event in trace.events:
            if isinstance(event.node, If) and _exit_side(event.node) is not None:
                exits[event.node].append(event)
        for events in sorted(exits.values(), key=lambda some: -some[-1].iteration * self._random.random())[:4]:
            longest = max(range(len(events)), key=lambda at: events[at].iteration)
            event = events[max(longest - max(events[longest].iteration - self._random.randint(1, 3), 0), 0)]
            assert isinstance(event.node, If)
            path = self._path(trial, trace, events[longest], prefers_known=False)
            holds = path.cases(event, "branch")[bool(_exit_side(event.node))]
            if recipe := self._solved(path, event, holds, share=0.9):  # the other lanes must leave it too
                return recipe
        self._unrepaired += 1
        return None

    def _style(self) -> str:
        """Each in turn, but those with which most runs were rejected get fewer turns."""
        while True:
            style = next(self._styles)
            rejected = [bool(each.rejection) for each in self.trials if each.recipe.floats == style]
            if self._random.random() >= (sum(rejected) / (len(rejected) + 0.5)) ** 2:
                return style

    def _parent(self) -> Trial:
        """The best of a few."""

        def merit(trial: Trial) -> float:
            blocks = sum(1 if block in self._reached else 3 for block in trial.blocks)
            return blocks * (3 if trial.observed else 1) / (1 + 2 * trial.steps / self._max_steps)

        return max(self._random.choices(self.trials, k=4), key=merit)

    def _changed(self, parent: Trial) -> Recipe:
        """Gives random patterns to inputs that are to blame for a rejection, or for a branch not taken."""
        random, recipe = self._random, parent.recipe
        missed = [
            block
            for block, before in self.roles.flow.predecessors.items()
            if block not in parent.blocks and any(each in parent.blocks for each in before)
        ]
        unreached = [each for each in missed if each not in self._reached]
        sites = parent.rejection.sites if parent.rejection else unreached or missed
        suspects = (self.roles.causes(random.choice(sites)) if sites else []) or list(self.roles.inputs)
        if not suspects or random.random() < 0.15:
            return evolve(recipe.without(suspects), seed=random.getrandbits(32), scale=random.choice(_SCALES))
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
        recipe = recipe.without(floats)
        budget = self._spent + min(self.effort, 1) * self._max_steps / 2
        for style in ("edges", *FLOAT_STYLES * 2) if floats else ("",) * 4:
            yield from self._try(evolve(recipe, seed=self._random.getrandbits(32)), best, style)
            if self._spent > budget:
                return


def _exit_side(branch: If) -> bool | None:
    """The value of the condition that leads straight to a break, if any."""
    for value, side in ((True, branch.then), (False, branch.otherwise)):
        if any(each.jump == "break" for each in blocks(side[-1:])):
            return value
    return None
