"""The values that a driver programs before it starts a compute shader."""

from ..machine.machine import Machine
from ..nir.abi import SYSTEM_SGPRS, WGP_MODE, Abi

_DX10_CLAMP, _MEM_ORDERED = 1 << 21, 1 << 30
_LDS_UNIT = 512
_MOST_VGPRS = 256
# A local ID brings those before it along.
_LOCAL_IDS = {"local_invocation_id.y": 1, "local_invocation_id.z": 2, "local_invocation_id.packed": 2}


def driver_settings(
    machine: Machine, abi: Abi, *, vgprs: int, sgprs: int, lds_size: int, scratch_size: int, shared_vgprs: int = 0
) -> dict[str, int]:
    """COMPUTE_PGM_RSRC1 to 3, and the scratch memory of a wave. `sgprs` is without VCC, `scratch_size` for one lane."""
    chip = machine.chip
    on_entry = {file: [each.register + each.size for each in abi.arguments if each.file == file] for file in "sv"}
    # Shared VGPRs start where the wave's own end, so this asks for whole granules, as ACO does.
    vgprs = min(machine.vgpr_file.allocated(max([vgprs, *on_entry["v"]])), _MOST_VGPRS)
    rsrc1 = (vgprs - 1) // (256 // machine.wave_size) | abi.float_mode << 12
    if not chip.has("no_mode_bits"):
        rsrc1 |= _DX10_CLAMP
    if chip.has("wgp_mode"):
        rsrc1 |= WGP_MODE
    if chip.sgpr_file:
        sgprs = max([sgprs, *on_entry["s"]]) + machine.extra_sgprs(scratch_size > 0)
        rsrc1 |= (chip.sgpr_file.allocated(sgprs) - 1) // 8 << 6
    elif not chip.has("no_mode_bits"):
        rsrc1 |= _MEM_ORDERED
    names = [each.name for each in abi.arguments]
    rsrc2 = bool(scratch_size) | abi.user_sgprs << 1 | sum(SYSTEM_SGPRS[name] for name in abi.enabled)
    rsrc2 |= max((_LOCAL_IDS.get(name, 0) for name in names), default=0) << 11 | -(-lds_size // _LDS_UNIT) << 15
    scratch = -(-scratch_size * machine.wave_size // chip.scratch_granule) * chip.scratch_granule
    return {"rsrc1": rsrc1, "rsrc2": rsrc2, "rsrc3": shared_vgprs // 8, "scratch_bytes_per_wave": scratch}
