"""Asks z3 for inputs that break a claim, which finds the one value in billions that random inputs miss."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial, reduce

from attrs import define, field

from ...prove.solver import Answer, Solver
from ..differential.solving import Changes, as_bits, model_of
from ..differential.symbolic import Symbolic, cone, nearest_inputs
from .claims import Site
from .miter import Miter

_FREE = (8, 3, 1)  # inputs: as many as leave the query small
_CLAIM_SIZE, _QUERY_SIZE = 70, 160  # operations
_Z3_WORK = 60_000  # its rlimit
_ATTEMPTS = 2  # for one site


@define(eq=False)
class Queries:
    budget: float
    work: float = field(default=0, init=False)  # in steps of a run that take as long
    _asked: Counter[Site] = field(factory=Counter, init=False)
    _z3: Solver = field(factory=lambda: Solver(time.thread_time() + 1e6), init=False)

    def models(self, miter: Miter) -> Iterator[Changes]:
        """The latest facts before a claim are kept, as far as they fit. A model may break the others."""
        op, asked = miter.path.graph.apply, set[Site]()
        for claim, due in zip(miter.claims, miter.due, strict=True):
            if self.work < self.budget and self._asked[claim.site] < _ATTEMPTS and claim.site not in asked:
                asked.add(claim.site)
                differs = reduce(partial(op, "iand"), (op("ine", claim.code, each) for each in claim.nir))
                if isinstance(model := self._model(claim.site, differs, miter.facts[:due][::-1]), dict):
                    yield model

    def _model(self, site: Site, differs: Symbolic, facts: Sequence[Symbolic]) -> Changes | Answer:
        integers = [each for each in nearest_inputs(differs, 2 * _FREE[0]) if not each.inputs & differs.float_inputs]
        for inputs in (integers[:count] for count in _FREE if integers):
            bits = as_bits(inputs)
            if len(operations := set(cone([differs], bits))) > _CLAIM_SIZE:
                continue
            kept = [differs]
            for fact in [each for each in facts if each.inputs & bits and not each.float_inputs & bits][:40]:
                if len(more := operations.union(cone([fact], bits))) <= _QUERY_SIZE:
                    operations, kept = more, [*kept, fact]
            model = model_of(self._z3, kept, inputs, _Z3_WORK)
            self._asked[site] += 1 if model is Answer.UNSAT and len(inputs) < len(integers) else _ATTEMPTS
            self.work += 200 + 6 * len(operations) + _Z3_WORK / 50 * (model is Answer.UNKNOWN)
            return model
        return Answer.UNKNOWN
