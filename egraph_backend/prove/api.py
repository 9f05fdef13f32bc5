"""Proves rules: the entry points for the library and the commands."""

import os
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from fnmatch import fnmatchcase
from functools import partial
from itertools import groupby
from pathlib import Path

from attrs import evolve, frozen

from ..lang.declarations import Rule
from ..lang.library import Library, shipped_library
from ..support.errors import InputError
from ..support.files import DATA, TextFile
from ..support.processes import WorkerDied, map_in_processes
from .cache import ProofCache
from .guard_warnings import integer_comparisons
from .lemmas import LEMMA_FILES, is_lemma, lemma_library
from .mesa_rules import MesaVersion, mended_patterns
from .modifiers import modifier_rules
from .prover import Prover
from .results import ProofResult, Verdict, combined
from .rule_files import with_rule_file
from .rule_set import edited_definitions, rules_with
from .suggestions import suggestions
from .traits import trait_rules
from .warnings import warnings_about


@frozen
class ProofOptions:
    timeout: float = 60.0  # in seconds of processor time, for each rule
    jobs: int = 1
    use_cache: bool = True
    advise: bool = True  # look for warnings, and for guards that would mend a refuted rule
    keep_queries: bool = False
    imagined: tuple[str, ...] = ()  # instructions that every generation is taken to have


_DEFAULTS = ProofOptions()


def prove(*paths: str | os.PathLike[str] | TextFile, options: ProofOptions = _DEFAULTS) -> list[ProofResult]:
    """A result for each rule and fact in the files. With no file, for everything that the compiler ships."""
    return prove_rules(*rules_in([TextFile.of(path) for path in paths]), options)


def prove_rules(library: Library, rules: Sequence[Rule], options: ProofOptions = _DEFAULTS) -> list[ProofResult]:
    """`library` has the definitions that the rules use."""
    return list(prove_each(library, rules, options))


def prove_each(library: Library, rules: Sequence[Rule], options: ProofOptions) -> Generator[ProofResult, None, None]:
    """A result for each name, in order, as soon as it is there."""
    work = partial(_decide, library, rules, options)
    with closing(map_in_processes(work, range(len(rules)), options.jobs)) as outcomes:
        for versions in by_name(rules):
            yield combined([_result_of(rule, next(outcomes)) for rule in versions])


def by_name(rules: Sequence[Rule]) -> list[list[Rule]]:
    """A rule in Mesa's form has a version for each choice of sizes. Any other stands alone."""
    groups = groupby(rules, lambda rule: rule.source if isinstance(rule, MesaVersion) else rule)
    return [list(versions) for _, versions in groups]


def _result_of(rule: Rule, outcome: ProofResult | WorkerDied) -> ProofResult:
    if isinstance(outcome, WorkerDied):
        return ProofResult(rule.name, rule.at, Verdict.UNDECIDED, reason=str(outcome))
    return outcome


def rules_in(files: Sequence[TextFile], only: Sequence[str] = ()) -> tuple[Library, list[Rule]]:
    """What there is to prove in the files, or with none in all that is shipped, and the library that it needs.

    `only` has patterns for the names of rules or of families.
    """
    library = shipped_library()
    names = {Path(name).resolve(): name for name in (*library.shipped_files, *map(str, LEMMA_FILES))}
    chosen = set()
    for file in files:
        if (path := Path(file.name).resolve()) not in names:
            names[path], library = file.name, with_rule_file(library, file)
        chosen.add(names[path])
    affected = set(rules_with(edited_definitions(library), library))
    rules = [rule for rule in _provable(library, chosen) if not files or rule.at.file in chosen or rule in affected]
    if only:
        rules = [rule for rule in rules if any(fnmatchcase(n, each) for n in (rule.name, rule.family) for each in only)]
        if not rules:
            raise InputError(f"no rule or family is named `{'` or `'.join(only)}`")
    return library, rules


def _provable(library: Library, files: set[str]) -> Iterator[Rule]:
    yield from lemma_library().rules
    for definition in library.definitions.values():
        if not files or definition.statement.at.file in files:
            yield from trait_rules(definition, library.definitions)
    if not files or any(Path(file).is_relative_to(DATA / "target") for file in files):
        yield from modifier_rules()
    yield from library.rules


def _decide(library: Library, rules: Sequence[Rule], options: ProofOptions, index: int) -> ProofResult:
    start, rule = time.thread_time(), rules[index]
    cache = ProofCache.of_user() if options.use_cache and not options.keep_queries else None
    library = lemma_library() if is_lemma(rule) else library
    prover = Prover(library, options.timeout, cache, options.keep_queries, imagined=options.imagined)
    covered = prover.cover(rule)
    result = evolve(prover.decide(rule, covered), seconds=time.thread_time() - start)
    if not options.advise or rule.kind not in ("rule", "lower") or is_lemma(rule):
        return result
    mistakes = tuple(integer_comparisons(rule))
    if result.counterexample and isinstance(rule, MesaVersion):
        return evolve(result, suggestions=mended_patterns(rule.source))
    if result.counterexample:
        mended = suggestions(prover, rule, covered.cases, result.counterexample)
        return evolve(result, warnings=mistakes, suggestions=mended)
    if result.verdict is Verdict.NEVER_FIRES:
        return evolve(result, warnings=(*mistakes, f"`{rule.name}` can never fire"))
    return evolve(result, warnings=(*mistakes, *warnings_about(library, rule, covered.cases)))
