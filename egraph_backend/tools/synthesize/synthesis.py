"""From some opcodes to a file of rules."""

from functools import partial
from typing import NamedTuple

from ...lang.meanings import Meanings
from ...machine.loading import load_machine
from ...options import Options
from ...prove.rule_set import rule_set
from ...saturate.freedoms import Freedoms
from ...saturate.rulebook import RuleBook
from ...support.progress import with_progress
from .enumeration import Enumeration, is_canonical
from .grammar import Grammar, Request
from .minimal import MinimalSet, most_general_first
from .rule_text import as_rules, spellings


class Synthesized(NamedTuple):
    text: str
    terms: int
    rules: int
    derived: int  # candidates that follow from the others
    unproved: int  # refuted or undecided


def synthesize(
    request: Request, target: str, options: Options, heading: str, *, any_size: bool = False, explore: bool = False
) -> Synthesized:
    """The rules that those of `options` lack. With `any_size`, each is tried at all sizes first."""
    library, machine = rule_set(options, None), load_machine(target, 64)
    meanings = Meanings(library, machine.chip.settings(64))
    grammar = Grammar.of(request, meanings)
    enumeration = Enumeration(grammar)
    levels = list(enumeration.candidates(request.size))
    ordered = [
        each for level in levels for each in most_general_first(level) if is_canonical(each.left, grammar.leaves)
    ]
    book = RuleBook(library.rules, meanings, machine, Freedoms(exact=True))
    spell = partial(spellings, are_floats=grammar.are_floats, any_size=any_size)
    minimal = MinimalSet(book, options.proof_timeout, spell, explore)
    for candidate in with_progress(ordered, len(ordered)):
        minimal.consider(candidate)
    text = as_rules(minimal.kept, heading, {rule.name for rule in library.rules})
    return Synthesized(text, enumeration.terms, len(minimal.kept), minimal.derived, minimal.unproved)
