"""Which loads from LDS can run while another wave of the workgroup writes to LDS.

Mesa 25.0 prints an atomic load from LDS as a plain one, so any of these may be meant to race.
"""

from math import prod

from ..machine.memory_model import Space
from .cfg import control_flow
from .intrinsics import Effect
from .shader import Block, Intrinsic, Shader


def racing_lds_loads(shader: Shader) -> set[Intrinsic]:
    """All waves meet at the same barrier, so two accesses can race only if one barrier can be the last before both."""
    if prod(shader.workgroup_size) <= shader.abi.wave_size or shader.abi.is_ngg:  # there only Mesa's own code has LDS
        return set()
    flow = control_flow(shader.body)
    # Sets of barriers, in which None is the start of the shader.
    at_end: dict[Block, frozenset[Intrinsic | None]] = {}
    before: dict[Intrinsic, frozenset[Intrinsic | None]] = {}
    known = None
    while at_end != known:
        known = dict(at_end)
        for block, predecessors in flow.predecessors.items():
            last = frozenset(each for other in predecessors for each in at_end.get(other, ()))
            last = last if predecessors else frozenset([None])
            for each in (each for each in block.instructions if isinstance(each, Intrinsic)):
                if each.indices.get("execution_scope") == "WORKGROUP":
                    last = frozenset([each])
                elif each.info.space is Space.LDS:
                    before[each] = last
            at_end[block] = last
    loads = {each for each in before if each.info.effect is Effect.LOAD}
    before_writes = {barrier for each in before.keys() - loads for barrier in before[each]}
    return {each for each in loads if before[each] & before_writes}
