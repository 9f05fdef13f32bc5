"""Mesa's opcodes that no AMD shader has, written with those that have a meaning here."""

import math
import re
from collections.abc import Callable
from functools import partial, reduce

from attrs import evolve

from .opcodes import Unsupported
from .patterns import Constant, Expression, Pattern, Variable

# Each may also keep more than 16 bits.
MEDIUM_PRECISION = {
    "f2fmp": "f2f16", "i2imp": "i2i16", "f2imp": "f2i16", "f2ump": "f2u16", "i2fmp": "i2f16", "u2fmp": "u2f16",
}  # fmt: skip


def _op(name: str, *operands: Pattern | float, size: int | None = None) -> Expression:
    parts = tuple(Constant(each) if isinstance(each, int | float) else each for each in operands)
    return Expression(name, parts, size)


def _at(vector: Pattern, index: int) -> Pattern:
    if isinstance(vector, Constant):
        return vector
    return evolve(vector, swizzle=(vector.swizzle[index] if index < len(vector.swizzle) else index,) * 4)


def _fold(opcode: str, *parts: Pattern) -> Pattern:
    return reduce(partial(_op, opcode), parts)


def _saturated(letter: str, size: int, a: Pattern) -> Pattern:
    """A NaN gives zero."""
    low, high = (-(1 << size - 1), (1 << size - 1) - 1) if letter == "i" else (0, (1 << size) - 1)
    wide = _op("f2f64", a)
    inside = _op("bcsel", _op("feq", a, a), _op(f"f2{letter}{size}", a), 0)
    return _op("bcsel", _op("fge", wide, float(high)), high, _op("bcsel", _op("fge", float(low), wide), low, inside))


def _packed(count: int, vector: Pattern) -> Pattern:
    width = 32 // count
    fields = [_op("iand", _at(vector, at), (1 << width) - 1, size=32) for at in range(count)]
    return _fold("ior", *(_op("ishl", field, width * at) for at, field in enumerate(fields)))


def _as_float(reduction: str, a: Pattern, b: Pattern) -> Pattern:
    return _op("b2f32", _op(reduction, evolve(a, size=32), b))


def _homogeneous_dot(a: Pattern, b: Pattern) -> Pattern:
    return _fold("fadd", *(_op("fmul", _at(a, at), _at(b, at)) for at in range(3)), _at(b, 3))


def _medium(opcode: str, a: Pattern) -> Pattern:
    return _op(opcode, evolve(a, size=32))


def _only_if(condition: Pattern, word: Pattern) -> Pattern:
    """Otherwise it is undefined, as a field of 33 bits is."""
    return _op("ubitfield_extract", word, 0, _op("bcsel", condition, 32, 33))


def _relaxed_product(opcode: str, a: Pattern, b: Pattern) -> Pattern:
    fits = (_op("ieq", _op(opcode, each, 1), each) for each in (a, b))
    return _only_if(_op("iand", *fits), _op("imul", a, b))


def _by_bytes(operation: Callable[[Pattern, Pattern], Pattern], a: Pattern, b: Pattern) -> Pattern:
    results = (operation(_op("extract_u8", a, at, size=32), _op("extract_u8", b, at)) for at in range(4))
    return _op("pack_32_4x8_split", *(_op("u2u8", each) for each in results))


def _saturated_e4m3(a: Pattern) -> Pattern:
    """A float of 8 bits: its greatest is 448, and its least normal 2 ** -6. Of its two NaNs, this gives 0x7f."""
    size = _op("umin", _op("iand", a, 0x7FFFFFFF, size=32), 0x43E00000)
    rounded = _op("ushr", _op("iadd3", size, 0x7FFFF, _op("ubfe", size, 20, 1)), 20)
    denormal = _op("f2u32", _op("fround_even", _op("fmul", size, 512.0)))
    magnitude = _op("bcsel", _op("ult", size, 0x3C800000), denormal, _op("isub", rounded, 120 << 3))
    signed = _op("u2u8", _op("ior", magnitude, _op("iand", _op("ushr", a, 24), 0x80)))
    return _op("bcsel", _op("fneu", a, a), 0x7F, signed)


_EXPANSIONS: dict[str, tuple[int, Callable[..., Pattern]]] = {  # with the number of operands
    **{name: (1, partial(_medium, opcode)) for name, opcode in MEDIUM_PRECISION.items()},
    **{f"f2{letter}{size}_sat": (1, partial(_saturated, letter, size)) for letter in "iu" for size in (8, 16, 32)},
    **{f"fdot{count}_replicated": (2, partial(_op, f"fdot{count}")) for count in (2, 3, 4)},
    **{f"fall_equal{count}": (2, partial(_as_float, f"ball_fequal{count}")) for count in (2, 3, 4, 8, 16)},
    **{f"fany_nequal{count}": (2, partial(_as_float, f"bany_fnequal{count}")) for count in (2, 3, 4, 8, 16)},
    **{f"pack_uvec{count}_to_uint": (1, partial(_packed, count)) for count in (2, 4)},
    **dict.fromkeys(("fdph", "fdph_replicated"), (2, _homogeneous_dot)),
    **dict.fromkeys(("i2i1", "u2u1"), (1, lambda a: a if a.size == 1 else _op("ine", _op("iand", a, 1), 0))),
    "f2i32_rtne": (1, lambda a: _op("f2i32", _op("fround_even", a, size=32))),
    "imad24_ir3": (3, lambda a, b, c: _op("iadd", _op("imul24", a, b), c)),
    "umul24_relaxed": (2, partial(_relaxed_product, "umul24")),
    "imul24_relaxed": (2, partial(_relaxed_product, "imul24")),
    "umad24_relaxed": (3, lambda a, b, c: _op("iadd", _relaxed_product("umul24", a, b), c)),
    "udiv_aligned_4": (1, lambda a: _only_if(_op("ieq", _op("iand", a, 3), 0), _op("ushr", a, 2))),
    "usadd_4x8_vc4": (2, partial(_by_bytes, lambda a, b: _op("umin", _op("iadd", a, b), 255))),
    "ussub_4x8_vc4": (2, partial(_by_bytes, partial(_op, "usub_sat"))),
    "umul_unorm_4x8_vc4": (2, partial(_by_bytes, lambda a, b: _op("udiv", _op("imul", a, b), 255))),
    "f2e4m3fn_sat": (1, _saturated_e4m3),
    "f2e4m3fn_satfn": (1, lambda a: _op("bcsel", _op("feq", _op("fabs", a), math.inf), 0x7F, _saturated_e4m3(a))),
    "umul_16x16": (2, partial(_op, "umul_low")),
    "pack_double_2x32_dxil": (1, partial(_op, "pack_64_2x32")),
    "unpack_double_2x32_dxil": (1, partial(_op, "unpack_64_2x32")),
}


def expanded(pattern: Pattern, sizes: dict[str, int], *, is_search: bool) -> Pattern:
    """`sizes` has those that the rule gives its variables anywhere."""
    if isinstance(pattern, Variable):
        return evolve(pattern, size=pattern.size or sizes.get(pattern.name))
    if isinstance(pattern, Constant):
        return pattern
    operands = tuple(expanded(each, sizes, is_search=is_search) for each in pattern.operands)
    if not (found := _expansion(pattern.name, operands, is_search)):
        return evolve(pattern, operands=operands)
    count, expand = found
    if len(operands) != count:
        raise Unsupported(f"`{pattern.name}` has the wrong number of operands")
    result = expand(*operands)
    size = 1 if pattern.name in ("i2i1", "u2u1", "b2b1") else pattern.size or result.size
    if is_search and pattern.conditions and not isinstance(result, Expression):
        raise Unsupported(f"a condition on `{pattern.name}` has no meaning here")
    if not isinstance(result, Expression):
        return evolve(result, size=size)
    conditions, swizzle = result.conditions + pattern.conditions, pattern.swizzle or result.swizzle
    return evolve(result, size=size, conditions=conditions, swizzle=swizzle)


def _expansion(name: str, operands: tuple[Pattern, ...], is_search: bool) -> tuple[int, Callable[..., Pattern]] | None:
    if name == "fcanonicalize":  # RADV gets it as a product, and only where the shader demands that denormals flush
        return 1, (lambda a: _op("fmul", a, 1.0)) if is_search else (lambda a: a)
    if operands and operands[0].size == 1:  # an integer of one bit is 0 or 1, or if signed, 0 or -1
        if name == "b2b1":
            return 1, lambda a: a
        if re.fullmatch(r"u2[uf](8|16|32|64)", name):
            return 1, partial(_op, name.replace("u2u", "b2i").replace("u2f", "b2f"))
        if re.fullmatch(r"i2[if](8|16|32|64)", name):
            return 1, lambda a: _op(name, _op("b2b8", a))
    return _EXPANSIONS.get(name)
