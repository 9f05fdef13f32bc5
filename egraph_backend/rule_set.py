"""The rules that a compile may use: the shipped ones and a user's, less those that are turned off."""

from collections.abc import Sequence
from difflib import get_close_matches
from fnmatch import fnmatchcase
from pathlib import Path

from .errors import InputError, RefutedRuleError, UndecidedRuleError
from .files import TextFile
from .lang.declarations import Rule
from .lang.library import Library, shipped_library


def rule_set(files: Sequence[TextFile], without: Sequence[str], timeout: float) -> Library:
    """No rule of a user's gets past here unproved."""
    shipped = library = shipped_library()
    for file in files:
        if not _is_shipped(file):
            library = library.with_text(file.text, file.name)
    own = library.rules[len(shipped.rules) :]
    off = {rule for name in without for rule in _turned_off(name, shipped.rules, own)}
    library = Library(library.definitions, tuple(rule for rule in library.rules if rule not in off))
    if unproved := [rule for rule in own if rule not in off]:
        _require_proofs(library, unproved, timeout)
    return library


def _is_shipped(file: TextFile) -> bool:
    return Path(file.name).resolve() in {Path(name).resolve() for name in {r.at.file for r in shipped_library().rules}}


def _turned_off(name: str, shipped: Sequence[Rule], own: Sequence[Rule]) -> list[Rule]:
    """A name that both have means the shipped rules, so that a user's file can replace them.

    A `lower` rule goes only by its own name in full: without it, something no longer compiles.
    """
    for rules in (shipped, own):
        if named := [rule for rule in rules if fnmatchcase(rule.name, name) or fnmatchcase(rule.family, name)]:
            return [rule for rule in named if rule.kind != "lower" or rule.name == name]
    close = get_close_matches(name, {each for rule in (*shipped, *own) for each in (rule.name, rule.family)}, n=1)
    raise InputError(f"no rule or family is named `{name}`" + "".join(f"; did you mean `{each}`?" for each in close))


def _require_proofs(library: Library, rules: Sequence[Rule], timeout: float) -> None:
    from .prove.api import ProofOptions, prove_rules
    from .prove.report import describe
    from .prove.results import Verdict

    results = prove_rules(library, rules, ProofOptions(timeout, advise=False))
    for verdict, error in ((Verdict.REFUTED, RefutedRuleError), (Verdict.UNDECIDED, UndecidedRuleError)):
        if failed := [result for result in results if result.verdict is verdict]:
            raise error("\n".join(map(describe, failed)).removeprefix(f"{failed[0].at}: "), failed[0].at)
