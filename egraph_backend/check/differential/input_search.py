"""Searches for inputs on which a shader ends, does not race, and would show a wrong instruction.

It starts from a few recipes that give all counts and sizes one value. From there it is concolic: it takes a goal that
no run has covered and a lane that came by its site, solves for inputs on which the lane meets it, and runs those.
Budgets count steps, so a seed has one outcome.
"""

from collections import Counter, defaultdict
from random import Random

import numpy as np
from attrs import define, field

from ...interpret.run import Interpreter
from ...interpret.state import Mask
from ...nir.shader import Block, If, Intrinsic, blocks
from .coverage import OpenGoals
from .goals import CoverageGoal
from .inputs import Recipe
from .paths import LanePath, Target
from .recipes import SCALES, Recipes
from .roles import Roles
from .runner import Runner, Runs
from .solving import Changes, PathSolver
from .symbolic import Symbolic
from .trace import Event, Trace
from .trials import Trial

_PATIENCE, _PATIENCE_PER_INSTRUCTION = 12_000, 20  # the steps that may pass without a new block
_MOST_UNSEEN = 1200  # instructions that count for that though no run has reached them
_REWARD = 1000  # more steps, for each goal that is covered
_MAX_WORK = 400_000
_REPAIRS = 3
_FOCUS = 100  # the worth of the goal that a run is made for
_SHARES = (0, 0, 0, 0, 0.5, 0.5, 0.9, 0.97)  # of the other lanes, that get the values which were found for one


@define(eq=False)
class InputSearch:
    interpreter: Interpreter
    seed: int = 0
    effort: float = 1
    exact: bool = True
    runs_helpers: bool | None = None
    roles: Roles = field(init=False)
    runner: Runner = field(init=False)
    _recipes: Recipes = field(init=False)
    _coverage: OpenGoals = field(init=False)
    _solver: PathSolver = field(init=False)
    _random: Random = field(init=False)
    _path_work: float = field(default=0, init=False)
    _failures: Counter[Trial | None] = field(factory=Counter, init=False)  # of the runs that come from each
    _reached: set[Block | int] = field(factory=set, init=False)  # blocks, and the lines of observable stores
    _trace: Trace = field(init=False)  # of the last trial
    _paths: dict[tuple[Trace, int, int], LanePath] = field(factory=dict, init=False)  # the last few, by wave and lane

    def __attrs_post_init__(self) -> None:
        self.roles, self._random = Roles(self.interpreter.shader, self.runs_helpers), Random(self.seed)
        self.runner = Runner(self.interpreter, self.roles, self.effort)
        self._recipes = Recipes(self.runner, self._random, self._reached)
        self._coverage = OpenGoals(self.roles, self._random)
        self._solver = PathSolver(np.random.default_rng(self.seed), self.effort, has_exact_floats=self.exact)

    @property
    def trials(self) -> list[Trial]:
        return self.runner.trials

    def runs(self) -> Runs:
        """Every run that can be compared, as it is made. There may be none."""
        for scale in SCALES:  # the next one is far cheaper than a repair
            yield from self._try_and_repair(self._recipes.plain(scale), repairs=0)
            if self.runner.is_in_long_loop(self.trials[-1]):
                yield from self.runner.long_runs(self.trials[-1].recipe)
                if self._has_observed:
                    return
            wants_second = scale == SCALES[0] and self.effort >= 1 and self._spent < self._patience / 4
            if (self._has_observed and not wants_second) or self._spent > 8 * self._patience:
                break
        yield from self._explore()
        if (best := self._recipes.fullest()).observed:
            yield from self._vary_data(best)

    @property
    def _has_observed(self) -> bool:
        return self.runner.has_observed

    @property
    def _patience(self) -> float:
        seen = sum(len(each.instructions) for each in self._reached if isinstance(each, Block))
        counted = min(self.runner.size, seen + _MOST_UNSEEN)
        return self.effort * (_PATIENCE + _PATIENCE_PER_INSTRUCTION * counted)

    @property
    def _overtime(self) -> int:
        """In units of patience: for as long as a store has shown nothing."""
        return 16 if not self._has_observed else 4 if self.roles.stores - self._reached else 0

    @property
    def _spent(self) -> float:
        return self.runner.work + self._path_work + self._solver.work

    def _explore(self) -> Runs:
        """New blocks and covered goals buy more time."""
        deadline = self._spent + self._patience
        while self._spent < max(self.effort, 0.25) * _MAX_WORK:
            if self._spent > deadline + self._overtime * self._patience:
                return
            reached, gained = len(self._reached), self._coverage.gained
            goal = self._coverage.next_goal()
            if goal and self._random.random() < (0.97 if self._has_observed else 0.8):
                yield from self._pursue(goal)
            elif goal or not self._has_observed or self.roles.flow.reachable - self._reached:
                parent = self._recipes.parent()
                yield from self._try_and_repair(self._recipes.changed(parent), parent)
            else:
                return
            deadline += self.effort * _REWARD * (self._coverage.gained - gained)
            furthest = self._spent + self._patience
            deadline = furthest if len(self._reached) > reached else min(deadline, furthest)

    def _vary_data(self, best: Trial) -> Runs:
        for recipe, style in self._recipes.extremes(best):
            yield from self._try(recipe, best, style)
        budget = self._spent + min(self.effort, 1) * self.runner.max_steps / 2
        for recipe, style in self._recipes.with_other_floats(best):
            yield from self._try(recipe, best, style)
            if self._spent > budget:
                return

    def _try(self, recipe: Recipe, parent: Trial | None = None, style: str = "") -> Runs:
        run, self._trace = self.runner.run(self._recipes.with_fresh_data(recipe, style), parent)
        self._failures[parent] += run.trial.has_failed
        self._coverage.add(run.trial, self._trace)
        if run.trial.is_comparable:
            self._reached.update(self._trace.shown_blocks, run.trial.observable)
            yield run

    def _try_and_repair(self, recipe: Recipe, parent: Trial | None = None, repairs: int = _REPAIRS) -> Runs:
        """A run that is rejected after it reached new blocks is tried again, with the cause removed if possible."""
        known = set(self._reached)
        yield from self._try(recipe, parent)
        for attempt in range(repairs):
            trial = self.trials[-1]
            is_known = trial.blocks.keys() <= (self._reached if attempt else known)
            if not trial.has_failed or (is_known and (self._has_observed or attempt)):
                break
            yield from self._try(self._repaired(trial, self._trace) or self._recipes.changed(trial), parent)
        if not self.trials[-1].has_failed:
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
            self._path_work += len(path.values) + len(trace.events) / 100
        self._paths = dict([*self._paths.items(), (key, path)][-16:])
        return path

    def _pursue(self, goal: CoverageGoal) -> Runs:
        """A first attempt keeps the whole path, and takes other goals along. Later ones ask for less."""
        coverage, is_first = self._coverage, self._coverage.attempts[goal] < 1
        trial, trace, event = coverage.occurrence(goal, {each for each, _, _ in self._paths})
        if trial.has_failed and self._failures[trial] >= _REPAIRS and self._has_observed:  # its heirs keep its flaw
            coverage.attempt([goal], 1)
            return
        path = self._path(trial, trace, event, prefers_known=is_first)
        must_show = is_first or self._random.random() < 0.6
        focus = path.target(goal, event, coverage.worth(goal), must_show=must_show)
        self._path_work += 10
        coverage.attempt([goal], 1 if focus.holds.inputs else 0.5)
        if focus.holds.value and trial.has_failed:  # it was met, but in vain
            yield from self._try(self._repaired(trial, trace) or self._recipes.changed(trial), trial)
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
        self._path_work += len(path.values) - visits + 2 * len(targets)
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
        self.runner.unrepaired += 1
        return None


def _exit_side(branch: If) -> bool | None:
    """The value of the condition that leads straight to a break, if any."""
    for value, side in ((True, branch.then), (False, branch.otherwise)):
        if any(each.jump == "break" for each in blocks(side[-1:])):
            return value
    return None
