"""The operations that every meaning comes down to. Each evaluator and the prover implement exactly these.

Values are bit vectors of 1 to 64 bits. Floats are bit vectors too, of 16, 32 or 64 bits. A float primitive is plain
IEEE 754 and keeps denormals. Where it gives a NaN, evaluators give the positive quiet NaN with no payload, and proofs
must hold for any NaN.
"""

from enum import IntEnum

from attrs import frozen

FLOAT_SIZES = (16, 32, 64)
APPROXIMATE = ("rcp", "rsq", "sqrt", "exp2", "log2", "sin", "cos")  # sin and cos take turns, not radians


class Rounding(IntEnum):
    """Vulkan has the first two, and text and proofs know no others. Machine code can set all four."""

    NEAREST_EVEN = 0
    TOWARD_ZERO = 1
    UP = 2
    DOWN = 3


@frozen
class Primitive:
    """Written `name(operands..., [result size], [option])`. The option becomes the term's `data`."""

    operands: tuple[int | str, ...]
    result: int | str
    takes_size: bool = False
    takes_option: bool = False


_UNARY = Primitive(("N",), "N")
_BINARY = Primitive(("N", "N"), "N")
_TEST = Primitive(("N", "N"), 1)
_SHIFT = Primitive(("N", "COUNT"), "N")
_RESIZE = Primitive(("N",), "M", takes_size=True)
# The option of these is true to round toward zero, false to round to nearest even.
_ROUNDED = Primitive(("N", "N"), "N", takes_option=True)
_ROUNDED_RESIZE = Primitive(("N",), "M", takes_size=True, takes_option=True)

PRIMITIVES: dict[str, Primitive] = {
    **dict.fromkeys(("+", "-", "*", "&", "|", "^"), _BINARY),
    "~": _UNARY,
    # Unsigned. Division by zero is as in SMT-LIB: the quotient is all ones, the remainder is the dividend.
    **dict.fromkeys(("/", "%"), _BINARY),
    **dict.fromkeys(("signed_div", "signed_rem"), _BINARY),  # SMT-LIB's bvsdiv and bvsrem
    **dict.fromkeys(("mul_high", "signed_mul_high"), _BINARY),  # the upper half of the double-size product
    # The count is unsigned, of any size, and not masked: the size or more shifts everything out.
    **dict.fromkeys(("<<", ">>", "signed_shr"), _SHIFT),
    **dict.fromkeys(("==", "<", "signed_lt"), _TEST),
    "select": Primitive((1, "N", "N"), "N"),
    **dict.fromkeys(("zext", "sext"), _RESIZE),  # as terms these always widen; a narrowing one becomes a slice
    "slice": Primitive(("N",), "M"),  # x[high:low]; `data` is the lowest bit
    "concat": Primitive(("N", "L"), "M"),  # the upper part first
    **dict.fromkeys(("clz", "ctz", "popcount", "reverse"), _UNARY),  # clz and ctz of 0 are the size
    **dict.fromkeys(("ieee_add", "ieee_mul", "ieee_div"), _ROUNDED),
    "ieee_fma": Primitive(("N", "N", "N"), "N", takes_option=True),
    "ieee_ldexp": Primitive(("N", 32), "N", takes_option=True),  # the exponent is signed
    **dict.fromkeys(("ieee_min", "ieee_max"), _BINARY),  # one NaN is ignored; -0 is below +0
    **dict.fromkeys(("ieee_eq", "ieee_lt"), _TEST),  # false on a NaN
    **dict.fromkeys(("ieee_floor", "ieee_ceil", "ieee_trunc", "ieee_round_even"), _UNARY),
    **dict.fromkeys(("ieee_convert", "ieee_from_signed", "ieee_from_unsigned"), _ROUNDED_RESIZE),
    **dict.fromkeys(("ieee_to_signed", "ieee_to_unsigned"), _RESIZE),  # toward zero, saturating; a NaN gives 0
    **{f"approx_{name}": _UNARY for name in APPROXIMATE},
    # For verify/accuracy.defs: the real functions on one period or binade, from a fraction of 32 bits to another.
    **{f"exact_{name}": Primitive((32,), 32) for name in APPROXIMATE if name != "cos"},
}

# Only for the machine side of a rule. They have no value of their own: a proof holds for any that fits.
PLACEMENT: dict[str, Primitive] = {
    "widen": _RESIZE,  # the operand, with garbage above it
    "mask": Primitive((1,), "WAVE"),  # the lane mask that holds a boolean; garbage in the bits of inactive lanes
    "lane": Primitive(("WAVE",), 1),  # this lane's bit of a scalar word
    "exec": Primitive((), "WAVE"),  # the active lanes, this one among them
}

# For a right side: the compiler puts there the simplest term that it finds, and a proof holds for any.
CONTEXTS: dict[str, Primitive] = {
    "demand": _BINARY,  # the first operand in the bits that the second has set, and garbage in the others
    "assume": Primitive((1, "N"), "N"),  # the second operand if the first is true, and otherwise garbage
}
UNDETERMINED = PLACEMENT | CONTEXTS


def is_float(primitive: str) -> bool:
    return primitive.startswith(("ieee_", "approx_", "exact_"))
