"""The formats of typed buffer loads, and how many channels one load may fetch (Mesa's ac_shader_util.c)."""

import re
from itertools import chain
from typing import NamedTuple

from .chips import Chip, target_table

_NAME = re.compile(r"((?:[rgba]\d{1,2}){1,4})_([a-z]+)")


class VertexFormat(NamedTuple):
    widths: tuple[int, ...]  # of its channels in bits, from the lowest up
    numeric: str

    @property
    def channel_size(self) -> int:
        """In bytes; 0 if the channels are packed, and can only be fetched together."""
        return 0 if self.widths[0] % 8 else self.widths[0] // 8

    def number(self, chip: Chip, channels: int) -> int | None:
        """The `format` of a load that fetches so many of them, if there is one."""
        table, layout = target_table("formats"), "_".join(map(str, reversed(self.widths[:channels])))
        if not chip.has("unified_formats"):
            data, numeric = table["data_format"].get(layout), table["num_format"].get(self.numeric)
            return None if data is None or numeric is None else int(data | numeric << 4)
        rows = table["unified"]["common"] + table["unified"]["gfx11" if chip.has("fewer_formats") else "gfx10"]
        numbers = ((first, numerics.split()) for first, each, numerics in rows if each == layout)
        return next((first + each.index(self.numeric) for first, each in numbers if self.numeric in each), None)

    def safe_fetch(self, chip: Chip, first: int, wanted: int, alignment: int) -> int:
        """How many channels to fetch from `first` on: more than wanted if that saves a load, or else fewer."""
        if not self.channel_size:
            return len(self.widths)
        for count in chain(range(wanted, len(self.widths) - first + 1), range(wanted - 1, 1, -1)):
            is_aligned = not chip.has("aligned_typed_loads") or alignment % (count * self.channel_size) == 0
            if is_aligned and self.number(chip, count) is not None:
                return count
        return 1


def vertex_format(name: str, chip: Chip) -> VertexFormat | None:
    """By Mesa's name, such as r8g8b8a8_snorm. The order of the letters is the shader's business."""
    if not (found := _NAME.fullmatch(name)):
        return None
    described = VertexFormat(tuple(map(int, re.findall(r"\d+", found[1]))), found[2].upper())
    is_uniform = len(set(described.widths)) == 1 or not described.channel_size
    number = described.number(chip, 1 if described.channel_size else len(described.widths))
    is_in_words = described.channel_size or sum(described.widths) == 32
    return described if number and is_uniform and is_in_words and described.numeric != "SRGB" else None
