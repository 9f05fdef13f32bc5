"""Searches the commonest families of snippets, and keeps the rules that the compiler then really gains from."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import count, groupby, islice

from attrs import define, evolve, field, frozen

from ...api import shared_compiler
from ...options import Options
from ...support.files import TextFile
from ...support.gc_pause import gc_paused
from ...support.processes import WorkerDied, map_in_processes
from ...support.progress import with_progress
from .frequencies import Family, Frequencies
from .generalization import Draft
from .pricing import Price, prices
from .synthesis import Task, synthesize
from .trees import Snippet, text

_PRICED_SNIPPETS = 200  # of each family
_EPSILON = 1e-6


@frozen
class Effort:
    families: int = 500
    timeout: float = 2.0  # for each proof
    jobs: int = 1


@define(eq=False)
class Discovery:
    """A proved rule, and what it saves on the snippets that it was found for, each taken alone and outside loops."""

    name: str
    draft: Draft
    example: str  # the commonest snippet that gains, and its instructions before and after
    before: tuple[str, ...]
    after: tuple[str, ...]
    saving: float = 0.0  # in the units of the cost model
    places: Counter[str] = field(factory=Counter)  # by shader

    @property
    def text(self) -> str:
        return self.draft.named(self.name)


def discover(counts: Frequencies, options: Options, effort: Effort) -> list[Discovery]:
    """Best first. Short snippets are searched first, so that no rule only wraps a smaller one."""
    found: dict[str, Discovery] = {}
    by_length = sorted(counts.commonest(effort.families), key=lambda family: family.steps)
    for _, group in groupby(by_length, lambda family: family.steps):
        families, known = list(group), _with_rules(options, (each.text for each in found.values()))
        searched = [(family, family.promising()) for family in families]
        tasks = [
            Task(family.prototype, tuple(zip(snippets, (each.cost for each in priced), strict=True)))
            for (family, snippets), priced in zip(searched, _prices(searched, known), strict=True)
        ]
        names: dict[Draft, str] = {}
        successful = []
        with closing(map_in_processes(partial(synthesize, options, effort.timeout), tasks, effort.jobs)) as outcomes:
            for family, drafts in zip(families, with_progress(outcomes, len(tasks)), strict=True):
                if drafts and not isinstance(drafts, WorkerDied):  # the prover can run out of memory
                    successful.append(family)
                    for draft in drafts:
                        names.setdefault(draft, _name(draft, {*found, *names.values()}, options))
        found |= _gains(successful, {name: draft for draft, name in names.items()}, known)
    return sorted(found.values(), key=lambda each: -round(each.saving, 3))


def _gains(families: Sequence[Family], drafts: dict[str, Draft], known: Options) -> dict[str, Discovery]:
    wanted = [(family, family.commonest(_PRICED_SNIPPETS)) for family in families]
    with_drafts = _with_rules(known, (draft.named(name) for name, draft in drafts.items()))
    found: dict[str, Discovery] = {}
    for (family, snippets), old, new in zip(wanted, _prices(wanted, known), _prices(wanted, with_drafts), strict=True):
        for snippet, before, after in zip(snippets, old, new, strict=True):
            used = sorted(after.rules.intersection(drafts)) if after.cost < before.cost - _EPSILON else []
            for name in used:
                first = Discovery(name, drafts[name], text(snippet.tree), before.instructions, after.instructions)
                discovery = found.setdefault(name, first)
                discovery.saving += (before.cost - after.cost) * family.counts[snippet].total() / len(used)
                discovery.places += family.counts[snippet]
    return found


@gc_paused()
def _prices(wanted: Sequence[tuple[Family, list[Snippet]]], options: Options) -> list[list[Price]]:
    """The families of one target are priced together, on the machine of the first."""
    flat: dict[str, Iterator[Price]] = {}
    for family, _ in wanted:
        if (target := family.prototype.abi.target) not in flat:
            snippets = [each for other, some in wanted if other.prototype.abi.target == target for each in some]
            flat[target] = iter(prices(snippets, shared_compiler(options).selector(family.prototype)))
    return [list(islice(flat[family.prototype.abi.target], len(snippets))) for family, snippets in wanted]


def _with_rules(options: Options, texts: Iterable[str]) -> Options:
    text = "\n".join(texts)
    return evolve(options, rules=(*options.rules, TextFile("<discovered>", text))) if text else options


def _name(draft: Draft, taken: set[str], options: Options) -> str:
    """The opcodes of the left side from the inside out, then the instruction that replaces them."""
    left, right = (re.findall(r"([\w.]+)\(", side) for side in (draft.left, draft.right))
    stem = re.sub("[_.]", "-", "-".join([*reversed(left), f"by-{right[0]}" if right else "is-known"]))
    taken = taken | {rule.name for rule in shared_compiler(options).library.rules}
    return next(name for index in count(1) if (name := stem if index == 1 else f"{stem}-{index}") not in taken)
