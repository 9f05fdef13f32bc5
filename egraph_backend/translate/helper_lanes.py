"""Which part of a fragment shader runs with helper lanes.

They are on from the start, up to the last step that needs them. Nothing is ever computed after its user, so whatever
feeds a derivative runs in whole quads, wherever placement puts it. Lanes cannot be turned off for good inside a
branch or a loop, so that happens at the top level.
"""

from enum import Enum, auto
from typing import NamedTuple

from ..machine.memory_model import Space
from ..nir.stages import Stage
from . import nodes
from .skeleton import Branch, Discard, Loop, Skeleton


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


class HelperPlan(NamedTuple):
    last: int  # the position of the last step that helper lanes must reach
    # Without it they stay on to the end, as in ACO. That is for a shader that only exports: an uncovered pixel has no
    # samples to write.
    needs_exact_mask: bool
    terminates: bool  # so that some quads may not be whole


def plan_helpers(skeleton: Skeleton) -> HelperPlan | None:
    """None if the shader does without them."""
    shader = skeleton.shader
    if not shader or shader.stage is not Stage.FRAGMENT:
        return None
    steps = [(step, need_of(step.node)) for region in skeleton.regions() for step in region.steps]
    reading = [step.position for step, need in steps if need in (Need.QUADS, Need.SAME_LANES)]
    if not reading or not (shader.require_full_quads or any(need is Need.QUADS for _, need in steps)):
        return None
    discards = {each.kind for each in skeleton.body if isinstance(each, Discard)}
    discards.update(*(each.discards for each in skeleton.body if isinstance(each, Branch | Loop)))
    tells_apart = any(
        isinstance(step.node, nodes.IsHelper)
        or (need is Need.EXACT and not isinstance(step.node, nodes.Export | nodes.DualSourceExport))
        for step, need in steps
    )
    return HelperPlan(max(reading), bool(discards) or tells_apart, "terminate" in discards)
