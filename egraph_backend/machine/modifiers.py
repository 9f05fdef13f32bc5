"""Which modifiers of target/modifiers.defs the hardware applies for an instruction's fields, and in what order.

The emulator runs by this, and the prover holds the compiler's own way of composing modifiers against it.
"""

from ..lang.declarations import Parameter
from .instruction import Extend, Instruction, Operand
from .locations import Const, File

OMOD_NAMES = {1: "times2", 2: "times4", 3: "halved"}
_WIDENING = {
    Extend.ANY: "zext{}",  # any bits would do
    Extend.ZERO: "zext{}",
    Extend.SIGN: "sext{}",
    Extend.FLOAT: "half",
    Extend.SPLAT: "splat",
}


def operand_modifiers(operand: Operand, parameter: Parameter) -> tuple[int, tuple[str, ...]]:
    """The number of bits that are read, and the modifiers from the innermost."""
    source, size = operand.source, int(parameter.size)
    assert source is not None
    if size > 1 and (isinstance(source, Const) or source.file is not File.SCC):
        size = 8 * source.size
    elif operand.extend in (Extend.FLOAT, Extend.SPLAT):
        size = 16  # otherwise SCC is a number of the size that is asked for
    modifiers = {
        _WIDENING[operand.extend].format(parameter.size): size < int(parameter.size),
        "swap_halves": operand.swap,
        "abs": operand.abs,
        "neg_lo" if parameter.type.startswith("pk_") else "neg": operand.neg,
        "neg_hi": operand.neg_hi,
    }
    return size, tuple(name for name, applies in modifiers.items() if applies)


def result_modifiers(instruction: Instruction) -> tuple[str, ...]:
    fields, clamp = instruction.fields, "pk_clamp" if "float_pair" in instruction.spec.traits else "clamp"
    return (*([OMOD_NAMES[fields["omod"]]] if fields.get("omod") else []), *([clamp] if fields.get("clamp") else []))
