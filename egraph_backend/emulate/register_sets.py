"""Sets of whole registers, as integers: bit N stands for sN, and bit 128 + N for vN."""

from collections.abc import Iterable

from ..machine.locations import EXEC, M0, NULL, VCC, File, Reg, Source, sgpr

_FIRST_VGPR = 128
SGPRS = (1 << _FIRST_VGPR) - 1
VGPRS = ~SGPRS
_SPECIAL_NAMES = {VCC: "vcc_lo", VCC + 1: "vcc_hi", M0: "m0", EXEC: "exec_lo", EXEC + 1: "exec_hi"}


def register_set(sources: Iterable[Source | None]) -> int:
    registers = 0
    for each in sources:
        if isinstance(each, Reg) and each.file is not File.SCC and not is_null(each):
            first = each.number + _FIRST_VGPR * (each.file is File.VGPR)
            registers |= (1 << (each.size + 3) // 4) - 1 << first
    return registers


def is_null(reg: Reg) -> bool:
    return reg.file is File.SGPR and reg.number == NULL


def first_name(registers: int) -> str:
    index = (registers & -registers).bit_length() - 1
    return f"v{index - _FIRST_VGPR}" if index >= _FIRST_VGPR else _SPECIAL_NAMES.get(index, f"s{index}")


def highest_vgpr(registers: int) -> int:
    return registers.bit_length() - 1 - _FIRST_VGPR


EXEC_SET, VCC_SET, M0_SET = (register_set([reg]) for reg in (sgpr(EXEC, 2), sgpr(VCC, 2), sgpr(M0)))
