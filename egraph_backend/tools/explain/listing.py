"""A shader together with the text that its line numbers refer to."""

from collections.abc import Mapping
from typing import NamedTuple

from attrs import evolve

from ...nir.shader import (
    Alu,
    Block,
    Constant,
    Instruction,
    Intrinsic,
    Shader,
    Value,
    instructions,
    phis_and_instructions,
)
from ..notation import value_names


class NirListing(NamedTuple):
    shader: Shader
    lines: Mapping[int, str]
    names: Mapping[Value, str]


def shader_listing(shader: Shader, nir: str) -> NirListing:
    """Only the shader's own lines: a log may hold much else."""
    numbers = [each.line for each in phis_and_instructions(shader.body)] or [1]
    text = nir.split("\n")
    lines = {n: text[n - 1].rstrip() for n in range(min(numbers), max(numbers) + 1)}
    return NirListing(shader, lines, value_names(shader))


def expression_listing(shader: Shader) -> NirListing:
    """An expression has no NIR text, so it is given one, with a line for each operation."""
    body = [evolve(each, line=line) for line, each in enumerate(instructions(shader.body), start=1)]
    names = value_names(shader, is_expression=True)
    lines = {each.line: _text(each, names) for each in body}
    return NirListing(evolve(shader, body=[Block("b0", [], body)]), lines, names)


def _text(instruction: Instruction, names: Mapping[Value, str]) -> str:
    head = f"{instruction.result.size:<2} {names[instruction.result]} = " if instruction.result else "   "
    if isinstance(instruction, Constant):
        return f"{head}load_const ({instruction.values[0]:#x})"
    assert isinstance(instruction, Alu | Intrinsic)
    operands = ", ".join(names[source.value] for source in instruction.sources)
    return head + (
        f"{instruction.opcode} {operands}" if isinstance(instruction, Alu) else f"@{instruction.name} ({operands})"
    )
