"""One instruction to its bytes, and to the text from which llvm-mc makes the same bytes."""

from ..machine.instruction import Instruction
from ..machine.machine import Machine
from ..machine.specs import Form, Unit
from ..support.errors import UnsupportedError
from . import export_encoding, image_encoding, interpolation_encoding, vector_encoding, vector_text
from . import memory_encoding as memory
from . import scalar_encoding as scalar
from .layouts import BitFields, layouts


def encode(instruction: Instruction, machine: Machine, address: int = 0) -> bytes:
    """Its form must have been chosen. A branch's `target` is a byte address, and so needs the branch's own."""
    return _bytes(instruction, _words(instruction, machine, address), machine)


def text_of(instruction: Instruction, machine: Machine, address: int = 0) -> str:
    return _text(instruction, _words(instruction, machine, address), machine)


def bytes_and_text(instruction: Instruction, machine: Machine, address: int) -> tuple[bytes, str]:
    words = _words(instruction, machine, address)
    return _bytes(instruction, words, machine), _text(instruction, words, machine)


def _form(instruction: Instruction) -> Form:
    if not instruction.form:
        raise ValueError(f"no encoding has been chosen for {instruction.spec.name}")
    return instruction.form


def _words(instruction: Instruction, machine: Machine, address: int) -> BitFields:
    form, spec = _form(instruction), instruction.spec
    if "image" in spec.traits:
        return image_encoding.encode(instruction, form, machine)
    if interpolation_encoding.covers(spec):
        return interpolation_encoding.encode(instruction, form, machine)
    if spec.unit is Unit.EXPORT:
        return export_encoding.encode(instruction, machine)
    if spec.unit is Unit.VALU:
        return vector_encoding.encode(instruction, form, machine)
    if form.encoding in scalar.FORMATS:
        return scalar.encode(instruction, form, machine, address)
    return memory.encode(instruction, form, machine)


def _bytes(instruction: Instruction, words: BitFields, machine: Machine) -> bytes:
    form, literal = _form(instruction), words.literal
    fields = words.fields | {"op": _opcode(instruction)}
    if partner := instruction.partner:
        second = _words(partner, machine, 0)
        fields |= {f"y_{name}": value for name, value in second.fields.items()}
        fields |= {"y_op": _opcode(partner), "y_dst": second.fields["dst"] >> 1}
        literal = second.literal if literal is None else literal
    layout = layouts(machine.chip.gfx)[form.format]
    code = layout.pack(fields).to_bytes(layout.size, "little") + words.nsa
    if form.base:
        code += layouts(machine.chip.gfx)[form.encoding].pack(words.extension).to_bytes(4, "little")
    return code if literal is None else code + literal.to_bytes(4, "little")


def _opcode(instruction: Instruction) -> int:
    if (opcode := _form(instruction).opcode) is None:
        raise UnsupportedError(f"`{instruction.spec.name}` is imagined, and has no opcode")
    return opcode


def _text(instruction: Instruction, words: BitFields, machine: Machine) -> str:
    form, spec = _form(instruction), instruction.spec
    if "image" in spec.traits:
        return image_encoding.text(instruction, form, words, machine)
    if interpolation_encoding.covers(spec):
        return interpolation_encoding.text(instruction, form, words, machine)
    if spec.unit is Unit.EXPORT:
        return export_encoding.text(instruction, machine)
    if spec.unit is not Unit.VALU:
        return (scalar.text if form.encoding in scalar.FORMATS else memory.text)(instruction, form, words, machine)
    text = vector_text.text(instruction, form, words, machine)
    return f"{text} :: {text_of(instruction.partner, machine)}" if instruction.partner else text
