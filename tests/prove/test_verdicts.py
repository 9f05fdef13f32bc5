import pickle
import time

import pytest
from attrs import evolve

from egraph_backend import Compiler, Options, UnprovedRuleError
from egraph_backend.lang.library import shipped_library
from egraph_backend.prove.api import ProofOptions, prove, prove_rules, rules_in
from egraph_backend.prove.coverage import coverage
from egraph_backend.prove.goals import Refuted
from egraph_backend.prove.lemmas import lemma_library
from egraph_backend.prove.portfolio import search
from egraph_backend.prove.results import Verdict
from egraph_backend.prove.solver import OutOfTime, Solver
from egraph_backend.prove.testing import Tester as Sampler
from egraph_backend.support.files import DATA, TextFile
from tests.helpers.proofs import decide

LIBRARY, WRONG = rules_in([TextFile.of(DATA / "verify/wrong.rules")])


@pytest.mark.parametrize(
    ("rule", "method"),
    [
        ("ineg(a@64) => isub(0, a)", "simplification"),
        ("isub(umax(a@8, b), b) => usub_sat(a, b)", "every input"),
        ("iabs(ishr(iabs(a@32), b)) => ushr(iabs(a), b)", "bit-blasting"),
        ("udiv(a@32, 3) => ushr(umul_high(a, 0xaaaaaaab), 1)", "integers"),
        ("hi(imul(a, b)) => iadd(umul_high(lo(a), lo(b)), iadd(imul(lo(a), hi(b)), imul(hi(a), lo(b))))", "integers"),
        ("umod(a@64, #k) => iand(a, k - 1) if popcount(k) == 1", "cases"),
        ("fneg(fmul(a@32, b)) => fmul(fneg(a), b)", "lemmas"),
        ("fmul(a@16, 2.0) => fadd(a, a)", "bit-blasting"),
        ("flt(frcp(fabs(a@32)), 0.0) => false", "approximations"),
        ("fadd(fmul(a@32, b), c) => v_fma_f32(a, b, c) assuming real_arithmetic", "real arithmetic"),
    ],
)
def test_each_method_proves_its_kind_of_rule(rule, method):
    result = decide(rule)
    assert result.proved
    assert method in result.method.split(", ")


@pytest.mark.parametrize("rule", WRONG, ids=lambda rule: rule.name)
def test_a_wrong_rule_is_refuted(rule):
    (result,) = prove_rules(LIBRARY, [rule], ProofOptions(advise=False))
    assert result.verdict is Verdict.REFUTED
    example = result.counterexample
    assert example.left.bits != example.right.bits or example.right_is_undefined


@pytest.mark.parametrize("rule", WRONG, ids=lambda rule: rule.name)
def test_the_strategies_do_not_prove_what_testing_refutes(rule):
    cases = coverage(LIBRARY, rule).cases
    claim = next((case.claim for case in cases if Sampler(case.claim).search()), cases[0].claim)
    try:
        methods = search(claim, Solver(time.thread_time() + 0.3))
    except (Refuted, OutOfTime):
        methods = None
    assert methods is None


def test_a_counterexample_is_small_and_shows_its_steps():
    example = decide("iabs(ishr(iabs(a@32), b)) => ishr(iabs(a), b)").counterexample
    assert [(each.name, each.bits) for each in (*example.inputs, *example.steps, example.left, example.right)] == [
        ("a", 0x80000000),
        ("b", 1),
        ("t1 = iabs(a)", 0x80000000),
        ("t2 = ishr(t1, b)", 0xC0000000),
        ("iabs(t2)", 0x40000000),
        ("ishr(t1, b)", 0xC0000000),
    ]


@pytest.mark.parametrize(
    ("rule", "setting"),
    [
        ("iadd(a@32, 0) => select(gfx == 7, 0, a)", ("gfx", 7)),
        ("iadd(a@32, 0) => select(gfx == 11 and wave == 32, 0, a)", ("wave", 32)),
        ("fmul(a@64, 1.0) => a", ("flush16", True)),
        ("f2f16(a@32) => f2f16_rtne(a)", ("rtz16", True)),
    ],
)
def test_one_setting_is_enough_to_refute(rule, setting):
    assert setting in decide(rule).counterexample.settings


def test_a_rule_is_proved_only_for_the_generations_that_have_its_instructions():
    rule = "iadd(a@32, b) => v_add3_u32(a, b, select(gfx < 9, 1, 0))"
    assert decide(rule).proved
    assert decide(rule, imagined=("v_add3_u32",)).verdict is Verdict.REFUTED


@pytest.mark.parametrize(
    ("rule", "freedom"),
    [
        ("inot(flt(a@32, b)) => fge(a, b)", "no_nan"),
        ("fisfinite(fneg(a@32)) => ford(a, a)", "no_inf"),
        ("fadd(a@32, 0.0) => a if not flush32", "no_signed_zero"),
        ("fmul(a@32, 1.0) => a", "any_denormal"),
        ("fdiv(a@16, b) => fmul(a, frcp(b))", "real_arithmetic"),
    ],
)
def test_a_freedom_is_needed_and_enough(rule, freedom):
    assert decide(rule).verdict is Verdict.REFUTED
    result = decide(f"{rule} assuming {freedom}")
    assert result.proved
    assert result.freedoms == (freedom,)


@pytest.mark.parametrize(
    ("rule", "reason"),
    [
        ("iadd(a@32, b) => a if a < b and b < a", "never all true"),
        ("iadd(a, b) => a if bits(a) > 64", "every size and setting"),
        ("iadd(a, b) => a if uniform(a) and divergent(a)", "both uniform and divergent"),
        ("iadd(a@32, b) => v_add3_u32(a, b, 1) if gfx == 7", "no generation"),
        ("fadd(a@32, nan) => 1.0 assuming no_nan", "never all true"),
    ],
)
def test_a_rule_that_cannot_fire_is_not_proved(rule, reason):
    result = decide(rule)
    assert result.verdict is Verdict.NEVER_FIRES
    assert reason in result.reason


def test_guards_that_only_one_input_meets_are_satisfiable():
    assert decide("imul(a@32, 0x9e3779b1) => 0x12345677 if a * 0x9e3779b1 == 0x12345677").proved


def test_a_timeout_is_no_verdict():
    result = decide("fmul(a@32, b) => f2f32(fmul(f2f64(a), f2f64(b))) if not rtz16", timeout=0.01)
    assert result.verdict is Verdict.UNDECIDED
    assert "no answer in 0.01 s" in result.reason


def _division(old="", new=""):
    rule = next(rule for rule in shipped_library().rules if rule.name == "udiv")
    assert old in rule.statement.text
    return "rule" + rule.statement.text.removeprefix("lower").replace(old, new) + " if flush32 and not rtz32"


def test_division_holds_for_any_reciprocal_within_one_ulp():
    assert decide(_division()).proved


def test_division_with_no_margin_for_the_reciprocal_is_not_proved():
    assert not decide(_division("4294965248.0", "4294966784.0"), timeout=1).proved


def test_a_step_must_be_proved_itself():
    result = decide("ushr(a@32, 16) => ubfe(a, 16, 16) have a < 5")
    assert result.verdict is Verdict.UNDECIDED
    assert "`have` number 1 does not follow" in result.reason


def test_steps_do_not_hide_a_counterexample():
    rule = "ieq(imul(a@32, 0x9e3779b1), 0x12345677) => false let b = iand(a, 1) have b < 2"
    assert decide(rule).verdict is Verdict.REFUTED


def test_a_false_trait_is_refuted():
    results = prove(TextFile("my.rules", "op minus(a: 32, b: 32) -> 32 is commutative = a - b"))
    assert [(each.name, each.verdict) for each in results] == [("minus-commutative", Verdict.REFUTED)]


def test_a_false_trait_stops_a_compiler():
    text = "op minus(a: 32, b: 32) -> 32 is commutative = a - b\nrule r: isub(a@32, b) => minus(a, b)"
    with pytest.raises(UnprovedRuleError, match="minus-commutative: refuted"):
        Compiler(Options(rules=[TextFile("my.rules", text)]))


def test_a_lemma_is_proved_without_lemmas(monkeypatch):
    monkeypatch.chdir(DATA)
    (result,) = prove_rules(*rules_in([TextFile.of("verify/floats.lemmas")], ["times-one"]))
    assert result.proved
    assert "lemmas" not in result.method


def test_everything_shipped_is_up_for_proof():
    _, rules = rules_in([])
    assert {*shipped_library().rules, *lemma_library().rules} < set(rules)
    assert {"iadd-commutative", "v_sub_f32-mirror", "v_fma_f32-accumulates"} < {rule.name for rule in rules}


def test_results_pickle():
    result = decide("iadd(a, 1) => a")
    assert pickle.loads(pickle.dumps(result)) == evolve(result, seconds=0)
