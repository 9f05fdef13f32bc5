"""Checks, from the bytes and on every path, for the sequences that the hardware does not interlock."""

from collections.abc import Iterator

from ...emulate.cfg import Cfg, decode_cfg
from ...emulate.register_sets import VGPRS, first_name
from ...machine.machine import Machine
from ...machine.specs import Unit
from .findings import Finding, Kind
from .forwarding import forwarding_hazards
from .matrices import matrix_hazards
from .rdna1 import broken_branches, unsafe_sequences
from .sgpr_hazards import sgpr_hazards
from .wait_states import missing_wait_states, stale_vccz, unsafe_replays

_CHECKS = {
    "wait_states": missing_wait_states,
    "stale_vccz": stale_vccz,
    "xnack_replay": unsafe_replays,
    "rdna1_sequences": unsafe_sequences,
    "branch_offset_3f": broken_branches,
    "valu_forwarding": forwarding_hazards,
    "valu_read_sgpr": sgpr_hazards,
    "wmma": matrix_hazards,
}


def check_hazards(code: bytes, machine: Machine) -> list[Finding]:
    cfg = decode_cfg(code, machine)
    checks = [_overlaps, _broken_clauses, *(_CHECKS[hazard] for hazard in machine.chip.hazards)]
    findings = [finding for check in checks for finding in check(cfg)]
    return sorted(findings, key=lambda finding: finding.offset)


def _overlaps(cfg: Cfg) -> Iterator[Finding]:
    for each in cfg:
        shared = each.reads & each.writes & VGPRS
        if shared and each.spec.mnemonic in cfg.machine.chip.checked.forwards_to_itself:
            cause = f"{each.spec.mnemonic} must not both read and write {first_name(shared)}"
            yield Finding(Kind.RESULT_OVERLAPS, each.offset, cause)


def _broken_clauses(cfg: Cfg) -> Iterator[Finding]:
    for block in cfg.blocks.values():
        for index, each in enumerate(block.code):
            if each.name == "s_clause":
                length = each.instruction.fields.get("imm", 0) % 64 + 1
                members = block.code[index + 1 : index + 1 + length]
                units = {member.spec.unit for member in members if member.name != "s_nop"}
                if len(members) < length or len(units) > 1 or units & {Unit.SALU, Unit.CONTROL}:
                    yield Finding(Kind.BROKEN_CLAUSE, each.offset, f"the next {length} are not all for one unit")
