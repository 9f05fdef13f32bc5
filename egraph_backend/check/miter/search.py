"""Breeds inputs that break a claim while the lane keeps to the NIR's path."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...interpret.state import Mask
from ...lang.lane_integers import Lanes
from ..differential.mutator import Mutator
from ..differential.solving import Changes
from .branches import paired_claims
from .claims import Site
from .miter import HOLDS, Miter, Rating
from .queries import Queries

_MOST, _FEWEST, _MOST_VALUES = 1536, 256, 3_000_000  # candidates in a generation, and their values
_NOVEL, _ON_PATH, _SUSPECTS, _EACH = 24, 12, 8, 4  # parents
_GRACE = 3  # more generations, after one that came nearer to a counterexample


class Counterexample(NamedTuple):
    changes: Changes
    sites: set[Site]  # whose claims it breaks


class Search:
    def __init__(self, unpaired: Miter, random: np.random.Generator) -> None:
        self._random, is_exact = random, unpaired.path.trace.roles.exact
        self._count = min(max(_MOST_VALUES // (len(unpaired.operations) + len(unpaired.inputs)), _FEWEST), _MOST)
        self._mutator = Mutator(unpaired.path, unpaired.inputs, unpaired.operations, random, has_exact_floats=is_exact)
        claims = list(paired_claims(unpaired, self._mutator.offspring(unpaired.original, self._count)))
        self.miter = miter = Miter(unpaired.path, claims, unpaired.arithmetic)
        miter.work = unpaired.work
        self._bears_on = np.array(
            [[bool(one.inputs & each.inputs) for each in miter.facts] for one in miter.inputs], "f4"
        )
        self._flips = np.zeros(len(miter.tests), np.float32)
        self._is_open = np.ones(len(claims), np.bool_)

    def counterexamples(self, generations: int, queries: Queries) -> Iterator[Counterexample]:
        """At most one for each site. z3's models join the first generation."""
        miter, models = self.miter, list(islice(queries.models(self.miter), _FEWEST // 4))
        parents, blamed, nearest, last = miter.original, np.zeros_like(miter.original, np.bool_), HOLDS, generations
        for generation in range(3 * generations):
            if generation >= last:
                return
            candidates = self._offspring(parents, blamed)
            for column, model in enumerate(() if generation else models, start=1):
                candidates[:, -column] = [model.get(each, each.value) for each in miter.inputs]
            rating = miter.rate(candidates, self._random)
            for at in np.flatnonzero(rating.obstacles.min(axis=1) == 0).tolist():
                if self._is_open[at]:
                    found = self._plainest(at, candidates, rating)
                    self._is_open &= [each.site not in found.sites for each in miter.claims]
                    yield found
            rating = rating._replace(obstacles=rating.obstacles[self._is_open])
            if (least := rating.obstacles.min(initial=HOLDS)) < nearest:
                nearest, last = least, max(last, generation + 1 + _GRACE)
            chosen = self._fittest(candidates, rating)
            parents, blamed = candidates[:, chosen], self._bears_on @ rating.broken[:, chosen] > 0

    def _offspring(self, parents: Lanes, blamed: Mask) -> Lanes:
        """Some only take back changes that may have led their parent off the path."""
        random, count = self._random, self._count // 4 * bool(blamed.any())
        strayed = random.choice(np.flatnonzero(blamed.any(axis=0)), count)
        others = np.where(random.random(count) < 0.5, self.miter.original, random.choice(parents, count, axis=1))
        is_undone = blamed[:, strayed] & (random.random(others.shape) < random.random(count))
        repaired = np.where(is_undone, others, parents[:, strayed])
        return np.concatenate([self._mutator.offspring(parents, self._count - count), repaired], axis=1)

    def _fittest(self, candidates: Lanes, rating: Rating) -> NDArray[np.intp]:
        """Those that flip a test which seldom flips, that have come far on the path, or that nearly break a claim."""
        self._flips += rating.flipped.sum(axis=1)
        strays, noise = rating.broken.sum(axis=0), self._random.random(candidates.shape[1])
        novelty = (1 / np.maximum(self._flips, 1)) @ rating.flipped * (1 + noise)
        distance = self._mutator.distance(candidates) * (1 + noise)
        chosen = [(-novelty / (1 + strays)).argsort()[:_NOVEL]]
        chosen += [np.lexsort((-each, strays))[:_ON_PATH] for each in (distance, novelty)]
        least = rating.obstacles.min(axis=1, initial=HOLDS)
        for at in (least + self._random.random(len(least))).argsort()[: min(_SUSPECTS, (least < HOLDS).sum())]:
            best = (rating.obstacles[at] + noise).argsort()[:_EACH]
            chosen += [best[rating.obstacles[at, best] < HOLDS].repeat(3)]
        return np.concatenate(chosen)

    def _plainest(self, at: int, candidates: Lanes, rating: Rating) -> Counterexample:
        """The fewer the changes, the likelier it is that the other lanes and the rest of the run bear them."""
        miter = self.miter
        for is_last in (False, True):
            best = np.lexsort((self._mutator.distance(candidates), rating.broken.sum(axis=0), rating.obstacles[at]))[0]
            found, broken = candidates[:, best], np.flatnonzero(rating.obstacles[:, best] == 0).tolist()
            is_undone = self._random.random((len(found), _FEWEST)) < np.linspace(0, 1, _FEWEST)
            candidates = np.where(is_undone, miter.original, found[:, None])
            if is_last or (rating := miter.rate(candidates, self._random)).obstacles[at].min():
                break
        changes = {each: new for each, new in zip(miter.inputs, found.tolist(), strict=True) if new != each.value}
        return Counterexample(changes, {miter.claims[each].site for each in broken})
