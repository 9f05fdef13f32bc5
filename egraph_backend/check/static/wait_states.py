"""The hazards of GFX7 to GFX9. Most go away with wait states: each instruction is one, and `s_nop N` is N + 1."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Literal, NamedTuple

from ...emulate.cfg import Cfg, Decoded, uses_dpp
from ...emulate.counters import wait_limits
from ...emulate.register_sets import EXEC_SET, M0_SET, SGPRS, VCC_SET, VGPRS, register_set
from ...machine.locations import Reg
from ...machine.machine import Machine
from ...machine.specs import Unit
from .findings import Finding, Kind
from .paths import search_back

_HARDWARE_REGISTERS = -1  # as a set of registers: no ordinary write replaces them


class _Hazard(NamedTuple):
    kind: Kind
    wait_states: int
    # Each gives a set of registers. It is a hazard if the two meet.
    first: Callable[[Decoded], int]
    second: Callable[[Decoded], int]


def _valu_writes(each: Decoded) -> int:
    return each.writes if each.spec.unit is Unit.VALU else 0


def _salu_writes(each: Decoded) -> int:
    return each.writes if each.spec.unit is Unit.SALU else 0


def _vmem_reads(each: Decoded) -> int:
    return each.reads & SGPRS if each.spec.unit is Unit.VMEM else 0


def _operand(each: Decoded, index: int) -> int:
    return register_set([each.instruction.operands[index].source])


def _lane_index(each: Decoded) -> int:
    return _operand(each, 1) if each.name in ("v_readlane_b32", "v_writelane_b32") else 0


def _wide_store_data(each: Decoded) -> int:
    """A buffer store with an SGPR offset is slow enough to be safe. So is an image store, by its long descriptor."""
    if (
        each.spec.unit is not Unit.VMEM
        or "image" in each.spec.traits
        or not {"store", "atomic"} & each.spec.traits.keys()
    ):
        return 0
    data = each.instruction.operands[-1].source
    is_safe = each.name.startswith("buffer_") and _operand(each, 2)
    return register_set([data]) if isinstance(data, Reg) and data.size > 8 and not is_safe else 0


_HAZARDS = (
    _Hazard(Kind.SGPR_THEN_VMEM, 5, _valu_writes, _vmem_reads),
    _Hazard(Kind.SGPR_THEN_LANE_INDEX, 4, _valu_writes, _lane_index),
    _Hazard(Kind.EXEC_THEN_DPP, 5, _valu_writes, lambda each: EXEC_SET if uses_dpp(each.instruction) else 0),
    _Hazard(Kind.VGPR_THEN_DPP, 2, _valu_writes, lambda each: _operand(each, 0) if uses_dpp(each.instruction) else 0),
    _Hazard(Kind.STORE_THEN_OVERWRITE, 1, _wide_store_data, lambda each: _valu_writes(each) & VGPRS),
    _Hazard(Kind.M0_THEN_MESSAGE, 1, _salu_writes, lambda each: M0_SET if each.name.startswith("s_sendmsg") else 0),
    _Hazard(
        Kind.SETREG_THEN_REGISTER,
        2,
        lambda each: _HARDWARE_REGISTERS if each.name.startswith("s_setreg") else 0,
        lambda each: _HARDWARE_REGISTERS if each.name.startswith(("s_setreg", "s_getreg")) else 0,
    ),
)
_M0_FOR_LDS = _Hazard(
    Kind.M0_THEN_INTERPOLATION, 1, _salu_writes, lambda each: M0_SET if each.name.startswith("v_interp") else 0
)


def missing_wait_states(cfg: Cfg) -> Iterator[Finding]:
    hazards = (*_HAZARDS, _M0_FOR_LDS) if cfg.machine.has("m0_interp_hazard") else _HAZARDS
    for each in cfg:
        for hazard in hazards:
            if (registers := hazard.second(each)) and (cause := _too_close(cfg, each, hazard, registers)):
                needs = f"needs {hazard.wait_states} wait states after {cause}"
                yield Finding(hazard.kind, each.offset, f"{each.spec.mnemonic} {needs}")


def stale_vccz(cfg: Cfg) -> Iterator[Finding]:
    corrupts = partial(_corrupts_vccz, cfg.machine)
    for each in cfg:
        if "_vcc" in each.name and (load := search_back(cfg, each, "", corrupts)):
            yield Finding(Kind.STALE_VCCZ, each.offset, f"VCC must be written again after {load} has finished")


def unsafe_replays(cfg: Cfg) -> Iterator[Finding]:
    def reads(each: Decoded, written: int) -> int | Literal[True] | None:
        return (bool(each.reads & written) or written) if each.spec.unit is Unit.SMEM else None

    for each in cfg:
        if each.spec.unit is Unit.SMEM and (cause := search_back(cfg, each, each.writes, reads)):
            yield Finding(Kind.REPLAYED_LOAD, each.offset, f"{each.spec.mnemonic} needs an s_nop after {cause}")


def _too_close(cfg: Cfg, second: Decoded, hazard: _Hazard, registers: int) -> Decoded | None:
    def visit(each: Decoded, state: tuple[int, int]) -> tuple[int, int] | Literal[True] | None:
        needed, watched = state
        if hazard.first(each) & watched:
            return True
        needed -= each.instruction.fields.get("imm", 0) % 16 + 1 if each.name == "s_nop" else 1
        # A value that something else has replaced is no longer waited for.
        return (needed, watched & ~each.writes) if needed > 0 else None

    return search_back(cfg, second, (hazard.wait_states, registers), visit)


def _corrupts_vccz(machine: Machine, each: Decoded, state: str) -> str | Literal[True] | None:
    """A scalar load may, unless it had finished when VCC was last written."""
    if each.spec.unit is Unit.SMEM:
        return True
    if state == "written" and wait_limits(each.instruction, machine).get("lgkmcnt") == 0:
        return None
    return "written" if each.writes & VCC_SET else state
