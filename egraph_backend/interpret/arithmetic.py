"""ALU opcodes on lanes, by their meanings in verify/nir/."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from attrs import frozen

from ..lang.lanes import compile_lanes
from ..lang.library import shipped_meanings
from ..lang.meanings import Meanings, Settings
from ..lang.poison import compile_poison
from ..lang.terms import Circuit, flatten
from .state import Bits, ones


class Operator(NamedTuple):
    apply: Callable[..., Bits]  # to one `Bits` for each operand
    size: int  # of the result


@frozen
class Arithmetic:
    """Every opcode does just what its meaning says. `FloatTolerance` allows what a compiler may change."""

    settings: Settings

    def operator(self, opcode: str, sizes: tuple[int, ...], flags: frozenset[str] = frozenset(["exact"])) -> Operator:
        return _operator(self.settings, opcode, sizes)


@cache
def _meanings(settings: Settings) -> Meanings:
    return Meanings(shipped_meanings(), settings)


@cache
def operator_circuit(settings: Settings, opcode: str, sizes: tuple[int, ...]) -> Circuit:
    """If some operands have no meaning, a second output is true for them."""
    function = _meanings(settings).function(opcode, sizes)
    return flatten(function.parameters, [function.results[0], *([function.undefined] if function.undefined else [])])


@cache
def _operator(settings: Settings, opcode: str, sizes: tuple[int, ...]) -> Operator:
    function = _meanings(settings).function(opcode, sizes)
    circuit, size = operator_circuit(settings, opcode, sizes), function.result_sizes[0]
    plain = compile_lanes(circuit)

    def apply(*operands: Bits) -> Bits:
        values = [each.value for each in operands]
        for each in operands:
            if each.poison is not None:
                results, poisons = compile_poison(circuit)(values, [each.undefined for each in operands])
                result = Bits(results[0], poisons[0] if np.count_nonzero(poisons[0]) else None)
                return result.poisoned(results[1] | poisons[1] != 0, ones(size)) if function.undefined else result
        results = plain(*values)
        return Bits(results[0]).poisoned(results[1] != 0, ones(size)) if function.undefined else Bits(results[0])

    return Operator(apply, size)
