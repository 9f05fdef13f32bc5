"""Which names each place is sure to hold, at one point of a program."""

from collections.abc import Iterable

from ....machine.locations import M0
from .places import Name, Place

Holdings = dict[Place, frozenset[Name]]

_UNDEFINED: Place = ("undefined", 0)
NOTHING: frozenset[Name] = frozenset()


class State:
    """Places with the same content share one set of names."""

    def __init__(self, entry: Iterable[Holdings]) -> None:
        self.at: dict[Place, set[Name]] = {}
        self._sets_with: dict[Name, list[set[Name]]] = {}
        for holdings in entry:
            for place, names in holdings.items():
                for name in names:
                    self._add(name, self.content(place))

    def content(self, place: Place) -> set[Name]:
        if place not in self.at:
            self.at[place] = set()
            if place[0] == "constant" or (place[0] == "s" and place[1] >= 4 * M0):
                self._add(place[1] if place[0] == "constant" else place, self.at[place])
        return self.at[place]

    def holds(self, place: Place, name: Name) -> bool:
        return name in self.content(place) or name in self.content(_UNDEFINED)

    def write(self, place: Place, name: Name) -> None:
        self.forget(name)
        self.at[place] = set()
        self._add(name, self.at[place])

    def undefine(self, name: Name) -> None:
        self.forget(name)
        self._add(name, self.content(_UNDEFINED))

    def forget(self, name: Name) -> None:
        for names in self._sets_with.pop(name, ()):
            names.discard(name)

    def spoil(self, places: Iterable[Place]) -> None:
        for place in places:
            self.at.pop(place, None)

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

    def move(self, pairs: Iterable[tuple[Place, Place]], spoiled: Iterable[Place] = ()) -> None:
        moved = {target: self.content(source) for target, source in pairs}
        self.spoil(spoiled)
        self.at.update(moved)

    def _add(self, name: Name, names: set[Name]) -> None:
        if name not in names:
            names.add(name)
            self._sets_with.setdefault(name, []).append(names)


def meet(first: Holdings, second: Holdings) -> Holdings:
    undefined = first.get(_UNDEFINED, NOTHING), second.get(_UNDEFINED, NOTHING)
    met = {}
    for place in first.keys() | second.keys():
        one, other = first.get(place, NOTHING), second.get(place, NOTHING)
        if names := one & other | one & undefined[1] | other & undefined[0]:
            met[place] = names
    return met
