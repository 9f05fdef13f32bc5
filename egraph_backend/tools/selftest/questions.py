"""Probes that decide what the sources leave open, and the emulator had to choose."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from attrs import evolve

from ...check.differential.edges import ordinary_floats, random_bits
from ...lang.lane_floats import to_bits
from ...machine.locations import SCC, Const, sgpr, vgpr
from ...machine.machine import Machine
from .encodings import with_operand
from .instructions import Change, as_factor, probe_of, with_fields
from .probes import DEFAULT_MODE, FIRST_SGPR, FIRST_VGPR, ROUND, Input, Output, Probe, Words, as_words, make

_UNUSED = " Compiled code does not rely on it."
_ZERO, _ONE = Const(0, 4), Const(1, 4)
_NANS = (0xFFC00000, 0xFFC12345, 0xFF800001, 0x7FC12345, 0x7F800001)


def question_probes(machine: Machine) -> Iterator[Probe]:
    """Those that apply to the machine."""
    for ask in (_literals, _nans, _wide_field, _median, _norms, _masked_lanes, _matrix_rounding, _lane_mask_hazard):
        yield from ask(machine)


def _asked(
    machine: Machine, name: str, question: str, instruction: str, change: Change | None = None, **values: Words
) -> Iterator[Probe]:
    spec = machine.specs.get(instruction)
    if probe := spec and probe_of(spec, machine, change, values=values or None):
        outputs = [each._replace(float_size=0) for each in probe.outputs]
        yield evolve(probe, name=name, question=question, outputs=outputs, modes=(DEFAULT_MODE,))


def _literals(machine: Machine) -> Iterator[Probe]:
    others = as_words([0, 2**31, 2**31 + 1, 2**64 - 2**31, 2**64 - 2**31 + 1, 2**64 - 1], 8)
    for kind, how, value in (("i64", "sign", 2**64 - 2**31), ("u64", "zero", 2**31)):
        question = f"Is the literal 0x80000000 {how}-extended as an {kind} operand?"
        change = partial(with_operand, 0, source=Const(value, 8))
        yield from _asked(machine, f"literal_{kind}", question, f"v_cmp_lt_{kind}", change, b=others)


def _nans(machine: Machine) -> Iterator[Probe]:
    values = {"a": as_words([0]), "b": as_words(_NANS)}
    question = "Does arithmetic give one positive NaN, with no payload?" + _UNUSED
    yield from _asked(machine, "nan_payload", question, "v_add_f32", None, **values)
    question = "Does a sum drop the sign of a NaN? If not, fsign of a negative NaN can be -1." + _UNUSED
    for probe in _asked(machine, "nan_sign", question, "v_add_f32", None, **values):
        total = probe.outputs[0].reg
        sign = make(machine, "v_lshrrev_b32", [total], [Const(31, 4), total])
        yield evolve(probe, code=[*probe.code, sign], outputs=[Output("sign", total)])


def _wide_field(machine: Machine) -> Iterator[Probe]:
    fields = [width << 16 | offset for width in (65, 96, 127) for offset in (0, 1, 63)]
    question = "Does a signed field of over 64 bits reach to the top, and no further?" + _UNUSED
    values = as_words([2**63 + 5, 2**63 - 5, 2**64 - 1, 2**32 + 1], 8)
    yield from _asked(machine, "wide_field", question, "s_bfe_i64", a=values, field=as_words(fields))


def _median(machine: Machine) -> Iterator[Probe]:
    zeros = np.array([0, 0x80000000, 0xBF800000])[np.indices((3, 3, 3)).reshape(3, -1)]
    question = "Does the median sort -0 below +0?" + _UNUSED
    a, b, c = map(as_words, zeros)
    yield from _asked(machine, "median_of_zeros", question, "v_med3_f32", a=a, b=b, c=c)


def _norms(machine: Machine) -> Iterator[Probe]:
    steps = np.add.outer([0, 1, 2, 1000, 16382, 32765], [0.25, 0.499, 0.5, 0.501, 0.75]).ravel()
    for kind, scale, sign in (("u16", 65535, 1), ("i16", 32767, -1)):
        a, b = (as_words(to_bits(32, each * steps / scale)) for each in (1, sign))
        question = "Does a conversion to a normalized integer round to nearest even?"
        yield from _asked(machine, f"norm_{kind}", question, f"v_cvt_pknorm_{kind}_f32", a=a, b=b)


def _masked_lanes(machine: Machine) -> Iterator[Probe]:
    """Every lane would set its bit, and VCC starts with all of them."""
    change = partial(with_fields, dpp_ctrl=0xE4, row_mask=5, bank_mask=11)
    ones, fill = as_words([2**32 - 1]), Const(2**machine.wave_size - 1, machine.mask_size)
    for what, instruction in (("carry", "v_add_co_u32"), ("comparison", "v_cmp_eq_u32")):
        question = f"Does a lane that DPP masks off get 0 in a {what}?"
        for probe in _asked(machine, f"dpp_{what}", question, instruction, change, a=ones, b=ones):
            yield evolve(probe, code=[make(machine, f"s_mov_b{machine.wave_size}", [machine.vcc], [fill]), *probe.code])


def _matrix_rounding(machine: Machine) -> Iterator[Probe]:
    if spec := machine.specs.get("v_wmma_f32_16x16x16_f16"):
        random, (factor, _, addend) = np.random.default_rng(0), (each.size for each in spec.forms[0].sources)
        a, b = (ordinary_floats(random, 16, ROUND * factor // 2).astype("<u2").view("<u4") for _ in "ab")
        a, b = (as_factor(each.reshape(ROUND, -1), machine) for each in (a, b))
        c = ordinary_floats(random, 32, ROUND * addend // 4).astype("<u4").reshape(ROUND, -1)
        question = "Is a matrix product rounded only once?" + _UNUSED
        yield from _asked(machine, "matrix_rounding", question, spec.name, a=a, b=b, c=c)


def _lane_mask_hazard(machine: Machine) -> Iterator[Probe]:
    """ACO has no wait here, and LLVM has one. Our compiler has it too."""
    if "valu_forwarding" not in machine.chip.hazards or machine.wave_size == 32:
        return
    emit, mask, copy, other = partial(make, machine), sgpr(FIRST_SGPR, 2), sgpr(FIRST_SGPR + 2, 2), sgpr(FIRST_SGPR + 4)
    flags, old, unrelated, new = (vgpr(FIRST_VGPR + index) for index in range(4))
    bare = [
        emit("v_cndmask_b32", [old], [_ZERO, _ONE, mask]),
        emit("v_mov_b32", [unrelated], [other]),
        emit("s_not_b64", [mask, SCC], [mask]),
        emit("s_mov_b64", [copy], [mask]),
    ]
    before = emit("v_cmp_ne_u32", [mask], [_ZERO, flags]), emit("s_mov_b32", [other], [_ONE])
    code = [*before, *bare, emit("v_cndmask_b32", [new], [_ZERO, _ONE, copy])]
    inputs = [Input("mask", flags, as_words(random_bits(np.random.default_rng(0), 1, 16 * ROUND)))]
    question = "May a lane mask be rewritten and read with no wait, once VALU has read another SGPR?" + _UNUSED
    outputs = [Output("old", old), Output("new", new)]
    yield Probe("lane_mask_hazard", bare[-1], code, inputs, outputs, question=question, unguarded=bare)
