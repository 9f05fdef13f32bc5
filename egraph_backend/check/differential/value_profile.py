"""Which kinds of operands each instruction has had while its result mattered, as in libFuzzer's value profile.

Random inputs alone soon make most values trivial: a quotient of two is 0 or 1, and the code behind it goes untested.
So candidates are rated by how much they do that the runs so far have not.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from attrs import define, field
from numpy.typing import NDArray

from ...interpret.state import Mask
from ...nir.shader import Alu
from .paths import LanePath
from .symbolic import Symbolic, Valuation, cone, cost_of

Features = NDArray[np.intp]  # a few rows for each operation, and a column for each candidate; 0 where nothing shows

_EXECUTIONS = 2  # of one instruction, that count
_MAX_COST = 3000
# By the number of bits: zero, one, a byte, a half, what a single or a 24-bit multiply holds, more, and negative.
_MAGNITUDES = np.array([0, 1, *[2] * 7, *[3] * 8, *[4] * 8, *[5] * 7, 6, *[7] * 31, 8, 8], np.intp)
_KINDS = 9
_FEATURES = 2 * _KINDS * _KINDS + 4 * _KINDS  # of an instruction


@define(eq=False)
class ValueProfile:
    _numbers: dict[Alu, int] = field(factory=dict)
    _novelty: NDArray[np.float32] = field(factory=lambda: np.zeros(1, np.float32))  # of each feature

    def first_feature(self, instruction: Alu) -> int:
        return 1 + _FEATURES * self._numbers.setdefault(instruction, len(self._numbers))

    def scores(self, features: Features) -> NDArray[np.float32]:
        missing = 1 + _FEATURES * len(self._numbers) - len(self._novelty)
        self._novelty = np.pad(self._novelty, (0, missing), constant_values=1) if missing else self._novelty
        return np.asarray(self._novelty[features].sum(axis=0))

    def add(self, features: Features) -> None:
        self._novelty[features] /= 4


class Probe:
    """The operations of a path that reach its branches and accesses."""

    def __init__(self, path: LanePath, facts: Sequence[Symbolic], profile: ValueProfile) -> None:
        self.roots = list(dict.fromkeys([*facts, *path.effects()]))
        self.operations, seen = cone(self.roots, -1), Counter[Alu]()
        makers: dict[Symbolic, Alu] = {}
        for (event, _, _), node in path.values.items():
            if isinstance(event.node, Alu) and node.function and not node.function.has_floats:
                makers.setdefault(node, event.node)
        self._rated = []
        for node in (each for each in self.operations if each in makers):
            seen[makers[node]] += 1
            self._rated += [node] * (seen[makers[node]] <= _EXECUTIONS * makers[node].result.components)
        self._firsts = np.array([profile.first_feature(makers[each]) for each in self._rated])[:, None]

    @property
    def is_useful(self) -> bool:
        """Not if most of the operations are on floats, which are not rated."""
        return 4 * len(self._rated) > len(self.operations) and cost_of(self.operations) <= _MAX_COST

    def features(self, values: Valuation, count: int) -> Features:
        """The sizes of the first two operands and which is larger; the size of the result, and how near they are."""
        shown = self._shown(values, count)
        a, b, result = rows = np.empty((3, len(self._rated), count), np.uint64)
        for at, node in enumerate(self._rated):
            a[at], b[at], result[at] = values[node.operands[0]], values[node.operands[:2][-1]], values[node]
        of_a, of_b, of_result = _MAGNITUDES[np.frexp(rows.astype(np.float64))[1]]
        gap = np.minimum(a - b + np.uint64(1), 3).astype(np.intp)
        kinds = np.array([(of_a * _KINDS + of_b) * 2 + (a < b), 2 * _KINDS * _KINDS + 4 * of_result + gap])
        features: Features = (kinds + self._firsts) * np.array([shown[each] for each in self._rated])
        return features.reshape(-1, count)

    def _shown(self, values: Valuation, count: int) -> dict[Symbolic, Mask]:
        """For which candidates each result gets through the selects, masks and products behind it."""
        always, never = np.ones(count, np.bool_), np.zeros(count, np.bool_)
        shown: dict[Symbolic, Mask] = defaultdict(lambda: never, dict.fromkeys(self.roots, always))
        for node in reversed(self.operations):
            for operand, passes in zip(node.operands, _passes(node, values), strict=False):
                if operand.function and (old := shown[operand]) is not always:
                    new = shown[node] if passes is None else shown[node] & passes
                    shown[operand] = new if old is never or new is always else old | new
        return shown


def _passes(node: Symbolic, values: Valuation) -> Iterator[Mask | None]:
    """For each operand, where a change to it may change the result. None is everywhere."""
    assert node.function
    opcode, given = node.function.opcode, [values[each] for each in node.operands]
    if opcode == "bcsel":
        yield from (given[1] != given[2], given[0] != 0, given[0] == 0)
    elif opcode in ("iand", "imul", "umul_high"):
        yield from (each != 0 for each in given[::-1])
    elif opcode == "ior" and node.size == 1:
        yield from (each == 0 for each in given[::-1])
    elif opcode[1:] in ("min", "max"):
        yield from (each == values[node] for each in given)
    else:
        yield from (None for _ in given)
