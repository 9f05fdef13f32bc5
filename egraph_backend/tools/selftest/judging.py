"""Which cases of a probe the GPU answered otherwise than the emulator, beyond what the meaning leaves open."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

from ...lang.lane_integers import Lanes
from ...lang.lanes import compile_lanes
from ...lang.library import shipped_meanings
from ...lang.meanings import Meanings, Settings
from ...lang.terms import Function, Gate, flatten
from .probes import Output, Probe, Words, as_values

Cases = NDArray[np.bool_]

_LARGEST_DENORMALS = {16: 2**10 - 1, 32: 2**23 - 1, 64: 2**52 - 1}


def differing_cases(
    probe: Probe, settings: Settings, gpu: Sequence[Words], emulated: Sequence[Words], undefined: Sequence[Words]
) -> Cases:
    wrong = [_wrong_bits(*each) for each in zip(probe.outputs, gpu, emulated, undefined, strict=True)]
    spec = probe.subject.spec
    if not probe.question and wrong[0].any() and {"transcendental", "defined_in_emulator"} & spec.traits.keys():
        assert spec.definition
        sizes = [int(each.size) for each in spec.definition.parameters]
        function = _meanings(settings).function(spec.name, sizes)
        operands = [as_values(each.words) & _ones(size) for each, size in zip(probe.inputs, sizes, strict=True)]
        ones = _ones(function.result_sizes[0])
        if "transcendental" in spec.traits:
            excused = _is_accurate(function, operands[0], as_values(gpu[0]) & ones, settings)
        else:
            assert function.undefined
            excused = compile_lanes(flatten(function.parameters, [function.undefined]))(*operands)[0] != 0
        wrong[0] = (as_values(wrong[0]) & ~(ones * excused))[:, None]
    differs: Cases = np.any([each.any(axis=1) for each in wrong], axis=0)
    return differs


def _wrong_bits(output: Output, gpu: Words, emulated: Words, undefined: Words) -> Words:
    wrong = (gpu ^ emulated) & ~undefined
    if size := output.float_size // 8:
        ours, theirs = (np.isnan(np.ascontiguousarray(each).view(f"<f{size}")) for each in (emulated, gpu))
        wrong = np.ascontiguousarray(wrong)
        wrong.view(f"<u{size}")[ours & theirs] = 0
    return wrong


def _is_accurate(function: Function, operand: Lanes, result: Lanes, settings: Settings) -> Cases:
    """Whether the result comes of a value of the approximate function that is all that the proofs assume."""
    circuit = function.circuit
    index, gate = next(each for each in enumerate(circuit.gates) if each[1].op.startswith("approx_"))
    (argument,) = compile_lanes(circuit._replace(outputs=gate.args))(operand)
    passed_on = Gate("&", gate.size, (0, 0), 0)
    finished = compile_lanes(circuit._replace(gates=(*circuit.gates[:index], passed_on, *circuit.gates[index + 1 :])))
    claims = [gate.op.replace("approx", each) for each in ("accuracy_of", "assumed_of")]
    accurate, bits = np.zeros(len(result), bool), result & _ones(gate.size)
    for value in (bits, bits | np.uint64(_LARGEST_DENORMALS[gate.size])):  # a zero may have been flushed
        holds = finished(value)[0] == result
        for claim in claims:
            holds &= (
                compile_lanes(_meanings(settings).function(claim, [gate.size] * 2).circuit)(argument, value)[0] != 0
            )
        accurate |= holds
    return accurate


@cache
def _meanings(settings: Settings) -> Meanings:
    return Meanings(shipped_meanings(), settings)


def _ones(size: int) -> np.uint64:
    return np.uint64((1 << size) - 1)
