"""What one chip has, from target/chips.toml and its generation in target/generations.toml."""

import tomllib
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import cache
from typing import Any, NamedTuple

from attrs import field, fields_dict, frozen

from ..support.errors import InputError, Location
from ..support.files import DATA, read_text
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


def _ranges(table: Mapping[str, Sequence[int]]) -> Mapping[str, range]:
    return {name: range(*bounds) for name, bounds in table.items()}


class Checked(NamedTuple):
    """What the checkers and the emulator hold code to. The compiler must not read it: one mistake would fool both."""

    buffer_descriptor: int  # the last word, as RADV writes it
    device_scope: Mapping[str, Sequence[str]]  # the bits of a coherent "load" and "store"
    invalidates: Mapping[str, str]  # instruction -> cache
    workgroup_shares_cache: bool  # which keeps its accesses in order
    forwards_to_itself: Sequence[str] = ()  # instructions that may read their own result as an operand


@frozen(eq=False, kw_only=True)
class Chip:
    name: str  # LLVM's
    family: str  # Mesa's
    opcodes: str  # the name of its table
    generation: str
    gfx: int  # for the rule language, and to look things up in target/. Python asks for features
    features: Mapping[str, bool]  # all that there are, hazards too
    hazards: Sequence[str]
    elf_machine: int
    wave_sizes: Sequence[int]

    sgprs: int
    vgprs: int
    flat_scratch: int = 0  # the first of its two SGPRs, before GFX10
    flat_scratch_sgprs: int = 0  # that a wave with scratch memory must be given for it

    constant_bus: int
    without_encodings: Sequence[str] = ()
    # Patterns for the names of instructions.
    single_bus: Sequence[str]
    keeps_other_half: Sequence[str]  # of a 16-bit result's register; with opsel for the result, all do
    loses_other_half: Sequence[str]
    early_clobber: Sequence[str]
    avoids_dpp: Sequence[str]

    offsets: Mapping[str, range] = field(converter=_ranges)
    scratch_addresses: Sequence[str]  # the sets of operands that an access can have
    # The last word of a descriptor, as ac_descriptors.c builds it. Scratch has one before GFX9.
    buffer_descriptor: int
    scratch_descriptor: int = 0
    buffer_format: Sequence[int]  # its lowest bit and its width in that word
    widest_scratch_access: int  # in bytes
    memory: MemoryModel
    longest_clause: int
    address32_hi: int  # the upper half of RADV's 32-bit pointers
    wave_index: Sequence[int]  # its lowest bit and its width in `tg_size`

    simds: int  # of one CU
    most_waves: int
    vgpr_file: RegisterFile  # in wave64
    sgpr_file: RegisterFile | None = None  # None: there are always enough
    lds_granule: int
    lds_lanes: int  # of an access, that no other wave can come between
    scratch_granule: int

    waitcnt: Mapping[str, Sequence[Sequence[int]]]  # the (lowest bit, width) of each piece of a counter, low one first
    store_counter: int = 0
    waits: Mapping[str, Mapping[str, Sequence[int]]] = field(factory=dict)  # in their place, with split counters

    checked: Checked

    def has(self, feature: str) -> bool:
        return self.features[feature]

    @property
    def counters(self) -> Mapping[str, int]:
        """The largest value of each wait counter."""
        if self.waits:
            return {name: count for wait in self.waits for name, count in self.awaited(wait, 0xFFFF).items()}
        largest = self.unpack_waitcnt(0xFFFF)
        return largest | {"vs": self.store_counter} if self.store_counter else largest

    def wait_instructions(self, counts: Mapping[str, int]) -> list[tuple[str, int]]:
        """The names and operands of the fewest that wait for these counts."""
        if not self.waits:
            loads = [("s_waitcnt", self.pack_waitcnt(counts))] if counts.keys() - {"vs"} else []
            return [*loads, ("s_waitcnt_vscnt", counts["vs"])] if "vs" in counts else loads
        left, found = dict(counts), []
        for wait, fields in self.waits.items():
            if fields.keys() <= left.keys():
                found.append((wait, sum(left.pop(name) << low for name, (low, _) in fields.items())))
        return found

    def awaited(self, instruction: str, imm: int) -> dict[str, int]:
        """The counts that an instruction waits for, if any."""
        if instruction.startswith("s_waitcnt"):
            return {"s_waitcnt": self.unpack_waitcnt(imm), "s_waitcnt_vscnt": {"vs": imm}}.get(instruction, {})
        return {name: imm >> low & (1 << width) - 1 for name, (low, width) in self.waits.get(instruction, {}).items()}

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
        return {name: gather_bits(packed, pieces) for name, pieces in self.waitcnt.items()}


def gather_bits(word: int, pieces: Sequence[Sequence[int]]) -> int:
    """A field that lies in pieces, each given as (lowest bit, width), the low one first."""
    value = 0
    for low, width in reversed(pieces):
        value = value << width | word >> low & (1 << width) - 1
    return value


@cache
def target_table(name: str) -> dict[str, Any]:
    return tomllib.loads(read_text(DATA / f"target/{name}.toml"))


TARGETS = tuple(target_table("chips"))
_TABLES = {"memory": MemoryModel, "checked": Checked, "vgpr_file": RegisterFile, "sgpr_file": RegisterFile}


def find_chip(target: str, at: Location | None = None) -> Chip:
    if target not in TARGETS:
        raise InputError(f"{target!r} is not a supported target; the targets are {', '.join(TARGETS)}", at)
    return _real_chip(target)


@cache
def _real_chip(target: str) -> Chip:
    return changed_chip(target, {})


def changed_chip(target: str, changes: Mapping[str, Any]) -> Chip:
    """`changes` has settings, and features with true or false."""
    own, generations, known = target_table("chips")[target], target_table("generations"), target_table("features")
    shared = generations[own["generation"]]
    listed = {kind: [*shared[kind], *own.get(kind, ())] for kind in known}
    features = {name: name in listed[kind] for kind in known for name in known[kind]}
    if unknown := ({*listed["features"], *listed["hazards"]} | changes.keys() - fields_dict(Chip)) - features.keys():
        raise InputError(f"a machine has no setting `{min(unknown)}`")
    settings = {"name": target, "opcodes": target} | generations["defaults"] | shared | own
    settings |= {"features": features, "hazards": listed["hazards"]}
    for name, value in changes.items():
        (features if name in features else settings)[name] = value
    return Chip(**settings | {name: kind(**settings[name]) for name, kind in _TABLES.items() if name in settings})


def matches(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)
