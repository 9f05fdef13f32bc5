"""The ways in which an instruction can read an operand: from which place, which bytes, through which modifiers."""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from ...lang.terms import Function
from ...machine.instruction import Extend
from ...machine.locations import Const, Reg
from ...machine.machine import Machine
from ...saturate.actions import Recipe
from ...translate.uses import Place
from .recipes import Recipes

_MOST_WRAPPERS = 3
_FLOATS = (Extend.ANY, Extend.FLOAT)


class Modifiers(NamedTuple):
    """As in an Operand."""

    extend: Extend = Extend.ANY
    swap: bool = False
    abs: bool = False
    neg: bool = False
    neg_hi: bool = False


PLAIN = Modifiers()


class Reading(NamedTuple):
    source: Recipe | int | Const | Reg
    place: Place | None  # None for a constant or exec
    offset: int  # bytes
    size: int
    modifiers: Modifiers = PLAIN
    is_fallback: bool = False  # it costs more than another reading, and is of use only where that does not fit
    packed: bool | None = None  # whether its modifiers are those of packed operands; None if it has none


def _extended(extend: Extend) -> Callable[[Modifiers], Modifiers | None]:
    return lambda inner: Modifiers(extend) if inner == PLAIN else None


# modifier -> (whether it is for packed operands, what it makes of the modifiers below it)
_MODIFIERS: dict[str, tuple[bool, Callable[[Modifiers], Modifiers | None]]] = {
    "neg": (False, lambda inner: inner._replace(neg=not inner.neg) if inner.extend in _FLOATS else None),
    "abs": (False, lambda inner: inner._replace(abs=True, neg=False) if inner.extend in _FLOATS else None),
    "zext16": (False, _extended(Extend.ZERO)),
    "zext32": (False, _extended(Extend.ZERO)),
    "sext16": (False, _extended(Extend.SIGN)),
    "sext32": (False, _extended(Extend.SIGN)),
    "half": (False, _extended(Extend.FLOAT)),
    "splat": (True, _extended(Extend.SPLAT)),
    "swap_halves": (True, lambda inner: Modifiers(swap=True) if inner == PLAIN else None),
    "neg_lo": (True, lambda inner: inner._replace(neg=not inner.neg)),
    "neg_hi": (True, lambda inner: inner._replace(neg_hi=not inner.neg_hi)),
}


class Readings:
    def __init__(self, recipes: Recipes, machine: Machine) -> None:
        self._recipes = recipes
        self._graph = recipes.graph
        self._machine = machine
        self._of_value: dict[int, list[Reading]] = {}

    def for_type(self, operand: Recipe | int, kind: str) -> list[Reading]:
        """`kind` is the operand's type in the definition of the instruction."""
        if kind == "scc":
            return [Reading(operand, Place.SCC, 0, 1)] if self.is_uniform(operand) else []
        if kind == "mask":
            return self._masks(operand)
        packed = kind.startswith("pk_")
        return [
            each
            for each in self.of(operand)
            if each.packed is None or (each.packed == packed and _suits(each.modifiers, kind))
        ]

    def unmodified(self, operand: Recipe | int, depth: int = 0) -> list[Reading]:
        return [each for each in self.of(operand, depth) if each.packed is None]

    def of(self, operand: Recipe | int, depth: int = 0) -> list[Reading]:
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
                return [Reading(self._machine.exec, None, 0, size)]
            case "modifier" if operand.function and operand.function.name in _MODIFIERS:
                return self._modified(operand.function.name, operand.args[0], depth)
        return self._whole(operand)

    def is_uniform(self, operand: Recipe | int) -> bool:
        if isinstance(operand, int):
            return self._graph.uniform[operand]
        return operand.op == "mask" or (operand.op != "lane" and all(self.is_uniform(arg) for arg in operand.args))

    def _whole(self, recipe: Recipe) -> list[Reading]:
        if recipe.op == "instruction":
            places = [result_place(recipe)]
        else:
            places = [Place.VGPR, Place.SGPR] if self.is_uniform(recipe) else [Place.VGPR]
        return [Reading(recipe, place, 0, recipe.size // 8) for place in places]

    def _value(self, value: int, depth: int) -> list[Reading]:
        size = self._graph.sizes[value] // 8
        if (bits := self._graph.value_of(value)) is not None:
            held = [Reading(value, place, 0, size, PLAIN, True) for place in (Place.SGPR, Place.VGPR)]
            return [Reading(Const(bits, size), None, 0, size), *held]
        found = [Reading(value, Place.VGPR, 0, size, PLAIN, self._recipes.is_scalar(value))]
        if self._graph.uniform[value]:
            found.insert(0, Reading(value, Place.SGPR, 0, size))
        if depth < _MOST_WRAPPERS:
            for recipe, _, _ in self._recipes.ways(value):
                if not isinstance(recipe, int) and _is_wrapper(recipe):
                    found += self.of(recipe, depth + 1)
        return list(dict.fromkeys(found))

    def _modified(self, name: str, operand: Recipe | int, depth: int) -> list[Reading]:
        packed, wrap = _MODIFIERS[name]
        return [
            each._replace(modifiers=modifiers, packed=packed)
            for each in self.of(operand, depth)
            if each.packed in (None, packed) and (modifiers := wrap(each.modifiers))
            # The sign of a narrow value is not that of the word around it.
            if not (name in ("neg", "abs") and _is_widened(operand))
        ]

    def _masks(self, operand: Recipe | int) -> list[Reading]:
        size = self._machine.mask_size
        if isinstance(operand, int) and (bit := self._graph.value_of(operand)) is not None:
            whole = Const(bit * ((1 << 8 * size) - 1), size)
            return [Reading(whole, None, 0, size), Reading(operand, Place.MASK, 0, size, PLAIN, True)]
        return [Reading(operand, Place.MASK, 0, size)]


def result_place(recipe: Recipe) -> Place:
    assert recipe.function
    return _result_place(recipe.function, recipe.data)


@lru_cache(maxsize=4096)
def _result_place(function: Function, index: int) -> Place:
    definition = function.definition
    kind = definition.results[index].type
    if kind in ("mask", "scc"):
        return Place(kind)
    return Place.SGPR if "salu" in definition.traits or "uniform_source" in definition.traits else Place.VGPR


def is_widened_pair(recipe: Recipe) -> bool:
    """Garbage above a word takes a register of its own."""
    return recipe.op == "widen" and recipe.size > 32


def _is_wrapper(recipe: Recipe) -> bool:
    """A view of whole registers needs no reading of its own: it is a free node."""
    if recipe.op == "slice":
        return recipe.data % 32 != 0 and isinstance(recipe.args[0], int)
    return bool(recipe.function and recipe.function.name in _MODIFIERS)


def _is_widened(operand: Recipe | int) -> bool:
    return not isinstance(operand, int) and operand.op == "widen"


def _suits(modifiers: Modifiers, kind: str) -> bool:
    if modifiers.extend in (Extend.ZERO, Extend.SIGN):
        return kind in ("b16", "b32")
    return modifiers.extend is not Extend.FLOAT or kind == "mix"


def _part(reading: Reading, offset: int, size: int) -> Reading:
    if isinstance(reading.source, Const | Reg):
        return reading._replace(source=reading.source.part(offset, size), size=size)
    return reading._replace(offset=reading.offset + offset, size=size)


def _widened(reading: Reading, size: int) -> Reading:
    """Any bits may stand above a constant; its sign makes the small negative ones inline."""
    if isinstance(constant := reading.source, Const):
        sign = 1 << 8 * constant.size - 1
        return Reading(Const(((constant.value ^ sign) - sign) % (1 << 8 * size), size), None, 0, size)
    return reading
