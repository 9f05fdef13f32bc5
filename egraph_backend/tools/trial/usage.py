"""How far each rule got in a compile."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from ...lang.declarations import Rule
from ...pipeline import Stages
from ..lineage import Lineage


class Usage(NamedTuple):
    """In values of the e-graph."""

    matched: int  # its left side was found
    allowed: int  # and its guards were shown to hold
    chosen: int  # the chosen code rests on it


def usage(rules: Sequence[Rule], stages: Stages) -> list[Usage]:
    saturated, wanted = stages.explored.saturated, set(rules)
    graph = saturated.graph
    actions = [[each for each in some if each.instance.rule in wanted] for some in saturated.actions]
    found = [(action, columns) for query, *columns in saturated.matches for action in actions[query]]
    # A bare variable on the left is no query: it is tried on each value that extraction looks at.
    for value in dict.fromkeys(value for value, _ in stages.explored.choices.keys if isinstance(value, int)):
        for action in saturated.book.copies[graph.sizes[value]]:
            if action.instance.rule in wanted and (not action.instance.constants or graph.value_of(value) is not None):
                found.append((action, [value, value]))

    matched: dict[Rule, set[int]] = defaultdict(set)
    allowed: dict[Rule, set[int]] = defaultdict(set)
    for action, columns in found:
        binding = [graph.find(each) for each in columns]
        matched[action.instance.rule].add(binding[0])
        if action.allows(graph, binding):
            allowed[action.instance.rule].add(binding[0])
    chosen: Counter[Rule] = Counter()
    for rule, value in Lineage(saturated, stages.chosen).rules_in_code() if matched else ():
        chosen[rule] += 1
        allowed[rule].add(value)  # a guard such as `divergent` can hold for a while only
    return [Usage(len(matched[rule]), len(allowed[rule]), chosen[rule]) for rule in rules]
