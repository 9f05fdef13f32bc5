"""Builders of the shaders that need an ABI file: those with images, and fragment shaders."""

import json
from collections.abc import Mapping

from attrs import define, field

from ...machine.chips import find_chip
from ...nir.abi import DEFAULT_ADDRESS32_HI, place_arguments
from ...nir.builder import Operand, ShaderBuilder
from ...nir.shader import Source
from ...nir.ssa_text import operands_text

# The bindings of set 0, after four buffers. A name is the dimension of a texture, or stands for its own type.
TEXTURES = ("2d", "3d", "2darray", "cube", "1d")
_TYPES = {
    **{f"buffer {each}": ("storage_buffer", 16) for each in range(4)},
    **dict.fromkeys(TEXTURES, ("combined_image_sampler", 96)),
    "own": ("storage_image", 32),
    "counters": ("storage_image", 32),
    "buffer": ("uniform_texel_buffer", 16),
}
_OFFSETS = {name: sum(size for _, size in [*_TYPES.values()][:at]) for at, name in enumerate(_TYPES)}
_SAMPLER_AT = 80


@define(eq=False)
class ImageBuilder(ShaderBuilder):
    _dimensions: dict[str, str] = field(factory=dict, init=False)

    def handle(self, name: str, words: int = 8, offset: int = 0) -> Source:
        pointer = self.alu("pack_64_2x32_split", self._argument("scalar", 1), DEFAULT_ADDRESS32_HI)
        return self.intrinsic("load_smem_amd", pointer, _OFFSETS[name] + offset, components=words, align_mul=16)

    def texture(self, opcode: str, dimension: str, size: int, count: int, roles: Mapping[str, Operand]) -> Source:
        sources = {"texture_handle": self.handle(dimension, 4 if dimension == "buffer" else 8)}
        if opcode != "txf":
            sources["sampler_handle"] = self.handle(dimension, 4, _SAMPLER_AT)
        sources |= {role: self._whole(each) for role, each in roles.items()}
        listed = [f"{operands_text([source])} ({role})" for role, source in sources.items()]
        listed += ["1 (gather_component)"] * (opcode == "tg4" and "comparator" not in roles)
        result = self._text.define(size, count, f"(float{size}){opcode} {', '.join(listed)}, 0 (texture), 0 (sampler)")
        self._dimensions[f"%{result.value.number}"] = dimension
        return result

    def abi(self) -> str:
        """The text of its ABI file."""
        pushed = [(f"push_constant[{4 * word}]", "s", 1) for word in range(self.push_constants)]
        placed = place_arguments([("ring_offsets", "s", 2), ("descriptor_set[0]", "s", 1), *pushed, *self._inputs()])
        arguments = [{"name": each.name, "file": each.file, "reg": each.register, "size": each.size} for each in placed]
        bindings = zip(_TYPES.values(), _OFFSETS.values(), strict=True)
        common = {
            "target": self.target,
            "wave_size": self.wave_size,
            "abi": {"args": arguments, "user_sgprs": 3 + len(pushed), "address32_hi": DEFAULT_ADDRESS32_HI},
            "descriptors": [
                {"set": 0, "binding": at, "type": kind, "offset": offset}
                for at, ((kind, _), offset) in enumerate(bindings)
            ],
            "push_constants": {"size": 4 * len(pushed)},
            "texture_dims": self._dimensions,
        }
        return json.dumps(common | self._state())

    def _inputs(self) -> list[tuple[str, str, int]]:
        """The arguments after the push constants."""
        axis = "packed" if find_chip(self.target).has("packed_local_ids") else "x"
        return [(f"local_invocation_id.{axis}", "v", 1), ("scratch_offset", "s", 1)]

    def _state(self) -> dict[str, object]:
        return {}


@define(eq=False)
class FragmentBuilder(ImageBuilder):
    """It has one target of four words. Attribute 0 is interpolated, and attribute 1 is explicit."""

    def text(self) -> str:
        lines = super().text().replace("MESA_SHADER_COMPUTE", "MESA_SHADER_FRAGMENT").splitlines(keepends=True)
        return "".join(each for each in lines if not each.startswith("workgroup_size"))

    def local_index(self) -> Source:
        """It differs for the pixels of any square of 16 by 16."""
        position = self._argument("vector", 3 + self.push_constants)
        return self.alu("ior", self.alu("iand", position, 15), self.alu("iand", self.alu("ushr", position, 12), 0xF0))

    def interpolate(self, channel: int) -> Source:
        weights = self.intrinsic("load_vector_arg_amd", base=2 + self.push_constants, components=2)
        return self.intrinsic("load_interpolated_input", weights, 0, base=0, component=channel)

    def flat(self, channel: int, vertex: int = 0) -> Source:
        if vertex:
            return self.intrinsic("load_input_vertex", vertex, 0, base=1, component=channel)
        return self.intrinsic("load_input", 0, base=1, component=channel)

    def export(self, *channels: Operand) -> None:
        self.effect("export_amd", self.vector(*(channels * 4)[:4]), base=0, wrmask="xyzw", flags=6)

    def _inputs(self) -> list[tuple[str, str, int]]:
        return [("persp_center", "v", 2), ("pos_fixed_pt", "v", 1), ("prim_mask", "s", 1), ("scratch_offset", "s", 1)]

    def _state(self) -> dict[str, object]:
        text = self.text()
        state = {
            "inputs": [{"attribute": 0, "mode": "float32"}, {"attribute": 1, "mode": "explicit"}],
            "color_targets": [{"mrt": 0, "location": 0, "format": "R32G32B32A32_UINT", "export_format": "32_ABGR"}],
            "can_discard": "@demote" in text or "@terminate" in text,
        }
        return {"stage": "fragment", "workgroup_size": [self.wave_size, 1, 1], "fragment": state}
