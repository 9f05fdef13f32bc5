"""The matches of selection rules on each e-class, each with its tile: the rule's machine side."""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ...saturate.actions import Action, Binding, Tile
from ...saturate.saturation import Saturated
from ...translate.uses import Place


class Match(NamedTuple):
    tile: Tile | int  # a class, if another value may stand in
    rule: str
    binding: Binding


class Matches:
    def __init__(self, saturated: Saturated, leaves: Mapping[int, Place], aliases: Mapping[int, int]) -> None:
        self.graph = saturated.graph
        self.leaves: dict[int, list[tuple[int, Place]]] = {}
        for leaf, place in leaves.items():
            self.leaves.setdefault(self.graph.find(leaf), []).append((leaf, place))
        self._aliases = {self.graph.find(leaf): self.graph.find(term) for leaf, term in aliases.items()}
        self._saturated = saturated
        self._matches: dict[int, list[Match]] = {}
        self._copies: dict[int, list[Match]] = {}
        self._scalar: dict[int, bool] = {}
        for value in sorted(saturated.candidates):  # operands first, which keeps the recursion shallow
            if self.graph.uniform[value]:
                self.is_scalar(value)
        self.shared: set[Tile] = set()  # the instructions whose second result some match uses
        for value, candidates in saturated.candidates.items():
            if any(action.has_second_result for actions, _ in candidates for action in actions):
                for match in self.of(value):
                    self.shared.update(_with_second_results(match.tile))

    def of(self, value: int) -> list[Match]:
        if value not in self._matches:
            found: dict[Tile | int, Match] = {}
            if self.graph.value_of(value) is None:
                if (alias := self._aliases.get(value)) is not None:
                    found[alias] = Match(alias, "", ())
                for actions, binding in self._saturated.candidates.get(value, ()):
                    for action in actions:
                        if (match := self._match(action, binding)) and match.tile != value:
                            found.setdefault(match.tile, match)
            self._matches[value] = list(found.values())
        return self._matches[value]

    def copies(self, value: int) -> list[Match]:
        """The matches that copy the value from another place."""
        if value not in self._copies:
            is_constant = self.graph.value_of(value) is not None  # no query has checked that for these rules
            actions = self._saturated.book.copies(self.graph.sizes[value])
            actions = [action for action in actions if is_constant or not action.instance.constants]
            self._copies[value] = [match for action in actions if (match := self._match(action, (value, value)))]
        return self._copies[value]

    def is_scalar(self, tile: Tile | int) -> bool:
        """Whether the scalar unit can compute it alone. Then it is not worth computing in VGPRs for its own sake."""
        if not isinstance(tile, int):
            traits = tile.function.definition.traits if tile.function else {}
            is_vector = tile.op == "modifier" or ("valu" in traits and "pseudo_scalar" not in traits)
            return not is_vector and all(self.is_scalar(arg) for arg in tile.args)
        if tile not in self._scalar:
            self._scalar[tile] = False
            self._scalar[tile] = self.graph.uniform[tile] and (
                self.graph.value_of(tile) is not None
                or any(place is not Place.VGPR for _, place in self.leaves.get(tile, ()))
                or any(self.is_scalar(match.tile) for match in self.of(tile))
            )
        return self._scalar[tile]

    def is_in_a_leaf(self, tile: Tile | int) -> bool:
        """Whether it lies in registers that no chosen instruction writes, and so cannot be computed into others."""
        if not isinstance(tile, int):
            return tile.op == "slice" and self.is_in_a_leaf(tile.args[0])
        views = (match.tile for match in self.of(tile) if not isinstance(match.tile, int) and match.tile.op == "slice")
        return tile in self.leaves or any(view.args[0] in self.leaves for view in views)

    def ready(self, tile: Tile | int) -> int:
        if isinstance(tile, int):
            return self.graph.ready[tile]
        return max([self.ready(arg) for arg in tile.args], default=0)

    def _match(self, action: Action, binding: Binding) -> Match | None:
        graph = self.graph
        if not action.allows(graph, binding) or (action.freedoms and not self._saturated.grants(action, binding)):
            return None
        tile = action.build(graph, binding)
        # A class can hold a term over leaves that come later than some of its uses, or in another branch:
        # x = (x + y) - y.
        ready = graph.ready[binding[0]]
        if graph.ready_with(binding) != ready and graph.ready_with([binding[0], *_classes(tile)]) != ready:
            return None
        return Match(tile, action.name, binding)


def all_results(tile: Tile) -> Tile:
    """The instruction itself, the same whichever of its results is meant and whichever way its operands commute."""
    assert tile.function
    args = tile.args
    if "commutative" in tile.definition.traits:  # classes first, in order
        args = (*sorted(args[:2], key=lambda arg: arg if isinstance(arg, int) else math.inf), *args[2:])
    return Tile(tile.op, tile.function.result_sizes[0], args, 0, tile.function)


def _with_second_results(tile: Tile | int) -> Iterator[Tile]:
    if not isinstance(tile, int):
        if tile.function and tile.data:
            yield all_results(tile)
        for arg in tile.args:
            yield from _with_second_results(arg)


def _classes(tile: Tile | int) -> list[int]:
    return [tile] if isinstance(tile, int) else [each for arg in tile.args for each in _classes(arg)]
