"""The hazards of GFX11, where a result can miss its reader on the way through the forwarding paths."""

from collections.abc import Iterator
from operator import or_
from typing import Literal, NamedTuple

from ...emulate.cfg import Cfg, Decoded, releases_vgprs, uses_dpp
from ...emulate.register_sets import EXEC_SET, SGPRS, VCC_SET, VGPRS, first_name, register_set
from ...machine.locations import VCC, sgpr
from ...machine.specs import Unit
from .findings import Finding, Kind
from .paths import forward_dataflow, search_back

_NUMBERED = register_set([sgpr(0, VCC)])
# The fields of s_waitcnt_depctr. Zero in one waits for: VALU writes of VGPRs, of SGPRs and of VCC; SALU writes.
_VA_VDST, _VA_SDST, _VA_VCC, _SA_SDST = 0xF000, 0x0E00, 0x0002, 0x0001


def forwarding_hazards(cfg: Cfg) -> Iterator[Finding]:
    yield from missing_separators(cfg)
    for each in cfg:
        if each.spec.unit is Unit.VALU:
            yield from _early_reads(cfg, each)
    if cfg.machine.wave_size == 64:
        yield from _rewritten_masks(cfg)


def missing_separators(cfg: Cfg) -> Iterator[Finding]:
    """GFX12 has these two as well."""
    for each in cfg:
        if each.name.startswith("v_permlane") and (cause := search_back(cfg, each, (), is_cmpx)):
            needs = f"{each.spec.mnemonic} needs a VALU instruction after {cause}"
            yield Finding(Kind.CMPX_THEN_PERMLANE, each.offset, needs)
        elif releases_vgprs(each.instruction, cfg.machine):
            before = {earlier.name for earlier in cfg.predecessors[each.offset]}
            if before != {"s_nop"}:
                yield Finding(Kind.DEALLOCATION_WITHOUT_NOP, each.offset, "s_sendmsg needs an s_nop just before it")


def _early_reads(cfg: Cfg, reader: Decoded) -> Iterator[Finding]:
    mnemonic, vgprs = reader.spec.mnemonic, _vgpr_operands(reader)
    needs = f"{mnemonic} needs s_waitcnt_depctr 0xfff after"
    is_exposed = vgprs and cfg.machine.has("trans_use_hazard")
    if is_exposed and (cause := search_back(cfg, reader, _Distance(vgprs), _is_recent_transcendental)):
        yield Finding(Kind.TRANSCENDENTAL_USE, reader.offset, f"{needs} {cause}")
    is_exposed = cfg.machine.wave_size == 64 and vgprs.bit_count() > 1
    if is_exposed and (cause := search_back(cfg, reader, _Writes(vgprs), _is_first_write)):
        yield Finding(Kind.PARTIAL_FORWARDING, reader.offset, f"{needs} {cause}")


def _vgpr_operands(each: Decoded) -> int:
    """Without the old value of a DPP instruction's result, which is not read but left in place."""
    if uses_dpp(each.instruction) and each.spec.definition:
        operands = each.instruction.operands[: len(each.spec.definition.parameters)]
        return register_set(operand.source for operand in operands) & VGPRS
    return each.reads & VGPRS


def awaits_valu_writes(each: Decoded) -> bool:
    return _waits_for(each, _VA_VDST)


def _waits_for(each: Decoded, field: int) -> bool:
    return bool(awaited_fields(each) & field)


def awaited_fields(each: Decoded) -> int:
    """Those of a wait, or those for which the hardware waits by itself (Mesa 26's parse_depctr_wait)."""
    match each.spec.unit:
        case Unit.VMEM:
            return _VA_VDST | _VA_SDST | _VA_VCC | _SA_SDST
        case Unit.SMEM:
            return _VA_SDST | _VA_VCC | _SA_SDST
        case Unit.LDS | Unit.EXPORT:  # only a parameter load has the field
            return 0 if each.instruction.fields.get("wait_vdst") else _VA_VDST
        case Unit.SALU:
            touched = each.reads | each.writes
            return _VA_SDST * bool(touched & _NUMBERED) | _VA_VCC * bool(touched & VCC_SET)
        case Unit.VALU:
            return _SA_SDST * bool(each.writes & SGPRS)
    if each.name == "s_waitcnt_depctr":
        imm = each.instruction.fields.get("imm", 0)
        return sum(field for field in (_VA_VDST, _VA_SDST, _VA_VCC, _SA_SDST) if not imm & field)
    return {"s_cbranch_vcc": _SA_SDST | _VA_VCC, "s_cbranch_scc": _SA_SDST}.get(each.name[:13], 0)


def is_cmpx(each: Decoded, state: tuple[()]) -> tuple[()] | Literal[True] | None:
    return ("writes_exec" in each.spec.traits or None) if each.spec.unit is Unit.VALU else state


class _Distance(NamedTuple):
    vgprs: int
    valu: int = 0  # instructions between here and the reader
    transcendental: int = 0


def _is_recent_transcendental(each: Decoded, state: _Distance) -> _Distance | Literal[True] | None:
    if each.spec.unit is not Unit.VALU:
        return None if _waits_for(each, _VA_VDST) else state
    is_transcendental = "transcendental" in each.spec.traits
    if is_transcendental and each.writes & state.vgprs:
        return True
    state = _Distance(state.vgprs, state.valu + 1, state.transcendental + is_transcendental)
    return state if state.valu < 6 and state.transcendental < 2 else None


class _Writes(NamedTuple):
    """Backwards from the reader: the second write, an exec write by SALU, the first write."""

    unwritten: int  # the operands whose last write is still to be found
    to_reader: int = 0  # VALU instructions in between
    to_second: int | None = None  # the same, to the earliest write that can be the second
    to_second_past_exec: int | None = None  # and to the earliest that has an exec write before it


def _is_first_write(each: Decoded, state: _Writes) -> _Writes | Literal[True] | None:
    if each.spec.unit is not Unit.VALU:
        if each.spec.unit is Unit.SALU and each.writes & EXEC_SET:
            return state._replace(to_second_past_exec=state.to_second)
        return None if _waits_for(each, _VA_VDST) else state
    is_write = each.writes & state.unwritten
    if is_write and state.to_second_past_exec is not None:
        return True
    to_second, past_exec = (None if count in (None, 2) else count + 1 for count in state[2:])
    if is_write and state.to_reader < 5:
        to_second = 0
    state = _Writes(state.unwritten & ~is_write, state.to_reader + 1, to_second, past_exec)
    return state if state.unwritten and (state.to_reader < 5 or to_second is not None) else None


class _Masks(NamedTuple):
    """Sets of SGPRs."""

    read: int = 0  # as a lane mask, with no other scalar operand of a VALU instruction since
    rewritten_by_salu: int = 0
    rewritten_by_valu: int = 0


def _rewritten_masks(cfg: Cfg) -> Iterator[Finding]:
    for each, masks in forward_dataflow(cfg, _Masks(), _masks_after, lambda a, b: _Masks(*map(or_, a, b))):
        # SALU waits by itself for what VALU is writing (Mesa 26's parse_depctr_wait), but not for its own results.
        by_salu = each.reads & masks.rewritten_by_salu
        by_valu = each.reads & masks.rewritten_by_valu if each.spec.unit is Unit.VALU else 0
        if (by_salu or by_valu) and each.spec.unit in (Unit.SALU, Unit.VALU):
            fields = _SA_SDST * bool(by_salu) | _VA_VCC * bool(by_valu & VCC_SET) | _VA_SDST * bool(by_valu & ~VCC_SET)
            cause = f"{each.spec.mnemonic} reads {first_name(by_salu | by_valu)}"
            yield Finding(Kind.MASK_REWRITTEN, each.offset, f"{cause}; it needs s_waitcnt_depctr {0xFFFF ^ fields:#x}")


def _masks_after(each: Decoded, masks: _Masks) -> _Masks:
    read, by_salu, by_valu = masks
    if _waits_for(each, _SA_SDST):
        by_salu = 0
    if _waits_for(each, _VA_VDST):
        by_valu = 0
    by_valu &= ~(VCC_SET * _waits_for(each, _VA_VCC) | ~VCC_SET * _waits_for(each, _VA_SDST))
    if each.spec.unit is Unit.SALU:
        by_salu |= each.writes & read
    elif each.spec.unit is Unit.VALU:
        if each.reads & SGPRS & ~EXEC_SET:
            read = 0
        by_valu |= each.writes & read
        assert each.spec.definition
        pairs = zip(each.instruction.operands, each.spec.definition.parameters, strict=False)
        read |= register_set(operand.source for operand, parameter in pairs if parameter.type == "mask") & ~EXEC_SET
    return _Masks(read, by_salu, by_valu)
