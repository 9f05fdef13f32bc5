"""Differences between the lanes of a quad: top left, top right, bottom left, bottom right."""

from ....machine.locations import Part
from ....translate.nodes import Derivative
from ..emission import Emitter
from .lanes import Lanes
from .patterns import pattern
from .permutations import must_permute


def lower_derivative(emitter: Emitter, node: Derivative) -> None:
    """Each lane subtracts the first lane from its own value, and then reads the second lane's difference. So both
    moves can fold into their users, and the coarse derivatives of a value share the subtraction."""
    lanes, name = Lanes(emitter, node), node.intrinsic.name
    value = lanes.in_vgprs(lanes.operand(0))

    def subtract(*operands: Part) -> Part:
        order = -1 if node.is_negated and not node.ignores_sign else 1
        return lanes.select_once("fsub_2x16" if node.is_pair else "fsub", *operands[::order])

    step = 1 if name.startswith("ddx") else 2
    spanned = step if name.endswith("_fine") else 3
    first = pattern(lanes.count, lambda lane: lane & ~spanned)
    second = pattern(lanes.count, lambda lane: lane & ~spanned | step)
    if lanes.is_uniform(0):
        result = subtract(value, value)
    elif node.ignores_sign and spanned == step:
        result = subtract(value, must_permute(lanes, value, pattern(lanes.count, step.__xor__)))
    elif lanes.machine.has("dpp"):
        result = must_permute(lanes, subtract(value, must_permute(lanes, value, first)), second)
    else:  # two swizzles can be under way at once
        result = subtract(must_permute(lanes, value, second), must_permute(lanes, value, first))
    lanes.deliver(node.targets[0], result)
