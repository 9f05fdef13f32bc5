"""What a wave exports, and the order and the flags that the hardware demands (RDNA3.5 manual, chapter 14)."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ...nir.abi import Abi
from ..errors import Fault
from .words import Flags, Words

DEPTH, NULL, POSITION, PRIMITIVE, PARAMETER = 8, 9, 12, 20, 32  # export targets; colours are 0 to 7
POSITIONS = range(POSITION, POSITION + 4)
DUAL_SOURCES = (21, 22)
GS_ALLOC_REQ = 9  # a message

# In the order of SPI_SHADER_COL_FORMAT and SPI_SHADER_Z_FORMAT, with the channel that each register carries.
# None stands for two registers, with four halves.
EXPORT_FORMATS: Mapping[str, Mapping[int, int] | None] = {
    "ZERO": {},
    "32_R": {0: 0},
    "32_GR": {0: 0, 1: 1},
    "32_AR": {0: 0, 3: 3},
    **dict.fromkeys(("FP16_ABGR", "UNORM16_ABGR", "SNORM16_ABGR", "UINT16_ABGR", "SINT16_ABGR")),
    "32_ABGR": {0: 0, 1: 1, 2: 2, 3: 3},
}


class Export(NamedTuple):
    target: int
    lanes: Flags
    registers: Mapping[int, Words]  # those that are enabled, by position; a compressed export has at most 0 and 1
    compressed: bool = False
    done: bool = False
    valid_mask: bool = False

    @property
    def channels(self) -> Words:
        """A row for each of the four registers."""
        rows = Words.undefined(4, len(self.lanes))
        for position, words in self.registers.items():
            rows[position, self.lanes] = words[self.lanes]
        return rows


def target_name(target: int) -> str:
    """As in assembly."""
    for first, count, name in ((0, 8, "mrt"), (POSITION, 4, "pos"), (PARAMETER, 32, "param")):
        if first <= target < first + count:
            return f"{name}{target - first}"
    if target in DUAL_SOURCES:
        return f"dual_src_blend{DUAL_SOURCES.index(target)}"
    return {DEPTH: "mrtz", NULL: "null", PRIMITIVE: "prim"}.get(target, f"target {target}")


def export_formats(abi: Abi) -> dict[int, str]:
    """Of each target that a fragment shader has, in the order in which they are exported."""
    assert abi.fragment
    depth = abi.config.get("spi_shader_z_format", int(abi.fragment.writes_z))
    colors = sorted((each.mrt, each.export_format) for each in abi.fragment.color_targets)
    return dict([(DEPTH, [*EXPORT_FORMATS][depth]), *colors] if 0 < depth < len(EXPORT_FORMATS) else colors)


class Exports:
    """Takes the exports of one wave, and raises a Fault at the first that is wrong."""

    def __init__(self, abi: Abi) -> None:
        self.abi = abi
        self.sent: dict[int, Export] = {}  # by target, in order

    def send(self, export: Export) -> None:
        if export.target in self.sent:
            raise Fault(f"{target_name(export.target)} is exported twice")
        self.sent[export.target] = export

    def allocate(self, m0: int) -> None:
        raise Fault("only an NGG shader can allocate exports")


class PixelExports(Exports):
    def __init__(self, abi: Abi, covered: Flags, *, exchanges: bool = False) -> None:
        super().__init__(abi)
        self._exchanges = exchanges  # the colours for dual-source blending, as from GFX11
        self._of_even_lanes: Export | None = None
        self.covered = covered
        self.formats = export_formats(abi)

    @property
    def last(self) -> Export | None:
        return next(reversed(self.sent.values()), None)

    def send(self, export: Export) -> None:
        if not (self._exchanges and export.registers and export.target != DEPTH):
            self.accept(export)
        elif export.target != (wanted := DUAL_SOURCES[self._of_even_lanes is not None]):
            raise Fault(f"with dual-source blending, the next colours must go to {target_name(wanted)}")
        elif self._of_even_lanes:
            self._accept_exchanged(self._of_even_lanes, export)
        else:
            self._of_even_lanes = export

    def _accept_exchanged(self, even: Export, odd: Export) -> None:
        """Each export has both colours of one pixel in two neighbouring lanes (ACO's p_dual_src_export_gfx11)."""
        if even.registers.keys() != odd.registers.keys() or ((even.lanes != odd.lanes) & self.covered).any():
            raise Fault("the two exports of dual-source blending differ in their channels or their pixels")
        for source, export in enumerate((even, odd)):
            colour = {position: Words.undefined(len(self.covered)) for position in export.registers}
            for position, words in colour.items():
                words[::2], words[1::2] = even.registers[position][source::2], odd.registers[position][source::2]
            self.accept(export._replace(target=source, registers=colour))

    def accept(self, export: Export) -> None:
        """One in which each lane has its own pixel."""
        export, last, chip = export._replace(lanes=export.lanes & self.covered), self.last, self.abi.chip
        if last and last.done:
            raise Fault("it follows the export that has `done`")
        if export.done and not export.valid_mask and chip.has("compressed_exports"):
            raise Fault("the export that has `done` lacks the valid mask")
        if last and (last.lanes != export.lanes).any():
            raise Fault("its pixels are not those of the wave's first export")
        if export.registers:
            self._check_format(export)
        elif export.target not in ((NULL,) if chip.has("compressed_exports") else (0, DEPTH)):
            raise Fault(f"an export without data cannot go to {target_name(export.target)} on {chip.name}")
        super().send(export)

    def _check_format(self, export: Export) -> None:
        name, order = target_name(export.target), [*self.formats]
        if export.target not in self.formats:
            raise Fault(f"the pipeline has no export format for {name}")
        if later := [each for each in order[order.index(export.target) + 1 :] if each in self.sent]:
            raise Fault(f"{name} must be exported before {target_name(later[0])}")
        layout, export_format = self._layout(export.target), self.formats[export.target]
        if export.compressed != (layout is None and self.abi.chip.has("compressed_exports")):
            raise Fault(f"{name} has the format {export_format}, so it must{' not' * export.compressed} be compressed")
        if extra := export.registers.keys() - (layout or (0, 1)):
            raise Fault(f"{name} has the format {export_format}, which has no channel {'xyzw'[min(extra)]}")

    def _layout(self, target: int) -> Mapping[int, int] | None:
        is_packed = self.formats[target] == "32_AR" and self.abi.chip.has("alpha_in_second_channel")
        return {0: 0, 1: 3} if is_packed else EXPORT_FORMATS[self.formats[target]]

    def survivors(self) -> Flags:
        """Once the wave has ended."""
        assert self.abi.fragment
        last, can_discard = self.last, self.abi.fragment.can_discard
        if last is None and (can_discard or not self.abi.chip.has("optional_pixel_export")):
            raise Fault("the wave ends without an export")
        if last and not last.done:
            raise Fault("the wave's last export lacks `done`")
        # ACO's early exit leaves exec as it is, with the lanes that were demoted before.
        if can_discard and self.formats and not any(each.registers for each in self.sent.values()):
            return np.zeros_like(self.covered)
        survivors = last.lanes if last else self.covered
        if not can_discard and (survivors != self.covered).any():
            raise Fault("its exports leave out a covered pixel, though the shader cannot discard")
        missing = [target for target in self.formats if target not in self.sent or not self.sent[target].registers]
        if missing and survivors.any():
            raise Fault(f"the wave does not export {target_name(missing[0])}")
        return survivors

    def components(self, target: int) -> Words:
        """R, G, B and A, still in the export format: a 16-bit one is in the low half."""
        rows = Words.undefined(4, len(self.covered))
        if export := self.sent.get(target):
            layout, registers = self._layout(target), export.channels
            if layout is None:
                rows[::2], rows[1::2] = registers[:2].half(0), registers[:2].half(1)
            else:
                rows[[*layout.values()]] = registers[[*layout]]
        return rows


class VertexExports(Exports):
    def __init__(self, abi: Abi, targets: set[int], *, allocates: bool) -> None:
        super().__init__(abi)
        self.allocation: tuple[int, int] | None = None  # vertices and primitives, for the whole workgroup
        self.has_finished_positions = False
        self._targets, self._allocates = targets, allocates

    def allocate(self, m0: int) -> None:
        if not self.abi.is_ngg:
            super().allocate(m0)
        if not self._allocates or self.allocation:
            raise Fault("only the first wave may allocate exports, once, and not where the hardware does it")
        if m0 & ~0x7FF7FF:
            raise Fault(f"M0 is {m0:#x}, which is no count of vertices and primitives")
        self.allocation = m0 & 0x7FF, m0 >> 12

    def send(self, export: Export) -> None:
        name = target_name(export.target)
        if export.target not in self._targets:
            raise Fault(f"the pipeline has no place for {name}")
        if export.compressed:
            raise Fault(f"{name} must not be compressed")
        if self.abi.is_ngg and not export.lanes.any():
            return
        if self._allocates and not self.allocation:
            raise Fault("it comes before the workgroup's exports are allocated")
        if export.target in POSITIONS:
            if self.has_finished_positions:
                raise Fault("it follows the position export that has `done`")
            self.has_finished_positions = export.done
        elif export.done != (export.target == PRIMITIVE):
            raise Fault(f"{name} must{' not' * export.done} have `done`")
        super().send(export)
