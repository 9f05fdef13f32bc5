"""Whether a workgroup of this code could start: all its waves must have their registers at the same time.

It follows aco_live_var_analysis.cpp, and shares nothing with the compiler's limit but the chip's figures.
"""

from ..launch.errors import Fault
from .cfg import Cfg
from .register_sets import VGPRS, highest_vgpr
from .vgprs import VGPR_COUNT

_SIMDS = 4  # of a CU; from GFX10 of a WGP, which RADV gives a compute shader
_SHARED_BLOCK = 8  # shared VGPRs come in blocks, each of half as many lanes
_QUAD_IDENTITY, _LOW_ROWS, _HIGH_ROWS = 0xE4, 0x3, 0xC


def require_workgroup_fits(cfg: Cfg, invocations: int) -> None:
    """SGPRs never decide: the waves of the largest workgroup fit with all that an instruction can name."""
    machine, (size, granule) = cfg.machine, cfg.machine.chip.vgpr_file
    if machine.wave_size == 32:
        size, granule = 2 * size, 2 * granule
    waves = -(-invocations // (machine.wave_size * _SIMDS))
    used = max((highest_vgpr(each.reads | each.writes) + 1 for each in cfg), default=0)
    own = min(used, first_shared_vgpr(cfg))
    shared = _SHARED_BLOCK * (own < used)
    room = min((size // waves - shared // 2) // granule * granule, VGPR_COUNT - shared)
    if own > room:
        raise Fault(
            f"a workgroup of {invocations} invocations could not start: the code has {own} VGPRs"
            f"{' beside its shared ones' * bool(shared)}, and {machine.name} has room for {room} in each wave"
        )


def first_shared_vgpr(cfg: Cfg) -> int:
    """A wave64 on GFX10 may have shared VGPRs after its own. The driver says where; the code only shows it.

    The two highest VGPRs are taken as shared if the upper half moves a value into the last and the lower takes it out,
    and if a wave's own could end before them.
    """
    if not cfg.machine.has("shared_vgprs") or cfg.machine.wave_size == 32:
        return VGPR_COUNT
    written = moved_in = moved_out = 0
    for each in cfg:
        fields = each.instruction.fields
        written |= each.writes & VGPRS
        if each.name == "v_mov_b32" and fields.get("dpp_ctrl") == _QUAD_IDENTITY:
            moved_in |= each.writes * (fields.get("row_mask") == _HIGH_ROWS)
            moved_out |= (each.reads & ~each.writes) * (fields.get("row_mask") == _LOW_ROWS)
    crossing, first = moved_in & moved_out, highest_vgpr(written) - 1
    is_shared = crossing and highest_vgpr(crossing) == first + 1
    return first if is_shared and first % cfg.machine.chip.vgpr_file.granule == 0 else VGPR_COUNT
