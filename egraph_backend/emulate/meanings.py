"""Compiles what target/ says of an instruction, together with its modifiers, into one function."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from attrs import evolve

from ..lang.lanes import compile_lanes
from ..lang.library import shipped_meanings
from ..lang.meanings import Meanings, Settings
from ..lang.poison import compile_poison
from ..lang.scalar import compile_scalar
from ..lang.terms import Circuit, Term, flatten, variable
from ..machine.instruction import Instruction
from ..machine.modifiers import operand_modifiers, result_modifiers
from .operands import as_bits
from .vgprs import Bits

VectorMeaning = Callable[[Sequence[Bits]], list[Bits]]
ScalarMeaning = Callable[[Sequence[tuple[int, int]]], list[tuple[int, int]]]  # on pairs of a value and its poison


class Shape(NamedTuple):
    """All that an instruction's function depends on. Many instructions share one."""

    name: str
    operands: tuple[tuple[int, tuple[str, ...]], ...]  # the bits that are read, and the modifiers in order
    result_modifiers: tuple[str, ...]
    settings: Settings


def plain_shape(name: str, sizes: Sequence[int], settings: Settings) -> Shape:
    """Without modifiers."""
    return Shape(name, tuple((size, ()) for size in sizes), (), settings)


def shape_of(instruction: Instruction, settings: Settings) -> Shape:
    spec = instruction.spec
    assert spec.definition
    # A DPP instruction has one operand more than its definition: the old value of its result.
    operands = map(operand_modifiers, instruction.operands, spec.definition.parameters)
    return Shape(spec.name, tuple(operands), result_modifiers(instruction), settings)


@cache
def _meanings(settings: Settings) -> Meanings:
    return Meanings(shipped_meanings(), settings)


@cache
def circuit_of(shape: Shape) -> tuple[Circuit, tuple[int, ...]]:
    """With the sizes of the results. If some inputs have no meaning, one more output is true for them."""
    meanings = _meanings(shape.settings)

    def modified(term: Term, modifiers: Sequence[str]) -> Term:
        for name in modifiers:
            function = meanings.function(name, [term.size])
            term = Term("call", function.result_sizes[0], (term,), function=function)
        return term

    inputs = [variable(f"operand{index}", size) for index, (size, _) in enumerate(shape.operands)]
    args = tuple(modified(term, modifiers) for term, (_, modifiers) in zip(inputs, shape.operands, strict=True))
    function = meanings.function(shape.name, [arg.size for arg in args])
    outputs = [Term("call", size, args, index, function=function) for index, size in enumerate(function.result_sizes)]
    outputs[0] = modified(outputs[0], shape.result_modifiers)
    if function.undefined and "defined_in_emulator" not in function.definition.traits:
        outputs.append(Term("call", 1, args, function=evolve(function, results=(function.undefined,))))
    return flatten(inputs, outputs), function.result_sizes


@cache
def vector_meaning(shape: Shape) -> VectorMeaning:
    circuit, sizes = circuit_of(shape)
    plain, clean = compile_lanes(circuit), np.zeros(1, np.uint64)

    def evaluate(operands: Sequence[Bits]) -> list[Bits]:
        for _, poison in operands:
            if poison is not None:
                break
        else:
            return [(result, None) for result in plain(*[values for values, _ in operands])]
        marks = [clean if poison is None else poison for _, poison in operands]
        results = zip(*compile_poison(circuit)([values for values, _ in operands], marks), strict=True)
        return [(values, poison if np.count_nonzero(poison) else None) for values, poison in results]

    def evaluate_partial(operands: Sequence[Bits]) -> list[Bits]:
        *results, (undefined, undefined_poison) = evaluate(operands)
        undefined = undefined if undefined_poison is None else undefined | undefined_poison
        if not np.count_nonzero(undefined):
            return results
        return [
            (values, undefined * ((1 << size) - 1) | (clean if poison is None else poison))
            for (values, poison), size in zip(results, sizes, strict=True)
        ]

    return evaluate if len(circuit.outputs) == len(sizes) else evaluate_partial


@cache
def scalar_meaning(shape: Shape) -> ScalarMeaning:
    circuit, sizes = circuit_of(shape)
    plain, is_partial = compile_scalar(circuit), len(circuit.outputs) > len(sizes)

    def evaluate(operands: Sequence[tuple[int, int]]) -> list[tuple[int, int]]:
        values, poison = zip(*operands, strict=True)
        if is_partial or any(poison):
            results = vector_meaning(shape)([as_bits(*operand) for operand in operands])
            return [(int(result[0]), 0 if marks is None else int(marks[0])) for result, marks in results]
        return [(result, 0) for result in plain(*values)]

    return evaluate
