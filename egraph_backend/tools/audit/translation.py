"""A Mesa rule in our language: one rule for each component and each choice of sizes."""

import math
import re
from collections.abc import Iterator

import numpy as np
from attrs import evolve, frozen

from ...lang.lane_floats import to_bits, to_doubles
from .conditions import MARKS, PROFITABILITY_CONDITIONS, guard_for
from .patterns import (
    Constant,
    Expression,
    Pattern,
    Unsupported,
    Variable,
    component,
    mesa_opcode,
    parse_pattern,
    parts_of,
    width_of,
)
from .sizes import Sizes, opcode_at, size_choices
from .source import MesaRule

_DIVISIONS = ("udiv", "umod", "idiv", "irem", "imod")


@frozen(eq=False)
class SizedRule:
    left: Pattern
    right: Pattern
    sizes: Sizes
    names: dict[Pattern, str]  # of the parts that are variables in `text`
    text: str  # `LEFT => RIGHT`, and the guards
    dropped: tuple[str, ...]  # the conditions that matter and have no guard

    @property
    def zeros(self) -> list[str]:
        """The variables that stand for a zero of either sign."""
        return [name for part, name in self.names.items() if isinstance(part, Constant)]

    @property
    def has_floats(self) -> bool:
        opcodes = [mesa_opcode(part.name) for part in self.sizes if isinstance(part, Expression)]
        return bool(self.zeros) or any(slot.is_float for opcode in opcodes for slot in (*opcode.inputs, opcode.output))


@frozen(eq=False)
class TranslatedRule:
    versions: list[SizedRule]
    marks: tuple[str, ...]  # the freedoms that Mesa marks the rule with
    dropped: tuple[str, ...]


def translate(rule: MesaRule) -> TranslatedRule:
    """Raises Unsupported."""
    if not (isinstance(rule.parts, list) and len(rule.parts) >= 2 and isinstance(rule.parts[0], list)):
        raise Unsupported("it is not written in Mesa's notation")
    search, replacement = map(parse_pattern, rule.parts[:2])
    search, replacement = _in_used_bits(search, replacement)
    conditions = [each for part in parts_of(search) if isinstance(part, Expression) for each in part.conditions]
    dropped = [each for each in conditions if each not in (*PROFITABILITY_CONDITIONS, *MARKS)]
    # A condition on the driver's options only picks drivers. One on the shader may be about its float controls.
    for enabled in rule.parts[2:3]:
        if "info->" in str(enabled) or str(enabled).lower() == "false":
            dropped.append("a condition on the shader")
    sides = [(component(search, at), component(replacement, at)) for at in range(width_of(search))]
    versions = [_Writer(left, right, sizes).version() for left, right in sides for sizes in size_choices(left, right)]
    if not (matchable := [each for each in versions if each]):
        raise Unsupported("no constant of its sizes can match")
    dropped += [each for version in matchable for each in version.dropped]
    marks = sorted({MARKS[each] for each in conditions if each in MARKS})
    return TranslatedRule(matchable, tuple(marks), tuple(dict.fromkeys(dropped)))


def _in_used_bits(search: Pattern, replacement: Pattern) -> tuple[Pattern, Pattern]:
    """If the rule is for results of which only the low bits are used, it is those that must agree."""
    assert isinstance(search, Expression)
    for condition in search.conditions:
        if found := re.fullmatch(r"only_lower_(\d\d?)_bits_used", condition):
            others = tuple(each for each in search.conditions if each != condition)
            left, right = (
                Expression("iand", (side, Constant((1 << int(found[1])) - 1)))
                for side in (evolve(search, conditions=others), replacement)
            )
            return left, right
    return search, replacement


def constant_bits(value: int | float, size: int) -> int:
    if isinstance(value, int):
        return value % (1 << size)
    with np.errstate(all="ignore"):
        return int(to_bits(size, np.array([value]))[0])


def _rounded(value: float, size: int) -> float:
    return float(to_doubles(size, np.array([constant_bits(value, size)], np.uint64))[0])


class _Writer:
    def __init__(self, left: Pattern, right: Pattern, sizes: Sizes) -> None:
        self._left, self._right, self._sizes = left, right, sizes
        self._names: dict[Pattern, str] = {}
        self._guards: list[str] = []
        self._dropped: list[str] = []

    def version(self) -> SizedRule | None:
        """None if the search pattern has a float that its size cannot hold."""
        matched = list(parts_of(self._left))
        for part in matched:
            if isinstance(part, Constant) and isinstance(part.value, float):
                if _rounded(part.value, self._sizes[part]) != part.value:
                    return None
                if part.value == 0:  # Mesa compares floats by value, so this matches both zeros
                    self._names[part] = f"zero{len(self._names) + 1}"
                    self._guards.append(f"is_zero({self._names[part]})")
        self._names |= {part: part.name for part in self._sizes if isinstance(part, Variable)}
        if {self._names[part] for part in parts_of(self._right) if part in self._names} - {
            self._names.get(part) for part in matched
        }:
            raise Unsupported("a component of its replacement reads more than that of its pattern")
        for part in matched:
            if isinstance(part, Expression):
                self._guards += self._guards_of(part)
        for part in parts_of(self._right):
            if isinstance(part, Expression) and isinstance(part.operands[-1], Constant):
                self._guards += self._index_guard(part)
        text = f"{self._text(self._left, set())} => {self._text(self._right)}"
        text += "".join(f"\n    if {guard}" for guard in dict.fromkeys(self._guards))
        return SizedRule(self._left, self._right, self._sizes, self._names, text, tuple(self._dropped))

    def _guards_of(self, expression: Expression) -> Iterator[str]:
        if expression.name in _DIVISIONS:  # the folder gives zero, but shaders may not count on it
            yield f"{self._text(expression.operands[1])} != 0"
        yield from self._index_guard(expression)
        for operand, use in zip(expression.operands, mesa_opcode(expression.name).inputs, strict=True):
            if isinstance(operand, Variable):
                for condition in (each for each in operand.conditions if each not in PROFITABILITY_CONDITIONS):
                    if guard := guard_for(condition, operand.name, self._sizes[operand], operand.is_constant, use):
                        yield guard
                    else:
                        self._dropped.append(condition)

    def _index_guard(self, expression: Expression) -> Iterator[str]:
        """A byte or a half past the end of a value is undefined."""
        if found := re.fullmatch(r"(?:extract|insert)_[iu](\d+)", expression.name):
            yield f"{self._text(expression.operands[1])} < {self._sizes[expression] // int(found[1])}"

    def _has_size(self, part: Pattern) -> bool:
        return not isinstance(part, Constant) or part in self._names

    def _text(self, part: Pattern, declared: set[str] | None = None) -> str:
        """On the left, `declared` collects the variables, so that each has its size written once."""
        size = self._sizes[part]
        if isinstance(part, Expression):
            operands = [self._text(each, declared) for each in part.operands]
            generic = [at for at, slot in enumerate(mesa_opcode(part.name).inputs) if not slot.size]
            if generic and not any(self._has_size(part.operands[at]) for at in generic):
                operands[generic[0]] += f"@{self._sizes[part.operands[generic[0]]]}"
            return f"{opcode_at(part, self._sizes)}({', '.join(operands)})"
        if isinstance(part, Constant) and part not in self._names:
            return _literal(part.value, size)
        name = self._names[part]
        if declared is None or name in declared:
            return name
        declared.add(name)
        return f"{'#' if isinstance(part, Constant) or part.is_constant else ''}{name}@{size}"


def _literal(value: int | float, size: int) -> str:
    if isinstance(value, float) and math.isfinite(_rounded(value, size)):
        return repr(value)
    bits = constant_bits(value, size)
    return str(bits) if bits <= 64 else hex(bits)
