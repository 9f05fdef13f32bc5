"""What a WMMA instruction demands of its registers, and of the one before it."""

from collections.abc import Iterator
from typing import Literal

from ...emulate.cfg import Cfg, Decoded
from ...emulate.register_sets import first_name, register_set
from ...machine.specs import Unit
from .findings import Finding, Kind
from .paths import search_back


def matrix_hazards(cfg: Cfg) -> Iterator[Finding]:
    for each in (each for each in cfg if "matrix" in each.spec.traits):
        a, b, c = (register_set([operand.source]) for operand in each.instruction.operands)
        if shared := each.writes & (a | b if c == each.writes else a | b | c):
            cause = f"{each.spec.mnemonic} writes {first_name(shared)}; only all of C may share the result's registers"
            yield Finding(Kind.RESULT_OVERLAPS, each.offset, cause)
        if earlier := search_back(cfg, each, a | b, _writes_factor):
            yield Finding(Kind.WMMA_THEN_WMMA, each.offset, f"a VALU instruction must come after {earlier}")


def _writes_factor(each: Decoded, factors: int) -> int | Literal[True] | None:
    if each.spec.unit is not Unit.VALU:
        return factors
    return True if "matrix" in each.spec.traits and each.writes & factors else None
