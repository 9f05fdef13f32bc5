"""Cooperative matrices, laid out as in RADV's radv_nir_lower_cooperative_matrix.c.

Lane n has part of column n % 16 of B, C and the result, and of row n % 16 of A.
"""

import numpy as np

from ..lang.lane_integers import Lanes
from ..lang.lane_matrices import Matrix, multiply_add
from ..launch.errors import Fault
from ..launch.memory import Indices
from ..nir.matrices import matrix_types
from ..nir.shader import Intrinsic
from .arithmetic import Arithmetic
from .state import Bits, Vector, WaveState, ones, splat


def multiply_matrices(state: WaveState, intrinsic: Intrinsic, _: Arithmetic) -> Vector:
    count, sizes = len(state.active), [source.value.size for source in intrinsic.sources]
    require_all_lanes(state, intrinsic)
    a, b, c = (_with_signs(state.read(each), intrinsic, index) for index, each in enumerate(intrinsic.sources))
    has_replicas, step = len(a) == 16, len(c) * count // 256
    place = _places(count, interleaved=has_replicas)
    factors = [_replicated(each) if has_replicas else _gathered(each, place) for each in (a, b)]
    addend = Matrix(*(each.T for each in _gathered(c[::step], place)))
    values, poison = (each.T[place] for each in multiply_add(matrix_types(intrinsic), factors[0], factors[1], addend))
    result = [splat(0, count).poisoned(state.active, ones(sizes[2]))] * len(c)
    result[::step] = _vector(values, poison)
    return result


def require_all_lanes(state: WaveState, intrinsic: Intrinsic) -> None:
    if len(state.lanes) < len(state.active):
        raise Fault(f"`{intrinsic.name}` needs all {len(state.active)} lanes")


def transposed(loaded: Vector, size: int) -> Vector:
    """`load_global_tr_amd`, from the half of a row that each of the first 32 lanes has loaded.

    As RADV's addresses show, 8 lanes in turn have the same half of their rows; with 8-bit elements, 4 do.
    """
    values, poison = np.array([each.value for each in loaded]), np.array([each.undefined for each in loaded])
    (column, row), run = _places(values.shape[1], interleaved=False), size // 2
    place = column % 8, (2 * (row // run) + column // 8) * run + row % run
    return _vector(values[place], poison[place])


def _vector(values: Lanes, poison: Lanes) -> Vector:
    return [Bits(row, marks if marks.any() else None) for row, marks in zip(values, poison, strict=True)]


def _with_signs(vector: Vector, intrinsic: Intrinsic, operand: int) -> Vector:
    """`neg_lo_amd` and `neg_hi_amd` negate a factor's even and odd elements. For C they are `fneg` and `fabs`."""
    sign = 1 << intrinsic.sources[operand].value.size - 1
    low, high = (np.uint64(sign * (intrinsic.number(each) >> operand & 1)) for each in ("neg_lo_amd", "neg_hi_amd"))
    if operand == 2:
        return [Bits(each.value & ~high ^ low, each.poison) for each in vector]
    return [Bits(each.value ^ (high if index % 2 else low), each.poison) for index, each in enumerate(vector)]


def _places(count: int, *, interleaved: bool) -> tuple[Indices, Indices]:
    """By element and lane: the column, and the row."""
    element, lane = np.indices((256 // count, count))
    group = lane // 16
    return lane % 16, element * (count // 16) + group if interleaved else 8 * (group % 2) + 4 * (group // 2) + element


def _gathered(vector: Vector, place: tuple[Indices, Indices]) -> Matrix:
    values, poison = np.zeros((2, 16, 16), np.uint64)
    values[place], poison[place] = [each.value for each in vector], [each.undefined for each in vector]
    return Matrix(values, poison)


def _replicated(vector: Vector) -> Matrix:
    values = np.array([each.value for each in vector]).T.reshape(-1, 16, 16)
    poison = np.bitwise_or.reduce(np.array([each.undefined for each in vector]).T.reshape(-1, 16, 16))
    if np.any((values ^ values[0]) & ~poison):
        raise Fault("a factor of `cmat_muladd_amd` must be the same in each group of 16 lanes")
    return Matrix(values[0], poison)
