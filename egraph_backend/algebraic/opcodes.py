"""What Mesa's notation needs to know of an opcode, beyond its meaning."""

import re
from enum import Enum

from ..lang.declarations import Definition
from ..nir.opcodes import nir_opcodes
from ..nir.scalarize import VECTOR_OPCODES
from ..support.errors import suggestion

# The conversions whose result may have any of these sizes.
UNSIZED = {
    **dict.fromkeys(("i2f", "u2f", "f2f", "b2f"), (16, 32, 64)),
    **dict.fromkeys(("f2u", "f2i", "u2u", "i2i", "b2i"), (8, 16, 32, 64)),
}

_READS_FLOATS = re.compile(r"f(?!ind_lsb).*|s(lt|ge|eq|ne)|pack_(half|[us]norm)_.*|cube_.*")
_READS_SIGNED = re.compile(r"i(?!and|or|xor|nsert).*|extract_i\d+|amul|umul24|uabs_isub|bfm|find_lsb")
_MIXED = {
    "ishl": "iu", "ishr": "iu", "ibfe": "iuu", "ubitfield_extract": "uii", "bitfield_insert": "uuii", "ldexp": "fi",
}  # fmt: skip


class Unsupported(Exception):
    """The reason is the same for all rules that have it. The detail helps the author of one."""

    def __init__(self, reason: str, detail: str = "") -> None:
        super().__init__(reason)
        self.detail = detail


class OperandType(Enum):
    FLOAT = "f"
    SIGNED = "i"
    UNSIGNED = "u"


def operand_type(opcode: str, position: int) -> OperandType:
    """As nir_opcodes.py declares it. A condition reads its variable as this."""
    if opcode in _MIXED:
        return OperandType(_MIXED[opcode][position])
    if _READS_FLOATS.fullmatch(opcode):
        return OperandType.FLOAT
    is_signed = _READS_SIGNED.fullmatch(opcode) or (position == 2 and re.fullmatch(r"su?dot_.*|udot_.*_sat", opcode))
    return OperandType.SIGNED if is_signed else OperandType.UNSIGNED


def handles_floats(opcode: str) -> bool:
    return operand_type(opcode, 0) is OperandType.FLOAT or bool(re.match(r".2f|unpack_half", opcode))


def definition_of(opcode: str) -> Definition:
    """For a conversion without a size, that of the one to 32 bits."""
    if found := nir_opcodes().get(f"{opcode}32" if opcode in UNSIZED else opcode):
        return found
    raise Unsupported(f"`{opcode}` has no meaning here", suggestion(opcode, [*nir_opcodes(), *VECTOR_OPCODES]))
