"""The values that a driver programs before it starts a shader, as in radv_postprocess_binary_config."""

from ..machine.machine import Machine
from ..nir.abi import SYSTEM_SGPRS, WGP_MODE, Abi
from ..nir.entry import FRAGMENT_VGPRS
from ..nir.stages import Stage

_DX10_CLAMP = 1 << 21
_MEM_ORDERED = {"cs": 1 << 30, "ps": 1 << 25, "vs": 1 << 27, "ngg": 1 << 25}
_LDS_UNIT = 512
_MOST_VGPRS = 256
# A local ID brings those before it along.
_LOCAL_IDS = {"local_invocation_id.y": 1, "local_invocation_id.z": 2, "local_invocation_id.packed": 2}
# The bits of RSRC1 and RSRC2 that follow from the pipeline, not from the code: which inputs a wave gets, and WGP mode.
_OF_PIPELINE = {"ps": (1 << 27, 1 << 25), "vs": (3 << 24, 0x1F << 8), "ngg": (3 << 29 | 1 << 27, 3 << 16)}
_NGG_LDS_SHIFT = 19


def driver_settings(
    machine: Machine, abi: Abi, *, vgprs: int, sgprs: int, lds_size: int, scratch_size: int, shared_vgprs: int = 0
) -> dict[str, int | str]:
    """PGM_RSRC1 to 3, and the scratch memory of a wave. `sgprs` is without VCC, `scratch_size` for one lane."""
    chip, stage = machine.chip, _hardware_stage(abi)
    on_entry = {file: [each.register + each.size for each in abi.arguments if each.file == file] for file in "sv"}
    # Shared VGPRs start where the wave's own end, so this asks for whole granules, as ACO does.
    vgprs = min(machine.vgpr_file.allocated(max([vgprs, *on_entry["v"]])), _MOST_VGPRS)
    rsrc1 = (vgprs - 1) // (256 // machine.wave_size) | abi.initial_float_mode << 12
    if not chip.has("no_mode_bits"):
        rsrc1 |= _DX10_CLAMP
    if chip.sgpr_file:
        sgprs = max([sgprs, *on_entry["s"]]) + machine.extra_sgprs(scratch_size > 0)
        rsrc1 |= (chip.sgpr_file.allocated(sgprs) - 1) // 8 << 6
    elif not chip.has("no_mode_bits"):
        rsrc1 |= _MEM_ORDERED[stage]
    rsrc2, lds = bool(scratch_size) | abi.user_sgprs % 32 << 1, -(-lds_size // _LDS_UNIT)
    scratch = -(-scratch_size * machine.wave_size // chip.scratch_granule) * chip.scratch_granule
    if stage == "cs":
        rsrc1 |= WGP_MODE * chip.has("wgp_mode")
        rsrc2 |= sum(SYSTEM_SGPRS[name] for name in abi.enabled) | lds << 15
        rsrc2 |= max((_LOCAL_IDS.get(each.name, 0) for each in abi.arguments), default=0) << 11
        return {"rsrc1": rsrc1, "rsrc2": rsrc2, "rsrc3": shared_vgprs // 8, "scratch_bytes_per_wave": scratch}
    of_pipeline = _pipeline_bits(stage, abi)
    rsrc2 |= abi.user_sgprs // 32 << (28 if chip.sgpr_file else 27) | shared_vgprs // 8 << 28
    rsrc2 |= lds << _NGG_LDS_SHIFT if stage == "ngg" else 0
    settings = {"rsrc1": rsrc1 | of_pipeline[0], "rsrc2": rsrc2 | of_pipeline[1], "rsrc3": 0}
    return {**settings, "scratch_bytes_per_wave": scratch, "hardware_stage": stage, **_ps_inputs(abi)}


def _hardware_stage(abi: Abi) -> str:
    return {Stage.COMPUTE: "cs", Stage.FRAGMENT: "ps", Stage.VERTEX: "ngg" if abi.is_ngg else "vs"}[abi.stage]


def _pipeline_bits(stage: str, abi: Abi) -> tuple[int, int]:
    """The driver's own, if the ABI file has them. Otherwise a vertex shader gets all the VGPRs that its ABI lists."""
    masks = _OF_PIPELINE[stage]
    if "rsrc1" in abi.config and "rsrc2" in abi.config:
        return abi.config["rsrc1"] & masks[0], abi.config["rsrc2"] & masks[1]
    last = max((each.register for each in abi.entry_registers if each.file == "v"), default=0)
    if stage != "ngg":
        return (min(last, 3) << 24 if stage == "vs" else 0), 0
    first_of_vertex = vertex_id.register if (vertex_id := abi.argument("vertex_id")) else last
    return min(first_of_vertex - 1, 3) << 29, last - first_of_vertex << 16


def _ps_inputs(abi: Abi) -> dict[str, int]:
    if abi.stage is not Stage.FRAGMENT:
        return {}
    listed = sum(1 << bit for bit, (name, _) in enumerate(FRAGMENT_VGPRS) if abi.argument(name))
    return {name: abi.config.get(name, listed) for name in ("spi_ps_input_ena", "spi_ps_input_addr")}
