"""What a machine's instructions are, and what each of their encodings allows."""

from collections.abc import Mapping

from attrs import field, frozen

from ..lang.declarations import Definition
from ..support.enums import KeyEnum
from .locations import File


class Unit(KeyEnum):
    VALU = "valu"
    SALU = "salu"
    SMEM = "smem"
    VMEM = "vmem"  # buffer, image, flat, global and scratch instructions, and cache control
    LDS = "lds"
    EXPORT = "export"
    CONTROL = "control"  # branches, waits, barriers, NOPs and messages
    PSEUDO = "pseudo"  # gone before encoding


class DstUnused(KeyEnum):
    """What writing part of a VGPR does to its other bytes, as SDWA's field `dst_unused` says."""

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
    extends: bool = False  # a byte or a word, zero-extended (SDWA)
    sign_extends: bool = False
    stride: int = 4  # it can read from the byte offsets that are multiples of this
    sgpr_stride: int = 4
    fixed: int | None = None  # the one SGPR that it can be, such as VCC
    vgpr_limit: int = 256
    kind: str = "b32"  # its type in the definition; or one that says more about constants, as "i64" does
    size: int = 4
    offset: int = 0  # of the first byte that it can read: 2 in a `high_half` instruction
    optional: bool = False  # it can be absent; if it takes no kind of source, it must be
    true16: bool = False  # GFX11: it names half of a VGPR, as v1.l or v1.h


@frozen
class ResultSlot:
    stride: int = 4
    unused_modes: frozenset[DstUnused] = frozenset()  # when it writes less than a register
    narrows: bool = False  # it can write just the low byte or word of a wider result (SDWA)
    fixed: int | None = None
    tied: int | None = None  # the operand whose register it must have
    vgpr_limit: int = 256
    apart: tuple[int, ...] = ()  # the operands that it must not overlap, as it may be written before they are read
    avoids_vcc: bool = False  # as a pseudo-scalar instruction must (ACO's get_reg_specified)
    file: File = File.VGPR
    size: int = 4
    offset: int = 0
    optional: bool = False
    true16: bool = False


@frozen
class Form:
    """One encoding of an instruction."""

    encoding: str  # "vop2", "vop3", "sdwa", "dpp", "dpp8", "sop2", "mubuf", ...
    opcode: int | None  # None in an instruction that a what-if machine adds
    size: int  # in bytes, without a literal
    sources: tuple[SourceSlot, ...]
    results: tuple[ResultSlot, ...]
    bus: int | None = None  # the most distinct SGPRs (lane masks included) and literals that it can read
    clamp: bool = False  # float clamp; an integer clamp is an instruction of its own, NAME.clamp
    omod: bool = False
    base: str = ""  # the format that "sdwa", "dpp" or "dpp8" extends
    offsets: range = range(1)  # what its offset field can be
    flags: tuple[str, ...] = ()  # the other fields that it has, such as "glc"
    preset: tuple[tuple[str, int], ...] = ()  # the bit fields that make it this instruction, as `clamp` does NAME.clamp
    avoided: bool = False  # it is decoded, but never chosen

    @property
    def format(self) -> str:
        return self.base or self.encoding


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
    dual: Form | None = field(default=None, repr=False)  # as one half of a VOPD pair
    traits: Mapping[str, tuple[str | int, ...]] = field(init=False, repr=False)

    @traits.default
    def _traits_of_definition(self) -> Mapping[str, tuple[str | int, ...]]:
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
