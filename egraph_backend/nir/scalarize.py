"""Each component of an ALU instruction's result, as a small tree of the scalar opcodes in verify/nir/."""

import struct
from collections.abc import Callable, Sequence
from functools import partial, reduce

from attrs import frozen

from .shader import Alu, Value


@frozen
class Component:
    value: Value
    index: int


@frozen
class Literal:
    value: int
    size: int


@frozen
class Operation:
    opcode: str
    operands: tuple["Scalar", ...]


Scalar = Component | Operation | Literal
VECTOR_LENGTHS = (2, 3, 4, 5, 8, 16)


@frozen
class VectorOpcode:
    """An opcode that does not work component by component."""

    widths: tuple[int, ...]  # how many components it reads from each source
    split: Callable[..., Sequence[Scalar]]  # from all of those, in order


def scalarize(alu: Alu) -> tuple[Scalar, ...]:
    sources = [[Component(source.value, index) for index in source.swizzle] for source in alu.sources]
    if vector := VECTOR_OPCODES.get(alu.opcode):
        return tuple(vector.split(*(component for source in sources for component in source)))
    if alu.opcode == "mov":
        return tuple(sources[0])
    return tuple([Operation(alu.opcode, operands) for operands in zip(*sources, strict=True)])


def _op(opcode: str, *operands: Scalar) -> Scalar:
    return Operation(opcode, operands)


def _word(value: int) -> Literal:
    return Literal(value, 32)


def _float(value: float) -> Literal:
    return _word(int.from_bytes(struct.pack("<f", value), "little"))


def _each(*opcodes: str) -> Callable[..., list[Scalar]]:
    """One component for each opcode, all on the same operands."""
    return lambda *operands: [Operation(opcode, operands) for opcode in opcodes]


_words = _each("unpack_64_2x32_split_x", "unpack_64_2x32_split_y")
_halves = _each("unpack_32_2x16_split_x", "unpack_32_2x16_split_y")


def _pack_64_4x16(*halves: Scalar) -> list[Scalar]:
    return [_op("pack_64_2x32_split", _op("pack_32_2x16_split", *halves[:2]), _op("pack_32_2x16_split", *halves[2:]))]


def _pack_norm_4x8(saturate: str, scale: int, *floats: Scalar) -> list[Scalar]:
    rounded = [_op("fround_even", _op("fmul", _op(saturate, each), _float(scale))) for each in floats]
    return [_op("pack_32_4x8_split", *(_op("u2u8", _op("f2i32", each)) for each in rounded))]


def _unpack_unorm(size: int, word: Scalar) -> list[Scalar]:
    fields = [_op(f"extract_u{size}", word, _word(index)) for index in range(32 // size)]
    return [_op("fdiv", _op("u2f32", field), _float(2**size - 1)) for field in fields]


def _unpack_snorm(size: int, word: Scalar) -> list[Scalar]:
    fields = [_op(f"extract_i{size}", word, _word(index)) for index in range(32 // size)]
    return [_op("fmax", _op("fdiv", _op("i2f32", field), _float(2 ** (size - 1) - 1)), _float(-1)) for field in fields]


def _mqsad(reference: Scalar, low: Scalar, high: Scalar, *sums: Scalar) -> list[Scalar]:
    return [_op("msad_4x8", reference, _op("shfr", high, low, _word(8 * i)), total) for i, total in enumerate(sums)]


def _fold_pairs(pairwise: str, combine: str, *components: Scalar) -> list[Scalar]:
    """Combines `pairwise` of two vectors, from the last component down as Mesa does."""
    length = len(components) // 2
    pairs = [_op(pairwise, components[index], components[length + index]) for index in reversed(range(length))]
    return [reduce(partial(_op, combine), pairs)]


_FOLDS = {
    "fdot": ("fmul", "fadd"),
    "ball_iequal": ("ieq", "iand"),
    "ball_fequal": ("feq", "iand"),
    "bany_inequal": ("ine", "ior"),
    "bany_fnequal": ("fneu", "ior"),
}

VECTOR_OPCODES: dict[str, VectorOpcode] = {
    **{f"vec{length}": VectorOpcode((1,) * length, lambda *components: components) for length in VECTOR_LENGTHS},
    **{
        f"pack_{form}": VectorOpcode((2,), _each(f"pack_{form}_split"))
        for form in ("64_2x32", "32_2x16", "half_2x16", "unorm_2x16", "snorm_2x16", "uint_2x16", "sint_2x16")
    },
    "pack_32_4x8": VectorOpcode((4,), _each("pack_32_4x8_split")),
    "pack_64_4x16": VectorOpcode((4,), _pack_64_4x16),
    "pack_unorm_4x8": VectorOpcode((4,), partial(_pack_norm_4x8, "fsat", 255)),
    "pack_snorm_4x8": VectorOpcode((4,), partial(_pack_norm_4x8, "fsat_signed", 127)),
    "unpack_64_2x32": VectorOpcode((1,), _words),
    "unpack_32_2x16": VectorOpcode((1,), _halves),
    "unpack_64_4x16": VectorOpcode((1,), lambda a: [half for word in _words(a) for half in _halves(word)]),
    "unpack_32_4x8": VectorOpcode((1,), lambda a: [_op("u2u8", _op("extract_u8", a, _word(i))) for i in range(4)]),
    "unpack_half_2x16": VectorOpcode((1,), _each("unpack_half_2x16_split_x", "unpack_half_2x16_split_y")),
    "unpack_unorm_4x8": VectorOpcode((1,), partial(_unpack_unorm, 8)),
    "unpack_snorm_4x8": VectorOpcode((1,), partial(_unpack_snorm, 8)),
    "unpack_unorm_2x16": VectorOpcode((1,), partial(_unpack_unorm, 16)),
    "unpack_snorm_2x16": VectorOpcode((1,), partial(_unpack_snorm, 16)),
    "cube_amd": VectorOpcode((3,), _each("cube_tc_amd", "cube_sc_amd", "cube_ma_amd", "cube_id_amd")),
    "mqsad_4x8": VectorOpcode((1, 2, 4), _mqsad),
    **{
        f"{name}{length}": VectorOpcode((length, length), partial(_fold_pairs, *opcodes))
        for name, opcodes in _FOLDS.items()
        for length in VECTOR_LENGTHS
    },
}
