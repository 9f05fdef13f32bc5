"""A single that may be rounded in several ways is still known roughly.

So the leading bits that every number that near has are defined, and so is a comparison or a conversion where all of
them give the same. Without this, nearly every run of a shader that branches on computed floats would be undefined in
some lane, and a long computation would leave nothing to compare.
"""

from collections.abc import Callable

import numpy as np

from ...interpret.state import ZERO, Bits
from ...lang.lane_floats import Floats, to_bits, to_doubles
from ...lang.lane_integers import Lanes
from ...nir.shader import Alu, Shader, instructions

_Apply = Callable[..., Bits]
_ROUNDING = 2.0**-21  # relative, and twice what rounding towards zero can put between two programs
_FLUSHED = 2.0**-125
_OVERFLOW = 2.0**126
_SIGN = np.uint64(1 << 31)
_COMPARISONS = ("flt", "fge", "feq", "fneu", "fltu", "fgeu", "fequ", "fneo", "ford", "funord")
_NON_DECREASING = ("f2i32", "f2u32", "ffloor", "fceil", "ftrunc", "fround_even", "fsat", "fmin", "fmax")
_NARROWING: tuple[str, ...] = ("f2f16", "f2f16_rtne", "f2f16_rtz", "pack_half_2x16_split", "pack_half_2x16_rtz_split")
_NARROWING += ("f2i8", "f2u8", "f2i16", "f2u16", "fsign")
_TRIGONOMETRIC = ("fsin_amd", "fcos_amd")  # of turns
_MONOTONIC: dict[str, Callable[[Floats], Floats]] = {
    "frcp": np.reciprocal,
    "fsqrt": np.sqrt,
    "frsq": lambda a: 1 / np.sqrt(a),
    "fexp2": np.exp2,
    "flog2": np.log2,
}
_PRODUCTS = ("fmul", "fmulz", "ffma", "ffmaz")
_PROPAGATING = ("fadd", "fsub", *_PRODUCTS, "fneg", "fabs", "fsat", "fmin", "fmax", *_TRIGONOMETRIC, *_MONOTONIC)


def needs_error_bounds(shader: Shader) -> bool:
    """They are slow, and short floats do for sums of products. What is exact mostly divides integers."""
    every = [each for each in instructions(shader.body) if isinstance(each, Alu)]
    every = [each for each in every if not (each.exact and each.opcode in ("f2u32", "frcp"))]
    return any(each.opcode in (*_COMPARISONS, *_NON_DECREASING, *_TRIGONOMETRIC, *_MONOTONIC) for each in every)


def with_error_bounds(opcode: str, sizes: tuple[int, ...], apply: _Apply) -> _Apply:
    if sizes[-1] != 32 or opcode not in (*_COMPARISONS, *_NON_DECREASING, *_NARROWING, *_PROPAGATING, "bcsel"):
        return apply

    def evaluate(*operands: Bits) -> Bits:
        result = apply(*operands)
        if result.poison is None or (opcode == "bcsel" and all(each.error is None for each in operands)):
            return result
        with np.errstate(all="ignore"):
            values, errors = [to_doubles(32, each.value) for each in operands], [_error(each) for each in operands]
            if opcode == "bcsel":
                chosen = np.where(operands[0].value, errors[1], errors[2])
                return result._replace(error=np.where(operands[0].undefined, np.inf, chosen))
            if opcode in _COMPARISONS:
                is_sure = abs(values[0] - values[1]) > 2 * (errors[0] + errors[1])
                if opcode in ("ford", "funord") or operands[0] is operands[1]:  # it is enough that there is no NaN
                    is_sure = errors[0] + errors[1] < np.inf
                return result._replace(poison=np.where(is_sure, ZERO, result.poison))
            if opcode in _NON_DECREASING + _NARROWING:  # where they give the same at both ends they do in between
                slack = 2 * np.array(errors) + _ROUNDING * np.abs(values)
                reach = np.where([each.undefined for each in operands], slack, 0)
                low, high = (apply(*(Bits(to_bits(32, row)) for row in values + each)) for each in (-reach, reach))
                is_sure = (low.value == high.value) & (np.sum(errors, axis=0) < np.inf)
                result = result._replace(poison=np.where(is_sure, low.undefined | high.undefined, result.poison))
            if opcode in _PROPAGATING:
                result = result._replace(error=_propagated(opcode, operands, values, errors, result))
                result = result._replace(poison=result.undefined & _uncertain_bits(result))
        return result

    return evaluate


def _uncertain_bits(bits: Bits) -> Lanes:
    """From the highest in which the two ends of its range differ. Floats of one sign are ordered as their bits are."""
    value, reach = to_doubles(32, bits.value), 2 * _error(bits)
    unlike = (value - reach).astype(np.float32).view(np.uint32) ^ (value + reach).astype(np.float32).view(np.uint32)
    lengths = np.where(reach < np.inf, np.frexp(unlike.astype(np.float64))[1], 32)
    uncertain: Lanes = (np.uint64(1) << lengths.astype(np.uint64)) - np.uint64(1)
    return uncertain


def _error(bits: Bits) -> Floats:
    """How far a compiler's number may be from this one. It is infinite where nothing is known."""
    is_zero = (bits.value | bits.undefined) & ~_SIGN == 0
    error = np.where((bits.undefined == 0) | is_zero, 0, np.inf if bits.error is None else bits.error)
    return np.where(abs(to_doubles(32, bits.value)) + error < _OVERFLOW, error + _FLUSHED, np.inf)


def _propagated(
    opcode: str, operands: tuple[Bits, ...], values: list[Floats], errors: list[Floats], result: Bits
) -> Floats:
    error: Floats = np.sum(errors, axis=0)
    if opcode in _PRODUCTS:
        (a, b), (off_a, off_b) = map(abs, values[:2]), errors[:2]
        error = a * off_b + b * off_a + off_a * off_b + np.sum(errors[2:], axis=0) + _ROUNDING * a * b
    elif opcode in ("fadd", "fsub"):
        for each, value in zip(operands, values, strict=True):
            error = error + _ROUNDING * abs(value)
            if each.factors:  # they may be halves, whose product was rounded to a half
                a, b = (to_doubles(32, factor.value) for factor in each.factors)
                error = error + abs(a * b - value)
    elif opcode in _TRIGONOMETRIC:
        error = 2 * np.pi * error + _ROUNDING
    elif function := _MONOTONIC.get(opcode):
        low, middle, high = values[0] - errors[0], function(values[0]), values[0] + errors[0]
        error = np.maximum(abs(function(high) - middle), abs(middle - function(low)))
        error = np.where((low * high > 0) | (opcode == "fexp2"), error, np.inf)
    error = error + _ROUNDING * (abs(to_doubles(32, result.value)) + error)
    return np.where(error < np.inf, error, np.inf)
