"""The rules that a compile may use: the shipped ones and a user's, less those that are turned off."""

import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from attrs import evolve

from ..lang.declarations import Rule
from ..lang.library import Library, shipped_library
from ..lang.statements import Statement
from ..machine.what_if import WhatIfFile
from ..options import Options
from ..support.errors import InputError, RefutedRuleError, UndecidedRuleError, suggestion
from ..support.files import TextFile
from .rule_files import with_rule_file


def rule_set(options: Options, imagined: WhatIfFile | None) -> Library:
    """No rule gets past here that has not been proved for the machine."""
    shipped = shipped_library()
    library = imagined.library if imagined else shipped
    named = set()  # shipped files that may have been edited where they lie
    for file in options.rules:
        if name := shipped_name(file):
            named.add(name)
        else:
            library = with_rule_file(library, file)
    theirs = [rule for rule in library.rules if rule.at.file in library.shipped_files]
    own = [rule for rule in library.rules if rule.at.file not in library.shipped_files]
    off = {rule for name in options.without for rule in _turned_off(name, theirs, own)}
    library = evolve(library, rules=tuple(rule for rule in library.rules if rule not in off))
    # A shipped rule was proved only for the generations that really have its instructions.
    added = tuple(imagined.changes.added) if imagined else ()
    doubted = library.own_rules.union(rules_with([*added, *edited_definitions(library)], library))
    if unproved := [rule for rule in library.rules if rule in doubted or rule.at.file in named]:
        _require_proofs(library, unproved, options.proof_timeout, added)
    return library


def shipped_name(file: TextFile) -> str | None:
    """How the library names the file, if it is one of the shipped rule files itself."""
    names = {rule.at.file for rule in shipped_library().rules}
    same = (name for name in names if Path(name).resolve() == Path(file.name).resolve())
    return next((name for name in same if TextFile.of(name).text == file.text), None)


def edited_definitions(library: Library) -> list[str]:
    """The shipped definitions that a copy of their file has changed or dropped."""
    return [
        name
        for name, shipped in shipped_library().definitions.items()
        if (now := library.definitions.get(name)) is not shipped
        and (not now or now.statement.words != shipped.statement.words)
    ]


def rules_with(definitions: Iterable[str], library: Library) -> list[Rule]:
    names, count = set(definitions), 0
    while count < len(names):
        count = len(names)
        names |= {name for name, each in library.definitions.items() if _mentions(each.statement, names)}
    return [rule for rule in library.rules if names and _mentions(rule.statement, names)]


def _mentions(statement: Statement, names: set[str]) -> bool:
    return any(not names.isdisjoint(re.findall(r"([\w.]+)\s*\(", clause.text)) for clause in statement.clauses)


def _turned_off(name: str, shipped: Sequence[Rule], own: Sequence[Rule]) -> list[Rule]:
    """A name that both have means the shipped rules, so that a user's file can replace them.

    A `lower` rule goes only by its own name in full: without it, something no longer compiles.
    """
    for rules in (shipped, own):
        if named := [rule for rule in rules if fnmatchcase(rule.name, name) or fnmatchcase(rule.family, name)]:
            return [rule for rule in named if rule.kind != "lower" or rule.name == name]
    known = {each for rule in (*shipped, *own) for each in (rule.name, rule.family)}
    raise InputError(f"no rule or family is named `{name}`{suggestion(name, known)}")


def _require_proofs(library: Library, rules: Sequence[Rule], timeout: float, imagined: tuple[str, ...]) -> None:
    from .api import ProofOptions, prove_rules
    from .results import Verdict
    from .traits import trait_rules
    from .verdict_text import describe

    own = [each for name, each in library.definitions.items() if each is not shipped_library().definitions.get(name)]
    rules = [*(rule for definition in own for rule in trait_rules(definition, library.definitions)), *rules]
    results = prove_rules(library, rules, ProofOptions(timeout, advise=False, imagined=imagined))
    for verdict, error in ((Verdict.REFUTED, RefutedRuleError), (Verdict.UNDECIDED, UndecidedRuleError)):
        if failed := [result for result in results if result.verdict is verdict]:
            if verdict is Verdict.REFUTED:  # with a way to mend the first
                first = [rule for rule in rules if (rule.name, rule.at) == (failed[0].name, failed[0].at)]
                failed[:1] = prove_rules(library, first, ProofOptions(timeout, imagined=imagined))[:1]
            raise error("\n".join(map(describe, failed)).removeprefix(f"{failed[0].at}: "), failed[0].at)
