"""Differences between the lanes of a quad: top left, top right, bottom left, bottom right."""

from ....translate.nodes import Derivative
from ..emission import Emitter
from .lanes import Lanes
from .patterns import pattern
from .permutations import must_permute


def lower_derivative(emitter: Emitter, node: Derivative) -> None:
    """Each lane subtracts the first lane from its own value, and then reads the second lane's difference. So both
    moves can fold into their users, and the coarse derivatives of a value share the subtraction."""
    lanes, name = Lanes(emitter, node), node.intrinsic.name
    value, subtract = lanes.in_vgprs(lanes.operand(0)), "fsub_2x16" if node.is_pair else "fsub"
    step = 1 if name.startswith("ddx") else 2
    spanned = step if name.endswith("_fine") else 3
    first = pattern(lanes.count, lambda lane: lane & ~spanned)
    second = pattern(lanes.count, lambda lane: lane & ~spanned | step)
    if lanes.is_uniform(0):
        result = lanes.select(subtract, value, value)
    elif node.ignores_sign and spanned == step:
        result = lanes.select_once(subtract, value, must_permute(lanes, value, pattern(lanes.count, step.__xor__)))
    elif lanes.machine.has("dpp"):
        result = must_permute(lanes, lanes.select_once(subtract, value, must_permute(lanes, value, first)), second)
    else:  # two swizzles can be under way at once
        result = lanes.select(subtract, must_permute(lanes, value, second), must_permute(lanes, value, first))
    lanes.deliver(node.targets[0], result)
