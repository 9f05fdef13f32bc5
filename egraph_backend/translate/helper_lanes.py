"""Which part of a fragment shader runs with helper lanes.

They are on from the start, up to the last step that needs them. Nothing is ever computed after its user, so whatever
feeds a derivative runs in whole quads, wherever placement puts it. Lanes cannot be turned off for good inside a
branch or a loop, so that happens at the top level.
"""

from enum import Enum, auto

from ..machine.memory_model import Space
from ..nir.stages import Stage
from . import nodes
from .skeleton import Skeleton


class Need(Enum):
    NOTHING = auto()
    QUADS = auto()  # it reads its neighbours, whether or not they are covered
    SAME_LANES = auto()  # it sees which lanes are on, so helpers take part if the shader has any
    EXACT = auto()  # it has an effect, which a helper lane must not


def need_of(node: nodes.Node) -> Need:
    match node:
        case nodes.Derivative() | nodes.WholeQuadCopy() | nodes.Image(needs_quads=True):
            return Need.QUADS
        case nodes.Subgroup(_, intrinsic, _):
            return Need.QUADS if intrinsic.name.startswith("quad_") else Need.SAME_LANES
        case nodes.Store(access=access):  # scratch is the lane's own, and may feed a derivative
            return Need.NOTHING if access.space is Space.SCRATCH else Need.EXACT
        case nodes.Atomic() | nodes.Append() | nodes.Image(writes=True) | nodes.Export() | nodes.DualSourceExport():
            return Need.EXACT
    return Need.NOTHING


def last_with_helpers(skeleton: Skeleton) -> int | None:
    """The position of the last step that helper lanes must reach. None if the shader does without them."""
    shader = skeleton.shader
    if not shader or shader.stage is not Stage.FRAGMENT:
        return None
    needs = [(step.position, need_of(step.node)) for region in skeleton.regions() for step in region.steps]
    if not shader.require_full_quads and all(need is not Need.QUADS for _, need in needs):
        return None
    return max((position for position, need in needs if need in (Need.QUADS, Need.SAME_LANES)), default=None)
