"""The hazards of image instructions with separate addresses (NSA), and of exports, from ACO's aco_insert_NOPs.cpp."""

from collections.abc import Iterator
from typing import Literal

from ...emulate.cfg import Cfg, Decoded
from ...emulate.register_sets import EXEC_SET
from ...machine.specs import Unit
from .findings import Finding, Kind
from .paths import search_back

_RAISED = 2


def nsa_words(each: Decoded) -> int:
    return (each.following - each.offset) // 4 - 2 if "image" in each.spec.traits else 0


def nsa_after_writelane(cfg: Cfg) -> Iterator[Finding]:
    for each in filter(nsa_words, cfg):
        for earlier in cfg.predecessors[each.offset]:
            if earlier.name == "v_writelane_b32":
                yield Finding(Kind.WRITELANE_THEN_NSA, each.offset, f"{each.name} needs an s_nop after {earlier}")


def nsa_after_exec_write(cfg: Cfg) -> Iterator[Finding]:
    for each in cfg:
        for earlier in cfg.predecessors[each.offset] if nsa_words(each) > 1 else ():
            if earlier.spec.unit is Unit.SALU and earlier.writes & EXEC_SET:
                yield Finding(Kind.EXEC_THEN_NSA, each.offset, f"{each.name} needs an s_nop after {earlier}")


def export_priority(cfg: Cfg) -> Iterator[Finding]:
    code = {each.offset: each for each in cfg}
    for each in cfg:
        if each.spec.unit is not Unit.EXPORT:
            continue
        if not each.offset or search_back(cfg, each, (), _is_at_low_priority):
            yield Finding(Kind.EXPORT_PRIORITY, each.offset, f"it needs s_setprio {_RAISED} before it")
        elif code[each.following].spec.unit is not Unit.EXPORT and not _yields(each, code):
            needs = "s_setprio 0, a wait for expcnt(0) unless the wave ends, and two s_nop"
            yield Finding(Kind.EXPORT_PRIORITY, each.offset, f"the last export of a run needs {needs}")


def _is_at_low_priority(each: Decoded, state: tuple[()]) -> tuple[()] | Literal[True] | None:
    if each.name == "s_setprio":
        return each.instruction.fields.get("imm", 0) < _RAISED or None
    return not each.offset or state


def _yields(export: Decoded, code: dict[int, Decoded]) -> bool:
    def is_followed_by(*names: str) -> bool:
        following = (code.get(export.following + 4 * index) for index in range(len(names)))
        pairs = zip(following, names, strict=True)
        return all(each and each.name == name and not each.instruction.fields.get("imm") for each, name in pairs)

    ends = is_followed_by("s_setprio", "s_nop", "s_nop", "s_endpgm")
    return ends or is_followed_by("s_setprio", "s_waitcnt_expcnt", "s_nop", "s_nop")
