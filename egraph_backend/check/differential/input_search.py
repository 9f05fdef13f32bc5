"""Searches for inputs on which a shader ends, and would show a wrong instruction.

It starts from a few recipes that give all counts and sizes one value. From there it is concolic: it takes a goal that
no run has covered and a lane that came by its site, solves for inputs on which the lane meets it, and runs those. New
branches come first; then the paths that it knows get other numbers. It does so in two rounds. Budgets count steps, so
a seed has one outcome.
"""

from itertools import takewhile
from random import Random

import numpy as np
from attrs import define, evolve, field

from ...interpret.run import Interpreter
from ...nir.shader import Block
from .attempts import Attempts
from .coverage import OpenGoals
from .dead_results import DeadResults
from .goals import CoverageGoal
from .paths import LanePath, RecentPaths, Target
from .planting import planted
from .recipes import SCALES, Recipes
from .repairs import Repairs
from .roles import Roles
from .runner import Runner, Runs
from .scrambling import BATCH, Scrambler
from .solving import Changes, PathSolver
from .trials import Trial

_PATIENCE, _PATIENCE_PER_INSTRUCTION = 10_000, 16  # the steps that may pass without a new block
_MOST_UNSEEN = 1200  # instructions that count for that though no run has reached them
_REWARD = 700  # more steps, for each goal that is covered
_MAX_WORK, _EXPLORING = 400_000, 3  # and how many times that may be spent while new blocks keep coming
_SCRAMBLING, _MOST_SCRAMBLED = 0.45, 42  # its share of the work, and the runs
_FOCUS = 100  # the worth of the goal that a run is made for
_TURN = 3  # and that of a branch between a dead result and its use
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
    _dead: DeadResults = field(init=False)
    _paths: RecentPaths = field(init=False)
    _solver: PathSolver = field(init=False)
    _attempts: Attempts = field(init=False)
    _scrambler: Scrambler = field(init=False)
    _random: Random = field(init=False)
    _scrambles: int = field(default=0, init=False)
    _reached: set[Block | int] = field(factory=set, init=False)  # blocks, and the lines of observable stores

    def __attrs_post_init__(self) -> None:
        self.roles, self._random = Roles(self.interpreter.shader, self.runs_helpers, self.exact), Random(self.seed)
        self.runner = Runner(self.interpreter, self.roles, self.effort)
        self._recipes = Recipes(self.runner, self._random, self._reached, self.exact)
        self._coverage, self._paths = OpenGoals(self.roles, self._random), RecentPaths(self._random)
        self._solver = PathSolver(np.random.default_rng(self.seed), self.effort, has_exact_floats=self.exact)
        self._scrambler, self._dead = Scrambler(self.roles, self._solver.random), DeadResults(self.roles, self._random)
        repairs = Repairs(self._paths, self._solver, self._random)
        observers = self._coverage.add, self._scrambler.add, self._dead.add
        self._attempts = Attempts(self.runner, self._recipes, repairs, self._reached, observers)

    @property
    def trials(self) -> list[Trial]:
        return self.runner.trials

    def runs(self) -> Runs:
        """Every run that can be compared, as it is made. There may be none."""
        for scale in SCALES:  # the next one is far cheaper than a repair
            yield from self._attempts.with_repairs(self._recipes.plain(scale), repairs=0)
            if self.runner.is_in_long_loop(self.trials[-1]):
                yield from self.runner.long_runs(self.trials[-1].recipe)
                if self._has_observed and self.trials[-1].cost > self._patience * 2:
                    return
            wants_second = scale == SCALES[0] and self.effort >= 1 and self._spent < self._patience / 4
            if (self._has_observed and not wants_second) or self._spent > 8 * self._patience:
                break
        yield from self._find_evidence()
        if self.runner.can_freeze and (self.roles.outline.waves_interact or not self._has_observed):
            yield from self._attempts.with_repairs(self._recipes.frozen())
        self._attempts.is_stuck = not self._has_observed and self.runner.can_freeze
        yield from self._round()
        if self.effort >= 1 and self._can_explore:
            yield from self._start_afresh()
            yield from self._round()

    def _start_afresh(self) -> Runs:
        """Which faults a round shows is partly luck. The next has all goals again, and other recipes to build on."""
        self._coverage.reopen()
        self._dead.reopen()
        self._scrambles = 0
        yield from self._attempts.with_repairs(self._recipes.plain(self._random.choice(SCALES[:5])), repairs=0)
        for recipe in self._recipes.with_unlike_lanes(self._recipes.plain(SCALES[1])):
            yield from self._attempts.with_repairs(recipe, repairs=0)

    def _round(self) -> Runs:
        if real := self._recipes.fullest(has_real_memory=True):
            for recipe in self._recipes.with_unlike_lanes(real.recipe):
                yield from self._attempts.with_repairs(recipe, real, repairs=0)
        if self._can_explore:
            yield from self._explore()
            yield from self._revive()
        if best := self._recipes.fullest():
            end = self._spent + self._max_work
            for recipe, style in takewhile(lambda _: self._spent < end, self._recipes.extremes(best)):
                yield from self._attempts.once(recipe, best, style)

    @property
    def _has_observed(self) -> bool:
        return self.runner.has_observed

    @property
    def _can_explore(self) -> bool:
        """With real memory, or else with frozen."""
        return self._has_observed or self._attempts.is_stuck

    @property
    def _patience(self) -> float:
        seen = sum(len(each.instructions) for each in self._reached if isinstance(each, Block))
        counted = min(self.runner.size, seen + _MOST_UNSEEN)
        return self.effort * (_PATIENCE + _PATIENCE_PER_INSTRUCTION * counted)

    @property
    def _spent(self) -> float:
        return self.runner.work + self._paths.work + self._solver.work + self._scrambler.work

    @property
    def _max_work(self) -> float:
        return max(self.effort, 0.25) * _MAX_WORK

    def _find_evidence(self) -> Runs:
        """Until some store shows something."""
        limit = min(self._max_work, self._spent + 24 * self._patience)
        while not self._has_observed and self._spent < limit:
            goal = self._coverage.next_goal()
            yield from self._pursue(goal) if goal and self._random.random() < 0.8 else self._guess()

    def _explore(self) -> Runs:
        """New blocks and covered goals buy more time, and so does a store that has shown nothing yet."""
        start, deadline, scrambling = self._spent, self._spent + self._patience, 0.0
        budget = max(self._max_work - start, 0.8 * self._max_work)
        end = start + budget
        while self._spent < end:
            before, reached, gained, goal = self._spent, len(self._reached), self._coverage.gained, None
            if before < deadline + 4 * self._patience * bool(self.roles.outline.stores - self._reached):
                goal = self._coverage.next_goal()
            is_urgent = goal and self._coverage.is_urgent(goal) and before < end - 0.3 * budget
            owed = _SCRAMBLING * min(max(before - start, 0 if goal else 3 * self._patience), budget / 2) - scrambling
            if owed >= 0 and not is_urgent and self._scrambles < self.effort * _MOST_SCRAMBLED:
                yield from self._scramble()
                scrambling, deadline = scrambling + self._spent - before, deadline + self._spent - before
            elif goal and self._random.random() < 0.97:
                yield from self._pursue(goal)
            elif goal or (before < deadline and self.roles.flow.reachable - self._reached):
                yield from self._guess()
            else:
                return
            deadline += self.effort * _REWARD * (self._coverage.gained - gained)
            furthest = self._spent + self._patience
            deadline = min(deadline, furthest)
            if len(self._reached) > reached:
                deadline = furthest
                end = min(max(end, self._spent + 0.7 * budget), start + _EXPLORING * self._max_work)

    def _revive(self) -> Runs:
        """Leads dead results to their uses, and gives those that have come alive other numbers."""
        end, known = self._spent + min(4 * self._patience, self._max_work / 3), self._dead.live_count
        while self._spent < end and (turn := self._dead.next_turn()):
            path = self._paths.of(turn.trial.recipe, turn.trace, turn.branch.wave, turn.lanes)
            target = Target(None, turn.branch.time, path.cases(turn.branch, "branch")[turn.side], _TURN)
            self._paths.work += len(turn.trace.events) / 20
            changes = self._solver.reach(path, target, path.constraints)
            if changes := changes or self._solver.reach(path, target, path.essential_constraints(turn.branch)):
                yield from self._try_changes(path, changes, self._random.choice(_SHARES), turn.trial)
            if self._dead.live_count > known:
                yield from self._scramble()
                known = self._dead.live_count

    def _guess(self) -> Runs:
        parent = self._recipes.parent()
        yield from self._attempts.with_repairs(self._recipes.changed(parent), parent)

    def _scramble(self) -> Runs:
        self._scrambles += BATCH
        if visit := self._scrambler.next_visit():
            path = self._paths.of(visit.trial.recipe, visit.trace, visit.wave, visit.lanes)
            for turn, recipe in enumerate(self._scrambler.recipes(path, visit.result)):
                yield from self._attempts.once(self._recipes.loosened(recipe, turn), visit.trial)

    def _pursue(self, goal: CoverageGoal) -> Runs:
        """A first attempt keeps the whole path, and takes other goals along. Later ones ask for less."""
        coverage, is_first = self._coverage, self._coverage.attempts[goal] < 1
        trial, trace, event = coverage.occurrence(goal, self._paths.traces)
        if trial.has_failed and self._attempts.is_hopeless(trial) and self._has_observed:  # its heirs keep its flaw
            coverage.attempt([goal], 1)
            return
        path = self._paths.of(trial.recipe, trace, *event.place, prefers_known=is_first)
        must_show = is_first or self._random.random() < 0.6
        focus, visits = path.target(goal, event, coverage.worth(goal), must_show=must_show), len(path.values)
        self._paths.work += 10
        coverage.attempt([goal], 1 if focus.holds.inputs else 0.5)
        if focus.holds.value and trial.has_failed:  # it was met, but in vain
            yield from self._attempts.once(self._attempts.repaired(trial, trace), trial)
        elif not focus.holds.inputs:  # it may depend on which wave runs
            absent = [each for each in range(self.runner.waves) if (event.node, each) not in coverage.waves_at]
            if absent and coverage.worth(goal) > _TURN and self.roles.varies(event.node):
                wave = absent[0 if coverage.attempts[goal] < 1 else -1]
                yield from self._attempts.once(trial.recipe.in_wave(event.wave, wave), trial)
        elif not is_first and self._random.random() < 0.6:
            if changes := self._solver.reach(path, focus, path.essential_constraints(event)):
                yield from self._try_changes(path, changes, 0, trial)
        elif (changes := self._solver.reach(path, focus, path.constraints)) is not None:
            others = [each for each in coverage.targets(path) if each.goal != goal] if is_first else []
            self._paths.work += len(path.values) - visits + 2 * len(others)
            if (changes := self._solver.improve(path, [focus._replace(worth=_FOCUS), *others], changes)) is not None:
                yield from self._try_changes(path, changes, self._random.choice(_SHARES), trial)

    def _try_changes(self, path: LanePath, changes: Changes, share: float, parent: Trial) -> Runs:
        recipe = evolve(path.shared_recipe(changes, share, self._solver.random), planted=planted(path, changes))
        self._paths.work += 3 * len(recipe.planted)
        yield from self._attempts.with_repairs(recipe, parent)
