import json

import pytest
from click.testing import CliRunner

from egraph_backend.algebraic.source import MesaRule
from egraph_backend.cli.main import main
from egraph_backend.support.errors import Location
from egraph_backend.tools.audit import judge
from egraph_backend.tools.audit.findings import AuditVerdict
from tests.helpers.commands import egb, refusal

pytest.importorskip("tinymesa")

a, b, c = "abc"


def finding(*parts, is_mesa_25=True):
    rule = MesaRule(Location("rules.py", 1), "optimizations", json.loads(json.dumps(parts)), is_mesa_25)
    (found,) = judge.audit([rule], 20)
    return found


@pytest.mark.parametrize(
    "rule",
    [
        (("isub(is_used_once)", ("iadd", a, b), b), a, "options->anything"),
        (("umod", "a@32", "#b(is_pos_power_of_two)"), ("iand", a, ("iadd", b, -1))),
        (("iabs", "a(is_not_negative)"), a),
        (("inot", ("flt", "a@32(is_a_number)", "b(is_a_number)")), ("!fge", a, b)),
        (("ine", ("b2i", "a@1"), 0), a),
        (("bcsel", a, 1, 0), ("b2i", a)),
        (("unpack_32_2x16", ("pack_32_2x16", a)), ("vec2", "a.x", "a.y")),
        (("iadd(only_lower_8_bits_used)", "a@32", 256), a),
        (("udiv", "a@8", a), 1),  # dividing by zero is undefined input
        (("extract_i8", ("extract_u8", "a@16", b), 0), ("extract_i8", a, b)),  # and so is an index past the end
        (("u2u8", ("ushr", a, 8)), ("u2u8", ("extract_u8", a, 1))),
        (("iadd(an_unknown_condition)", a, 0), a),
    ],
)
def test_proved(rule):
    assert finding(*rule).outcome is AuditVerdict.PROVED


@pytest.mark.parametrize(
    ("rule", "freedoms"),
    [
        ((("inot", ("flt(nnan)", "a@32", b)), ("fge", a, b)), ("no_nan",)),
        ((("fadd(nsz)", "a@32", 0.0), a), ("no_signed_zero",)),
        ((("fmul(nsz,nnan)", "a@32", 0.0), 0.0), ("no_nan", "no_signed_zero")),
        ((("~fadd", "a@32", 0.0), a), ("no_signed_zero",)),
        ((("~fadd", ("fmul", "a@32", b), c), ("ffma", a, b, c)), ("real_arithmetic",)),
    ],
)
def test_proved_under_a_freedom(rule, freedoms):
    found = finding(*rule)
    assert (found.outcome, found.freedoms) == (AuditVerdict.INEXACT, freedoms)


@pytest.mark.parametrize(
    ("rule", "inputs"),
    [
        ((("ubfe", a, 0, "#b"), ("iand", a, ("ushr", -1, ("ineg", b)))), [1, 0]),
        ((("ifind_msb", ("f2i32", "a@32")), ("ufind_msb", ("f2i32", ("fabs", a)))), [0xBF800000]),
        ((("iand", a, 0xFFFFFFFF), a), [1 << 32]),
        ((("~fadd", "a@32", 1.0), a), [0]),
        ((("ldexp", "a@32", b), ("fmul", a, ("ishl", ("iadd", b, 127), 23))), [0, 0]),
        # Each needs a freedom that it does not mark.
        ((("fadd", ("fadd", a, b), ("fneg", b)), a), [0, 0]),
        ((("fmul", a, 0.0), 0.0), [0, 0]),
        ((("fmul(nnan)", a, 0.0), 0.0), [0, 0]),
        ((("fmul(nsz)", a, 0.0), 0.0), [0, 0]),
        ((("inot", ("flt", "a@32", b)), ("fge", a, b)), [0, 0]),
        ((("fadd", "a@32", -0.0), a), [0, 0]),  # the pattern matches +0 too
        ((("fadd(nsz,nnan,ninf)", ("fmul", "a@32", b), c), ("ffma", a, b, c)), [0, 0, 0]),
        ((("unpack_32_2x16", ("pack_32_2x16", a)), ("vec2", "a.x", ("iand", "a.y", 1))), [0, 2]),
    ],
)
def test_refuted(rule, inputs):
    found = finding(*rule)
    assert found.outcome is AuditVerdict.REFUTED
    assert len(found.counterexample.inputs) == len(inputs)
    assert found.counterexample.left.bits != found.counterexample.right.bits


@pytest.mark.parametrize(
    ("rule", "reason"),
    [
        ((("iadd", a, "b(is_special)"), a), "it may rest on is_special"),
        ((("iadd", a, 1), a, "info->stage == MESA_SHADER_VERTEX"), "it may rest on info->stage == MESA_SHADER_VERTEX"),
        ((("f2bf", a), a), "`f2bf` has no meaning here"),
        ((("iadd", a), a), "`iadd` has the wrong number of operands"),
        ((("iadd", a, None), a), "it is not written in Mesa's notation"),
        ((a,), "it is not written in Mesa's notation"),
    ],
)
def test_unsupported(rule, reason):
    found = finding(*rule)
    assert (found.outcome, found.reason) == (AuditVerdict.UNSUPPORTED, reason)


def test_an_undefined_replacement_is_no_refutation():
    assert finding(("f2u32", "a@32"), ("f2i32", a)).outcome is AuditVerdict.UNDECIDED


def test_a_refutation_needs_the_folder_to_agree(monkeypatch):
    monkeypatch.setattr(judge, "replay", lambda version, example: (7, 7))
    assert finding(("iadd", a, 1), a).reason == "Mesa's folder does not confirm the counterexample"


AS_IN_MESA = """\
import argparse
import nir_algebraic
from nir_opcodes import type_sizes

late = [(("iadd", "a", 1), "a")]
for size in type_sizes("float"):
    late += [(nir_algebraic.ignore_exact(f"fneg@{size}", ("fneg", "a")), "a")]
parser = argparse.ArgumentParser()
parser.add_argument("--out", required=True)
with open(parser.parse_args().out, "w") as out:
    out.write(nir_algebraic.AlgebraicPass("late_pass", late).render())
"""


def test_the_command_runs_a_generator_and_says_so(tmp_path):
    (path := tmp_path / "rules.py").write_text(AS_IN_MESA)
    result = CliRunner().invoke(main, ["audit", str(path), "--json"], catch_exceptions=False)
    assert "running it in a subprocess" in result.stderr
    found = [(each["group"], each["at"]["line"], each["outcome"]) for each in json.loads(result.stdout)]
    assert found == [("late_pass", 5, "refuted"), *[("late_pass", 7, "proved")] * 3]
    assert result.exit_code == 1
    assert list(tmp_path.iterdir()) == [path]


def test_the_command_reads_a_bare_list(tmp_path):
    (path := tmp_path / "rules.py").write_text("print('hello')\noptimizations = [(('iadd', 'a', 0), 'a')]")
    result = CliRunner().invoke(main, ["audit", str(path)], catch_exceptions=False)
    assert result.stdout.splitlines()[:2] == ["     1 rule", "     1 proved (100.0%)"]
    assert result.exit_code == 0


@pytest.mark.parametrize(
    ("rule", "outcome"),
    [
        ((("fadd", a, -0.0), ("fcanonicalize", a)), AuditVerdict.PROVED),  # the pattern matches only -0
        ((("fadd(contract)", ("fmul", "a@32", b), c), ("ffma", a, b, c)), AuditVerdict.INEXACT),
        ((("fmax", ("fsat", "a@32"), "#b(is_zero_to_one)"), ("fsat", ("fmax", a, b))), AuditVerdict.PROVED),
        ((("fsat", "a@32(is_zero_to_one)"), ("fmax", a, 0.0)), AuditVerdict.PROVED),
        ((("fmin", "a@32(is_zero_to_one)", 1.0), a), AuditVerdict.REFUTED),  # a NaN meets the condition
        ((("f2u8", ("fmax", "a@16", 0.0)), ("f2u8_sat", a)), AuditVerdict.PROVED),
        ((("f2i8", ("fmax", "a@16", 0.0)), ("f2i8_sat", a)), AuditVerdict.REFUTED),
        ((("bcsel@32(is_only_used_as_float_nsz)", a, 1.0, -0.0), ("b2f", a)), AuditVerdict.INEXACT),
        ((("fabs(nsz)", "a@32(is_not_positive)"), ("fneg", a)), AuditVerdict.INEXACT),  # but for a NaN's sign
        ((("i2f16", ("i2i8", "a@1")), ("i2f16", a)), AuditVerdict.PROVED),
        ((("iand", "a(is_unsigned_multiple_of_4)", -4), a), AuditVerdict.PROVED),
        ((("umul24_relaxed", a, b), ("umul24", a, b)), AuditVerdict.PROVED),
        ((("umul24", a, b), ("umul24_relaxed", a, b)), AuditVerdict.UNDECIDED),
        ((("pack_64_2x32_split", ("unpack_64_2x32", a), ("unpack_64_2x32.y", a)), a), AuditVerdict.PROVED),
        ((("i2i1", ("i2i8", "a@1")), a), AuditVerdict.PROVED),
        ((("f2f32", ("f2fmp", "a@32")), a), AuditVerdict.INEXACT),
        ((("fdot2(nsz,nnan,ninf)", "a@32(y_is_zero)", b), ("fmul", "a.x", "b.x")), AuditVerdict.INEXACT),
        ((("fdot2(nsz,nnan,ninf)", "a@32(x_is_zero)", b), ("fmul", "a.x", "b.x")), AuditVerdict.REFUTED),
    ],
)
def test_mesa_26(rule, outcome):
    assert finding(*rule, is_mesa_25=False).outcome is outcome


def test_an_interrupted_audit_resumes(tmp_path, monkeypatch):
    monkeypatch.setenv("EGB_CACHE_DIR", str(tmp_path / "cache"))
    (path := tmp_path / "rules.py").write_text("(('iadd', a, 1), a),\n(('iadd', a, 0), a),\n(('ior', a, 0), a),")
    translate, seen = judge.translate, []

    def interrupted_once(rule, as_used):
        seen.append(rule.at.line)
        if seen == [1, 2, 3]:
            raise KeyboardInterrupt
        return translate(rule, as_used=as_used)

    monkeypatch.setattr(judge, "translate", interrupted_once)
    assert egb("audit", path).exit_code == 130
    resumed = egb("audit", path)
    assert seen == [1, 2, 3, 3]
    assert resumed.stdout == egb("audit", path, "--no-cache").stdout
    for entry in (tmp_path / "cache/audit").iterdir():
        entry.write_text("[5, {")
    assert egb("audit", path).stdout == resumed.stdout


def test_with_a_baseline_only_what_is_new_fails(tmp_path):
    path, known = tmp_path / "rules.py", tmp_path / "known.json"
    path.write_text("(('iadd', a, 1), a),")
    assert egb("audit", path, "--write-baseline", known).exit_code == 0
    path.write_text("(('iadd', a, 0), a),\n(('iadd', a, 1), a),")
    assert egb("audit", path, "--baseline", known).exit_code == 0
    path.write_text("(('iadd', a, 1), a),\n(('f2u32', 'a@32'), ('f2i32', a)),")
    assert egb("audit", path, "--baseline", known).exit_code == 3
    path.write_text("(('iadd', a, 1), a),\n(('iadd', a, 2), a),")
    done = egb("audit", path, "--baseline", known)
    assert (done.exit_code, "rules.py:1" in done.stdout, "rules.py:2: refuted" in done.stdout) == (1, False, True)
    known.write_text('{"version": 2}')
    assert "version" in refusal("audit", path, "--baseline", known)
