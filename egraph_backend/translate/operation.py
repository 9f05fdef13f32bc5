"""A skeleton for a single operation on given registers, for code that is not translated from NIR."""

from typing import NamedTuple

from ..machine.locations import Const, File, Part
from ..saturate.graph import EGraph
from ..saturate.rulebook import RuleBook
from .skeleton import Leaf, Region, Skeleton
from .uses import Place, Use


class AluOperation(NamedTuple):
    opcode: str
    operands: tuple[Const | tuple[File, int], ...]  # a constant, or the file and size of a register
    file: File


def translate_operation(operation: AluOperation, book: RuleBook) -> tuple[Skeleton, list[int], Use]:
    """Also gives the term of each operand, and the use of the result."""
    graph, region = EGraph(book.facts), Region(0, None, None, 0)
    skeleton, terms = Skeleton(graph, [region]), []
    for operand in operation.operands:
        if isinstance(operand, Const):
            terms.append(graph.constant(operand.value, 8 * operand.size))
            continue
        file, size = operand
        terms.append(graph.leaf(8 * size, uniform=File.SGPR in (file, operation.file), ready=0))
        part = Part(skeleton.new_temp(file, size), 0, size)
        skeleton.leaves[terms[-1]] = Leaf(part, Place.of(file), region, 0)
    function = book.meanings.function(operation.opcode, [graph.sizes[term] for term in terms])
    region.test = Use(graph.apply(function, tuple(terms)), Place.of(operation.file))
    return skeleton, terms, region.test
