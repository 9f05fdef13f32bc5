"""What a file declares: definitions (what an operation means) and rules (what may replace what)."""

import re
from collections.abc import Mapping
from functools import cached_property, lru_cache
from pathlib import Path

from attrs import field, frozen

from ..support.errors import InputError, Location, suggestion
from .expressions import Apply, Expr, Field, Name, Number, parse_expression, parse_expressions
from .families import members
from .statements import CONSTANT_MARK, RULE_KINDS, Clause, Statement, read_statements

# What an inexact rule may assume. docs/proofs.md says what each means in a proof, and when a shader grants it.
FREEDOMS = ("no_nan", "no_inf", "no_signed_zero", "any_denormal", "real_arithmetic")
# Guards on what kind of value a variable stands for, not on its bits.
KINDS = ("const", "uniform", "divergent")
# Guards on whether a rule is worth applying, with their number of operands. A proof does not rely on them.
HINTS = {"variable": 1, "deeper": 2, "related": 2, "computed": 1}

_SIGNATURE = re.compile(r"([\w.]+)\s*\(([^()]*)\)\s*(?:->\s*(?:(\w+)|\(([^()]*)\)))?\s*")
_CALL = re.compile(r"([\w.]+)\s*\(")
_RULE_HEAD = re.compile(r"([\w.-]+)\s*:")
_KINDS = {"range": "fact", "explore": "rule"}
_CLAUSES = {"fact": ("let",), "range": ("let", "if"), "simplify": ("=>", "let", "if", "have")}
_UNNUMBERED_TYPES = {"mask": 1, "scc": 1, "mix": 32, "pk_b16": 32, "pk_f16": 32}


@frozen
class Parameter:
    name: str
    type: str  # a size ("32"), a size variable ("N"), or an operand type ("f16", "mask")
    size: int | str  # the size in bits, or the size variable


@frozen(eq=False)
class Body:
    lets: tuple[tuple[str, Expr], ...]
    result: Expr | None  # the first result; the others are the lets that bear their names
    undefined: tuple[Expr, ...]


@frozen(eq=False, slots=False)
class Definition:
    kind: str
    name: str
    parameters: tuple[Parameter, ...]
    results: tuple[Parameter, ...]
    statement: Statement = field(repr=False)

    @cached_property
    def traits(self) -> Mapping[str, tuple[str | int, ...]]:
        """The `is` clauses: `is valu, mirror(v_subrev_u32)` gives {"valu": (), "mirror": ("v_subrev_u32",)}."""
        items = (item for clause in _clauses(self.statement, "is") for item in _parse_list(clause))
        return dict(_trait(item) for item in items)

    @cached_property
    def sizes(self) -> Mapping[str, tuple[int, ...]]:
        """The sizes that each size variable may take; one that is not listed may take any."""
        loops = _clauses(self.statement, "for")
        return {loop.name: tuple(int(_atom(size)) for size in _parse_list(loop)) for loop in loops}

    @cached_property
    def body(self) -> Body:
        results = [_parse(clause) for clause in _clauses(self.statement, "=")]
        undefined = tuple(_parse(clause) for clause in _clauses(self.statement, "undefined"))
        return Body(_lets(self.statement), results[0] if results else None, undefined)


@frozen(eq=False, slots=False)
class Rule:
    """A `rule`, a `lower` (a rule that no budget holds back), a `spelling`, a `simplify` or a `fact`."""

    kind: str
    name: str
    statement: Statement = field(repr=False)

    @property
    def at(self) -> Location:
        return self.statement.at

    @property
    def is_range(self) -> bool:
        """Whether it is a fact about floats."""
        return self.statement.kind == "range"

    @property
    def is_exploring(self) -> bool:
        """Whether it seldom pays, and so is for small graphs and the highest level."""
        return self.statement.kind == "explore"

    @property
    def family(self) -> str:
        return Path(self.at.file).stem

    @cached_property
    def left(self) -> Expr:
        head = self.statement.clauses[0]
        label = head.text.index(":") + 1
        return _parse(Clause("", "", " " * label + head.text[label:], head.at))

    @property
    def called_on_left(self) -> list[str]:
        """The names, from the text alone: parsing every rule would slow down start-up."""
        return _CALL.findall(self.statement.clauses[0].text.partition(":")[2])

    @cached_property
    def right(self) -> Expr:
        return _parse(_clauses(self.statement, "=>")[0])

    @cached_property
    def lets(self) -> tuple[tuple[str, Expr], ...]:
        return _lets(self.statement)

    @cached_property
    def guards(self) -> tuple[Expr, ...]:
        """Every `if`, split at its top-level `and`s. `#k` in the pattern stands for the guard `const(k)`."""
        marked = dict.fromkeys(re.findall(rf"{CONSTANT_MARK}(\w+)", self.statement.clauses[0].text))
        guards: list[Expr] = [Apply("const", (Name(name, self.at),), self.at) for name in marked]
        for clause in _clauses(self.statement, "if"):
            guards += _conjuncts(_parse(clause))
        return tuple(guards)

    @cached_property
    def steps(self) -> tuple[Expr, ...]:
        """The `have` clauses: conditions for the prover to establish on its way."""
        return tuple(map(_parse, _clauses(self.statement, "have")))

    @cached_property
    def freedoms(self) -> frozenset[str]:
        items = [item for clause in _clauses(self.statement, "assuming") for item in _parse_list(clause)]
        for item in items:
            if _atom(item) not in FREEDOMS:
                cause = f"a rule may assume {', '.join(FREEDOMS)}, but not `{_atom(item)}`"
                raise InputError(cause + suggestion(str(_atom(item)), FREEDOMS), item.at)
        return frozenset(str(_atom(item)) for item in items)


def read_declarations(text: str, file: str) -> list[Definition | Rule]:
    """Expressions are parsed on first use: most of a library is not needed by a given shader."""
    declared: list[Definition | Rule] = []
    for statement in read_statements(text, file):
        declared += map(_rule, members(statement)) if statement.kind in RULE_KINDS else [_definition(statement)]
    return declared


def _rule(statement: Statement) -> Rule:
    head = _RULE_HEAD.match(statement.clauses[0].text)
    is_fact = statement.kind in ("fact", "range")
    if not head or len(_clauses(statement, "=>")) != (0 if is_fact else 1):
        form = "OPERATION" if is_fact else "LEFT => RIGHT"
        raise InputError(f"expected `{statement.kind} NAME: {form}`", statement.at)
    _allow_only(statement, _CLAUSES.get(statement.kind, ("=>", "let", "if", "assuming", "have")))
    return Rule(_KINDS.get(statement.kind, statement.kind), head[1], statement)


def _definition(statement: Statement) -> Definition:
    head = _SIGNATURE.fullmatch(statement.clauses[0].text)
    if not head:
        raise InputError(f"expected `{statement.kind} NAME(a: TYPE, ...) -> TYPE`", statement.at)
    _allow_only(statement, ("=", "let", "for", "is", "undefined"))
    name, parameters, result, results = head.groups()
    results = f"result: {result}" if result else results or ""
    return Definition(
        statement.kind, name, _parameters(parameters, statement.at), _parameters(results, statement.at), statement
    )


def _parameters(text: str, at: Location) -> tuple[Parameter, ...]:
    parameters = []
    for item in filter(str.strip, text.split(",")):
        if not (parameter := _parameter(item)):
            raise InputError(f"expected `NAME: TYPE`, such as `a: 32`, `a: N` or `a: f16`, not `{item.strip()}`", at)
        parameters.append(parameter)
    return tuple(parameters)


@lru_cache(maxsize=1024)
def _parameter(text: str) -> Parameter | None:
    name, _, kind = (part.strip() for part in text.partition(":"))
    numbered = re.fullmatch(r"[a-z]*([1-9][0-9]{0,2})", kind)
    size = _UNNUMBERED_TYPES.get(kind) or (int(numbered[1]) if numbered else kind)
    return Parameter(name, kind, size) if name.isidentifier() and (isinstance(size, int) or size.isupper()) else None


def _allow_only(statement: Statement, keywords: tuple[str, ...]) -> None:
    for clause in statement.clauses[1:]:
        if clause.keyword not in keywords:
            raise InputError(f"`{clause.keyword}` has no place in a `{statement.kind}`", clause.at)


def _clauses(statement: Statement, keyword: str) -> list[Clause]:
    return [clause for clause in statement.clauses if clause.keyword == keyword]


def _lets(statement: Statement) -> tuple[tuple[str, Expr], ...]:
    return tuple((clause.name, _parse(clause)) for clause in _clauses(statement, "let"))


def _parse(clause: Clause) -> Expr:
    return parse_expression(clause.text.replace(CONSTANT_MARK, " "), clause.at)


def _parse_list(clause: Clause) -> tuple[Expr, ...]:
    return parse_expressions(clause.text, clause.at)


def _conjuncts(expr: Expr) -> list[Expr]:
    if isinstance(expr, Apply) and expr.name == "and":
        return [part for arg in expr.args for part in _conjuncts(arg)]
    return [expr]


def _trait(item: Expr) -> tuple[str, tuple[str | int, ...]]:
    if isinstance(item, Apply):
        return item.name, tuple(map(_atom, item.args))
    return str(_atom(item)), ()


def _atom(expr: Expr) -> str | int:
    if isinstance(expr, Name):
        return expr.name
    if isinstance(expr, Field):  # a name with a dot, such as `v_sub_u32.clamp`
        return f"{_atom(expr.operand)}.{expr.name}"
    if isinstance(expr, Number) and isinstance(expr.value, int):
        return expr.value
    raise InputError("expected a name or an integer", expr.at)
