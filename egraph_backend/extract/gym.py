"""E-graphs in the JSON of extraction-gym (egraph-serialize). A child class is named by any one of its nodes."""

import json
from collections.abc import Sequence
from typing import Annotated, Literal

from attrs import Factory, frozen

from ..support.files import TextFile
from ..support.schema import Document, between
from .choices.graph import Choice, ChoiceGraph, ChoiceKind
from .costs import MOST_COST
from .problem import UNCHOSEN, Label, Option, Problem, Selection
from .solvers.area_flow import extract_tree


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
                "children": [named.nodes[child][feasible[child]] for child in node.children],
                "eclass": named.classes[each],
                "cost": node.cost,
                **{key: getattr(node, key) for key in Label._fields},
            }
        )
        for each, options in enumerate(problem.labelled().classes)
        for name, choice, node in zip(named.nodes[each], choices.classes[each], options, strict=True)
        if all(feasible[child] != UNCHOSEN for child in node.children)
    ]
    nodes, roots = ",\n".join(lines), json.dumps([named.classes[each] for each in problem.roots])
    return f'{{\n "version": 1,\n "root_eclasses": {roots},\n "nodes": {{\n{nodes}\n }}\n}}\n'


def _label(choice: Choice) -> str:
    if choice.kind is not ChoiceKind.INSTRUCTION:
        return choice.kind.name.lower()
    variant = choice.priced[0][0]
    return f"{variant.spec.name} {variant.encoding}({', '.join(variant.operands)})"


@frozen
class _Node:
    eclass: str
    children: list[str] = Factory(list)
    cost: Annotated[float, between(0, MOST_COST)] = 1.0
    subsumed: Literal[False, True] = False  # egglog's mark on a node that cannot be chosen
    op: str = ""
    # Our exports have these too.
    opcode: str = ""
    unit: str = ""
    register_class: str = ""
    bits: int = 0
    encoding: str = ""
    rule: str = ""

    @property
    def label(self) -> Label:
        return Label(self.opcode or self.op, self.unit, self.register_class, self.bits, self.encoding, self.rule)


@frozen
class _Schema:
    nodes: dict[str, _Node]
    root_eclasses: list[str]


def read_problem(file: TextFile) -> NamedProblem:
    document = Document.json(file)
    given = document.read(_Schema)

    def look_up(listed: list[str], known: dict[str, int], kind: str, *path: str) -> tuple[int, ...]:
        for index, name in enumerate(listed):
            if name not in known:
                raise document.error(f"is `{name}`, which is no {kind}", *path, index)
        return tuple(dict.fromkeys(known[name] for name in listed))

    numbers: dict[str, int] = {}
    class_of = {name: numbers.setdefault(node.eclass, len(numbers)) for name, node in given.nodes.items()}
    classes: list[list[Option]] = [[] for _ in numbers]
    names: list[list[str]] = [[] for _ in numbers]
    for name, node in given.nodes.items():
        children = look_up(node.children, class_of, "node", "nodes", name, "children")
        if not node.subsumed:
            classes[class_of[name]].append(Option(node.cost, children))
            names[class_of[name]].append(name)
    if not given.root_eclasses:
        raise document.error("is empty, so there is nothing to extract", "root_eclasses")
    roots = list(look_up(given.root_eclasses, numbers, "class", "root_eclasses"))
    problem = Problem(classes, roots, lambda number, index: given.nodes[names[number][index]].label)
    feasible = extract_tree(problem)
    for index, name in enumerate(given.root_eclasses):
        if feasible[numbers[name]] == UNCHOSEN:
            raise document.error(f"is `{name}`, which has no term without a cycle", "root_eclasses", index)
    return NamedProblem(problem, list(numbers), names)
