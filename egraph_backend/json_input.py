"""JSON that a user wrote, read with messages that name the file and the key."""

import json
from collections.abc import Sequence
from typing import Any, TypeVar

from attrs import frozen

from .errors import InputError, Location

_FORMAT_VERSION = 1
_T = TypeVar("_T")


@frozen
class Json:
    value: Any
    at: Location
    path: str = ""

    @staticmethod
    def parse(text: str, file: str) -> "Json":
        """An object. It may have a `version`; one that has none is of version 1."""
        try:
            root = Json(json.loads(text.removeprefix("\ufeff")), Location(file))
        except json.JSONDecodeError as error:
            raise InputError(f"this is not JSON: {error.msg}", Location(file, error.lineno, error.colno)) from None
        except (RecursionError, ValueError):
            raise InputError("this JSON nests too deeply, or has a number that is too long", Location(file)) from None
        root.get("version", _FORMAT_VERSION).choice((_FORMAT_VERSION,))
        return root

    def error(self, cause: str) -> InputError:
        return InputError(f"`{self.path}` {cause}" if self.path else f"the file {cause}", self.at)

    def __contains__(self, key: str) -> bool:
        return self._typed(dict, "an object").get(key) is not None

    def __getitem__(self, key: str) -> "Json":
        if key not in self:
            raise self.error(f"lacks `{key}`")
        return self.get(key, None)

    def get(self, key: str, default: object) -> "Json":
        return Json(self.value[key] if key in self else default, self.at, f"{self.path}.{key}".lstrip("."))

    def items(self) -> list["Json"]:
        return [Json(each, self.at, f"{self.path}[{index}]") for index, each in enumerate(self._typed(list, "a list"))]

    def string(self) -> str:
        return self._typed(str, "a string")

    def integer(self, limit: int, low: int = 0) -> int:
        is_whole = isinstance(self.value, float) and self.value.is_integer()  # as some writers of JSON spell 2: 2.0
        if not low <= (self.value if is_whole else self._typed(int, "an integer")) < limit:
            raise self.error(f"must be from {low} to {limit - 1}, not {self.value}")
        return int(self.value)

    def choice(self, choices: Sequence[_T]) -> _T:
        if self.value not in choices:
            raise self.error(f"must be {' or '.join(map(json.dumps, choices))}, not {json.dumps(self.value)[:40]}")
        return choices[choices.index(self.value)]

    def hex_bytes(self) -> bytes:
        try:
            return bytes.fromhex(self.string())
        except ValueError:
            raise self.error("must be bytes in hex, two digits each") from None

    def _typed(self, kind: type[_T], described: str) -> _T:
        if type(self.value) is not kind:
            raise self.error(f"must be {described}, not {json.dumps(self.value)[:40]}")
        return self.value
