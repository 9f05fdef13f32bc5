"""The graph that extraction works on: a class for each value in each place, a node for each way to get it there.

It is built from the skeleton's uses downward, so it holds nothing that no use could lead to.
"""

from collections.abc import Hashable, Iterator, Sequence
from enum import Enum
from itertools import product
from operator import getitem
from typing import NamedTuple

from ...machine.locations import File
from ...machine.specs import Unit
from ...saturate.actions import Recipe
from ...translate.uses import Place, Use
from .combinations import Combinations, Menu
from .operand_forms import Reading, Readings, is_widened_pair, result_place
from .recipes import Recipes, Way, all_results
from .shapes import Finish, Priced, is_move

_OMOD = {"times2": 1, "times4": 2, "halved": 3}
_INSERT = {"insert_byte": 1, "insert_word": 2}
_ADDRESS_PLACES = {"v": Place.VGPR, "s": Place.SGPR}
# What a piece of a join is expected to cost, in moves. One that is computed for it mostly goes straight to its place.
_MOVES_FOR_COMPUTED_PART = 0.3
_MOVES_FOR_LEAF_WORD = 0.5
_MOST_OFFERS = 3


class Kind(Enum):
    LEAF = "leaf"  # `which` is its term
    INSTRUCTION = "instruction"
    RESULT = "result"  # number `which` of an instruction that has several
    VIEW = "view"  # its one reading, as it is; `which` is 1 for the opposite of a test
    JOIN = "join"  # its readings side by side, lowest first
    ADDRESS = "address"


class Choice(NamedTuple):
    kind: Kind
    readings: Sequence[Reading]
    priced: Priced = ()
    way: Way | None = None
    which: int = 0


Key = tuple[Recipe | int, Place | None]


class ChoiceGraph:
    def __init__(self, recipes: Recipes, combinations: Combinations, uses: Sequence[Use]) -> None:
        self.recipes = recipes
        self.keys: list[Key] = []
        self.numbers: dict[Key, int] = {}
        self.classes: list[list[Choice]] = []
        self.children: list[list[tuple[int, ...]]] = []
        self._combinations = combinations
        self._shapes = shapes = combinations.shapes
        self._menus: dict[Hashable, Menu] = {}
        self._machine = shapes.machine
        self._readings = Readings(recipes, shapes.machine)
        find = recipes.graph.find
        self._opposites = {find(use.value): find(use.opposite) for use in uses if use.opposite is not None}
        self.roots = {use: self._number((find(use.value), use.place)) for use in uses}
        for key in self.keys:  # the list grows as it is walked
            self._add_class(key)

    def class_of(self, reading: Reading) -> int:
        return self.numbers[reading[0], reading[1]]  # type: ignore[index]

    def _add_class(self, key: Key) -> None:
        recipe, place = key
        assert place
        choices, children = [], []
        for choice in self.choices(recipe, place):
            below = {each[:2]: None for each in choice.readings if each[1]}
            if key not in below:
                choices.append(choice)
                children.append(tuple(map(self._number, below)))  # type: ignore[arg-type]
        self.classes.append(choices)
        self.children.append(children)

    def _number(self, key: Key) -> int:
        number = self.numbers.get(key)
        if number is None:
            number = self.numbers[key] = len(self.keys)
            self.keys.append(key)
        return number

    def choices(self, recipe: Recipe | int, place: Place) -> Iterator[Choice]:
        if not isinstance(recipe, int):
            if place is Place.RESULTS:
                yield from self._instructions(recipe, Finish(), None)
            else:
                yield from self._follow(recipe, place, None)
        elif place in (Place.INTO_VGPR, Place.INTO_SGPR):
            yield from self._copy_sources(recipe, File.VGPR if place is Place.INTO_VGPR else File.SGPR)
        elif place is Place.REGISTER:  # what the scalar unit can compute is left to it
            held = [each for each in self._readings.unmodified(recipe) if each.place and not each.offset]
            for reading in [each for each in held if not each.is_fallback] or held:
                yield Choice(Kind.VIEW, [reading])
        elif place in (Place.TEST_SCC, Place.TEST_MASK):
            for index, value in enumerate((recipe, self._opposites[recipe])):
                for reading in self._readings.for_type(value, "scc" if place is Place.TEST_SCC else "mask")[:1]:
                    # Masking exec with a mask's opposite costs more, as no compare can be fused with it.
                    penalty = ((self._shapes.move(File.SGPR, reading), 0.5),) * (index and place is Place.TEST_MASK)
                    yield Choice(Kind.VIEW, [reading], penalty, which=index)
        elif place is not Place.SGPR or self.recipes.graph.uniform[recipe]:
            yield from self._value(recipe, place)

    def _value(self, value: int, place: Place) -> Iterator[Choice]:
        recipes = self.recipes
        for leaf, held in recipes.leaves.get(value, ()):
            if held is place:
                yield Choice(Kind.LEAF, (), which=leaf)
                return
        for way in recipes.ways(value):
            yield from self._follow(way.recipe, place, way)
        is_constant = recipes.graph.value_of(value) is not None
        if is_constant or place is not Place.SGPR or not recipes.is_scalar(value):
            for way in recipes.copies(value):
                yield from self._follow(way.recipe, place, way)

    def _follow(self, recipe: Recipe | int, place: Place, way: Way | None) -> Iterator[Choice]:
        """The nodes by which `recipe` leaves its value in `place`."""
        if isinstance(recipe, int):
            if place is not Place.ADDRESS:
                size = self._machine.mask_size if place is Place.MASK else max(1, self.recipes.graph.sizes[recipe] // 8)
                yield Choice(Kind.VIEW, [Reading(recipe, place, 0, size)], way=way)
        elif recipe.op == "instruction":
            if result_place(recipe) is place:
                yield from self._result(recipe, way)
        elif recipe.op == "address":
            if place is Place.ADDRESS:
                yield from self._addresses(recipe, way)
        elif recipe.op == "lane":
            if place is Place.MASK:
                words = self._readings.unmodified(recipe.args[0])
                yield from (
                    Choice(Kind.VIEW, [each], way=way) for each in words if each.place in (Place.SGPR, Place.MASK)
                )
        elif place in (Place.VGPR, Place.SGPR):
            if recipe.op == "concat" or is_widened_pair(recipe):
                yield from self._joins(recipe, place.file, way)
            elif recipe.op != "modifier":
                yield from self._views(recipe, place, way)
            elif place is Place.VGPR and recipe.function and "result" in recipe.function.definition.traits:
                yield from self._finished(recipe, Finish(), way, 0)

    def _result(self, recipe: Recipe, way: Way | None) -> Iterator[Choice]:
        """An instruction whose other results may be wanted too is a class of its own, so that it is paid for once."""
        assert recipe.function
        if len(recipe.function.result_sizes) > 1 and (whole := all_results(recipe)) in self.recipes.shared:
            yield Choice(Kind.RESULT, [Reading(whole, Place.RESULTS, 0, 0)], way=way, which=recipe.data)
        else:
            yield from self._instructions(recipe, Finish(), way)

    def _instructions(self, recipe: Recipe, finish: Finish, way: Way | None) -> list[Choice]:
        """One node for each way to read the operands that an encoding allows."""
        assert recipe.function
        definition = recipe.function.definition
        spec = self._machine.specs[definition.name]
        if "uniform_source" in definition.traits and not self._readings.is_uniform(recipe.args[0]):
            return []
        is_scalar, moves = spec.unit is Unit.SALU, is_move(spec)
        menus = [
            self._menu(arg, parameter.type, is_scalar, moves)
            for arg, parameter in zip(recipe.args, definition.parameters, strict=True)
        ]
        options = [menu.readings for menu in menus]
        return [
            Choice(Kind.INSTRUCTION, list(map(getitem, options, picks)), priced, way, recipe.data)
            for picks, priced in self._combinations.fitting(spec, finish, menus)
        ]

    def _menu(self, operand: Recipe | int, kind: str, is_scalar: bool, moves: bool) -> Menu:
        key = operand, kind, is_scalar, moves
        menu = self._menus.get(key)
        if menu is None:
            readings = self._readings.for_type(operand, kind)
            if is_scalar:
                readings = [each for each in readings if each.place is not Place.VGPR]
            menu = self._menus[key] = self._combinations.menu(readings, kind, moves)
        return menu

    def _finished(
        self, recipe: Recipe | int, finish: Finish, way: Way | None, offers: int, packed: bool = False
    ) -> Iterator[Choice]:
        """Result modifiers go onto any vector instruction that computes their operand."""
        if isinstance(recipe, int):
            if offers < _MOST_OFFERS:
                for inner in self.recipes.ways(recipe):
                    yield from self._finished(inner.recipe, finish, way, offers + 1, packed)
            return
        if not recipe.function:
            return
        name, results = recipe.function.name, recipe.function.definition.results
        if recipe.op == "instruction":
            suits = not (finish.clamp or finish.omod) or results[0].type == ("pk_f16" if packed else f"f{recipe.size}")
            if suits and finish != Finish() and len(results) == 1 and result_place(recipe) is Place.VGPR:
                yield from self._instructions(recipe, finish, way)
        elif name in ("clamp", "pk_clamp") and finish == Finish():
            yield from self._finished(recipe.args[0], Finish(clamp=True), way, offers, name == "pk_clamp")
        elif name in _OMOD and not (finish.omod or finish.insert or packed):
            yield from self._finished(recipe.args[0], finish._replace(omod=_OMOD[name]), way, offers)
        elif name in _INSERT and finish == Finish():
            index = recipe.args[1]
            if isinstance(index, int) and (at := self.recipes.graph.value_of(index)) is not None:
                inserted = Finish(insert=(at * _INSERT[name], _INSERT[name]))
                yield from self._finished(recipe.args[0], inserted, way, offers)

    def _views(self, recipe: Recipe, place: Place, way: Way | None) -> Iterator[Choice]:
        whole = recipe.args[0] if recipe.args else None
        is_low_part = recipe.op == "slice" and recipe.data == 0 and recipe.size < 32
        is_word = isinstance(whole, Recipe) and whole.op == "instruction" and whole.size <= 32 and not whole.data
        if is_low_part and is_word and isinstance(whole, Recipe) and result_place(whole) is place is Place.VGPR:
            yield from self._instructions(whole, Finish(narrow=recipe.size // 8), way)
            return
        for reading in self._readings.unmodified(recipe):
            if reading.place is place or (reading.place is Place.MASK and place is Place.SGPR):
                if reading.offset % 4 == 0:
                    yield Choice(Kind.VIEW, [reading], way=way)
                elif place is Place.VGPR:
                    yield Choice(Kind.JOIN, [reading], ((self._shapes.move(File.VGPR, reading), 1),), way)

    def _copy_sources(self, value: int, file: File) -> Iterator[Choice]:
        for reading, priced in self._pieces(value, file):
            yield Choice(Kind.VIEW, [reading], priced)

    def _pieces(self, piece: Recipe | int, file: File) -> list[tuple[Reading, Priced]]:
        """What a copy into `file` can read. One from the same file is expected to be coalesced away."""
        is_boolean = isinstance(piece, int) and self.recipes.graph.sizes[piece] == 1
        found: list[tuple[Reading, Priced]] = []
        for reading in self._readings.for_type(piece, "mask") if is_boolean else self._readings.unmodified(piece):
            source = reading.place.file if reading.place else None
            if isinstance(reading.source, int) and self.recipes.graph.value_of(reading.source) is not None:
                continue
            if file is File.SGPR and (source is File.VGPR or reading.offset % 4):
                continue
            moves = 0 if source is file and reading.offset % 4 == 0 else 1 if is_boolean else -(-reading.size // 4)
            found.append((reading, ((self._shapes.move(file, reading), moves),) if moves else ()))
        return found

    def _joins(self, recipe: Recipe, file: File, way: Way | None) -> Iterator[Choice]:
        for pieces in product(*(self._pieces(piece, file) for piece in _flattened(recipe))):
            readings = [reading for reading, _ in pieces]
            move = self._shapes.move(file, Reading(0, Place.SGPR, 0, 4))
            if all(reading.size % 4 == 0 for reading in readings):
                priced = tuple(each for _, priced in pieces for each in priced)
                extra = self._moves_for_words([reading for reading, priced in pieces if not priced], len(pieces))
                yield Choice(Kind.JOIN, readings, priced + ((move, extra),) * (extra > 0), way)
            elif file is File.VGPR:
                yield Choice(Kind.JOIN, readings, ((move, self._moves_for_parts(readings)),), way)

    def _moves_for_words(self, readings: Sequence[Reading], count: int) -> float:
        """For the pieces that are in the right file. Leaves that one step has made lie side by side already."""
        if len(set(readings)) < len(readings):
            return 1
        leaves = [
            each.source for each in readings if isinstance(each.source, int) and each.source in self.recipes.leaves
        ]
        is_whole = len(leaves) == count and leaves == list(range(leaves[0], leaves[0] + count))
        return 0 if is_whole else _MOVES_FOR_LEAF_WORD * len(leaves)

    def _moves_for_parts(self, readings: Sequence[Reading]) -> float:
        moves = 0.0
        for index, (source, place, offset, size, *_) in enumerate(readings):
            is_computed = isinstance(source, int | Recipe) and place is Place.VGPR and not offset
            # A 16-bit load can write either half.
            is_movable = is_computed and (size == 2 or not self.recipes.is_in_a_leaf(source))  # type: ignore[arg-type]
            moves += _MOVES_FOR_COMPUTED_PART if is_movable or (is_computed and not index) else 1
        return moves

    def _addresses(self, recipe: Recipe, way: Way | None) -> Iterator[Choice]:
        assert recipe.function
        options = []
        for arg, parameter in zip(recipe.args, recipe.function.definition.parameters, strict=True):
            place = _ADDRESS_PLACES.get(parameter.type[0])
            options.append(
                [each for each in self._readings.unmodified(arg) if each.place is place and not each.offset % 4]
            )
        for readings in product(*options):
            yield Choice(Kind.ADDRESS, readings, way=way)


def _flattened(recipe: Recipe | int) -> list[Recipe | int]:
    if not isinstance(recipe, int) and is_widened_pair(recipe):
        return [recipe.args[0]]
    if isinstance(recipe, int) or recipe.op != "concat":
        return [recipe]
    return _flattened(recipe.args[1]) + _flattened(recipe.args[0])
