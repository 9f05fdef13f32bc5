"""Trees of NIR opcodes over a few variables of each size."""

from collections.abc import Iterator
from functools import cache
from itertools import product
from typing import NamedTuple

from hypothesis import strategies as st

from ...api import shared_compiler
from ...machine.loading import load_machine
from ...nir.expression import expression_shader
from ...nir.opcodes import nir_opcodes
from ...options import Options
from ...support.errors import UnsupportedError
from ..differential.edges import float_edges, integer_edges
from ..differential.float_tolerance import float_operands

# Rules are mostly about these, so they come up far more often than the rest.
_COMMON = (
    "iadd isub imul iand ior ixor inot ineg ishl ushr ishr umin umax imin imax bcsel ieq ine ult uge ilt ige u2u8 "
    "u2u16 u2u32 u2u64 i2i32 b2i32 pack_64_2x32_split unpack_64_2x32_split_x unpack_64_2x32_split_y pack_32_2x16_split "
    "unpack_32_2x16_split_x unpack_32_2x16_split_y extract_u8 extract_i8 extract_u16 extract_i16 ubfe fadd fmul ffma "
    "fneg fabs fmin fmax fsat flt fge feq fneu i2i64 f2f16 f2f32"
)
_INDEXED = {"extract_u8": 8, "extract_i8": 8, "insert_u8": 8, "extract_u16": 16, "extract_i16": 16, "insert_u16": 16}
_SMALL = (0, 1, 2, 3, 4, 7, 8, 15, 16, 24, 31, 32, 33, 63, 64, 65, 255, 0xFF00, 0xFFFF, -1, -16, -17)


class Slot(NamedTuple):
    """A variable."""

    size: int
    number: int

    def __str__(self) -> str:
        return f"{'abcdefgh'[self.number]}{self.size}@{self.size}"


class Number(NamedTuple):
    size: int
    bits: int

    def __str__(self) -> str:
        return f"{self.bits:#x}@{self.size}"


class Call(NamedTuple):
    opcode: str
    operands: tuple["Tree", ...]

    def __str__(self) -> str:
        return f"{self.opcode}({', '.join(map(str, self.operands))})"


Tree = Slot | Number | Call


class _Signature(NamedTuple):
    opcode: str
    sizes: tuple[int, ...]


def value_sizes(target: str) -> tuple[int, ...]:
    """GFX7 has no ALU for fewer than 32 bits."""
    return (32, 1, 64, 16, 8) if "v_add_u16" in load_machine(target).specs else (32, 1, 64)


def walk(item: object) -> Iterator[object]:
    """A tree or a plan, and everything in it."""
    yield item
    if isinstance(item, tuple):
        for part in item:
            yield from walk(part)


def slots(size: int, count: int) -> st.SearchStrategy[Slot]:
    return st.sampled_from([Slot(size, number) for number in range(count)])


@st.composite
def trees(draw: st.DrawFn, target: str, size: int, depth: int, variables: int, *, of_floats: bool = False) -> Tree:
    kind = draw(st.integers(0, 9))
    if kind < 2 or (not depth and kind < 8):
        return draw(slots(size, variables))
    if kind < 3 or not depth:
        return draw(_numbers(size, of_floats))
    return draw(calls(target, size, depth, variables))


@st.composite
def calls(draw: st.DrawFn, target: str, size: int, depth: int, variables: int) -> Call:
    opcode, sizes = draw(_signatures(target, size))
    operands = [
        draw(trees(target, each, depth - 1, variables, of_floats=at in float_operands(opcode)))
        for at, each in enumerate(sizes[: 1 if opcode in _INDEXED else None])
    ]
    if opcode in _INDEXED:
        operands.append(Number(size, draw(st.integers(0, size // _INDEXED[opcode] - 1))))
    return Call(opcode, tuple(operands))


@cache
def _numbers(size: int, of_floats: bool) -> st.SearchStrategy[Number]:
    edges = (float_edges if of_floats else integer_edges)(size).tolist()
    bits = st.sampled_from(edges if of_floats else _SMALL) | st.sampled_from(edges) | st.integers(0, 2**size - 1)
    return bits.map(lambda each: Number(size, each % 2**size))


@cache
def _signatures(target: str, size: int) -> st.SearchStrategy[_Signature]:
    found = []
    for name, definition in nir_opcodes().items():
        if name.endswith("_2x16"):
            continue
        for choice in product(*definition.sizes.values()):
            bound = dict(zip(definition.sizes, choice, strict=True))
            *sizes, result = (
                bound.get(str(each.size)) or int(each.size) for each in (*definition.parameters, *definition.results)
            )
            if result == size and set(sizes) <= set(value_sizes(target)):
                found.append(_Signature(name, tuple(sizes)))
    common = [each for name in _COMMON.split() for each in found if each.opcode == name]
    return (st.sampled_from(common) | st.sampled_from(found)).filter(lambda each: _is_supported(target, each))


@cache
def _is_supported(target: str, signature: _Signature) -> bool:
    """What the compiler refuses by itself is left out, so that any refusal of a whole program is a failure."""
    operands: list[Tree] = [Slot(size, number) for number, size in enumerate(signature.sizes)]
    if signature.opcode in _INDEXED:
        operands[1] = Number(signature.sizes[1], 0)
    text = str(Call(signature.opcode, tuple(operands)))
    try:
        shared_compiler(Options(exact=True, verify=True)).compile(expression_shader(text, target))
    except Exception as failure:  # a crash is for the check to find
        return not isinstance(failure, UnsupportedError)
    return True
