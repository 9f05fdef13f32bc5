"""The declarations of a set of files, by name."""

from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path

from attrs import field, frozen

from ..support.errors import InputError
from ..support.files import DATA, read_text
from .declarations import Definition, Rule, read_declarations
from .primitives import PLACEMENT, PRIMITIVES


@frozen(eq=False)
class Library:
    definitions: Mapping[str, Definition] = field(factory=dict, repr=False)
    rules: tuple[Rule, ...] = field(default=(), repr=False)

    def with_text(self, text: str, file: str) -> "Library":
        definitions, rules = dict(self.definitions), list(self.rules)
        own_rules: dict[str, Rule] = {}
        for each in read_declarations(text, file):
            if each.name in PRIMITIVES | PLACEMENT and isinstance(each, Definition):
                raise InputError(f"`{each.name}` is a primitive", each.statement.at)
            earlier = own_rules.get(each.name) if isinstance(each, Rule) else definitions.get(each.name)
            if earlier:
                raise InputError(f"`{each.name}` is already declared at {earlier.statement.at}", each.statement.at)
            if isinstance(each, Rule):
                own_rules[each.name] = each
            else:
                definitions[each.name] = each
        return Library(definitions, (*rules, *own_rules.values()))

    def with_files(self, paths: Iterable[Path]) -> "Library":
        library = self
        for path in paths:
            library = library.with_text(read_text(path), str(path))
        return library


@cache
def shipped_meanings() -> Library:
    """What each NIR opcode and each machine instruction means."""
    return Library().with_files([*sorted(DATA.glob("verify/**/*.defs")), *sorted(DATA.glob("target/**/*.defs"))])


@cache
def shipped_library() -> Library:
    """The meanings, with every rule and fact that the compiler uses."""
    return shipped_meanings().with_files([DATA / "verify/bounds.facts", *sorted(DATA.glob("rules/**/*.rules"))])
