"""Reads the header that Mesa's nir_print.c puts above a shader."""

import re
from collections.abc import Mapping

from attrs import frozen

from ..support.errors import InputError, Location, UnsupportedError
from ..support.tables import counted
from .releases import RELEASES, Release
from .stages import BY_MESA_NAME, Stage

_OTHER_STAGES = {"TESS_CTRL": "tessellation control", "TESS_EVAL": "tessellation evaluation"}
_RAY_STAGES = ("RAYGEN", "ANY_HIT", "CLOSEST_HIT", "MISS", "INTERSECTION", "CALLABLE")

# All that ShaderBuilder writes.
_PLAIN_KEYS = frozenset(
    ("shader", "internal", "workgroup_size", "subgroup_size", "shared_size", "scratch", "float_controls_execution_mode")
)
_READ_KEYS = _PLAIN_KEYS | {"constants", "uniforms", "min_subgroup_size", "max_subgroup_size", "derivative_group"}
_READ_KEYS |= {"require_full_quads"}
_HARMLESS_KEYS = {
    "they name the shader": "source_blake3, name, label, prev_stage, next_stage, separate_shader",
    "they sum up the body": "num_textures, num_ubos, num_abos, num_ssbos, num_images, system_values_read, "
    "textures_used, textures_used_by_txf, samplers_used, images_used, image_buffers, msaa_images, bit_sizes_float, "
    "bit_sizes_int, uses_wide_subgroup_intrinsics, uses_texture_gather, uses_resource_info_query, writes_memory",
    "they sum up a stage's interface": "inputs, outputs, inputs_read, outputs_written, outputs_read, dual_slot_inputs, "
    "double_inputs, inputs_read_16bit, outputs_written_16bit, outputs_read_16bit, inputs_read_indirectly, "
    "outputs_accessed_indirectly, outputs_read_indirectly, outputs_written_indirectly, perspective_varyings, "
    "per_primitive_inputs, linear_varyings, known_interpolation_qualifiers, clip_distance_array_size, "
    "cull_distance_array_size, xfb_stride, has_transform_feedback_varyings, uses_discard, uses_fbfetch_output, "
    "needs_quad_helper_invocations, needs_coarse_quad_helper_invocations, needs_full_quad_helper_invocations",
    "the driver sets up the fixed-function hardware by them": "color_is_dual_source, uses_sample_qualifier, "
    "uses_sample_shading, early_fragment_tests, inner_coverage, post_depth_coverage, pixel_center_integer, "
    "origin_upper_left, depth_layout, window_space_position",
    "they say which passes have run": "divergence_analysis_run, flrp_lowered, io_lowered",
    "lowering has put them in the body": "api_subgroup_size, api_subgroup_size_draw_uniform, ray queries",
    "it promises nothing": "workgroup_size_hint",
}
_KNOWN_KEYS = _READ_KEYS | {key for keys in _HARMLESS_KEYS.values() for key in keys.split(", ")}
# Only derefs and calls, which are refused, could use a declaration. Specialization constants are already in the body.
_DECLARATION = re.compile(r"decl_var\s|decl_function\s|spec\[\d+\]\s*=")
_ARRAY = re.compile(r"\] \S* ?\(\S+, (\d{1,10}), (\d{1,10})\)")

_FUNCTION = re.compile(r"impl\s+\S+\s*\{")
_FIRST_BLOCK = re.compile(r"(?:(?:con|div)\s+)?block\s+(?:b|block_)\d+:")
_PROPERTY = re.compile(r"(ray queries|[a-z][\w-]*)\s*:\s*(.*)")
_NUMBER = re.compile(r"0x[0-9a-fA-F]{1,16}|0|[1-9][0-9]{0,17}")
_LAST_VAGUE_SUBGROUP_SIZE = 3  # of gl_subgroup_size; the values above it count lanes
_QUADS = 1  # of gl_derivative_group
_FIRST_WITH_QUADS = (26, 0)


@frozen
class Header:
    file: str
    properties: Mapping[str, tuple[str, int]]  # each one's text and line
    declarations: tuple[str, ...]
    unknown: tuple[tuple[str, int], ...]  # the other lines, each with its number
    start: int  # the index of the body's first line
    braced: bool  # whether the body is in an `impl`
    release: Release = RELEASES[0]  # which the body and the ABI file help to tell

    def __contains__(self, key: str) -> bool:
        return key in self.properties

    @property
    def is_supported(self) -> bool:
        return "shader" not in self or self.properties["shader"][0] in BY_MESA_NAME

    @property
    def stage(self) -> Stage:
        self.require_supported()
        return BY_MESA_NAME[self.properties["shader"][0]] if "shader" in self else Stage.COMPUTE

    @property
    def is_for_default_abi(self) -> bool:
        """As ShaderBuilder writes it. RADV's headers have many more lines, and no count in `subgroup_size`."""
        is_plain = self.properties.keys() <= _PLAIN_KEYS and not self.declarations
        return is_plain and "workgroup_size" in self and self.wave_size is not None

    @property
    def arrays(self) -> frozenset[tuple[int, int]]:
        """The set and binding of each array of descriptors."""
        return frozenset((int(found[1]), int(found[2])) for found in map(_ARRAY.search, self.declarations) if found)

    def at(self, key: str) -> Location:
        return Location(self.file, self.properties[key][1] if key in self else max(self.start, 1))

    def numbers(self, key: str, count: int) -> tuple[int, ...] | None:
        if key not in self:
            return None
        words = self.properties[key][0].replace(",", " ").split()
        if len(words) != count or not all(map(_NUMBER.fullmatch, words)):
            raise InputError(f"expected {counted(count, 'number')} after `{key}:`", self.at(key))
        return tuple(int(word, 0) for word in words)

    def number(self, key: str) -> int:
        return (self.numbers(key, 1) or (0,))[0]

    def flag(self, key: str) -> bool:
        text = self.properties.get(key, ("false",))[0]
        if text not in ("true", "false"):
            raise InputError(f"expected true or false after `{key}:`", self.at(key))
        return text == "true"

    @property
    def wave_size(self) -> int | None:
        key = self.release.wave_size_key
        size = self.number(key)
        if size <= _LAST_VAGUE_SUBGROUP_SIZE or (key != "subgroup_size" and self.number("min_subgroup_size") < size):
            return None
        if size not in (32, 64):
            raise UnsupportedError(f"`{key}` is {size}, but a wave has 32 or 64 lanes", self.at(key))
        return size

    @property
    def float_controls(self) -> int:
        """In Mesa 25.0's bits."""
        key = "float_controls_execution_mode"
        controls, first = self.number(key), self.release.first_float_control
        if controls and first is None:
            cause = f"Mesa 25.3 and 26 count the bits of `{key}` differently, and nothing says which made this dump"
            raise UnsupportedError(f'{cause}; give the ABI file a key such as "driver": "Mesa 26.0"', self.at(key))
        controls <<= first or 0
        if controls >> 21:
            raise UnsupportedError(f"`{key}` has a bit that is not known", self.at(key))
        return controls

    def require_supported(self) -> None:
        if not self.is_supported:
            printed = self.properties["shader"][0][:40]
            name = printed.removeprefix("MESA_SHADER_")
            kind = "ray" if name in _RAY_STAGES else _OTHER_STAGES.get(name, name.lower())
            cause = f"{kind} shaders ({printed}) are not supported, only compute, vertex and fragment shaders"
            raise UnsupportedError(cause, self.at("shader"))

    @property
    def has_quad_groups(self) -> bool:
        """Whether each four lanes of a compute shader are a square of invocations."""
        if (has_them := self.number("derivative_group") == _QUADS) and self.release.version < _FIRST_WITH_QUADS:
            cause = "a `derivative_group` of quads is not supported before Mesa 26, whose RADV brought it to all chips"
            raise UnsupportedError(cause, self.at("derivative_group"))
        return has_them

    def require_understood(self) -> None:
        for text, line in self.unknown:
            found = _PROPERTY.fullmatch(text)
            if found and found[1] in self:
                raise InputError(f"the header has `{found[1]}` twice", Location(self.file, line))
            cause = f"the header line `{text[:60]}` is not supported, and could change what the shader means"
            raise UnsupportedError(cause, Location(self.file, line))
        if "variable" in self.properties.get("workgroup_size", ("",))[0]:
            raise UnsupportedError("a variable `workgroup_size` is not supported", self.at("workgroup_size"))


def find_headers(lines: list[str], file: str, skipped: int = 0) -> list[Header]:
    """One for each function. It starts at `shader:`; without that, it is the lines above that look like a header's."""
    headers: list[Header] = []
    above: list[tuple[str, int]] = []
    is_open = False  # by `shader:`
    for number, line in enumerate(map(str.strip, lines), start=skipped + 1):
        if ("%" in line and not is_open) or not line or line.startswith(("//", "#")):
            continue
        if _FUNCTION.match(line):
            headers.append(_header(file, above, number, braced=True))
            above, is_open = [], False
        elif not headers and _FIRST_BLOCK.match(line):
            return [_header(file, above, number - 1, braced=False)]
        elif line.startswith("shader:"):
            above, is_open = [(line, number)], True
        elif is_open or _DECLARATION.match(line) or ((found := _PROPERTY.fullmatch(line)) and found[2]):
            above.append((line, number))
    if not headers and is_open:
        _header(file, above, 0, braced=True).require_supported()
        raise InputError(
            "the text ends before the shader's `impl`; was it cut short?", Location(file, skipped + len(lines))
        )
    return headers


def _header(file: str, lines: list[tuple[str, int]], start: int, *, braced: bool) -> Header:
    properties: dict[str, tuple[str, int]] = {}
    declarations, unknown = [], []
    for text, number in lines:
        found = _PROPERTY.fullmatch(text)
        if found and found[1] in _KNOWN_KEYS and found[1] not in properties:
            properties[found[1]] = found[2], number
        elif _DECLARATION.match(text):
            declarations.append(text)
        else:
            unknown.append((text, number))
    return Header(file, properties, tuple(declarations), tuple(unknown), start, braced)
