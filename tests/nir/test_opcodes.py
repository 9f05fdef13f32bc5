"""The meanings in verify/nir/, against Mesa's folder, and against Python's integers where that is no witness."""

import math

import numpy as np
import pytest

from egraph_backend.check.differential.edges import edge_values
from egraph_backend.interpret.arithmetic import Arithmetic
from egraph_backend.interpret.state import Bits
from egraph_backend.lang.lane_floats import to_bits, to_doubles
from egraph_backend.lang.meanings import Settings
from egraph_backend.nir.opcodes import nir_opcodes
from egraph_backend.nir.releases import RENAMED_OPCODES
from tests.helpers import mesa_comparison

OPCODES = nir_opcodes()
PAIRS = [name for name in OPCODES if name.endswith("_2x16")]


def evaluate(opcode, size, *operands, sizes=None):
    operator = Arithmetic(Settings(flush32=False)).operator(opcode, sizes or (size,) * len(operands))
    return operator.apply(*map(Bits, operands)).value


def samples(size, count):
    return edge_values(np.random.default_rng(1), size, 1000 * count).reshape(count, -1)


@pytest.fixture(scope="module")
def comparisons():
    pytest.importorskip("tinymesa")
    return [
        each
        for opcode in mesa_comparison.witnessed_opcodes()
        for each in mesa_comparison.compare_with_mesa(opcode, 1000)
    ]


def test_no_opcode_differs_from_mesa(comparisons):
    assert [each.difference for each in comparisons if each.difference] == []


def test_every_size_of_every_opcode_is_compared(comparisons):
    compared = {(each.opcode, each.size) for each in comparisons if each.cases}
    declared = {
        (name, size)
        for name, definition in OPCODES.items()
        if name in mesa_comparison.witnessed_opcodes()
        for size in definition.sizes.get("N", ())
    }
    assert declared - compared == {("ifind_msb", 64), ("ifind_msb_rev", 64)}  # Mesa declares only 32 bits
    assert {name for name, _ in compared} == set(mesa_comparison.witnessed_opcodes())


def test_the_opcodes_that_mesa_lacks_are_pairs_or_components(comparisons):
    own = set(OPCODES) - set(mesa_comparison.witnessed_opcodes()) - set(PAIRS) - set(RENAMED_OPCODES)
    assert own == {f"cube_{part}_amd" for part in ("tc", "sc", "ma", "id")} | {
        f"pack_{kind}_2x16_split" for kind in ("uint", "sint", "unorm", "snorm")
    }


def test_a_wrong_meaning_is_noticed(comparisons, monkeypatch):
    monkeypatch.setitem(mesa_comparison.mesa_opcodes(), "ushr", mesa_comparison.mesa_opcodes()["ishr"])
    assert all("in Mesa" in each.difference for each in mesa_comparison.compare_with_mesa("ushr"))


def signed(value, size):
    return value - (value >> size - 1 << size)


def clamped(value, size):
    return max(-(1 << size - 1), min(value, (1 << size - 1) - 1))


def dot(a, b, part):
    return sum((a >> at) % 2**part * ((b >> at) % 2**part) for at in range(0, 32, part))


def unlike_sign(a, size):
    return max(signed(a, size), ~signed(a, size))


BY_DEFINITION = {
    "uadd_carry": lambda size, a, b: a + b >> size,
    "uadd_sat": lambda size, a, b: min(a + b, 2**size - 1),
    "iadd_sat": lambda size, a, b: clamped(signed(a, size) + signed(b, size), size) % 2**size,
    "isub_sat": lambda size, a, b: clamped(signed(a, size) - signed(b, size), size) % 2**size,
    "udot_4x8_uadd_sat": lambda size, a, b, c: min(dot(a, b, 8) + c, 2**32 - 1),
    "udot_2x16_uadd_sat": lambda size, a, b, c: min(dot(a, b, 16) + c, 2**32 - 1),
    "ufind_msb_rev": lambda size, a: size - a.bit_length() if a else 2**32 - 1,
    "ifind_msb": lambda size, a: (unlike_sign(a, size).bit_length() - 1) % 2**32,
    "ifind_msb_rev": lambda size, a: BY_DEFINITION["ufind_msb_rev"](size, unlike_sign(a, size)),
}


@pytest.mark.parametrize("opcode", BY_DEFINITION)
def test_integer_opcodes_where_the_folder_is_no_witness(opcode):
    for size in OPCODES[opcode].sizes.get("N", (32,)):
        operands = samples(size, len(OPCODES[opcode].parameters))
        expected = [BY_DEFINITION[opcode](size, *case) for case in operands.T.tolist()]
        assert evaluate(opcode, size, *operands).tolist() == expected


@pytest.mark.parametrize(
    ("size", "value", "exponent", "expected"),
    [
        (32, 1.0, 128, math.inf),
        (32, 1.5, -149, 2.0**-148),
        (16, -1.0, -24, -(2.0**-24)),
        (64, 1.0, 2**31 - 1, math.inf),
    ],
)
def test_ldexp_overflows_and_gives_denormals(size, value, exponent, expected):
    operands = to_bits(size, np.array([value])), np.array([exponent % 2**32], np.uint64)
    assert to_doubles(size, evaluate("ldexp", size, *operands, sizes=(size, 32))) == [expected]


@pytest.mark.parametrize("pair", PAIRS)
def test_a_pair_is_its_opcode_on_each_half(pair):
    opcode, operands = pair.removesuffix("_2x16"), samples(32, len(OPCODES[pair].parameters))
    sizes = (16, 32) if "sh" in opcode else None
    low, high = (evaluate(opcode, 16, *(operands >> at & 0xFFFF), sizes=sizes) for at in (0, 16))
    assert evaluate(pair, 32, *operands).tolist() == (high << 16 | low).tolist()
