"""Keeps poison exact where three XORs swap two registers.

Bit by bit, `a ^ b ^ b` is undefined wherever `b` is. Within a block it is easy to see that it is just `a`: so the
poison of `a` is saved when `a` is read, and given to the result.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..machine.instruction import Instruction, Operand
from ..machine.locations import File, Reg
from ..machine.specs import DstUnused
from .cfg import Decoded, uses_dpp
from .operands import register
from .register_sets import EXEC_SET, register_set
from .wave import Executor, Wave

_XORS = ("s_xor_b32", "s_xor_b64", "v_xor_b32", "v_xor_b16")


class _Use(NamedTuple):
    """What a register held just before an instruction."""

    offset: int
    reg: Reg


def keep_swaps_exact(code: Sequence[Decoded], executors: dict[int, Executor]) -> None:
    """Wraps some of the executors, which are keyed by offset."""
    for xor, original in _cancellations(code):
        executors[original.offset] = _saving(executors[original.offset], original)
        executors[xor.offset] = _restoring(executors[xor.offset], original, register(xor.instruction.results[0].target))


def _cancellations(code: Sequence[Decoded]) -> Iterator[tuple[Decoded, _Use]]:
    terms: dict[Reg, frozenset[_Use]] = {}  # each register holds the XOR of these
    for each in code:
        result: frozenset[_Use] = frozenset()
        for source in _xor_sources(each.instruction):
            result ^= terms.setdefault(source, frozenset([_Use(each.offset, source)]))
        if each.writes & EXEC_SET:
            terms = {reg: held for reg, held in terms.items() if reg.file is not File.VGPR}
        for reg in [reg for reg in terms if _overwrites(each, reg)]:
            del terms[reg]
        if result:
            terms[register(each.instruction.results[0].target)] = result
        if len(result) == 1:
            yield each, min(result)


def _xor_sources(instruction: Instruction) -> list[Reg]:
    """Empty unless it is a plain XOR of two registers like its target."""
    if instruction.spec.name not in _XORS or uses_dpp(instruction):
        return []
    target = register(instruction.results[0].target)
    sources = [each.source for each in instruction.operands if each == Operand(each.source, each.extend)]
    alike = [each for each in sources if isinstance(each, Reg) and (each.file, each.size) == (target.file, target.size)]
    return alike if len(alike) == 2 and register_set([target]) else []


def _overwrites(each: Decoded, reg: Reg) -> bool:
    if not each.writes & register_set([reg]):
        return False
    target, unused, _ = each.instruction.results[0] if len(each.instruction.results) == 1 else (None, None, None)
    if isinstance(target, Reg) and target.size < 4 and unused is DstUnused.KEEP and not each.instruction.partner:
        return target.start < reg.start + reg.size and reg.start < target.start + target.size
    return True


def _saving(execute: Executor, use: _Use) -> Executor:
    def wrapped(wave: Wave) -> None:
        if use.reg.file is File.VGPR:
            wave.saved_lane_poison[use] = wave.vgprs.read(use.reg, wave.active)[1]
        else:
            wave.saved_scalar_poison[use] = wave.read_scalar(use.reg)[1]
        execute(wave)

    return wrapped


def _restoring(execute: Executor, use: _Use, target: Reg) -> Executor:
    def wrapped(wave: Wave) -> None:
        execute(wave)
        if target.file is File.VGPR:
            values, poison = wave.vgprs.read(target, wave.active)
            if poison is not None:
                wave.vgprs.write(target, wave.active, (values, wave.saved_lane_poison[use]))
        else:
            wave.write_scalar(target, wave.read_scalar(target)[0], wave.saved_scalar_poison[use])

    return wrapped
