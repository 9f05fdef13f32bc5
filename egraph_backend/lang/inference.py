"""Finds the sizes that the variables of a rule or an expression can take."""

import math
from collections.abc import Iterator, Sequence
from itertools import product

from attrs import define, field

from ..support.errors import InputError, Location
from .declarations import HINTS, KINDS
from .expressions import Apply, Expr, Field, Name, Number, Sized
from .meanings import WORD, Meanings, SizeError, size_key
from .primitives import FLOAT_SIZES, PRIMITIVES, UNDETERMINED

VALUE_SIZES = (1, 8, 16, 32, 64)
_MAX_CHOICES = 1024
_ANY = frozenset(range(1, 65))
_SIZELESS = ("bits", *KINDS, *HINTS)


@define(eq=False)
class _Size:
    """A size that is not known yet: a union-find node, with the sizes still possible at its root."""

    possible: frozenset[int] = _ANY
    parent: "_Size | None" = None

    def root(self) -> "_Size":
        size = self
        while size.parent:
            size = size.parent
        return size


@define
class SizeInference:
    meanings: Meanings
    variables: dict[str, _Size] = field(factory=dict)
    conversions: dict[str, _Size] = field(factory=dict)  # the results of those without a size, such as `b2f`
    _lets: dict[str, _Size] = field(factory=dict)

    def declare(self, name: str) -> None:
        self.variables.setdefault(name, _Size(frozenset(VALUE_SIZES)))

    def let(self, name: str, expr: Expr) -> None:
        self._lets[name] = self.visit(expr)

    def same_size(self, left: Expr, right: Expr) -> None:
        self._merge(self.visit(left), self.visit(right), right.at)

    def choices(self, at: Location) -> Iterator[dict[str, int]]:
        roots = list(dict.fromkeys(size.root() for size in self.variables.values()))
        if math.prod(len(root.possible) for root in roots) > _MAX_CHOICES:
            raise InputError(f"a rule may have {_MAX_CHOICES} choices of sizes at most; fix some, as in `a@32`", at)
        for sizes in product(*(sorted(root.possible) for root in roots)):
            chosen = dict(zip(roots, sizes, strict=True))
            yield {name: chosen[size.root()] for name, size in self.variables.items()}

    def preferred(self) -> dict[str, int]:
        """32 bits wherever there is a choice."""
        possible = {name: size.root().possible for name, size in self.variables.items()}
        return {name: 32 if 32 in sizes else max(sizes) for name, sizes in possible.items()}

    def visit(self, expr: Expr) -> _Size:
        match expr:
            case Number(value=float()):
                return _Size(frozenset(FLOAT_SIZES))
            case Name():
                return self._lets.get(expr.name) or self.variables.get(expr.name) or _Size()
            case Sized(size=Number(value=int(size))):
                return self._merge(_Size(frozenset([size])), self.visit(expr.operand), expr.at)
            case Sized() | Field():
                self.visit(expr.operand)
            case Apply() if expr.name not in _SIZELESS:
                return self._visit_call(expr)
        return _Size()

    def _visit_call(self, expr: Apply) -> _Size:
        named: dict[str, _Size] = {}
        operands: Sequence[int | str]
        is_conversion = False
        if expr.name in ("and", "or", "not"):
            operands, result = (1, 1), "RESULT"
        elif expr.name in ("select", "concat"):  # a select on a setting may have sides of different sizes
            operands, result = (), "RESULT"
        elif expr.name == WORD and not self.meanings.library.find(WORD, expr.at):
            operands, result = (), "32"
        elif primitive := PRIMITIVES.get(expr.name) or UNDETERMINED.get(expr.name):
            operands, result = primitive.operands, str(primitive.result)
        else:
            definition = self.meanings.definition(expr.name, expr.at)
            named = {name: _Size(frozenset(sizes)) for name, sizes in definition.sizes.items()}
            operands = [parameter.size for parameter in definition.parameters]
            result = str(definition.results[0].size) if definition.results else "RESULT"
            is_conversion = "conversion" in definition.traits

        def size_of(size: int | str) -> _Size:
            return _Size(frozenset([int(size)])) if str(size).isdigit() else named.setdefault(str(size), _Size())

        for position, arg in enumerate(expr.args):
            found = self.visit(arg)
            if position < len(operands):
                self._merge(size_of(operands[position]), found, arg.at)
        if is_conversion:
            return self._merge(self.conversions.setdefault(size_key(expr), size_of(result)), size_of(result), expr.at)
        return size_of(result)

    def _merge(self, expected: _Size, found: _Size, at: Location) -> _Size:
        expected, found = expected.root(), found.root()
        if expected is not found:
            if not expected.possible & found.possible:
                raise SizeError(f"expected {_listed(expected)} bits here, not {_listed(found)}", at)
            expected.possible &= found.possible
            found.parent = expected
        return expected


def _listed(size: _Size) -> str:
    return "1 to 64" if size.possible == _ANY else " or ".join(map(str, sorted(size.possible)))
