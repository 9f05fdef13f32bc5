"""Values, terms and the nodes of extraction, as text that a reader can find again in the NIR."""

from collections.abc import Iterator, Mapping

from ..extract.choices.graph import Choice, ChoiceKind
from ..extract.choices.operand_forms import OperandForm, OperandModifiers
from ..extract.chosen import Chosen
from ..machine.instruction import Extend, Operand
from ..machine.locations import Const, Reg
from ..machine.modifiers import OMOD_NAMES
from ..nir.shader import Intrinsic, Shader, Value, phis_and_instructions
from ..saturate.actions import Tile
from ..saturate.bounds import at_most, unknown
from ..translate.skeleton import Skeleton

_LONGEST_CODE = 160
_COMPONENTS = "xyzw"
_WORDS = {"unpack_64_2x32_split_x": "lo", "unpack_64_2x32_split_y": "hi"}
_EXTEND = {Extend.ZERO: "zext", Extend.SIGN: "sext", Extend.FLOAT: "half", Extend.SPLAT: "splat"}


def value_names(shader: Shader, *, is_expression: bool = False) -> dict[Value, str]:
    """`%12`, as in the NIR. The variables of an expression keep their names."""
    names = {}
    for each in phis_and_instructions(shader.body):
        if each.result and is_expression and isinstance(each, Intrinsic):
            names[each.result] = shader.abi.arguments[each.number("base")].name
        elif each.result:
            names[each.result] = f"%{each.result.number}"
    return names


class Notation:
    """A value of the shader's has its NIR name. Any other is `t` and a number."""

    def __init__(self, skeleton: Skeleton, names: Mapping[Value, str]) -> None:
        self._graph = graph = skeleton.graph
        self._names: dict[int, str] = {}
        for value, terms in skeleton.terms.items():
            for index, term in enumerate(terms):
                if term is not None and value in names:
                    self._names.setdefault(graph.find(term), names[value] + _component(index, len(terms)))
        for term, (function, args) in enumerate(graph.nodes):
            if function and function.name in _WORDS and (whole := self._names.get(graph.find(args[0]))):
                self._names.setdefault(graph.find(term), f"{_WORDS[function.name]}({whole})")
            elif function and function.name == "pack_64_2x32_split" and (whole := self._names.get(graph.find(term))):
                for arg, word in zip(args, _WORDS.values(), strict=True):
                    self._names.setdefault(graph.find(arg), f"{word}({whole})")

    def value(self, term: int) -> str:
        value = self._graph.find(term)
        bits = self._graph.value_of(value)
        return self._names.get(value, f"t{value}") if bits is None else number_text(bits)

    def facts(self, value: int) -> Iterator[str]:
        """What the analyses know of a class."""
        size, bounds = self._graph.sizes[value], self._graph.bounds[value]
        yield "1 bit" if size == 1 else f"{size} bits"
        yield "uniform" if self._graph.uniform[value] else "divergent"
        if bounds.low == bounds.high:
            return
        if (bounds.low, bounds.high) != (0, unknown(size).high):
            yield f"{bounds.low:#x} to {bounds.high:#x}"
        if zeros := bounds.zeros & ~at_most(bounds.high, size).zeros:
            yield f"zeros {zeros:#x}"


class ChoiceNotation(Notation):
    """Also the nodes of extraction."""

    def __init__(self, skeleton: Skeleton, names: Mapping[Value, str], chosen: Chosen) -> None:
        super().__init__(skeleton, names)
        self._chosen, self._choices = chosen, chosen.graph

    def node(self, number: int, choice: Choice, added: Mapping[int, int]) -> str:
        """Spells out the operands that `added` gives a node, and the unnamed parts of a rule's right side."""
        operands = [self._form(each, added) for each in choice.operands]
        tile = choice.match.tile if choice.match else self._choices.keys[number][0]
        definition = tile.function.definition if isinstance(tile, Tile) and tile.function else None
        match choice.kind:
            case ChoiceKind.LEAF:
                return self.value(choice.which)
            case ChoiceKind.INSTRUCTION:
                return _instruction(choice, operands)
            case ChoiceKind.RESULT if definition:
                return f"{operands[0]}.{definition.results[choice.which].name}" if choice.which else operands[0]
            case ChoiceKind.ADDRESS if definition:
                return f"{definition.name}({', '.join(operands)})"
            case ChoiceKind.JOIN:
                return f"concat({', '.join(reversed(operands))})"
        return f"not {operands[0]}" if choice.which else operands[0]

    def _form(self, form: OperandForm, added: Mapping[int, int]) -> str:
        source = form.source
        if isinstance(source, Const | Reg):
            text = number_text(source.value) if isinstance(source, Const) else "exec"
            return with_modifiers(text, form.modifiers, packed=form.packed)
        number = self._choices.class_of(form)
        if number in added:
            text = self.node(number, self._choices.classes[number][added[number]], added)
        elif isinstance(source, int):
            text = self.value(source)
        else:
            text = self.node(number, self._chosen.choice(number), added)
        size = self._graph.sizes[source] if isinstance(source, int) else source.size
        if 0 < 8 * form.size < size:
            text += bit_range(form.offset, form.size)
        return with_modifiers(text, form.modifiers, packed=form.packed)


def with_modifiers(text: str, modifiers: Operand | OperandModifiers, *, packed: bool | None) -> str:
    wrappers = {
        _EXTEND.get(modifiers.extend, ""): modifiers.extend in _EXTEND,
        "swap_halves": modifiers.swap,
        "abs": modifiers.abs,
        "neg_lo" if packed else "neg": modifiers.neg,
        "neg_hi": modifiers.neg_hi,
    }
    return _wrapped(text, wrappers)


def bit_range(offset: int, size: int) -> str:
    """Of `size` bytes from byte `offset`."""
    return f"[{8 * (offset + size) - 1}:{8 * offset}]"


def _component(index: int, count: int) -> str:
    if count == 1:
        return ""
    return f".{_COMPONENTS[index] if count <= len(_COMPONENTS) else index}"


def _instruction(choice: Choice, operands: list[str]) -> str:
    variant = choice.priced[0][0]
    assert variant.spec.definition
    result = f".{variant.spec.definition.results[choice.which].name}" if choice.which else ""
    finish = variant.modifiers
    wrappers = {
        OMOD_NAMES.get(finish.omod, ""): bool(finish.omod),
        "clamp": finish.clamp,
        "insert": bool(finish.insert),
    }
    return _wrapped(f"{variant.spec.name}({', '.join(operands)}){result}", wrappers)


def _wrapped(text: str, wrappers: Mapping[str, bool]) -> str:
    for name, applies in wrappers.items():
        text = f"{name}({text})" if applies else text
    return text


def number_text(bits: int) -> str:
    return str(bits) if bits <= 64 else hex(bits)


def shortened(code: str) -> str:
    return code if len(code) <= _LONGEST_CODE else f"{code[:_LONGEST_CODE]}..."
