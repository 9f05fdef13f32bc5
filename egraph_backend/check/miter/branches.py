"""Pairs the branches of the code with those of the NIR, by which go another way for the same candidates."""

from collections.abc import Iterable, Iterator
from functools import partial, reduce

import numpy as np

from ...lang.lane_integers import Lanes
from ..differential.symbolic import Symbolic
from .claims import Claim
from .miter import Miter

_SURE, _ALIKE = 0.9, 0.4


def paired_claims(miter: Miter, candidates: Lanes) -> Iterator[Claim]:
    """A branch must hold if its partners do. If it has a close one, the converse is claimed too."""
    op, (_, broken, differs) = miter.path.graph.apply, miter.evaluate(candidates)

    def all_of(conditions: Iterable[Symbolic]) -> Symbolic:
        return reduce(partial(op, "iand"), conditions)

    together, breaks = differs.astype(np.float32) @ broken.T.astype(np.float32), broken.sum(axis=1)
    for claim, due, leaves, both in zip(miter.claims, miter.due.tolist(), differs, together, strict=True):
        if claim.site.kind != "branch" or not due:
            yield claim
            continue
        likeness = both[:due] / np.maximum(leaves.sum() + breaks[:due] - both[:due], 1)
        on_same_inputs = [at for at in range(due) if miter.facts[at].inputs == claim.code.inputs]
        partners = [int(likeness.argmax())] if likeness.any() else on_same_inputs[-1:]
        partners += np.flatnonzero(both[:due] >= np.maximum(_SURE * breaks[:due], 1))[-4:].tolist()
        excuse = partners and op("inot", all_of(miter.facts[at] for at in partners))
        yield claim._replace(code=op("ior", claim.code, excuse)) if excuse else claim
        if likeness.max() >= _ALIKE or (partners and partners[0] in on_same_inputs[-1:]):
            # The code may test a fact in several steps.
            steps = [each.code for each in miter.claims if each.site.kind == "branch" and each.due == claim.due]
            converse = op("ior", miter.facts[partners[0]], op("inot", all_of(steps)))
            yield claim._replace(code=converse, due=miter.times[partners[0]] - 1)
