"""The bit sizes that the parts of a Mesa rule can have together: those that both Mesa and our meanings allow."""

import math
from collections.abc import Hashable, Iterable, Iterator
from itertools import product

from ...lang.inference import VALUE_SIZES
from ...lang.library import shipped_meanings
from ...lang.primitives import FLOAT_SIZES
from .patterns import UNSIZED, Expression, Pattern, Unsupported, Variable, mesa_opcode, parts_of

Sizes = dict[Pattern, int]

_MOST_CHOICES = 256


def size_choices(search: Pattern, replacement: Pattern) -> Iterator[Sizes]:
    """32 bits come first."""
    classes = _Classes()
    parts = [*parts_of(search), *parts_of(replacement)]
    for part in parts:
        classes.restrict(part, [part.size] if part.size else VALUE_SIZES)
        if isinstance(part, Variable):
            classes.merge(part, part.name.partition("_")[0])  # all components of a variable
        elif isinstance(part, Expression):
            _constrain(classes, part)
        elif isinstance(part.value, float):
            classes.restrict(part, FLOAT_SIZES)
    classes.merge(search, replacement)
    matched = {classes.find(part) for part in parts_of(search)}
    roots = list(dict.fromkeys(map(classes.find, parts)))
    possible = [sorted(classes.possible[root], key=lambda size: (size != 32, size)) for root in roots]
    # What only the replacement has, and nothing decides, is built at one size.
    possible = [sizes if root in matched else sizes[:1] for root, sizes in zip(roots, possible, strict=True)]
    count = math.prod(map(len, possible))
    if not 0 < count <= _MOST_CHOICES:
        raise Unsupported("it has too many choices of sizes" if count else "our meanings lack its sizes")
    for choice in product(*possible):
        chosen = dict(zip(roots, choice, strict=True))
        yield {part: chosen[classes.find(part)] for part in parts}


def opcode_at(expression: Expression, sizes: Sizes) -> str:
    return f"{expression.name}{sizes[expression]}" if expression.name in UNSIZED else expression.name


def _constrain(classes: "_Classes", expression: Expression) -> None:
    name, is_unsized = expression.name, expression.name in UNSIZED
    ours = shipped_meanings().definitions.get(f"{name}32" if is_unsized else name)
    if not ours or ours.kind != "op":
        raise Unsupported(f"`{name}` has no meaning here")
    theirs = mesa_opcode(name)
    if not len(expression.operands) == len(ours.parameters) == len(theirs.inputs):
        raise Unsupported(f"`{name}` has the wrong number of operands")
    parts, parameters = (*expression.operands, expression), (*ours.parameters, ours.results[0])
    slots = list(zip(parts, parameters, (*theirs.inputs, theirs.output), strict=True))
    if is_unsized:
        classes.restrict(slots.pop()[0], UNSIZED[name])
    for part, parameter, operand in slots:
        classes.restrict(part, [operand.size] if operand.size else theirs.sizes)
        if isinstance(parameter.size, int):
            classes.restrict(part, [parameter.size])
        else:
            classes.merge(part, (expression, parameter.size))
            classes.restrict(part, ours.sizes.get(parameter.size, VALUE_SIZES))


class _Classes:
    """Things that must have the same size, and the sizes that are left for each such class."""

    def __init__(self) -> None:
        self.possible: dict[Hashable, set[int]] = {}
        self._parents: dict[Hashable, Hashable] = {}

    def find(self, item: Hashable) -> Hashable:
        while item in self._parents:
            item = self._parents[item]
        self.possible.setdefault(item, set(VALUE_SIZES))
        return item

    def restrict(self, item: Hashable, sizes: Iterable[int]) -> None:
        self.possible[self.find(item)] &= set(sizes)

    def merge(self, first: Hashable, second: Hashable) -> None:
        first, second = self.find(first), self.find(second)
        if first != second:
            self._parents[second] = first
            self.restrict(first, self.possible[second])
