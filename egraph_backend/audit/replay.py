"""Runs a counterexample through Mesa's own constant folder."""

import numpy as np

from ..lang.lane_integers import Lanes
from ..nir.mesa_folder import mesa_opcodes
from ..prove.results import Counterexample
from .patterns import Constant, Expression, Pattern
from .sizes import opcode_at
from .translation import Version, constant_bits


def replay(version: Version, example: Counterexample) -> tuple[int, int]:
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
