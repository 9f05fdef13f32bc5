"""The declarations of a set of files, by name."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path

from attrs import evolve, field, frozen

from ..support.errors import InputError, Location
from ..support.files import DATA, read_text
from .declarations import Definition, Rule, read_declarations
from .primitives import PRIMITIVES, UNDETERMINED


@frozen(eq=False)
class Library:
    definitions: Mapping[str, Definition] = field(factory=dict, repr=False)
    rules: tuple[Rule, ...] = field(default=(), repr=False)
    shipped_files: frozenset[str] = field(default=frozenset(), repr=False)  # and the copies that stand in for some
    own_rules: frozenset[Rule] = field(default=frozenset(), repr=False)  # those that a user wrote or edited
    # A user's helpers with the names of shipped ones. The shipped files do not see them.
    shadowing: Mapping[str, Definition] = field(factory=dict, repr=False)

    def find(self, name: str, at: Location | None) -> Definition | None:
        """What the name means at that place."""
        if name in self.shadowing and at and at.file not in self.shipped_files:
            return self.shadowing[name]
        return self.definitions.get(name)

    def with_text(self, text: str, file: str) -> "Library":
        """An edited copy of a shipped file takes that file's place."""
        declared = read_declarations(text, file)
        rules = _named_once([each for each in declared if isinstance(each, Rule)])
        originals = self.originals_of(rules, file)
        definitions, shadowing = dict(self.definitions), dict(self.shadowing)
        if originals:
            definitions = {name: each for name, each in definitions.items() if each.statement.at.file not in originals}
        for each in (each for each in declared if isinstance(each, Definition)):
            if each.name in PRIMITIVES or each.name in UNDETERMINED:
                raise InputError(f"`{each.name}` is a primitive", each.statement.at)
            if not (earlier := shadowing.get(each.name) or definitions.get(each.name)):
                definitions[each.name] = each
            elif each.kind == "def" and not originals and self._may_be_shadowed(earlier):
                shadowing[each.name] = each
            else:
                raise InputError(f"`{each.name}` is already declared at {earlier.statement.at}", each.statement.at)

        if not originals:
            own_rules = self.own_rules.union(rules if self.shipped_files else ())
            return Library(definitions, (*self.rules, *rules), self.shipped_files, own_rules, shadowing)
        kept = [rule for rule in self.rules if rule.at.file not in originals]
        place = next(index for index, rule in enumerate(self.rules) if rule.at.file in originals)
        replaced = {rule.statement.words for rule in self.rules if rule.at.file in originals}
        own_rules = self.own_rules.union(rule for rule in rules if rule.statement.words not in replaced)
        files = self.shipped_files | {file}
        return Library(definitions, (*kept[:place], *rules, *kept[place:]), files, own_rules, shadowing)

    def with_files(self, paths: Iterable[Path]) -> "Library":
        library = self
        for path in paths:
            library = library.with_text(read_text(path), str(path))
        return library

    def originals_of(self, rules: Sequence[Rule], file: str) -> set[str]:
        """The shipped files that this one is a copy of: it has most of their rules, or the name and few others."""
        shipped: dict[str, set[str]] = defaultdict(set)
        for rule in self.rules if self.shipped_files else ():
            if rule.at.file in self.shipped_files and rule not in self.own_rules:
                shipped[rule.at.file].add(rule.name)
        names = {rule.name for rule in rules}
        return {
            original
            for original, theirs in shipped.items()
            if 2 * len(names & theirs) > len(theirs)
            or (Path(original).name == Path(file).name and 2 * len(names & theirs) > max(len(names), 2))
        }

    def _may_be_shadowed(self, definition: Definition) -> bool:
        is_helper = definition.kind == "def" or "guard" in definition.traits
        return is_helper and definition.statement.at.file in self.shipped_files


def _named_once(rules: list[Rule]) -> list[Rule]:
    first: dict[str, Rule] = {}
    for rule in rules:
        if (earlier := first.setdefault(rule.name, rule)) is not rule:
            raise InputError(f"`{rule.name}` is already declared at {earlier.at}", rule.at)
    return rules


@cache
def shipped_meanings() -> Library:
    """What each NIR opcode and each machine instruction means."""
    return Library().with_files([*sorted(DATA.glob("verify/**/*.defs")), *sorted(DATA.glob("target/**/*.defs"))])


@cache
def shipped_library() -> Library:
    """The meanings, with every rule and fact that the compiler uses."""
    paths = [*sorted(DATA.glob("verify/*.facts")), *sorted(DATA.glob("rules/**/*.rules"))]
    library = shipped_meanings().with_files(paths)
    files = {*map(str, paths), *(each.statement.at.file for each in library.definitions.values())}
    return evolve(library, shipped_files=frozenset(files))
