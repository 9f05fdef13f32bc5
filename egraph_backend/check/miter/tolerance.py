"""Evaluates the NIR's side as the interpreter would, to learn which bits a correct compiler may change."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ...interpret.arithmetic import Arithmetic
from ...interpret.state import Bits
from ...lang.poison import compile_poison
from ..differential.symbolic import Symbolic, Valuation


class TolerantValuation(dict[Symbolic, Bits]):
    """For some of the candidates. An operation is given all the freedom that its flags could allow."""

    def __init__(
        self, arithmetic: Arithmetic, operations: Sequence[Symbolic], values: Valuation, columns: NDArray[np.intp]
    ) -> None:
        super().__init__()
        self._values, self._columns = values, columns
        for node in operations:
            assert node.function
            operands, sizes = [self[each] for each in node.operands], tuple([each.size for each in node.operands])
            if node.function.opcode:
                self[node] = arithmetic.operator(node.function.opcode, sizes, frozenset()).apply(*operands)
            elif any(each.poison is not None for each in operands):
                given = [each.value for each in operands], [each.undefined for each in operands]
                (value,), (poison,) = compile_poison(node.function.circuit)(*given)
                self[node] = Bits(value, poison)

    def __missing__(self, node: Symbolic) -> Bits:
        values = self._values[node]
        self[node] = Bits(values[self._columns] if len(values) > 1 else values.repeat(len(self._columns)))
        return self[node]
