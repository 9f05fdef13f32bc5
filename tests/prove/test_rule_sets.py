import pickle
import subprocess
import sys

import pytest

from egraph_backend import Compiler, InputError, Options, compile_expression, load_shader
from egraph_backend.support.errors import RefutedRuleError
from egraph_backend.support.files import DATA, TextFile
from tests.helpers.commands import EXAMPLES, egb

FALSE = "\nrule wrong: iadd(a, b) => ior(a, b)\n"


def compiled(expression, **options):
    return compile_expression(expression, "gfx900", options=Options(**options))


def rule_names(**options):
    return {rule.name for rule in Compiler(Options(**options)).library.rules}


def test_a_true_rule_is_used():
    expression = "ixor(bitfield_reverse(ixor(a@32, b)), bitfield_reverse(a))"
    rule = TextFile("my.rules", f"rule far-fetched: {expression} => bitfield_reverse(b)")
    assert compiled(expression, rules=[rule]).stats["instructions"] < compiled(expression).stats["instructions"]


def test_a_false_rule_stops_the_compile_with_a_counterexample():
    with pytest.raises(RefutedRuleError, match=r"(?s)my.rules:2:1: wrong: refuted.*right: ior") as raised:
        compiled("iadd(a, b)", rules=[TextFile("my.rules", FALSE)])
    assert pickle.loads(pickle.dumps(raised.value)).line == 2


@pytest.mark.parametrize(
    "command",
    [("compile",), ("compile", "--out-dir", "out"), ("check",), ("extract",), ("bench", "--out", "out")],
    ids=" ".join,
)
def test_exit_statuses(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("EGB_CACHE_DIR", str(tmp_path))
    (tmp_path / "false.rules").write_text(FALSE)
    (tmp_path / "slow.rules").write_text("rule slow: isub(isub(ior(a, b), iand(a, b)), ixor(a, b)) => 0")
    refuted = egb(*command, EXAMPLES / "scale.nir", "--rules", "false.rules")
    undecided = egb(*command, EXAMPLES / "scale.nir", "--rules", "slow.rules", "--proof-timeout", "1e-9")
    assert (refuted.exit_code, refuted.stdout, undecided.exit_code, undecided.stdout) == (1, "", 3, "")
    assert "slow: undecided" in undecided.stderr
    assert not (tmp_path / "out").exists()


def test_without_a_rule_or_a_family():
    expression = "iadd(ubfe(a, 8, 8), b)"
    assert "sdwa" in compiled(expression).assembly
    assert "sdwa" not in compiled(expression, without="sdwa").assembly
    assert rule_names() - rule_names(without=["sdwa-byte-1"]) == {"sdwa-byte-1"}


def test_a_family_keeps_its_lowering():
    assert "v_sub" in compiled("ineg(a)", without=["negation"]).assembly
    assert "negate-by-subtracting" in rule_names(without=["neg*"]) - rule_names(without=["negate-by-subtracting"])


def test_a_users_file_can_replace_a_family():
    own = TextFile("mine/opsel.rules", "rule own-view: hi16(a) => a[31:16]")
    assert rule_names(rules=[own], without=["opsel"]) - rule_names(without=["opsel"]) == {"own-view"}


def test_a_rule_that_is_turned_off_needs_no_proof():
    assert rule_names(rules=[TextFile("my.rules", FALSE)], without=["wrong"]) == rule_names()


def test_a_shipped_file_is_not_read_twice():
    assert rule_names(rules=DATA / "rules/sdwa.rules") == rule_names()


def test_an_unknown_name():
    with pytest.raises(InputError, match="no rule or family is named `negaton`; did you mean `negation`"):
        rule_names(without=["negaton"])


def test_options_hold_the_text_of_their_files(tmp_path):
    (path := tmp_path / "my.rules").write_text("# one")
    first = Options(rules=[path])
    path.write_text("# two")
    assert len({first, pickle.loads(pickle.dumps(first)), Options(rules=[path])}) == 2


def test_one_saturation_serves_several_models():
    shader = load_shader(EXAMPLES / "scale.nir")
    explored = Compiler().stages(shader).explored
    for options in (Options(cost="registers"), Options(extractor="tree"), Options()):
        assert Compiler(options).stages(shader, explored).compiled == Compiler(options).compile(shader)


def test_a_plain_compile_loads_no_heavy_library():
    script = (
        "import sys; from egraph_backend import Options, compile_expression; "
        "compile_expression('ineg(a)', 'gfx900', options=Options(without='sdwa', cost='size', extractor='greedy')); "
        "print([name for name in ('numpy', 'z3', 'highspy', 'distributed', 'matplotlib') if name in sys.modules])"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=120).stdout == "[]\n"
