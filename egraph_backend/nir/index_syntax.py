"""Parses the indices that Mesa prints behind an intrinsic, and the letters of swizzles and write masks."""

import re

from ..support.errors import InputError, Location
from .intrinsics import INTRINSICS, Effect
from .releases import RENAMED_INDICES
from .shader import component_letters

_IO_SEMANTICS = re.compile(r"io location=(\w+) slots=(\d+) ?([\w ]*)")
_SWIZZLE_MASK = re.compile(r"\(\(id & (\d\d?)\) \| (\d\d?)\) \^ (\d\d?)", re.A)
_INTEGER = re.compile(r"-?(?:0|[1-9]\d{0,19})|0x[0-9a-f]{1,16}", re.A)


def parse_letters(letters: str, components: int, at: Location) -> tuple[int, ...]:
    alphabet = component_letters(components)
    if not set(letters) <= set(alphabet):
        raise InputError(f"expected components out of `{alphabet}`, not `{letters[:20]}`", at)
    return tuple(map(alphabet.index, letters))


def parse_indices(intrinsic: str, text: str, components: int, at: Location) -> dict[str, int | str]:
    """`text` is as in `(base=0, wrmask=xy)`, and `components` counts those of the first source."""
    text = _IO_SEMANTICS.sub(lambda io: f"location={io[1]},slots={io[2]},io={'|'.join(io[3].split()) or 0}", text)
    if text[-1] != ")":
        raise InputError("expected `(NAME=VALUE, ...)`", at)
    indices: dict[str, int | str] = {}
    for name, _, value in (item.strip().partition("=") for item in text[1:-1].split(",")):
        if not (value or name == "wrmask") or name in indices:
            raise InputError(f"expected `(NAME=VALUE, ...)` with each name once, not `{name[:40]}`", at)
        if name in RENAMED_INDICES and _INTEGER.fullmatch(value):
            indices[RENAMED_INDICES[name]] = int(value, 0)
        elif name == "wrmask":
            is_export = INTRINSICS[intrinsic].effect is Effect.EXPORT  # its mask has four bits for any data
            indices[name] = sum(1 << index for index in set(parse_letters(value, 4 if is_export else components, at)))
        elif name == "swizzle_mask":
            indices[name] = _swizzle_mask(intrinsic, value, at)
        else:
            indices[name] = int(value, 0) if _INTEGER.fullmatch(value) else value
    return indices


def _swizzle_mask(intrinsic: str, text: str, at: Location) -> int:
    if intrinsic == "quad_swizzle_amd" and re.fullmatch("[0-3]{4}", text):
        return int(text[::-1], 4)
    match = _SWIZZLE_MASK.fullmatch(text)
    if intrinsic != "masked_swizzle_amd" or not match or max(map(int, match.groups())) > 31:
        raise InputError(f"{text[:40]!r} is not a swizzle mask of `{intrinsic}`", at)
    return int(match[1]) | int(match[2]) << 5 | int(match[3]) << 10
