import pytest

from egraph_backend import Compiler, Options
from egraph_backend.api import parse_expression
from egraph_backend.lang.instances import instances
from egraph_backend.lang.library import shipped_library
from egraph_backend.lang.meanings import Meanings
from egraph_backend.prove import testing
from egraph_backend.prove.claims import claim_of
from egraph_backend.saturate.spellings import Spellings
from egraph_backend.support.files import TextFile

# A pattern, an expression that spells it in another way, and one that is something else.
CASES = [
    ("fadd(a@32, fneg(fmul(a, b)))", "fsub(x, fmul(x, y))", "fsub(fmul(x, y), x)"),
    ("fsub(a@32, fmul(a, b))", "fadd(x, fmul(fneg(x), y))", "fadd(x, fmul(z, y))"),
    ("fadd(fsqrt(a@32), b)", "fsub(fsqrt(x), y)", "fsub(y, fsqrt(x))"),
    ("fadd(fsqrt(a@32), -1.0)", "fsub(fsqrt(x), 1.0)", "fsub(fsqrt(x), -1.0)"),
    ("iadd(a@32, ineg(umin(a, b)))", "isub(x, umin(x, y))", "iadd(x, umin(x, y))"),
    ("isub(umax(a@32, b), 3)", "iadd(umax(x, y), -3)", "iadd(umax(x, y), 3)"),
    ("umin(imul(a@32, 8), b)", "umin(ishl(x, 3), y)", "umin(ishl(x, 4), y)"),
    ("umin(imul(a@32, #k), k)", "umin(ishl(x, 3), 8)", "umin(ishl(x, 3), 3)"),
    ("umin(ishl(a@32, #n), b)", "umin(imul(x, 8), y)", "umin(imul(x, 7), y)"),
    ("bcsel(uge(a@32, b), isub(a, b), b)", "bcsel(ult(x, y), y, isub(x, y))", "bcsel(ult(x, y), isub(x, y), y)"),
    ("bcsel(flt(a@32, b), fsqrt(a), b)", "bcsel(fgeu(x, y), y, fsqrt(x))", "bcsel(fge(x, y), y, fsqrt(x))"),
    ("bcsel(ilt(a@32, 5), ushr(a, 1), b)", "bcsel(ilt(4, x), y, ushr(x, 1))", "bcsel(ilt(5, x), y, ushr(x, 1))"),
    ("fge(fsqrt(a@32), b)", "fltu(fsqrt(x), y)", "flt(fsqrt(x), y)"),
]


def restated(pattern):
    """A true rule that no spelling of its left side makes trivial."""
    return f"rule mine: {pattern} => mov({pattern.replace('#', '')})"


def fires(compiler, expression):
    saturated = compiler.stages(parse_expression(expression, "gfx1030")).explored.saturated
    found = ((each, binding) for query, *binding in saturated.matches for each in saturated.actions[query])
    graph = saturated.graph
    return any(each.name == "mine" and each.allows(graph, list(map(graph.find, binding))) for each, binding in found)


@pytest.mark.parametrize(("pattern", "same", "other"), CASES)
def test_a_users_rule_matches_any_spelling(pattern, same, other):
    compiler = Compiler(Options(rules=[TextFile("my.rules", restated(pattern))]))
    assert fires(compiler, same)
    assert not fires(compiler, other)


@pytest.mark.parametrize("pattern", [pattern for pattern, _, _ in CASES])
def test_each_spelling_of_a_true_rule_is_true(pattern):
    library = shipped_library().with_text(restated(pattern), "my.rules")
    meanings = Meanings(library)
    spelled = Spellings(library.rules, meanings).of(instances(library.rules[-1], meanings)[0])
    assert len(spelled) > 1
    assert not [str(each.left) for each in spelled if testing.Tester(claim_of(each, meanings)).search(256)]
