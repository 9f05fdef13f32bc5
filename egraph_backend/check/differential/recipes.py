"""The recipes that a search makes without a solver: the first ones, random changes, and other data on a known path."""

import math
from collections.abc import Iterator, Set
from itertools import cycle
from random import Random

from attrs import define, evolve, field

from ...nir.shader import Block
from ...nir.stages import Stage
from .inputs import EXACT_FLOAT_STYLES, FILLERS, FLOAT_STYLES, Pattern, Recipe
from .mutator import NUMBERS
from .origins import Input
from .roles import POINTER, Role, Roles
from .runner import Runner
from .trials import Trial

SCALES = (4, 64, 1, 16, 256, 2, 0)
_SMALL_BUFFER = 208
_CLOSE = (1 << 3, 1 << 8, 1 << 12, 1 << 16)


@define(eq=False)
class Recipes:
    runner: Runner
    random: Random
    reached: Set[Block | int]  # by the search, so far
    exact: bool
    _styles: Iterator[str] = field(init=False)

    def __attrs_post_init__(self) -> None:
        self._styles = cycle(EXACT_FLOAT_STYLES if self.exact else FLOAT_STYLES)

    def plain(self, scale: int) -> Recipe:
        return Recipe(self.random.getrandbits(32), scale, waves=self._some_wave())

    def frozen(self) -> Recipe:
        """Of the run that got furthest. Each load then finds what it did, as far as one content can serve them all."""
        furthest = max(self.runner.trials, key=lambda each: (len(each.blocks), -each.steps))
        return evolve(furthest.recipe, waves=frozenset([0]), is_frozen=True)

    def with_fresh_data(self, recipe: Recipe, style: str) -> Recipe:
        return evolve(recipe, data_seed=self.random.getrandbits(32), floats=style or self._style())

    def loosened(self, recipe: Recipe, turn: int) -> Recipe:
        """The first of a batch may stray from its path. The seed decides the images, the vertices and the grid."""
        roles = self._roles
        if not turn and self.random.random() < 0.6:
            recipe = recipe.without([each for each in roles.inputs if roles.float_size(each)])
        keeps_seed = turn == 1 or (turn and not roles.image_uses and roles.shader.stage is Stage.COMPUTE)
        return recipe if keeps_seed else evolve(recipe, seed=self.random.getrandbits(32))

    def fullest(self, *, has_real_memory: bool = False) -> Trial | None:
        def merit(trial: Trial) -> float:
            size = sum(len(each.instructions) for each in trial.blocks) + len(trial.live)
            return size * math.log1p(trial.observed) / math.pow(trial.cost + 2000, 0.3) / (1 + trial.recipe.is_frozen)

        trials = [each for each in self.runner.trials if not (has_real_memory and each.recipe.is_frozen)]
        return max((each for each in trials if each.observed), key=merit, default=None)

    def extremes(self, trial: Trial) -> Iterator[tuple[Recipe, str]]:
        """What the search avoids: buffers that are too small, rare floats, lanes that disagree, and even memory."""
        roles, recipe = self._roles, evolve(trial.recipe, waves=trial.recipe.waves or frozenset([0]))
        yield evolve(recipe, buffer_size=_SMALL_BUFFER), "short"
        if floats := [each for each in roles.inputs if roles.float_size(each)]:
            yield from ((recipe.without(floats), each) for each in ("edges", "ties", "negative"))
        yield from ((each, "") for each in self.with_unlike_lanes(recipe))
        if loaded := self._loaded:
            for filler in FILLERS:
                yield evolve(recipe.without(loaded), filler=filler, waves=self._some_wave()), ""
        yield from ((each, "") for each in self._with_close_words(recipe))

    def with_unlike_lanes(self, recipe: Recipe) -> Iterator[Recipe]:
        """The first recipes give all lanes the same counts and indices."""
        limit = max(8, 2 * recipe.scale)
        for pattern in (Pattern("edges"), Pattern("below", limit)) if self._loaded else ():
            yield evolve(recipe, seed=self.random.getrandbits(32)).with_patterns(dict.fromkeys(self._loaded, pattern))

    def _with_close_words(self, recipe: Recipe) -> Iterator[Recipe]:
        """Among words that differ only in their low bits, any may win a comparison or a vote."""
        roles = self._roles
        branching = {one for each in roles.flow.branches.values() for one in roles.causes(each.line)}
        integers = [each for each in self._loaded if each in roles.steering_inputs and not roles.float_size(each)]
        words = [each for each in integers if roles.inputs[each] == Role.DATA or each not in branching]
        is_frozen = recipe.is_frozen or (self.runner.can_freeze and roles.outline.waves_interact)
        # The code may move each lane of a shuffle by an instruction of its own.
        for spread in _CLOSE * (1 + 2 * roles.outline.lanes_interact) if words else ():
            patterns = dict.fromkeys(words, Pattern("close", spread))
            yield evolve(recipe, is_frozen=is_frozen, seed=self.random.getrandbits(32)).with_patterns(patterns)
            if self.runner.trials[-1].is_prefix:  # the next would not end either
                return

    def parent(self) -> Trial:
        """The best of a few."""

        def merit(trial: Trial) -> float:
            blocks = sum(1 if block in self.reached else 3 for block in trial.blocks)
            return blocks * (3 if trial.observed else 1) / (1 + 2 * trial.steps / self.runner.max_steps)

        return max(self.random.choices(self.runner.trials, k=4), key=merit)

    def changed(self, parent: Trial) -> Recipe:
        """Gives random patterns to inputs that are to blame for a rejection, or for a branch not taken."""
        random, recipe = self.random, evolve(parent.recipe, waves=parent.recipe.waves or self._some_wave())
        missed = [
            block
            for block, before in self._roles.flow.predecessors.items()
            if block not in parent.blocks and any(each in parent.blocks for each in before)
        ]
        unreached = [each for each in missed if each not in self.reached]
        sites = parent.rejection.sites if parent.rejection else unreached or missed
        suspects = (self._roles.causes(random.choice(sites)) if sites else []) or list(self._roles.inputs)
        if not suspects or random.random() < 0.15:
            return evolve(recipe.without(suspects), seed=random.getrandbits(32), scale=random.choice(SCALES))
        kept = [each for each in suspects if not self._roles.inputs[each] & POINTER or random.random() < 0.2]
        suspects = kept or suspects
        if random.random() < 0.25:
            pattern = self._pattern()
            changes = {each: pattern for each in suspects if each.kind != "group" and random.random() < 0.7}
        else:
            changes = {each: self._pattern() for each in random.choices(suspects, k=random.randint(1, 2))}
        return recipe.with_patterns(changes)

    def _pattern(self) -> Pattern:
        random, compared = self.random, self._roles.compared
        number = random.choice(compared) + random.randint(0, 1) if compared and random.random() < 0.3 else None
        kind = random.choice(("same",) * 6 + ("below", "below", "rising", "edges"))
        return Pattern(kind, random.choice(NUMBERS) if number is None else number)

    def _style(self) -> str:
        """Each in turn, but those with which most runs were rejected get fewer turns."""
        while True:
            style = next(self._styles)
            rejected = [each.has_failed for each in self.runner.trials if each.recipe.floats == style]
            if self.random.random() >= (sum(rejected) / (len(rejected) + 0.5)) ** 2:
                return style

    def _some_wave(self) -> frozenset[int]:
        return frozenset([self.random.choice([0, self.random.randrange(self.runner.waves)])])

    @property
    def _loaded(self) -> list[Input]:
        """The numbers that vary between lanes or iterations."""
        return [each for each, role in self._roles.inputs.items() if each in self._roles.varying and not role & POINTER]

    @property
    def _roles(self) -> Roles:
        return self.runner.roles
