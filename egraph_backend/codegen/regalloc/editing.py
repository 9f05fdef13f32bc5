"""Helpers for the passes that put instructions into a program. None of them changes its input."""

from collections.abc import Callable, Iterable

from attrs import evolve

from ...machine.instruction import Instruction, Operand, Result
from ...machine.locations import Part, Source, Storage
from ...machine.specs import COPY
from ..ir.liveness import scc_liveness
from ..ir.program import Block, Program

Pair = tuple[Storage, Source]  # a copy's target and source


def copy_of(pairs: Iterable[Pair], lines: tuple[int, ...] = ()) -> Instruction:
    pairs = list(pairs)
    results, operands = [Result(to) for to, _ in pairs], [Operand(source) for _, source in pairs]
    return Instruction(COPY, results, operands, lines=lines, rule="copy")


def pairs_of(copy: Instruction) -> list[Pair]:
    pairs = zip(copy.results, copy.operands, strict=True)
    return [(result.target, operand.source) for result, operand in pairs if result.target and operand.source]


def rebuilt(instruction: Instruction, results: list[Result], operands: list[Operand]) -> Instruction:
    """As attrs.evolve, which is too slow to call for each instruction."""
    old, fields = instruction, dict(instruction.fields)
    origin = old.lines, old.rule, old.choice
    return Instruction(old.spec, results, operands, fields, old.form, None, old.access, *origin)


def renamed(instruction: Instruction, rename: Callable[[Part], Part]) -> Instruction:
    """The same object if nothing changes."""
    results = [r._replace(target=rename(r.target)) if isinstance(r.target, Part) else r for r in instruction.results]
    operands = [o._replace(source=rename(o.source)) if isinstance(o.source, Part) else o for o in instruction.operands]
    is_same = results == instruction.results and operands == instruction.operands
    return instruction if is_same else rebuilt(instruction, results, operands)


def with_code(program: Program, code: Callable[[Block], list[Instruction]]) -> Program:
    """A program like this one, with other instructions in its blocks. `code` may make temporaries of `program`."""
    blocks = [
        evolve(each, instructions=code(each), successors=[*each.successors], lane_successors=[*each.lane_successors])
        for each in program.blocks
    ]
    return evolve(program, blocks=blocks)


def scc_live_across(code: list[Instruction]) -> set[Instruction]:
    """The copies of a block that lie between a write of SCC and a read."""
    return {each for each, live in zip(code, scc_liveness(code), strict=False) if live and each.spec is COPY}
