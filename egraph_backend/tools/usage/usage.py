"""How far each rule got in a compile."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from ...lang.declarations import Rule
from ...nir.shader import Value
from ...pipeline import Stages
from ...prove.api import by_name
from ..lineage import Application
from .losses import Losses
from .misses import nearest_misses
from .places import Places
from .records import Usage


def usage(rules: Sequence[Rule], stages: Stages, names: Mapping[Value, str], most: int) -> list[Usage]:
    """One for each name, with at most so many misses or losses. It may add terms to the e-graph."""
    places, groups = Places(stages, names), by_name(rules)
    group_of = {rule: index for index, group in enumerate(groups) for rule in group}
    matched: dict[int, set[int]] = defaultdict(set)
    allowed: dict[int, list[Application]] = defaultdict(list)
    for match in _matches(set(rules), places):
        matched[group_of[match.rule]].add(match.binding[0])
        if _is_allowed(match, places):
            allowed[group_of[match.rule]].append(match)
    values = {index: {each.binding[0] for each in allowed[index]} for index in range(len(groups))}
    chosen: Counter[int] = Counter()
    for rule, value in places.lineage.rules_in_code() if matched else ():
        if rule in group_of:
            chosen[group_of[rule]] += 1
            values[group_of[rule]].add(value)  # a guard such as `divergent` can hold for a while only
    losses, found = Losses(places), []
    for index, group in enumerate(groups):
        misses = nearest_misses(group, places, most) if most and not values[index] else []
        lost = losses.narrowest(allowed[index], most) if most and allowed[index] and not chosen[index] else []
        found.append(Usage(group[0].name, len(matched[index]), len(values[index]), chosen[index], misses, lost))
    return found


def _matches(rules: set[Rule], places: Places) -> Iterator[Application]:
    saturated, graph = places.saturated, places.graph
    actions = [[each for each in some if each.instance.rule in rules] for some in saturated.actions]
    for query, *columns in sorted(match for match in saturated.matches if actions[match[0]]):
        yield from (Application(action, [graph.find(each) for each in columns]) for action in actions[query])
    # A bare variable on the left is no query: it is tried on each value that extraction looks at.
    for value in dict.fromkeys(value for value, _ in places.chosen.graph.keys if isinstance(value, int)):
        for action in saturated.book.copies(graph.sizes[value]):
            if action.instance.rule in rules and (not action.instance.constants or graph.value_of(value) is not None):
                yield Application(action, [value, value])


def _is_allowed(match: Application, places: Places) -> bool:
    action, binding = match
    return action.allows(places.graph, binding) and places.saturated.grants(action, binding)
