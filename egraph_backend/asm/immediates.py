"""The text for the 16-bit field of a control instruction."""

from ..machine.machine import Machine
from ..machine.specs import Spec

_WITHOUT_OPERAND = ("s_endpgm", "s_barrier", "s_code_end", "s_icache_inv")
_DELAYS = (
    "NO_DEP",
    *(f"VALU_DEP_{count}" for count in range(1, 5)),
    *(f"TRANS32_DEP_{count}" for count in range(1, 4)),
    "FMA_ACCUM_CYCLE_1",
    *(f"SALU_CYCLE_{count}" for count in range(1, 4)),
)
_SKIPS = ("SAME", "NEXT", *(f"SKIP_{count}" for count in range(1, 5)))


def immediate_text(spec: Spec, imm: int, machine: Machine) -> list[str]:
    if spec.name in _WITHOUT_OPERAND and not imm:
        return []
    if spec.name == "s_sendmsg" and machine.has("dealloc_vgprs") and imm == 3:
        return ["sendmsg(MSG_DEALLOC_VGPRS)"]
    if spec.name == "s_sendmsg.gs_alloc_req" and machine.has("simd32"):  # as all that have NGG
        return ["sendmsg(MSG_GS_ALLOC_REQ)"]
    if spec.name == "s_barrier_wait" and imm == 0xFFFF:
        return ["-1"]
    named = _counts(imm, machine) if spec.name == "s_waitcnt" else _delays(imm) if spec.name == "s_delay_alu" else ""
    return [named or (str(imm) if imm < 64 or "branch" in spec.traits else hex(imm))]


def _counts(imm: int, machine: Machine) -> str:
    counts, largest = machine.chip.unpack_waitcnt(imm), machine.chip.counters
    if machine.chip.pack_waitcnt(counts) != imm:
        return ""
    return " ".join(f"{name}cnt({count})" for name, count in counts.items() if count < largest[name])


def _delays(imm: int) -> str:
    parts = (("instid0", _DELAYS, imm & 15), ("instskip", _SKIPS, imm >> 4 & 7), ("instid1", _DELAYS, imm >> 7))
    if any(value >= len(names) for _, names, value in parts):
        return ""
    return " | ".join(f"{label}({names[value]})" for label, names, value in parts if value)
