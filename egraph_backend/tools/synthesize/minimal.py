"""Keeps the candidates that are proved, and that the rules so far do not derive."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from attrs import evolve

from ...lang.declarations import Rule
from ...lang.terms import Function
from ...prove.api import ProofOptions, prove_rules
from ...saturate.actions import Tile
from ...saturate.graph import EGraph
from ...saturate.rulebook import RuleBook
from ...saturate.saturation import Budget, Saturated, saturate
from .enumeration import Candidate
from .grammar import SHIFTS, Call, Leaf, Tree, cost, is_instruction, leaves_of

# Fewer rounds than a compile has, as a term there may itself be the result of a rule.
_ROUNDS = 3
# Values for j and k that no guard takes for special: as numbers, and as shift counts.
_NUMBERS = ({"j": 0x1235A6, "k": 0x2B4D6B}, {"j": -0x345635, "k": -0x71B39C})
_COUNTS = ({"j": 5, "k": 11}, {"j": 13, "k": 6})


def most_general_first(candidates: Sequence[Candidate]) -> list[Candidate]:
    def rank(candidate: Candidate) -> tuple[int, ...]:
        leaves = leaves_of(candidate.left)
        variables, constants = ({each for each in leaves if each.name and each.is_constant == kind} for kind in (0, 1))
        literals = sum(not each.name for each in leaves)
        return (
            is_instruction(candidate.right),
            literals,
            sum(each.is_constant for each in leaves),
            -len(variables),
            -len(constants),
        )

    return sorted(candidates, key=rank)


class MinimalSet:
    def __init__(
        self, book: RuleBook, timeout: float, spell: Callable[[Candidate], Iterator[str]], explore: bool
    ) -> None:
        """`spell` gives a candidate's texts as a rule, the most general first. The book gains the rules."""
        self.kept: list[tuple[Candidate, str]] = []
        self.derived = self.unproved = 0
        self._book = book
        self._budget = Budget(_ROUNDS) if explore else Budget(_ROUNDS, exploring=0)
        self._options = ProofOptions(timeout, advise=False)
        self._spell = spell
        self._settled: dict[Function, list[Candidate]] = defaultdict(list)  # true ones, by their first opcode

    def consider(self, candidate: Candidate) -> None:
        left, right = candidate
        assert isinstance(left, Call)
        if not {each for each in leaves_of(right) if each.name} <= set(leaves_of(left)):
            return
        if any(_covers(each, candidate) for each in self._settled[left.function]):
            self.derived += 1
            return
        has_constants = any(each.name and each.is_constant for each in leaves_of(left))
        if all(self._derives(candidate, sample) for sample in range(1 + has_constants)):
            self.derived += 1
        elif proved := next(filter(None, map(self._proved, self._spell(candidate))), None):
            self._book.add(proved)
            self.kept.append((candidate, proved.statement.text.partition(": ")[2]))
        else:
            self.unproved += 1
            return
        self._settled[left.function].append(candidate)

    def _proved(self, text: str) -> Rule | None:
        library = evolve(self._book.meanings.library, rules=()).with_text(f"rule draft: {text}", "<draft>")
        return library.rules[0] if prove_rules(library, library.rules, self._options)[0].proved else None

    def _derives(self, candidate: Candidate, sample: int) -> bool:
        """Whether saturating the left side gives something as cheap as the right."""
        left, right = candidate
        graph, counts = EGraph(self._book.facts), set(_shift_counts(left))
        is_scalar = isinstance(right, Call) and "salu" in right.function.definition.traits
        terms: dict[Tree, int] = {}

        def add(tree: Tree) -> int:
            if isinstance(tree, Call):
                return graph.apply(tree.function, tuple(map(add, tree.args)))
            if tree.is_constant:
                value = (_COUNTS if tree in counts else _NUMBERS)[sample].get(tree.name, tree.value)
                return graph.constant(value % (1 << tree.size), tree.size)
            if tree not in terms:
                terms[tree] = graph.leaf(tree.size, uniform=is_scalar, ready=0)
            return terms[tree]

        root = add(left)
        saturated = saturate(graph, self._book, self._budget)
        costs = _costs(graph)
        if isinstance(right, Call) and is_instruction(right):
            return costs[graph.find(root)] <= 1 or _is_one_instruction(
                saturated, graph.find(root), costs, right.function
            )
        return costs[graph.find(root)] <= cost(right)


def _covers(general: Candidate, special: Candidate) -> bool:
    is_as_good = cost(general.right) <= cost(special.right) and is_instruction(general.right) <= is_instruction(
        special.right
    )
    return is_as_good and next(_matches([(general.left, special.left)], {}), None) is not None


def _matches(pairs: list[tuple[Tree, Tree]], bound: dict[Leaf, Tree]) -> Iterator[dict[Leaf, Tree]]:
    if not pairs:
        yield bound
        return
    (pattern, tree), *rest = pairs
    if isinstance(pattern, Leaf):
        is_fit = (
            pattern == tree
            if not pattern.name
            else not pattern.is_constant or (isinstance(tree, Leaf) and tree.is_constant)
        )
        if is_fit and bound.get(pattern, tree) == tree:
            yield from _matches(rest, bound | {pattern: tree})
    elif isinstance(tree, Call) and tree.function is pattern.function:
        swapped = [(*tree.args[1::-1], *tree.args[2:])] * ("commutative" in tree.function.definition.traits)
        for args in (tree.args, *swapped):
            yield from _matches([*zip(pattern.args, args, strict=True), *rest], bound)


def _shift_counts(tree: Tree) -> Iterator[Tree]:
    if isinstance(tree, Call):
        yield from tree.args[1:] if tree.function.name in SHIFTS else ()
        for arg in tree.args:
            yield from _shift_counts(arg)


def _costs(graph: EGraph) -> dict[int, float]:
    """Of the cheapest tree in each class."""
    classes = graph.classes()
    costs, before = dict.fromkeys(classes, math.inf), dict[int, float]()
    while costs != before:
        before = costs.copy()
        for term, (function, args) in enumerate(graph.nodes):
            own = 1 + sum(costs[classes[arg]] for arg in args) if function else 0
            costs[classes[term]] = min(costs[classes[term]], own)
    return costs


def _is_one_instruction(saturated: Saturated, value: int, costs: dict[int, float], like: Function) -> bool:
    """Whether a rule already selects it as one instruction of that unit."""
    graph, unit = saturated.graph, like.definition.traits.keys() & {"salu", "valu"}
    for actions, binding in saturated.candidates.get(value, ()):
        for tile in (action.build(graph, binding) for action in actions if action.allows(graph, binding)):
            if isinstance(tile, Tile) and tile.function and unit & tile.definition.traits.keys():
                is_free = (
                    isinstance(arg, int) and (graph.value_of(arg) is not None or not costs.get(arg, 1))
                    for arg in tile.args
                )
                if all(is_free):
                    return True
    return False
