"""TOML that a user wrote, read with messages that name the file, the line and the key."""

import re
import tomllib
from collections.abc import Collection, Iterator
from typing import Any, TypeVar

from attrs import frozen

from .errors import InputError, Location, suggestion
from .files import TextFile

_FORMAT_VERSION = 1
_T = TypeVar("_T")


@frozen
class Toml:
    value: Any
    file: TextFile
    path: tuple[str, ...] = ()

    @staticmethod
    def parse(file: TextFile, keys: Collection[str]) -> "Toml":
        """Beside `keys` it may have a `version`; a file that has none is of version 1."""
        try:
            root = Toml(tomllib.loads(file.text), file)
        except (ValueError, RecursionError) as error:
            cause, *at = re.split(r" \(at line (\d+), column (\d+)\)", str(error))[:3]
            raise InputError(f"this is not TOML: {cause}", Location(file.name, *map(int, at))) from None
        if not root.value:
            raise InputError("this file is empty", Location(file.name))
        if (version := root.get("version", _FORMAT_VERSION)).value != _FORMAT_VERSION:
            raise version.error(f"is {version.value!r}, and only `version = {_FORMAT_VERSION}` can be read")
        return root.with_keys(["version", *keys])

    @property
    def at(self) -> Location:
        """tomllib keeps no positions, so this looks for each key below the one before it."""
        lines, found = self.file.text.split("\n"), 0
        for key in self.path:
            pattern = re.compile(rf"""[^#]*?(?<![\w*-])["']?{re.escape(key)}["']?\s*[=.\]]""")
            found = next((n for n in range(max(found, 1), len(lines) + 1) if pattern.match(lines[n - 1])), found)
        return Location(self.file.name, found or None)

    def error(self, cause: str) -> InputError:
        return InputError(f"`{'.'.join(self.path)}` {cause}", self.at)

    def __contains__(self, key: str) -> bool:
        return key in self._typed(dict, "a table")

    def get(self, key: str, default: object) -> "Toml":
        return Toml(self._typed(dict, "a table").get(key, default), self.file, (*self.path, key))

    def entries(self) -> Iterator[tuple[str, "Toml"]]:
        return ((key, self.get(key, None)) for key in self._typed(dict, "a table"))

    def with_keys(self, known: Collection[str]) -> "Toml":
        for key, entry in self.entries():
            if key not in known:
                raise entry.error("is unknown" + (suggestion(key, known) or f"; the keys here are {', '.join(known)}"))
        return self

    def items(self) -> list["Toml"]:
        return [Toml(each, self.file, self.path) for each in self._typed(list, "a list")]

    def string(self) -> str:
        return self._typed(str, "a string")

    def strings(self) -> tuple[str, ...]:
        return tuple(each.string() for each in self.items())

    def boolean(self) -> bool:
        return self._typed(bool, "true or false")

    def integer(self, low: int, high: int) -> int:
        if not low <= (value := self._typed(int, "an integer")) <= high:
            raise self.error(f"must be from {low} to {high}, not {value}")
        return value

    def number(self, low: float, high: float) -> float:
        if type(self.value) not in (int, float) or not low <= self.value <= high:
            raise self.error(f"must be a number from {low:g} to {high:g}, not {self.value!r}")
        return float(self.value)

    def choice(self, choices: Collection[str]) -> str:
        if (value := self.string()) not in choices:
            raise self.error(f"must be one of {', '.join(choices)}, not `{value}`")
        return value

    def _typed(self, kind: type[_T], described: str) -> _T:
        if type(self.value) is not kind:
            raise self.error(f"must be {described}, not {self.value!r:.40}")
        return self.value
