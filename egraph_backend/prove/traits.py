"""The rules that traits imply. The matcher and the assembler rely on them to swap operands and instructions."""

from collections.abc import Iterator, Mapping, Sequence

from attrs import evolve

from ..lang.declarations import Definition, Rule, read_declarations
from ..machine.spellings import extends_sign
from ..support.errors import InputError


def trait_rules(definition: Definition, definitions: Mapping[str, Definition]) -> Iterator[Rule]:
    traits, has_meaning = definition.traits, definition.body.result or definition.body.lets
    names = [f"x{at}" for at in range(len(definition.parameters))]
    swapped = [*names[1::-1], *names[2:]]

    def named_by(trait: str) -> list[Definition]:
        if unknown := [name for name in traits.get(trait, ()) if name not in definitions]:
            raise InputError(f"`{trait}` names `{unknown[0]}`, which is not defined", definition.statement.at)
        return [definitions[str(name)] for name in traits.get(trait, ())]

    spellings = {
        "commutative": [(definition, swapped)],
        "symmetric": [(definition, swapped), (definition, [*names[1:], *names[:1]])],
        "mirror": [(other, swapped) for other in named_by("mirror")],
        "accumulates": [(other, names) for other in named_by("accumulates")],
        "also": [(other, names) for other in named_by("also")],
    }
    for trait in [each for each in spellings if each in traits]:
        if has_meaning:
            claims = [claim for other, order in spellings[trait] for claim in _same_values(definition, other, order)]
        else:
            claims = [_same_access(definition, other) for other, _ in spellings[trait] if trait == "also"]
        yield from derived_rules(f"{definition.name}-{trait}", claims, definition)


def derived_rules(name: str, claims: Sequence[str], definition: Definition) -> Iterator[Rule]:
    """Each claim is `LEFT => RIGHT`. They are reported at the definition."""
    at = definition.statement.at
    for number, claim in enumerate(claims, start=1):
        label = f"{name}-{number}" if len(claims) > 1 else name
        (rule,) = read_declarations("\n" * ((at.line or 1) - 1) + f"rule {label}: {claim}", at.file)
        assert isinstance(rule, Rule)
        yield evolve(rule, kind="trait")


def same_results(given: Definition, ours: Sequence[str], other: Definition, theirs: Sequence[str]) -> Iterator[str]:
    """A claim for each result, carries and SCC too. A narrower instruction stands in only for the low bits."""
    if len(given.results) != len(other.results):
        raise InputError(f"`{other.name}` does not have the results of `{given.name}`", given.statement.at)
    for index, (first, second) in enumerate(zip(given.results, other.results, strict=True)):
        fields = (f".{first.name}", f".{second.name}") if index else ("", "")
        low = "" if first.size == second.size else f"[{int(second.size) - 1}:0]"
        yield f"{given.name}({', '.join(ours)}){fields[0]}{low} => {other.name}({', '.join(theirs)}){fields[1]}"


def _same_values(given: Definition, other: Definition, order: Sequence[str]) -> Iterator[str]:
    ours, theirs = [f"x{at}" for at in range(len(order))], list(order)
    for at, (old, new) in enumerate(zip(given.parameters, other.parameters, strict=False)):
        if old.size != new.size and ours[at] == theirs[at]:
            if new.type.startswith("k"):
                ours[at] = f"{'sext' if extends_sign(other.name) else 'zext'}(x{at}@{new.size}, {old.size})"
            else:
                theirs[at] = f"x{at}[{int(new.size) - 1}:0]"
    return same_results(given, ours, other, theirs)


def _same_access(given: Definition, other: Definition) -> str:
    """Loads and stores have no meaning as text. Their traits say how many bits of memory move, and how they widen."""
    kinds = [(each.name.partition("_")[0], "load" in each.traits, len(each.parameters)) for each in (given, other)]
    if kinds[0] != kinds[1]:
        raise InputError(f"`{other.name}` is not the same kind of access as `{given.name}`", given.statement.at)

    def moved(access: Definition) -> str:
        size, kept = (int((each.results or each.parameters)[-1].size) for each in (access, other))
        (width,) = access.traits.get("zero_extends") or access.traits.get("sign_extends") or (size,)
        extend = "sext" if "sign_extends" in access.traits else "zext"
        return f"concat({width}@8, {extend}((data@32)[{int(width) - 1}:0], {kept}))"

    return f"{moved(given)} => {moved(other)}"
