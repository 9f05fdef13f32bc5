"""Vector ALU instructions to bit fields. SDWA selects and opsel bits come from the byte offsets of the registers."""

from ..machine.constants import Encoded
from ..machine.instruction import Extend, Instruction, Operand
from ..machine.legality import narrowed
from ..machine.locations import VCC, File, Reg
from ..machine.machine import Machine
from ..machine.specs import DstUnused, Form, SourceSlot, Spec
from .layouts import BitFields, Fields
from .operands import FIRST_VGPR, operand_code, register_code

# The values of src0 that announce a further word. The second for DPP8 also fetches from inactive lanes.
SDWA, DPP, DPP8, DPP8_FI = 249, 250, 233, 234
WORD_0, DWORD = 4, 6  # SDWA selects; the bytes come before them
UNUSED = (DstUnused.ZERO, DstUnused.SIGN, DstUnused.KEEP)
HIGH_HALF = 0x80  # of a true16 register, in a short encoding
RESULT_OPSEL = 8
DPP_FIELDS = ("dpp_ctrl", "row_mask", "bank_mask", "bound_ctrl", "fi")
SOURCE_FIELDS = ("src0", "src1", "src2")


def explicit_sources(spec: Spec, form: Form) -> list[int]:
    """The operands that go into src0, src1 and src2."""
    assert spec.definition
    pairs = enumerate(zip(spec.definition.parameters, form.sources, strict=False))
    return [index for index, (each, slot) in pairs if each.name != "acc" and not slot.fixed and slot.kind[0] != "k"]


def is_long(form: Form) -> bool:
    return form.format in ("vop3", "vop3p")


def encode(instruction: Instruction, form: Form, machine: Machine) -> BitFields:
    given, operands = instruction.fields, instruction.operands
    words = BitFields({})
    explicit = explicit_sources(instruction.spec, form)
    for index, (operand, slot) in enumerate(zip(operands, form.sources, strict=False)):
        if index in explicit or slot.kind[0] == "k" or slot.fixed:
            words.sources[index] = encoded = operand_code(operand, slot, machine)
            words.literal = words.literal if encoded.literal is None else encoded.literal
    sources = [(operands[index], form.sources[index], words.sources[index]) for index in explicit]
    fields = words.fields = _registers(instruction, form, sources, machine)
    modified = fields if is_long(form) else words.extension
    for position, (operand, _, _) in enumerate(sources):
        modified["neg"] = modified.get("neg", 0) | operand.neg << position
        modified["abs"] = modified.get("abs", 0) | (operand.abs or operand.neg_hi) << position
    modified |= {"clamp": given.get("clamp", 0), "omod": given.get("omod", 0), **dict(form.preset)}
    if form.format == "vop3p":
        fields |= _packed_selects(sources)
        _share_literal(sources, words)
    elif form.flags:  # a permlane has them in place of opsel
        fields["op_sel"] = given.get("fi", 0) | given.get("bound_ctrl", 0) << 1
    if form.base:
        words.extension["vsrc0"] = fields["src0"] % FIRST_VGPR
    if form.encoding == "sdwa":
        words.extension |= _sdwa_sources(sources) | _sdwa_result(instruction, form, machine)
        fields["src0"] = SDWA
    elif form.encoding == "dpp":
        words.extension |= {name: given.get(name, 0) for name in DPP_FIELDS}
        fields["src0"] = DPP
    elif form.encoding == "dpp8":
        words.extension["dpp8"] = given["dpp8"]
        fields["src0"] = DPP8_FI if given.get("fi") else DPP8
    return words


_Source = tuple[Operand, SourceSlot, Encoded]


def _is_high(storage: object) -> bool:
    return isinstance(storage, Reg) and storage.byte >= 2


def _registers(instruction: Instruction, form: Form, sources: list[_Source], machine: Machine) -> Fields:
    long = is_long(form)
    fields, halves = {}, 0
    for position, (operand, slot, encoded) in enumerate(sources):
        number = encoded.code if long or not position else encoded.code % FIRST_VGPR
        is_high = slot.stride == 2 and _is_high(operand.source)
        fields[SOURCE_FIELDS[position]] = number | HIGH_HALF if is_high and not long else number
        halves |= is_high << position
    if form.results:
        target, result_slot = instruction.results[0].target, form.results[0]
        is_high = result_slot.stride == 2 and _is_high(target)
        fields["dst"] = register_code(target, machine) % FIRST_VGPR | (HIGH_HALF if is_high and not long else 0)
        is_tied_to_third = result_slot.tied == 2 and len(sources) == 2
        accumulates = is_tied_to_third and form.sources[2].vgpr and not form.sources[2].optional
        halves |= is_high * (RESULT_OPSEL | 4 * accumulates)
    if len(form.results) == 2 and form.results[1].file is File.SGPR:
        fields["carry"] = register_code(instruction.results[1].target, machine)
    return fields | {"op_sel": halves}


def _packed_selects(sources: list[_Source]) -> Fields:
    """In a mixed-precision instruction, `op_sel_hi` marks the operands that are f16."""
    low, high = 0, 7
    for position, (operand, slot, encoded) in enumerate(sources):
        half = int(_is_high(operand.source))
        if slot.kind == "mix":
            halves = half, int(operand.extend is Extend.FLOAT)
        elif not isinstance(operand.source, Reg):
            halves = encoded.halves
        else:
            halves = (half, half) if half or operand.extend is Extend.SPLAT else (1, 0) if operand.swap else (0, 1)
        low |= halves[0] << position
        high ^= (1 - halves[1]) << position
    return {"op_sel": low, "op_sel_hi": high}


def _share_literal(sources: list[_Source], words: BitFields) -> None:
    """In ACO's code, the operands of a mixed-precision instruction may be different halves of its literal."""
    literals = {at: code.literal for at, (_, slot, code) in enumerate(sources) if slot.kind == "mix" and code.literal}
    if len(values := list(dict.fromkeys(literals.values()))) > 1:
        whole = words.literal = max(values) if max(values) > 0xFFFF else values[0] | values[1] << 16
        for position, value in literals.items():
            words.fields["op_sel"] |= (value not in (whole, whole & 0xFFFF)) << position


def _select(byte: int, size: int) -> int:
    return byte if size == 1 else WORD_0 + byte // 2 if size == 2 else DWORD


def _sdwa_sources(sources: list[_Source]) -> Fields:
    fields = {"sext": 0, "scalar": 0}
    for position, (operand, slot, encoded) in enumerate(sources):
        select, source = _select(0, slot.size), operand.source
        if isinstance(source, Reg):
            select = _select(source.byte, min(source.size, slot.size))
            fields["sext"] |= (operand.extend is Extend.SIGN and slot.sign_extends) << position
        fields[f"src{position}_sel"] = select
        fields["scalar"] |= (encoded.code < FIRST_VGPR) << position
    return fields


def _sdwa_result(instruction: Instruction, form: Form, machine: Machine) -> Fields:
    (target, unused, _), slot = narrowed(instruction.results[0]), form.results[0]
    assert isinstance(target, Reg)
    if slot.file is File.SGPR:
        return {} if slot.fixed or target.number == VCC else {"mask": register_code(target, machine), "names_mask": 1}
    select = _select(target.byte, target.size) if slot.narrows else DWORD
    return {"dst_sel": select, "dst_unused": UNUSED.index(unused) if unused in UNUSED and select != DWORD else 0}
