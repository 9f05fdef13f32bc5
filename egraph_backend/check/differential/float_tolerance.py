"""Arithmetic in which every bit that a correct compiler may change is poison, and so is not compared.

Any NaN may always stand for any other. Unless the check is exact, an operation may also, as far as its flags allow, be
fused with the product that it adds, may divide by a reciprocal, may keep a fraction below 1, and may ignore what the
shader's float controls waive. Each freedom poisons only the lanes in which it makes a difference, so there is no
epsilon to choose, and all other bits must be equal.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from attrs import evolve, frozen

from ...interpret.arithmetic import Arithmetic, Operator
from ...interpret.state import ZERO, Bits, Mask, ones
from ...lang.lane_floats import to_bits
from ...lang.lane_integers import Lanes
from ...lang.library import shipped_meanings
from ...lang.primitives import FLOAT_SIZES
from ...nir.float_controls import FLUSH_DENORMALS, INFINITY, KEEP_DENORMALS, NAN, SIGNED_ZERO
from .error_bounds import with_error_bounds

_Apply = Callable[..., Bits]
_EXACT = frozenset(["exact"])
_NOT_ARITHMETIC = ("find_lsb", "fneg", "fabs", "fcsel", "fcsel_gt", "fcsel_ge")
_ORDERS = ("ult", "uge", "ilt", "ige", "usub_sat")
_OTHER_ARITHMETIC = ("ldexp", "slt", "sge", "seq", "sne", "cube_", "pack_half", "pack_unorm", "pack_snorm")


class Format(NamedTuple):
    sign: np.uint64
    exponent: np.uint64
    fraction: np.uint64

    def is_nan(self, bits: Lanes) -> Mask:
        return bits & (self.exponent | self.fraction) > self.exponent

    def is_any_nan(self, bits: Bits) -> Mask:
        """Where the value is a NaN of which nothing more is known."""
        unknown: Mask = bits.undefined & ~self.sign == self.fraction
        return unknown & self.is_nan(bits.value)


def _format(size: int, fraction: int, at: int = 0) -> Format:
    masks = 1 << size - 1, ones(size - 1) - ones(fraction), ones(fraction)
    return Format(*(np.uint64(mask << at) for mask in masks))


FORMATS = {16: _format(16, 10), 32: _format(32, 23), 64: _format(64, 52)}
_HALVES = (FORMATS[16], _format(16, 10, at=16))


def mismatches(wanted: Bits, got: Bits, size: int) -> Mask:
    wrong: Mask = (wanted.value ^ got.value | got.undefined) & ~wanted.undefined != 0
    if size in FORMATS:
        wrong |= FORMATS[size].is_any_nan(wanted) & ~FORMATS[size].is_nan(got.value)
    return wrong


def shown(bits: Bits, lane: int, size: int) -> str:
    """In hex, with `?` for a digit that has undefined bits."""
    value, poison = int(bits.value[lane]), int(bits.undefined[lane])
    digits = ("?" if poison >> at & 15 else f"{value >> at & 15:x}" for at in range(0, size, 4))
    return "0x" + "".join(digits)[::-1]


def float_operands(opcode: str) -> range:
    """The operands that an opcode reads as numbers in a float format."""
    if opcode in _NOT_ARITHMETIC or not opcode.startswith(("f", *_OTHER_ARITHMETIC)):
        return range(0)
    return range(1 if opcode == "ldexp" else len(shipped_meanings().definitions[opcode].parameters))


@frozen
class FloatTolerance(Arithmetic):
    float_controls: int
    exact: bool
    keeps_error_bounds: bool = True

    def operator(self, opcode: str, sizes: tuple[int, ...], flags: frozenset[str] = _EXACT) -> Operator:
        return _bounded_operator(self, opcode, sizes, _EXACT if self.exact else flags)

    def strict(self, opcode: str, sizes: tuple[int, ...]) -> Operator:
        return Arithmetic(self.settings).operator(opcode, sizes)

    def demands(self, size: int, triple: int) -> bool:
        return bool(self.float_controls >> triple + FLOAT_SIZES.index(size) & 1)


@cache
def _bounded_operator(
    tolerance: FloatTolerance, opcode: str, sizes: tuple[int, ...], flags: frozenset[str]
) -> Operator:
    apply, size = _operator(tolerance, opcode, sizes, flags)
    return Operator(
        apply if tolerance.exact or not tolerance.keeps_error_bounds else with_error_bounds(opcode, sizes, apply), size
    )


def _operator(tolerance: FloatTolerance, opcode: str, sizes: tuple[int, ...], flags: frozenset[str]) -> Operator:
    apply, size = tolerance.strict(opcode, sizes)
    traits, floats = shipped_meanings().definitions[opcode].traits, float_operands(opcode)
    results = _HALVES if "float_pair" in traits else (FORMATS[size],) if "float" in traits else ()
    if opcode in ("fneg", "fabs") and not tolerance.exact:
        signed = partial(_keeping_factors, apply, apply, both=opcode == "fabs")
        return Operator(partial(_as_product, signed, FORMATS[size], tolerance.demands(size, KEEP_DENORMALS)), size)
    if opcode in _ORDERS:
        return Operator(partial(_without_ranges, apply, sizes[0], size), size)
    if not floats and not opcode.startswith("unpack_half"):
        return Operator(apply, size)
    operands = FORMATS[sizes[0]] if floats else None
    if not tolerance.exact:
        apply = _with_either_denormals(tolerance, opcode, sizes, apply)
    if flags <= {"sz", "inf", "nan"}:
        apply = _with_expansion(tolerance, opcode, sizes[0], _with_fusion(tolerance, opcode, sizes[0], apply))

    def waives(flag: str, triple: int) -> bool:
        return bool(floats) and flags.isdisjoint(("exact", flag)) and not tolerance.demands(sizes[0], triple)

    loose_zero, loose_nan = waives("sz", SIGNED_ZERO), waives("nan", NAN) or waives("inf", INFINITY)

    def evaluate(*given: Bits) -> Bits:
        read, either_zero = _as_numbers(given, floats, operands)
        result = apply(*read)
        for each in results:
            nan = each.is_nan(result.value)
            result = result.poisoned(nan, ones(size) if loose_nan else int(each.sign | each.fraction))
            if loose_zero:
                result = result.poisoned(result.value & (each.exponent | each.fraction) == ZERO, int(each.sign))
            if either_zero is not None:  # the sign of a zero can only become that of a zero or of an infinity
                magnitude = result.value & (each.exponent | each.fraction)
                signed = (magnitude == ZERO) | (magnitude == each.exponent)
                result = result.poisoned(either_zero & signed, int(each.sign))
        if loose_nan and operands:
            for index in floats:
                result = result.poisoned(operands.is_nan(read[index].value), ones(size))
        return result

    return Operator(evaluate, size)


def _as_numbers(given: tuple[Bits, ...], floats: range, form: Format | None) -> tuple[list[Bits], Mask | None]:
    """Arithmetic does not care which NaN it reads, and hardly which zero. Also gives the lanes with such a zero."""
    read, either_zero = list(given), None
    for index in floats:
        value, poison, factors, _ = read[index]
        if poison is not None and form:
            zero = (value & ~form.sign == ZERO) & (poison == form.sign)
            either_zero = zero if either_zero is None else either_zero | zero
            poison = np.where(zero | form.is_any_nan(read[index]), ZERO, poison)
            read[index] = Bits(value, poison if np.count_nonzero(poison) else None, factors)
    return read, either_zero


def _with_either_denormals(tolerance: FloatTolerance, opcode: str, sizes: tuple[int, ...], apply: _Apply) -> _Apply:
    def flipped(flush: bool, size: int) -> bool:
        return flush == (tolerance.demands(size, KEEP_DENORMALS) or tolerance.demands(size, FLUSH_DENORMALS))

    now = tolerance.settings
    other = evolve(now, flush32=flipped(now.flush32, 32), flush16=flipped(now.flush16, 64 if 64 in sizes else 16))
    otherwise, size = Arithmetic(other).operator(opcode, sizes)

    def evaluate(*operands: Bits) -> Bits:
        result = apply(*operands)
        return result.poisoned(otherwise(*(Bits(each.value) for each in operands)).value != result.value, ones(size))

    return evaluate


def _with_fusion(tolerance: FloatTolerance, opcode: str, size: int, apply: _Apply) -> _Apply:
    """A product remembers its factors; a sum of it is poison where one rounding would give another result."""
    if opcode in ("fmul", "fmulz"):
        return lambda a, b: apply(a, b)._replace(factors=(Bits(a.value), Bits(b.value)))
    if opcode == "f2f32":
        return partial(_keeping_factors, apply, tolerance.strict(opcode, (size,)).apply, both=True)
    if opcode not in ("fadd", "fsub"):
        return apply
    fused, form = tolerance.strict("ffma", (size,) * 3).apply, FORMATS[size]
    signs = ZERO, form.sign if opcode == "fsub" else ZERO

    def evaluate(*terms: Bits) -> Bits:
        result = apply(*terms)
        for product, addend in ((0, 1), (1, 0)):
            if factors := terms[product].factors:
                first, other = factors[0].value ^ signs[product], terms[addend].value ^ signs[addend]
                result = result.poisoned(fused(Bits(first), factors[1], Bits(other)).value != result.value, ones(size))
        return result

    return evaluate


def _with_expansion(tolerance: FloatTolerance, opcode: str, size: int, apply: _Apply) -> _Apply:
    """For the opcodes that may be expanded into others. The result is poison where that could give another."""

    def step(name: str, *operands: Bits) -> Bits:
        return tolerance.operator(name, (size,) * len(operands), frozenset()).apply(*operands)

    def below_one(a: Bits) -> Bits:
        fraction = apply(a)
        return fraction.poisoned(fraction.value == to_bits(size, np.ones(1)), ones(size))

    ways: dict[str, _Apply] = {
        "ffract": below_one,
        "fdiv": lambda a, b: step("fmul", a, step("frcp", b)),
        "fmod": lambda a, b: step("fsub", a, step("fmul", b, step("ffloor", step("fdiv", a, b)))),
        "frem": lambda a, b: step("fsub", a, step("fmul", b, step("ftrunc", step("fdiv", a, b)))),
        "flrp": lambda a, b, t: step(
            "fadd", step("fmul", a, step("fsub", Bits(to_bits(size, np.ones(len(t.value)))), t)), step("fmul", b, t)
        ),
    }
    if opcode not in ways:
        return apply

    def evaluate(*operands: Bits) -> Bits:
        result, other = apply(*operands), ways[opcode](*operands)
        differs = (other.value != result.value) | (other.undefined != 0)
        return result.poisoned(differs, ones(size))._replace(factors=other.factors)

    return evaluate


def _without_ranges(apply: _Apply, operand_size: int, size: int, a: Bits, b: Bits) -> Bits:
    """Nothing is below 0, even if it is undefined. But where right code asks a borrow, undefined bits get through."""
    result = apply(a, b)
    for each in (a, b):
        result = result if each.poison is None else result.poisoned(each.poison == ones(operand_size), ones(size))
    return result


def _as_product(apply: _Apply, form: Format, keeps_denormals: bool, operand: Bits) -> Bits:
    """ACO changes a sign by multiplying with 1 or -1, which flushes a denormal and quiets a NaN."""
    result = apply(operand).poisoned(form.is_nan(operand.value), int(form.sign | form.fraction))
    is_denormal = (operand.value & form.exponent == ZERO) & (operand.value & form.fraction != ZERO)
    return result if keeps_denormals else result.poisoned(is_denormal, int(form.fraction))


def _keeping_factors(apply: _Apply, to_factor: _Apply, operand: Bits, *, both: bool) -> Bits:
    if not operand.factors:
        return apply(operand)
    first, second = operand.factors
    return apply(operand)._replace(factors=(to_factor(first), to_factor(second) if both else second))
