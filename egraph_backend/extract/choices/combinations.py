"""Which readings of its operands an instruction can take together."""

from collections.abc import Hashable, Iterator, Sequence
from itertools import product
from typing import NamedTuple

from ...machine.instruction import Extend
from ...machine.locations import Const
from ...machine.specs import Spec
from .operand_forms import PLAIN, Reading
from .shapes import Finish, Priced, Shapes


class Menu(NamedTuple):
    """The readings of one operand. Menus with one outline differ only in which values they read."""

    readings: Sequence[Reading]
    sources: tuple[Hashable, ...]  # each once
    outline: int


class Combination(NamedTuple):
    picks: tuple[int, ...]  # an index into each menu
    priced: Priced


class Combinations:
    """Remembers the answers for one machine, by outline: few of them are new after the first shader."""

    def __init__(self, shapes: Shapes) -> None:
        self.shapes = shapes
        self._outlines: dict[Hashable, int] = {}
        self._known: dict[Hashable, list[Combination]] = {}

    def menu(self, readings: Sequence[Reading], kind: str, in_move: bool) -> Menu:
        sources: dict[Hashable, int] = {}
        outline = tuple(
            [
                (
                    sources.setdefault(each.source, len(sources)),
                    each.place or self.shapes.constant_key(each.source, kind, in_move),
                    each[2:],
                )
                for each in readings
            ]
        )
        return Menu(readings, tuple(sources), self._outlines.setdefault(outline, len(self._outlines)))

    def fitting(self, spec: Spec, finish: Finish, menus: Sequence[Menu]) -> list[Combination]:
        """All that some encoding accepts, except those that fall back on a register for no need."""
        seen: dict[Hashable, int] = {}
        repeats = [seen.setdefault(source, len(seen)) for menu in menus for source in menu.sources]
        key = spec, finish, *[menu.outline for menu in menus], *repeats
        found = self._known.get(key)
        if found is None:
            found = self._known[key] = list(self._search(spec, finish, menus))
        return found

    def _search(self, spec: Spec, finish: Finish, menus: Sequence[Menu]) -> Iterator[Combination]:
        assert spec.definition
        kinds = [parameter.type for parameter in spec.definition.parameters]
        # Without a half to read, the plain instruction is as good.
        needs_half = "mix" in kinds and spec.definition.results[0].type == "f32"
        candidates = [
            (picks, [menu.readings[pick] for menu, pick in zip(menus, picks, strict=True)])
            for picks in product(*(range(len(menu.readings)) for menu in menus))
        ]
        accepted: list[Sequence[Reading]] = []
        for picks, readings in sorted(candidates, key=lambda pair: sum(each.is_fallback for each in pair[1])):
            if needs_half and not any(each.modifiers.extend is Extend.FLOAT for each in readings):
                continue
            if any(_is_better(other, readings) for other in accepted):
                continue
            if shape := self.shapes.of(spec, kinds, finish, readings):
                accepted.append(readings)
                yield Combination(picks, ((shape, 1),))


def _is_better(first: Sequence[Reading], second: Sequence[Reading]) -> bool:
    """Whether `second` is `first` with some operands moved to the registers that they fall back on."""
    return all(
        one == other or (other.is_fallback and not one.is_fallback and _same_value(one, other))
        for one, other in zip(first, second, strict=True)
    )


def _same_value(first: Reading, second: Reading) -> bool:
    if isinstance(first.source, Const):
        return first.modifiers == second.modifiers == PLAIN
    return (first.source, *first[2:5]) == (second.source, *second[2:5])
