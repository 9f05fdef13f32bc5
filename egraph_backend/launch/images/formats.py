"""Vulkan's formats, the hardware's numbers for them, and the conversion of texels. target/formats.toml lists them."""

import re
from collections.abc import Mapping
from functools import cache, cached_property

import numpy as np
from attrs import evolve, field, frozen

from ...lang.lane_integers import Lanes
from ...machine.chips import Chip, target_table
from ...support.errors import suggestion
from ...support.schema import Mismatch
from ..memory import Bytes
from . import channels
from .fields import generation_of

ZERO, ONE, X, Y, Z, W = 0, 1, 4, 5, 6, 7  # what a component can select: SQ_SEL
_WORD = np.uint64(0xFFFFFFFF)
_SHARED_EXPONENT = (9, 9, 9, 5)


@frozen(slots=False)
class Format:
    """Texels are rows of bytes. Their components are four rows of 32-bit words, R to A: floats, or integers."""

    widths: tuple[int, ...]  # of its channels, from the lowest bits up
    numeric: str  # UNORM, SNORM, USCALED, SSCALED, UINT, SINT, FLOAT or SRGB
    swizzle: tuple[int, ...] = (X, Y, Z, W)
    name: str = field(default="", eq=False)  # Vulkan's, if it came from there
    unsigned_alpha: bool = False

    def __str__(self) -> str:
        return self.name or f"{self.layout}_{self.numeric}"

    @property
    def layout(self) -> str:
        return "_".join(map(str, reversed(self.widths)))

    @property
    def size(self) -> int:
        return sum(self.widths) // 8

    @property
    def is_integer(self) -> bool:
        return self.numeric in ("UINT", "SINT")

    @property
    def is_depth(self) -> bool:
        return self.name.startswith("D")

    @property
    def one(self) -> int:
        return 1 if self.is_integer else 0x3F800000

    @property
    def dst_sel(self) -> int:
        return sum(selector << 3 * component for component, selector in enumerate(self.swizzle))

    def with_dst_sel(self, dst_sel: int) -> "Format":
        return evolve(self, swizzle=tuple(dst_sel >> 3 * component & 7 for component in range(4)))

    def narrowed(self, components: Lanes) -> Lanes:
        """To 16 bits, as `d16` gives them."""
        return channels.encode(self.numeric if self.is_integer else "FLOAT", 16, components)

    def widened(self, halves: Lanes) -> Lanes:
        return channels.decode(self.numeric if self.is_integer else "FLOAT", 16, halves)

    def unpack(self, texels: Bytes) -> Lanes:
        fields = self._split(texels)
        if self.widths == _SHARED_EXPONENT:
            return self._select(channels.decode_shared_exponent(fields), self.one)
        for rows, numeric, width in self._runs:
            fields[rows] = channels.decode(numeric, width, fields[rows])
        return self._select(fields, self.one)

    def pack(self, components: Lanes) -> Bytes:
        fields = self._deselect(components)
        if self.widths == _SHARED_EXPONENT:
            return self._join(channels.encode_shared_exponent(fields))
        for rows, numeric, width in self._runs:
            fields[rows] = channels.encode(numeric, width, fields[rows])
        return self._join(fields)

    def unpack_poison(self, poison: Bytes) -> Lanes:
        return self._select(self._spread(self._split(poison)), 0)

    def pack_poison(self, poison: Lanes) -> Bytes:
        return self._join(self._spread(self._deselect(poison)))

    def _spread(self, poison: Lanes) -> Lanes:
        """One undefined bit spoils a channel that is converted."""
        if self.widths == _SHARED_EXPONENT:
            poison = np.broadcast_to(poison.max(axis=0), poison.shape)
        return poison if self.widths[0] == 32 else (poison != 0) * _WORD

    @cached_property
    def _runs(self) -> list[tuple[slice, str, int]]:
        """Channels that convert alike are converted together."""
        if self.numeric == "SRGB":
            return [(slice(3), "SRGB", 8), (slice(3, 4), "UNORM", 8)]
        if len(set(self.widths)) == 1:
            return [(slice(4), self.numeric, self.widths[0])]
        numerics = [self.numeric] * 3 + [self.numeric.replace("S", "U", 1) if self.unsigned_alpha else self.numeric]
        return [(slice(row, row + 1), numerics[row], width) for row, width in enumerate(self.widths)]

    @cached_property
    def _bit_fields(self) -> tuple[Lanes, Lanes]:
        widths = np.array(self.widths, np.uint64)[:, None]
        return np.cumsum(widths, axis=0) - widths, (np.uint64(1) << widths) - np.uint64(1)

    def _split(self, texels: Bytes) -> Lanes:
        if self.widths[0] % 8 == 0:
            return np.ascontiguousarray(texels).view(f"<u{self.widths[0] // 8}").T.astype(np.uint64)
        shifts, masks = self._bit_fields
        return np.ascontiguousarray(texels).view(f"<u{self.size}").T.astype(np.uint64) >> shifts & masks

    def _join(self, fields: Lanes) -> Bytes:
        if self.widths[0] % 8 == 0:
            return fields.T.astype(f"<u{self.widths[0] // 8}", order="C").view(np.uint8)
        shifts, masks = self._bit_fields
        packed: Lanes = np.bitwise_or.reduce((fields & masks) << shifts, axis=0)
        return packed[:, None].astype(f"<u{self.size}").view(np.uint8)

    def _select(self, fields: Lanes, one: int) -> Lanes:
        choices = np.zeros((8, fields.shape[1]), np.uint64)
        choices[ONE] = choices[W] = one
        choices[X : X + len(fields)] = fields
        return choices[list(self.swizzle)]

    def _deselect(self, components: Lanes) -> Lanes:
        """A channel gets the first component that would read it."""
        selectors = range(X, X + len(self.widths))
        return components[[self.swizzle.index(each) if each in self.swizzle else each - X for each in selectors]]


def _widths(layout: str) -> tuple[int, ...]:
    return tuple(map(int, reversed(layout.split("_"))))


def _vulkan_format(name: str, numeric: str) -> Format:
    if name.startswith("R64"):  # two words, and then a 64-bit 1 for alpha (radv_compose_swizzle)
        return Format((32, 32), numeric, (X, Y, ONE, ZERO), name)
    parts = re.findall(r"([A-Z])(\d+)", name.split("_")[0])[:: -1 if "_PACK" in name else 1]
    letters = ["R" if letter in "DS" else letter for letter, _ in parts]
    swizzle = tuple(X + letters.index(each) if each in letters else ONE if each == "A" else ZERO for each in "RGBA")
    return Format(tuple(int(width) for _, width in parts), re.sub("[SU]FLOAT", "FLOAT", numeric), swizzle, name)


FORMATS: Mapping[str, Format] = {
    pattern.replace("*", numeric): _vulkan_format(pattern.replace("*", numeric), numeric)
    for pattern, numerics in target_table("formats")["vulkan"].items()
    for numeric in numerics.split()
}


@cache
def pipe_format(name: str) -> Format | None:
    """From Mesa's name, as in r8g8b8a8_unorm. The channels stay in the order of memory."""
    found = re.fullmatch(r"((?:[rgbax]\d\d?){1,4})_([us](?:norm|scaled|int)|float)", name)
    if not found:
        return None
    widths = tuple(map(int, re.findall(r"\d+", found[1])))
    return Format((32, 32) if widths == (64,) else widths, found[2].upper())


def known_format(name: str) -> str:
    """A check for schemas."""
    if name not in FORMATS:
        hint = suggestion(name.upper().removeprefix("VK_FORMAT_"), FORMATS)
        raise Mismatch(f"must be an uncompressed VkFormat without its prefix, not {name[:40]!r}{hint}")
    return name


@cache
def hardware_formats(chip: Chip) -> Mapping[int, Format]:
    """By the number in a descriptor. Before GFX10 that is data_format | num_format << 6."""
    table, unified = target_table("formats"), generation_of(chip).formats
    if not unified:
        kinds = {(each.layout, each.numeric) for each in FORMATS.values() if each.layout in table["data_format"]}
        return {table["data_format"][a] | table["num_format"][b] << 6: Format(_widths(a), b) for a, b in kinds}
    return {
        number: Format(_widths(layout), numeric)
        for first, layout, numerics in table["unified"]["common"] + table["unified"][unified]
        for number, numeric in enumerate(numerics.split(), first)
    }


@cache
def format_number(chip: Chip, wanted: Format) -> int | None:
    """None for the formats of three small channels, which a vertex shader loads one by one."""
    plain = Format(wanted.widths, wanted.numeric)
    return next((number for number, each in hardware_formats(chip).items() if each == plain), None)
