"""The same extraction problem, with a charge on the VGPRs that the shader as written would not hold."""

from collections import defaultdict

from ..translate.skeleton import Skeleton
from .chosen import Chosen
from .places import Place
from .problem import Option, Problem

_FACTOR_FOR_NEW_VALUE = 2.5
_CHARGE_FOR_LONGER_LIFE = 4.0


def with_pressure(skeleton: Skeleton, chosen: Chosen) -> Problem:
    """A value costs more if the rules made it up or an SGPR could hold it. So does an operand that the shader had
    finished with in an earlier site: fusing its user keeps it alive in between."""
    graph, keys = skeleton.graph, chosen.graph.keys
    site_starts: dict[int, int] = {}
    last_uses: dict[int, int] = defaultdict(int)

    def use(term: int, position: int, depth: int) -> None:
        for each in graph.nodes[term].args:
            value = graph.find(each)
            last_uses[value] = max(last_uses[value], position)
            if depth and value not in site_starts:
                use(each, position, depth - 1)

    for origin in reversed(skeleton.origins):
        site_starts[graph.find(origin.term)] = origin.site.start
    for origin in skeleton.origins:
        use(origin.term, origin.position, 2)
    for needed, site, position in skeleton.demands():
        last_uses[graph.find(needed.value)] = max(last_uses[graph.find(needed.value)], position)
        if needed.place is Place.ADDRESS:
            site_starts[graph.find(needed.value)] = site.start
            use(needed.value, position, 2)

    ends = [last_uses.get(value) if isinstance(value, int) and place is Place.VGPR else None for value, place in keys]
    classes = []
    for (value, place), options in zip(keys, chosen.problem.classes, strict=True):
        start = site_starts.get(value, 0) if isinstance(value, int) else 0
        is_own = isinstance(value, int) and value in site_starts and not graph.uniform[value]
        factor = _FACTOR_FOR_NEW_VALUE if place is Place.VGPR and not is_own else 1
        charged = []
        for cost, children in options:
            revived = sum((end := ends[child]) is not None and end < start for child in children)
            charged.append(Option(factor * cost + _CHARGE_FOR_LONGER_LIFE * revived, children))
        classes.append(charged)
    return Problem(classes, chosen.problem.roots)
