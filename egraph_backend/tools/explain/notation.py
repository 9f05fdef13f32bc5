"""Values, terms and the nodes of extraction, as text that a reader can find again in the NIR."""

from collections.abc import Callable, Mapping

from ...extract.choices.graph import Choice, Kind
from ...extract.choices.operand_forms import Reading
from ...machine.instruction import Extend
from ...machine.locations import Const, Reg
from ...pipeline import Stages
from ...saturate.actions import Recipe
from .listing import Listing

_COMPONENTS = "xyzw"
_WORDS = {"unpack_64_2x32_split_x": "lo", "unpack_64_2x32_split_y": "hi"}
_OMOD = {1: "times2", 2: "times4", 3: "halved"}
_EXTEND = {Extend.ZERO: "zext", Extend.SIGN: "sext", Extend.FLOAT: "half", Extend.SPLAT: "splat"}


class Notation:
    """A value of the shader's has its NIR name. One that a rule made up is `t` and a number."""

    def __init__(self, listing: Listing, stages: Stages) -> None:
        self._graph = graph = stages.explored.saturated.graph
        self._choices = stages.chosen.graph
        self._names: dict[int, str] = {}
        for value, terms in stages.explored.skeleton.terms.items():
            for index, term in enumerate(terms):
                part = f".{_COMPONENTS[index] if len(terms) <= len(_COMPONENTS) else index}" * (len(terms) > 1)
                if term is not None and value in listing.values:
                    self._names.setdefault(graph.find(term), listing.values[value].name + part)
        for term, (function, args) in enumerate(graph.nodes):
            if function and function.name in _WORDS and (whole := self._names.get(graph.find(args[0]))):
                self._names.setdefault(graph.find(term), f"{_WORDS[function.name]}({whole})")
            elif function and function.name == "pack_64_2x32_split" and (whole := self._names.get(graph.find(term))):
                for arg, word in zip(args, _WORDS.values(), strict=True):
                    self._names.setdefault(graph.find(arg), f"{word}({whole})")

    def value(self, term: int) -> str:
        value = self._graph.find(term)
        bits = self._graph.value_of(value)
        return self._names.get(value, f"t{value}") if bits is None else _number(bits)

    def node(self, number: int, choice: Choice, spelled_out: Callable[[int], Choice | None]) -> str:
        """`spelled_out` gives the node of each operand's class that is to be shown in place of its name."""
        operands = [self._reading(each, spelled_out) for each in choice.readings]
        recipe = choice.way.recipe if choice.way else self._choices.keys[number][0]
        definition = recipe.function.definition if isinstance(recipe, Recipe) and recipe.function else None
        match choice.kind:
            case Kind.LEAF:
                return self.value(choice.which)
            case Kind.INSTRUCTION:
                return _instruction(choice, operands)
            case Kind.RESULT if definition:
                return operands[0] + f".{definition.results[choice.which].name}" * bool(choice.which)
            case Kind.ADDRESS if definition:
                return f"{definition.name}({', '.join(operands)})"
            case Kind.JOIN:
                return f"concat({', '.join(reversed(operands))})"
        return f"not {operands[0]}" if choice.which else operands[0]

    def _reading(self, reading: Reading, spelled_out: Callable[[int], Choice | None]) -> str:
        source, modifiers = reading.source, reading.modifiers
        if isinstance(source, Const | Reg):
            text = _number(source.value) if isinstance(source, Const) else "exec"
        else:
            number = self._choices.class_of(reading)
            inner = spelled_out(number)
            text = (
                self.node(number, inner, spelled_out)
                if inner
                else self.value(source)
                if isinstance(source, int)
                else "..."
            )
            size = self._graph.sizes[source] if isinstance(source, int) else source.size
            if 0 < 8 * reading.size < size:
                text += f"[{8 * (reading.offset + reading.size) - 1}:{8 * reading.offset}]"
        wrappers: Mapping[str, bool] = {
            _EXTEND.get(modifiers.extend, ""): modifiers.extend in _EXTEND,
            "swap_halves": modifiers.swap,
            "abs": modifiers.abs,
            "neg_lo" if reading.packed else "neg": modifiers.neg,
            "neg_hi": modifiers.neg_hi,
        }
        return _wrapped(text, wrappers)


def _instruction(choice: Choice, operands: list[str]) -> str:
    shape = choice.priced[0][0]
    assert shape.spec.definition
    result = f".{shape.spec.definition.results[choice.which].name}" * bool(choice.which)
    finish = shape.finish
    wrappers = {_OMOD.get(finish.omod, ""): bool(finish.omod), "clamp": finish.clamp, "insert": bool(finish.insert)}
    return _wrapped(f"{shape.spec.name}({', '.join(operands)}){result}", wrappers)


def _wrapped(text: str, wrappers: Mapping[str, bool]) -> str:
    for name, applies in wrappers.items():
        text = f"{name}({text})" if applies else text
    return text


def _number(bits: int) -> str:
    return str(bits) if bits <= 64 else hex(bits)
