"""A term as one of Mesa's tuples."""

import math
import re
from collections.abc import Mapping
from typing import Any

from attrs import frozen

from ...algebraic.opcodes import UNSIZED, OperandType, operand_type
from ...algebraic.translation import float_value
from ...lang.inference import VALUE_SIZES
from ...lang.primitives import FLOAT_SIZES, UNDETERMINED
from ...lang.scalar import compile_scalar
from ...lang.terms import Term, constant, flatten, subterms
from ...nir.opcodes import nir_opcodes

# Mesa folds these where their operands are constants.
_OPCODES = {
    "+": "iadd", "-": "isub", "*": "imul", "/": "udiv", "%": "umod", "&": "iand", "|": "ior", "^": "ixor", "~": "inot",
    "==": "ieq", "<": "ult", "signed_lt": "ilt", "select": "bcsel", "mul_high": "umul_high",
    "signed_mul_high": "imul_high", "reverse": "bitfield_reverse",
}  # fmt: skip
_SHIFTS = {"<<": "ishl", ">>": "ushr", "signed_shr": "ishr"}
# Parts of vectors, and what Mesa 26 has dropped.
_NOT_MESAS = re.compile(r"(?!pack|unpack).*_2x16|cube_.._amd|umul_low|pack_[su](int|norm)_2x16_split")
_RENAMED = {"fsin_amd": "fsin_normalized_2_pi", "fcos_amd": "fcos_normalized_2_pi"}
_SMALL = 256


class NoMesaForm(Exception):
    """Its text says why."""


@frozen
class TupleWriter:
    names: Mapping[str, str]  # of the variables
    is_generic: bool  # conversions go without their sizes

    def write(self, term: Term, as_float: bool = False) -> Any:
        if term.size not in VALUE_SIZES:
            raise NoMesaForm(f"NIR has no value of {term.size} bits, such as `{term}`")
        if term.op == "input":
            return self.names[term.name]
        if all(each.op not in ("input", "call", *UNDETERMINED) for each in subterms([term])):  # Mesa could not size it
            return _number(constant(compile_scalar(flatten([], [term]))()[0], term.size), as_float)
        if term.function and term.function.name.startswith("unpack_half_2x16_split_"):  # Mesa 26 has none
            return ["f2f32", [term.function.name.replace("half", "32"), self.write(term.args[0])]]
        if term.op in _SHIFTS:
            return [_SHIFTS[term.op], self.write(term.args[0]), self._resized(term.args[1], 32)]
        if term.op in ("zext", "ctz", "clz", "popcount"):
            return self._resized(term.args[0] if term.op == "zext" else term, term.size)
        if term.op == "sext" and term.args[0].size > 1:
            return [self._spelled(f"i2i{term.size}"), self.write(term.args[0])]
        if term.op == "slice" and not term.data and term.size > 1:
            return self._resized(term.args[0], term.size)
        opcode = self._opcode(term)
        floats = [operand_type(opcode, at) is OperandType.FLOAT for at in range(len(term.args))]
        operands = map(self.write, term.args, [False, as_float, as_float] if opcode == "bcsel" else floats)
        return [self._spelled(opcode), *operands]

    def _opcode(self, term: Term) -> str:
        if not term.function:
            if term.op not in _OPCODES:
                raise NoMesaForm(f"NIR has no opcode for `{term.op}`")
            return _OPCODES[term.op]
        if term.function.name not in nir_opcodes() or _NOT_MESAS.fullmatch(term.function.name):
            raise NoMesaForm(f"`{term.function.name}` is not one of Mesa's opcodes")
        return _RENAMED.get(term.function.name, term.function.name)

    def _spelled(self, opcode: str) -> str:
        stem = opcode.rstrip("123468")
        return stem if self.is_generic and stem in UNSIZED else opcode

    def _resized(self, term: Term, size: int) -> Any:
        """NIR's counts of bits have 32 bits."""
        if term.op == "const":
            return term.data
        if term.op == "clz":
            written, has = ["isub", term.size - 1, ["ufind_msb", self.write(term.args[0])]], 32
        elif term.op in ("ctz", "popcount"):
            written, has = ["find_lsb" if term.op == "ctz" else "bit_count", self.write(term.args[0])], 32
        else:
            written, has = self.write(term), term.size
        return written if has == size else [self._spelled(f"{'b2i' if has == 1 else 'u2u'}{size}"), written]


def _number(term: Term, as_float: bool) -> int | float:
    if term.size == 1:
        return bool(term.data)
    if as_float and term.size in FLOAT_SIZES and not math.isnan(value := float_value(term.data, term.size)):
        return value
    signed = term.data - (1 << term.size)
    return signed if -signed <= min(_SMALL, 1 << term.size - 2) else term.data
