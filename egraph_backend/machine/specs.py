"""What a machine's instructions are, and what each of their encodings allows."""

from collections.abc import Mapping
from enum import Enum

from attrs import field, frozen

from ..lang.declarations import Definition


class Unit(Enum):
    VALU = "valu"
    SALU = "salu"
    SMEM = "smem"
    VMEM = "vmem"  # buffer, flat, global and scratch instructions, and cache control
    LDS = "lds"
    CONTROL = "control"  # branches, waits, barriers, NOPs and messages
    PSEUDO = "pseudo"  # gone before encoding


class Rest(Enum):
    """What writing part of a VGPR does to its other bytes."""

    KEEP = "keep"
    ZERO = "zero"
    SIGN = "sign"  # the sign above, zeros below
    ANY = "any"  # in a program: nothing needs them. In a form or in decoded code: they become undefined.


@frozen
class SourceSlot:
    """What one encoding accepts for one operand."""

    vgpr: bool = False
    sgpr: bool = False
    inline: bool = False
    literal: bool = False
    modifiers: bool = False  # neg and abs; for a packed operand, neg of either half
    extends: bool = False  # a byte or a word, zero- or sign-extended (SDWA)
    stride: int = 4  # it can read from the byte offsets that are multiples of this
    sgpr_stride: int = 4
    fixed: int | None = None  # the one SGPR that it can be, such as VCC
    vgpr_limit: int = 256


@frozen
class ResultSlot:
    stride: int = 4
    rests: frozenset[Rest] = frozenset()  # what it can do to the other bytes when it writes less than a register
    narrows: bool = False  # it can write just the low byte or word of a wider result (SDWA)
    fixed: int | None = None
    tied: int | None = None  # the operand whose register it must have
    vgpr_limit: int = 256


@frozen
class Form:
    """One encoding of an instruction."""

    encoding: str  # "vop2", "vop3", "sdwa", "dpp", "sop2", "mubuf", ...
    opcode: int
    size: int  # in bytes, without a literal
    sources: tuple[SourceSlot, ...]
    results: tuple[ResultSlot, ...]
    bus: int | None = None  # the most distinct SGPRs (lane masks included) and literals that it can read
    clamp: bool = False  # float clamp; an integer clamp is an instruction of its own, NAME.clamp
    omod: bool = False


@frozen(eq=False)
class Spec:
    """An instruction of one machine. Operands and results are those of its definition in target/, in that order."""

    name: str  # the same on every generation
    mnemonic: str  # LLVM's name for it on this one
    unit: Unit
    definition: Definition | None = field(default=None, repr=False)
    forms: tuple[Form, ...] = field(default=(), repr=False)  # shortest first
    cycles: int = 0  # to issue, relative to a plain instruction of its unit
    latency: int = 0  # cycles until its result can be used

    @property
    def traits(self) -> Mapping[str, tuple[str | int, ...]]:
        return self.definition.traits if self.definition else {}


# results[i] = operands[i], all at once, for any sizes. It leaves SCC alone. An SGPR is never copied from a VGPR.
COPY = Spec("p_copy", "p_copy", Unit.PSEUDO)
# The first instruction. Its results are the temporaries that are fixed to the registers of the arguments.
ENTRY = Spec("p_entry", "p_entry", Unit.PSEUDO)
# Its results are written with nothing in particular. It ends their liveness where no instruction would.
UNDEFINE = Spec("p_undefine", "p_undefine", Unit.PSEUDO)
# Its operands are needed here, at any byte offset: the result of an expression.
KEEP = Spec("p_keep", "p_keep", Unit.PSEUDO)
# No memory access moves across it, and those before it that `fields` names have finished: "lds", "vmem", "smem".
FENCE = Spec("p_fence", "p_fence", Unit.PSEUDO)
# results = (an SGPR pair, SCC): the address of the constant data. Layout turns it into s_getpc_b64 and additions.
CONSTANT_DATA = Spec("p_constant_data", "p_constant_data", Unit.PSEUDO)
