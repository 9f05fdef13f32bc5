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
from ...nir.shader import Alu, Block, If, Intrinsic, blocks, instructions
from .coverage import OpenGoals
from .goals import CoverageGoal
from .inputs import FLOAT_STYLES, Pattern, Recipe
from .mutator import NUMBERS
from .paths import LanePath, Target
from .races import Race
from .roles import POINTER, Role, Roles
from .solving import Changes, PathSolver
from .symbolic import Symbolic
from .trace import Event, Trace
from .trials import Run, Trial, run_trial

Runs = Iterator[Run]

_SCALES = (4, 64, 1, 16, 256, 2, 0)
# In steps: what it takes to set up a run, and to find what a compiler may do to a float.
_TRIAL_COST, _FLOAT_COST = 300, 4
_PATIENCE, _PATIENCE_PER_INSTRUCTION = 12_000, 20  # the steps that may pass without a new block
_MOST_UNSEEN = 1200  # instructions that count for that though no run has reached them
_REWARD = 1000  # more steps, for each goal that is covered
_MAX_WORK = 400_000
_REPAIRS = 3
_RACE_CREDIT = 2  # how often a run may be repeated in vain, to see whether its race matters
_FOCUS = 100  # the worth of the goal that a run is made for
_SHARES = (0, 0, 0, 0, 0.5, 0.5, 0.9, 0.97)  # of the other lanes, that get the values which were found for one
_SMALL_BUFFER = 208
_FILLERS = (0xBC, 0x41)  # as floats of any size these are ordinary numbers
_LONG_RUN = 1_000_000  # steps


@define(eq=False)
class InputSearch:
    interpreter: Interpreter
    seed: int = 0
    effort: float = 1
    exact: bool = True
    trials: list[Trial] = field(factory=list, init=False)
    roles: Roles = field(init=False)
    _coverage: OpenGoals = field(init=False)
    _solver: PathSolver = field(init=False)
    _random: Random = field(init=False)
    _styles: Iterator[str] = field(factory=lambda: cycle(FLOAT_STYLES), init=False)
    _size: int = field(init=False)  # in instructions
    _waves: int = field(init=False)
    _wave_steps: int = field(init=False)  # what a wave may take
    _float_cost: float = field(init=False)
    _run_work: float = field(default=0, init=False)
    _unrepaired: int = field(default=0, init=False)  # runs that were too long, and that no solution shortened
    _failures: Counter[Trial | None] = field(factory=Counter, init=False)  # of the runs that come from each
    _race_credit: float = field(default=_RACE_CREDIT, init=False)
    _has_run_long: bool = field(default=False, init=False)
    _reached: set[Block | int] = field(factory=set, init=False)  # blocks, and the lines of observable stores
    _trace: Trace = field(init=False)  # of the last trial
    _paths: dict[tuple[Trace, int, int], LanePath] = field(factory=dict, init=False)  # the last few, by wave and lane

    def __attrs_post_init__(self) -> None:
        shader = self.interpreter.shader
        self.roles, self._random = Roles(shader), Random(self.seed)
        self._coverage = OpenGoals(self.roles, self._random)
        self._solver = PathSolver(np.random.default_rng(self.seed), self.effort, has_exact_floats=self.exact)
        every = list(instructions(shader.body))
        self._size, self._waves = len(every), -(-math.prod(shader.workgroup_size) // shader.abi.wave_size)
        self._wave_steps = math.ceil(self.effort) * (2500 + 3 * len(every))
        floats = sum(isinstance(each, Alu) and each.opcode.startswith("f") for each in every)
        self._float_cost = _FLOAT_COST * floats / max(len(every), 1)

    def runs(self) -> Runs:
        """Every run that can be compared, as it is made. There may be none."""
        for scale in _SCALES:  # one of these is far cheaper than a repair
            yield from self._try_and_repair(
                Recipe(self._random.getrandbits(32), scale, waves=self._some_wave()), None, 0
            )
            if self._is_in_long_loop(self.trials[-1]):
                yield from self._long_runs(self.trials[-1].recipe)
                if self._has_observed:
                    return
            if self._has_observed and (scale != _SCALES[0] or self.effort < 1 or self._spent > self._patience / 4):
                break
            if self._spent > self._patience * 8:
                break
        yield from self._explore()
        yield from self._vary_data()

    def variations(self, trial: Trial) -> Runs:
        """Whole workgroups on the same path with other data, to confirm a suspicion. They leave the search alone."""
        recipe, steps = evolve(trial.recipe, waves=None), 2 * self._cost_of(trial, None) + self._max_steps
        data = [each for each in self.roles.inputs if each in self.roles.varying]
        recipes = [evolve(recipe, data_seed=at, floats=each) for at, each in enumerate(("short", "powers"))]
        for each in (recipe, *recipes, *(evolve(recipe.without(data), filler=each) for each in _FILLERS)):
            if (run := run_trial(self.interpreter, self.roles, each, steps)[0]).trial.is_comparable:
                yield run

    def obstacle(self) -> str:
        """The most frequent cause for rejecting a run, if any was."""
        causes = Counter(each.rejection.cause for each in self.trials if each.rejection)
        return max(causes, key=causes.__getitem__, default="")

    @property
    def _max_steps(self) -> int:
        return math.ceil(self.effort) * 8000 + self._waves * self._wave_steps

    def _some_wave(self) -> frozenset[int]:
        return frozenset([self._random.choice([0, self._random.randrange(self._waves)])])

    def _cost_of(self, trial: Trial, waves: frozenset[int] | None) -> int:
        """If it were run with these."""
        return trial.cost * len(waves or range(self._waves)) // len(trial.recipe.waves or range(self._waves))

    def _is_in_long_loop(self, trial: Trial) -> bool:
        """Whether the steps ran out in a loop that no input can shorten."""
        if self._has_observed or self._has_run_long or not trial.rejection or trial.rejection.kind != "steps":
            return False
        loop = self.roles.flow.loop_of[max(trial.blocks, key=trial.blocks.__getitem__)]
        return loop is not None and loop.has_break and not self.roles.causes(loop)

    def _long_runs(self, recipe: Recipe) -> Runs:
        self._has_run_long, budget = True, int(self.effort * min(self.effort, 1) * _LONG_RUN)
        for style in FLOAT_STYLES[:3]:
            recipe = evolve(recipe, data_seed=self._random.getrandbits(32), floats=style)
            run, _ = run_trial(self.interpreter, self.roles, recipe, budget, is_traced=False)
            self.trials.append(run.trial)
            if run.trial.is_comparable:
                yield run
            budget -= run.trial.cost
            if run.trial.cost > budget or (run.trial.observed and run.trial.cost > self._patience):
                return

    @property
    def _has_observed(self) -> bool:
        return any(each.observed for each in self.trials)

    @property
    def _patience(self) -> float:
        seen = sum(len(each.instructions) for each in self._reached if isinstance(each, Block))
        counted = min(self._size, seen + _MOST_UNSEEN)
        return self.effort * (_PATIENCE + _PATIENCE_PER_INSTRUCTION * counted)

    @property
    def _spent(self) -> float:
        return self._run_work + self._solver.work

    def _explore(self) -> Runs:
        """New blocks and covered goals buy more time. So does having observed nothing."""
        deadline = self._spent + self._patience
        while self._spent < max(self.effort, 0.25) * _MAX_WORK:
            if self._spent > deadline + (0 if self._has_observed else 16 * self._patience):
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
            furthest = self._spent + self._patience
            deadline = furthest if len(self._reached) > reached else min(deadline, furthest)

    def _try(self, recipe: Recipe, parent: Trial | None = None, style: str = "") -> Runs:
        """Each run gets data of its own. One that takes far longer than the run it comes from is seldom worth it."""
        recipe = evolve(recipe, data_seed=self._random.getrandbits(32), floats=style or self._style())
        # Only a whole workgroup shows whether the waves race, and what one reads of another may steer it.
        if not self._has_observed or self.roles.shared_role & Role.CONTROL or self._waves == 1:
            recipe = evolve(recipe, waves=None)
        steps = self._max_steps // 2
        if not self._has_observed:  # the shader may just take long
            steps = max(steps, min(steps << min(self._unrepaired + len(self.trials) // 12, 3), _MAX_WORK // 3))
        else:
            steps = len(recipe.waves or range(self._waves)) * self._wave_steps // 2
            steps += self._cost_of(parent, recipe.waves) * 3 // 2 if parent and not parent.is_prefix else 0
        run = self._run(recipe, steps)
        if (race := run.trial.race) and race.loads and not run.trial.is_prefix and self._race_credit > 0:
            first, trace, run = run, self._trace, self._run(recipe, steps, race)
            if run.trial.observed:
                self._race_credit += self._race_credit < _RACE_CREDIT
            else:  # the race matters
                run, self._trace, self._race_credit = (
                    first,
                    trace,
                    self._race_credit - (1 if self._has_observed else 0.25),
                )
        self.trials.append(trial := run.trial)
        self._failures[parent] += trial.has_failed
        self._coverage.add(trial, self._trace)
        if trial.is_comparable:
            self._reached.update(self._trace.shown_blocks, trial.observable)
            yield run

    def _run(self, recipe: Recipe, steps: int, known: Race | None = None) -> Run:
        run, self._trace = run_trial(self.interpreter, self.roles, recipe, steps, known)
        work = run.trial.cost + run.trial.steps * self._float_cost + _TRIAL_COST
        self._run_work += work if run.trial.is_comparable else 0.7 * work
        return run

    def _try_and_repair(self, recipe: Recipe, parent: Trial | None = None, repairs: int = _REPAIRS) -> Runs:
        """A run that is rejected after it reached new blocks is tried again, with the cause removed if possible."""
        known = set(self._reached)
        yield from self._try(recipe, parent)
        for attempt in range(repairs):
            trial = self.trials[-1]
            is_known = trial.blocks.keys() <= (self._reached if attempt else known)
            if not trial.has_failed or (is_known and (self._has_observed or attempt)) or self._is_in_long_loop(trial):
                break
            yield from self._try(self._repaired(trial, self._trace) or self._changed(trial), parent)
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
            self._run_work += len(path.values) + len(trace.events) / 100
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
        focus = path.target(goal, event, coverage.worth(goal))
        self._run_work += 10
        coverage.attempt([goal], 1 if focus.holds.inputs else 0.5)
        if focus.holds.value and trial.has_failed:  # it was met, but in vain
            yield from self._try(self._repaired(trial, trace) or self._changed(trial), trial)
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
        random, recipe = self._random, evolve(parent.recipe, waves=parent.recipe.waves or self._some_wave())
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
        small, lanes that disagree, and memory that is the same everywhere."""
        best = max(
            self.trials, key=lambda each: len(each.blocks) * math.log1p(each.observed) / (each.steps + 2000) ** 0.2
        )
        if not best.observed:
            return
        recipe, floats = best.recipe, [each for each in self.roles.inputs if self.roles.float_size(each)]
        loaded = [each for each, role in self.roles.inputs.items() if each in self.roles.varying and not role & POINTER]
        recipe = evolve(recipe, waves=recipe.waves or frozenset([0]))
        yield from self._try(evolve(recipe, buffer_size=_SMALL_BUFFER), best, "short")
        for pattern in (Pattern("edges"), Pattern("below", 8)) if loaded else ():
            yield from self._try(recipe.with_patterns(dict.fromkeys(loaded, pattern)), best)
        for filler in _FILLERS if loaded else ():
            yield from self._try(evolve(recipe.without(loaded), filler=filler, waves=self._some_wave()), best)
        recipe = recipe.without(floats)
        budget = self._spent + min(self.effort, 1) * self._max_steps / 2
        for style in ("edges", *FLOAT_STYLES * 2) if floats else ("",) * 4:
            yield from self._try(
                evolve(recipe, seed=self._random.getrandbits(32), waves=self._some_wave()), best, style
            )
            if self._spent > budget:
                return


def _exit_side(branch: If) -> bool | None:
    """The value of the condition that leads straight to a break, if any."""
    for value, side in ((True, branch.then), (False, branch.otherwise)):
        if any(each.jump == "break" for each in blocks(side[-1:])):
            return value
    return None
