"""Whether one form of an instruction can take its operands, results and fields as they stand."""

from collections.abc import Hashable, Mapping

from .constants import INLINE_INTEGERS, Encoded, encode_constant
from .instruction import Extend, Instruction, Operand, Result
from .locations import EXEC, M0, NULL, VCC, Const, File, Part, Reg, Source, Storage
from .machine import Machine
from .specs import DstUnused, Form, ResultSlot, SourceSlot, Unit

_FLAGS = ("glc", "slc", "dlc", "scope", "th", "offset0", "offset1")
_UNWRITABLE = {Unit.VALU: (M0,), Unit.SMEM: (M0, NULL, EXEC, EXEC + 1)}


def encoded_size(instruction: Instruction, form: Form, machine: Machine) -> int | None:
    """In bytes, with the literal; None if the form cannot take the instruction."""
    operands = with_old_value(instruction.operands, form)
    if form.avoided or (len(operands), len(instruction.results)) != (len(form.sources), len(form.results)):
        return None
    if not _fields_fit(instruction.fields, form, machine) or _is_unwritable_mix(operands, form):
        return None
    for result, slot in zip(instruction.results, form.results, strict=True):
        if not _result_fits(narrowed(result), slot, operands, instruction.spec.unit, machine):
            return None
    bus: set[Hashable] = set()
    literals: set[int] = set()
    for operand, source_slot in zip(operands, form.sources, strict=True):
        source = operand.source
        if not _operand_fits(operand, source_slot, form, machine):
            return None
        if isinstance(source, Const):
            constant = constant_of(operand, source_slot, machine)
            if not (constant and _can_be_written(constant, operand, source_slot)):
                return None
            if constant.literal is not None:
                literals.add(constant.literal)
        elif source and source.file is File.SGPR:
            bus.add((*_register_of(source), source_slot.size > 4, source_slot.fixed))
    if len(literals) > 1 or (form.bus is not None and len(bus) + len(literals) > form.bus):
        return None
    return form.size + 4 * len(literals)


def with_old_value(operands: list[Operand], form: Form) -> list[Operand]:
    """A DPP instruction may leave out its last operand."""
    lacks_it = form.encoding.startswith("dpp") and len(operands) < len(form.sources)
    return [*operands, Operand(None)] if lacks_it else operands


def narrowed(result: Result) -> Result:
    if result.insert and result.target:
        return Result(result.target.part(*result.insert), DstUnused.ZERO)
    return result


def constant_of(operand: Operand, slot: SourceSlot, machine: Machine) -> Encoded | None:
    assert isinstance(operand.source, Const)
    if slot.kind == "k16" and not slot.literal:  # a field of the instruction
        return Encoded(operand.source.value) if operand.source.size == 2 else None
    return encode_constant(operand.source, operand.extend, operand.swap, slot, machine.has("inverse_two_pi"))


def _can_be_written(constant: Encoded, operand: Operand, slot: SourceSlot) -> bool:
    """The hardware takes a few constants that LLVM's syntax cannot express."""
    if slot.true16 and slot.size == 4:
        return constant.code in INLINE_INTEGERS or (constant.literal or 0x10000) <= 0xFFFF
    if slot.kind.startswith("pk_") and slot.stride != 2:
        return False  # it cannot force a literal there, and generations disagree on the high half of an inline one
    if constant.literal is None:
        return True
    if slot.kind in ("f64", "mix") and (operand.neg or operand.abs):
        return False
    return slot.kind != "mix" or operand.extend is Extend.FLOAT


def _is_unwritable_mix(operands: list[Operand], form: Form) -> bool:
    """With DPP, LLVM's syntax has no scalar as the second factor of a mixed-precision instruction. ACO encodes one."""
    if not form.encoding.startswith("dpp") or form.sources[0].kind != "mix":
        return False
    source = operands[1].source
    return source is None or isinstance(source, Const) or source.file is not File.VGPR


def _byte_of(storage: Storage) -> int:
    """Within its register. A temporary is taken to start at the beginning of one."""
    return (storage.start if isinstance(storage, Reg) else storage.offset) % 4


def _register_of(storage: Storage) -> tuple[Hashable, int]:
    return (storage.file, storage.number) if isinstance(storage, Reg) else (storage.temp, storage.offset // 4)


def _fields_fit(fields: Mapping[str, int], form: Form, machine: Machine) -> bool:
    permutes = "dpp" if "dpp_ctrl" in fields else "dpp8" if "dpp8" in fields else None
    if permutes != (form.encoding if form.encoding.startswith("dpp") else None):
        return False
    if (fields.get("clamp") and not form.clamp) or (fields.get("omod") and not form.omod):
        return False
    return (
        fields.get("offset", 0) in form.offsets
        and all(name in form.flags and 0 <= fields[name] < 256 for name in _FLAGS if fields.get(name))
        and bool(fields.get("addr64")) == (("addr64", 1) in form.preset)
        and bool(fields.get("idxen")) == (("idxen", 1) in form.preset)
        and (machine.has("dpp_row_share") or not fields.get("fi"))
    )


def _operand_fits(operand: Operand, slot: SourceSlot, form: Form, machine: Machine) -> bool:
    source, extend = operand.source, operand.extend
    if source is None:
        return slot.optional
    if not isinstance(source, Const) and source.file is File.SCC:
        as_number = extend is Extend.ZERO and form.encoding.startswith("sop") and slot.inline and slot.size == 4
        return as_number or slot.kind == "scc"
    if slot.kind == "scc":
        return False
    if not (_size_fits(source, extend, slot) and _modifiers_fit(operand, source, slot, form)):
        return False
    if isinstance(source, Const):
        return True
    if slot.kind.startswith("s") and isinstance(source, Reg) and source.file is File.SGPR and source.number >= NULL:
        return False  # in an address, these numbers stand for no register
    if source.file is File.VGPR:
        allowed, stride = slot.vgpr, slot.stride
    else:
        allowed, stride = slot.sgpr, slot.sgpr_stride
    if extend in (Extend.ZERO, Extend.SIGN) and source.size < slot.size:
        allowed &= source.size <= 2 and (slot.extends if extend is Extend.ZERO else slot.sign_extends)
    if slot.kind == "mix" and extend is not Extend.FLOAT:
        stride = 4
    read = 2 if extend in (Extend.FLOAT, Extend.SPLAT) else slot.size
    return allowed and _is_addressable(source, read, stride, slot, machine)


def _size_fits(source: Source, extend: Extend, slot: SourceSlot) -> bool:
    if extend is Extend.FLOAT:
        return slot.kind == "mix" and source.size >= 2
    if extend is Extend.SPLAT:
        return slot.kind.startswith("pk_") and slot.stride == 2
    return -(-source.size // 4) == -(-slot.size // 4)


def _modifiers_fit(operand: Operand, source: Source, slot: SourceSlot, form: Form) -> bool:
    is_packed = slot.kind.startswith("pk_")
    if operand.swap and not (is_packed and source.size == 4 and slot.stride == 2):
        return False
    if not (operand.neg or operand.abs or operand.neg_hi):
        return True
    if not slot.modifiers or (operand.abs if is_packed else operand.neg_hi):
        return False
    has_abs = form.format != "vinterp" and not (form.format == "vop3" and len(form.results) == 2)
    return has_abs or not operand.abs


def _result_fits(result: Result, slot: ResultSlot, operands: list[Operand], unit: Unit, machine: Machine) -> bool:
    target = result.target
    if target is None:
        return slot.optional
    if target.file is not slot.file or target.size > slot.size:
        return False
    if target.file is File.SCC:
        return True
    if target.size <= slot.size - 4 or not _is_addressable(target, slot.size, slot.stride, slot, machine):
        return False
    if result.unused is not DstUnused.ANY and target.size % 4:
        writes_just_it = target.size <= 2 if slot.narrows else target.size == slot.size
        if not (writes_just_it and result.unused in slot.unused_modes):
            return False
    unwritable = (VCC, VCC + 1, M0, EXEC, EXEC + 1) if slot.avoids_vcc else _UNWRITABLE.get(unit, ())
    if isinstance(target, Reg) and target.file is File.SGPR and target.number in unwritable:
        return False
    return slot.tied is None or _can_tie(target, operands[slot.tied].source)


def _can_tie(target: Storage, source: Source | None) -> bool:
    """The allocator ties temporaries, by a copy if need be."""
    if isinstance(target, Reg) and isinstance(source, Reg):
        return (target.file, target.start) == (source.file, source.start)
    return source is None or isinstance(target, Part)


def _is_addressable(storage: Storage, size: int, stride: int, slot: SourceSlot | ResultSlot, machine: Machine) -> bool:
    """`size` is what the instruction reads or writes; a select can only be aligned to its own size."""
    byte, used = _byte_of(storage), min(storage.size, size)
    if byte < slot.offset or (byte - slot.offset) % stride or byte % (used if used <= 2 else 4):
        return False
    if isinstance(storage, Part):
        return slot.fixed != EXEC
    if storage.file is File.VGPR:
        return storage.number + -(-size // 4) <= slot.vgpr_limit
    if storage.number == NULL:
        return machine.has("null_register") and slot.fixed is None
    return slot.fixed in (None, storage.number) and storage.number % (1 if size <= 4 else 2 if size == 8 else 4) == 0
