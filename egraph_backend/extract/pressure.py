"""The same extraction problem, with a charge on the VGPRs that the shader as written would not hold."""

from collections import defaultdict
from collections.abc import Sequence

from ..translate.skeleton import Skeleton
from ..translate.uses import Place
from .chosen import Chosen
from .problem import Option, Problem

_FACTOR_FOR_NEW_VALUE = 2.5
_CHARGE_FOR_LONGER_LIFE = 4.0
_UNNAMED_DEPTH = 2


def with_pressure(skeleton: Skeleton, chosen: Chosen) -> Problem:
    """A value costs more if rules introduced it or an SGPR could hold it. So does an operand that the shader had
    finished with in an earlier region: fusing its user keeps it alive in between."""
    graph, keys = skeleton.graph, chosen.graph.keys
    region_starts: dict[int, int] = {}
    last_uses: dict[int, int] = defaultdict(int)

    def use_operands(term: int, position: int) -> None:
        """Also marks the operands of an operand that is no NIR value itself."""
        operands: Sequence[int] = graph.nodes[term].args
        for _ in range(_UNNAMED_DEPTH + 1):
            for value in map(graph.find, operands):
                last_uses[value] = max(last_uses[value], position)
            unnamed = [each for each in operands if graph.find(each) not in region_starts]
            operands = [operand for each in unnamed for operand in graph.nodes[each].args]

    for origin in reversed(skeleton.origins):
        region_starts[graph.find(origin.term)] = origin.region.start
    for origin in skeleton.origins:
        use_operands(origin.term, origin.position)
    for own, start in list(region_starts.items()):  # what stands in for a value, as an fma for a sum, is not new
        for match in chosen.graph.matches.of(own):
            if isinstance(match.tile, int):
                region_starts.setdefault(match.tile, start)
    for needed, region, position in skeleton.uses():
        last_uses[graph.find(needed.value)] = max(last_uses[graph.find(needed.value)], position)
        if needed.place is Place.ADDRESS:
            region_starts[graph.find(needed.value)] = region.start
            use_operands(needed.value, position)

    ends = [last_uses.get(value) if isinstance(value, int) and place is Place.VGPR else None for value, place in keys]
    classes = []
    for (value, place), options in zip(keys, chosen.problem.classes, strict=True):
        start = region_starts.get(value, 0) if isinstance(value, int) else 0
        is_own = isinstance(value, int) and value in region_starts and not graph.uniform[value]
        factor = _FACTOR_FOR_NEW_VALUE if place is Place.VGPR and not is_own else 1
        charged = []
        for cost, children in options:
            revived = sum((end := ends[child]) is not None and end < start for child in children)
            charged.append(Option(factor * cost + _CHARGE_FOR_LONGER_LIFE * revived, children))
        classes.append(charged)
    return Problem(classes, chosen.problem.roots, chosen.problem.label)
