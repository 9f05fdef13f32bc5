"""Machine code as values. The same classes serve before and after register allocation, and for decoded bytes."""

from collections.abc import Iterator
from typing import NamedTuple

from attrs import define, field

from ..enums import KeyEnum
from .locations import File, Source, Storage, Temp
from .memory_model import Access
from .specs import Form, Rest, Spec


class Extend(KeyEnum):
    """How an operand that is narrower than its instruction takes is widened."""

    ANY = "any"  # the bits above do not matter; also for an operand that is not narrower
    ZERO = "zero"
    SIGN = "sign"
    FLOAT = "float"  # an f16 as an f32, in a mixed-precision instruction
    SPLAT = "splat"  # 16 bits as both halves, in a packed instruction


class Operand(NamedTuple):
    """The modifiers apply in the order of the fields. SDWA selects and opsel bits follow from `source`'s bytes."""

    source: Source | None  # None: the instruction does without it, as a buffer load may without a VGPR offset
    extend: Extend = Extend.ANY
    swap: bool = False  # of a packed operand's halves
    abs: bool = False
    neg: bool = False  # of a packed operand, the low half
    neg_hi: bool = False


class Result(NamedTuple):
    """A target narrower than the instruction's result gets its low bytes.

    Before allocation, a 4-byte target with `insert` = (offset, size) gets the low `size` bytes at `offset`, and
    zeros around them. Allocation turns that into a narrow target with Rest.ZERO, and sets Rest.KEEP on a narrow
    target whose neighbours are live.
    """

    target: Storage | None  # None: an atomic that returns nothing
    rest: Rest = Rest.ANY
    insert: tuple[int, int] | None = None


@define(eq=False)
class Instruction:
    """Lane masks and SCC are listed like any other operand or result, even where the encoding implies them. So is
    exec where a scalar instruction names it; the traits `reads_exec` and `writes_exec` cover the implicit uses.

    `fields` has the immediate parts, by LLVM's names where it has one; an absent one is zero:
      ALU      clamp, omod (1: x2, 2: x4, 3: /2), dpp_ctrl, row_mask, bank_mask, bound_ctrl, fi
      memory   offset, offset0, offset1, glc, slc, dlc, addr64
      control  imm (the 16-bit field, raw), target (a block's index; in decoded code, a byte address)
    """

    spec: Spec
    results: list[Result]
    operands: list[Operand]
    fields: dict[str, int] = field(factory=dict)
    form: Form | None = None  # set when the encoding is chosen, and by the decoder
    partner: "Instruction | None" = None  # the second half of a VOPD pair
    access: Access | None = None  # what a load, store or atomic means; decoded code does not say
    lines: tuple[int, ...] = ()  # of the NIR that it comes from
    rule: str = ""  # that selected it
    choice: object = field(default=None, repr=False)  # of extraction, for `egb explain`

    @property
    def reorderable(self) -> bool:
        return bool(self.access and self.access.reorderable)


@define(eq=False)
class Block:
    """A block that does not end in s_branch or s_endpgm falls through to the next. Branches come last.

    The wave follows `successors`, through both sides of a divergent if. Each lane follows `lane_successors`, and
    skips the blocks that only switch exec. SGPRs are live along the first, VGPRs along the second.
    """

    index: int
    instructions: list[Instruction] = field(factory=list)
    successors: list[int] = field(factory=list)
    lane_successors: list[int] = field(factory=list)
    loop_depth: int = 0
    # The outermost divergent if or loop around it, by any number of its own; None if no lane is waiting elsewhere.
    divergent_region: int | None = None


@define(eq=False)
class Program:
    blocks: list[Block] = field(factory=list)
    workgroup_size: int = 64  # invocations
    lds_size: int = 0
    scratch_size: int = 0  # bytes for each lane, spills included
    # For scratch memory, where the ABI has them: the temporaries of `ring_offsets` and `scratch_offset`.
    scratch_base: Temp | None = None
    scratch_offset: Temp | None = None
    shared_vgprs: int = 0  # GFX10, wave64: registers that both halves of the wave see, numbered after its own
    constant_data: bytes = b""
    temp_count: int = 0

    def new_temp(self, file: File, size: int, *, whole_wave: bool = False) -> Temp:
        self.temp_count += 1
        return Temp(self.temp_count, file, size, whole_wave=whole_wave)

    def instructions(self) -> Iterator[Instruction]:
        for block in self.blocks:
            yield from block.instructions
