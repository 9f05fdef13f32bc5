"""Floats taken apart, exact arithmetic on them, and the rounding that puts one together again."""

from attrs import evolve, frozen

from .graph import FRACTION_BITS, infinity
from .words import Word

EXPONENT_SIZE = 14  # signed, with room for any product of doubles
_EXPONENT_OF_ZERO = -4000


@frozen
class Unpacked:
    """`exponent` is that of the significand's top bit. Unless `is_nan` or `is_inf`, the three give the value."""

    is_nan: Word
    is_inf: Word
    sign: Word
    exponent: Word
    significand: Word
    is_zero: Word
    is_stored: bool = False  # its top bit is set, or its exponent is the least of its format

    def normalized(self) -> "Unpacked":
        shift = self.significand.apply("clz")[: self.significand.size.bit_length()]
        exponent = self.exponent - shift.resized(EXPONENT_SIZE)
        return evolve(self, exponent=exponent, significand=self.significand << shift, is_stored=False)


def bias(size: int) -> int:
    return infinity(size) >> FRACTION_BITS[size] + 1


def unpack(bits: Word) -> Unpacked:
    graph, fraction = bits.graph, FRACTION_BITS[bits.size]
    field = bits[fraction:-1]
    tiny = field.equals(0)
    exponent = field[1:].above(field[0] | tiny).resized(EXPONENT_SIZE) - bias(bits.size)
    is_nan, is_inf, is_zero = (Word(graph, test(bits.node)) for test in (graph.is_nan, graph.is_inf, graph.is_zero))
    return Unpacked(is_nan, is_inf, bits.top, exponent, (~tiny).above(bits[:fraction]), is_zero, is_stored=True)


def from_integer(sign: Word, magnitude: Word) -> Unpacked:
    never, exponent = sign.const(0), sign.const(magnitude.size - 1, EXPONENT_SIZE)
    return Unpacked(never, never, sign, exponent, magnitude, magnitude.equals(0))


def product(a: Unpacked, b: Unpacked) -> Unpacked:
    for factor, other in ((a, b), (b, a)):
        if _is_unit(factor):  # so that an fma with a factor of 1 comes to the circuit of a sum
            return evolve(other, sign=a.sign ^ b.sign)
    size = a.significand.size + b.significand.size
    significand = a.significand.resized(size).apply("*", b.significand.resized(size))
    is_nan = a.is_nan | b.is_nan | (a.is_inf & b.is_zero) | (a.is_zero & b.is_inf)
    exponent = a.exponent + b.exponent + 1
    return Unpacked(is_nan, a.is_inf | b.is_inf, a.sign ^ b.sign, exponent, significand, a.is_zero | b.is_zero)


def _is_unit(a: Unpacked) -> bool:
    return a.exponent == a.exponent.const(0) and a.significand == a.significand.const(1 << a.significand.size - 1)


def quotient(a: Unpacked, b: Unpacked) -> Unpacked:
    """With a sticky bit."""
    a, b = a.normalized(), b.normalized()
    precision = a.significand.size
    dividend = a.significand.padded(2 * precision + 2)
    divisor = b.significand.resized(dividend.size)
    significand = dividend.apply("/", divisor)[: precision + 3].above(~dividend.apply("%", divisor).equals(0))
    is_nan = a.is_nan | b.is_nan | (a.is_inf & b.is_inf) | (a.is_zero & b.is_zero)
    is_inf, is_zero = a.is_inf | b.is_zero, a.is_zero | b.is_inf
    return Unpacked(is_nan, is_inf, a.sign ^ b.sign, a.exponent - b.exponent, significand, is_zero)


def total(a: Unpacked, b: Unpacked) -> Unpacked:
    """With a sticky bit. Signs only decide between adding and subtracting, so a negated sum shares most nodes."""
    for zero, other in ((a, b), (b, a)):
        if zero.is_zero == zero.is_zero.const(1):  # so that an fma with nothing to add comes to that of a product
            sign = other.sign.unless(other.is_zero, a.sign & b.sign)
            return evolve(other, is_nan=a.is_nan | b.is_nan, sign=sign)
    if not (a.is_stored and b.is_stored):
        a, b = (each.normalized() for each in (a, b))
        a, b = (evolve(each, exponent=each.exponent.unless(each.is_zero, _EXPONENT_OF_ZERO)) for each in (a, b))
    size = max(a.significand.size, b.significand.size) + 3
    x, y = a.significand.padded(size), b.significand.padded(size)
    swap = a.exponent.signed_below(b.exponent) | (a.exponent.equals(b.exponent) & x.below(y))
    exponent = swap.choose(b.exponent, a.exponent)
    larger = swap.choose(y, x).resized(size + 1)
    smaller = _shifted_sticky(swap.choose(x, y), exponent - swap.choose(a.exponent, b.exponent)).resized(size + 1)
    opposed = a.sign ^ b.sign
    significand = opposed.choose(larger - smaller, larger + smaller)
    is_zero = significand.equals(0)
    sign = swap.choose(b.sign, a.sign).unless(is_zero, a.sign & b.sign)
    sign = sign.unless(a.is_inf, a.sign).unless(b.is_inf, b.sign)
    is_nan = a.is_nan | b.is_nan | (a.is_inf & b.is_inf & opposed)
    return Unpacked(is_nan, a.is_inf | b.is_inf, sign, exponent + 1, significand, is_zero)


def rounded(value: Unpacked, size: int, toward_zero: bool) -> Word:
    """The bits of the float, unless it is a NaN."""
    fraction, value = FRACTION_BITS[size], value.normalized()
    significand = value.significand.padded(fraction + 3)
    significand = significand[-fraction - 2 :].above(~significand[: -fraction - 2].equals(0))
    field = value.exponent + (bias(size) - 1)  # one short: the hidden bit is added to it
    significand = _shifted_sticky(significand, (-field).unless(~field.top, 0))
    magnitude = field.unless(field.top, 0)[: size - 1 - fraction].padded(size - 1) + significand[2:].resized(size - 1)
    if not toward_zero:
        magnitude += (significand[1] & (significand[0] | significand[2])).resized(size - 1)
    magnitude = magnitude.unless(~field.signed_below(2 * bias(size)), infinity(size) - toward_zero)
    return value.sign.above(magnitude.unless(value.is_zero, 0).unless(value.is_inf, infinity(size)))


def _shifted_sticky(word: Word, count: Word) -> Word:
    """The lowest bit also says whether anything was shifted out."""
    count = count[: word.size.bit_length()].unless(~count.below(word.size), word.size)
    lost = word & ~(word.const(-1) << count)
    return (word >> count) | (~lost.equals(0)).resized(word.size)
