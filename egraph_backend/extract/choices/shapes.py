"""Whether an instruction can be encoded with given operands, and what a cost model gets to see of it."""

from collections.abc import Hashable, Sequence
from functools import lru_cache
from typing import NamedTuple

from attrs import frozen

from ...machine.fitting import shortest, shortest_size
from ...machine.instruction import Instruction, Operand, Result
from ...machine.locations import SCC, Const, File, Part, Reg, Source, Temp
from ...machine.machine import Machine
from ...machine.specs import Spec
from ...translate.uses import Place
from .operand_forms import Reading


class Finish(NamedTuple):
    """What is done to an instruction's first result."""

    omod: int = 0
    clamp: bool = False
    narrow: int = 0  # only this many low bytes are kept
    insert: tuple[int, int] | None = None


@frozen(eq=False)
class Shape:
    """An instruction, as far as its cost can depend on it."""

    spec: Spec
    finish: Finish
    encoding: str
    size: int  # in bytes, with its literal
    operands: tuple[str, ...]  # "vgpr", "sgpr", "mask", "scc", "inline" or "literal"


Priced = tuple[tuple[Shape, float], ...]  # the instructions that something costs, and how many of each


@lru_cache(maxsize=4096)
def result_files(spec: Spec, machine: Machine) -> Sequence[tuple[File, int]]:
    """The register file and the size in bytes of each result."""
    assert spec.definition
    file = File.SGPR if "salu" in spec.traits or "uniform_source" in spec.traits else File.VGPR
    special = {"scc": (File.SCC, 1), "mask": (File.SGPR, machine.mask_size)}
    return [special.get(each.type) or (file, int(each.size) // 8) for each in spec.definition.results]


def is_move(spec: Spec) -> bool:
    return "_mov_" in spec.name


def finished(spec: Spec, finish: Finish, results: Sequence[Part | Reg], operands: list[Operand]) -> Instruction:
    fields = {name: value for name, value in (("omod", finish.omod), ("clamp", int(finish.clamp))) if value}
    return Instruction(spec, [Result(results[0], insert=finish.insert), *map(Result, results[1:])], operands, fields)


class Shapes:
    """Remembers the answers for one machine: they repeat from shader to shader."""

    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self._shapes: dict[Hashable, Shape | None] = {}
        self._moves: dict[tuple[File, Const | int], Shape] = {}
        self._inline: dict[tuple[Const, str], bool] = {}

    def of(self, spec: Spec, kinds: Sequence[str], finish: Finish, readings: Sequence[Reading]) -> Shape | None:
        key: list[Hashable] = [spec, finish]
        seen: list[Hashable] = []
        moves = is_move(spec)
        for kind, (source, place, offset, size, modifiers, _, _) in zip(kinds, readings, strict=True):
            identity = (source, place, offset >> 2)
            key += [place or self.constant_key(source, kind, moves), offset & 3, size, modifiers]
            key.append(seen.index(identity) if identity in seen else -1)
            seen.append(identity)
        whole = tuple(key)
        if whole not in self._shapes:
            self._shapes[whole] = self._shape(spec, kinds, finish, readings)
        return self._shapes[whole]

    def move(self, file: File, source: Reading) -> Shape:
        """What a copy of one register is priced as."""
        word = Const(source.source.value & 0xFFFFFFFF, 4) if isinstance(source.source, Const) else 0
        if (file, word) not in self._moves:
            spec = self.machine.specs["v_mov_b32" if file is File.VGPR else "s_mov_b32"]
            shape = self.of(spec, ["b32"], Finish(), [Reading(word, None if word else Place.SGPR, 0, 4)])
            assert shape
            self._moves[file, word] = shape
        return self._moves[file, word]

    def constant_key(self, source: object, kind: str, in_move: bool) -> Hashable:
        """All that a spelling can depend on; otherwise a price would depend on which shader came first."""
        if isinstance(source, Const) and kind in ("b32", "f32", "b16", "f16") and not in_move:
            fits_short_field = source.value <= 0xFFFF, source.value + 0x8000 & 0xFFFFFFFF <= 0xFFFF
            return self._is_inline(source, kind) or fits_short_field
        return source

    def _is_inline(self, constant: Const, kind: str) -> bool:
        if (constant, kind) not in self._inline:
            self._inline[constant, kind] = self.machine.is_inline(constant, kind)
        return self._inline[constant, kind]

    def _shape(self, spec: Spec, kinds: Sequence[str], finish: Finish, readings: Sequence[Reading]) -> Shape | None:
        temps: dict[Hashable, Temp] = {}
        operands, places = [], []
        for kind, reading in zip(kinds, readings, strict=True):
            source: Source
            if isinstance(reading.source, Const):
                source, place = reading.source, "inline" if self._is_inline(reading.source, kind) else "literal"
            elif isinstance(reading.source, Reg):
                source, place = reading.source, "mask"
            else:
                assert reading.place
                temp = temps.setdefault(reading[:2], Temp(len(temps), reading.place.file, 64))
                source = SCC if reading.place is Place.SCC else Part(temp, reading.offset, reading.size)
                place = reading.place.value
            operands.append(Operand(source, *reading.modifiers))
            places.append(place)
        results = [
            SCC if file is File.SCC else Temp(-1 - index, file, size if index else finish.narrow or size).whole
            for index, (file, size) in enumerate(result_files(spec, self.machine))
        ]
        instruction = finished(spec, finish, results, operands)
        if not (best := shortest(instruction, self.machine)) or not best.form:
            return None
        return Shape(spec, finish, best.form.encoding, shortest_size(instruction, self.machine) or 0, tuple(places))
