"""Reads a user's JSON or TOML into typed classes. A message names the file, the line and the key.

A schema is an attrs class or a TypedDict, with limits in its annotations: `Annotated[int, between(1, 4)]`.
JSON may have other keys too, since programs write it and others add to it. In TOML they are taken for typing errors.
"""

import json
import re
import tomllib
from collections.abc import Callable, Collection, Iterator
from functools import cache, partial
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar, get_args, get_origin, is_typeddict

from attrs import NOTHING, fields, frozen, has

from .errors import InputError, Location, suggestion
from .files import TextFile
from .tables import printable

if TYPE_CHECKING:
    from cattrs import Converter

_T = TypeVar("_T")
_Key = str | int
_Hook = Callable[[Any, Any], Any]
_JSON_GAP = re.compile(r"[\s,:]*")


@frozen
class Document:
    """It may have a `version`; one that has none is of version 1."""

    file: TextFile
    data: dict[str, Any]
    is_toml: bool

    @staticmethod
    def json(file: TextFile) -> "Document":
        try:
            data = json.loads(file.text.removeprefix("\ufeff"))
        except json.JSONDecodeError as error:
            raise InputError(f"this is not JSON: {error.msg}", Location(file.name, error.lineno, error.colno)) from None
        except (RecursionError, ValueError):
            cause = "this JSON nests too deeply, or has a number that is too long"
            raise InputError(cause, Location(file.name)) from None
        if not isinstance(data, dict):
            raise InputError(f"the file must be an object, not {_shown(data)}", Location(file.name))
        return Document(file, data, is_toml=False)._of_version_1()

    @staticmethod
    def toml(file: TextFile) -> "Document":
        try:
            data = tomllib.loads(file.text)
        except (ValueError, RecursionError) as error:
            cause, *at = re.split(r" \(at line (\d+), column (\d+)\)", str(error))[:3]
            raise InputError(f"this is not TOML: {cause}", Location(file.name, *map(int, at))) from None
        if not data:
            raise InputError("this file is empty", Location(file.name))
        return Document(file, data, is_toml=True)._of_version_1()

    def _of_version_1(self) -> "Document":
        if (version := self.data.pop("version", None)) not in (None, 1):
            raise self.error(f"must be 1, not {_shown(version)}: only `version = 1` can be read", "version")
        return self

    def read(self, schema: type[_T]) -> _T:
        from cattrs import BaseValidationError

        try:
            return _converter(self.is_toml).structure(self.data, schema)
        except (BaseValidationError, Mismatch) as raised:
            error: Exception = raised
        path = []
        while isinstance(error, BaseValidationError):  # cattrs notes the key on each level's errors
            error, note = error.group_exceptions()[0][0]  # type: ignore[attr-defined]
            path.append(getattr(note, "name", None) or note.index)
        raise self.error(error.args[0], *path, *error.args[1:]) if isinstance(error, Mismatch) else error

    def error(self, cause: str, *path: _Key) -> InputError:
        name = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in path).removeprefix(".")
        return InputError(printable(f"`{name}` {cause}" if path else f"the file {cause}"), self.at(*path))

    def at(self, *path: _Key) -> Location:
        """Neither parser keeps positions, so this looks for the keys in the text."""
        find = _line_in_toml if self.is_toml else _line_in_json
        return Location(self.file.name, find(self.file.text, path) or None if path else None)


class Mismatch(Exception):
    """What a check in an annotation raises: the cause, then any keys that lead on to the place."""


def between(low: float, high: float) -> Callable[[float], float]:
    def check(value: float) -> float:
        if not low <= value <= high:
            limits = f"a number from {low:g} to {high:g}" if isinstance(high, float) else f"from {low} to {high}"
            raise Mismatch(f"must be {limits}, not {_shown(value)}")
        return type(high)(value)

    return check


def one_of(choices: Collection[_T]) -> Callable[[object], _T]:
    def check(value: object) -> _T:
        for choice in choices:
            if choice == value:
                return choice
        listed = " or ".join(map(_shown, choices)) if len(choices) < 3 else f"one of {', '.join(map(str, choices))}"
        raise Mismatch(f"must be {listed}, not {_shown(value)}")

    return check


def with_keys(known: Collection[str]) -> Callable[[dict[str, _T]], dict[str, _T]]:
    def check(table: dict[str, _T]) -> dict[str, _T]:
        for key in table:
            if key not in known:
                hint = suggestion(key, known) or f"; the keys here are {', '.join(known)}"
                raise Mismatch(f"is unknown{hint}", key)
        return table

    return check


@cache
def _converter(is_toml: bool) -> "Converter":
    """Left to itself, cattrs would coerce: "1" to 1, and a string to a list of letters."""
    from cattrs import Converter, cols, gen
    from cattrs.gen import typeddicts

    converter, table = Converter(), "a table" if is_toml else "an object"

    def record(schema: Any) -> _Hook:
        structure = (gen if has(schema) else typeddicts).make_dict_structure_fn(schema, converter)
        needed = {each.name: each.default is NOTHING for each in fields(schema)} if has(schema) else {}
        known = needed or schema.__annotations__

        def hook(value: Any, _: Any) -> Any:
            given = {key: each for key, each in _typed(table, [dict], value).items() if each is not None}
            if is_toml:
                with_keys(known)(given)
            if missing := [key for key in needed if needed[key] and key not in given]:
                raise Mismatch(f"lacks `{missing[0]}`")
            return structure(given, schema)

        return hook

    def container(described: str, factory: Callable[[Any, "Converter"], _Hook], schema: Any) -> _Hook:
        structure = factory(schema, converter)
        return lambda value, _: structure(_typed(described, [get_origin(schema)], value), schema)

    def annotated(schema: Any) -> _Hook:
        kind, check = get_args(schema)
        structure = converter.get_structure_hook(kind)
        return lambda value, _: check(structure(value, kind))

    factories: dict[object, Callable[[Any], _Hook]] = {
        list: partial(container, "a list", cols.list_structure_factory),
        dict: partial(container, table, cols.mapping_structure_factory),
        Literal: lambda schema: lambda value, _: one_of(get_args(schema))(value),
        Annotated: annotated,
    }
    converter.register_structure_hook_factory(lambda schema: has(schema) or is_typeddict(schema), record)
    converter.register_structure_hook_factory(
        lambda schema: get_origin(schema) in factories, lambda schema: factories[get_origin(schema)](schema)
    )
    converter.register_structure_hook(str, lambda value, _: _typed("a string", [str], value))
    converter.register_structure_hook(bool, lambda value, _: _typed("true or false", [bool], value))
    converter.register_structure_hook(float, lambda value, _: _typed("a number", [int, float], value))
    converter.register_structure_hook(int, _integer)
    converter.register_structure_hook(bytes, _hex_bytes)
    return converter


def _typed(described: str, kinds: Collection[type], value: Any) -> Any:
    if type(value) not in kinds:
        raise Mismatch(f"must be {described}, not {_shown(value)}")
    return value


def _integer(value: Any, _: Any) -> int:
    is_whole = isinstance(value, float) and value.is_integer()  # as some writers of JSON spell 2: 2.0
    return int(value if is_whole else _typed("an integer", [int], value))


def _hex_bytes(value: Any, _: Any) -> bytes:
    try:
        return bytes.fromhex(_typed("a string", [str], value))
    except ValueError:
        raise Mismatch("must be bytes in hex, two digits each") from None


def _shown(value: object) -> str:
    return (repr(value) if isinstance(value, float) else json.dumps(value, default=str, ensure_ascii=False))[:40]


def _line_in_toml(text: str, path: tuple[_Key, ...]) -> int:
    """Each key is below the one before it."""
    lines, found = text.split("\n"), 0
    for key in (each for each in path if isinstance(each, str)):
        pattern = re.compile(rf"""[^#]*?(?<![\w*-])["']?{re.escape(key)}["']?\s*[=.\]]""")
        found = next((n for n in range(max(found, 1), len(lines) + 1) if pattern.match(lines[n - 1])), found)
    return found


def _line_in_json(text: str, path: tuple[_Key, ...]) -> int:
    def members(end: int) -> Iterator[tuple[Any, int]]:
        """Each with its start. In an object, keys and values take turns."""
        while (gap := _JSON_GAP.match(text, end)) and text[gap.end()] not in "]}":
            member, end = json.JSONDecoder().raw_decode(text, gap.end())
            yield member, gap.end()

    start = text.index("{")
    for key in path:
        found = members(start + 1)
        pairs = enumerate(found) if isinstance(key, int) else ((name, next(found)) for name, _ in found)
        if (inner := {name: at for name, (_, at) in pairs}.get(key)) is None:
            break
        start = inner
    return text.count("\n", 0, start) + 1
