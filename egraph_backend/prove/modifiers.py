"""Rules that check the compiler's folding of modifiers, and its alternative encodings, against the hardware's.

Each left side is handed to the Python that the compiler runs. The right side is what its answer means.
"""

from collections.abc import Hashable, Iterable, Iterator
from contextlib import suppress
from functools import cache
from itertools import product

from ..extract.choices.combinations import Combinations
from ..extract.choices.graph import ChoiceGraph
from ..extract.choices.matches import Matches
from ..extract.choices.operand_forms import OperandForms
from ..extract.choices.variants import build_instruction
from ..lang.declarations import Parameter, Rule
from ..lang.library import shipped_meanings
from ..lang.meanings import Meanings, SizeError
from ..lang.terms import Function
from ..machine.instruction import Extend, Operand
from ..machine.legality import narrowed
from ..machine.loading import distinct_machines, load_machine
from ..machine.locations import Const, File, Part, Reg, Temp, vgpr
from ..machine.machine import Machine
from ..machine.modifiers import operand_modifiers, result_modifiers
from ..machine.specs import Spec, Unit
from ..machine.spellings import spellings
from ..saturate.actions import Tile
from ..saturate.freedoms import Freedoms
from ..saturate.graph import EGraph
from ..saturate.rulebook import RuleBook
from ..saturate.saturation import Saturated
from ..translate.uses import Place
from .traits import derived_rules, same_results

_TARGET = "gfx1030"  # it has every modifier
_KINDS = {8: ["b8"], 16: ["b16", "f16"], 32: ["b32", "f32", "mix", "pk_b16", "pk_f16"], 64: ["b64", "f64"]}
_INSTRUCTIONS = ("v_add_f16", "v_add_f32", "v_add_f64", "v_pk_add_f16", "v_cvt_pkrtz_f16_f32", "v_sub_u32")
_REORDERED = ("v_add_f32", "v_sub_f32", "v_min3_f32")  # commutative, mirrored, symmetric
# Around the ends of a 16-bit field, and what a reversal, an inversion or a run of ones can give.
_CONSTANTS = (-0x8001, -0x8000, 0x7FFF, 0x8000, 0xFFFF, 0x10000, 0xC000_0000, 0x3FC00, ~0x3F80_0000, 0x1F << 40)

_Chain = tuple[Tile | int, int, str]  # with its size and its text


def modifier_rules() -> Iterator[Rule]:
    definitions, extraction = shipped_meanings().definitions, _Extraction()
    yield from derived_rules("operand-modifiers", [*dict.fromkeys(extraction.operands())], definitions["neg"])
    yield from derived_rules("result-modifiers", [*dict.fromkeys(extraction.results())], definitions["clamp"])
    claims: dict[str, dict[str, None]] = {}
    for machine in (each for each in distinct_machines() if each.wave_size == 64):
        for name in machine.specs:
            traits = definitions[name].traits
            if ("also" in traits and ("valu" in traits or "salu" in traits)) or name in (*_REORDERED, "s_mov_b64"):
                claims.setdefault(name, {}).update(dict.fromkeys(_spelled(machine.specs[name], machine)))
    for name, found in claims.items():
        yield from derived_rules(f"{name}-spelled", [*found], definitions[name])


class _Extraction:
    """Applies every modifier to a register or an instruction, and again to each new combination that folds."""

    def __init__(self) -> None:
        self._machine, self._meanings = load_machine(_TARGET), Meanings(shipped_meanings())
        book = RuleBook((), self._meanings, self._machine, Freedoms())
        self._graph = EGraph(book.facts)
        self._matches = Matches(Saturated(self._graph, book), {}, {})

    def operands(self) -> Iterator[str]:
        forms, seen = OperandForms(self._matches, self._machine), set[Hashable]()
        chains: list[_Chain] = [(self._leaf(size), size, f"(x0@{size})") for size in (32, 64)]
        for chain in chains:  # the list grows as it is walked
            for tile, size, text in (*self._wrapped(chain, "operand"), *_parts(chain)):
                for kind in _KINDS[size]:
                    for each in forms.for_type(tile, kind):
                        if not isinstance(each.source, int):
                            continue  # it is not folded
                        register = Temp(0, File.VGPR, self._graph.sizes[each.source] // 8)
                        operand = Operand(Part(register, each.offset, each.size), *each.modifiers)
                        yield f"{text} => {_read(operand, Parameter('', kind, size))}"
                        if (state := (size, each.offset > 0, *each[3:])) not in seen:
                            seen.add(state)
                            chains.append((tile, size, text))

    def results(self) -> Iterator[str]:
        choices = ChoiceGraph(self._matches, Combinations(self._machine), ())
        for function in map(self._meanings.function, _INSTRUCTIONS):
            size, leaves = function.result_sizes[0], tuple(self._leaf(each.size) for each in function.parameters)
            plain, seen = f"{function.name}(a, b)", set[Hashable]()
            chains: list[_Chain] = [(Tile("instruction", size, leaves, 0, function), size, plain)]
            for tile, _, text in (each for chain in chains for each in self._wrapped(chain, "result")):
                for variant in (choice.priced[0][0] for choice in choices.choices(tile, Place.VGPR)):
                    instruction = build_instruction(variant.spec, variant.modifiers, [vgpr(0)], [])
                    written = _applied(result_modifiers(instruction), plain)
                    if variant.modifiers.insert and isinstance(part := narrowed(instruction.results[0]).target, Reg):
                        written = f"zext({written}[{8 * part.size - 1}:0], 32) << {8 * part.byte}"
                    yield f"{text} => {written}"
                    if variant.modifiers not in seen:
                        seen.add(variant.modifiers)
                        chains.append((tile, size, text))

    def _leaf(self, size: int) -> int:
        return self._graph.leaf(size, uniform=False, ready=0)

    def _wrapped(self, chain: _Chain, trait: str) -> Iterator[_Chain]:
        tile, size, text = chain
        for function in _modifiers(self._meanings, trait, size):
            result, has_index = function.result_sizes[0], len(function.parameters) > 1
            for index in [(at,) for at in range(4 if "byte" in function.name else 2)] if has_index else [()]:
                args = (tile, *(self._graph.constant(at, 32) for at in index))
                wrapped = f"{function.name}({', '.join([text, *map(str, index)])})"
                yield Tile("modifier", result, args, 0, function), result, wrapped


@cache
def _modifiers(meanings: Meanings, trait: str, size: int) -> list[Function]:
    found = []
    for name, definition in meanings.library.definitions.items():
        if definition.kind == "modifier" and trait in definition.traits:
            with suppress(SizeError):
                found.append(meanings.function(name, [size, 32][: len(definition.parameters)]))
    return found


def _parts(chain: _Chain) -> Iterator[_Chain]:
    tile, whole, text = chain
    for size in (each for each in _KINDS if each < whole):
        for low in (0, whole - size):
            yield Tile("slice", size, (tile,), low), size, f"{text}[{low + size - 1}:{low}]"


def _spelled(spec: Spec, machine: Machine) -> Iterator[str]:
    """The traits' own rules are for any plain operands. These have modifiers, or constants that change their form."""
    assert spec.definition
    parameters = spec.definition.parameters
    sizes = [max(int(each.size) // 8, 1) for each in parameters]
    plain = [Operand(Temp(at, File.VGPR, size).whole) for at, size in enumerate(sizes)]
    has_signs = any(form.sources[0].modifiers for form in spec.forms)
    first = [plain[0]._replace(neg=True, abs=spec.name in _REORDERED)] if has_signs else []
    constants = []
    if spec.unit is Unit.SALU or len(plain) == 1:
        constants = [Operand(Const(each % (1 << 8 * sizes[0]), sizes[0])) for each in _CONSTANTS]
        constants += [Operand(Const(0x8000, 2), each) for each in (Extend.ZERO, Extend.SIGN) if sizes[0] == 4]
    for operand, at in [*product(first, [0]), *product(constants, range(len(plain[:2])))]:
        given = (*plain[:at], operand, *plain[at + 1 :])
        for other, operands in spellings(spec, given, machine):
            assert other.definition
            if (other, operands) != (spec, given) if operand in first else not set(operands) <= set(given):
                theirs = list(map(_read, operands, other.definition.parameters))
                yield from same_results(spec.definition, list(map(_read, given, parameters)), other.definition, theirs)


def _read(operand: Operand, parameter: Parameter) -> str:
    source, (size, modifiers) = operand.source, operand_modifiers(operand, parameter)
    if isinstance(source, Const):
        return _applied(modifiers, f"{source.value:#x}@{size}")
    assert isinstance(source, Part)
    low, whole = 8 * source.offset, 8 * source.temp.size if size > 1 else 1
    return _applied(modifiers, f"(x{source.temp.number}@{whole})[{low + min(size, int(parameter.size)) - 1}:{low}]")


def _applied(modifiers: Iterable[str], text: str) -> str:
    for name in modifiers:
        text = f"{name}({text})"
    return text
