"""The ways to compute each class: the machine sides of the rules that matched it."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ...saturate.actions import Action, Binding, Recipe
from ...saturate.saturation import Saturated
from ...translate.uses import Place


class Way(NamedTuple):
    recipe: Recipe | int  # a class, if another value may stand in
    rule: str
    binding: Binding


class Recipes:
    def __init__(self, saturated: Saturated, leaves: Mapping[int, Place], aliases: Mapping[int, int]) -> None:
        self.graph = saturated.graph
        self.leaves: dict[int, list[tuple[int, Place]]] = {}
        for leaf, place in leaves.items():
            self.leaves.setdefault(self.graph.find(leaf), []).append((leaf, place))
        self._aliases = {self.graph.find(leaf): self.graph.find(term) for leaf, term in aliases.items()}
        self._saturated = saturated
        self._ways: dict[int, list[Way]] = {}
        self._scalar: dict[int, bool] = {}
        for value in sorted(saturated.candidates):  # operands first, which keeps the recursion shallow
            if self.graph.uniform[value]:
                self.is_scalar(value)
        self.shared: set[Recipe] = set()  # the instructions of which some way uses a second result
        for value, candidates in saturated.candidates.items():
            if any(action.has_second_result for actions, _ in candidates for action in actions):
                for way in self.ways(value):
                    self.shared.update(_with_second_results(way.recipe))

    def ways(self, value: int) -> list[Way]:
        if value not in self._ways:
            found: dict[Recipe | int, Way] = {}
            if self.graph.value_of(value) is None:
                if (alias := self._aliases.get(value)) is not None:
                    found[alias] = Way(alias, "", ())
                for actions, binding in self._saturated.candidates.get(value, ()):
                    for action in actions:
                        if (way := self._way(action, binding)) and way.recipe != value:
                            found.setdefault(way.recipe, way)
            self._ways[value] = list(found.values())
        return self._ways[value]

    def copies(self, value: int) -> list[Way]:
        """From the same value in another place."""
        is_constant = self.graph.value_of(value) is not None  # no query has checked that for these rules
        actions = self._saturated.book.copies(self.graph.sizes[value])
        actions = [action for action in actions if is_constant or not action.instance.constants]
        return [way for action in actions if (way := self._way(action, (value, value)))]

    def is_scalar(self, recipe: Recipe | int) -> bool:
        """Whether the scalar unit can compute it alone. Then it is not worth computing in VGPRs for its own sake."""
        if not isinstance(recipe, int):
            is_vector = recipe.op == "modifier" or (recipe.function and "valu" in recipe.function.definition.traits)
            return not is_vector and all(self.is_scalar(arg) for arg in recipe.args)
        if recipe not in self._scalar:
            self._scalar[recipe] = False
            self._scalar[recipe] = self.graph.uniform[recipe] and (
                self.graph.value_of(recipe) is not None
                or any(place is not Place.VGPR for _, place in self.leaves.get(recipe, ()))
                or any(self.is_scalar(way.recipe) for way in self.ways(recipe))
            )
        return self._scalar[recipe]

    def is_in_a_leaf(self, recipe: Recipe | int) -> bool:
        """Whether it lies in registers that no chosen instruction writes, and so cannot be computed into others."""
        if not isinstance(recipe, int):
            return recipe.op == "slice" and self.is_in_a_leaf(recipe.args[0])
        views = (
            way.recipe for way in self.ways(recipe) if not isinstance(way.recipe, int) and way.recipe.op == "slice"
        )
        return recipe in self.leaves or any(view.args[0] in self.leaves for view in views)

    def ready(self, recipe: Recipe | int) -> int:
        if isinstance(recipe, int):
            return self.graph.ready[recipe]
        return max([self.ready(arg) for arg in recipe.args], default=0)

    def _way(self, action: Action, binding: Binding) -> Way | None:
        graph = self.graph
        if not action.allows(graph, binding):
            return None
        if action.is_inexact and not self._saturated.precise.isdisjoint(action.float_classes(binding)):
            return None
        recipe = action.build(graph, binding)
        # A class can hold a term over leaves that come later than some of its uses, or in another branch:
        # x = (x + y) - y.
        ready = graph.ready[binding[0]]
        if graph.ready_with(binding) != ready and graph.ready_with([binding[0], *_classes(recipe)]) != ready:
            return None
        return Way(recipe, action.name, binding)


def all_results(recipe: Recipe) -> Recipe:
    """The instruction itself, the same whichever of its results is meant and whichever way its operands commute."""
    assert recipe.function
    args = recipe.args
    if "commutative" in recipe.function.definition.traits and _in_order(args[1], args[0]):
        args = (args[1], args[0], *args[2:])
    return Recipe(recipe.op, recipe.function.result_sizes[0], args, 0, recipe.function)


def _in_order(first: Recipe | int, second: Recipe | int) -> bool:
    return isinstance(first, int) and (not isinstance(second, int) or first < second)


def _with_second_results(recipe: Recipe | int) -> Iterator[Recipe]:
    if not isinstance(recipe, int):
        if recipe.function and recipe.data:
            yield all_results(recipe)
        for arg in recipe.args:
            yield from _with_second_results(arg)


def _classes(recipe: Recipe | int) -> list[int]:
    return [recipe] if isinstance(recipe, int) else [each for arg in recipe.args for each in _classes(arg)]
