"""A shader together with the text that its line numbers refer to."""

from collections.abc import Mapping
from typing import NamedTuple

from attrs import evolve

from ...nir.shader import Alu, Block, Constant, Instruction, Intrinsic, Shader, Value, blocks, instructions


class Definition(NamedTuple):
    name: str
    line: int


class Listing(NamedTuple):
    shader: Shader
    lines: Mapping[int, str]
    values: Mapping[Value, Definition]


def shader_listing(shader: Shader, nir: str) -> Listing:
    """Only the shader's own lines: a log may hold much else."""
    everything = [each for block in blocks(shader.body) for each in (*block.phis, *block.instructions)]
    names = {each.result: Definition(f"%{each.result.number}", each.line) for each in everything if each.result}
    numbers = [each.line for each in everything] or [1]
    text = nir.split("\n")
    return Listing(shader, {n: text[n - 1].rstrip() for n in range(min(numbers), max(numbers) + 1)}, names)


def expression_listing(shader: Shader) -> Listing:
    """An expression has no NIR text, so it is given one, with a line for each operation."""
    body = [evolve(each, line=line) for line, each in enumerate(instructions(shader.body), start=1)]
    names = {each.result: _name(each, each.result, shader) for each in body if each.result}
    lines = {each.line: _text(each, names) for each in body}
    defined = {each.result: Definition(names[each.result], each.line) for each in body if each.result}
    return Listing(evolve(shader, body=[Block("b0", [], body)]), lines, defined)


def _name(instruction: Instruction, value: Value, shader: Shader) -> str:
    if isinstance(instruction, Intrinsic):
        return shader.abi.arguments[instruction.number("base")].name
    return f"%{value.number}"


def _text(instruction: Instruction, names: Mapping[Value, str]) -> str:
    head = f"{instruction.result.size:<2} {names[instruction.result]} = " if instruction.result else "   "
    if isinstance(instruction, Constant):
        return f"{head}load_const ({instruction.values[0]:#x})"
    assert isinstance(instruction, Alu | Intrinsic)
    operands = ", ".join(names[source.value] for source in instruction.sources)
    return head + (
        f"{instruction.opcode} {operands}" if isinstance(instruction, Alu) else f"@{instruction.name} ({operands})"
    )
