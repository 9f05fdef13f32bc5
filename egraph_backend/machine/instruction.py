"""One instruction as a value, on registers or on temporaries."""

from typing import NamedTuple

from attrs import define, field

from ..support.enums import KeyEnum
from .locations import Source, Storage
from .memory_model import Access
from .specs import DstUnused, Form, Spec

QUAD_IDENTITY = 0xE4  # the `dpp_ctrl` with which each lane reads itself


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
    zeros around them. Allocation turns that into a narrow target whose unused bytes are ZERO, and sets KEEP on a
    narrow target whose neighbours are live.
    """

    target: Storage | None  # None: an atomic that returns nothing
    unused: DstUnused = DstUnused.ANY
    insert: tuple[int, int] | None = None


@define(eq=False)
class Instruction:
    """Lane masks and SCC are listed like any other operand or result, even where the encoding implies them. So is
    exec where a scalar instruction names it; the traits `reads_exec` and `writes_exec` cover the implicit uses.

    `fields` has the immediate parts, by LLVM's names where it has one; an absent one is zero:
      ALU      clamp, omod (1: x2, 2: x4, 3: /2), dpp_ctrl, row_mask, bank_mask, bound_ctrl, fi
      memory   offset, offset0, offset1, glc, slc, dlc, scope, th (without the bit that makes an atomic return), addr64,
               idxen, format
      image    dmask, dim (in decoded code before GFX10, da), a16, d16, tfe, unorm, and the cache bits
      export   dest, compr, done, vm
      inputs   attr, chan, high, param, wait_exp, wait_vdst, wait_vsrc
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
    def halves(self) -> list["Instruction"]:
        """Itself, and its partner if it is a VOPD pair."""
        return [self, self.partner] if self.partner else [self]

    @property
    def reorderable(self) -> bool:
        return bool(self.access and self.access.reorderable)
