"""An explanation as one HTML file, with nothing to fetch: NIR, e-graph and assembly side by side."""

from base64 import b64encode
from collections import defaultdict
from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path
from typing import Any

from markupsafe import Markup

from ...extract.choices.graph import ChoiceKind
from ...nir.shader import phis_and_instructions
from ...support.errors import Location, UnsupportedError
from ...support.html import render
from ...translate.uses import Place
from .explanation import Alternative, Explanation
from .explanation_text import assignment

MOST_TERMS = 50_000
_HELD = (Place.VGPR, Place.SGPR, Place.MASK, Place.SCC, Place.ADDRESS)


def as_html(explanation: Explanation, title: str, alternatives: int) -> str:
    if (terms := len(explanation.graph.nodes)) > MOST_TERMS:
        cause = f"its e-graph has {terms} terms, and a page can show {MOST_TERMS}; the text and --json have no limit"
        raise UnsupportedError(cause, Location(explanation.listing.shader.file))
    script = Path(__file__).with_name("explanation.js").read_text("utf-8")
    used = dict.fromkeys(rule for each in explanation.instructions for reason in each.reasons for rule in reason.rules)
    return render(
        Path(__file__).with_name("explanation.html"),
        title=title,
        explanation=explanation,
        classes=_Classes(explanation).boxes(),
        rules={rule: number for number, rule in enumerate(used)},
        alternatives=alternatives,
        name=explanation.notation.value,
        assignment=assignment,
        script=Markup(script),
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
    )


class _Classes:
    """A box for each class: its equal terms, then the nodes for each place in which the code has it."""

    def __init__(self, explanation: Explanation) -> None:
        self.explanation, self.graph, self.chosen = explanation, explanation.graph, explanation.chosen
        self.terms: dict[int, list[int]] = defaultdict(list)
        for term in dict.fromkeys(explanation.lineage.oldest):
            self.terms[self.graph.find(term)].append(term)
        self.lines: dict[int, list[int]] = defaultdict(list)
        terms = explanation.stages.explored.skeleton.terms
        for each in phis_and_instructions(explanation.listing.shader.body):
            for component in terms.get(each.result, ()) if each.result else ():
                if component is not None:
                    self.lines[self.graph.find(component)].append(each.line)
        self.places: dict[int, list[int]] = defaultdict(list)
        self.covered: set[int] = set()  # the terms that a chosen node computes
        for number in self.chosen.needed:
            value, place = self.chosen.graph.keys[number]
            if isinstance(value, int) and place in _HELD:
                self.places[value].append(number)
            for match in explanation.lineage.selected_by(number, self.chosen.choice(number)):
                self.covered.update(explanation.lineage.matched(match))

    def boxes(self) -> Iterator[dict[str, Any]]:
        for value in sorted(self.terms, key=lambda each: (min(self.lines.get(each, [self._first_line(each)])), each)):
            operations = [term for term in self.terms[value] if self.graph.nodes[term].function]
            if operations or value in self.places:
                yield {
                    "value": value,
                    "is_used": value in self.places or not self.covered.isdisjoint(operations),
                    "lines": self.lines.get(value, ()),
                    "facts": self.explanation.notation.facts(value),
                    "terms": map(self._term, operations),
                    "places": [self._place(each) for each in self.places.get(value, ())],
                }

    def _first_line(self, value: int) -> int:
        """For a value that a rule made: that of its latest operand which the shader has."""
        operands = (self.graph.find(arg) for arg in self.graph.nodes[value].args)
        return max((line for each in operands for line in self.lines.get(each, ())[:1]), default=0)

    def _term(self, term: int) -> dict[str, Any]:
        function, args = self.graph.nodes[term]
        assert function
        rule, is_covered = self.graph.made_by[term], term in self.covered
        return {"opcode": function.name, "args": map(self.graph.find, args), "rule": rule, "is_covered": is_covered}

    def _place(self, number: int) -> tuple[str, Alternative | None, list[Alternative]]:
        """Its name, the node that was chosen for it, and those that lost."""
        choice, place = self.chosen.choice(number), self.chosen.graph.keys[number][1]
        assert place
        if choice.kind is ChoiceKind.LEAF:
            return place.value, None, []
        cost = self.chosen.problem.classes[number][self.chosen.selection[number]].cost
        text, rule = self.explanation.notation.node(number, choice, {}), choice.match.rule if choice.match else ""
        return place.value, Alternative("", text, rule, cost, 0), self.explanation.alternatives([number])
