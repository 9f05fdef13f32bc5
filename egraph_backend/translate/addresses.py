"""Where a memory intrinsic points, as a term that rules can give an addressing mode."""

from collections.abc import Sequence
from typing import NamedTuple

from ..machine.machine import Machine
from ..machine.memory_model import Access, Space
from .context import Context
from .nodes import Address, Pair
from .uses import Place, Use

_LDS_OFFSETS = 0xFFFF
_PAIR_OFFSETS = 0xFF


def scalar_load_words(machine: Machine) -> tuple[int, ...]:
    return (1, 2, 3, 4, 8, 16) if "s_load_dwordx3" in machine.specs else (1, 2, 4, 8, 16)


class Structure(NamedTuple):
    """The further parts of an address in a buffer of records. Bounds and swizzling treat each in its own way."""

    record: int | None  # its index
    scalar_offset: int | None


class Pointer(NamedTuple):
    access: Access
    offset: int
    base: int | None = None  # in global memory
    constant: int = 0  # what is added to those two, without wrapping
    descriptor: Sequence[int] = ()
    structure: Structure | None = None

    def vector_address(self, ctx: Context, skip: int, pair: Pair | None = None) -> Address:
        """At `skip` bytes further."""
        if self.base is not None:
            total = self.base
            if (known := ctx.graph.value_of(self.offset)) is None:
                total = ctx.op("iadd", total, ctx.from_words([self.offset, ctx.constant(0)]))
            return self._address(ctx.op("global_address", ctx.plus(total, self.constant + skip + (known or 0))))
        offset = ctx.plus(self.offset, skip)
        if self.structure:
            record, scalar = self.structure
            return self._address(ctx.op("record_address", offset))._replace(
                record=None if record is None else Use(record, Place.VGPR),
                scalar_offset=None if scalar is None else Use(scalar, Place.SGPR),
            )
        if self.access.space is not Space.LDS:
            return self._address(ctx.op(f"{self.access.space.value}_address", offset))
        unit, room = (pair.unit, (_PAIR_OFFSETS - max(pair[1:])) * pair.unit) if pair else (1, _LDS_OFFSETS)
        return self._address(ctx.op("lds_address", offset, ctx.constant(unit), ctx.constant(room)), pair)

    def scalar_address(self, ctx: Context, skip: int) -> Address:
        if self.base is None:
            return self._address(ctx.op("scalar_buffer_address", ctx.plus(self.offset, skip)))
        beyond, known = self.constant + skip, ctx.graph.value_of(self.offset)
        if known is not None and 0 <= known + beyond < 1 << 32:
            return self._address(ctx.op("scalar_address", self.base, ctx.constant(known + beyond)))
        return self._address(ctx.op("scalar_address", ctx.plus(self.base, beyond), self.offset))

    def _address(self, marked: int, pair: Pair | None = None) -> Address:
        return Address(Use(marked, Place.ADDRESS), [Use(word, Place.INTO_SGPR) for word in self.descriptor], pair)


def data_uses(ctx: Context, words: Sequence[int]) -> list[Use]:
    """For one operand. One whole register can be shared with other users; anything else is gathered by a copy."""
    is_whole = len(words) == 1 and (ctx.graph.sizes[words[0]] == 32 or ctx.is_uniform(words[0]))
    return [Use(word, Place.VGPR if is_whole else Place.INTO_VGPR) for word in words]
