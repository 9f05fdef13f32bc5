"""The arithmetic of a 16x16x16 matrix multiply-add, for the interpreter and the emulator. Lanes play no part in it.

AMD does not say how the hardware rounds. Here products are exact, and their sum is taken in doubles and then rounded to
nearest even. Denormals are kept. So floats may differ from a GPU's in their last places; integers do not.
"""

from typing import NamedTuple

import numpy as np

from .lane_floats import Floats, to_bits, to_doubles
from .lane_integers import Lanes
from .matrix_types import ELEMENT_SIZES, MatrixTypes


class Matrix(NamedTuple):
    """The bits of its elements, and which of those are undefined."""

    values: Lanes
    poison: Lanes


def multiply_add(types: MatrixTypes, rows: Matrix, columns: Matrix, addend: Matrix) -> Matrix:
    """`rows` is A, and `columns` is B transposed."""
    with np.errstate(all="ignore"):
        products = _numbers(types.a, rows.values)[:, None] * _numbers(types.b, columns.values)
        # Sorted, as a layout may number the terms in any order.
        total = np.sort(products).sum(axis=2) + _numbers(types.c, addend.values)
        values = _rounded(types, total)
    undefined = (rows.poison.max(axis=1)[:, None] | columns.poison.max(axis=1) | addend.poison) != 0
    return Matrix(values, undefined * np.uint64((1 << ELEMENT_SIZES[types.c]) - 1))


def _numbers(kind: str, bits: Lanes) -> Floats:
    match kind:
        case "f32" | "f16":
            return to_doubles(ELEMENT_SIZES[kind], bits)
        case "bf16":
            return to_doubles(32, bits << np.uint64(16))
        case "bf8":
            return to_doubles(16, bits << np.uint64(8))
        case "fp8":  # read as a half, whose bias is 8 more. It has no infinity, and one NaN
            half = to_doubles(16, (bits + (bits & np.uint64(0x80))) * np.uint64(128))
            return np.where(bits & 0x7F == 0x7F, np.nan, half * 256)
    return bits.astype({"i32": np.int32, "i8": np.int8, "u8": np.uint8}[kind]).astype(np.float64)


def _rounded(types: MatrixTypes, total: Floats) -> Lanes:
    if types.c == "i32":
        whole = np.clip(total, -(2**31), 2**31 - 1) if types.saturates else total
        return whole.astype(np.int64).astype(np.uint32).astype(np.uint64)
    if types.c != "bf16":
        return to_bits(ELEMENT_SIZES[types.c], total)
    last_place = np.ldexp(1.0, np.maximum(np.frexp(total)[1] - 8, -133))
    return to_bits(32, np.rint(total / last_place) * last_place) >> np.uint64(16)
