"""Code for an approximate function is proved against what NIR promises, and not against one sequence."""

import numpy as np
import pytest

from egraph_backend.lang.instances import instances
from egraph_backend.lang.lane_floats import to_bits, to_doubles
from egraph_backend.lang.lanes import compile_lanes
from egraph_backend.lang.library import shipped_library, shipped_meanings
from egraph_backend.lang.meanings import Meanings, Settings
from egraph_backend.lang.primitives import APPROXIMATE, FLOAT_SIZES
from egraph_backend.lang.terms import Term, flatten, variable
from tests.helpers.proofs import decide

OPCODES = {name: f"f{name}_amd" if name in ("sin", "cos") else f"f{name}" for name in APPROXIMATE}
MODES = [Settings(gfx=8, flush32=False), Settings(flush16=True), Settings(flush32=False, rtz32=True, rtz16=True)]


def operands(size):
    if size == 16:
        return np.arange(1 << 16, dtype=np.uint64)
    random = np.random.default_rng(size)
    anywhere = random.integers(0, 1 << size, 4000, np.uint64)
    denormals = anywhere >> random.integers(9, size, 4000, np.uint64)
    moderate = [*random.uniform(-160, 160, 4000), *random.uniform(-2, 2, 2000), *range(-160, 160), np.inf, -np.inf]
    return np.concatenate([anywhere, denormals, to_bits(size, np.array(moderate))])


def run(meanings, name, size, *columns):
    with np.errstate(all="ignore"):
        return compile_lanes(meanings.function(name, [size] * len(columns)).circuit)(*columns)[0]


@pytest.mark.parametrize("name", APPROXIMATE)
@pytest.mark.parametrize("size", FLOAT_SIZES)
def test_the_evaluators_are_as_accurate_as_assumed_and_as_promised(name, size):
    x, a = operands(size), variable("a", size)
    (r,) = compile_lanes(flatten([a], [Term(f"approx_{name}", size, (a,))]))(x)
    assert run(Meanings(shipped_meanings()), f"accuracy_of_{name}", size, x, r).all()
    for meanings in (Meanings(shipped_meanings(), each) for each in MODES):
        assert run(meanings, f"nir_is_{name}", size, x, run(meanings, OPCODES[name], size, x)).all()


@pytest.mark.parametrize(
    ("name", "function", "ulps"),
    [
        ("rcp", np.reciprocal, 3),
        ("rsq", lambda x: x**-0.5, 3),
        ("sqrt", np.sqrt, 3),
        ("exp2", np.exp2, 4),
        ("log2", np.log2, 4),
    ],
)
def test_a_promise_allows_no_more_than_vulkan_does(name, function, ulps):
    x = to_bits(32, np.linspace(4.1, 100, 999))
    nearest, meanings = to_bits(32, function(to_doubles(32, x))), Meanings(shipped_meanings())
    assert run(meanings, f"nir_is_{name}", 32, x, nearest + 1).all()
    assert not run(meanings, f"nir_is_{name}", 32, x, nearest + ulps).any()


def test_a_sequence_that_the_compiler_does_not_emit_can_be_proved():
    assert decide("""fsqrt(a@32) => v_ldexp_f32(v_sqrt_f32(v_ldexp_f32(a, 32)), -16)
        if not flush32 and not rtz32 and a < 1.0""").proved


@pytest.mark.parametrize("settings", MODES)
def test_our_code_gives_the_interpreters_value_bit_for_bit(settings):
    meanings = Meanings(shipped_library(), settings)
    rules = [rule for rule in shipped_library().rules if rule.family == "float_functions"]
    chosen = [rule for rule in rules if rule.called_on_left[0] in OPCODES.values()]
    found = [each for rule in chosen for each in instances(rule, meanings)]
    assert len(found) > 14
    for each in found:
        with np.errstate(all="ignore"):
            left, right = compile_lanes(flatten(each.variables, [each.left, each.right]))(operands(each.left.size))
        assert np.array_equal(left, right), each.rule.name
