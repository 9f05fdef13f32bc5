"""Vector ALU instructions from their bit fields."""

from ..machine.constants import INLINE_INTEGERS, LITERAL
from ..machine.instruction import Extend, Instruction, Operand, Result
from ..machine.legality import constant_of
from ..machine.locations import SCC, Const, File, Reg, sgpr
from ..machine.machine import Machine
from ..machine.specs import DstUnused, Form, ResultSlot, SourceSlot, Spec
from .layouts import BitFields, Fields
from .operands import FIRST_VGPR, Undecodable, read_register, read_source
from .vector_encoding import (
    DPP8_FI,
    DPP_FIELDS,
    DWORD,
    HIGH_HALF,
    RESULT_OPSEL,
    SOURCE_FIELDS,
    UNUSED,
    WORD_0,
    explicit_sources,
    is_long,
)
from .vector_text import dpp_text


def has_literal(spec: Spec, form: Form, words: BitFields) -> bool:
    if any(slot.kind[0] == "k" for slot in form.sources):
        return True
    explicit = zip(SOURCE_FIELDS, explicit_sources(spec, form), strict=False)
    return any(form.sources[index].literal and words.fields[name] == LITERAL for name, index in explicit)


def decode(spec: Spec, form: Form, words: BitFields, machine: Machine) -> Instruction:
    fields = {**words.extension, **words.fields}
    if "carry" in fields and len(form.results) == 2:
        fields |= {"abs": 0, "op_sel": 0, "clamp": fields["clamp"] if machine.has("integer_clamp") else 0}
    if form.encoding == "sdwa" and form.results[0].file is File.SGPR:
        fields |= {"clamp": 0, "omod": 0} if "mask" in fields else {}
    fields |= dict.fromkeys(dict(form.preset), 0)
    results = [_result(slot, index, form, fields, machine) for index, slot in enumerate(form.results)]
    explicit = explicit_sources(spec, form)
    operands = []
    for index, slot in enumerate(form.sources):
        if index in explicit:
            operands.append(_operand(slot, explicit.index(index), form, fields, words.literal or 0, machine))
        elif slot.kind[0] == "k":
            operands.append(read_source(LITERAL, words.literal or 0, slot, machine))
        else:
            operands.append(Operand(machine.vcc if slot.fixed else results[0].target))
    if len(results) == 2 and form.results[1].tied is not None:
        assert isinstance(operands[0].source, Reg)
        results[1] = results[0]._replace(target=operands[0].source)
    if (fields.get("neg", 0) | fields.get("abs", 0)) >> len(explicit):
        raise Undecodable("it modifies an operand that it does not name")
    return Instruction(spec, results, operands, _immediates(form, fields, machine), form)


def _immediates(form: Form, fields: Fields, machine: Machine) -> Fields:
    found = {name: fields[name] for name in ("clamp", "omod") if fields.get(name)}
    if ("clamp" in found and not form.clamp) or ("omod" in found and not form.omod):
        raise Undecodable("this clamp or output modifier is not supported")
    if form.encoding == "dpp":
        if not dpp_text(fields["dpp_ctrl"], machine):
            raise Undecodable(f"{fields['dpp_ctrl']:#x} is no DPP pattern")
        return found | {name: fields[name] for name in DPP_FIELDS if fields.get(name) or name == "dpp_ctrl"}
    if form.encoding == "dpp8":
        return found | {"dpp8": fields["dpp8"]} | ({"fi": 1} if fields["src0"] == DPP8_FI else {})
    return found | {name: 1 for bit, name in enumerate(form.flags) if fields["op_sel"] >> bit & 1}


def _selected(select: int) -> tuple[int, int]:
    """The offset and size that an SDWA select stands for."""
    if select > DWORD:
        raise Undecodable("it has a select that does not exist")
    return (select, 1) if select < WORD_0 else (2 * (select - WORD_0), 2) if select < DWORD else (0, 4)


def _result(slot: ResultSlot, index: int, form: Form, fields: Fields, machine: Machine) -> Result:
    if slot.fixed:
        return Result(sgpr(slot.fixed, slot.size // 4))
    if slot.file is File.SGPR:
        if form.encoding == "sdwa":
            return Result(read_register(fields["mask"], slot.size, machine) if fields["names_mask"] else machine.vcc)
        return Result(read_register(fields["carry" if index else "dst"], slot.size, machine))
    number, offset = fields["dst"], slot.offset
    if slot.true16 and not is_long(form):
        number, offset = number & ~HIGH_HALF, 2 * (number >= HIGH_HALF)
    elif form.format == "vop3" and not form.flags and fields.get("op_sel", 0) & RESULT_OPSEL:
        if slot.stride != 2:
            raise Undecodable("its result has no high half to select")
        offset = 2
    register = read_register(FIRST_VGPR + number, slot.size, machine)
    if form.encoding != "sdwa":
        return Result(register.part(offset, slot.size), DstUnused.KEEP if slot.unused_modes else DstUnused.ANY)
    offset, size = _selected(fields["dst_sel"])
    if size == 4:
        return Result(register)
    if not slot.narrows or fields["dst_unused"] >= len(UNUSED):
        raise Undecodable("it has a select that does not exist")
    return Result(register.part(offset, size), UNUSED[fields["dst_unused"]])


def _operand(slot: SourceSlot, position: int, form: Form, fields: Fields, literal: int, machine: Machine) -> Operand:
    def bit(name: str) -> int:
        return fields.get(name, 0) >> position & 1

    code = fields["vsrc0" if form.base and not position else SOURCE_FIELDS[position]]
    has_short_field = form.base if not position else not is_long(form)
    if has_short_field and slot.vgpr and not bit("scalar"):
        code += FIRST_VGPR
    is_high = form.format == "vop3" and not form.flags and bit("op_sel")
    if slot.true16 and not is_long(form) and code >= FIRST_VGPR:
        code, is_high = code & ~HIGH_HALF, code & HIGH_HALF
    is_half = slot.kind == "mix" and bit("op_sel_hi")
    operand = read_source(code, literal, slot, machine, Extend.FLOAT if is_half else Extend.ANY)
    assert operand.source
    # A select applies to all 32 bits of the register or the literal. Above a 16-bit inline float there are zeros.
    whole = operand.source if isinstance(operand.source, Reg) else _whole_constant(code, literal, operand)
    if form.encoding == "sdwa":
        offset, size = _selected(fields[f"src{position}_sel"])
        extend = Extend.SIGN if bit("sext") else Extend.ZERO if size < slot.size else Extend.ANY
        operand = Operand(whole.part(offset, min(size, slot.size)), extend) if size < 4 else operand
    elif is_high or (is_half and bit("op_sel")):
        if slot.stride != 2:
            raise Undecodable("its operand has no high half to select")
        operand = operand._replace(source=whole.part(2, 2))
    elif form.format == "vop3p" and slot.kind != "mix" and (bit("op_sel"), bit("op_sel_hi")) != (0, 1):
        if slot.stride != 2:
            raise Undecodable("its operand has no halves to select")
        is_splat = bit("op_sel") == bit("op_sel_hi")
        operand = Operand(whole.part(2 * bit("op_sel"), 2), Extend.SPLAT) if is_splat else Operand(whole, swap=True)
    if isinstance(operand.source, Reg) and operand.source.file is File.SCC:
        if operand.source.start != SCC.start:
            raise Undecodable("this part of SCC is not supported")
        operand = operand._replace(source=SCC)
    if isinstance(operand.source, Const) and not constant_of(operand, slot, machine):
        raise Undecodable("this part of an inline constant is not supported")
    if not (bit("neg") or bit("abs")):
        return operand
    if not slot.modifiers:
        raise Undecodable("its operand takes no neg or abs")
    if slot.kind.startswith("pk_"):
        return operand._replace(neg=bool(bit("neg")), neg_hi=bool(bit("abs")))
    return operand._replace(neg=bool(bit("neg")), abs=bool(bit("abs")))


def _whole_constant(code: int, literal: int, operand: Operand) -> Const:
    assert isinstance(operand.source, Const)
    value = literal if code == LITERAL else INLINE_INTEGERS.get(code, operand.source.value)
    return Const(value & 0xFFFFFFFF, 4)
