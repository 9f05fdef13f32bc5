"""A wrong trait, or a wrong way of composing modifiers in the compiler, fails a proof."""

import pytest

from egraph_backend.extract.choices import graph as choices
from egraph_backend.extract.choices import operand_forms as forms
from egraph_backend.lang.library import shipped_library
from egraph_backend.machine import spellings
from egraph_backend.prove.api import ProofOptions, prove, prove_each
from egraph_backend.prove.modifiers import modifier_rules
from egraph_backend.prove.results import Verdict
from egraph_backend.support.files import TextFile

OPTIONS = ProofOptions(advise=False, imagined=("my_op",))


def is_refuted(prefix):
    rules = [rule for rule in modifier_rules() if rule.name.startswith(prefix)]
    return any(each.verdict is Verdict.REFUTED for each in prove_each(shipped_library(), rules, OPTIONS))


@pytest.mark.parametrize(
    ("name", "wrap"),
    [
        ("abs", lambda inner: inner._replace(abs=True)),  # it must drop a negation below it
        ("neg", lambda inner: inner._replace(neg=True)),
        ("swap_halves", lambda inner: inner._replace(swap=True)),  # it must not pass a negated half
    ],
)
def test_a_wrong_operand_modifier(monkeypatch, name, wrap):
    monkeypatch.setitem(forms._MODIFIERS, name, (forms._MODIFIERS[name][0], wrap))
    assert is_refuted("operand-modifiers")


def test_a_wrong_output_modifier(monkeypatch):
    monkeypatch.setitem(choices._OMOD, "halved", 2)
    assert is_refuted("result-modifiers")


def test_a_constant_that_does_not_fit_its_field(monkeypatch):
    monkeypatch.setattr(spellings, "extends_sign", lambda name: True)
    assert is_refuted("s_cmp_lt_u32-spelled")


def test_a_sign_that_moves_into_a_narrower_instruction(monkeypatch):
    monkeypatch.setattr(spellings, "_adapted", lambda operands, given, other: operands)
    assert is_refuted("v_cndmask_b32-spelled")


@pytest.mark.parametrize(
    ("signature", "traits", "body", "verdicts"),
    [
        ("(a: b32, b: b32) -> b32", "valu, also(v_and_b16)", "= a & b", ["proved"]),
        ("(a: b32, b: b32) -> b32", "valu, also(v_and_b16)", "= a | b", ["refuted"]),
        (
            "(a: b32, b: b32) -> (result: b32, scc: scc)",
            "salu, also(s_addk_i32)",
            "let result = a + b\n    let scc = result < a",
            ["proved", "refuted"],
        ),
        ("(address: v32) -> v32", "lds, load, sign_extends(16), also(ds_read_u16_d16)", "", ["proved"]),
        ("(address: v32) -> v32", "lds, load, sign_extends(8), also(ds_read_u8_d16)", "", ["refuted"]),
        ("(address: v32, data: v8)", "lds, store, also(ds_write_b16_d16_hi)", "", ["refuted"]),
    ],
)
def test_another_spelling_must_give_the_same_results(signature, traits, body, verdicts):
    name = "my_op" if body else "ds_mine"
    text = f"instruction {name}{signature}\n    is {traits}\n    {body}"
    assert [each.verdict for each in prove(TextFile("my.defs", text), options=OPTIONS)] == verdicts
