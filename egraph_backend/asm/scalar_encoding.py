"""Scalar ALU and control instructions: to bit fields, from them, and as text."""

from ..machine.constants import LITERAL
from ..machine.instruction import Instruction, Operand, Result
from ..machine.locations import NULL, SCC, Const, File, sgpr
from ..machine.machine import Machine
from ..machine.specs import Form, Spec
from .immediates import immediate_text
from .layouts import BitFields
from .operands import Undecodable, operand_code, read_register, read_source, register_code, register_text, source_text

FORMATS = ("sop1", "sop2", "sopc", "sopk", "sopp")


def encode(instruction: Instruction, form: Form, machine: Machine, address: int) -> BitFields:
    words = BitFields({"imm": instruction.fields.get("imm", 0), **dict(form.preset)})
    fields = words.fields
    if "target" in instruction.fields:
        distance = (instruction.fields["target"] - address - 4) // 4
        if not -0x8000 <= distance < 0x8000:
            raise ValueError("the branch does not reach its target")
        fields["imm"] = distance & 0xFFFF
    if form.encoding == "sopk" and not form.sources:
        fields["dst"] = register_code(sgpr(NULL), machine)
    if _has_register_result(form):
        fields["dst"] = register_code(instruction.results[0].target, machine)
    for index, name in _source_fields(form).items():
        as_literal = name == "src1" and bool(instruction.fields.get("literal"))
        encoded = operand_code(instruction.operands[index], form.sources[index], machine, as_literal=as_literal)
        words.sources[index], fields[name] = encoded, encoded.code
        words.literal = words.literal if encoded.literal is None else encoded.literal
    return words


def has_literal(form: Form, words: BitFields) -> bool:
    return any(words.fields.get(name, LITERAL) == LITERAL for name in _source_fields(form).values() if name != "imm")


def decode(spec: Spec, form: Form, words: BitFields, machine: Machine, address: int) -> Instruction:
    fields, names = words.fields, _source_fields(form)
    results = [
        Result(SCC if slot.file is File.SCC else read_register(fields["dst"], slot.size, machine))
        for slot in form.results
    ]
    operands = []
    for index, slot in enumerate(form.sources):
        if index not in names:
            fixed = sgpr(slot.fixed, slot.size // 4) if slot.fixed else None
            operands.append(Operand(SCC if slot.kind == "scc" else fixed or results[0].target))
        elif names[index] == "imm":
            operands.append(Operand(Const(fields["imm"], 2)))
        else:
            operands.append(read_source(fields.get(names[index], LITERAL), words.literal or 0, slot, machine))
    immediate = {"imm": fields["imm"]} if fields.get("imm") and "imm" not in names.values() else {}
    if form.encoding == "sopp" and "branch" in spec.traits:
        immediate = {"target": address + 4 + 4 * ((fields["imm"] ^ 0x8000) - 0x8000)}
    if form.encoding == "sopk" and not (operands or results) and fields["dst"] != register_code(sgpr(NULL), machine):
        raise Undecodable("it adds a register to its count")
    # An addition that waits for a relocation has a literal, whatever its value.
    if fields.get("src1") == LITERAL and form.sources[1].size == 4 and machine.is_inline(Const(words.literal or 0, 4)):
        immediate["literal"] = 1
    return Instruction(spec, results, operands, immediate, form)


def text(instruction: Instruction, form: Form, words: BitFields, machine: Machine) -> str:
    spec, imm = instruction.spec, words.fields["imm"]
    parts = [register_text(instruction.results[0].target, machine)] if _has_register_result(form) else []
    for index, code in words.sources.items():
        slot = form.sources[index]
        parts.append(hex(imm) if slot.kind == "k16" else source_text(instruction.operands[index], code, slot, machine))
    parts += [hex(value) for name, value in form.preset if name != "imm"]
    if form.encoding == "sopp":
        parts += immediate_text(spec, imm, machine)
    elif form.encoding == "sopk" and all(slot.kind != "k16" for slot in form.sources):
        parts = [hex(imm), *parts] if form.sources else [*(parts or ["null"]), hex(imm)]
    return f"{spec.mnemonic} {', '.join(parts)}".rstrip()


def _has_register_result(form: Form) -> bool:
    return bool(form.results) and form.results[0].file is File.SGPR


def _source_fields(form: Form) -> dict[int, str]:
    """The field of each operand that the encoding does not imply."""
    tied = form.results[0].tied if form.results else None
    free = iter(("dst",) if form.encoding == "sopk" else ("src0", "src1"))
    return {
        index: {"k16": "imm", "k32": "literal"}.get(slot.kind) or next(free)
        for index, slot in enumerate(form.sources)
        if index != tied and slot.kind not in ("scc", "mask") and form.encoding != "sopp"
    }
