"""Runs a fragment shader by itself: waves of quads in, the surviving pixels and their exports out."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property

import numpy as np
from attrs import define, field, frozen

from ...nir.shader import intrinsics
from ..dispatch import Workgroup, scratch_address
from ..errors import Fault
from ..memory import Indices
from .exports import PixelExports
from .stage import StageDispatch, StageWave
from .words import Flags, Words

_PARAMETER_OFFSET = 0x280  # where in the LDS the attributes are; any multiple of 128 would do
_FULLY_COVERED = 1 << 31  # of `prim_mask`: a centroid is then the pixel's centre
_TRIANGLES, _ONE_SAMPLE = 2 << 22, 1 << 6 | 1  # of `ps_state` (radv_emit_fs_state)


@frozen(eq=False, slots=False)
class FragmentWave:
    """Whole quads, from lane 0 on: top left, top right, bottom left, bottom right. There may be too few to fill it."""

    covered: Flags  # for each lane; the others are helpers
    primitives: Indices  # for each quad, counting up from 0
    entry: Mapping[str, Words]  # VGPR arguments by name: a row for each register, a column for each lane
    attributes: Words  # by primitive, attribute and channel: P0, P10 and P20; if explicit, P0, P1 and P2

    @cached_property
    def prim_mask(self) -> int:
        """From bit 16 it says of each quad but the first whether it starts a primitive (RDNA3.5 manual, 12.2.1)."""
        starts = sum(1 << 16 + quad for quad in np.flatnonzero(np.diff(self.primitives)).tolist())
        return _PARAMETER_OFFSET | starts | _FULLY_COVERED * bool(self.covered.all())

    def parameters(self, attribute: int, channel: int, wave_size: int) -> Words:
        """Three rows, with a column for each lane."""
        if attribute >= (count := self.attributes.values.shape[1]):
            raise Fault(f"it reads attribute {attribute}, but the pipeline has {count}")
        rows = Words.undefined(3, wave_size)
        of_lanes = self.attributes[np.repeat(self.primitives, 4), attribute, channel]
        rows[:, : len(self.covered)] = Words(of_lanes.values.T, of_lanes.poison.T)
        return rows


@frozen(eq=False)
class PixelWave(StageWave):
    """Its `lanes` are those of its quads, which all have their arguments. Only the covered ones start active."""

    exports: PixelExports
    pixels: FragmentWave

    def __str__(self) -> str:
        return f"fragment wave {self.workgroup[0]}"


@frozen(eq=False)
class ShadedPixels:
    survivors: Flags  # for each lane of the wave
    exports: Mapping[int, Words]  # by export target: see PixelExports.components


@define(eq=False, kw_only=True)
class FragmentDispatch(StageDispatch):
    waves: Iterable[FragmentWave]
    # Vulkan leaves open whether helper lanes that nothing needs take part in subgroup operations. In the interpreter
    # they do only if this is set. ACO's do from GFX11 on, in a shader that has an input.
    always_runs_helpers: bool = False
    # Nor need they if all that asks for them can be folded away. This keeps them out of all but quad operations.
    excludes_helpers: bool = False
    results: list[ShadedPixels] = field(factory=list, init=False)  # each is there before the next wave is taken

    def workgroups(self) -> Iterator[Workgroup]:
        abi = self.shader.abi
        exchanges = any(each.name == "export_dual_src_blend_amd" for each in intrinsics(self.shader.body))
        for number, wave in enumerate(self.waves):
            covered = np.pad(wave.covered, (0, abi.wave_size - len(wave.covered)))
            exports = PixelExports(abi, covered, exchanges=exchanges)
            scalars = {"prim_mask": wave.prim_mask, "ps_state": _TRIANGLES | _ONE_SAMPLE, "provoking_vertex": 0}
            arguments = self._entry(0, {name: Words.of(value) for name, value in scalars.items()} | dict(wave.entry))
            start = PixelWave((number, 0, 0), 0, len(wave.covered), arguments, scratch_address(0), exports, wave)
            yield self._workgroup(number, [start])
            try:
                survivors = exports.survivors()
            except Fault as fault:
                raise Fault(f"{start}: {fault}") from None
            self.results.append(ShadedPixels(survivors, {each: exports.components(each) for each in exports.formats}))
