"""Bytes to the Instruction values that they encode."""

from collections.abc import Mapping
from functools import cache

from ..machine.instruction import Instruction
from ..machine.machine import Machine
from ..machine.specs import Form, Spec, Unit
from ..support.errors import InputError
from . import export_encoding, image_encoding, interpolation_encoding, vector_decoding
from . import memory_encoding as memory
from . import scalar_encoding as scalar
from .layouts import BitFields, Fields, Layout, layout_of, layouts
from .operands import Undecodable
from .vector_encoding import DPP, DPP8, DPP8_FI, SDWA

_EXTENSIONS = {SDWA: "sdwa", DPP: "dpp", DPP8: "dpp8", DPP8_FI: "dpp8"}


def decode(code: bytes, machine: Machine) -> dict[int, Instruction]:
    """By byte offset. All of `code` must be instructions."""
    instructions, offset = {}, 0
    while offset < len(code):
        instructions[offset], size = decode_at(code, offset, machine)
        offset += size
    return instructions


def decode_at(code: bytes, offset: int, machine: Machine) -> tuple[Instruction, int]:
    """The instruction and its size. An operand is narrowed to the bytes that are read, a result to those written."""
    reader = _Reader(code, offset)
    try:
        return _instruction(reader, machine), reader.position - offset
    except Undecodable as error:
        words = " ".join(code[at : at + 4][::-1].hex() for at in range(max(offset, 0), reader.position, 4))
        raise InputError(f"cannot decode byte {offset:#x} ({words.strip()}) for {machine.name}: {error}") from None


class _Reader:
    def __init__(self, code: bytes, offset: int) -> None:
        self.code, self.start, self.position = code, offset, offset

    def word(self) -> int:
        if not 0 <= self.position <= len(self.code) - 4:
            raise Undecodable("the code ends here")
        self.position += 4
        return int.from_bytes(self.code[self.position - 4 : self.position], "little")

    def fields(self, layout: Layout, first: int) -> Fields:
        word = first | sum(self.word() << shift for shift in range(32, 8 * layout.size, 32))
        fields = layout.unpack(word)
        if layout.pack(fields) != word:
            raise Undecodable(f"it sets bits of {layout.name} that are not supported")
        return fields


def _instruction(reader: _Reader, machine: Machine) -> Instruction:
    first = reader.word()
    if not (layout := layout_of(first, machine.chip.gfx)):
        raise Undecodable("its format is not supported")
    words = BitFields(reader.fields(layout, first))
    if layout.name == "vopd":
        return _pair(reader, words, machine)
    if layout.name == "exp":
        return export_encoding.decode(words, machine)
    # In a 16-bit interpolation, src0 names an attribute.
    is_extensible = layout.name.startswith("vop") and (
        layout.name != "vop3" or "vintrp" not in layouts(machine.chip.gfx)
    )
    extension = _EXTENSIONS.get(words.fields["src0"], "") if is_extensible else ""
    variants = _variants(layout.name, extension, words.fields["op"], machine)
    if extension:
        words.extension = reader.fields(layouts(machine.chip.gfx)[extension], reader.word())
    spec, form = _variant(variants, words)
    if "image" in spec.traits:
        words.nsa = b"".join(reader.word().to_bytes(4, "little") for _ in range(words.fields.get("nsa", 0)))
        return image_encoding.decode(spec, words, machine)
    if interpolation_encoding.covers(spec):
        return interpolation_encoding.decode(spec, form, words, machine)
    if spec.unit is Unit.VALU:
        words.literal = reader.word() if vector_decoding.has_literal(spec, form, words) else None
        return vector_decoding.decode(spec, form, words, machine)
    if layout.name in scalar.FORMATS:
        words.literal = reader.word() if scalar.has_literal(form, words) else None
        return scalar.decode(spec, form, words, machine, reader.start)
    words.literal = reader.word() if memory.has_literal(form, words) else None
    return memory.decode(spec, words, machine)


def _pair(reader: _Reader, words: BitFields, machine: Machine) -> Instruction:
    fields = words.fields
    second = BitFields({name[2:]: value for name, value in fields.items() if name.startswith("y_")})
    second.fields["dst"] = fields["y_dst"] << 1 | ~fields["dst"] & 1
    halves = [(*_variants("vopd", "", each.fields["op"], machine)[0], each) for each in (words, second)]
    if any(vector_decoding.has_literal(*half) for half in halves):
        words.literal = second.literal = reader.word()
    instruction, partner = (vector_decoding.decode(*half, machine) for half in halves)
    instruction.partner = partner
    return instruction


@cache
def _names(machine: Machine) -> Mapping[tuple[str, str, int | None], list[str]]:
    """Several instructions share an opcode where a bit such as `clamp` tells them apart."""
    names: dict[tuple[str, str, int | None], list[str]] = {}
    for name in machine.specs:
        for encoding in (machine.opcodes.get(name) or machine.opcodes[name.partition(".")[0]]).encodings:
            names.setdefault(encoding[:3], []).append(name)
    return names


@cache
def _variants(format: str, extension: str, opcode: int, machine: Machine) -> list[tuple[Spec, Form]]:
    found = []
    for name in _names(machine).get((format, extension, opcode), ()):
        spec = machine.specs[name]
        forms = (each for each in (*spec.forms, spec.dual) if each and each.format == format)
        if form := next((each for each in forms if each.encoding == (extension or format)), None):
            found.append((spec, form))
    if not found:
        raise Undecodable(f"opcode {opcode} of {format}{' with ' * bool(extension)}{extension} is not supported")
    return found


def _variant(variants: list[tuple[Spec, Form]], words: BitFields) -> tuple[Spec, Form]:
    fields = words.extension | words.fields
    telling = [name for _, form in variants for name, _ in form.preset if name != "imm"]  # any message is one
    for spec, form in sorted(variants, key=lambda each: not each[1].preset):
        if all(fields[name] == value for name, value in (dict.fromkeys(telling, 0) | dict(form.preset)).items()):
            return spec, form
    raise Undecodable(f"this variant of {variants[0][0].mnemonic} is not supported")
