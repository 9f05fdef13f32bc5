import json
from pathlib import Path

import pytest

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
    def write(text):
        (path := tmp_path / "my.rules").write_text(text)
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
