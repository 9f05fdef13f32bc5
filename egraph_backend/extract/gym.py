"""E-graphs in the JSON of extraction-gym (egraph-serialize). A child class is named by any one of its nodes."""

import json
from collections.abc import Sequence

from attrs import frozen

from ..files import TextFile
from ..json_input import Json
from .choices import Choice, ChoiceGraph, Kind
from .costs import MOST_COST
from .flow import extract_tree
from .problem import UNCHOSEN, Option, Problem, Selection


@frozen(eq=False)
class NamedProblem:
    problem: Problem
    classes: Sequence[str]
    nodes: Sequence[Sequence[str]]

    @staticmethod
    def numbered(problem: Problem) -> "NamedProblem":
        nodes = [[f"{each}.{index}" for index in range(len(options))] for each, options in enumerate(problem.classes)]
        return NamedProblem(problem, [str(each) for each in range(len(nodes))], nodes)

    def choices(self, selection: Selection) -> dict[str, str]:
        return {self.classes[each]: self.nodes[each][selection[each]] for each in self.problem.needed(selection)}


def export(choices: ChoiceGraph, problem: Problem) -> str:
    """One node a line. What cannot be computed is left out, as the format has no empty classes."""
    named, feasible = NamedProblem.numbered(problem), extract_tree(problem)
    lines = [
        f"  {json.dumps(name)}: "
        + json.dumps(
            {
                "op": _label(choice),
                "children": [named.nodes[child][feasible[child]] for child in children],
                "eclass": named.classes[each],
                "cost": cost,
            }
        )
        for each, options in enumerate(problem.classes)
        for name, choice, (cost, children) in zip(named.nodes[each], choices.classes[each], options, strict=True)
        if all(feasible[child] != UNCHOSEN for child in children)
    ]
    nodes, roots = ",\n".join(lines), json.dumps([named.classes[each] for each in problem.roots])
    return f'{{\n "version": 1,\n "root_eclasses": {roots},\n "nodes": {{\n{nodes}\n }}\n}}\n'


def _label(choice: Choice) -> str:
    if choice.kind is not Kind.INSTRUCTION:
        return choice.kind.name.lower()
    shape = choice.priced[0][0]
    return f"{shape.spec.name} {shape.encoding}({', '.join(shape.operands)})"


def read_problem(file: TextFile) -> NamedProblem:
    """A node costs 1 unless it says otherwise. One that egglog marks as subsumed cannot be chosen."""
    root = Json.parse(file.text, file.name)
    if not isinstance(root["nodes"].value, dict):
        raise root["nodes"].error("must be an object")
    nodes = {name: root["nodes"][name] for name in root["nodes"].value}
    numbers: dict[str, int] = {}
    class_of = {name: numbers.setdefault(node["eclass"].string(), len(numbers)) for name, node in nodes.items()}
    classes: list[list[Option]] = [[] for _ in numbers]
    names: list[list[str]] = [[] for _ in numbers]
    for name, node in nodes.items():
        children = {_look_up(child, class_of, "node"): None for child in node.get("children", []).items()}
        cost = node.get("cost", 1.0)
        if type(cost.value) not in (int, float) or not 0 <= cost.value <= MOST_COST:
            raise cost.error(f"must be a number from 0 to {MOST_COST:g}, not {cost.value!r:.40}")
        if not node.get("subsumed", False).choice((False, True)):
            classes[class_of[name]].append(Option(float(cost.value), tuple(children)))
            names[class_of[name]].append(name)
    roots = {_look_up(each, numbers, "class"): each for each in root["root_eclasses"].items()}
    if not roots:
        raise root["root_eclasses"].error("is empty, so there is nothing to extract")
    problem = Problem(classes, list(roots))
    feasible = extract_tree(problem)
    for number, entry in roots.items():
        if feasible[number] == UNCHOSEN:
            raise entry.error(f"is `{entry.value}`, which has no term without a cycle")
    return NamedProblem(problem, list(numbers), names)


def _look_up(name: Json, known: dict[str, int], kind: str) -> int:
    if name.string() not in known:
        raise name.error(f"is `{name.value}`, which is no {kind}")
    return known[name.value]
