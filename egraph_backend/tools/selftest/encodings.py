"""Probes of what an encoding adds to an instruction: modifiers, parts of registers, constants and other lanes."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from attrs import evolve

from ...machine.constants import inline_values
from ...machine.instruction import Extend, Instruction, Result
from ...machine.locations import Const, Reg
from ...machine.machine import Machine
from ...machine.specs import DstUnused
from .instructions import Change, probe_of, with_fields
from .probes import Probe

# Values of dpp_ctrl: a quad's permutation, row_shl, row_shr, row_ror and the mirrors; then those that need a feature.
_DPP_CONTROLS = {
    "dpp": (0x1B, 0x101, 0x113, 0x128, 0x140, 0x141),
    "dpp_across_rows": (0x130, 0x134, 0x138, 0x13C, 0x142, 0x143),
    "dpp_row_share": (0x155, 0x169),
}
_DPP_MASKS = {"row_mask": 13, "bank_mask": 7}, {"row_mask": 15, "bank_mask": 15, "bound_ctrl": 1}


def with_operand(index: int, instruction: Instruction, part: tuple[int, int] = (0, 0), **changes: Any) -> Instruction:
    """`part` is an offset and a size in its register."""
    operands = list(instruction.operands)
    if any(part) and isinstance(source := operands[index].source, Reg):
        changes["source"] = source.part(*part)
    operands[index] = operands[index]._replace(**changes)
    return evolve(instruction, operands=operands)


def _with_result(part: tuple[int, int], unused: DstUnused, instruction: Instruction) -> Instruction:
    target = instruction.results[0].target
    assert target
    return evolve(instruction, results=[Result(target.part(*part), unused), *instruction.results[1:]])


def encoding_probes(machine: Machine) -> Iterator[Probe]:
    """Those that the machine can encode."""
    for name, change in _changes(machine):
        if name in machine.specs and (probe := probe_of(machine.specs[name], machine, change)):
            yield probe


def _changes(machine: Machine) -> Iterator[tuple[str, Change]]:
    first, second = partial(partial, with_operand, 0), partial(partial, with_operand, 1)
    for name in ("v_add_f16", "v_add_f32", "v_add_f64", "v_min_f32", "v_cmp_lt_f32", "v_cndmask_b32"):
        yield from ((name, each) for each in (first(neg=True), second(abs=True), second(abs=True, neg=True)))
    for extend in (Extend.ZERO, Extend.SIGN):
        yield from (("v_xor_b32", second(part=each, extend=extend)) for each in ((0, 1), (3, 1), (0, 2), (2, 2)))
    for unused in (DstUnused.KEEP, DstUnused.ZERO, DstUnused.SIGN):
        yield from (("v_xor_b32", partial(_with_result, each, unused)) for each in ((1, 1), (2, 2)))
    for name in ("v_add_f16", "v_fma_f16", "v_add_u16", "v_mad_u16"):
        yield from ((name, each) for each in (second(part=(2, 2)), partial(_with_result, (2, 2), DstUnused.KEEP)))
    for name in ("v_pk_add_f16", "v_pk_sub_u16"):
        yield from ((name, each) for each in (first(swap=True), second(neg=True), second(neg_hi=True)))
        yield name, second(part=(2, 2), extend=Extend.SPLAT)
    for name in ("v_fma_mix_f32", "v_fma_mixlo_f16", "v_mad_mix_f32"):
        yield from ((name, first(part=(offset, 2), extend=Extend.FLOAT)) for offset in (0, 2))
    constants = {"v_xor_b32": "b32", "v_max_f16": "f16", "v_add_u16": "b16", "v_max_f64": "f64", "v_cmp_lt_u64": "b64"}
    for name, kind in constants.items():
        values = inline_values(kind, machine.has("inverse_two_pi"))
        for code in sorted(values.keys() & {192, 208, 241, 248}):  # 64, -16, -0.5 and 1/(2 pi)
            yield name, first(source=Const(values[code], int(kind[1:]) // 8))
    for feature, controls in _DPP_CONTROLS.items():
        for index, control in enumerate(controls * machine.has(feature)):
            yield "v_xor_b32", partial(with_fields, dpp_ctrl=control, **_DPP_MASKS[index % 2])
