"""A Mesa rule in our language: one version for each component and each choice of sizes."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from attrs import evolve, frozen

from ..lang.declarations import Rule, read_declarations
from ..lang.lane_floats import to_bits, to_doubles
from ..support.errors import Location
from .conditions import MARKS, PROFITABILITY, guard_for, operation_guard
from .enabling import enabling_guard
from .expansions import MEDIUM_PRECISION, expanded
from .opcodes import Unsupported, definition_of, handles_floats, operand_type
from .patterns import Constant, Expression, Pattern, Variable, component, parse_pattern, parts_of, width_of
from .sizes import Sizes, opcode_at, size_choices
from .source import MesaRule

_DIVISIONS = ("udiv", "umod", "idiv", "irem", "imod")
_AS_FLOAT = {"is_only_used_as_float", "is_only_used_as_float_nsz"}


@frozen(eq=False)
class SizedRule:
    left: Pattern
    right: Pattern
    sizes: Sizes
    names: dict[Pattern, str]  # of the parts that are variables in `sides`
    sides: str  # `LEFT => RIGHT`
    guards: dict[str, str]  # each with the condition that it stands for
    defined: tuple[str, ...]  # more guards that Mesa takes for granted, such as against undefined inputs
    dropped: tuple[str, ...]  # the conditions that may matter and have no guard

    @property
    def has_floats(self) -> bool:
        opcodes = (part.name for part in self.sizes if isinstance(part, Expression))
        return bool(self._zeros) or any(map(handles_floats, opcodes))

    def text(self, name: str, freedoms: Sequence[str] = (), *, on_any_input: bool = False) -> str:
        guards = [*self.guards, *(() if on_any_input else self.defined)]
        if "no_signed_zero" in freedoms or "real_arithmetic" in freedoms:
            guards += [f"{zero} == 0" for zero in self._zeros]
        clauses = [f"if {guard}" for guard in dict.fromkeys(guards) if guard != "true"]
        clauses += [f"assuming {', '.join(freedoms)}"] * bool(freedoms)
        return "\n    ".join([f"rule {name}: {self.sides}", *clauses])

    @property
    def _zeros(self) -> list[str]:
        """The variables that stand for a zero of either sign."""
        return [name for part, name in self.names.items() if isinstance(part, Constant)]


@frozen(eq=False)
class TranslatedRule:
    opcode: str  # at the root of its pattern
    versions: list[SizedRule]
    marks: tuple[str, ...]  # the freedoms that Mesa marks the rule with
    is_inexact: bool  # it may take any freedom
    dropped: tuple[str, ...]


def translate(rule: MesaRule, *, as_used: bool = False) -> TranslatedRule:
    """With `as_used`, a result that Mesa takes only as a float is compared as one. Raises Unsupported."""
    if not (isinstance(rule.parts, list) and len(rule.parts) >= 2 and isinstance(rule.parts[0], list)):
        raise Unsupported("it is not written in Mesa's notation", "; a rule is `(SEARCH, REPLACEMENT)`")
    search, replacement = map(parse_pattern, rule.parts[:2])
    assert isinstance(search, Expression)
    opcode, parts = search.name, [*parts_of(search), *parts_of(replacement)]
    _check_variables(search, replacement)
    enabled, dropped = enabling_guard(rule.parts[2] if len(rule.parts) > 2 else "true")
    if enabled == "false":
        raise Unsupported("its conditions are never all true")
    conditions = {each for part in parts_of(search) if isinstance(part, Expression) for each in part.conditions}
    if any(isinstance(part, Expression) and part.name in MEDIUM_PRECISION for part in parts):
        conditions.add("~")
        dropped.append("medium precision")

    given = {part.name: part.size for part in parts if isinstance(part, Variable) and part.size}
    left, right = _in_used_bits(search, replacement)
    if as_used and (_AS_FLOAT.intersection(search.conditions) or (opcode in ("fabs", "fneg") and not rule.is_mesa_25)):
        left = evolve(search, conditions=tuple(each for each in search.conditions if each not in _AS_FLOAT))
        left, right = (Expression("fmul", (side, Constant(1.0))) for side in (left, replacement))
    else:
        dropped += sorted(_AS_FLOAT.intersection(conditions))
    left, right = expanded(left, given, is_search=True), expanded(right, given, is_search=False)
    # As in nir_search.c, a pattern that swizzles a result matches only a scalar.
    is_scalar = any(isinstance(part, Expression) and part.swizzle for part in parts_of(search))
    sides = [(component(left, at), component(right, at)) for at in range(1 if is_scalar else width_of(left))]
    writers = [_Writer(*pair, sizes, rule.is_mesa_25) for pair in sides for sizes in size_choices(*pair)]
    if not (versions := [each for writer in writers if (each := writer.version(enabled))]):
        raise Unsupported("no constant of its sizes can match")
    dropped += [each for version in versions for each in version.dropped]
    marks = sorted({MARKS[each] for each in conditions if each in MARKS})
    return TranslatedRule(opcode, versions, tuple(marks), "~" in conditions, tuple(dict.fromkeys(dropped)))


def rule_at(text: str, at: Location) -> Rule:
    """A version's text as a rule that stands where Mesa's does."""
    (rule,) = read_declarations(text, at.file)
    assert isinstance(rule, Rule)
    clauses = tuple(evolve(clause, at=at) for clause in rule.statement.clauses)
    return evolve(rule, statement=evolve(rule.statement, at=at, clauses=clauses))


def _check_variables(search: Pattern, replacement: Pattern) -> None:
    bound = {part.name for part in parts_of(search) if isinstance(part, Variable)}
    for part in parts_of(replacement):
        if isinstance(part, Variable) and part.name not in bound:
            raise Unsupported("its replacement has a variable that its pattern lacks", f": `{part.name}`")


def _in_used_bits(search: Expression, replacement: Pattern) -> tuple[Pattern, Pattern]:
    """If the rule is for results of which only the low bits are used, it is those that must agree."""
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


def float_value(bits: int, size: int) -> float:
    return float(to_doubles(size, np.array([bits], np.uint64))[0])


class _Writer:
    def __init__(self, left: Pattern, right: Pattern, sizes: Sizes, is_mesa_25: bool) -> None:
        self._left, self._right, self._sizes, self._is_mesa_25 = left, right, sizes, is_mesa_25
        self._names: dict[Pattern, str] = {}
        self._constants: set[str] = set()
        self._dropped: list[str] = []
        self._implied: list[str] = []

    def version(self, enabled: str) -> SizedRule | None:
        """None if the search pattern has a constant that cannot be there at these sizes."""
        matched, built, guards = list(parts_of(self._left)), list(parts_of(self._right)), {enabled: enabled}
        for part in matched:
            if isinstance(part, Constant) and isinstance(part.value, float):
                if _rounded(part.value, self._sizes[part]) != part.value:
                    return None
                if part.value == 0 and self._is_mesa_25:
                    self._names[part] = f"zero{len(self._names) + 1}"
                    guards[f"is_zero({self._names[part]})"] = f"{self._names[part]} == 0.0"
        self._constants |= {
            *self._names.values(),
            *(part.name for part in matched if isinstance(part, Variable) and part.is_constant),
        }
        self._names |= {part: part.name for part in self._sizes if isinstance(part, Variable)}
        if {self._names[part] for part in built if part in self._names} - {self._names.get(part) for part in matched}:
            raise Unsupported("a component of its replacement reads more than that of its pattern")
        if any(isinstance(index, Constant) and index.value >= limit for index, limit in self._indices(matched + built)):
            return None
        operations = [part for part in matched if isinstance(part, Expression)]
        guards.update(pair for part in operations for pair in self._guards_of(part))
        defined = [
            f"{self._text(at)} < {limit}" for at, limit in self._indices(matched) if not isinstance(at, Constant)
        ]
        # The folder gives zero for these, but shaders may not count on it.
        defined += [f"{self._text(part.operands[1])} != 0" for part in operations if part.name in _DIVISIONS]
        defined += self._implied
        sides = f"{self._text(self._left, set())} => {self._text(self._right)}"
        return SizedRule(
            self._left, self._right, self._sizes, self._names, sides, guards, tuple(defined), tuple(self._dropped)
        )

    def _guards_of(self, expression: Expression) -> Iterator[tuple[str, str]]:
        for condition in (each for each in expression.conditions if each not in (*PROFITABILITY, *MARKS)):
            if text := operation_guard(condition, expression.name, list(map(self._text, expression.operands))):
                yield text, f"{expression.name}({condition})"
            else:
                self._dropped.append(condition)
        for position, operand in enumerate(expression.operands):
            if isinstance(operand, Variable):
                read_as = operand_type(expression.name, position)
                for condition in (each for each in operand.conditions if each not in PROFITABILITY):
                    if guard := guard_for(condition, operand, self._sizes[operand], read_as, self._is_mesa_25):
                        self._constants |= {operand.name} if guard.needs_constant else set()
                        self._implied += [guard.implied] * (guard.implied != "true")
                        yield guard.text, f"{operand.name}({condition})"
                    else:
                        self._dropped.append(condition)

    def _indices(self, parts: Iterable[Pattern]) -> Iterator[tuple[Pattern, int]]:
        """Each with its limit: a byte or a half past the end of a value is undefined."""
        for part in parts:
            if isinstance(part, Expression) and (found := re.fullmatch(r"(?:extract|insert)_[iu](\d+)", part.name)):
                yield part.operands[1], self._sizes[part] // int(found[1])

    def _has_size(self, part: Pattern) -> bool:
        return not isinstance(part, Constant) or part in self._names

    def _text(self, part: Pattern, declared: set[str] | None = None) -> str:
        """On the left, `declared` collects the variables, so that each has its size written once."""
        size = self._sizes[part]
        if isinstance(part, Expression):
            operands = [self._text(each, declared) for each in part.operands]
            generic = [at for at, each in enumerate(definition_of(part.name).parameters) if isinstance(each.size, str)]
            if generic and not any(self._has_size(part.operands[at]) for at in generic):
                operands[generic[0]] += f"@{self._sizes[part.operands[generic[0]]]}"
            return f"{opcode_at(part, self._sizes)}({', '.join(operands)})"
        if isinstance(part, Constant) and part not in self._names:
            return _literal(part.value, size)
        name = self._names[part]
        if declared is None or name in declared:
            return name
        declared.add(name)
        return f"{'#' * (name in self._constants)}{name}@{size}"


def _rounded(value: float, size: int) -> float:
    return float_value(constant_bits(value, size), size)


def _literal(value: int | float, size: int) -> str:
    if isinstance(value, float) and math.isfinite(_rounded(value, size)):
        return repr(value)
    bits = constant_bits(value, size)
    return str(bits) if bits <= 64 else hex(bits)
