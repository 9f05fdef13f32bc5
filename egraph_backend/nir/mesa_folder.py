"""Mesa's own constant folder, from the package tinymesa: an independent reference for the meanings in verify/nir/."""

import ctypes
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from attrs import frozen

from ..lang.lane_integers import Lanes
from ..support.errors import ToolError

_OPCODES = 489  # in the pinned version, which exports no count
_SIZE_BITS, _FLOAT, _BOOLEAN, _SIGNED = 0x79, 0x80, 0x06, 0x02  # of a nir_alu_type


class _Info(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("inputs", ctypes.c_uint8),
        ("output_width", ctypes.c_uint8),
        ("output_type", ctypes.c_uint8),
        ("input_widths", ctypes.c_uint8 * 16),
        ("input_types", ctypes.c_uint8 * 16),
        ("properties", ctypes.c_uint32),
        ("is_conversion", ctypes.c_bool),
    )


class MesaOperand(NamedTuple):
    size: int  # 0: the opcode's generic size
    width: int  # components; 0: the opcode works on each component by itself
    kind: int

    @property
    def is_float(self) -> bool:
        return self.kind == _FLOAT

    @property
    def is_signed(self) -> bool:
        return self.kind == _SIGNED

    @property
    def generic_sizes(self) -> tuple[int, ...]:
        return {_FLOAT: (16, 32, 64), _BOOLEAN: (1, 8, 16, 32)}.get(self.kind, (1, 8, 16, 32, 64))


@frozen
class MesaOpcode:
    number: int
    inputs: tuple[MesaOperand, ...]
    output: MesaOperand

    @property
    def sizes(self) -> tuple[int, ...]:
        """The generic sizes that it declares; (32,) if it has none."""
        generic = [each.generic_sizes for each in (*self.inputs, self.output) if not each.size]
        return tuple(size for size in generic[0] if all(size in each for each in generic)) if generic else (32,)

    def fold(self, size: int, operands: Sequence[Lanes], float_controls: int = 0) -> Lanes:
        """Each operand, and the result, has a row for each case and a column for each component."""
        if size not in self.sizes:
            raise ValueError(f"Mesa's folder has no code for {size} bits here")
        operands = [np.ascontiguousarray(each) for each in operands]
        result = np.zeros((len(operands[0]), self.output.width or 1), np.uint64)
        # An opcode that works on each component takes all the cases as one long vector.
        for case in range(len(result)) if self.output.width else (0,):
            pointers = (ctypes.c_void_p * len(operands))(*(each[case:].ctypes.data for each in operands))
            place, components = ctypes.c_void_p(result[case:].ctypes.data), self.output.width or len(result)
            _library().nir_eval_const_opcode(self.number, place, components, size, pointers, float_controls)
        return result & np.uint64((1 << (self.output.size or size)) - 1)


@cache
def mesa_opcodes() -> dict[str, MesaOpcode]:
    def operand(kind: int, width: int) -> MesaOperand:
        return MesaOperand(kind & _SIZE_BITS, width, kind & ~_SIZE_BITS)

    return {
        info.name.decode(): MesaOpcode(
            number,
            tuple(map(operand, info.input_types[: info.inputs], info.input_widths)),
            operand(info.output_type, info.output_width),
        )
        for number, info in enumerate((_Info * _OPCODES).in_dll(_library(), "nir_op_infos"))
    }


@cache
def _library() -> ctypes.CDLL:
    try:
        import tinymesa
    except ImportError:
        raise ToolError("Mesa's folder needs the package tinymesa: pip install tinymesa==25.2.7.2") from None
    return ctypes.CDLL(str(tinymesa.libtinymesa))
