"""Results as text and as JSON."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from attrs import Attribute, AttrsInstance, asdict

from ..support.tables import table
from .results import Counterexample, NamedValue, ProofResult, Verdict

_FLOATS = {16: np.float16, 32: np.float32, 64: np.float64}
_PLAIN: dict[str, Callable[[Any], Any]] = {"bits": hex, "settings": dict, "seconds": partial(round, ndigits=3)}


def describe(result: ProofResult) -> str:
    assuming = f" assuming {', '.join(result.freedoms)}" if result.freedoms else ""
    notes = [_sizes(result.sizes), result.method, "cached" if result.cached else f"{result.seconds:.2f} s"]
    where = "" if result.proved else f"{result.at}: "
    lines = [f"{where}{result.name}: {result.verdict}{assuming}  ({'; '.join(filter(None, notes))})"]
    if result.reason:
        lines.append(f"    {result.reason}")
    if result.counterexample:
        lines += [f"    {line}" for line in counterexample_lines(result.counterexample)]
    lines += [f"    It is proved with: {clause}" for clause in result.suggestions]
    return "\n".join(lines)


def counterexample_lines(example: Counterexample) -> Iterator[str]:
    if example.settings:
        yield "with " + ", ".join(f"{name} = {str(value).lower()}" for name, value in example.settings)
    named = [(each.name, each) for each in (*example.inputs, *example.steps)]
    named += [(f"left:  {example.left.name}", example.left), (f"right: {example.right.name}", example.right)]
    yield from table(((name, *_formats(value)) for name, value in named), "< < < <")
    if example.right_is_undefined:
        yield "The right side is undefined here."


def summary(results: Sequence[ProofResult]) -> str:
    counts = Counter(result.verdict for result in results)
    parts = [f"{counts[verdict]} {verdict}" for verdict in Verdict if counts[verdict]]
    if inexact := sum(result.proved and bool(result.freedoms) for result in results):
        parts[0] += f" ({inexact} under a float freedom)"
    return f"{len(results)} rule{'s' * (len(results) != 1)}: {', '.join(parts) or 'nothing to prove'}"


def as_json(result: ProofResult) -> dict[str, Any]:
    return plain_data(result) | {"proved": result.proved}


def plain_data(result: AttrsInstance) -> dict[str, Any]:
    """For JSON. Bits are in hex, as not every reader of it has 64-bit integers."""

    def plain(_: object, field: "Attribute[Any] | None", value: Any) -> Any:
        change = _PLAIN.get(field.name) if field else None
        return change(value) if change else value

    return asdict(result, filter=lambda field, _: field.name != "queries", value_serializer=plain)


def _sizes(choices: Sequence[str]) -> str:
    """`a@8 b@32` and `a@16 b@32` give `a@8,16 b@32`."""
    sizes: dict[str, set[int]] = {}
    for name, _, size in (item.partition("@") for choice in choices for item in choice.split()):
        sizes.setdefault(name, set()).add(int(size))
    return " ".join(f"{name}@{','.join(map(str, sorted(each)))}" for name, each in sizes.items() if "." not in name)


def _formats(value: NamedValue) -> tuple[str, str, str]:
    """In hex, in decimal, and as a float."""
    bits, size = value.bits, value.size
    signed = f" ({bits - (1 << size)})" if size >= 8 and bits >> size - 1 else ""
    as_float = ""
    if size in _FLOATS:
        as_float = str(np.frombuffer(bits.to_bytes(size // 8, "little"), _FLOATS[size])[0])
    return f"0x{bits:0{(size + 3) // 4}x}", f"{bits}{signed}", as_float
