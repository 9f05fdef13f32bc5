"""Mesa's notation for patterns, and one component of a pattern as a tree of scalar opcodes."""

import ast
import keyword
import re
from collections.abc import Iterator
from typing import Any, cast

from attrs import evolve, frozen

from ..nir.scalarize import VECTOR_OPCODES, Literal, Operation, Scalar
from .opcodes import Unsupported
from .source import written

_CONDITIONS = r"(?:\((?P<conditions>[^)]+)\))?(?:\.(?P<swizzle>[a-z]+))?"
_VARIABLE = re.compile(
    rf"(?P<const>#)?(?P<name>[A-Za-z]+)(?:@(?P<type>int|uint|bool|float)?(?P<size>\d+)?)?{_CONDITIONS}"
)
_OPCODE = re.compile(rf"(?P<inexact>~)?!?(?P<name>\w+)(?:@(?P<size>\d+))?{_CONDITIONS}")
_CONSTANT = re.compile(r"(?P<value>-?\d[\w.+-]*)(?:@(?P<size>\d+))?")
_COMPONENTS = {letter: at for letters in ("xyzw", "abcdefghijklmnop") for at, letter in enumerate(letters)}
_RESERVED = ("gfx", "wave", "exec", "inf", "nan", "true", "false", "let", "have", "assuming")  # in our language
_MAX_NESTING = 100
_NOT_MESAS = "it is not written in Mesa's notation"


@frozen(eq=False)
class Variable:
    name: str
    size: int | None = None
    is_constant: bool = False
    conditions: tuple[str, ...] = ()
    swizzle: tuple[int, ...] = ()


@frozen(eq=False)
class Constant:
    value: int | float
    size: int | None = None


@frozen(eq=False)
class Expression:
    name: str
    operands: tuple["Pattern", ...]
    size: int | None = None
    conditions: tuple[str, ...] = ()  # `~` is one
    swizzle: tuple[int, ...] = ()


Pattern = Variable | Constant | Expression


def parse_pattern(value: Any, depth: int = 0) -> Pattern:
    match value:
        case bool():
            return Constant(int(value), 1)
        case int() | float():
            return Constant(value)
        case str() if found := _VARIABLE.fullmatch(value):
            size = _size(found) or (1 if found["type"] == "bool" else None)
            conditions = _conditions(found) + (("@float",) if found["type"] == "float" else ())
            name = found["name"] + "_" * (keyword.iskeyword(found["name"]) or found["name"] in _RESERVED)
            return Variable(name, size, bool(found["const"]), conditions, _swizzle(found))
        case str() if found := _CONSTANT.fullmatch(value):
            try:
                return Constant(ast.literal_eval(found["value"]), _size(found))
            except (ValueError, SyntaxError):
                pass
        case [str(opcode), *operands] if depth < _MAX_NESTING and (found := _OPCODE.fullmatch(opcode)):
            parsed = tuple(parse_pattern(each, depth + 1) for each in operands)
            conditions = _conditions(found) + (("~",) if found["inexact"] else ())
            return Expression(found["name"], parsed, _size(found), conditions, _swizzle(found))
    raise Unsupported(_NOT_MESAS, f": {written(value[0] if isinstance(value, list) and value else value)[:80]}")


def _size(found: re.Match[str]) -> int | None:
    return int(found["size"]) if found["size"] else None


def _conditions(found: re.Match[str]) -> tuple[str, ...]:
    return tuple(each.strip() for each in found["conditions"].split(",")) if found["conditions"] else ()


def _swizzle(found: re.Match[str]) -> tuple[int, ...]:
    if not set(found["swizzle"] or "") <= _COMPONENTS.keys():
        raise Unsupported(_NOT_MESAS, f": {found[0]!r}")
    return tuple(_COMPONENTS[letter] for letter in found["swizzle"] or "")


def parts_of(pattern: Pattern) -> Iterator[Pattern]:
    """Operands come before their users."""
    if isinstance(pattern, Expression):
        for operand in pattern.operands:
            yield from parts_of(operand)
    yield pattern


def width_of(pattern: Pattern) -> int:
    """How many components it has that are not all alike."""
    if not isinstance(pattern, Expression) or pattern.swizzle:
        return 1
    if vector := VECTOR_OPCODES.get(pattern.name):
        return len(vector.split(*[Literal(0, 32)] * sum(vector.widths)))
    return max(map(width_of, pattern.operands), default=1)


def component(pattern: Pattern, index: int) -> Pattern:
    """Component 0 of the variable `a` is `a`, and component 1 is `a_1`."""
    if isinstance(pattern, Constant):
        return evolve(pattern)
    index = pattern.swizzle[index] if index < len(pattern.swizzle) else index
    if isinstance(pattern, Variable):
        name = f"{pattern.name}_{index}" if index else pattern.name
        return evolve(pattern, name=name, swizzle=(), conditions=tuple(_of_component(pattern.conditions, index)))
    if not (vector := VECTOR_OPCODES.get(pattern.name)):
        return evolve(pattern, operands=tuple(component(each, index) for each in pattern.operands), swizzle=())
    if len(pattern.operands) != len(vector.widths):
        raise Unsupported(f"`{pattern.name}` has the wrong number of operands")
    sources = zip(pattern.operands, vector.widths, strict=True)
    results = vector.split(*(component(operand, at) for operand, width in sources for at in range(width)))
    if index >= len(results):
        raise Unsupported(f"it reads past the end of `{pattern.name}`")
    result = _from_scalar(results[index])
    return evolve(result, size=result.size or pattern.size)


def _of_component(conditions: tuple[str, ...], index: int) -> Iterator[str]:
    for condition in conditions:
        if not re.fullmatch("[xyzw]_is_zero", condition):
            yield condition
        elif _COMPONENTS[condition[0]] == index:
            yield "is_const_zero"


def _from_scalar(scalar: Scalar) -> Pattern:
    if isinstance(scalar, Operation):
        return Expression(scalar.opcode, tuple(map(_from_scalar, scalar.operands)))
    return Constant(scalar.value, scalar.size) if isinstance(scalar, Literal) else cast(Pattern, scalar)
