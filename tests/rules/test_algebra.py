"""The synthesized families, and the written ones that only explore."""

import pytest

from egraph_backend import Compiler
from egraph_backend.api import parse_expression
from egraph_backend.lang.instances import instances
from egraph_backend.lang.terms import subterms
from egraph_backend.saturate.bounds import unknown
from egraph_backend.saturate.graph import EGraph
from egraph_backend.saturate.rule_filter import RuleFilter
from tests.helpers.compiled import code_for


@pytest.mark.parametrize(
    ("expression", "uniform", "code"),
    [
        ("iadd(inot(a), 1)", "", "v_sub_u32 v, 0, v"),
        ("ior(a, ishl(1, n))", "a,n", "s_bitset1_b32 s, s"),
        ("iand(a, inot(ishl(1, n)))", "a,n", "s_bitset0_b32 s, s"),
        ("ixor(iand(a, b), ior(a, b))", "", "v_xor_b32 v, v, v"),
        ("inot(ishr(inot(a), 8))", "", "v_ashrrev_i32 v, 8, v"),
        ("ushr(ixor(a, 7), 3)", "", "v_lshrrev_b32 v, 3, v"),
        ("ushr(ixor(a, 8), 3)", "a", "s_xor_b32 s, 8, s; s_lshr_b32 s, s, 3"),
        ("inot(bcsel(ieq(a, 3), a, 8))", "", "v_cmp_eq_u32 s, 3, v; v_cndmask_b32 v, -9, -4, s"),
    ],
)
def test_code(expression, uniform, code):
    assert code_for(expression, "gfx900", uniform=uniform) == code


@pytest.mark.parametrize(
    ("long", "short"),
    [
        ("ufind_msb(u2u64(a@32))", "ufind_msb(a@32)"),
        ("ior(iand(ult(a, b), ilt(a, c)), ixor(ult(a, b), ilt(a, c)))", "ior(ult(a, b), ilt(a, c))"),
        ("ixor(c, umax(isub(a, a), b))", "ixor(c, b)"),  # the guard fails until the difference is known
    ],
)
def test_two_spellings_give_one_length(long, short):
    assert code_for(long, "gfx1030").count(";") == code_for(short, "gfx1030").count(";")


def test_a_large_shader_explores_only_at_the_highest_level():
    rest = "b"
    for step in range(60):
        rest = f"imul(uror({rest}, {step % 29 + 1}), c)"
    expression = f"imul(ushr(ixor(a, 7), 3), {rest})"
    assert "xor" in code_for(expression, "gfx900", uniform="a,b,c")
    assert "xor" not in code_for(expression, "gfx900", uniform="a,b,c", level=3)


def test_no_rule_is_filtered_from_its_own_left_side(monkeypatch):
    book = Compiler().selector(parse_expression("a@32", "gfx1030")).book
    monkeypatch.setattr(
        book.facts, "transfer", lambda function: lambda _: unknown(function.result_sizes[0])
    )  # no folding
    for rule in (each for each in book.meanings.library.rules[::3] if each.kind in ("rule", "lower")):
        for instance in instances(rule, book.meanings)[:1] if book.needs(rule) else ():
            graph, classes = EGraph(book.facts), {}
            for term in subterms([instance.left]):
                if term.function:
                    classes[term] = graph.apply(term.function, tuple(classes[arg] for arg in term.args))
                elif term.op == "const" or term.name in instance.constants:
                    classes[term] = graph.constant(term.data, term.size)
                else:
                    classes[term] = graph.leaf(term.size, uniform=False, ready=0)
            (present := RuleFilter(graph)).update()
            assert all(map(present.has, book.needs(rule))), rule.name


def test_no_action_waits_for_a_size_that_its_query_lacks():
    book = Compiler().selector(parse_expression("a@32", "gfx1030")).book
    rules = [each for each in book.meanings.library.rules[::9] if each.kind in ("rule", "lower")]
    for rule in rules:
        for query, action in book.actions(rule):
            sizes = {each.size for function in query.functions for each in function.parameters}
            assert (query, action) in book.actions_at(rule, sizes), rule.name
    assert any(len(book.actions_at(rule, {1, 32})) < len(book.actions(rule)) for rule in rules)
