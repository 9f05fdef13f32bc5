"""The inputs and the outputs of a vertex or a fragment shader, by their locations in the SPIR-V."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..support.errors import InputError, Location
from .messages import StageCode
from .spirv import Decoration, Module, Op

_INPUT_CLASS, _OUTPUT_CLASS = 1, 3
_MOST_LOCATIONS = 64
_GLSL_TYPES = {"SFLOAT": "float", "SINT": "int", "UINT": "uint"}


class Varying(NamedTuple):
    """A scalar or a vector among a stage's inputs or outputs."""

    location: int
    component: int
    kind: str  # SFLOAT, SINT or UINT
    bits: int
    length: int  # of the vector
    is_used: bool = True
    is_continuation: bool = False  # the part of a 64-bit vector that is in its second location
    is_second_source: bool = False  # the second colour of dual-source blending

    @property
    def words(self) -> int:
        return min(self.length * (2 if self.bits == 64 else 1), 4)

    def __str__(self) -> str:
        name = _GLSL_TYPES[self.kind] + (f"{self.bits}_t" if self.bits != 32 else "")
        place = f" from component {self.component}" if self.component else ""
        return (name if self.length == 1 else f"{self.length} x {name}") + place


def interface(module: Module, code: StageCode) -> tuple[list[Varying], list[Varying]]:
    """The inputs and the outputs of an entry point, without the built-in ones."""
    found: dict[int, list[Varying]] = {_INPUT_CLASS: [], _OUTPUT_CLASS: []}
    for variable, type_id, storage in module.variables:
        if storage in found and variable in module.entries[code.stage, code.entry]:
            decorations = module.decorations[variable]
            element = module.types[type_id][1] if Decoration.PER_VERTEX in decorations else type_id
            varyings = _varyings(module, element, decorations, -1)
            is_used, is_second = variable in module.read, decorations.get(Decoration.INDEX) == 1
            found[storage] += (each._replace(is_used=is_used, is_second_source=is_second) for each in varyings)
    return found[_INPUT_CLASS], found[_OUTPUT_CLASS]


def _varyings(module: Module, type_id: int, decorations: Mapping[int, int], location: int) -> list[Varying]:
    """`location` is the next free one, or -1 where there is none."""
    location, component = decorations.get(Decoration.LOCATION, location), decorations.get(Decoration.COMPONENT, 0)
    opcode, *operands = module.types[type_id]
    if opcode == Op.STRUCT:
        parts = [(each, module.decorations[type_id, index]) for index, each in enumerate(operands)]
    elif location < 0:
        return []
    elif opcode in (Op.ARRAY, Op.MATRIX):
        length = module.value(operands[1]) if opcode == Op.ARRAY else operands[1]
        parts = [(operands[0], {Decoration.COMPONENT: component})] * min(length, _MOST_LOCATIONS)
    else:
        scalar, count = operands if opcode == Op.VECTOR else (type_id, 1)
        opcode, bits, *signed = module.types[scalar]
        kind = "SFLOAT" if opcode == Op.FLOAT else "SINT" if signed[0] else "UINT"
        second = [Varying(location + 1, 0, kind, bits, count - 2, is_continuation=True)]
        return [Varying(location, component, kind, bits, count), *second * (bits * count > 128)]
    found: list[Varying] = []
    for part, its_decorations in parts:
        if len(found) < _MOST_LOCATIONS:
            found += _varyings(module, part, its_decorations, found[-1].location + 1 if found else location)
    return found


def check_interfaces(outputs: Sequence[Varying], inputs: Sequence[Varying], vertex: Location, at: Location) -> None:
    """Each component that the fragment shader reads must be written, and with the same type."""
    written = {(each.location, each.component + index): each for each in outputs for index in range(each.words)}
    for each in (each for each in inputs if each.is_used):
        subject = f"its input at location {each.location} is {each}"
        others = [written.get((each.location, each.component + index)) for index in range(each.words)]
        if not all(other and (other.kind, other.bits) == (each.kind, each.bits) for other in others):
            there = next((other for other in outputs if other.location == each.location), None)
            raise InputError(f"{subject}, but {vertex.file} writes {there or 'nothing'} there", at)
