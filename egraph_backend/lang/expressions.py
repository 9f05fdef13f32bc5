"""Expressions as written, before sizes are known. The grammar is a subset of Python's, so `ast` parses it."""

import ast
import math
import warnings
from collections.abc import Iterator

from attrs import field, frozen

from ..support.errors import InputError, Location


@frozen
class Name:
    name: str
    at: Location = field(eq=False)


@frozen
class Number:
    value: int | float
    at: Location = field(eq=False)


@frozen
class Apply:
    """A call. Operators are calls of the primitives that they stand for."""

    name: str
    args: tuple["Expr", ...]
    at: Location = field(eq=False)


@frozen
class Sized:
    """`operand@size`"""

    operand: "Expr"
    size: "Expr"
    at: Location = field(eq=False)


@frozen
class Field:
    """`operand.name`: another result of an instruction, or a bound in a fact."""

    operand: "Expr"
    name: str
    at: Location = field(eq=False)


Expr = Name | Number | Apply | Sized | Field

_OPERATORS: dict[type[ast.AST], str] = {
    ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Mod: "%", ast.LShift: "<<", ast.RShift: ">>",
    ast.BitAnd: "&", ast.BitOr: "|", ast.BitXor: "^", ast.Invert: "~", ast.And: "and", ast.Or: "or", ast.Not: "not",
}  # fmt: skip
# comparison -> (primitive, operands swapped, result negated)
_COMPARISONS: dict[type[ast.AST], tuple[str, bool, bool]] = {
    ast.Eq: ("==", False, False), ast.NotEq: ("==", False, True), ast.Lt: ("<", False, False),
    ast.Gt: ("<", True, False), ast.LtE: ("<", True, True), ast.GtE: ("<", False, True),
}  # fmt: skip
MAX_NESTING = 150
_NAMED_NUMBERS = {"true": True, "false": False, "inf": math.inf, "nan": math.nan}


def parse_expression(text: str, start: Location) -> Expr:
    return _Converter(start).convert(_parse(text, start))


def parse_expressions(text: str, start: Location) -> tuple[Expr, ...]:
    """A list with commas between its items."""
    tree = _parse(text, start)
    return tuple(map(_Converter(start).convert, tree.elts if isinstance(tree, ast.Tuple) else [tree]))


def walk(expr: Expr) -> Iterator[Expr]:
    yield expr
    if isinstance(expr, Apply):
        for arg in expr.args:
            yield from walk(arg)
    elif isinstance(expr, Sized | Field):
        yield from walk(expr.operand)


def _parse(text: str, start: Location) -> ast.expr:
    if not text.strip():
        raise InputError("an expression is missing here", start)
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(f"({text.rstrip()})", mode="eval").body
    except SyntaxError as error:
        cause = error.msg.partition(" on line")[0].partition("; use sys.")[0]
        raise InputError(cause, _locate(start, error.lineno or 1, (error.offset or 1) - 1)) from None
    except (ValueError, RecursionError, MemoryError):
        raise InputError("this expression is too long, or is not text", start) from None


def _locate(start: Location, line: int, offset: int) -> Location:
    column = (start.column or 1) + max(offset - 1, 0) if line == 1 else offset + 1  # line 1 has our "(" in front
    return Location(start.file, (start.line or 1) + line - 1, column)


@frozen
class _Converter:
    start: Location

    def convert(self, node: ast.expr, depth: int = 0) -> Expr:
        at = _locate(self.start, node.lineno, node.col_offset)
        if depth > MAX_NESTING:
            raise InputError(f"expressions may nest at most {MAX_NESTING} deep", at)

        def each(*nodes: ast.expr) -> tuple[Expr, ...]:
            return tuple([self.convert(child, depth + 1) for child in nodes])

        match node:
            case ast.Name(id=name):
                return Number(_NAMED_NUMBERS[name], at) if name in _NAMED_NUMBERS else Name(name, at)
            case ast.Constant(value=int(value) | float(value)):
                return Number(value, at)
            case ast.Call(func=ast.Name(id=name), keywords=[]):
                return Apply(name, each(*node.args), at)
            case ast.Call(func=ast.Attribute(value=ast.Name(id=name), attr=variant), keywords=[]):
                return Apply(f"{name}.{variant}", each(*node.args), at)
            case ast.Attribute():
                return Field(each(node.value)[0], node.attr, at)
            case ast.BinOp(op=ast.MatMult()):
                operand, size = each(node.left, node.right)
                return Sized(operand, size, at)
            case ast.BinOp() if type(node.op) in _OPERATORS:
                return Apply(_OPERATORS[type(node.op)], each(node.left, node.right), at)
            case ast.UnaryOp(op=ast.USub()):
                (operand,) = each(node.operand)
                if isinstance(operand, Number):
                    return Number(-operand.value, at)
                return Apply("-", (Number(0, at), operand), at)
            case ast.UnaryOp() if type(node.op) in _OPERATORS:
                return Apply(_OPERATORS[type(node.op)], each(node.operand), at)
            case ast.BoolOp():
                return _chain(_OPERATORS[type(node.op)], each(*node.values), at)
            case ast.Compare() if all(type(op) in _COMPARISONS for op in node.ops):
                sides = each(node.left, *node.comparators)
                return _chain("and", tuple(_compare(op, *sides[i : i + 2], at=at) for i, op in enumerate(node.ops)), at)
            case ast.Subscript(slice=ast.Slice(lower=ast.expr() as high, upper=ast.expr() as low, step=None)):
                return Apply("slice", each(node.value, high, low), at)
            case ast.Subscript(slice=bit) if not isinstance(bit, ast.Slice):
                return Apply("slice", each(node.value, bit, bit), at)
        raise InputError("expected a name, a number, a call or an operator", at)


def _chain(operator: str, operands: tuple[Expr, ...], at: Location) -> Expr:
    if len(operands) == 1:
        return operands[0]
    middle = len(operands) // 2
    return Apply(operator, (_chain(operator, operands[:middle], at), _chain(operator, operands[middle:], at)), at)


def _compare(op: ast.cmpop, *sides: Expr, at: Location) -> Expr:
    primitive, swapped, negated = _COMPARISONS[type(op)]
    test = Apply(primitive, sides[::-1] if swapped else sides, at)
    return Apply("not", (test,), at) if negated else test
