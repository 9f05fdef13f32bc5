"""Float primitives against exact fractions. tests/prove/test_bits.py holds them against z3, special values too."""

import math
import struct
from fractions import Fraction

import numpy as np
import pytest

from egraph_backend.lang.lane_floats import float_primitive
from egraph_backend.lang.lanes import compile_lanes
from egraph_backend.lang.primitives import Rounding
from egraph_backend.lang.terms import Gate
from tests.helpers.primitives import FRACTION_BITS, lanes, primitive_circuits, samples

pytestmark = pytest.mark.filterwarnings("error")
FORMATS = {16: "<e", 32: "<f", 64: "<d"}


def as_float(bits, size):
    return struct.unpack(FORMATS[size], bits.to_bytes(size // 8, "little"))[0]


def as_signed(bits, size):
    return bits - (bits >> size - 1 << size)


def rounded(exact, size, toward_zero):
    fraction = FRACTION_BITS[size]
    bias = (1 << size - fraction - 2) - 1
    exponent = exact.numerator.bit_length() - exact.denominator.bit_length()
    exponent = max(exponent - (abs(exact) < Fraction(2) ** exponent), 1 - bias)
    units = abs(exact) / Fraction(2) ** (exponent - fraction)
    bits = (exponent + bias - 1 << fraction) + (math.floor(units) if toward_zero else round(units))
    return (exact < 0) << size - 1 | min(bits, (2 * bias + 1 << fraction) - toward_zero)


EXACT = {
    "ieee_add": lambda a, b: a + b,
    "ieee_mul": lambda a, b: a * b,
    "ieee_div": lambda a, b: b and a / b,
    "ieee_fma": lambda a, b, c: a * b + c,
    "ieee_ldexp": lambda a, b: a * Fraction(2) ** max(-3000, min(3000, int(b))),
    "ieee_convert": lambda a: a,
    "ieee_from_signed": lambda a: a,
    "ieee_from_unsigned": lambda a: a,
}


@pytest.mark.parametrize("name", EXACT)
def test_results_are_rounded_once(name):
    checked = 0
    for circuit in primitive_circuits(name, (16, 32, 64)):
        gate, size = circuit.gates[-1], circuit.gates[0].size
        rows = samples(circuit, 600)
        (results,) = compile_lanes(circuit)(*map(lanes, zip(*rows, strict=True)))
        for row, result in zip(rows, results.tolist(), strict=True):
            if "_from_" in name:
                values = [row[0] if "unsigned" in name else as_signed(row[0], size)]
            elif name == "ieee_ldexp":
                values = [as_float(row[0], size), as_signed(row[1], 32)]
            else:
                values = [as_float(each, size) for each in row]
            if all(map(math.isfinite, values)) and (exact := EXACT[name](*map(Fraction, values))):
                assert result == rounded(exact, gate.size, gate.data), (circuit, row)
                checked += 1
    assert checked > 1500


def test_fma_is_not_rounded_through_a_double():
    circuit = next(primitive_circuits("ieee_fma", [32]))
    a, b, c = 0x3F800001, 0x337FFFFE, 0x3F800001  # just under a tie, which a double would round to the tie
    exact = math.prod(Fraction(as_float(each, 32)) for each in (a, b)) + Fraction(as_float(c, 32))
    assert compile_lanes(circuit)(lanes([a]), lanes([b]), lanes([c]))[0].tolist() == [rounded(exact, 32, 0)] == [c]


@pytest.mark.parametrize(
    ("name", "pairs"),
    [
        ("rcp", [(4.0, 0.25), (-0.0, -math.inf), (math.inf, 0.0)]),
        ("rsq", [(4.0, 0.5), (0.0, math.inf), (-0.0, -math.inf), (-1.0, math.nan)]),
        ("sqrt", [(9.0, 3.0), (-0.0, -0.0), (-1.0, math.nan)]),
        ("exp2", [(3.0, 8.0), (-math.inf, 0.0), (2000.0, math.inf)]),
        ("log2", [(8.0, 3.0), (0.0, -math.inf), (-1.0, math.nan)]),
        ("sin", [(0.25, 1.0), (0.5, 0.0), (100.75, -1.0), (-0.0, -0.0), (math.inf, math.nan)]),
        ("cos", [(0.0, 1.0), (0.25, 0.0), (-7.5, -1.0), (math.inf, math.nan)]),
    ],
)
def test_approximate_functions_at_their_special_points(name, pairs):
    for circuit in primitive_circuits(f"approx_{name}", FORMATS):
        form = FORMATS[circuit.gates[0].size]
        given, expected = ([int.from_bytes(struct.pack(form, each[i]), "little") for each in pairs] for i in (0, 1))
        assert compile_lanes(circuit)(lanes(given))[0].tolist() == expected


@pytest.mark.parametrize("size", [16, 32, 64])
@pytest.mark.parametrize("name", ["ieee_add", "ieee_mul", "ieee_fma"])
def test_rounding_up_and_down_gives_the_neighbours_of_the_exact_result(name, size):
    exact = {"ieee_add": lambda a, b: a + b, "ieee_mul": lambda a, b: a * b, "ieee_fma": lambda a, b, c: a * b + c}[
        name
    ]
    count, kind = 3 if name == "ieee_fma" else 2, np.dtype(f"f{size // 8}")
    random = np.random.default_rng(size)
    floats = (random.integers(-9, 9, (count, 300)) / random.integers(1, 9, (count, 300))).astype(kind)
    floats[:, :2] = np.finfo(kind).max, -np.finfo(kind).smallest_subnormal
    bits = floats.view(f"u{size // 8}").astype(np.uint64)
    with np.errstate(all="ignore"):
        down, up = (
            float_primitive(Gate(name, size, (), each), size)(*bits).astype(f"u{size // 8}").view(kind)
            for each in (Rounding.DOWN, Rounding.UP)
        )
        for operands, low, high in zip(floats.T.tolist(), down, up, strict=True):
            wanted = exact(*map(Fraction, operands))
            assert float(low) <= wanted <= float(high)
            assert high == (low if float(low) == wanted else np.nextafter(low, kind.type(np.inf)))
            if wanted == 0 and all(operands):
                assert (np.signbit(low), np.signbit(high)) == (True, False)
