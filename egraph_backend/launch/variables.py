"""The values of an expression's variables, as a person writes them: `a=0x10 b=-3 c=1.5`."""

import math
import re
import struct
from collections.abc import Iterable, Mapping

import numpy as np

from ..support.errors import InputError
from .description import Launch

_FLOAT_FORMATS = {16: "<e", 32: "<f", 64: "<d"}
_INTEGER = re.compile(r"[-+]?(0x[0-9a-f]{1,32}|0b[01]{1,128}|[0-9]{1,40})", re.IGNORECASE)
_BOOLEANS = {"false": "0", "true": "1"}


def launch_of_assignments(assignments: Iterable[str], sizes: Mapping[str, int]) -> Launch:
    """Every lane gets the same values."""
    values: dict[str, int] = {}
    for assignment in assignments:
        name, equals, text = (part.strip() for part in assignment.partition("="))
        if not equals:
            raise InputError(f"expected NAME=VALUE, as in a=0x10, not {assignment!r}")
        if name not in sizes:
            raise InputError(f"the expression has no variable `{name}`")
        if name in values:
            raise InputError(f"`{name}` is given twice")
        values[name] = _bits(name, _BOOLEANS.get(text, text), sizes[name])
    if missing := [name for name in sizes if name not in values]:
        raise InputError(f"`{missing[0]}` needs a value, as in {missing[0]}=0x10")
    return Launch(variables={name: (np.array([value], np.uint64), sizes[name]) for name, value in values.items()})


def _bits(name: str, text: str, size: int) -> int:
    try:
        if not _INTEGER.fullmatch(text):
            return int.from_bytes(struct.pack(_FLOAT_FORMATS[size], float(text)), "little")
        value = int(text, 10 if text.lstrip("+-").isdigit() else 0)
        if -(1 << size - 1) <= value < 1 << size:
            return value % (1 << size)
    except (ValueError, KeyError, OverflowError):
        pass
    kinds = "an integer or a float" if size in _FLOAT_FORMATS else "an integer"
    raise InputError(f"`{name}` needs {kinds} that fits in {size} bit{'s' * (size > 1)}, not {text[:40]!r}")


def interpretations(bits: int, size: int) -> dict[str, int | str]:
    """The ways to read a result, hex first."""
    found: dict[str, int | str] = {"hex": hex(bits)}
    if size > 1:
        found |= {"unsigned": bits, "signed": bits - (bits >> size - 1 << size)}
    if size in _FLOAT_FORMATS:
        (number,) = np.frombuffer(bits.to_bytes(size // 8, "little"), _FLOAT_FORMATS[size])
        found["float"] = "nan" if math.isnan(number) else str(number)
    return found
