"""Writes what a fragment wave has exported into the colour and depth targets. Nothing blends, and no test fails."""

import numpy as np

from ...nir.abi import Abi
from ..errors import Fault
from ..images import channels
from ..memory import Bytes
from .description import Draw, Target
from .exports import DEPTH
from .fragments import FragmentWave, ShadedPixels
from .words import Flags, Words

_HALVES = {"FP16": "FLOAT", "UNORM16": "UNORM", "SNORM16": "SNORM", "UINT16": "UINT", "SINT16": "SINT"}
_SAMPLE_MASK = 2  # its channel in the depth export


class Framebuffer:
    def __init__(self, draw: Draw, abi: Abi) -> None:
        assert abi.fragment
        self._draw, self._state = draw, abi.fragment
        self._texels: dict[Target, Bytes] = {
            each: np.frombuffer(each.content, np.uint8).reshape(*draw.extent[::-1], -1).copy()
            for each in draw.attachments
        }

    def content_of(self, target: Target) -> bytes:
        return self._texels[target].tobytes()

    def write(self, wave: FragmentWave, shaded: ShadedPixels) -> None:
        state, lanes = self._state, len(wave.covered)
        survivors = shaded.survivors[:lanes]
        exports = {target: words[:, :lanes] for target, words in shaded.exports.items()}
        if state.writes_sample_mask and DEPTH in exports:
            mask = exports[DEPTH][_SAMPLE_MASK]
            _require_defined(wave, survivors & (mask.poison & 1 != 0), "the sample mask")
            survivors = survivors & (mask.values & 1 != 0)
        for each in state.attachments:
            colors = exports[each.mrt]
            if numeric := _HALVES.get(each.export_format.partition("_")[0]):
                colors = Words(channels.decode(numeric, 16, colors.values), colors.poison)
            self._store(self._draw.targets[each.location], wave, survivors, colors)
        if self._draw.depth:
            is_early = state.early_fragment_test
            is_exported = state.writes_z and DEPTH in exports and not is_early
            depth = exports[DEPTH][0] if is_exported else wave.entry["frag_pos.z"]
            clamped = channels.float_bits(np.clip(np.nan_to_num(channels.reals(depth.values)), 0, 1))
            rows = Words(np.tile(clamped, (4, 1)), np.tile(depth.poison, (4, 1)))
            self._store(self._draw.depth, wave, wave.covered if is_early else survivors, rows)

    def _store(self, target: Target, wave: FragmentWave, lanes: Flags, components: Words) -> None:
        is_undefined = target.format.pack_poison(components.poison).any(axis=1)
        _require_defined(wave, lanes & is_undefined, f"a channel of {target.file}")
        pixels = wave.entry["pos_fixed_pt"].values[lanes]
        self._texels[target][pixels >> 16, pixels & 0xFFFF] = target.format.pack(components.values[:, lanes])


def _require_defined(wave: FragmentWave, is_undefined: Flags, what: str) -> None:
    if is_undefined.any():
        y, x = divmod(int(wave.entry["pos_fixed_pt"].values[is_undefined][0]), 1 << 16)
        causes = "the shaders never wrote it, or a derivative read a lane that was not computed"
        raise Fault(f"pixel ({x}, {y}) exports undefined bits to {what}; perhaps {causes}")
