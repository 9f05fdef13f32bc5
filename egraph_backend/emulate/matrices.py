"""The WMMA instructions, which write all lanes whatever exec says, and the loads that transpose for them."""

import numpy as np

from ..lang.lane_matrices import Matrix, multiply_add
from ..lang.matrix_types import ELEMENT_SIZES
from ..launch.errors import Fault
from ..machine.instruction import Instruction, Operand
from ..machine.locations import Const, Reg
from ..machine.matrices import types_of
from .addressing import ADDRESSING
from .operands import register
from .wave import Wave


def multiply_matrices(instruction: Instruction, wave: Wave) -> None:
    assert instruction.spec.definition
    types, target = types_of(instruction.spec.definition), register(instruction.results[0].target)
    _require_all_or_no_lanes(wave)
    (a, b, c), size = instruction.operands, ELEMENT_SIZES[types.c]
    stride = 8 * target.size * wave.machine.wave_size // 256  # the bits from one element of a lane to its next
    rows = _accumulator_rows(wave)
    addend = Matrix(*(each[np.argsort(rows)] for each in _addend(wave, c, types.c, stride)))
    product = multiply_add(types, _factor(wave, a, types.a), _factor(wave, b, types.b), addend)
    # An empty exec is no promise that nothing is written. The half of a VGPR that has no element is not relied on.
    lost = np.uint64((1 << stride) - (1 << size if wave.active.mask else 1))
    _write(wave, target, stride, Matrix(product.values[rows], product.poison[rows] | lost))


def load_transposed(instruction: Instruction, wave: Wave) -> None:
    _require_all_or_no_lanes(wave)
    if wave.active.mask:
        size = int(instruction.spec.traits["transposes"][0])
        access = ADDRESSING["global"](instruction, size, instruction.fields.get("offset", 0), wave)
        # The bits of a lane's index are those of a row, with one among them that picks a half of it.
        loaded = access.memory.load(access.addresses[:32], size // 8, 8)
        rows = (each.reshape(8, -1, 2, size // 2).transpose(1, 3, 2, 0).reshape(16, 16) for each in loaded)
        _write(
            wave,
            register(instruction.results[0].target),
            size,
            Matrix(*(each[_accumulator_rows(wave)] for each in rows)),
        )


def _require_all_or_no_lanes(wave: Wave) -> None:
    if wave.active.mask and not wave.active.is_full:
        raise Fault("some lanes are inactive")


def _accumulator_rows(wave: Wave) -> list[int]:
    """The row that each element is of, in each group of 16 lanes in turn."""
    groups = wave.machine.wave_size // 16
    if wave.machine.has("wmma_replicas"):
        return [row for group in range(groups) for row in range(group, 16, groups)]
    return [row for first in (0, 8, 4, 12)[:groups] for row in range(first, first + 16 // groups)]


def _elements(wave: Wave, source: Reg, size: int, stride: int) -> Matrix:
    """By group of 16 lanes, element, and lane within the group."""
    parts = [wave.inspect(source.part(at, size // 8)) for at in range(0, source.size, stride // 8)]
    return Matrix(*np.array(parts).reshape(len(parts), 2, -1, 16).transpose(1, 2, 0, 3))


def _factor(wave: Wave, operand: Operand, kind: str) -> Matrix:
    """A row of A, or a column of B, for each of 16 lanes. The two agree on the order within those."""
    size = ELEMENT_SIZES[kind]
    values, poison = _elements(wave, register(operand.source), size, size)
    values[:, 0::2] ^= np.uint64(operand.neg << size - 1)
    values[:, 1::2] ^= np.uint64(operand.neg_hi << size - 1)
    if not wave.machine.has("wmma_replicas"):
        return Matrix(values.reshape(16, 16).T, poison.reshape(16, 16).T)
    poison = np.bitwise_or.reduce(poison)
    for group, _, lane in np.argwhere((values ^ values[0]) & ~poison)[:1] if wave.active.mask else ():
        raise Fault(f"lane {16 * group + lane} of a factor does not repeat lane {lane}")
    return Matrix(values[0].T, poison.T)


def _addend(wave: Wave, operand: Operand, kind: str, stride: int) -> Matrix:
    size, source = ELEMENT_SIZES[kind], operand.source
    if isinstance(source, Const):  # a bf16 is the high half of the constant
        values = np.full((16, 16), source.value >> 16 if kind == "bf16" else source.value % (1 << size), np.uint64)
        poison = np.zeros_like(values)
    else:
        values, poison = (each.reshape(16, 16) for each in _elements(wave, register(source), size, stride))
    return Matrix(values & ~np.uint64(operand.abs << size - 1) ^ np.uint64(operand.neg << size - 1), poison)


def _write(wave: Wave, target: Reg, stride: int, rows: Matrix) -> None:
    """`rows` are in the order of `_accumulator_rows`."""
    by_lane = np.array(rows).reshape(2, -1, 8 * target.size // stride, 16).transpose(0, 1, 3, 2)
    words = by_lane.astype(f"<u{stride // 8}", order="C").view("<u4").reshape(2, -1, target.size // 4)
    for index, (values, poison) in enumerate(words.transpose(2, 0, 1).astype(np.uint64)):
        wave.vgprs.write(target.part(4 * index, 4), wave.all_lanes, (values, poison if poison.any() else None))
