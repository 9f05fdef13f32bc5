"""The settings of one target, from target/generations.toml."""

from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from attrs import field, frozen

from .memory_model import MemoryModel


class RegisterFile(NamedTuple):
    """The registers of one SIMD, and the number that are allocated at a time."""

    size: int
    granule: int

    def allocated(self, used: int) -> int:
        return -(-max(used, 1) // self.granule) * self.granule

    def waves(self, used: int) -> int:
        return self.size // self.allocated(used)

    def share(self, waves: int) -> int:
        return self.size // waves // self.granule * self.granule


def _register_file(table: Mapping[str, int]) -> RegisterFile:
    return RegisterFile(**table)


def _optional_file(table: Mapping[str, int] | None) -> RegisterFile | None:
    return RegisterFile(**table) if table else None


def _memory_model(table: Mapping[str, Mapping[str, Sequence[str]]]) -> MemoryModel:
    return MemoryModel(**table)


def _ranges(table: Mapping[str, Sequence[int]]) -> Mapping[str, range]:
    return {name: range(*bounds) for name, bounds in table.items()}


class Checked(NamedTuple):
    """What the static checkers hold code to. The compiler must not read it, or one mistake would mislead both."""

    device_scope: Mapping[str, Sequence[str]]  # the bits of a coherent "load" and "store"
    invalidates: Mapping[str, str]  # instruction -> cache
    workgroup_shares_cache: bool  # which keeps its accesses in order
    forwards_to_itself: Sequence[str] = ()  # instructions that may read their own result as an operand


def _checked(table: Mapping[str, Any]) -> Checked:
    return Checked(**table)


@frozen(eq=False, kw_only=True)
class Limits:
    gfx: int
    elf_machine: int
    wave_sizes: Sequence[int]

    sgprs: int
    vgprs: int
    flat_scratch: int = 0  # the first of its two SGPRs, before GFX10
    flat_scratch_sgprs: int = 0  # that a wave with scratch memory must be given for it

    constant_bus: int
    vop3_literal: bool
    inverse_two_pi: bool  # is an inline constant
    sdwa_scalars: bool  # SDWA can read SGPRs and inline constants, and compare into any SGPR
    without_encodings: Sequence[str] = ()
    # Patterns for the names of instructions.
    single_bus: Sequence[str]
    keeps_other_half: Sequence[str]  # of a 16-bit result's register; with opsel for the result, all do
    loses_other_half: Sequence[str]
    early_clobber: Sequence[str]
    avoids_dpp: Sequence[str]

    offsets: Mapping[str, range] = field(converter=_ranges)
    smem_adds_both: bool  # an SGPR and a constant offset
    scratch_addresses: Sequence[str]  # the sets of operands that an access can have
    smem_overruns: bool  # a scalar load touches memory beyond its descriptor's bound, and may fault there
    # The last word of a descriptor, as ac_descriptors.c builds it. Scratch has one before GFX9.
    buffer_descriptor: int
    scratch_descriptor: int = 0
    buffer_format: Sequence[int]  # its lowest bit and its width in that word
    tid_hides_format: bool  # a descriptor that adds the lane's index needs no format
    bounds_cover_payload: bool  # a vector access is within bounds if its last byte is, not its first
    negative_scratch_offset_bug: bool
    widest_scratch_access: int  # in bytes
    memory: MemoryModel = field(converter=_memory_model)
    wave_index: Sequence[int]  # its lowest bit and its width in `tg_size`

    simds: int  # of one CU
    wgp_mode: bool  # a workgroup may spread over two CUs, and the LDS of both
    most_waves: int
    vgpr_file: RegisterFile = field(converter=_register_file)  # in wave64
    sgpr_file: RegisterFile | None = field(default=None, converter=_optional_file)  # None: there are always enough
    lds_granule: int
    lds_lanes: int  # of an access, that no other wave can come between
    scratch_granule: int

    waitcnt: Mapping[str, Sequence[Sequence[int]]]  # the (lowest bit, width) of each piece of a counter, low one first
    store_counter: int = 0

    checked: Checked = field(converter=_checked)

    @property
    def counters(self) -> Mapping[str, int]:
        """The largest value of each wait counter."""
        largest = self.unpack_waitcnt(0xFFFF)
        return largest | {"vs": self.store_counter} if self.store_counter else largest

    def pack_waitcnt(self, counts: Mapping[str, int]) -> int:
        """The operand of s_waitcnt. It does not wait for a counter that is left out."""
        packed = 0
        for name, pieces in self.waitcnt.items():
            count = counts.get(name, -1)
            for low, width in pieces:
                packed |= (count & (1 << width) - 1) << low
                count >>= width
            packed |= sum((1 << width) - 1 << low for low, width in pieces) if count > 0 else 0
        return packed

    def unpack_waitcnt(self, packed: int) -> dict[str, int]:
        counts = dict.fromkeys(self.waitcnt, 0)
        for name, pieces in self.waitcnt.items():
            for low, width in reversed(pieces):
                counts[name] = counts[name] << width | packed >> low & (1 << width) - 1
        return counts


def matches(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)
