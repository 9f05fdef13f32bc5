"""Vector ALU instructions in LLVM's syntax."""

from ..machine.instruction import Instruction
from ..machine.locations import EXEC, Const, File, Reg
from ..machine.machine import Machine
from ..machine.specs import Form
from .layouts import BitFields, Fields
from .operands import register_text, source_text
from .vector_encoding import DPP8_FI, RESULT_OPSEL, explicit_sources, is_long

_SELECTS = ("BYTE_0", "BYTE_1", "BYTE_2", "BYTE_3", "WORD_0", "WORD_1", "DWORD")
_UNUSED = ("UNUSED_PAD", "UNUSED_SEXT", "UNUSED_PRESERVE")
_OMODS = ("", "mul:2", "mul:4", "div:2")
_ROW_SHIFTS = {0x100: "row_shl", 0x110: "row_shr", 0x120: "row_ror"}
_ROW_PICKS = {0x150: "row_share", 0x160: "row_xmask"}  # from GFX10
_MIRRORS = {0x140: "row_mirror", 0x141: "row_half_mirror"}
_ACROSS_ROWS = {
    0x130: "wave_shl:1", 0x134: "wave_rol:1", 0x138: "wave_shr:1", 0x13C: "wave_ror:1",
    0x142: "row_bcast:15", 0x143: "row_bcast:31",
}  # fmt: skip


def text(instruction: Instruction, form: Form, words: BitFields, machine: Machine) -> str:
    explicit = explicit_sources(instruction.spec, form)
    parts = [
        register_text(result.target, machine, slot.size, half=slot.true16)
        for index, (result, slot) in enumerate(zip(instruction.results, form.results, strict=True))
        if slot.fixed != EXEC and not (index and slot.file is File.VGPR)
    ]
    for index in words.sources:
        if index in explicit or form.encoding != "vopd" or not form.sources[index].fixed:
            is_signed = index in explicit and words.extension.get("sext", 0) >> explicit.index(index) & 1
            shown = _source(instruction, index, form, words, machine)
            parts.append(f"sext({shown})" if is_signed else shown)
    options = _options(form, words, len(explicit), machine)
    if _names_show_halves(instruction, form):
        options = [each for each in options if not each.startswith("op_sel")]
    return " ".join(filter(None, [_mnemonic(instruction, form), ", ".join(parts), *options]))


def dpp_text(control: int, machine: Machine) -> str | None:
    """None if the generation has no such pattern."""
    group, count = control & ~15, control & 15
    if control < 0x100:
        return f"quad_perm:{_listed(control, 4, 2)}"
    if (group in _ROW_SHIFTS and count) or (group in _ROW_PICKS and machine.has("dpp_row_share")):
        return f"{(_ROW_SHIFTS | _ROW_PICKS)[group]}:{count}"
    return _MIRRORS.get(control) or (_ACROSS_ROWS.get(control) if machine.has("dpp_across_rows") else None)


def _names_show_halves(instruction: Instruction, form: Form) -> bool:
    """A true16 instruction has v1.l and v1.h, but no such names for SGPRs."""
    is_true16 = any(slot.true16 for slot in form.sources) or any(slot.true16 for slot in form.results)
    sources = (each.source for each in instruction.operands)
    return is_true16 and not any(isinstance(each, Reg) and each.file is File.SGPR and each.byte for each in sources)


def _mnemonic(instruction: Instruction, form: Form) -> str:
    spec = instruction.spec
    if form.encoding == "vopd":
        return f"v_dual_{spec.mnemonic.removeprefix('v_')}"
    if form.base:
        return spec.mnemonic + ("_sdwa" if form.encoding == "sdwa" else "_e64_dpp" if is_long(form) else "_dpp")
    if all(is_long(each) == is_long(form) for each in spec.forms):
        return spec.mnemonic
    return spec.mnemonic + ("_e64" if is_long(form) else "_e32")


def _source(instruction: Instruction, index: int, form: Form, words: BitFields, machine: Machine) -> str:
    operand, slot = instruction.operands[index], form.sources[index]
    shown = source_text(operand, words.sources[index], slot, machine)
    if slot.kind.startswith("pk_") or "matrix" in instruction.spec.traits:
        return shown
    if operand.abs:
        shown = f"|{shown}|"
    if operand.neg:  # a minus sign before a number would be part of it
        return f"neg({shown})" if isinstance(operand.source, Const) and not operand.abs else f"-{shown}"
    return shown


def _listed(value: int, count: int, width: int = 1) -> str:
    return f"[{','.join(str(value >> width * index & (1 << width) - 1) for index in range(count))}]"


def _options(form: Form, words: BitFields, count: int, machine: Machine) -> list[str]:
    fields, extension = words.fields, words.extension
    modified = fields if is_long(form) else extension
    options = _packed_options(form, fields, count) if form.format == "vop3p" else []
    if form.format == "vop3" and (halves := fields["op_sel"]):
        sources = sum(not slot.optional for slot in form.sources)
        bits = halves & 7 | bool(halves & RESULT_OPSEL) << sources
        has_bit_for_result = form.results[0].file is File.VGPR
        options.append(f"op_sel:{_listed(bits, 2 if form.flags else sources + has_bit_for_result)}")
    options += ["clamp" * modified.get("clamp", 0), _OMODS[modified.get("omod", 0)]]
    if form.encoding == "sdwa":
        if "dst_sel" in extension:
            options += [f"dst_sel:{_SELECTS[extension['dst_sel']]}", f"dst_unused:{_UNUSED[extension['dst_unused']]}"]
        options += [f"src{index}_sel:{_SELECTS[extension[f'src{index}_sel']]}" for index in range(count)]
    elif form.encoding == "dpp":
        if not (pattern := dpp_text(extension["dpp_ctrl"], machine)):
            raise ValueError(f"{machine.name} has no DPP pattern {extension['dpp_ctrl']:#x}")
        options += [pattern, *(f"{name}:{extension[name]:#x}" for name in ("row_mask", "bank_mask"))]
        options += [f"{name}:1" for name in ("bound_ctrl", "fi") if extension[name]]
    elif form.encoding == "dpp8":
        options += [f"dpp8:{_listed(extension['dpp8'], 8, 3)}", "fi:1" if fields["src0"] == DPP8_FI else ""]
    return options


def _packed_options(form: Form, fields: Fields, count: int) -> list[str]:
    is_mix, every = form.sources[0].kind == "mix", (1 << count) - 1
    shown = [("op_sel", "op_sel", 0), ("op_sel_hi", "op_sel_hi", 0 if is_mix else every)]
    shown += [] if is_mix else [("neg_lo", "neg", 0), ("neg_hi", "abs", 0)]
    return [f"{label}:{_listed(fields[name], count)}" for label, name, usual in shown if fields[name] & every != usual]
