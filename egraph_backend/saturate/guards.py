"""Evaluates a guard on what is known of a match's classes: their bounds, and the ranges of floats."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Protocol

from attrs import frozen

from ..lang.instances import Instance
from ..lang.meanings import Meanings
from ..lang.primitives import UNDETERMINED
from ..lang.scalar import compile_scalar
from ..lang.terms import Function, Term, flatten, subterms
from .bounds import Bounds, Facts, exactly, unknown
from .ranges import Range, Ranges, RangeTransfer, of_bits

Binding = Sequence[int]  # the classes of a match: its root, its variables, its inner float operations

# The opcodes whose facts also bound the operators in a guard.
_OPCODE_OF = {
    "+": "iadd", "-": "isub", "*": "imul", "&": "iand", "|": "ior", "^": "ixor", "~": "inot", "==": "ieq", "<": "ult",
    "signed_lt": "ilt", "select": "bcsel",
}  # fmt: skip


class BoundsByClass(Protocol):
    def __getitem__(self, value: int, /) -> Bounds: ...


class Known(Protocol):
    """An e-graph, or what holds of it in one case."""

    @property
    def bounds(self) -> BoundsByClass: ...

    @property
    def ranges(self) -> Ranges: ...


def is_opcode(term: Term) -> bool:
    return bool(term.function and term.function.definition.kind == "op")


@frozen(eq=False)
class Evaluators:
    """Compiles terms over the variables of one instance."""

    instance: Instance
    columns: Mapping[str, int]
    meanings: Meanings
    facts: Facts

    def is_constant(self, root: Term) -> bool:
        return all(
            term.name in self.instance.constants
            if term.op == "input"
            else term.op not in UNDETERMINED and (not term.function or is_opcode(term))
            for term in subterms([root])
        )

    def constant(self, term: Term) -> Callable[[Known, Binding], int]:
        if term.op == "const":
            return lambda graph, binding: term.data
        inputs = [each for each in subterms([term]) if each.op == "input"]
        columns = [self.columns[each.name] for each in inputs]
        evaluate = compile_scalar(flatten(inputs, [term]))
        return lambda graph, binding: evaluate(*[graph.bounds[binding[column]][0] for column in columns])[0]

    def bounds(self, term: Term) -> Callable[[Known, Binding], Bounds]:
        if term.op == "input":
            column = self.columns[term.name]
            return lambda graph, binding: graph.bounds[binding[column]]
        if term.op == "const":
            known = exactly(term.data, term.size)
            return lambda graph, binding: known
        if self.is_constant(term):
            fold = self.constant(term)
            return lambda graph, binding: exactly(fold(graph, binding), term.size)
        function = self.opcode_for(term)
        if not function:
            nothing = unknown(term.size)
            return lambda graph, binding: nothing
        transfer, operands = self.facts.transfer(function), [self.bounds(arg) for arg in term.args]
        decided = self._by_ranges(term) if self.facts.ranges.decides(function) else []
        if not decided:
            return lambda graph, binding: transfer([operand(graph, binding) for operand in operands])

        def compare(graph: Known, binding: Binding) -> Bounds:
            found = transfer([operand(graph, binding) for operand in operands])
            for each in decided:
                if found.low != found.high:
                    found = found.meet(Bounds._make(each(graph, binding)))
            return found

        return compare

    def floats_asked(self) -> Iterator[int]:
        """The columns whose ranges the guards may ask for."""
        for term in subterms(self.instance.guards):
            if term.function and self.facts.ranges.decides(term.function):
                names = (each.name for each in subterms([term]) if each.op == "input" and each.size > 8)
                yield from (self.columns[name] for name in names if name not in self.instance.constants)

    def opcode_for(self, term: Term) -> Function | None:
        if not term.function and (name := _OPCODE_OF.get(term.op)):
            sizes = [arg.size for arg in term.args]
            if sizes[-1] in self.meanings.definition(name, None).sizes["N"]:
                return self.meanings.function(name, sizes)
        return term.function

    def _range(self, term: Term) -> Callable[[Known, Binding], Range]:
        if term.op == "input":
            column = self.columns[term.name]
            return lambda graph, binding: graph.ranges.of(binding[column])
        bounds, others = self.bounds(term), [] if self.is_constant(term) else self._by_ranges(term)

        def evaluate(graph: Known, binding: Binding) -> Range:
            found = of_bits(*bounds(graph, binding)[:2], term.size)
            for each in others:
                found = found.meet(Range._make(each(graph, binding)), term.size)
            return found

        return evaluate

    def _by_ranges(self, term: Term) -> list[Callable[[Known, Binding], tuple[int, ...]]]:
        def applied(transfer: RangeTransfer) -> Callable[[Known, Binding], tuple[int, ...]]:
            operands: list[Callable[[Known, Binding], Sequence[int]]] = [
                self._range(term.args[at]) if is_range else self.bounds(term.args[at])
                for at, is_range in transfer.operands
            ]
            return lambda graph, binding: transfer.evaluate(*[x for each in operands for x in each(graph, binding)])

        transfers = self.facts.ranges.transfers(function) if (function := self.opcode_for(term)) else ()
        return [applied(each) for each in transfers if all(term.args[i] is term.args[j] for i, j in each.repeats)]
