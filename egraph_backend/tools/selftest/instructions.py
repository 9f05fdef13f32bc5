"""A probe for each ALU instruction of a machine, worked out from its definition and its encodings."""

import zlib
from collections.abc import Callable, Iterator, Mapping
from functools import partial

import numpy as np
from attrs import evolve
from numpy.random import Generator

from ...check.differential.edges import random_bits
from ...lang.declarations import Definition, Parameter
from ...lang.lane_integers import Lanes
from ...machine.instruction import Instruction, Operand, Result
from ...machine.legality import encoded_size
from ...machine.locations import SCC, Const, File, Reg, Source, sgpr, vgpr
from ...machine.machine import Machine
from ...machine.matrices import ACCUMULATOR, types_of
from ...machine.specs import Form, Spec, Unit
from .operands import by_round, operand_values, small_floats
from .probes import (
    CONVERSION_MODES,
    DEFAULT_MODE,
    FIRST_SGPR,
    FIRST_VGPR,
    FLOAT_MODES,
    ROUND,
    Input,
    Output,
    Probe,
    Words,
    as_words,
    make,
)

Change = Callable[[Instruction], Instruction]

_CASES = (3 * ROUND, 6 * ROUND, 10 * ROUND, 12 * ROUND)  # by the number of operands
_FEW_CASES = 3 * ROUND  # for a variant, and where the emulator takes them one at a time
_IMMEDIATES = {2: (0x3C01, 0x8000, 0xFFFF, 0x0001), 4: (0x3F800001, 0x807FFFFF, 0xFF800000)}  # by size
_OLD_CONTENT = Const(0x25A5A5A5, 4)  # of a result's VGPR, to show what is left of it
_RESULT = 3  # the place of the first result, after those of the operands
_SAVED_EXEC, _NEW_EXEC = 5, 6


def is_probed(spec: Spec) -> bool:
    """Not what computes nothing, reads a clock, the mode or its own address, or needs a fragment shader."""
    definition = spec.definition
    if spec.unit not in (Unit.SALU, Unit.VALU) or not (definition and definition.parameters and definition.results):
        return False
    return "interpolates" not in spec.traits


def instruction_probes(spec: Spec, machine: Machine) -> Iterator[Probe]:
    """One for each of a few immediates. Then with clamp and with omod, where the result is exact."""
    immediates = [each for each in spec.forms[0].sources if each.kind.startswith("k")]
    changes: list[Change | None] = [None]
    if not (immediates or "transcendental" in spec.traits or _has_loose_rounding(spec)):
        changes += [partial(with_fields, clamp=1), partial(with_fields, omod=1 + zlib.crc32(spec.name.encode()) % 3)]
    for immediate in _IMMEDIATES[immediates[0].size] if immediates else [0]:
        yield from filter(None, (probe_of(spec, machine, change, immediate=immediate) for change in changes))


def with_fields(instruction: Instruction, /, **fields: int) -> Instruction:
    return evolve(instruction, fields=instruction.fields | fields)


def probe_of(
    spec: Spec,
    machine: Machine,
    change: Change | None = None,
    *,
    immediate: int = 0,
    values: Mapping[str, Words] | None = None,
) -> Probe | None:
    """None if the changed instruction has no encoding. `values` are for all of its inputs, by name."""
    assert spec.definition
    subject = (change or (lambda same: same))(_plain(spec, machine, immediate))
    if not any(encoded_size(subject, form, machine) for form in spec.forms):
        return None
    draft = _Draft(spec.definition, subject, machine)
    if values is None:
        is_quick = change or immediate or any(each.reg.file is File.SGPR for each in draft.outputs)
        values = draft.values(_FEW_CASES if is_quick else _CASES[min(len(draft.inputs), 3)], immediate)
    inputs = [Input(each.name, reg, values[each.name]) for each, reg in draft.inputs.items()]
    return Probe(spec.name, subject, [*draft.before, subject, *draft.after], inputs, draft.outputs, _modes(spec))


def _place(file: File, index: int, size: int = 4) -> Reg:
    """The registers of an operand or a result. Each has room for a matrix."""
    return (vgpr(FIRST_VGPR + 8 * index) if file is File.VGPR else sgpr(FIRST_SGPR + 4 * index)).part(0, size)


def _whole(reg: Reg) -> Reg:
    return Reg(reg.file, reg.start - reg.byte, reg.size + -reg.size % 4)


def _plain(spec: Spec, machine: Machine, immediate: int) -> Instruction:
    """On VGPRs where it can be. Lane masks are in VCC."""
    form = next(each for each in spec.forms if not each.base)
    sources: list[Source] = []
    for index, slot in enumerate(form.sources):
        if slot.kind in ("scc", "mask"):
            sources.append(SCC if slot.kind == "scc" else machine.vcc)
        elif slot.kind.startswith("k"):
            sources.append(Const(immediate, slot.size))
        elif spec.name == "v_writelane_b32" and index == 1:  # before GFX10 it cannot read two SGPRs
            sources.append(Const(machine.wave_size - 3, 4))
        else:
            sources.append(_place(File.VGPR if slot.vgpr else File.SGPR, index).part(slot.offset, slot.size))
    results = [Result(_target(spec, form, index, sources, machine)) for index in range(len(form.results))]
    return Instruction(spec, results, [*map(Operand, sources)])


def _target(spec: Spec, form: Form, index: int, sources: list[Source], machine: Machine) -> Reg:
    assert spec.definition
    slot = form.results[index]
    if slot.file is File.SCC:
        return SCC
    if spec.definition.results[index].type == "mask":
        return machine.vcc if slot.fixed is None else sgpr(slot.fixed).part(0, slot.size)
    home = _place(slot.file, _RESULT + index) if slot.tied is None else sources[slot.tied]
    assert isinstance(home, Reg)
    return _whole(home).part(slot.offset, slot.size)


class _Draft:
    """The code that brings SCC, lane masks and exec from and to plain registers."""

    def __init__(self, definition: Definition, subject: Instruction, machine: Machine) -> None:
        self._spec, self._machine, self._emit = subject.spec, machine, partial(make, machine)
        self.inputs: dict[Parameter, Reg] = {}
        self.outputs: list[Output] = []
        self.before: list[Instruction] = []
        self.after: list[Instruction] = []
        for index, (parameter, operand) in enumerate(zip(definition.parameters, subject.operands, strict=False)):
            if isinstance(operand.source, Reg):
                self._add_input(parameter, operand.source, index)
        for index, (parameter, result) in enumerate(zip(definition.results, subject.results, strict=True)):
            assert isinstance(result.target, Reg)
            self._add_output(parameter, result.target, _RESULT + index)
        if subject.spec.unit is Unit.SALU and all(each.target != SCC for each in subject.results):
            scc = Parameter("scc", "scc", 1)  # it must be left alone
            if all(each.source != SCC for each in subject.operands):
                self._add_input(scc, SCC, _RESULT + 2)
            self._add_output(scc, SCC, _RESULT + 1)
        if "writes_exec" in definition.traits:
            self._guard_exec()

    def _add_input(self, parameter: Parameter, source: Reg, index: int) -> None:
        if parameter.type == "scc":
            self.inputs[parameter] = reg = _place(File.SGPR, index)
            self.before.append(self._emit("s_cmp_lg_u32", [SCC], [reg, Const(0, 4)]))
        elif parameter.type == "mask":
            self.inputs[parameter] = reg = _place(File.VGPR, index)
            self.before.append(self._emit("v_cmp_ne_u32", [source], [Const(0, 4), reg]))
        else:
            self.inputs[parameter] = _whole(source)

    def _add_output(self, parameter: Parameter, target: Reg, index: int) -> None:
        zero, one, traits = Const(0, 4), Const(1, 4), self._spec.traits
        if parameter.type == "scc":
            reg = _place(File.SGPR, index)
            self.after.append(self._emit("s_cselect_b32", [reg], [one, zero, SCC]))
        elif parameter.type == "mask":
            reg = _place(File.VGPR, index)
            if target != self._machine.exec:
                self.after.append(self._emit("v_cndmask_b32", [reg], [zero, one, target]))
            else:
                return
        elif (reg := _whole(target)).file is File.VGPR and reg.size == 4 and reg not in self.inputs.values():
            self.before.append(self._emit("v_mov_b32", [reg], [_OLD_CONTENT]))
        is_first = index == _RESULT and "matrix" not in traits
        float_size = 16 if "float_pair" in traits else int(parameter.size) if parameter.type[0] == "f" else 0
        self.outputs.append(Output(parameter.name or "result", reg, float_size * is_first))

    def _guard_exec(self) -> None:
        machine, move = self._machine, f"s_mov_b{self._machine.wave_size}"
        saved, new = (_place(File.SGPR, each, machine.mask_size) for each in (_SAVED_EXEC, _NEW_EXEC))
        self.before.append(self._emit(move, [saved], [machine.exec]))
        if self._spec.unit is Unit.SALU:
            self.inputs[Parameter("exec", f"b{machine.wave_size}", machine.wave_size)] = new
            self.before.append(self._emit(move, [machine.exec], [new]))
            self.outputs.append(Output("exec", new))
        else:
            self.outputs.append(Output("exec", flags := _place(File.VGPR, _NEW_EXEC - 1)))
            self.after.append(self._emit("v_cndmask_b32", [flags], [Const(0, 4), Const(1, 4), new]))
        self.after[:0] = self._emit(move, [new], [machine.exec]), self._emit(move, [machine.exec], [saved])

    def values(self, cases: int, immediate: int) -> dict[str, Words]:
        random = np.random.default_rng(zlib.crc32(self._spec.name.encode()))
        if _has_loose_rounding(self._spec):
            return {each.name: self._exact_words(each, random) for each in self.inputs}
        is_by_lane, words = all(each.reg.file is File.VGPR for each in self.outputs), {}
        columns = operand_values(list(self.inputs), cases, random)
        if self._spec.name.startswith("s_cmpk"):  # next to the immediate, with either extension
            columns[0][-6:] = [(high + immediate + step) % 2**32 for high in (0, -(2**16)) for step in (-1, 0, 1)]
        for (parameter, reg), column in zip(self.inputs.items(), columns, strict=True):
            if parameter.size == 16:  # the other half is as sharp, since a changed operand may read that one
                column = column | np.roll(column, cases // 2 + 1) << np.uint64(16)
            is_shared = is_by_lane and reg.file is File.SGPR
            words[parameter.name] = as_words(by_round(column, random) if is_shared else column, reg.size)
        return words

    def _exact_words(self, parameter: Parameter, random: Generator) -> Words:
        assert self._spec.definition
        index, count = list(self.inputs).index(parameter), self.inputs[parameter].size // 4 * _FEW_CASES
        is_matrix = "matrix" in self._spec.traits
        kind = str(types_of(self._spec.definition)[index]) if is_matrix else parameter.type.removeprefix("pk_")
        values: Lanes = random_bits(random, 32, count) if kind[0] in "iu" else small_floats(kind, count, random)
        words = values.astype("<u4").reshape(_FEW_CASES, -1)
        return as_factor(words, self._machine) if is_matrix and index != ACCUMULATOR else words


def as_factor(words: Words, machine: Machine) -> Words:
    """Of a matrix product. On GFX11 each 16 lanes must repeat it."""
    case = np.arange(len(words))
    return words[case // ROUND * ROUND + case % 16] if machine.has("wmma_replicas") else words


def _has_loose_rounding(spec: Spec) -> bool:
    """Nothing says how a sum of products is rounded, so these get operands for which all ways agree."""
    return "matrix" in spec.traits or ("_dot" in spec.name and "float" in spec.traits)


def _modes(spec: Spec) -> tuple[int, ...]:
    assert spec.definition
    types = [each.type.removeprefix("pk_") for each in (*spec.definition.parameters, *spec.definition.results)]
    if _has_loose_rounding(spec) or not any(each.startswith(("f", "mix")) for each in types):
        return (DEFAULT_MODE,)
    return CONVERSION_MODES if "_cvt_" in spec.name else FLOAT_MODES
