"""What an ABI file says about a shader's code, from its entry in a pipeline cache and the texts that RADV prints."""

import re
from collections.abc import Mapping
from typing import Any

from attrs import asdict

from ...machine.chips import Chip
from ...nir.stages import Stage
from ...nir.texture_dims import texture_dims
from ..messages import GraphicsState
from .arguments import entry_arguments
from .binary import Binary, require

Record = dict[str, Any]

_TRAP_TEMPORARIES = {
    "workgroup_id.x": "ttmp9",
    "workgroup_id.y": "ttmp7[15:0]",
    "workgroup_id.z": "ttmp7[31:16]",
    "subgroup_id": "ttmp8[29:25]",
}
_LDS_GRANULE = 512
_POSITIONS = range(12, 16)  # of the targets of an export
_CLIP_DIST0, _PRIMITIVE_ID, _VIEWPORT, _VAR0 = 17, 21, 23, 32  # gl_varying_slot
_DEFAULT_VALUES = {64: [0, 0, 0, 0], 65: [0, 0, 0, 1], 66: [1, 1, 1, 0], 67: [1, 1, 1, 1], 255: [0, 0, 0, 0]}
_MODES = ("explicit", "explicit_strict", "float16_hi", "float16", "float32")  # the first that applies; else flat
# By the value in SPI_SHADER_COL_FORMAT: its name, and a format that needs it.
_EXPORT_FORMATS = (
    ("ZERO", ""),
    ("32_R", "R32_SFLOAT"),
    ("32_GR", "R32G32_SFLOAT"),
    ("32_AR", "R32_SFLOAT"),
    ("FP16_ABGR", "R16G16B16A16_SFLOAT"),
    *((f"{kind}16_ABGR", f"R16G16B16A16_{kind}") for kind in ("UNORM", "SNORM", "UINT", "SINT")),
    ("32_ABGR", "R32G32B32A32_SFLOAT"),
)
_FRAGMENT_FLAGS = (
    *("can_discard", "early_fragment_test", "uses_sample_shading", "writes_memory"),
    *("writes_z", "writes_stencil", "writes_sample_mask"),
)


def code_record(binary: Binary, chip: Chip, nir: str, aco_ir: str, *, is_scheduled: bool) -> Record:
    """The keys that need no knowledge of the pipeline."""
    header = dict(re.findall(r"^(\w+): (.*)$", nir, re.MULTILINE))
    arguments, user_sgprs = entry_arguments(binary, chip, nir, aco_ir)
    listed = [
        {"base": base, "file": each.file, "reg": each.register, "size": each.size, "name": each.name}
        for base, each in enumerate(arguments)
    ]
    entry = {"args": listed, "user_sgprs": user_sgprs, "address32_hi": chip.address32_hi}
    config = _picked(binary.config, "float_mode", "scratch_bytes_per_wave", "rsrc1", "rsrc2", "rsrc3")
    info, dims = binary.info, texture_dims(nir, aco_ir, is_scheduled=is_scheduled)
    if binary.stage is Stage.COMPUTE:
        entry |= {"trap_temporaries": _TRAP_TEMPORARIES} if chip.has("trap_temporaries") else {}
        size = [int(each) for each in re.findall(r"\d+", header.get("workgroup_size", ""))]
        record: Record = {"workgroup_size": size, "shared_size": int(header.get("shared_size", 0))}
    else:
        is_fragment, lds_size = binary.stage is Stage.FRAGMENT, binary.config["lds_size"] * binary.layout.lds_unit
        record = {
            "stage": "fragment" if is_fragment else "vertex",
            "hardware_stage": "ps" if is_fragment else "ngg" if info["is_ngg"] else "vs",
            "workgroup_size": [info["workgroup_size"], 1, 1],
            "shared_size": lds_size + -lds_size % _LDS_GRANULE if info["is_ngg"] else 0,
            "code_size": len(binary.code),
        }
        config |= _fragment_config(binary) if is_fragment else {}
    data, offset = binary.constant_data(int(header.get("constants", 0)))
    record |= {"config": config, "abi": entry, "constant_data": data.hex(), "constant_data_offset": offset}
    return record | ({"texture_dims": dims} if dims or binary.stage is not Stage.COMPUTE else {})


def vertex_record(binary: Binary, nir: str, state: GraphicsState | None = None) -> Record:
    info, targets = binary.info, _export_targets(nir)
    # From RDNA2, the primitive's ID is one more parameter (radv_set_vs_output_param).
    require(all(target - 32 <= info["param_exports"] for target in targets), "the parameter exports differ")
    record: Record = {}
    if state:
        buffer = {"stride": state.stride, "attributes": [asdict(each) for each in state.attributes]}
        record = {"topology": state.topology, "buffer": buffer}
    key = "location" if info["per_attribute_descriptors"] else "binding"
    record["buffer_descriptors"] = [{key: bit} for bit in _bits(info["vb_desc_usage_mask"])]
    record["pos_exports"] = sum(target in _POSITIONS for target in targets)
    record |= _picked(info, "param_exports", "clip_dist_mask", "cull_dist_mask", "pa_cl_vs_out_cntl")
    if info["is_ngg"]:
        flags = {name: bool(info[name]) for name in ("passthrough", "culling", "early_prim_export")}
        record["ngg"] = flags | _picked(info, "max_vertices", "max_primitives", "scratch_lds_base")
    return record


def fragment_record(
    binary: Binary, nir: str, state: GraphicsState | None = None, vertex: Binary | None = None
) -> Record:
    """Without the pipeline, attribute N is parameter N, and each target has some format that fits its export."""
    inputs, targets = _fragment_inputs(binary.info, vertex), list[Record]()
    for base in re.findall(r"@load_interpolated_input .*\(base=(\d+)", nir):
        require(int(base) < len(inputs) and inputs[int(base)]["mode"] != "flat", f"attribute {base} is not smooth")
    for location in range(8):
        if export := binary.info["spi_shader_col_format"] >> 4 * location & 15:  # the targets' numbers leave no gaps
            require(export < len(_EXPORT_FORMATS), "an export's format is unknown")
            name, fitting = _EXPORT_FORMATS[export]
            color = state.color_formats.get(location, fitting) if state else fitting
            targets.append({"mrt": len(targets), "location": location, "format": color, "export_format": name})
    require(all(mrt < max(len(targets), 1) for mrt in _export_targets(nir) if mrt < 8), "the colour exports differ")
    flags = {name: bool(binary.info[name]) for name in _FRAGMENT_FLAGS}
    flags |= {"dual_source": True} if state and state.dual_source else {}
    return {"samples": state.samples if state else 1, "inputs": inputs, "color_targets": targets, **flags}


def _fragment_inputs(info: Mapping[str, int], vertex: Binary | None) -> list[Record]:
    """What SPI_PS_INPUT_CNTL says (radv_emit_ps_inputs)."""
    slots = [_CLIP_DIST0 + index for index in range(2) if info["input_clips_culls_mask"] >> 4 * index & 15]
    slots += [_VAR0 + bit for bit in _bits(info["input_mask"])]
    slots += [_VIEWPORT] * info["viewport_index_input"] + [_PRIMITIVE_ID] * info["prim_id_input"]
    inputs: list[Record] = [{"attribute": 0, "mode": "point_coord"}] * info["has_pcoord"]
    for attribute, slot in enumerate(slots, len(inputs)):
        mode = next((each for each in _MODES if info[f"{each}_shaded_mask"] >> attribute & 1), "flat")
        param = vertex.info["param_offsets"] >> 8 * slot & 255 if vertex else attribute
        require(param < 32 or param in _DEFAULT_VALUES, "a parameter of the vertex shader is unknown")
        source = {"constant": _DEFAULT_VALUES[param]} if param in _DEFAULT_VALUES else {"param": param}
        inputs.append({"attribute": attribute, "mode": "float32" if slot < _PRIMITIVE_ID else mode, **source})
    require(len(inputs) == info["num_inputs"], "the number of fragment inputs differs")
    return inputs


def _fragment_config(binary: Binary) -> Record:
    """Mesa 26 works out the last two when it loads the shader."""
    config = _picked(binary.config, "spi_ps_input_ena", "spi_ps_input_addr")
    config |= _picked(
        binary.info, "spi_shader_col_format", "cb_shader_mask", "db_shader_control", "spi_shader_z_format"
    )
    return {"spi_shader_z_format": _z_format(binary.info), **config}


def _z_format(info: Mapping[str, int]) -> int:
    """As ac_get_spi_shader_z_format."""
    z, stencil, mask, alpha = (info[f"writes_{each}"] for each in ("z", "stencil", "sample_mask", "mrt0_alpha"))
    if alpha:
        name = "32_ABGR" if stencil or mask else "32_AR"
    elif mask:
        name = "32_ABGR" if z else "UINT16_ABGR"
    else:
        name = "32_GR" if stencil else "32_R" if z else "ZERO"
    return [each for each, _ in _EXPORT_FORMATS].index(name)


def _export_targets(nir: str) -> set[int]:
    return set(map(int, re.findall(r"@export_amd .*\((?:base|target)=(\d+)", nir)))


def _picked(fields: Mapping[str, int], *names: str) -> Record:
    return {name: fields[name] for name in names if name in fields}


def _bits(mask: int) -> list[int]:
    return [bit for bit in range(mask.bit_length()) if mask >> bit & 1]
