"""What one chip has, from target/chips.toml and its generation in target/generations.toml."""

import fnmatch
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

from attrs import field, fields_dict, frozen

from ..lang.meanings import Settings
from ..support.errors import InputError, Location, UnsupportedError, suggestion
from ..support.files import DATA, read_text
from .memory_model import MemoryModel
from .opcodes import Row, opcode_table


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
    aliases: Sequence[str] = ()
    main: bool = False  # it stands for its generation in the fuzzer, the tests and the published figures
    opcodes: str  # the name of its table
    lacks: Sequence[str] = ()  # patterns for the instructions that only other chips of that table have
    costs: Mapping[str, Mapping[str, int]] = field(factory=dict)  # where they differ from target/costs.toml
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

    shader_cycles: int = 0  # the bits of the hardware register that counts them; without one, s_memtime does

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
    separate_addresses: Mapping[str, int]  # the most that an image instruction can name (NSA), by its format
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
    def instructions(self) -> Mapping[str, Row]:
        return _rows(self.opcodes, tuple(self.lacks))

    def settings(self, wave_size: int) -> Settings:
        """What the rules see of it, in the default float mode."""
        return Settings(
            self.gfx,
            wave_size,
            dot_product="v_dot4_u32_u8" in self.instructions,
            fast_fma=self.has("fast_fma"),
            fused_mix="v_fma_mix_f32" in self.instructions,
        )

    def shares_nir_with(self, other: "Chip") -> bool:
        """RADV lowers a compute shader and lays out its arguments by these alone (ac_nir.c, radv_shader_args.c)."""
        ours, theirs = self.settings(64), other.settings(64)
        is_alike = ours.dot_product == theirs.dot_product and ours.fused_mix == theirs.fused_mix
        return is_alike and self.generation == other.generation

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


@cache
def _rows(table: str, lacks: tuple[str, ...]) -> Mapping[str, Row]:
    rows = opcode_table(table)
    lacking = {name for pattern in lacks for name in fnmatch.filter(rows, pattern)}
    return {name: row for name, row in rows.items() if name not in lacking}


TARGETS = tuple(target_table("chips"))
MAIN_TARGETS = tuple(name for name, chip in target_table("chips").items() if chip.get("main"))
TARGET_NAMES: Mapping[str, str] = {  # every name of a chip -> LLVM's
    name: target
    for target, chip in reversed(target_table("chips").items())
    for name in (target, chip["family"], *chip.get("aliases", ()))
}
_TABLES = {"memory": MemoryModel, "checked": Checked, "vgpr_file": RegisterFile, "sgpr_file": RegisterFile}


def find_chip(target: str, at: Location | None = None) -> Chip:
    """By LLVM's name or Mesa's, in any case."""
    name = str(target).lower()
    if name in TARGET_NAMES:
        return _real_chip(TARGET_NAMES[name])
    for kind, refused in target_table("unsupported").items():
        if name in refused["names"]:
            raise UnsupportedError(f"{target!r} is a {kind} chip, which is not supported: {refused['reason']}", at)
    hint = suggestion(name, TARGET_NAMES) or "."
    raise InputError(f"{target!r} is not a supported target{hint} `egb targets` lists them", at)


def target_name(target: str) -> str:
    """LLVM's, which all results carry."""
    return find_chip(target).name


@cache
def _real_chip(target: str) -> Chip:
    return changed_chip(target, {})


def changed_chip(target: str, changes: Mapping[str, Any]) -> Chip:
    """`changes` has settings, and features with true or false."""
    own, generations, known = target_table("chips")[target], target_table("generations"), target_table("features")
    shared = _generation(own["generation"])
    listed = {kind: [*shared[kind], *own.get(kind, ())] for kind in known}
    features = {name: name in listed[kind] for kind in known for name in known[kind]}
    if unknown := ({*listed["features"], *listed["hazards"]} | changes.keys() - fields_dict(Chip)) - features.keys():
        raise InputError(f"a machine has no setting `{min(unknown)}`")
    settings = {"name": target} | generations["defaults"] | shared | own
    settings |= {"features": features, "hazards": listed["hazards"]}
    for name, value in changes.items():
        (features if name in features else settings)[name] = value
    return Chip(**settings | {name: kind(**settings[name]) for name, kind in _TABLES.items() if name in settings})


def _generation(name: str) -> dict[str, Any]:
    own = dict(target_table("generations")[name])
    if "like" not in own:
        return own
    model, without = _generation(own.pop("like")), own.pop("without_features", ())
    kept = [each for each in model["features"] if each not in without]
    return model | own | {"features": [*kept, *own.get("features", ())]}


def matches(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatch.fnmatchcase(name, pattern) for pattern in patterns)
