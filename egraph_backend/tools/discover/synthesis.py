"""From the snippets of one family to proved rules. It runs in a worker."""

import re
from functools import lru_cache
from typing import NamedTuple

from attrs import evolve

from ...api import shared_compiler
from ...extract.selector import Selector
from ...lang.instances import instances
from ...lang.library import Library
from ...nir.shader import Shader
from ...options import Options
from ...prove.api import ProofOptions, prove_rules
from ...prove.results import ProofResult, Verdict
from ...support.errors import InputError
from .components import Component, components
from .enumeration import cheaper
from .generalization import Conjecture, Draft, generalized
from .trees import Snippet
from .vectors import Evaluator

_MOST_CANDIDATES = 2  # for each snippet
_SMALLEST_GAIN = 0.25  # of the cheapest instruction; less is only a shorter encoding
_SIZED = re.compile(r"\b[a-d](@\d+)")


class Task(NamedTuple):
    prototype: Shader
    snippets: tuple[tuple[Snippet, float], ...]  # each with its cost


@lru_cache(maxsize=8)
def _tools(selector: Selector) -> tuple[list[Component], Evaluator]:
    return components(selector), Evaluator(selector.book.meanings)


def synthesize(options: Options, timeout: float, task: Task) -> list[Draft]:
    compiler = shared_compiler(options)
    parts, evaluator = _tools(compiler.selector(task.prototype))

    def prove(draft: Draft) -> ProofResult:
        library = _with(compiler.library, draft)
        try:
            return prove_rules(library, library.rules[-1:], ProofOptions(timeout, advise=False))[0]
        except InputError as error:  # a number whose size nothing in the text decides
            return ProofResult("draft", library.rules[-1].at, Verdict.UNDECIDED, reason=error.cause)

    found = []
    for snippet, cost in task.snippets:
        candidates = cheaper(snippet, cost - _SMALLEST_GAIN * parts[0].cost, parts, evaluator)[:_MOST_CANDIDATES]
        drafts = (generalized(Conjecture(snippet, each.tree, evaluator, prove)) for each in candidates)
        if draft := next(filter(None, drafts), None):
            found.append(_with_fewer_sizes(draft, compiler.library, evaluator))
    return list(dict.fromkeys(found))


def _with(library: Library, draft: Draft) -> Library:
    return library.with_text(draft.named("draft"), "<draft>")


def _with_fewer_sizes(draft: Draft, library: Library, evaluator: Evaluator) -> Draft:
    """Drops each `@` that follows from the others, but for the first one on a number."""
    marks = list(_SIZED.finditer(draft.left))
    first = next((each for each in marks if each[1] != "@1"), None)
    for mark in reversed(marks):
        shorter = evolve(draft, left=draft.left[: mark.start(1)] + draft.left[mark.end(1) :])
        if mark is not first and len(instances(_with(library, shorter).rules[-1], evaluator.meanings)) == 1:
            draft = shorter
    return draft
