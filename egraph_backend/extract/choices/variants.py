"""Whether an instruction can be encoded with given operands, and what a cost model gets to see of it."""

from collections.abc import Hashable, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

from attrs import frozen

from ...machine.fitting import shortest, shortest_size
from ...machine.instruction import Instruction, Operand, Result
from ...machine.locations import SCC, Const, File, Part, Reg, Source, Temp
from ...machine.machine import Machine
from ...machine.specs import Spec
from ...translate.uses import Place
from .operand_forms import OperandForm


class ResultModifiers(NamedTuple):
    """The modifiers of an instruction's first result."""

    omod: int = 0
    clamp: bool = False
    narrow: int = 0  # only this many low bytes are kept
    insert: tuple[int, int] | None = None


NO_MODIFIERS = ResultModifiers()


@frozen(eq=False)
class Variant:
    """An opcode in one encoding, with its kinds of operand: all that its cost can depend on."""

    spec: Spec
    modifiers: ResultModifiers
    encoding: str
    size: int  # in bytes, with its literal
    operands: tuple[str, ...]  # "vgpr", "sgpr", "mask", "scc", "inline" or "literal"


Priced = tuple[tuple[Variant, float], ...]  # the instructions that something costs, and how many of each


@lru_cache(maxsize=4096)
def result_files(spec: Spec, machine: Machine) -> Sequence[tuple[File, int]]:
    """The register file and the size in bytes of each result."""
    assert spec.definition
    file = File.SGPR if "salu" in spec.traits or "uniform_source" in spec.traits else File.VGPR
    special = {"scc": (File.SCC, 1), "mask": (File.SGPR, machine.mask_size)}
    return [special.get(each.type) or (file, int(each.size) // 8) for each in spec.definition.results]


@lru_cache(maxsize=4096)
def operand_types(spec: Spec) -> Sequence[str]:
    assert spec.definition
    return [parameter.type for parameter in spec.definition.parameters]


def is_move(spec: Spec) -> bool:
    return "_mov_" in spec.name


def build_instruction(
    spec: Spec, modifiers: ResultModifiers, results: Sequence[Part | Reg], operands: list[Operand]
) -> Instruction:
    fields = {name: value for name, value in (("omod", modifiers.omod), ("clamp", int(modifiers.clamp))) if value}
    return Instruction(spec, [Result(results[0], insert=modifiers.insert), *map(Result, results[1:])], operands, fields)


class Variants:
    """Cached for one machine, as the same ones recur from shader to shader."""

    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self._variants: dict[Hashable, Variant | None] = {}
        self._move = cache(self._make_move)
        self._is_inline = cache(machine.is_inline)

    def of(self, spec: Spec, modifiers: ResultModifiers, forms: Sequence[OperandForm]) -> Variant | None:
        key: list[Hashable] = [spec, modifiers]
        seen: list[Hashable] = []
        moves = is_move(spec)
        for kind, (source, place, offset, size, own, _, _) in zip(operand_types(spec), forms, strict=True):
            identity = (source, place, offset >> 2)
            key += [place or self.constant_key(source, kind, moves), offset & 3, size, own]
            key.append(seen.index(identity) if identity in seen else -1)
            seen.append(identity)
        whole = tuple(key)
        if whole not in self._variants:
            self._variants[whole] = self._variant(spec, modifiers, forms)
        return self._variants[whole]

    def move(self, file: File, source: OperandForm) -> Variant:
        """What a copy of one register is priced as."""
        return self._move(file, Const(source.source.value & 0xFFFFFFFF, 4) if isinstance(source.source, Const) else 0)

    def _make_move(self, file: File, word: Const | int) -> Variant:
        spec = self.machine.specs["v_mov_b32" if file is File.VGPR else "s_mov_b32"]
        variant = self.of(spec, NO_MODIFIERS, [OperandForm(word, None if word else Place.SGPR, 0, 4)])
        assert variant
        return variant

    def constant_key(self, source: object, kind: str, in_move: bool) -> Hashable:
        """All about a constant that its encoding can depend on. With less, a cost would depend on earlier shaders."""
        if isinstance(source, Const) and kind in ("b32", "f32", "b16", "f16") and not in_move:
            fits_short_field = source.value <= 0xFFFF, source.value + 0x8000 & 0xFFFFFFFF <= 0xFFFF
            return self._is_inline(source, kind) or fits_short_field
        return source

    def _variant(self, spec: Spec, modifiers: ResultModifiers, forms: Sequence[OperandForm]) -> Variant | None:
        temps: dict[Hashable, Temp] = {}
        operands, places = [], []
        for kind, form in zip(operand_types(spec), forms, strict=True):
            source: Source
            if isinstance(form.source, Const):
                source, place = form.source, "inline" if self._is_inline(form.source, kind) else "literal"
            elif isinstance(form.source, Reg):
                source, place = form.source, "mask"
            else:
                assert form.place
                temp = temps.setdefault(form[:2], Temp(len(temps), form.place.file, 64))
                source = SCC if form.place is Place.SCC else Part(temp, form.offset, form.size)
                place = form.place.value
            operands.append(Operand(source, *form.modifiers))
            places.append(place)
        results = [
            SCC if file is File.SCC else Temp(-1 - index, file, size if index else modifiers.narrow or size).whole
            for index, (file, size) in enumerate(result_files(spec, self.machine))
        ]
        instruction = build_instruction(spec, modifiers, results, operands)
        if not (best := shortest(instruction, self.machine)) or not best.form:
            return None
        size = shortest_size(instruction, self.machine) or 0
        return Variant(spec, modifiers, best.form.encoding, size, tuple(places))
