"""From GFX11, a parameter load may write its VGPR while an earlier instruction is still using it.

It is reported where ACO would wait. LLVM's GCNHazardRecognizer has the same two hazards.
"""

from collections.abc import Iterator
from functools import partial
from typing import Literal, NamedTuple

from ...emulate.cfg import Cfg, Decoded
from ...machine.specs import Unit
from .findings import Finding, Kind
from .forwarding import awaits_valu_writes
from .paths import search_back

_VM_VSRC = 0x001C  # a field of s_waitcnt_depctr
_MOST_IN_FLIGHT = 15


class _Since(NamedTuple):
    valu: int = 0  # instructions between here and the load
    has_transcendental: bool = False  # which finishes out of turn, so that only a count of zero says anything


def parameter_load_hazards(cfg: Cfg) -> Iterator[Finding]:
    has_field = cfg.machine.has("parameter_load_waits")
    for load in cfg:
        if "parameter" not in load.spec.traits:
            continue
        allowed = load.instruction.fields.get("wait_vdst", 0)
        if allowed and (user := search_back(cfg, load, _Since(), partial(_valu_uses, load.writes, allowed))):
            yield Finding(Kind.VALU_THEN_PARAMETER, load.offset, f"wait_vdst:{allowed} does not wait for {user}")
        visit = partial(_memory_uses, load.writes, has_field)
        if not _awaits_sources(load, has_field) and (user := search_back(cfg, load, frozenset[str](), visit)):
            needs = "wait_vm_vsrc:0" if has_field else "s_waitcnt_depctr 0xffe3"
            yield Finding(Kind.MEMORY_THEN_PARAMETER, load.offset, f"{load.spec.mnemonic} needs {needs} after {user}")


def _valu_uses(vgpr: int, allowed: int, each: Decoded, since: _Since) -> _Since | Literal[True] | None:
    if each.spec.unit is not Unit.VALU:
        return None if awaits_valu_writes(each) else since
    has_transcendental = since.has_transcendental or "transcendental" in each.spec.traits
    if (each.reads | each.writes) & vgpr:
        return has_transcendental or since.valu < allowed or None
    return _Since(since.valu + 1, has_transcendental) if since.valu + 1 < _MOST_IN_FLIGHT else None


def _awaits_sources(each: Decoded, has_field: bool) -> bool:
    fields = each.instruction.fields
    if each.name == "s_waitcnt_depctr":
        return not fields.get("imm", 0) & _VM_VSRC
    return has_field and "parameter" in each.spec.traits and not fields.get("wait_vsrc")


def _memory_uses(
    vgpr: int, has_field: bool, each: Decoded, drained: frozenset[str]
) -> frozenset[str] | Literal[True] | None:
    """`drained` has the counters that were down to zero since."""
    if each.spec.unit in (Unit.VALU, Unit.EXPORT) or _awaits_sources(each, has_field):
        return None
    is_user = each.spec.unit in (Unit.VMEM, Unit.LDS) and "parameter" not in each.spec.traits
    if is_user and (each.reads | each.writes) & vgpr and any(queue.counter not in drained for queue in each.queues):
        return True
    return drained | {counter for counter, limit in (each.awaits or {}).items() if not limit}
