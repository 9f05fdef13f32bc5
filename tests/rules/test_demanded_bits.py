"""The search for `demand` and `assume`, and the families that lean on it."""

import random

import pytest

from egraph_backend import Compiler, Options
from egraph_backend.api import parse_expression, shared_compiler
from egraph_backend.lang.scalar import compile_scalar
from egraph_backend.support.errors import InputError, RefutedRuleError, UnsupportedError
from egraph_backend.support.files import TextFile
from egraph_backend.translate.structure import translate
from tests.helpers.compiled import code_for

BINARY = ["iadd", "isub", "imul", "iand", "ior", "ixor", "umin", "umax", "imin", "imax"]
COMPARISONS = ["ieq", "ine", "ult", "uge", "ilt", "ige"]
CONSTANTS = [0, 1, 2, 8, 255, 0x7FFFFFFF, 0x80000000, 0xFFFFFF00, 0xFFFFFFFF]


def length(expression):
    return len([each for each in code_for(expression, "gfx1100").split("; ") if each and "_mov_" not in each])


@pytest.mark.parametrize(
    ("expression", "instructions"),
    [
        ("ior(imax(a, ior(b, 31)), 255)", 2),
        ("ior(imax(a, ior(b, 256)), 255)", 3),  # that bit is seen
        ("iand(bcsel(ult(b, c), ineg(a), a), 1)", 1),
        ("iand(bcsel(ult(b, c), ineg(a), a), 2)", 4),
        ("bcsel(ult(a, 256), iadd(b, ushr(a, 8)), b)", 0),
        ("bcsel(ult(a, 257), iadd(b, ushr(a, 8)), b)", 4),  # one value of `a` gets through
        ("bcsel(ilt(a, 255), ishr(a, 31), 0)", 1),
        ("bcsel(ieq(a, b), ixor(a, isub(b, a)), a)", 0),
        ("b2i32(iand(ine(a, 8), ilt(100, a)))", 2),
        ("ineg(ushr(ineg(umin(b, 1)), 1))", 2),  # a value that is 0 or 1
        ("iadd(a, iadd(b, imul(a, 31)))", 1),
        ("ior(ior(b, a), inot(umin(a, -1)))", 0),  # the operands are related only after a rewrite
        ("ishr(umin(a, -255), 16)", 1),
        ("ishl(ixor(ior(imul(a, 8), 3), 1), 1)", 1),
        ("b2i32(ilt(iadd(a, 1), 1))", 2),
        ("ineg(umax(ineg(a), a))", 2),
    ],
)
def test_length(expression, instructions):
    assert length(expression) == instructions


def random_expression(rng, operations):
    if operations <= 0:
        return rng.choice(["a@32", "a@32", "b@32"])
    first, left = rng.randint(0, operations - 1), operations - 1
    constant = hex(rng.choice(CONSTANTS))
    other = rng.choice([constant, random_expression(rng, left - first)])
    kind = rng.random()
    if kind < 0.2:
        return f"{rng.choice(['ishl', 'ushr', 'ishr'])}({random_expression(rng, left)}, {rng.choice([1, 8, 24, 31])})"
    if kind < 0.6:
        return f"{rng.choice(BINARY)}({random_expression(rng, first)}, {other})"
    test = f"{rng.choice(COMPARISONS)}({random_expression(rng, first // 2)}, {rng.choice([constant, constant, 'b'])})"
    return f"bcsel({test}, {random_expression(rng, first)}, {other})"


def assert_classes_agree(expression, rng):
    """Evaluates every term as it was written, with no help from the classes."""
    shader = parse_expression(expression, "gfx1030")
    selector = shared_compiler(Options()).selector(shader)
    graph = selector.saturate(translate(shader, selector.book)).graph
    constants = {term: value for (value, _), term in graph.constants.items()}
    near = sorted({(value + step) % 2**32 for value in (0, *constants.values()) for step in (-1, 0, 1)})
    for _ in range(60):
        inputs, values = [rng.choice(near), rng.choice(near), rng.getrandbits(32)], []
        for term, (function, _) in enumerate(graph.nodes):
            if function:
                values.append(compile_scalar(function.circuit)(*(values[arg] for arg in graph.written[term]))[0])
            else:
                values.append(constants.get(term, rng.choice(inputs) % 2 ** graph.sizes[term]))
        assert values == [values[each] for each in graph.classes()], expression


def test_every_class_has_one_value():
    rng = random.Random(1)
    for _ in range(12):
        assert_classes_agree(random_expression(rng, 4), rng)


def with_rules(text):
    return Options(rules=[TextFile("own.rules", text)])


def test_a_user_can_add_a_step():
    expression = "iand(bitfield_reverse(ior(a@32, 1)), 6)"
    step = "simplify r: demand(bitfield_reverse(a@32), #m) => bitfield_reverse(demand(a, bitfield_reverse(m)))"
    assert "v_or" in code_for(expression, "gfx900")
    assert "v_or" not in code_for(expression, "gfx900", rules=with_rules(step).rules)


@pytest.mark.parametrize(
    ("text", "error", "message"),
    [
        ("simplify r: demand(iadd(a@32, b), #m) => iadd(demand(a, m), b)", RefutedRuleError, "r"),  # it forgets carries
        ("rule r: bcsel(c, a@32, b) => bcsel(c, a, assume(c, b))", RefutedRuleError, "r"),
        ("simplify r: iadd(a@32, b) => a", InputError, "expected `simplify NAME: demand"),
        ("simplify r: demand(fadd(a@32, b), #m) => fadd(b, a)", InputError, "total integer opcodes"),
        ("rule r: isub(a@32, a) => ixor(x, x)  let x = demand(a, 1)", UnsupportedError, "only once"),
    ],
)
def test_refused(text, error, message):
    with pytest.raises(error, match=message):
        Compiler(with_rules(text)).compile(parse_expression("isub(a@32, a)", "gfx900"))
