"""What snippets cost, as the compiler itself selects them."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ...extract.chosen import Chosen
from ...extract.selector import Selector
from ...saturate.bounds import at_most
from ...saturate.graph import EGraph
from ...translate.nodes import Keep
from ...translate.skeleton import Leaf, Region, Skeleton
from ...translate.uses import Place, Use
from ..lineage import Lineage
from .trees import Call, Number, Snippet, Tree, variables


class Price(NamedTuple):
    cost: float  # without the shared parts
    instructions: tuple[str, ...]  # operands first
    rules: frozenset[str]


def prices(snippets: Sequence[Snippet], selector: Selector) -> list[Price]:
    """They share one graph, to start egglog only once, but no variable."""
    region = Region(0, None, None, 0)
    skeleton = Skeleton(EGraph(selector.book.facts), [region])
    uses = [_add(snippet, skeleton, region, selector) for snippet in snippets]
    region.add(Keep([use for each in uses for use in each]), 0)
    saturated = selector.saturate(skeleton)
    chosen = selector.extract(skeleton, selector.choices(skeleton, saturated), "<snippets>")
    lineage = Lineage(saturated, chosen)
    found = []
    for root, *shared in ([chosen.graph.roots[use] for use in each] for each in uses):
        free = _below(chosen, shared)
        own = [number for number in _below(chosen, [root]) if number not in free]
        cost = sum(chosen.problem.classes[number][chosen.selection[number]].cost for number in own)
        names = tuple(shape.spec.name for number in reversed(own) for shape, _ in chosen.choice(number).priced)
        rules = frozenset(rule.name for number in (root, *own) for rule in lineage.ancestry(number).rules)
        found.append(Price(cost, names, rules))
    return found


def _add(snippet: Snippet, skeleton: Skeleton, region: Region, selector: Selector) -> list[Use]:
    """The use of the result, then those of the shared parts."""
    graph, leaves = skeleton.graph, dict[Tree, int]()
    for variable, (place, zeros) in zip(variables(snippet.tree), snippet.operands, strict=True):
        bounds = at_most(zeros ^ (1 << variable.size) - 1, variable.size)._replace(zeros=zeros)
        uniform = snippet.is_scalar or place in (Place.SGPR, Place.SCC)
        term = leaves[variable] = graph.leaf(variable.size, uniform=uniform, ready=0, bounds=bounds)
        skeleton.leaves[term] = Leaf(skeleton.new_temp(place.file, 4).whole, place, region, 0)

    def build(tree: Tree) -> int:
        if isinstance(tree, Call):
            function = selector.book.meanings.function(tree.name, [arg.size for arg in tree.args])
            return graph.apply(function, tuple(map(build, tree.args)))
        return graph.constant(*tree) if isinstance(tree, Number) else leaves[tree]

    uses = []
    for tree, place in ((snippet.tree, snippet.place), *snippet.shared):
        term = build(tree)
        # A branch condition may have made a value uniform that is not so by its operands.
        is_possible = graph.uniform[term] or place in (Place.VGPR, Place.MASK)
        uses.append(Use(term, place if is_possible else Place.MASK if tree.size == 1 else Place.VGPR))
    return uses


def _below(chosen: Chosen, roots: Iterable[int]) -> list[int]:
    found = list(dict.fromkeys(roots))
    for number in found:  # the list grows as it is walked
        found += [child for child in chosen.children(number) if child not in found]
    return found
