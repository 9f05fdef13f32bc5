"""The forms in which an instruction can read an operand: from which place, which bytes, through which modifiers."""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from ...lang.terms import Function
from ...machine.instruction import Extend
from ...machine.locations import Const, Reg
from ...machine.machine import Machine
from ...saturate.actions import Tile
from ...translate.uses import Place
from .matches import Matches

_MOST_WRAPPERS = 3
_BOOLEAN_PLACES = {"mask": Place.MASK, "scc": Place.SCC}
_FLOATS = (Extend.ANY, Extend.FLOAT)


class OperandModifiers(NamedTuple):
    """As in an Operand."""

    extend: Extend = Extend.ANY
    swap: bool = False
    abs: bool = False
    neg: bool = False
    neg_hi: bool = False


PLAIN = OperandModifiers()


class OperandForm(NamedTuple):
    source: Tile | int | Const | Reg
    place: Place | None  # None for a constant or exec
    offset: int  # bytes
    size: int
    modifiers: OperandModifiers = PLAIN
    is_fallback: bool = False  # it costs more than another form, and is of use only where that does not fit
    packed: bool | None = None  # whether its modifiers are those of packed operands; None if it has none


def _extended(extend: Extend) -> Callable[[OperandModifiers], OperandModifiers | None]:
    return lambda inner: OperandModifiers(extend) if inner == PLAIN else None


# modifier -> (whether it is for packed operands, what it makes of the modifiers below it)
_MODIFIERS: dict[str, tuple[bool, Callable[[OperandModifiers], OperandModifiers | None]]] = {
    "neg": (False, lambda inner: inner._replace(neg=not inner.neg) if inner.extend in _FLOATS else None),
    "abs": (False, lambda inner: inner._replace(abs=True, neg=False) if inner.extend in _FLOATS else None),
    "zext16": (False, _extended(Extend.ZERO)),
    "zext32": (False, _extended(Extend.ZERO)),
    "sext16": (False, _extended(Extend.SIGN)),
    "sext32": (False, _extended(Extend.SIGN)),
    "half": (False, _extended(Extend.FLOAT)),
    "splat": (True, _extended(Extend.SPLAT)),
    "swap_halves": (True, lambda inner: OperandModifiers(swap=True) if inner == PLAIN else None),
    "neg_lo": (True, lambda inner: inner._replace(neg=not inner.neg)),
    "neg_hi": (True, lambda inner: inner._replace(neg_hi=not inner.neg_hi)),
}


class OperandForms:
    def __init__(self, matches: Matches, machine: Machine) -> None:
        self._matches = matches
        self._graph = matches.graph
        self._machine = machine
        self._of_value: dict[int, list[OperandForm]] = {}

    def for_type(self, operand: Tile | int, kind: str) -> list[OperandForm]:
        """`kind` is the operand's type in the definition of the instruction."""
        if kind == "scc":
            return [OperandForm(operand, Place.SCC, 0, 1)] if self.is_uniform(operand) else []
        if kind == "mask":
            return self._masks(operand)
        packed = kind.startswith("pk_")
        return [
            each
            for each in self.of(operand)
            if each.packed is None or (each.packed == packed and _suits(each.modifiers, kind))
        ]

    def unmodified(self, operand: Tile | int, depth: int = 0) -> list[OperandForm]:
        return [each for each in self.of(operand, depth) if each.packed is None]

    def of(self, operand: Tile | int, depth: int = 0) -> list[OperandForm]:
        if isinstance(operand, int):
            if depth:
                return self._value(operand, depth)
            if operand not in self._of_value:
                self._of_value[operand] = self._value(operand, 0)
            return self._of_value[operand]
        size = operand.size // 8
        match operand.op:
            case "slice":
                if operand.data % 8 or operand.size % 8:
                    return []
                return [_part(each, operand.data // 8, size) for each in self.unmodified(operand.args[0], depth)]
            case "widen" if is_widened_pair(operand):
                inline = [each for each in self.unmodified(operand.args[0], depth) if isinstance(each.source, Const)]
                return [*(_widened(each, size) for each in inline), *self._whole(operand)]
            case "widen":
                return [_widened(each, size) for each in self.unmodified(operand.args[0], depth)]
            case "mask":
                return self._masks(operand.args[0])
            case "exec":
                return [OperandForm(self._machine.exec, None, 0, size)]
            case "modifier" if operand.definition.name in _MODIFIERS:
                return self._modified(operand.definition.name, operand.args[0], depth)
        return self._whole(operand)

    def is_uniform(self, operand: Tile | int) -> bool:
        if isinstance(operand, int):
            return self._graph.uniform[operand]
        return operand.op == "mask" or (operand.op != "lane" and all(self.is_uniform(arg) for arg in operand.args))

    def _whole(self, tile: Tile) -> list[OperandForm]:
        if tile.op == "instruction":
            places = [result_place(tile)]
        else:
            places = [Place.VGPR, Place.SGPR] if self.is_uniform(tile) else [Place.VGPR]
        return [OperandForm(tile, place, 0, tile.size // 8) for place in places]

    def _value(self, value: int, depth: int) -> list[OperandForm]:
        size = self._graph.sizes[value] // 8
        if (bits := self._graph.value_of(value)) is not None:
            held = [OperandForm(value, place, 0, size, PLAIN, True) for place in (Place.SGPR, Place.VGPR)]
            return [OperandForm(Const(bits, size), None, 0, size), *held]
        found = [OperandForm(value, Place.VGPR, 0, size, PLAIN, self._matches.is_scalar(value))]
        if self._graph.uniform[value]:
            found.insert(0, OperandForm(value, Place.SGPR, 0, size))
        if depth < _MOST_WRAPPERS:
            for tile, _, _ in self._matches.of(value):
                if not isinstance(tile, int) and _is_wrapper(tile):
                    found += self.of(tile, depth + 1)
        return list(dict.fromkeys(found))

    def _modified(self, name: str, operand: Tile | int, depth: int) -> list[OperandForm]:
        packed, wrap = _MODIFIERS[name]
        return [
            each._replace(modifiers=modifiers, packed=packed)
            for each in self.of(operand, depth)
            if each.packed in (None, packed) and (modifiers := wrap(each.modifiers))
            # The sign of a narrow value is not that of the word around it.
            if not (name in ("neg", "abs") and isinstance(operand, Tile) and operand.op == "widen")
        ]

    def _masks(self, operand: Tile | int) -> list[OperandForm]:
        size = self._machine.mask_size
        if isinstance(operand, int) and (bit := self._graph.value_of(operand)) is not None:
            whole = Const(bit * ((1 << 8 * size) - 1), size)
            return [OperandForm(whole, None, 0, size), OperandForm(operand, Place.MASK, 0, size, PLAIN, True)]
        return [OperandForm(operand, Place.MASK, 0, size)]


def result_place(tile: Tile) -> Place:
    assert tile.function
    return _result_place(tile.function, tile.data)


@lru_cache(maxsize=4096)
def _result_place(function: Function, index: int) -> Place:
    definition = function.definition
    if place := _BOOLEAN_PLACES.get(definition.results[index].type):
        return place
    return Place.SGPR if "salu" in definition.traits or "uniform_source" in definition.traits else Place.VGPR


def is_widened_pair(tile: Tile) -> bool:
    """Widening past 32 bits needs a second register, with undefined contents."""
    return tile.op == "widen" and tile.size > 32


def _is_wrapper(tile: Tile) -> bool:
    """A view of whole registers needs no form of its own: it is a free node."""
    if tile.op == "slice":
        return tile.data % 32 != 0 and isinstance(tile.args[0], int)
    return bool(tile.function and tile.function.name in _MODIFIERS)


def _suits(modifiers: OperandModifiers, kind: str) -> bool:
    if modifiers.extend in (Extend.ZERO, Extend.SIGN):
        return kind in ("b16", "b32")
    return modifiers.extend is not Extend.FLOAT or kind == "mix"


def _part(form: OperandForm, offset: int, size: int) -> OperandForm:
    if isinstance(form.source, Const | Reg):
        return form._replace(source=form.source.part(offset, size), size=size)
    return form._replace(offset=form.offset + offset, size=size)


def _widened(form: OperandForm, size: int) -> OperandForm:
    """Any bits may stand above a constant; its sign makes the small negative ones inline."""
    if isinstance(constant := form.source, Const):
        sign = 1 << 8 * constant.size - 1
        return OperandForm(Const(((constant.value ^ sign) - sign) % (1 << 8 * size), size), None, 0, size)
    return form
