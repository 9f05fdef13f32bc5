"""The classes of a saturated e-graph, as a reader of the NIR would find them."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from ...algebraic.opcodes import OperandType, operand_type
from ...algebraic.translation import float_value
from ...lang.primitives import FLOAT_SIZES
from ...nir.shader import Value
from ...pipeline import Stages
from ..lineage import Lineage
from ..notation import ChoiceNotation, number_text


class Places:
    def __init__(self, stages: Stages, names: Mapping[Value, str]) -> None:
        self.saturated, self.chosen = stages.explored.saturated, stages.chosen
        self.graph = graph = self.saturated.graph
        self.lineage = Lineage(self.saturated, self.chosen)
        self.notation = ChoiceNotation(stages.explored.skeleton, names, self.chosen)
        self.terms: dict[int, list[int]] = defaultdict(list)  # by class, the shader's own first
        for term in sorted(set(self.lineage.oldest)):
            if graph.nodes[term].function:
                self.terms[graph.find(term)].append(term)
        origins = stages.explored.skeleton.origins[::-1]
        self._own_lines = {origin.term: origin.line for origin in origins}
        self._lines = {graph.find(origin.term): origin.line for origin in origins}
        for term in reversed(range(len(graph.nodes))):  # a value that a rule made belongs where its user does
            if line := self._lines.get(graph.find(term)):
                for arg in graph.nodes[term].args:
                    self._lines.setdefault(graph.find(arg), line)

    def line(self, term: int) -> int | None:
        return self._own_lines.get(term) or self._lines.get(self.graph.find(term)) or None

    def term(self, term: int) -> str:
        """As in `%12 = fadd(%3, 1.0)`."""
        if not (function := self.graph.nodes[term].function):
            return self.notation.value(term)
        args = list(self.graph.nodes[term].args)
        if "commutative" in function.definition.traits:  # a constant comes second, as in the NIR
            args[:2] = sorted(args[:2], key=lambda arg: self.graph.value_of(arg) is not None)
        operands = (self.operand(arg, function.name, at) for at, arg in enumerate(args))
        return f"{self.notation.value(term)} = {function.name}({', '.join(operands)})"

    def value(self, value: int) -> str:
        """With the way in which the shader computes it."""
        terms = self.terms.get(self.graph.find(value))
        return self.term(terms[0]) if terms and self.graph.value_of(value) is None else self.notation.value(value)

    def operand(self, value: int, opcode: str, position: int) -> str:
        if (bits := self.graph.value_of(value)) is None:
            return self.notation.value(value)
        return constant_text(bits, self.graph.sizes[value], opcode, position)


def constant_text(bits: int, size: int, opcode: str, position: int) -> str:
    """As that operand reads it."""
    if size in FLOAT_SIZES and operand_type(opcode, position) is OperandType.FLOAT:
        return str(np.dtype(f"float{size}").type(float_value(bits, size)))
    return str(bits - (1 << size)) if size > 8 and (1 << size) - bits <= 64 else number_text(bits)
