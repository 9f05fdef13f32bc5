"""Turns each instruction of a shader into a function of the wave's state, once."""

from collections.abc import Callable

import numpy as np

from ..nir.intrinsics import Effect
from ..nir.scalarize import Component, Literal, Scalar, scalarize
from ..nir.shader import Alu, Constant, Instruction, Intrinsic, Undefined
from .accesses import MEMORY_HANDLERS
from .arithmetic import Arithmetic
from .helper_lanes import minding_helpers, sparing_helpers
from .images import texel_handler
from .matrices import multiply_matrices
from .stages import STAGE_HANDLERS, is_lane_below
from .state import Bits, Vector, WaveState, ones, splat
from .subgroups import SUBGROUP_HANDLERS, Handler

Evaluator = Callable[[WaveState], Vector]


def evaluator(instruction: Instruction, arithmetic: Arithmetic) -> Evaluator:
    count = arithmetic.settings.wave
    match instruction:
        case Constant():
            constants = [splat(value, count) for value in instruction.values]
            return lambda _: constants
        case Undefined():
            poison = splat(ones(instruction.result.size), count).value
            undefined = [Bits(np.zeros_like(poison), poison)] * instruction.result.components
            return lambda _: undefined
        case Alu():
            components = [_scalar(each, instruction, arithmetic)[0] for each in scalarize(instruction)]
            return lambda state: [component(state) for component in components]
        case Intrinsic():
            handler = (
                texel_handler(instruction) or _BY_EFFECT.get(instruction.info.effect) or _BY_NAME[instruction.name]
            )
            if instruction.info.effect in MEMORY_HANDLERS:
                handler = sparing_helpers(handler)
            elif instruction.info.effect in (Effect.SUBGROUP, Effect.PERMUTATION) and instruction.name != "mbcnt_amd":
                handler = minding_helpers(handler)
            return lambda state: handler(state, instruction, arithmetic)


def _scalar(scalar: Scalar, alu: Alu, arithmetic: Arithmetic) -> tuple[Callable[[WaveState], Bits], int]:
    """How to compute it, and its size."""
    if isinstance(scalar, Component):
        value, index = scalar.value, scalar.index
        return lambda state: state.values[value][index], value.size
    if isinstance(scalar, Literal):
        constant = splat(scalar.value, arithmetic.settings.wave)
        return lambda _: constant, scalar.size
    operands, sizes = zip(*(_scalar(each, alu, arithmetic) for each in scalar.operands), strict=True)
    apply, size = arithmetic.operator(scalar.opcode, sizes, alu.flags)

    def evaluate(state: WaveState) -> Bits:
        result = apply(*[operand(state) for operand in operands])
        if result.poison is None or np.count_nonzero(result.poison[state.lanes]):
            return result
        return Bits(result.value, None, result.factors)  # poison is slow, and inactive lanes do not count

    return evaluate, size


def _argument(state: WaveState, intrinsic: Intrinsic, _: Arithmetic) -> Vector:
    assert intrinsic.result
    argument = state.dispatch.shader.argument(intrinsic)
    words, size = state.wave.arguments[argument], intrinsic.result.size
    if size == 64:  # a variable of an expression
        values, poison = (each[:1] | each[1:] << np.uint64(32) for each in words)
    else:
        values, poison = (each & np.uint64(ones(size)) for each in words)
    spread = np.zeros(len(state.active), np.uint64)
    rows = zip(values, poison, strict=True)
    return [Bits(row | spread, marks | spread if np.count_nonzero(marks) else None) for row, marks in rows]


def _return(state: WaveState, intrinsic: Intrinsic, _: Arithmetic) -> Vector:
    state.returned = state.read(intrinsic.sources[0])[0]
    return ()


def _barrier(state: WaveState, intrinsic: Intrinsic, _: Arithmetic) -> Vector:
    state.observer.passed_barrier(state.wave, of_workgroup=stops_wave(intrinsic))
    return ()


def _clock(state: WaveState, intrinsic: Intrinsic, _: Arithmetic) -> Vector:
    """It counts steps. Where code is compared with the NIR, any time will do."""
    words = [splat(state.dispatch.steps >> shift & ones(32), len(state.active)) for shift in (0, 32)]
    return [each.poisoned(state.active & state.dispatch.has_random_inputs, ones(32)) for each in words]


def stops_wave(instruction: Instruction) -> bool:
    """Whether the other waves of the workgroup get their turns here."""
    return isinstance(instruction, Intrinsic) and instruction.indices.get("execution_scope") == "WORKGROUP"


def _system_value(of: Callable[[WaveState], tuple[int, ...]]) -> Handler:
    return lambda state, *_: [splat(each, len(state.active)) for each in of(state)]


_BY_EFFECT = {
    **MEMORY_HANDLERS,
    **STAGE_HANDLERS,
    Effect.ARGUMENT: _argument,
    Effect.BARRIER: _barrier,
    Effect.RETURN: _return,
    Effect.MATRIX: multiply_matrices,
    Effect.CLOCK: _clock,
}
_BY_NAME = SUBGROUP_HANDLERS | {
    "is_subgroup_invocation_lt_amd": is_lane_below,
    "load_workgroup_id": _system_value(lambda state: state.wave.workgroup),
    "load_num_workgroups": _system_value(lambda state: state.dispatch.launch.groups),
    "load_subgroup_id": _system_value(lambda state: (state.wave.index,)),
}
