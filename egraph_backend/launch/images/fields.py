"""Where each generation has the fields of its descriptors, from target/descriptors.toml."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from attrs import frozen

from ...machine.chips import Chip, target_table

_KINDS = {"buffer": 4, "image": 8, "sampler": 4}  # with their sizes in words


@frozen(eq=False)
class Fields:
    words: int
    pieces: Mapping[str, Sequence[Sequence[int]]]

    def width(self, name: str) -> int:
        return sum(width for _, _, width in self.pieces[name])

    def pack(self, **values: int) -> bytes:
        """Values for fields that this generation lacks are left out."""
        packed = 0
        for name, value in values.items():
            for word, low, width in self.pieces.get(name, ()):
                packed |= (value & (1 << width) - 1) << 32 * word + low
                value >>= width
        return packed.to_bytes(4 * self.words, "little")

    def unpack(self, words: Sequence[int]) -> dict[str, int]:
        values = dict.fromkeys(self.pieces, 0)
        for name, pieces in self.pieces.items():
            for word, low, width in reversed(pieces):
                values[name] = values[name] << width | words[word] >> low & (1 << width) - 1
        return values


@frozen(eq=False, kw_only=True)
class Generation:
    buffer: Fields
    image: Fields
    sampler: Fields
    fmask_formats: Mapping[str, int]  # by the number of samples, with as many fragments (ac_build_fmask_descriptor)
    formats: str = ""  # the table in formats.toml's [unified], if it has one
    unsigned_alpha: bool  # in a buffer's 2_10_10_10, whatever the numeric format (ac_shader_util.c)
    nearest_integer_gathers: bool  # they start half a texel too far (lower_gather4_integer in ac_nir_to_llvm.c)
    records_are_bytes: bool = False  # even where there is a stride (radv_make_texel_buffer_descriptor)
    index_selects_bounds: bool = False  # records are bytes unless the instruction has an index (visit_load_buffer)
    instructions_have_dim: bool = False  # otherwise `da` says only whether there is a layer
    stores_repeat_first_channel: bool = False  # in the channels that they lack, not zero (visit_image_store)


@cache
def generation_of(chip: Chip) -> Generation:
    settings = _settings(chip.name if chip.name in target_table("descriptors") else chip.generation)
    for kind, words in _KINDS.items():
        settings[kind] = Fields(words, {name: pieces for name, pieces in settings[kind].items() if pieces})
    return Generation(**settings)


def _settings(name: str) -> dict[str, Any]:
    own = dict(target_table("descriptors")[name])
    if "like" not in own:
        return own
    model = _settings(own.pop("like"))
    return model | own | {kind: model[kind] | own.get(kind, {}) for kind in _KINDS}
