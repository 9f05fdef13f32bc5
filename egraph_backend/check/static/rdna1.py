"""The hazards of GFX10.1. From each instruction that can end one, a search goes back for the one that starts it."""

from collections.abc import Iterator
from functools import partial
from typing import Literal

from ...emulate.cfg import Cfg, Decoded
from ...emulate.counters import wait_limits
from ...emulate.register_sets import EXEC_SET, SGPRS
from ...machine.machine import Machine
from ...machine.specs import Unit
from .findings import Finding, Kind
from .forwarding import is_cmpx
from .paths import search_back

_VM_VSRC, _SA_SDST = 0x001C, 0x0001  # fields of s_waitcnt_depctr
_VECTOR_MEMORY = (Unit.VMEM, Unit.LDS)
_Awaited = frozenset[str]  # the counters that were down to zero


def unsafe_sequences(cfg: Cfg) -> Iterator[Finding]:
    for each in cfg:
        for kind, cause, cure in _searches(cfg, each):
            if cause:
                yield Finding(kind, each.offset, f"{each.spec.mnemonic} needs {cure} after {cause}")
        if each.name == "s_inst_prefetch":
            yield Finding(Kind.BROKEN_INSTRUCTION, each.offset, "s_inst_prefetch can hang")
        if each.name.startswith("flat_") and each.instruction.fields.get("offset"):
            yield Finding(Kind.BROKEN_INSTRUCTION, each.offset, f"{each.spec.mnemonic} must not have an offset")


def broken_branches(cfg: Cfg) -> Iterator[Finding]:
    for block in cfg.blocks.values():
        if block.taken == block.code[-1].following + 4 * 0x3F:
            yield Finding(Kind.BROKEN_INSTRUCTION, block.code[-1].offset, "a branch must not have the offset 0x3f")


def _searches(cfg: Cfg, each: Decoded) -> Iterator[tuple[Kind, Decoded | None, str]]:
    unit, sgprs = each.spec.unit, each.writes & SGPRS
    if unit in (Unit.SALU, Unit.SMEM) and sgprs:
        cause = search_back(cfg, each, _Awaited(), partial(_vector_memory_reads, cfg.machine, sgprs))
        yield Kind.VMEM_THEN_SCALAR_WRITE, cause, "s_waitcnt_depctr 0xffe3"
    if unit is Unit.VALU and sgprs:
        cause = search_back(cfg, each, sgprs, partial(_smem_reads, cfg.machine))
        yield Kind.SMEM_THEN_VECTOR_WRITE, cause, "an SALU instruction"
    if unit is Unit.VALU and sgprs & EXEC_SET:
        yield Kind.EXEC_READ_THEN_CMPX, search_back(cfg, each, (), _reads_exec), "s_waitcnt_depctr 0xfffe"
    if each.name.startswith("v_permlane"):
        yield Kind.CMPX_THEN_PERMLANE, search_back(cfg, each, (), _is_cmpx), "a VALU instruction"
    if _is_segment_access(each):
        cause = search_back(cfg, each, "before the branch", partial(_other_memory, unit))
        yield Kind.LDS_BRANCH_VMEM, cause, "s_waitcnt_vscnt null, 0"


def _waits_for(each: Decoded, field: int) -> bool:
    return each.name == "s_waitcnt_depctr" and not each.instruction.fields.get("imm", 0) & field


def _at_zero(each: Decoded, machine: Machine) -> set[str]:
    return {counter for counter, limit in wait_limits(each.instruction, machine).items() if limit == 0}


def _vector_memory_reads(
    machine: Machine, sgprs: int, each: Decoded, awaited: _Awaited
) -> _Awaited | Literal[True] | None:
    if each.spec.unit is Unit.VALU or _waits_for(each, _VM_VSRC):
        return None
    is_reader = each.spec.unit in _VECTOR_MEMORY and (each.reads | EXEC_SET) & sgprs
    if is_reader and any(queue.counter not in awaited for queue in each.queues):
        return True
    return awaited | _at_zero(each, machine)


def _smem_reads(machine: Machine, each: Decoded, sgprs: int) -> int | Literal[True] | None:
    if each.spec.unit is Unit.SMEM and each.reads & sgprs:
        return True
    return None if each.spec.unit is Unit.SALU or "lgkmcnt" in _at_zero(each, machine) else sgprs


def _reads_exec(each: Decoded, state: tuple[()]) -> tuple[()] | Literal[True] | None:
    """Like ACO, and unlike LLVM, this does not count the exec that branches and memory instructions obey."""
    if each.spec.unit is Unit.VALU:
        return None if each.writes & SGPRS else state
    if each.reads & EXEC_SET or (each.spec.unit is Unit.SALU and "reads_exec" in each.spec.traits):
        return True
    return None if _waits_for(each, _SA_SDST) else state


def _is_cmpx(each: Decoded, state: tuple[()]) -> tuple[()] | Literal[True] | None:
    """Here a v_nop is dropped before it could help."""
    return state if each.name == "v_nop" else is_cmpx(each, state)


def _is_segment_access(each: Decoded) -> bool:
    return each.spec.unit in _VECTOR_MEMORY and not each.name.startswith("flat_")


def _other_memory(unit: Unit, each: Decoded, state: str) -> str | Literal[True] | None:
    if _is_segment_access(each):
        return (each.spec.unit is not unit and state == "past the branch") or None
    if each.name == "s_waitcnt_vscnt" and not each.instruction.fields.get("imm"):
        return None
    return "past the branch" if "target" in each.instruction.fields else state
