"""The hazard of GFX12: VALU reads a pair of SGPRs, one of them is written, and the new value is read too early.

It is reported where both ACO's handle_instruction_gfx11 and LLVM's AMDGPUWaitSGPRHazards would wait.
"""

from collections.abc import Iterator
from itertools import zip_longest
from operator import or_
from typing import NamedTuple

from ...emulate.cfg import Cfg, Decoded
from ...emulate.register_sets import VCC_SET, first_name, register_set
from ...machine.locations import M0, sgpr
from ...machine.specs import Unit
from .findings import Finding, Kind
from .forwarding import awaited_fields, missing_separators
from .paths import forward_dataflow

_EXPOSED = register_set([sgpr(0, M0)])
_FIRST_OF_PAIRS = register_set(sgpr(number) for number in range(0, M0, 2))
_VA_SDST, _VA_VCC, _SA_SDST = 0x0E00, 0x0002, 0x0001  # the fields of s_wait_alu
_SALU_DISTANCE = 10  # instructions, after which SALU can read what it wrote. VALU needs one more


class _Sgprs(NamedTuple):
    read: int = 0  # by VALU, at any time
    by_valu: int = 0  # and written since
    by_salu: tuple[int, ...] = ()  # for each number of SALU instructions that have followed


def sgpr_hazards(cfg: Cfg) -> Iterator[Finding]:
    yield from missing_separators(cfg)
    for each, state in forward_dataflow(cfg, _Sgprs(), _after, _join):
        if each.spec.unit not in (Unit.SALU, Unit.VALU):
            continue
        is_valu, early = each.spec.unit is Unit.VALU, 0
        for written in state.by_salu[: _SALU_DISTANCE + is_valu]:
            early |= each.reads & written
        by_valu = each.reads & state.by_valu if is_valu else 0
        if fields := _SA_SDST * bool(early) | _valu_fields(by_valu):
            cause = f"{each.spec.mnemonic} reads {first_name(early | by_valu)}"
            yield Finding(Kind.SGPR_REWRITTEN, each.offset, f"{cause}; it needs s_wait_alu {0xFFFF ^ fields:#x}")


def _valu_fields(registers: int) -> int:
    return _VA_VCC * bool(registers & VCC_SET) | _VA_SDST * bool(registers & _EXPOSED & ~VCC_SET)


def _join(first: _Sgprs, second: _Sgprs) -> _Sgprs:
    by_salu = tuple(or_(*pair) for pair in zip_longest(first.by_salu, second.by_salu, fillvalue=0))
    return _Sgprs(first.read | second.read, first.by_valu | second.by_valu, by_salu)


def _after(each: Decoded, state: _Sgprs) -> _Sgprs:
    (read, by_valu, by_salu), fields = state, awaited_fields(each)
    if fields & _SA_SDST:
        by_salu = ()
    if fields & _VA_SDST:
        by_valu &= VCC_SET
    if fields & _VA_VCC:
        by_valu &= ~VCC_SET
    if each.spec.unit is Unit.VALU:
        pairs = (each.reads | each.reads >> 1) & _FIRST_OF_PAIRS
        read |= pairs | pairs << 1
        by_valu |= each.writes & read
    elif each.spec.unit is Unit.SALU:
        by_salu = (each.writes & read, *by_salu[:_SALU_DISTANCE])
    return _Sgprs(read, by_valu, by_salu)
