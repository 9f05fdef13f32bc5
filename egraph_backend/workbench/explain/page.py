"""An explanation as one HTML file, with nothing to fetch: NIR, e-graph and assembly side by side.

An element with `data-is` can be selected. That lights up those that its `data-with` names, and those that name it.
"""

from base64 import b64encode
from collections import defaultdict
from collections.abc import Iterable, Iterator
from hashlib import sha256
from html import escape
from pathlib import Path

from ...errors import Location, UnsupportedError
from ...extract.choices import Kind
from ...extract.places import Place
from ...support.tables import printable
from .explanation import Alternative, Explained, Explanation, Reason

MOST_TERMS = 10_000
_HELD = (Place.VGPR, Place.SGPR, Place.MASK, Place.SCC, Place.ADDRESS)


class _Html(str):
    """Markup. Any other string is text, and is escaped on its way into an element."""


def _element(tag: str, *content: str | Iterable[str], **attributes: str) -> _Html:
    pieces = (piece for each in content for piece in ([each] if isinstance(each, str) else each))
    inner = "".join(each if isinstance(each, _Html) else escape(printable(each)) for each in pieces)
    names = {name: name.strip("_").replace("_", "-") for name, value in attributes.items() if value}
    head = "".join(f' {spelling}="{escape(attributes[name])}"' for name, spelling in names.items())
    return _Html(f"<{tag}{head}>{inner}</{tag}>")


def _selectable(tag: str, name: str, related: Iterable[str], *content: str | Iterable[str], class_: str) -> _Html:
    return _element(tag, *content, class_=class_, data_is=name, data_with=" ".join(related), tabindex="0")


def as_html(explanation: Explanation, title: str, alternatives: int) -> str:
    if (terms := len(explanation.graph.nodes)) > MOST_TERMS:
        cause = f"its e-graph has {terms} terms, and a page can show {MOST_TERMS}; the text and --json have no limit"
        raise UnsupportedError(cause, Location(explanation.listing.shader.file))
    style, script = (Path(__file__).with_suffix(suffix).read_text("utf-8") for suffix in (".css", ".js"))
    allowed = b64encode(sha256(script.encode()).digest()).decode()
    stats, target = explanation.stages.compiled.stats, explanation.stages.compiled.target
    summary = (
        f"{target}: {stats['instructions']} instructions, {stats['code_size']} bytes, cost {stats['predicted_cost']}. "
        f"Saturation: {terms} terms, {stats['saturation_stop']}. Click a line, a class or an instruction."
    )
    key = _element("span", "chosen", class_="chosen key")
    toggle = _element(
        "label", _Html('<input type="checkbox" id="all">'), " also the classes that the code does not use"
    )
    panes = [
        _pane("nir", "NIR", _nir(explanation)),
        _pane("graph", "E-graph", _Classes(explanation, alternatives).boxes(), key, toggle),
        _pane("code", "Assembly", (_instruction(each, alternatives) for each in explanation.instructions)),
    ]
    parts = [
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        '<meta http-equiv="Content-Security-Policy" '
        f"content=\"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{allowed}'\">",
        _element("title", f"egb explain: {title}"),
        _element("style", _Html(style)),
        _element("header", _element("h1", title), _element("p", summary)),
        _element("main", panes),
        _element("script", _Html(script)),
    ]
    return "\n".join(parts) + "\n</html>\n"


def _pane(name: str, heading: str, content: Iterable[str], *extras: str) -> _Html:
    return _element("section", _element("h2", heading, extras), _element("div", content, class_="scroll"), id=name)


def _nir(explanation: Explanation) -> Iterator[_Html]:
    for number, text in explanation.listing.lines.items():
        narrow = text.replace("    ", " ")
        yield _selectable("div", f"l{number}", (), _element("i", str(number)), narrow, class_="line")


def _instruction(instruction: Explained, alternatives: int) -> _Html:
    reasons = instruction.reasons
    related = [*(f"l{n}" for each in reasons for n in each.lines), *(f"c{n}" for each in reasons for n in each.values)]
    line = _element("div", _element("i", f"{instruction.offset:04x}"), instruction.text, class_="line")
    details = _element("div", (part for each in reasons for part in _reason(each, alternatives)), class_="details")
    is_selected = any(each.cost is not None for each in reasons)
    return _selectable("div", f"i{instruction.offset}", related, line, details, class_="" if is_selected else "fixed")


def _reason(reason: Reason, alternatives: int) -> Iterator[_Html]:
    if reason.cost is None:
        yield _element("p", f"This is {reason.role}.")
    else:
        yield _row(f"{reason.value} = {reason.text}".removeprefix(" = "), "", f"{reason.cost:.2f}", "chosen")
    yield from (_lost(each, f"{each.value} = " * bool(each.value)) for each in reason.alternatives[:alternatives])
    for rule in reason.rules:
        where = _element("small", f"{Path(rule.at.file).name}:{rule.at.line}")
        yield _element("p", " ".join(rule.statement.text.split()), " ", where, class_="rule")


def _lost(alternative: Alternative, prefix: str = "") -> _Html:
    return _row(prefix + alternative.text, alternative.rule, f"{alternative.extra:+.2f}", "lost")


def _row(text: str, rule: str, cost: str, kind: str) -> _Html:
    return _element("div", _element("code", text), _element("small", rule), _element("b", cost), class_=f"node {kind}")


class _Classes:
    """A box for each class: its equal terms, then the nodes for each place in which the code has it."""

    def __init__(self, explanation: Explanation, alternatives: int) -> None:
        self.alternatives = alternatives
        self.explanation, self.graph, self.chosen = explanation, explanation.graph, explanation.chosen
        self.terms: dict[int, list[int]] = defaultdict(list)
        for term in dict.fromkeys(explanation.lineage.oldest):
            self.terms[self.graph.find(term)].append(term)
        self.lines: dict[int, list[int]] = defaultdict(list)
        for defined, (_, line) in explanation.listing.values.items():
            for component in explanation.stages.explored.skeleton.terms.get(defined, ()):
                if component is not None:
                    self.lines[self.graph.find(component)].append(line)
        self.places: dict[int, list[int]] = defaultdict(list)
        self.covered: set[int] = set()  # the terms that a chosen node computes
        for number in self.chosen.needed:
            value, place = self.chosen.graph.keys[number]
            if isinstance(value, int) and place in _HELD:
                self.places[value].append(number)
            for match in explanation.lineage.selected_by(number, self.chosen.choice(number)):
                self.covered.update(explanation.lineage.matched(match))

    def boxes(self) -> Iterator[_Html]:
        for value in sorted(self.terms, key=lambda each: (min(self.lines.get(each, [self._first_line(each)])), each)):
            operations = [term for term in self.terms[value] if self.graph.nodes[term].function]
            if operations or value in self.places:
                is_used = value in self.places or not self.covered.isdisjoint(operations)
                content = [self._heading(value), *map(self._term, operations), *self._nodes(value)]
                related = (f"l{line}" for line in self.lines.get(value, ()))
                yield _selectable("div", f"c{value}", related, content, class_="class" if is_used else "class unused")

    def _first_line(self, value: int) -> int:
        """For a value that a rule made: that of its latest operand which the shader has."""
        operands = (self.graph.find(arg) for arg in self.graph.nodes[value].args)
        return max((line for each in operands for line in self.lines.get(each, ())[:1]), default=0)

    def _heading(self, value: int) -> _Html:
        size, bounds = self.graph.sizes[value], self.graph.bounds[value]
        facts = [f"{size} bit{'s' * (size > 1)}", "uniform" if self.graph.uniform[value] else "divergent"]
        if bounds.low != bounds.high and (bounds.low or bounds.high != (1 << size) - 1):
            facts.append(f"{bounds.low:#x} to {bounds.high:#x}")
        return _element("h3", self.explanation.notation.value(value), _element("small", ", ".join(facts)))

    def _term(self, term: int) -> _Html:
        function, args = self.graph.nodes[term]
        assert function
        pieces: list[str] = []
        for arg in map(self.graph.find, args):
            name = self.explanation.notation.value(arg)
            pieces += [", ", name if self.graph.value_of(arg) is not None else _element("a", name, href=f"#c{arg}")]
        code = _element("code", f"{function.name}(", pieces[1:], ")")
        kind = "node term chosen" if term in self.covered else "node term"
        return _element("div", code, _element("small", self.graph.made_by[term]), class_=kind)

    def _nodes(self, value: int) -> Iterator[_Html]:
        for number in self.places.get(value, ()):
            choice, place = self.chosen.choice(number), self.chosen.graph.keys[number][1]
            assert place
            yield _element("h4", place.value + ", from outside the graph" * (choice.kind is Kind.LEAF))
            if choice.kind is not Kind.LEAF:
                cost = self.chosen.problem.classes[number][self.chosen.selection[number]].cost
                text = self.explanation.node_text(number, choice, {})
                yield _row(text, choice.way.rule if choice.way else "", f"{cost:.2f}", "chosen")
                lost = [_lost(each) for each in self.explanation.alternatives([number])]
                yield from lost[: self.alternatives]
                if rest := lost[self.alternatives :]:
                    yield _element("details", _element("summary", f"{len(rest)} more"), rest)
