"""The rules that traits stand for. The matcher and the assembler swap operands and instructions on their word."""

from collections.abc import Iterator

from attrs import evolve

from ..lang.declarations import Definition, Rule, read_declarations


def trait_rules(definition: Definition) -> Iterator[Rule]:
    traits, name = definition.traits, definition.name
    names = [f"x{at}" for at in range(len(definition.parameters))]
    swapped = [*names[1::-1], *names[2:]]
    claims: dict[str, list[tuple[str | int, list[str]]]] = {
        "commutative": [(name, swapped)],
        "symmetric": [(name, swapped), (name, [*names[1:], *names[:1]])],
        "mirror": [(other, swapped) for other in traits.get("mirror", ())],
        "accumulates": [(other, names) for other in traits.get("accumulates", ())],
    }
    results = ["", *(f".{result.name}" for result in definition.results[1:])]
    for trait in [each for each in claims if each in traits and (definition.body.result or definition.body.lets)]:
        pairs = [(other, operands, result) for other, operands in claims[trait] for result in results]
        for number, (other, operands, result) in enumerate(pairs, start=1):
            label = f"{name}-{trait}" + (f"-{number}" if len(pairs) > 1 else "")
            text = f"rule {label}: {name}({', '.join(names)}){result} => {other}({', '.join(operands)}){result}"
            at = definition.statement.at
            (rule,) = read_declarations("\n" * ((at.line or 1) - 1) + text, at.file)
            assert isinstance(rule, Rule)
            yield evolve(rule, kind="trait")
