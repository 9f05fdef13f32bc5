"""Checks, from the bytes and on every path, for the sequences that the hardware does not interlock."""

from collections.abc import Iterator

from ...emulate.cfg import Cfg, Decoded, decode_cfg
from ...emulate.counters import uses_sampler
from ...emulate.register_sets import VGPRS, first_name
from ...machine.machine import Machine
from ...machine.specs import Unit
from .findings import Finding, Kind
from .forwarding import forwarding_hazards
from .graphics import export_priority, nsa_after_exec_write, nsa_after_writelane, nsa_words
from .matrices import matrix_hazards
from .parameter_loads import parameter_load_hazards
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
    "nsa_after_writelane": nsa_after_writelane,
    "nsa_after_exec_write": nsa_after_exec_write,
    "lds_direct": parameter_load_hazards,
    "export_priority": export_priority,
}


def check_hazards(code: bytes, machine: Machine) -> list[Finding]:
    cfg = decode_cfg(code, machine)
    checks = [_overlaps, _broken_clauses, *(_CHECKS[hazard] for hazard in machine.chip.hazards)]
    findings = [finding for check in checks for finding in check(cfg)]
    return sorted(findings, key=lambda finding: finding.offset)


def _overlaps(cfg: Cfg) -> Iterator[Finding]:
    unsafe = {*cfg.machine.chip.checked.forwards_to_itself, *["v_interp_p1_f32"] * cfg.machine.has("lds_16_banks")}
    for each in cfg:
        shared = each.reads & each.writes & VGPRS
        if shared and each.spec.mnemonic in unsafe:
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
                elif cfg.machine.has("nsa_clause_bug") and any(map(nsa_words, members)):
                    yield Finding(Kind.BROKEN_CLAUSE, each.offset, "it has an instruction with separate addresses")
                elif cfg.machine.has("store_clauses") and len(set(map(_image_kind, members)) - {None}) > 1:
                    yield Finding(
                        Kind.BROKEN_CLAUSE, each.offset, "samples and other image accesses each need their own"
                    )


def _image_kind(each: Decoded) -> tuple[bool, bool] | None:
    """From GFX11 these are different kinds of clause (ACO's form_hard_clauses)."""
    return ("image" in each.spec.traits, uses_sampler(each.spec)) if each.spec.unit is Unit.VMEM else None
