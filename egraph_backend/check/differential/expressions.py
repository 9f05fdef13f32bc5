"""Runs an expression on edge-rich values of its variables, in the interpreter and in the emulator."""

import math
from collections.abc import Iterator, Mapping

import numpy as np

from ...emulate.run import emulate
from ...interpret.state import Bits, ones
from ...lang.lane_integers import Lanes
from ...launch.description import Launch
from ...launch.dispatch import Dispatch
from ...machine.locations import Reg
from ...nir.expression import result_size, variable_sizes
from ...nir.shader import Constant, Shader, instructions
from .edges import edge_values

_WAVES = 24
_UNIFORM_WAVES = 200  # a uniform variable has only one value in each


def emulated_value(dispatch: Dispatch, code: bytes, result: Reg) -> Bits:
    """What the code leaves in `result`, for each lane. A boolean is left as a lane mask."""
    wave, size = emulate(dispatch, code), result_size(dispatch.shader)
    assert wave and size
    lanes = np.arange(dispatch.shader.abi.wave_size, dtype=np.uint64)
    shift = lanes if size == 1 else np.zeros_like(lanes)
    values, poison = (each >> shift & np.uint64(ones(size)) for each in wave.inspect(result))
    return Bits(values, poison)


def launches(shader: Shader, seed: int, effort: float) -> Iterator[Launch]:
    random, sizes = np.random.default_rng(seed), variable_sizes(shader)
    uniform = {each.name for each in shader.abi.arguments if each.file == "s"}
    constants = [each.values[0] for each in instructions(shader.body) if isinstance(each, Constant)]
    for _ in range(math.ceil(effort * (_UNIFORM_WAVES if uniform else _WAVES)) if sizes else 1):
        values = _values(random, sizes, constants, shader.abi.wave_size)
        yield Launch(variables={name: (values[name][: 1 if name in uniform else None], sizes[name]) for name in sizes})


def _values(
    random: np.random.Generator, sizes: Mapping[str, int], constants: list[int], count: int
) -> dict[str, Lanes]:
    """Comparisons and carries turn where a value is next to another one, or next to a constant."""
    landmarks = [np.full(count, each, np.uint64) for each in constants]
    values = {}
    for name, size in sizes.items():
        value = edge_values(random, size, count)
        if landmarks:
            near = np.array(landmarks)[random.integers(0, len(landmarks), count), np.arange(count)]
            near = np.where(random.integers(0, 4, count), near, ~near) + random.integers(-1, 2, count).view(np.uint64)
            value = np.where(random.integers(0, 5, count), value, near & np.uint64(ones(size)))
        values[name] = value
        landmarks.append(value)
    return values
