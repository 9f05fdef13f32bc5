"""Which names each cell is sure to hold, at one point of a program."""

from collections.abc import Iterable

from ....machine.locations import TTMP
from .cells import Cell, Name

Contents = dict[Cell, frozenset[Name]]

_UNDEFINED: Cell = ("undefined", 0)
NOTHING: frozenset[Name] = frozenset()


class CheckerState:
    """Places with the same content share one set of names."""

    def __init__(self, entry: Iterable[Contents]) -> None:
        self.at: dict[Cell, set[Name]] = {}
        self._sets_with: dict[Name, list[set[Name]]] = {}
        for contents in entry:
            for cell, names in contents.items():
                for name in names:
                    self._add(name, self.content(cell))

    def content(self, cell: Cell) -> set[Name]:
        if cell not in self.at:
            self.at[cell] = set()
            if cell[0] == "constant" or (cell[0] == "s" and cell[1] >= 4 * TTMP.start):
                self._add(cell[1] if cell[0] == "constant" else cell, self.at[cell])
        return self.at[cell]

    def holds(self, cell: Cell, name: Name) -> bool:
        return name in self.content(cell) or name in self.content(_UNDEFINED)

    def write(self, cell: Cell, name: Name) -> None:
        self.forget(name)
        self.at[cell] = set()
        self._add(name, self.at[cell])

    def undefine(self, name: Name) -> None:
        self.forget(name)
        self._add(name, self.content(_UNDEFINED))

    def forget(self, name: Name) -> None:
        for names in self._sets_with.pop(name, ()):
            names.discard(name)

    def clobber(self, cells: Iterable[Cell]) -> None:
        for cell in cells:
            self.at.pop(cell, None)

    def rename(self, pairs: list[tuple[Name, Name]]) -> None:
        for _, source in pairs:
            if isinstance(source, int):
                self.content(("constant", source))
            elif isinstance(source, tuple) and source[0] == "s" and source not in self._sets_with:
                self.content(source)
        found = [(target, list(self._sets_with.get(source, ()))) for target, source in pairs]
        for target, _ in found:
            self.forget(target)
        for target, sets in found:
            for names in sets:
                self._add(target, names)

    def move(self, pairs: Iterable[tuple[Cell, Cell]], clobbered: Iterable[Cell] = ()) -> None:
        moved = {target: self.content(source) for target, source in pairs}
        self.clobber(clobbered)
        self.at.update(moved)

    def _add(self, name: Name, names: set[Name]) -> None:
        if name not in names:
            names.add(name)
            self._sets_with.setdefault(name, []).append(names)


def meet(first: Contents, second: Contents) -> Contents:
    undefined = first.get(_UNDEFINED, NOTHING), second.get(_UNDEFINED, NOTHING)
    met = {}
    for cell in first.keys() | second.keys():
        one, other = first.get(cell, NOTHING), second.get(cell, NOTHING)
        if names := one & other | one & undefined[1] | other & undefined[0]:
            met[cell] = names
    return met
