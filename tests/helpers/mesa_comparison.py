"""Holds the meaning of each NIR opcode against Mesa's constant folder, on seeded, edge-rich operands.

The folder is C, and in places it inherits C's overflows or computes at another precision. `_CAVEATS` lists those
places: there it is asked only about the operands for which it can be trusted, or only for a close result.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from attrs import evolve, frozen
from numpy.typing import NDArray

from egraph_backend.check.differential.edges import edge_values
from egraph_backend.interpret.arithmetic import Arithmetic
from egraph_backend.interpret.state import Bits, Mask
from egraph_backend.lang.lane_floats import to_bits, to_doubles
from egraph_backend.lang.lane_integers import Lanes
from egraph_backend.lang.meanings import Settings, SizeError
from egraph_backend.nir.mesa_folder import MesaOpcode, mesa_opcodes
from egraph_backend.nir.opcodes import nir_opcodes
from egraph_backend.nir.scalarize import VECTOR_OPCODES, Component, Literal, Scalar, scalarize
from egraph_backend.nir.shader import Alu, Value, whole

_NEAREST = Settings(flush32=False)
# Each with the same as Mesa's float controls.
_MODES = {
    "nearest": (_NEAREST, 0),
    "flushing": (evolve(_NEAREST, flush32=True, flush16=True), 7 << 12),
    "toward zero": (evolve(_NEAREST, rtz32=True, rtz16=True), 7 << 18),
}
# Where the folder honours the other modes. It flushes only results, so denormal operands do not count then; nor do
# results of zero when rounding toward zero, whose sign it gets wrong.
_OTHER_MODES: dict[str, dict[str, tuple[int, ...]]] = {
    "flushing": dict.fromkeys(("fadd", "fsub", "fmul", "ffma", "fdiv", "f2f32"), (32, 64)) | {"f2f16": (32,)},
    "toward zero": {"fadd": (16, 64), "fsub": (16, 64), "fmul": (16, 32, 64), "ffma": (64,), "f2f32": (64,)}
    | {"f2f16": (32,)},
}
_SMALLEST_NORMAL = {16: 2.0**-14, 32: 2.0**-126, 64: 2.0**-1022}


@frozen
class Comparison:
    opcode: str
    size: int
    mode: str
    cases: int  # that were compared
    caveat: str  # why not all inputs were, or not bit for bit
    difference: str  # the first one, if there is any


@frozen
class _Caveat:
    reason: str
    sizes: tuple[int, ...] = (8, 16, 32, 64)
    trusted: Callable[..., Any] | None = None  # of the size, our result and the operands
    prepare: Callable[..., Sequence[Lanes]] | None = None  # maps the size and the operands into the trusted range
    tolerance: float = 0  # at 32 and 64 bits; 16 have a wider one


def _moderate(size: int, *operands: Lanes) -> list[Lanes]:
    """Floats from 0.5 to 2.5."""
    return [to_bits(size, 0.5 + each % np.uint64(257) / 128) for each in operands]


def _index_below(part: int) -> _Caveat:
    reason = "an index out of range is an oversized shift in C"
    return _Caveat(reason, prepare=lambda size, a, index: (a, index % np.uint64(size // part)))


def _unsaturated(size: int, ours: Lanes, *_: Lanes) -> Mask:
    return ~np.isin(ours, np.array([1 << size - 1, (1 << size - 1) - 1], np.uint64))


def _normal(size: int, ours: Lanes, *_: Lanes) -> Mask:
    magnitude = np.abs(to_doubles(size, ours))
    normal: Mask = (magnitude >= _SMALLEST_NORMAL[size]) & (magnitude < np.inf)
    return normal


def _fits_single(size: int, ours: Lanes, *operands: Lanes) -> Mask:
    a, b, c = (to_doubles(size, each) for each in operands)
    fits: Mask = (a * b + c).astype(np.float32) == a * b + c
    return fits


_APPROXIMATE = ("frsq", "fexp2", "flog2", "fpow", "fsin", "fcos", "fsin_amd", "fcos_amd")
_COMPOSED = ("flrp", *(name for name in VECTOR_OPCODES if name.startswith("fdot")))
_CAVEATS = {
    **dict.fromkeys(_APPROXIMATE, _Caveat("both sides approximate", prepare=_moderate, tolerance=2e-6)),
    **dict.fromkeys(_COMPOSED, _Caveat("the folder rounds once, at the end", (16,), prepare=_moderate, tolerance=1e-6)),
    **dict.fromkeys(("fmod", "frem"), _Caveat("the folder divides singles", (16, 64), None, _moderate, 1e-6)),
    **dict.fromkeys(
        ("uadd_carry", "uadd_sat"),
        _Caveat("C widens the sum, so it never wraps", (8, 16), lambda size, _, a, b: a + b < 1 << size),
    ),
    **dict.fromkeys(("iadd_sat", "isub_sat"), _Caveat("C takes it that nothing overflows", trusted=_unsaturated)),
    **dict.fromkeys(
        ("udot_4x8_uadd_sat", "udot_2x16_uadd_sat"),
        _Caveat("the folder sign-extends the accumulator", trusted=lambda size, _, a, b, c: c < 1 << 31),
    ),
    **dict.fromkeys(("extract_u8", "extract_i8", "insert_u8"), _index_below(8)),
    **dict.fromkeys(("extract_u16", "extract_i16", "insert_u16"), _index_below(16)),
    "fisnormal": _Caveat("the folder tests a single", (16,), lambda size, _, a: (a & 0x7C00 != 0) | (a & 0x3FF == 0)),
    "ffma": _Caveat("the folder rounds to a single first", (16,), _fits_single),
    "fsat": _Caveat("the folder keeps -0, unlike the hardware", trusted=lambda size, _, a: a != 1 << size - 1),
    "ldexp": _Caveat("the folder gives zero for any result that is not normal", trusted=_normal),
    **dict.fromkeys(
        ("f2f16", "f2f16_rtne"),
        _Caveat("the folder gives NaN beyond the singles", (64,), lambda _, ours, a: ours & 0x7FFF != 0x7C00),
    ),
    "ufind_msb_rev": _Caveat("the folder always counts from bit 31", (8, 16, 64), lambda size, _, a: a == 0),
}


def witnessed_opcodes() -> list[str]:
    """Ours that Mesa has too. The others are components of these, or pairs of them."""
    return [name for name in (*nir_opcodes(), *VECTOR_OPCODES) if name in mesa_opcodes()]


def compare_with_mesa(opcode: str, cases: int = 2000, seed: int = 0) -> Iterator[Comparison]:
    """At each size that both sides declare, and in each float mode that the folder honours there."""
    theirs, random = mesa_opcodes()[opcode], np.random.default_rng(seed)
    for size in theirs.sizes:
        for mode in ("nearest", *(mode for mode, where in _OTHER_MODES.items() if size in where.get(opcode, ()))):
            shapes = [(each.size or size, each.width or 1) for each in theirs.inputs]
            operands = [edge_values(random, bits, cases * width).reshape(cases, width) for bits, width in shapes]
            try:
                with np.errstate(all="ignore"):
                    comparison = _compare(opcode, theirs, size, mode, operands)
            except SizeError:
                break
            yield comparison


def _compare(opcode: str, theirs: MesaOpcode, size: int, mode: str, operands: Sequence[Lanes]) -> Comparison:
    caveat = _CAVEATS[opcode] if opcode in _CAVEATS and size in _CAVEATS[opcode].sizes else _Caveat("")
    (settings, float_controls), result_size = _MODES[mode], theirs.output.size or size
    sizes = [each.size or size for each in theirs.inputs]
    ours, compared = _evaluate(opcode, settings, sizes, operands)  # first, as it refuses the sizes that we lack
    if caveat.prepare:
        operands = caveat.prepare(size, *operands)
        ours, compared = _evaluate(opcode, settings, sizes, operands)
    if caveat.trusted:
        compared &= caveat.trusted(size, ours, *operands)
    if mode == "flushing":
        for each in operands:
            compared &= np.abs(to_doubles(size, each)) >= _SMALLEST_NORMAL[size]
    if mode == "toward zero":
        compared &= to_doubles(result_size, ours) != 0
    folded = theirs.fold(size, operands, float_controls)
    same = ours == folded
    if theirs.output.is_float:
        same |= _alike(result_size, ours, folded, caveat.tolerance)
    elif opcode.startswith("pack_half"):
        same = np.all([_alike(16, ours >> np.uint64(at), folded >> np.uint64(at), 0) for at in (0, 16)], axis=0)
    difference = ""
    for case in (compared & ~same).any(axis=1).nonzero()[0][:1]:
        given = ", ".join(_shown(each[case]) for each in operands)
        difference = f"{opcode}({given}) is {_shown(ours[case])} here and {_shown(folded[case])} in Mesa"
    return Comparison(opcode, size, mode, int(compared.any(axis=1).sum()), caveat.reason, difference)


def _alike(size: int, ours: Lanes, theirs: Lanes, tolerance: float) -> NDArray[np.bool_]:
    a, b, tolerance = to_doubles(size, ours), to_doubles(size, theirs), 0.01 if tolerance and size == 16 else tolerance
    equal = np.isclose(a, b, tolerance, tolerance) if tolerance else (a == b) & (np.signbit(a) == np.signbit(b))
    alike: Mask = equal | np.isnan(a) & np.isnan(b)
    return alike


def _evaluate(opcode: str, settings: Settings, sizes: Sequence[int], operands: Sequence[Lanes]) -> tuple[Lanes, Mask]:
    """Our result, and where it is defined."""
    values = [Value(at, size, each.shape[1]) for at, (size, each) in enumerate(zip(sizes, operands, strict=True))]

    def visit(scalar: Scalar) -> tuple[Bits, int]:
        if isinstance(scalar, Component):
            return Bits(operands[scalar.value.number][:, scalar.index]), scalar.value.size
        if isinstance(scalar, Literal):
            return Bits(np.full(len(operands[0]), scalar.value, np.uint64)), scalar.size
        arguments, argument_sizes = zip(*map(visit, scalar.operands), strict=True)
        apply, size = Arithmetic(settings).operator(scalar.opcode, argument_sizes)
        return apply(*arguments), size

    results = [visit(each)[0] for each in scalarize(Alu(Value(-1, 0), opcode, tuple(map(whole, values)), 0))]
    return np.array([each.value for each in results]).T, np.array([each.undefined == 0 for each in results]).T


def _shown(components: Lanes) -> str:
    return " ".join(map(hex, components.tolist()))
