import json
import re
from pathlib import Path

import pytest

from egraph_backend import ShaderBuilder
from egraph_backend.support.files import DATA
from egraph_backend.tools.trial.diffs import assembly_diff
from tests.helpers.commands import EXAMPLES, egb, refusal

IMAGES = EXAMPLES / "images"
MEAN = "isub(ior(a@32, b), iand(ushr(ixor(a, b), 1), 0x7f7f7f7f))"
RULES = f"""
rule byte-mean: {MEAN} => v_lerp_u8(a, b, 0x01010101)
rule dear-xor: ixor(a@32, b) => v_mul_lo_u32(v_xor_b32(a, b), 1)
rule small-or: ior(a@32, b) => v_or_b32(a, b)    if a < 4
rule absent: imin(a@32, imin(a, b)) => imin(a, b)
"""


@pytest.fixture
def rules(tmp_path):
    def write(text, name="my.rules"):
        (path := tmp_path / name).write_text(text)
        return path

    return write


def tried(*arguments):
    done = egb("try", *arguments, "--json")
    assert done.exit_code == 0, done.output
    return json.loads(done.stdout)


def counts(report):
    return {
        each["rule"]: (each["matched"], each["allowed"], each["chosen"], each["shaders"]) for each in report["rules"]
    }


def test_it_tells_how_far_each_rule_got(rules):
    assert counts(tried(rules(RULES), IMAGES)) == {
        "byte-mean": (4, 4, 4, 2),
        "dear-xor": (4, 4, 0, 0),
        "small-or": (4, 0, 0, 0),
        "absent": (0, 0, 0, 0),
    }


def test_it_says_why_a_rule_is_not_in_the_code(rules):
    lines = egb("try", rules(RULES), IMAGES / "blend.nir").stdout.splitlines()
    assert [" ".join(line.split()) for line in lines[1:5]] == [
        "byte-mean 1 1 1 1",
        "dear-xor 1 1 0 0 other code was no worse",
        "small-or 1 0 0 0 its guards were never shown to hold",
        "absent 0 0 0 0 its left side was never found",
    ]


def test_it_gives_the_change_and_the_diff_of_the_shader_that_changed_most(rules):
    report = tried(rules(RULES), IMAGES, EXAMPLES, "--diffs", 1)
    (comparison,) = report["comparisons"]
    assert (comparison["shaders"], comparison["affected"]) == (3, 2)
    assert comparison["totals"]["valu"]["before"] - comparison["totals"]["valu"]["after"] == 16
    ((name, diff),) = report["diffs"].items()
    assert Path(name).name == "halve.nir"
    assert sum(line.startswith("+ v_lerp_u8") for line in diff) == 3


def test_a_rewrite_is_credited_for_the_code_that_other_rules_select_from_it(rules):
    shipped = counts(tried(DATA / "rules/saturation.rules", EXAMPLES))
    assert shipped["select-on-excess"] == shipped["v-usub-sat"] == (4, 4, 4, 1)


def test_a_rule_is_not_credited_for_a_shipped_one_of_its_name(rules):
    own = rules("rule v-umin: umin(a@32, b) => v_min_u32(a, b)")
    assert counts(tried(own, EXAMPLES))["v-umin"][2] == 0


def test_one_rule_of_the_file_can_be_turned_off(rules):
    assert tried(rules(RULES), IMAGES, "--without", "byte-mean")["comparisons"][0]["affected"] == 0


def test_a_refuted_rule_compiles_nothing(rules):
    done = egb("try", rules(f"rule wrong: {MEAN} => v_lerp_u8(a, b, 1)"), IMAGES)
    assert (done.exit_code, done.stdout) == (1, "")
    assert "wrong: refuted" in done.stderr


def test_a_bad_shader_does_not_stop_the_others(rules, tmp_path):
    (bad := tmp_path / "bad.nir").write_text("not NIR")
    done = egb("try", rules(RULES), bad, IMAGES, "-j", 2)
    assert done.exit_code == 2
    assert done.stderr.startswith(str(bad))
    assert "Totals from 2 (100.00% of 2)" in done.stdout


def test_bad_input_is_refused(rules, tmp_path):
    assert "no rule to try" in refusal("try", rules("# nothing"), IMAGES)
    assert "cannot read it" in refusal("try", tmp_path / "missing.rules", IMAGES)
    assert "did you mean `iadd`" in refusal("try", rules("rule typo: iaddd(a, 0) => a"), IMAGES)


def test_a_diff_passes_over_other_registers():
    before = "v_mov_b32 v1, s0\nv_not_b32 v2, v1\nv_add_u32 v0, v2, v1\ns_endpgm"
    after = "v_mov_b32 v5, s3\nv_sub_u32 v0, -1, 0\ns_endpgm"
    assert list(assembly_diff(before, after)) == [
        "@@ -1,4 +1,3 @@",
        "  v_mov_b32 v5, s3",
        "- v_not_b32 v2, v1",
        "- v_add_u32 v0, v2, v1",
        "+ v_sub_u32 v0, -1, 0",
        "  s_endpgm",
    ]


def on_expression(path, expression, *arguments):
    (rule,) = tried(path, "-e", expression, "--target", "gfx1030", *arguments)["rules"]
    return rule


MAD = "rule r: fadd(fmul(a@32, b), fmul(a, c)) => fmul(a, fadd(b, c)) assuming real_arithmetic"


@pytest.mark.parametrize(
    ("rule", "expression", "kind", "cause"),
    [
        ("umin(umin(a, 7), 9) => umin(a, 7)", "umin(umin(x, 6), 9)", "operand", "operand 6, where the rule wants 7"),
        ("fmax(fsat(a), 1.0) => 1.0", "fmax(fsat(x), 0.1)", "operand", "operand 0.1, where the rule wants 1.0"),
        ("umin(umax(a, b), a) => a", "umin(umax(x, y), z)", "operand", "wants `a` again"),
        (
            "umin(umax(a, #k), k) => k",
            "umin(imin(x, 5), 5)",
            "operand",
            "imin(x, 5), where the rule wants `umax(a, #k)`",
        ),
        ("urol(a, #k) => uror(a, 0 - k)", "urol(x, y)", "operand", "operand y, where the rule wants a constant"),
        ("umin(umax(a, b), a) => a", "imin(umax(x, y), x)", "operand", "the opcode is not `umin`"),
        ("umin(umax(a@16, b), a) => a", "umin(umax(x, y), x)", "size", "has 32 bits, where the rule wants 16"),
        (
            "imax(a, b) => umax(a, b) if a < 9 and b < 9",
            "imax(iand(x, 7), y)",
            "guard",
            "< 9` is not known to hold: a is y",
        ),
        ("fabs(a) => a if flt(0.0, a)", "fabs(fadd(fsat(x), -0.5))", "guard", "-0.5 to 0.5, not NaN"),
        ("ushr(a, #k) => ushr(a, k & 7) if k < 8", "ushr(x, 9)", "guard", "`k < 8` is false: k is 9"),
        ("fmax(a@32, a) => a if not flush32", "fmax(x, x)", "guard", "is false: flush32 is true"),
        ("umin(a@32, b) => s_min_u32(a, b)", "umin(x, y)", "guard", "is divergent"),
        ("umin(a@32, b) => v_min_u32(a, b) if uniform(a)", "umin(x, y)", "guard", "`uniform(a)`"),
        ("umax(umin(a@32, b), c) => v_minmax_u32(a, b, c)", "umax(umin(x, y), z)", "target", "has no `v_minmax_u32`"),
    ],
)
def test_a_near_miss_names_what_stopped_the_rule(rules, rule, expression, kind, cause):
    miss = on_expression(rules(f"rule r: {rule}"), expression)["misses"][0]
    assert miss["kind"] == kind
    assert cause in miss["cause"]


def test_a_near_miss_names_what_forbids_an_inexact_rule(rules, tmp_path):
    assert "--exact" in on_expression(rules(MAD), "fadd(fmul(x, y), fmul(x, z))", "--exact")["misses"][0]["cause"]
    b = ShaderBuilder("gfx1030", workgroup_size=64, wave_size=64)
    x, y, z = (b.alu("u2f32", b.load(0, b.alu("ishl", b.global_index(), n))) for n in (2, 3, 4))
    b.store(0, 0, b.alu("fadd", b.alu("fmul", x, y, exact=True), b.alu("fmul", x, z)))
    (shader := tmp_path / "exact.nir").write_text(b.text())
    (rule,) = tried(rules(MAD), shader, "--target", "gfx1030")["rules"]
    (miss,) = rule["misses"]
    assert (rule["allowed"], miss["kind"], miss["shader"]) == (0, "exact", str(shader))
    assert " = fadd" in b.text().splitlines()[miss["line"] - 1]
    assert re.search(r"fmul.* is exact \(`!`\)", miss["cause"])


def test_a_contraction_that_would_leave_a_range_says_so(rules):
    rule = rules("rule r: fsub(c@32, fmul(a, b)) => ffma(a, fneg(b), c) assuming real_arithmetic")
    (miss,) = on_expression(rule, "fmax(fsub(1.0, fmul(u2f32(iand(a, 255)), 0.003921569)), -0.0)")["misses"]
    assert "out of a range" in miss["cause"]


def test_a_rule_that_the_budget_stopped_says_so(rules):
    rule = on_expression(rules("rule r: umin(umax(a, b), a) => a"), "umin(umax(x, y), x)", "--budget", "rounds=0")
    assert [each["kind"] for each in rule["misses"]] == ["budget"]


def test_a_rule_that_lost_shows_the_winner_and_both_costs(rules):
    def cost(expression):
        return json.loads(egb("compile", "-e", expression, "--target", "gfx1030", "--json").stdout)["predicted_cost"]

    spread = rules("rule r: umin(umax(a, b), c) => umax(umin(a, c), umin(b, c))")
    (loss,) = on_expression(spread, "umin(umax(x, y), z)")["losses"]
    assert (loss["won"]["text"].count("v_m"), loss["lost"]["text"].count("v_m")) == (2, 3)
    assert (loss["won"]["cost"], loss["lost"]["cost"]) == pytest.approx(
        (2 * cost("umin(x, y)"), 3 * cost("umin(x, y)"))
    )


def test_a_rule_that_repeats_another_names_it(rules):
    (loss,) = on_expression(rules("rule r: umin(a@32, b) => v_min_u32(a, b)"), "umin(x, y)")["losses"]
    assert (loss["cause"], loss["won"]["rule"]) == ("`v-umin` gives the same", "v-umin")


def test_a_tuple_is_one_rule_at_all_sizes_and_its_conditions_keep_their_names(rules):
    path = rules(
        "(('umod', ('iabs', a), 'b(is_pos_power_of_two)'), ('iand', ('iabs', a), ('isub', b, 1))),",
        "my.py",
    )
    rule = on_expression(path, "umod(iabs(x), 6)")
    assert (rule["rule"], rule["matched"]) == ("umod-1", 1)
    assert "`b(is_pos_power_of_two)` is false: b is 6" in rule["misses"][0]["cause"]


def test_it_gives_the_provers_advice(rules):
    done = egb("try", rules("rule r: umin(a@32, b) => v_min_u32(a, b)"), "-e", "umin(x, y)", "--target", "gfx900")
    assert "warning: `r` repeats `v-umin`" in done.stderr
    done = egb("try", rules("(('fadd', 'a@32', 0.0), a),", "my.py"), "-e", "fadd(x, 0.0)", "--target", "gfx900")
    assert (done.exit_code, "It is proved with: ('fadd(nsz)'" in done.stderr) == (1, True)
