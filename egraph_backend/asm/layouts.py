"""The bit fields of each instruction format, from target/encodings.toml."""

import tomllib
from collections.abc import Mapping
from functools import cache

from attrs import define, field, frozen

from ..machine.chips import gather_bits
from ..machine.constants import Encoded
from ..support.files import DATA, read_text

Fields = dict[str, int]


@define
class BitFields:
    """The values of an instruction's fields: the stage between an Instruction and its bytes."""

    fields: Fields
    extension: Fields = field(factory=dict)  # those of the SDWA or DPP word
    literal: int | None = None
    nsa: bytes = b""  # the words that name an image instruction's further addresses
    sources: dict[int, Encoded] = field(factory=dict)  # by operand, for those that the text shows


@frozen(eq=False)
class Layout:
    name: str
    prefix: str
    size: int  # in bytes
    pieces: Mapping[str, tuple[tuple[int, int], ...]]  # field -> (lowest bit, width) of each piece, the low one first

    def width(self, name: str) -> int:
        return sum(width for _, width in self.pieces.get(name, ()))

    def pack(self, fields: Mapping[str, int]) -> int:
        """Fields that the format does not have are passed over."""
        word = int(self.prefix.ljust(32, "0"), 2)
        for name, value in fields.items():
            if value and name in self.pieces:
                for low, width in self.pieces[name]:
                    word |= (value & (1 << width) - 1) << low
                    value >>= width
                if value:
                    raise ValueError(f"{fields[name]} does not fit the field `{name}` of {self.name}")
        return word

    def unpack(self, word: int) -> Fields:
        return {name: gather_bits(word, pieces) for name, pieces in self.pieces.items()}


@cache
def layouts(gfx: int) -> Mapping[str, Layout]:
    table = tomllib.loads(read_text(DATA / "target/encodings.toml"))
    return {
        name: _layout(name, each.get("prefix", ""), each.get("fields", ""))
        for name, versions in table.items()
        for each in versions
        if gfx in each.get("gfx", [gfx])
    }


def layout_of(first_word: int, gfx: int) -> Layout | None:
    return _by_leading_bits(first_word >> 23, gfx)


@cache
def _by_leading_bits(leading: int, gfx: int) -> Layout | None:
    matching = [each for each in layouts(gfx).values() if each.prefix and f"{leading:09b}".startswith(each.prefix)]
    return max(matching, key=lambda each: len(each.prefix), default=None)


def _layout(name: str, prefix: str, fields: str) -> Layout:
    pieces = {each: tuple(map(_piece, spans)) for each, *spans in map(str.split, filter(None, fields.split(",")))}
    last_word = max((low // 32 for spans in pieces.values() for low, _ in spans), default=0)
    return Layout(name, prefix, 4 * (last_word + 1), pieces)


def _piece(span: str) -> tuple[int, int]:
    high, _, low = span.partition(":")
    return int(low or high), int(high) - int(low or high) + 1
