"""Instruction selection: saturates a skeleton's values, and extracts the cheapest way to each of its uses."""

from collections.abc import Sequence

from attrs import define, field

from ..saturate.rulebook import RuleBook
from ..saturate.saturation import Budget, Saturated, saturate
from ..support.errors import Location, UnsupportedError
from ..translate.operation import AluOperation, translate_operation
from ..translate.skeleton import Skeleton
from ..translate.uses import Place, Use
from .choices.combinations import Combinations
from .choices.graph import ChoiceGraph
from .choices.matches import Matches
from .chosen import Chosen
from .costs import Pricing
from .pressure import with_pressure
from .problem import UNCHOSEN, Extractor
from .solvers.area_flow import extract_tree


@define(eq=False)
class Selector:
    """For one machine, float mode and set of rules."""

    book: RuleBook
    budget: Budget
    pricing: Pricing
    extractor: Extractor
    combinations: Combinations
    _operations: dict[AluOperation, tuple[Chosen, list[int], Use]] = field(factory=dict)

    def saturate(self, skeleton: Skeleton) -> Saturated:
        return saturate(skeleton.graph, self.book, self.budget)

    def choices(self, skeleton: Skeleton, saturated: Saturated) -> ChoiceGraph:
        matches = Matches(saturated, {term: leaf.place for term, leaf in skeleton.leaves.items()}, skeleton.aliases)
        return ChoiceGraph(matches, self.combinations, [use for use, _, _ in skeleton.uses()])

    def extract(self, skeleton: Skeleton, choices: ChoiceGraph, file: str) -> Chosen:
        problem = self.pricing.problem(choices)
        selection = self.extractor(problem)
        if any(selection[root] == UNCHOSEN for root in problem.roots):
            raise self._refusal(skeleton, choices.matches, file)
        return Chosen(choices, problem, selection)

    def extract_low_pressure(self, skeleton: Skeleton, chosen: Chosen) -> Chosen:
        """Again, for fewer VGPRs."""
        return Chosen(chosen.graph, chosen.problem, list(self.extractor(with_pressure(skeleton, chosen))))

    def operation(self, operation: AluOperation) -> tuple[Chosen, Sequence[int], Use]:
        """The instructions for one opcode, the term of each operand, and the use of the result."""
        if operation not in self._operations:
            skeleton, terms, use = translate_operation(operation, self.book)
            problem = self.pricing.problem(choices := self.choices(skeleton, self.saturate(skeleton)))
            selection = self.extractor(problem)
            if selection[choices.roots[use]] == UNCHOSEN:
                raise UnsupportedError(self._no_rule(operation.opcode, skeleton.graph.sizes[terms[0]]))
            self._operations[operation] = Chosen(choices, problem, selection), terms, use
        return self._operations[operation]

    def _refusal(self, skeleton: Skeleton, matches: Matches, file: str) -> UnsupportedError:
        """Names the first operation of the shader that no rule leads from to instructions."""
        graph = skeleton.graph
        lines = {origin.term: origin.line for origin in reversed(skeleton.origins)}
        own = [term for term, node in enumerate(graph.nodes) if node.function and not graph.made_by[term]]
        uses = [Use(term, Place.MASK if graph.sizes[term] == 1 else Place.VGPR) for term in own]
        choices = ChoiceGraph(matches, self.combinations, uses)
        selection = extract_tree(self.pricing.problem(choices))
        for use in uses:
            function, args = graph.nodes[use.value]
            assert function
            if selection[choices.roots[use]] == UNCHOSEN and "marker" not in function.definition.traits:
                line = lines[min((term for term in lines if term >= use.value), default=max(lines))]
                size = max(graph.sizes[args[0]], 0 if graph.sizes[args[0]] > 1 else graph.sizes[use.value])
                return UnsupportedError(self._no_rule(function.name, size), Location(file, line))
        return UnsupportedError(
            "the rules that are left cannot select this shader's addresses or copies", Location(file)
        )

    def _no_rule(self, opcode: str, size: int) -> str:
        machine = self.book.machine.name
        return f"`{opcode}` on {size} bits is not supported on {machine}: no proved rule selects it in this float mode"
