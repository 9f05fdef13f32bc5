"""The registers of one lane as symbolic values, beside the concrete ones of the emulator."""

from collections.abc import Sequence

from ...emulate.vgprs import VGPR_COUNT
from ...emulate.wave import Wave
from ...machine.locations import NULL, Const, File, Reg, Source
from ...machine.specs import DstUnused
from ..differential.symbolic import Symbolic, SymbolicGraph
from .pieces import CONCRETE, LOST, Piece, assembled, pieces_of


class ShadowRegisters:
    def __init__(self, graph: SymbolicGraph, wave: Wave, lane: int) -> None:
        self._graph, self._wave, self._lane = graph, wave, lane
        self._files: dict[File, list[Piece]] = {each: pieces_of(None, 4 * VGPR_COUNT) for each in File}
        self._own_bits: dict[Symbolic, Symbolic] = {}  # of lane masks

    def pieces(self, reg: Reg) -> list[Piece]:
        return self._files[reg.file][reg.start : reg.start + reg.size]

    def is_concrete(self, source: Source | None) -> bool:
        return not isinstance(source, Reg) or self.pieces(source).count(CONCRETE) == source.size

    def is_lost(self, source: Source | None) -> bool:
        return isinstance(source, Reg) and LOST in self.pieces(source)

    def concrete(self, reg: Reg) -> int:
        if reg.file is File.VGPR:
            return int(self._wave.vgprs.read(reg, self._wave.active)[0][self._lane])
        return self._wave.read_scalar(reg)[0]

    def read(self, source: Source | None) -> Symbolic:
        """Up to 8 bytes."""
        if not isinstance(source, Reg):
            value, size = source if isinstance(source, Const) else (0, 4)
            return self._graph.constant(8 * size, value)
        return assembled(self._graph, self.pieces(source), self.concrete(source))

    def own_bit(self, source: Source | None) -> Symbolic:
        """Of a lane mask."""
        mask = self.read(source)
        return self._own_bits.get(mask) or self._graph.bits(mask, self._lane, 1)

    def write(self, reg: Reg, pieces: Sequence[Piece], unused: DstUnused = DstUnused.ANY) -> None:
        """After the emulator has written it."""
        file = self._files[reg.file]
        if reg.file is File.SGPR and reg.number == NULL:
            return
        if reg.file is File.VGPR and reg.size < 4 and unused is not DstUnused.KEEP:
            file[reg.start - reg.byte : reg.start - reg.byte + 4] = [CONCRETE] * 4
            if unused is DstUnused.SIGN:
                pieces = self.sign_extended(pieces, self.concrete(reg), 4 - reg.byte)
        file[reg.start : reg.start + len(pieces)] = pieces

    def write_mask(self, reg: Reg, bit: Symbolic, lanes: int) -> None:
        """As a ballot in the NIR's path: if the lanes agree, they are taken to change together."""
        value = self.concrete(reg)
        bits = lanes if value in (0, lanes) else 1 << self._lane
        sides = (self._graph.constant(8 * reg.size, each) for each in (value | bits, value & ~bits))
        mask = self._graph.apply("bcsel", bit, *sides)
        self._own_bits[mask] = bit
        self.write(reg, pieces_of(mask, reg.size))

    def sign_extended(self, pieces: Sequence[Piece], value: int, count: int) -> list[Piece]:
        return pieces_of(self._graph.gate("sext", 32, assembled(self._graph, pieces, value)), count)
