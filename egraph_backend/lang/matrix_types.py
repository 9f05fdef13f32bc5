"""The element types of a matrix multiply-add. A compile needs these, and none of the arithmetic."""

from typing import NamedTuple

ELEMENT_SIZES = {"f32": 32, "i32": 32, "f16": 16, "bf16": 16, "i8": 8, "u8": 8, "fp8": 8, "bf8": 8}


class MatrixTypes(NamedTuple):
    """Those of the elements, by AMD's names: fp8 is E4M3FN, and bf8 is E5M2."""

    a: str
    b: str
    c: str  # and of the result
    saturates: bool = False
