"""The graph that extraction works on: a class for each value in each place, a node for each way to get it there.

It is built from the skeleton's uses downward, so it holds nothing that no use could lead to.
"""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from enum import Enum
from functools import lru_cache
from itertools import product
from operator import getitem

from attrs import define

from ...lang.declarations import Definition
from ...machine.locations import File
from ...machine.machine import Machine
from ...machine.specs import Spec, Unit
from ...saturate.actions import Tile
from ...translate.uses import Place, Use
from .combinations import Combinations, OperandOptions
from .matches import Match, Matches, all_results
from .operand_forms import OperandForm, OperandForms, is_widened_pair, result_place
from .variants import NO_MODIFIERS, Priced, ResultModifiers, is_move

_OMOD = {"times2": 1, "times4": 2, "halved": 3}
_INSERT = {"insert_byte": 1, "insert_word": 2}
_ADDRESS_PLACES = {"v": Place.VGPR, "s": Place.SGPR}
# The expected cost of a join's operand, in moves. One that is computed only for the join is mostly coalesced.
_MOVES_FOR_COMPUTED_PART = 0.3
_MOVES_FOR_LEAF_WORD = 0.5
_MOVES_FOR_HIGH_HALF = 0.9  # a store can read it in place, which no shift would let it
_MOST_OFFERS = 3


class ChoiceKind(Enum):
    LEAF = "leaf"  # `which` is its term
    INSTRUCTION = "instruction"
    RESULT = "result"  # number `which` of an instruction that has several
    VIEW = "view"  # its one operand, with no instruction; `which` is 1 for the opposite of a test
    JOIN = "join"  # its operands side by side, lowest first
    ADDRESS = "address"


@define(eq=False)
class Choice:
    kind: ChoiceKind
    operands: Sequence[OperandForm]
    priced: Priced = ()
    which: int = 0
    match: Match | None = None  # None for a leaf, and for an inner part of a tile


Key = tuple[Tile | int, Place | None]
_Reader = tuple[str, bool, bool]  # an operand's type, whether its instruction is scalar, and whether it is a move


class ChoiceGraph:
    def __init__(self, matches: Matches, combinations: Combinations, uses: Sequence[Use]) -> None:
        self.matches = matches
        self.keys: list[Key] = []
        self.numbers: dict[Key, int] = {}
        self.classes: list[list[Choice]] = []
        self.children: list[list[tuple[int, ...]]] = []
        self._combinations = combinations
        self._variants = variants = combinations.variants
        self._known_options: dict[Hashable, OperandOptions] = {}
        self._machine = variants.machine
        self._forms = OperandForms(matches, variants.machine)
        find = matches.graph.find
        self._opposites = {find(use.value): find(use.opposite) for use in uses if use.opposite is not None}
        self.roots = {use: self._number((find(use.value), use.place)) for use in uses}
        for key in self.keys:  # the list grows as it is walked
            self._add_class(key)

    def class_of(self, form: OperandForm) -> int:
        return self.numbers[form[0], form[1]]  # type: ignore[index]

    def _add_class(self, key: Key) -> None:
        tile, place = key
        assert place
        choices, children = [], []
        for choice in self.choices(tile, place):
            below = {each[:2]: None for each in choice.operands if each[1]}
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

    def choices(self, tile: Tile | int, place: Place) -> Iterator[Choice]:
        if not isinstance(tile, int):
            if place is Place.RESULTS:
                yield from self._instructions(tile, NO_MODIFIERS)
            else:
                yield from self._follow(tile, place)
        elif place in (Place.INTO_VGPR, Place.INTO_SGPR):
            for form, priced in self._pieces(tile, File.VGPR if place is Place.INTO_VGPR else File.SGPR):
                yield Choice(ChoiceKind.VIEW, [form], priced)
        elif place is Place.REGISTER:  # what the scalar unit can compute is left to it
            held = [each for each in self._forms.unmodified(tile) if each.place and not each.offset]
            for form in [each for each in held if not each.is_fallback] or held:
                yield Choice(ChoiceKind.VIEW, [form])
        elif place in (Place.TEST_SCC, Place.TEST_MASK):
            for index, value in enumerate((tile, self._opposites[tile])):
                for form in self._forms.for_type(value, "scc" if place is Place.TEST_SCC else "mask")[:1]:
                    # Masking exec with a mask's opposite costs more, as no compare can be fused with it.
                    is_inverted_mask = index and place is Place.TEST_MASK
                    penalty = ((self._variants.move(File.SGPR, form), 0.5),) if is_inverted_mask else ()
                    yield Choice(ChoiceKind.VIEW, [form], penalty, which=index)
        elif place is not Place.SGPR or self.matches.graph.uniform[tile]:
            yield from self._value(tile, place)

    def _value(self, value: int, place: Place) -> Iterator[Choice]:
        matches = self.matches
        for leaf, held in matches.leaves.get(value, ()):
            if held is place:
                yield Choice(ChoiceKind.LEAF, (), which=leaf)
                return
        yield from self._of_matches(matches.of(value), place)
        if matches.graph.value_of(value) is not None or place is not Place.SGPR or not matches.is_scalar(value):
            yield from self._of_matches(matches.copies(value), place)

    def _of_matches(self, matches: Sequence[Match], place: Place) -> Iterator[Choice]:
        for match in matches:
            tile = match.tile
            if isinstance(tile, int) or tile.op != "instruction":
                found: Iterable[Choice] = self._follow(tile, place)
            elif result_place(tile) is place:  # by far the most, so they go the short way
                found = self._result(tile)
            else:
                continue
            for choice in found:
                choice.match = match
                yield choice

    def _follow(self, tile: Tile | int, place: Place) -> Iterator[Choice]:
        """The nodes by which `tile` leaves its value in `place`."""
        if isinstance(tile, int):
            if place is not Place.ADDRESS:
                size = self._machine.mask_size if place is Place.MASK else max(1, self.matches.graph.sizes[tile] // 8)
                yield Choice(ChoiceKind.VIEW, [OperandForm(tile, place, 0, size)])
        elif tile.op == "instruction":
            if result_place(tile) is place:
                yield from self._result(tile)
        elif tile.op == "address":
            if place is Place.ADDRESS:
                yield from self._addresses(tile)
        elif tile.op == "lane":
            if place is Place.MASK:
                words = self._forms.unmodified(tile.args[0])
                yield from (Choice(ChoiceKind.VIEW, [each]) for each in words if each.place in (Place.SGPR, Place.MASK))
        elif place in (Place.VGPR, Place.SGPR):
            if tile.op == "concat" or is_widened_pair(tile):
                yield from self._joins(tile, place.file)
            elif tile.op != "modifier":
                yield from self._views(tile, place)
            elif place is Place.VGPR and "result" in tile.definition.traits:
                yield from self._fold_modifiers(tile, NO_MODIFIERS, 0)

    def _result(self, tile: Tile) -> list[Choice]:
        """An instruction whose other results may be wanted too is a class of its own, so that it is paid for once."""
        if len(tile.definition.results) > 1 and (whole := all_results(tile)) in self.matches.shared:
            return [Choice(ChoiceKind.RESULT, [OperandForm(whole, Place.RESULTS, 0, 0)], which=tile.data)]
        return self._instructions(tile, NO_MODIFIERS)

    def _instructions(self, tile: Tile, modifiers: ResultModifiers) -> list[Choice]:
        """One node for each combination of operand forms that an encoding allows."""
        spec, readers = _readers(tile.definition, self._machine)
        if "uniform_source" in spec.traits and not self._forms.is_uniform(tile.args[0]):
            return []
        operands = list(map(self._options, tile.args, readers))
        forms = [each.forms for each in operands]
        return [
            Choice(ChoiceKind.INSTRUCTION, list(map(getitem, forms, picks)), priced, tile.data)
            for picks, priced in self._combinations.fitting(spec, modifiers, operands)
        ]

    def _options(self, operand: Tile | int, reader: _Reader) -> OperandOptions:
        key = operand, reader
        options = self._known_options.get(key)
        if options is None:
            kind, is_scalar, moves = reader
            forms = self._forms.for_type(operand, kind)
            if is_scalar:
                forms = [each for each in forms if each.place is not Place.VGPR]
            options = self._known_options[key] = self._combinations.options(forms, kind, moves)
        return options

    def _fold_modifiers(
        self, tile: Tile | int, modifiers: ResultModifiers, offers: int, packed: bool = False
    ) -> Iterator[Choice]:
        """Folds result modifiers into any vector instruction that computes their operand."""
        if isinstance(tile, int):
            if offers < _MOST_OFFERS:
                for inner in self.matches.of(tile):
                    yield from self._fold_modifiers(inner.tile, modifiers, offers + 1, packed)
            return
        if not tile.function:
            return
        name, results = tile.function.name, tile.function.definition.results
        if tile.op == "instruction":
            float_type = "pk_f16" if packed else f"f{tile.size}"
            suits = not (modifiers.clamp or modifiers.omod) or results[0].type == float_type
            if suits and modifiers != NO_MODIFIERS and len(results) == 1 and result_place(tile) is Place.VGPR:
                yield from self._instructions(tile, modifiers)
        elif name in ("clamp", "pk_clamp") and modifiers == NO_MODIFIERS:
            yield from self._fold_modifiers(tile.args[0], ResultModifiers(clamp=True), offers, name == "pk_clamp")
        elif name in _OMOD and not (modifiers.omod or modifiers.insert or packed):
            yield from self._fold_modifiers(tile.args[0], modifiers._replace(omod=_OMOD[name]), offers)
        elif name in _INSERT and modifiers == NO_MODIFIERS:
            index = tile.args[1]
            if isinstance(index, int) and (at := self.matches.graph.value_of(index)) is not None:
                inserted = ResultModifiers(insert=(at * _INSERT[name], _INSERT[name]))
                yield from self._fold_modifiers(tile.args[0], inserted, offers)

    def _views(self, tile: Tile, place: Place) -> Iterator[Choice]:
        whole = tile.args[0] if tile.args else None
        is_low_part = tile.op == "slice" and tile.data == 0 and tile.size < 32
        is_word = isinstance(whole, Tile) and whole.op == "instruction" and whole.size <= 32 and not whole.data
        if is_low_part and is_word and isinstance(whole, Tile) and result_place(whole) is place is Place.VGPR:
            yield from self._instructions(whole, ResultModifiers(narrow=tile.size // 8))
            return
        for form in self._forms.unmodified(tile):
            if form.place is place or (form.place is Place.MASK and place is Place.SGPR):
                if form.offset % 4 == 0:
                    yield Choice(ChoiceKind.VIEW, [form])
                elif place is Place.VGPR:
                    yield Choice(ChoiceKind.JOIN, [form], ((self._variants.move(File.VGPR, form), 1),))

    def _pieces(self, piece: Tile | int, file: File) -> list[tuple[OperandForm, Priced]]:
        """What a copy into `file` can read. One from the same file is expected to be coalesced away."""
        is_boolean = isinstance(piece, int) and self.matches.graph.sizes[piece] == 1
        found: list[tuple[OperandForm, Priced]] = []
        for form in self._forms.for_type(piece, "mask") if is_boolean else self._forms.unmodified(piece):
            source = form.place.file if form.place else None
            if isinstance(form.source, int) and self.matches.graph.value_of(form.source) is not None:
                continue
            if file is File.SGPR and (source is File.VGPR or form.offset % 4):
                continue
            moves: float = 0 if source is file and form.offset % 4 == 0 else 1 if is_boolean else -(-form.size // 4)
            if source is file is File.VGPR and (form.offset % 4, form.size) == (2, 2):
                moves = _MOVES_FOR_HIGH_HALF
            elif source is File.SGPR and file is File.VGPR and self._machine.has_dual_issue:
                moves /= 2  # the pieces of a vector move two at a time
            found.append((form, ((self._variants.move(file, form), moves),) if moves else ()))
        return found

    def _joins(self, tile: Tile, file: File) -> Iterator[Choice]:
        for pieces in product(*(self._pieces(piece, file) for piece in _flattened(tile))):
            forms = [form for form, _ in pieces]
            move = self._variants.move(file, OperandForm(0, Place.SGPR, 0, 4))
            if all(form.size % 4 == 0 for form in forms):
                priced = tuple(each for _, priced in pieces for each in priced)
                extra = self._moves_for_words([form for form, priced in pieces if not priced], len(pieces))
                yield Choice(ChoiceKind.JOIN, forms, (*priced, (move, extra)) if extra else priced)
            elif file is File.VGPR:
                yield Choice(ChoiceKind.JOIN, forms, ((move, self._moves_for_parts(forms)),))

    def _moves_for_words(self, forms: Sequence[OperandForm], count: int) -> float:
        """For the pieces that are in the right file. The leaves of one step are in consecutive registers already."""
        if len(set(forms)) < len(forms):
            return 1
        leaves = [each.source for each in forms if isinstance(each.source, int) and each.source in self.matches.leaves]
        is_whole = len(leaves) == count and leaves == list(range(leaves[0], leaves[0] + count))
        return 0 if is_whole else _MOVES_FOR_LEAF_WORD * len(leaves)

    def _moves_for_parts(self, forms: Sequence[OperandForm]) -> float:
        moves = 0.0
        for index, (source, place, offset, size, *_) in enumerate(forms):
            is_computed = isinstance(source, int | Tile) and place is Place.VGPR and not offset
            # A 16-bit load can write either half.
            is_movable = is_computed and (size == 2 or not self.matches.is_in_a_leaf(source))  # type: ignore[arg-type]
            moves += _MOVES_FOR_COMPUTED_PART if is_movable or (is_computed and not index) else 1
        return moves

    def _addresses(self, tile: Tile) -> Iterator[Choice]:
        places = [_ADDRESS_PLACES.get(parameter.type[0]) for parameter in tile.definition.parameters]
        options = [
            [each for each in self._forms.unmodified(arg) if each.place is place and not each.offset % 4]
            for arg, place in zip(tile.args, places, strict=True)
        ]
        for forms in product(*options):
            yield Choice(ChoiceKind.ADDRESS, forms)


@lru_cache(maxsize=4096)
def _readers(definition: Definition, machine: Machine) -> tuple[Spec, list[_Reader]]:
    spec = machine.specs[definition.name]
    return spec, [(each.type, spec.unit is Unit.SALU, is_move(spec)) for each in definition.parameters]


def _flattened(tile: Tile | int) -> list[Tile | int]:
    if not isinstance(tile, int) and is_widened_pair(tile):
        return [tile.args[0]]
    if isinstance(tile, int) or tile.op != "concat":
        return [tile]
    return _flattened(tile.args[1]) + _flattened(tile.args[0])
