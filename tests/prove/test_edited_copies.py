import pytest

from egraph_backend import Compiler, InputError, Options
from egraph_backend.support.errors import RefutedRuleError
from egraph_backend.support.files import DATA, TextFile
from tests.helpers.commands import EXAMPLES, egb
from tests.helpers.compiled import code_for

SATURATION = (DATA / "rules/saturation.rules").read_text()
WITHOUT_CLAMP = SATURATION.replace("rule v-usub-sat:", "# ")


@pytest.mark.parametrize("name", ["rules/saturation.rules", "renamed.rules"])
def test_a_copy_stands_in(name):
    assert "clamp" in code_for("usub_sat(a, b)", "gfx900")
    assert "clamp" not in code_for("usub_sat(a, b)", "gfx900", rules=[TextFile(name, WITHOUT_CLAMP)])


def test_a_copy_keeps_the_order_of_the_rules():
    libraries = (Compiler(Options(rules=files)).library for files in ([], [TextFile("mine.rules", SATURATION)]))
    shipped, copied = ([rule.name for rule in each.rules] for each in libraries)
    assert shipped == copied


def test_a_file_that_only_has_the_name_adds_its_rules():
    own = TextFile("saturation.rules", "rule mine: usub_sat(a@32, a) => 0")
    assert "clamp" in code_for("usub_sat(a, b)", "gfx900", rules=[own])


@pytest.mark.parametrize(
    ("old", "new"), [("=> v_sub_i32.clamp(a, b)", "=> v_sub_i32.clamp(b, a)"), ("ixor(ishr(a, N", "ixor(ushr(a, N")]
)
def test_an_edit_is_proved(old, new):
    with pytest.raises(RefutedRuleError):
        Compiler(Options(rules=[TextFile("saturation.rules", SATURATION.replace(old, new))]))


def test_an_edited_helper_puts_other_families_in_doubt():
    edited = (DATA / "rules/sdwa.rules").read_text().replace("def has_sdwa()", "def has_it()")
    with pytest.raises(InputError, match=r"dots.rules.*unknown opcode `has_sdwa`"):
        Compiler(Options(rules=[TextFile("sdwa.rules", edited)]))


def test_a_users_helper_may_have_a_shipped_name():
    own = TextFile("my.rules", "def limit_toward(a: N) -> N = a\nrule mine: uhadd(a@32, a) => limit_toward(a)")
    assert code_for("iadd_sat(uhadd(a, a), b)", "gfx704", rules=[own]) == code_for("iadd_sat(a, b)", "gfx704")


def test_try_measures_the_edit(tmp_path):
    (copy := tmp_path / "saturation.rules").write_text(f"{SATURATION}\nrule mine: usub_sat(a@32, a) => 0")
    done = egb("try", copy, EXAMPLES / "scale.nir")
    assert done.exit_code == 0
    assert "mine" in done.stdout
    assert "v-usub-sat" not in done.stdout
