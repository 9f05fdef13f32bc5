"""The bit sizes that the parts of a Mesa rule can have together."""

import math
from collections.abc import Hashable, Iterable, Iterator
from itertools import product

from ..lang.inference import VALUE_SIZES
from ..lang.primitives import FLOAT_SIZES
from .opcodes import UNSIZED, Unsupported, definition_of
from .patterns import Expression, Pattern, Variable, parts_of

Sizes = dict[Pattern, int]

_MOST_CHOICES = 256
_NARROWER_IN_MESA = ("ifind_msb", "ifind_msb_rev")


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
        raise Unsupported("it has too many choices of sizes" if count else "no bit sizes suit all of its opcodes")
    for choice in product(*possible):
        chosen = dict(zip(roots, choice, strict=True))
        yield {part: chosen[classes.find(part)] for part in parts}


def opcode_at(expression: Expression, sizes: Sizes) -> str:
    return f"{expression.name}{sizes[expression]}" if expression.name in UNSIZED else expression.name


def _constrain(classes: "_Classes", expression: Expression) -> None:
    name, ours = expression.name, definition_of(expression.name)
    if len(expression.operands) != len(ours.parameters):
        raise Unsupported(f"`{name}` has the wrong number of operands", f"; it takes {len(ours.parameters)}")
    slots = list(zip((*expression.operands, expression), (*ours.parameters, ours.results[0]), strict=True))
    if name in UNSIZED:
        classes.restrict(slots.pop()[0], UNSIZED[name])
    if name in _NARROWER_IN_MESA:
        classes.restrict(expression.operands[0], [32])
    for part, parameter in slots:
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
