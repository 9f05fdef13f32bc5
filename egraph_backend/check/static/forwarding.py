"""The hazards of GFX11, where a result can miss its reader on the way through the forwarding paths."""

from collections.abc import Iterator
from operator import or_
from typing import Literal, NamedTuple

from ...emulate.cfg import BasicBlock, Cfg, Decoded, releases_vgprs, uses_dpp
from ...emulate.footprint import SGPRS, VGPRS, first_name, register_set
from ...machine.locations import EXEC, VCC, sgpr
from ...machine.specs import Unit
from .findings import Finding, Kind
from .paths import entry_states, search_back

_EXEC, _VCC = register_set([sgpr(EXEC, 2)]), register_set([sgpr(VCC, 2)])
_NUMBERED = register_set([sgpr(0, VCC)])
# The fields of s_waitcnt_depctr. Zero in one waits for: VALU writes of VGPRs, of SGPRs and of VCC; SALU writes.
_VA_VDST, _VA_SDST, _VA_VCC, _SA_SDST = 0xF000, 0x0E00, 0x0002, 0x0001


def forwarding_hazards(cfg: Cfg) -> Iterator[Finding]:
    for each in cfg:
        if _is_valu(each):
            yield from _early_reads(cfg, each)
        elif releases_vgprs(each.instruction, cfg.machine):
            before = {earlier.name for earlier in cfg.predecessors[each.offset]}
            if before != {"s_nop"}:
                yield Finding(Kind.DEALLOCATION_WITHOUT_NOP, each.offset, "s_sendmsg needs an s_nop just before it")
    if cfg.machine.wave_size == 64:
        yield from _rewritten_masks(cfg)


def _early_reads(cfg: Cfg, reader: Decoded) -> Iterator[Finding]:
    mnemonic, vgprs = reader.instruction.spec.mnemonic, _vgpr_operands(reader)
    if reader.name.startswith("v_permlane") and (cause := search_back(cfg, reader, (), _is_cmpx)):
        yield Finding(Kind.CMPX_THEN_PERMLANE, reader.offset, f"{mnemonic} needs a VALU instruction after {cause}")
    needs = f"{mnemonic} needs s_waitcnt_depctr 0xfff after"
    if vgprs and (cause := search_back(cfg, reader, _Since(vgprs), _is_recent_transcendental)):
        yield Finding(Kind.TRANSCENDENTAL_USE, reader.offset, f"{needs} {cause}")
    is_exposed = cfg.machine.wave_size == 64 and vgprs.bit_count() > 1
    if is_exposed and (cause := search_back(cfg, reader, _Writes(vgprs), _is_first_write)):
        yield Finding(Kind.PARTIAL_FORWARDING, reader.offset, f"{needs} {cause}")


def _is_valu(each: Decoded) -> bool:
    return each.instruction.spec.unit is Unit.VALU


def _vgpr_operands(each: Decoded) -> int:
    """Without the old value of a DPP instruction's result, which is not read but left in place."""
    instruction = each.instruction
    if uses_dpp(instruction) and instruction.spec.definition:
        operands = instruction.operands[: len(instruction.spec.definition.parameters)]
        return register_set(operand.source for operand in operands) & VGPRS
    return each.footprint.reads & VGPRS


def _waits_for(each: Decoded, field: int) -> bool:
    if each.name == "s_waitcnt_depctr":
        return not each.instruction.fields.get("imm", 0) & field
    return bool(_implied_waits(each) & field)


def _implied_waits(each: Decoded) -> int:
    """The fields for which the hardware waits by itself before this instruction. Like ACO, never for SALU writes."""
    match each.instruction.spec.unit:
        case Unit.VMEM:
            return _VA_VDST | _VA_SDST | _VA_VCC
        case Unit.SMEM:
            return _VA_SDST | _VA_VCC
        case Unit.LDS:
            return _VA_VDST
        case Unit.SALU:
            touched = each.footprint.reads | each.footprint.writes
            return _VA_SDST * bool(touched & _NUMBERED) | _VA_VCC * bool(touched & _VCC)
    return _VA_VCC if each.name.startswith("s_cbranch_vcc") else 0


def _is_cmpx(each: Decoded, trail: tuple[()]) -> tuple[()] | Literal[True] | None:
    return (each.name.startswith("v_cmpx") or None) if _is_valu(each) else trail


class _Since(NamedTuple):
    vgprs: int
    valu: int = 0  # instructions between here and the reader
    transcendental: int = 0


def _is_recent_transcendental(each: Decoded, trail: _Since) -> _Since | Literal[True] | None:
    if not _is_valu(each):
        return None if _waits_for(each, _VA_VDST) else trail
    is_transcendental = "transcendental" in each.instruction.spec.traits
    if is_transcendental and each.footprint.writes & trail.vgprs:
        return True
    trail = _Since(trail.vgprs, trail.valu + 1, trail.transcendental + is_transcendental)
    return trail if trail.valu < 6 and trail.transcendental < 2 else None


class _Writes(NamedTuple):
    """Backwards from the reader: the second write, an exec write by SALU, the first write."""

    unwritten: int  # the operands whose last write is still to be found
    to_reader: int = 0  # VALU instructions in between
    to_second: int | None = None  # the same, to the earliest write that can be the second
    to_second_past_exec: int | None = None  # and to the earliest that has an exec write before it


def _is_first_write(each: Decoded, trail: _Writes) -> _Writes | Literal[True] | None:
    if not _is_valu(each):
        if each.instruction.spec.unit is Unit.SALU and each.footprint.writes & _EXEC:
            return trail._replace(to_second_past_exec=trail.to_second)
        return None if _waits_for(each, _VA_VDST) else trail
    is_write = each.footprint.writes & trail.unwritten
    if is_write and trail.to_second_past_exec is not None:
        return True
    to_second, past_exec = (None if count in (None, 2) else count + 1 for count in trail[2:])
    if is_write and trail.to_reader < 5:
        to_second = 0
    trail = _Writes(trail.unwritten & ~is_write, trail.to_reader + 1, to_second, past_exec)
    return trail if trail.unwritten and (trail.to_reader < 5 or to_second is not None) else None


class _Masks(NamedTuple):
    """Sets of SGPRs."""

    read: int = 0  # as a lane mask, with no other scalar operand of a VALU instruction since
    rewritten_by_salu: int = 0
    rewritten_by_valu: int = 0


def _rewritten_masks(cfg: Cfg) -> Iterator[Finding]:
    def leave(block: BasicBlock, masks: _Masks) -> Iterator[tuple[int, _Masks]]:
        for each in block.code:
            masks = _masks_after(each, masks)
        return ((successor, masks) for successor in block.successors)

    states = entry_states(cfg, _Masks(), leave, lambda first, second: _Masks(*map(or_, first, second)))
    for offset, masks in states.items():
        for each in cfg.blocks[offset].code:
            if each.instruction.spec.unit in (Unit.SALU, Unit.VALU):
                by_salu, by_valu = (each.footprint.reads & rewritten for rewritten in masks[1:])
                fields = _SA_SDST * bool(by_salu) | _VA_VCC * bool(by_valu & _VCC) | _VA_SDST * bool(by_valu & ~_VCC)
                if fields:
                    cause = f"{each.instruction.spec.mnemonic} reads {first_name(by_salu | by_valu)}"
                    yield Finding(
                        Kind.MASK_REWRITTEN, each.offset, f"{cause}; it needs s_waitcnt_depctr {0xFFFF ^ fields:#x}"
                    )
            masks = _masks_after(each, masks)


def _masks_after(each: Decoded, masks: _Masks) -> _Masks:
    read, by_salu, by_valu = masks
    if _waits_for(each, _SA_SDST):
        by_salu = 0
    if _waits_for(each, _VA_VDST):
        by_valu = 0
    by_valu &= ~(_VCC * _waits_for(each, _VA_VCC) | ~_VCC * _waits_for(each, _VA_SDST))
    if each.instruction.spec.unit is Unit.SALU:
        by_salu |= each.footprint.writes & read
    elif _is_valu(each):
        if each.footprint.reads & SGPRS & ~_EXEC:
            read = 0
        by_valu |= each.footprint.writes & read
        assert each.instruction.spec.definition
        pairs = zip(each.instruction.operands, each.instruction.spec.definition.parameters, strict=False)
        read |= register_set(operand.source for operand, parameter in pairs if parameter.type == "mask") & ~_EXEC
    return _Masks(read, by_salu, by_valu)
