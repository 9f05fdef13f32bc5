"""Runs a counterexample through Mesa's own constant folder."""

import numpy as np

from ...algebraic.patterns import Constant, Expression, Pattern
from ...algebraic.sizes import opcode_at
from ...algebraic.translation import SizedRule, constant_bits
from ...lang.lane_integers import Lanes
from ...lang.primitives import FLOAT_SIZES
from ...nir.mesa_folder import mesa_opcodes
from ...nir.releases import RENAMED_OPCODES
from ...prove.graph import infinity
from ...prove.results import Counterexample


def replay(version: SizedRule, example: Counterexample) -> tuple[int, int] | None:
    """What Mesa makes of the two sides. None if its folder lacks an opcode."""
    inputs = {each.name: each.bits for each in example.inputs}
    ours = {part: opcode_at(part, version.sizes) for part in version.sizes if isinstance(part, Expression)}
    names = {part: RENAMED_OPCODES.get(name, name) for part, name in ours.items()}
    if not set(names.values()) <= mesa_opcodes().keys():
        return None

    def fold(part: Pattern) -> Lanes:
        if isinstance(part, Expression):
            opcode = mesa_opcodes()[names[part]]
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
