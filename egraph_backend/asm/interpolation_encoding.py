"""Interpolation and lds_param_load: to bit fields, from them, and as text."""

from ..machine.instruction import Instruction, Operand, Result
from ..machine.locations import M0, Reg, sgpr
from ..machine.machine import Machine
from ..machine.specs import DstUnused, Form, Spec
from .layouts import BitFields, Fields
from .operands import FIRST_VGPR, Undecodable, read_register, register_code, register_text
from .vector_encoding import RESULT_OPSEL

# By encoding: the field of each operand that it names.
_SOURCE_FIELDS = {
    "vintrp": {0: "vsrc"},
    "vop3": {0: "src1", 2: "src2"},
    "vinterp": {0: "src0", 1: "src1", 2: "src2"},
    "ldsdir": {},
}
_IMMEDIATES = ("attr", "chan", "high", "param", "clamp", "wait_exp", "wait_vdst", "wait_vsrc")
_PARAMETERS = ("p10", "p20", "p0")


def covers(spec: Spec) -> bool:
    return "interpolates" in spec.traits or "parameter" in spec.traits


def _source_fields(form: Form) -> dict[int, str]:
    names = _SOURCE_FIELDS[form.encoding]
    return {index: names[index] for index, slot in enumerate(form.sources) if index in names and slot.vgpr}


def encode(instruction: Instruction, form: Form, machine: Machine) -> BitFields:
    fields = {name: instruction.fields.get(name, 0) for name in _IMMEDIATES}
    target = instruction.results[0].target
    assert isinstance(target, Reg)
    fields |= {"dst": target.number, "op_sel": RESULT_OPSEL * bool(target.byte), "neg": 0, "vsrc": fields["param"]}
    fields["src0"] = fields["attr"] | fields["chan"] << 6 | fields["high"] << 8  # as VOP3 has them
    for index, name in _source_fields(form).items():
        operand = instruction.operands[index]
        assert isinstance(operand.source, Reg)
        fields[name] = operand.source.number if name == "vsrc" else register_code(operand.source, machine)
        fields["op_sel"] |= bool(operand.source.byte) << index
        fields["neg"] |= operand.neg << index
    return BitFields(fields)


def decode(spec: Spec, form: Form, words: BitFields, machine: Machine) -> Instruction:
    fields, names = dict(words.fields), _source_fields(form)
    halves = fields.get("op_sel", 0)
    selectable = sum(1 << index for index, slot in enumerate(form.sources) if slot.stride == 2)
    if halves & ~(selectable | RESULT_OPSEL * bool(form.results[0].unused_modes)):
        raise Undecodable("it has no high half to select")
    if form.encoding == "vop3":
        if any(fields[name] for name in ("abs", "neg", "clamp", "omod")):
            raise Undecodable("modifiers of a 16-bit interpolation are not supported")
        fields |= {"attr": fields["src0"] & 63, "chan": fields["src0"] >> 6 & 3, "high": fields["src0"] >> 8}
    elif form.encoding == "vintrp" and not names:
        if fields["vsrc"] >= len(_PARAMETERS):
            raise Undecodable("it moves a parameter that does not exist")
        fields["param"] = fields["vsrc"]

    def register(code: int, size: int, is_high: int) -> Reg:
        if code < FIRST_VGPR:
            raise Undecodable(f"operand {code} is not a VGPR")
        return read_register(code, size, machine).part(2 * bool(is_high), size)

    target = register(FIRST_VGPR + fields["dst"], form.results[0].size, halves & RESULT_OPSEL)
    operands = [Operand(sgpr(M0) if slot.fixed else target) for slot in form.sources]
    for index, name in names.items():
        source = register(fields[name] + FIRST_VGPR * (name == "vsrc"), form.sources[index].size, halves >> index & 1)
        operands[index] = Operand(source, neg=bool(fields.get("neg", 0) >> index & 1))
    result = Result(target, DstUnused.KEEP if form.results[0].unused_modes else DstUnused.ANY)
    return Instruction(spec, [result], operands, {name: fields[name] for name in _IMMEDIATES if fields.get(name)}, form)


def text(instruction: Instruction, form: Form, words: BitFields, machine: Machine) -> str:
    fields, parts = words.fields, []
    for index in _source_fields(form):
        operand = instruction.operands[index]
        parts.append("-" * operand.neg + register_text(operand.source, machine, half=form.sources[index].true16))
    if form.encoding == "vintrp" and not parts:
        parts = [_PARAMETERS[fields["param"]]]
    if form.encoding != "vinterp":
        parts.insert(1, f"attr{fields['attr']}.{'xyzw'[fields['chan']]}")
    parts.insert(0, register_text(instruction.results[0].target, machine, half=form.results[0].true16))
    return " ".join([instruction.spec.mnemonic, ", ".join(parts), *_options(form, fields, machine)])


def _options(form: Form, fields: Fields, machine: Machine) -> list[str]:
    flags = [name for name in ("high", "clamp") if fields[name]]
    if form.encoding == "vinterp":
        return [*flags, f"wait_exp:{fields['wait_exp']}"]
    if form.encoding != "ldsdir":
        return [*flags, "op_sel:[0,0,0,1]"] if fields["op_sel"] else flags
    if machine.has("parameter_load_waits"):
        return [f"wait_va_vdst:{fields['wait_vdst']}", f"wait_vm_vsrc:{fields['wait_vsrc']}"]
    return [f"wait_vdst:{fields['wait_vdst']}"]
