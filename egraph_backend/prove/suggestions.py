"""Looks for one clause that makes a refuted rule true. Failing inputs hint at candidates, and each is proved."""

import time
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import combinations
from operator import and_

from attrs import evolve

from ..lang.declarations import FREEDOMS, Rule, read_declarations
from ..support.errors import InputError
from .coverage import Case
from .prover import Prover
from .results import Counterexample
from .testing import Tester

_SECONDS = 3.0
_MOST_SUGGESTIONS = 3
_SAMPLES = 8192

Assignment = dict[str, int]  # a value for each variable, and for each setting that the rule looks at


def suggestions(prover: Prover, rule: Rule, cases: Sequence[Case], example: Counterexample) -> tuple[str, ...]:
    """At most one for each variable or setting, and one freedom."""
    deadline = time.thread_time() + min(_SECONDS, prover.timeout)
    failures = [_failure_of(example), *(failure for case in cases for failure in _failures(case))]
    found: dict[str, str] = {}
    tried = set()
    while len(found) < _MOST_SUGGESTIONS and (left := deadline - time.thread_time()) > 0:
        candidates = (each for each in _candidates(cases, failures) if each[0] not in found and each not in tried)
        if not (candidate := next(candidates, None)):
            break
        tried.add(candidate)
        subject, clause = candidate
        (mended,) = read_declarations(f"{rule.statement.text}\n{clause}", rule.at.file)
        assert isinstance(mended, Rule)
        try:
            result = evolve(prover, timeout=max(left / 2, min(left, 1)), keep_queries=False).decide(mended)
        except InputError:  # the guard does not suit the sizes
            continue
        if result.proved:
            found[subject] = clause
        elif result.counterexample and clause.startswith("if"):
            failures.append(_failure_of(result.counterexample))
    return tuple(found.values())


def freedom_ladder() -> list[tuple[str, ...]]:
    """From the least to assume to the most."""
    lesser = [each for each in FREEDOMS if each != "real_arithmetic"]
    return [*(each for count in range(len(lesser)) for each in combinations(lesser, count + 1)), ("real_arithmetic",)]


def _failure_of(example: Counterexample) -> Assignment:
    sizes = {f"bits({each.name})": each.size for each in example.inputs}
    return {**sizes, **dict(example.settings), **{each.name: each.bits for each in example.inputs}}


def _failures(case: Case) -> Iterator[Assignment]:
    common = {**{f"bits({each.name})": each.size for each in case.instance.variables}, **dict(case.settings_read)}
    for witness in Tester(case.claim).failures(_SAMPLES):
        yield common | dict(zip(case.claim.names, witness, strict=False))


def _candidates(cases: Sequence[Case], failures: Sequence[Assignment]) -> Iterator[tuple[str, str]]:
    """Clauses that rule out every known failure, each with what it is about."""
    instance = cases[0].instance
    for name in dict(cases[0].settings_read):
        yield from ((name, f"if {guard}") for guard in _on_setting(name, {each.get(name) for each in failures}))
    if floats := any(case.claim.has_floats for case in cases):
        yield from (("freedom", f"assuming {', '.join(each)}") for each in freedom_ladder())
    for variable in instance.variables[:1]:
        bad = {each[f"bits({variable.name})"] for each in failures}
        if good := sorted({case.sizes[0] for case in cases} - bad):
            yield "size", "if " + " or ".join(f"bits({variable.name}) == {size}" for size in good)
    for variable in sorted(instance.variables, key=lambda each: each.name not in instance.constants):
        values = {each[variable.name] for each in failures}
        guards = _on_value(variable.name, variable.size, values, variable.name in instance.constants, floats)
        yield from ((variable.name, f"if {guard}") for guard in guards)
        if "this lane" in cases[0].claim.names:
            yield variable.name, f"if uniform({variable.name})"
    for a, b in combinations([each.name for each in instance.variables], 2):
        limit = 1 << min(max(each[a], each[b]) for each in failures).bit_length() >> 1
        excluded = {
            f"{a} < {_number(limit)} and {b} < {_number(limit)}": limit >= 256 and not floats,
            f"{a} & {b} == 0": all(each[a] & each[b] for each in failures),
            f"{a} >= {b}": all(each[a] < each[b] for each in failures),
            f"{a} <= {b}": all(each[a] > each[b] for each in failures),
            f"uadd_carry({a}, {b}) == 0": all(each[a] + each[b] >> each[f"bits({a})"] for each in failures),
        }
        yield from ((f"{a} {b}", f"if {guard}") for guard, fits in excluded.items() if fits)


def _on_setting(name: str, bad: set[int | None]) -> Iterator[str]:
    values = sorted(each for each in bad if each is not None)
    if name == "gfx":
        yield from (f"gfx > {values[-1]}", f"gfx < {values[0]}")
    elif len(values) == 1:
        yield f"wave != {values[0]}" if name == "wave" else f"not {name}" if values[0] else name


def _on_value(name: str, size: int, bad: set[int], is_constant: bool, floats: bool) -> Iterator[str]:
    """The weakest come first. A guard that leaves a variable only a value or two says nothing of interest."""
    least, ones = min(bad), (1 << size) - 1
    if len(bad) == 1 and size > 1:
        yield f"{name} != {_number(least)}"
    for mask in (63, 31, 15, 7):
        if least < 256 and not floats and not any(value & mask for value in bad):
            yield f"{name} & {mask} != 0"
    if floats and not is_constant:  # the compiler knows little of the bits of a float, but for its sign
        if least > ones >> 1:
            yield f"{name} < {_number(1 << size - 1)}"
        return
    if size > 1 and (always_set := reduce(and_, bad)):
        yield f"{name} & {_number(always_set & -always_set)} == 0"
    if least >= 4:
        if is_constant and least <= 256:
            yield f"{name} < {_number(least)}"
        yield f"{name} < {_number(1 << least.bit_length() - 1)}"
    if max(bad) < 256 < ones:
        yield f"{name} > {_number(max(bad))}"
    if least and (low_bits := max((value & -value).bit_length() for value in bad)) <= size // 2:
        yield f"{name} & {_number((1 << low_bits) - 1)} == 0"
    if is_constant and all(value.bit_count() != 1 for value in bad):
        yield f"popcount({name}) == 1"


def _number(value: int) -> str:
    return str(value) if value <= 64 else hex(value)
