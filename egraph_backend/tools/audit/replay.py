"""Runs a counterexample through Mesa's own constant folder."""

import numpy as np

from ...lang.lane_integers import Lanes
from ...lang.primitives import FLOAT_SIZES
from ...nir.mesa_folder import mesa_opcodes
from ...prove.graph import infinity
from ...prove.results import Counterexample
from .patterns import Constant, Expression, Pattern
from .sizes import opcode_at
from .translation import SizedRule, constant_bits


def replay(version: SizedRule, example: Counterexample) -> tuple[int, int]:
    """What Mesa makes of the two sides."""
    inputs = {each.name: each.bits for each in example.inputs}

    def fold(part: Pattern) -> Lanes:
        if isinstance(part, Expression):
            opcode = mesa_opcodes()[opcode_at(part, version.sizes)]
            slots = zip((*part.operands, part), (*opcode.inputs, opcode.output), strict=True)
            size = next((version.sizes[each] for each, slot in slots if not slot.size), 32)
            return opcode.fold(size, [fold(each) for each in part.operands])
        if isinstance(part, Constant) and part not in version.names:
            return np.array([[constant_bits(part.value, version.sizes[part])]], np.uint64)
        return np.array([[inputs[version.names[part]]]], np.uint64)

    return int(fold(version.left)[0, 0]), int(fold(version.right)[0, 0])


def confirms(folded: tuple[int, int], example: Counterexample) -> bool:
    """Whether those are the counterexample's results. Where just one side is a NaN, it may be another NaN."""
    size = example.left.size

    def without_payload(results: tuple[int, int]) -> list[int | None]:
        return [None if size in FLOAT_SIZES and each % (1 << size - 1) > infinity(size) else each for each in results]

    ours = example.left.bits, example.right.bits
    return folded == ours or without_payload(folded) == without_payload(ours) != [None, None]
