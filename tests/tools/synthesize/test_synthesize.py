import pytest

from egraph_backend.support.files import DATA, TextFile
from tests.helpers.commands import egb
from tests.helpers.compiled import code_for


def synthesized(*arguments):
    done = egb("synthesize", *arguments)
    assert done.exit_code == 0, done.stderr
    return [line.split(":")[1].strip() for line in done.stdout.splitlines() if line.startswith("rule")]


def test_it_finds_what_is_missing_and_nothing_more(tmp_path):
    arguments = ("uadd_sat", "umax", "--constants", "0", "--literals", "0")
    found = egb("synthesize", *arguments, "-o", path := tmp_path / "found.rules")
    assert found.exit_code == 0
    assert "umax(uadd_sat(a@32, b), a) => uadd_sat(a, b)" in path.read_text()
    assert "max" not in code_for("umax(uadd_sat(a, b), b)", "gfx900", rules=[TextFile.of(path)])
    assert synthesized(*arguments, "--rules", path) == []


def test_a_shipped_family_is_what_it_finds():
    found = synthesized("iand,ior,ixor,inot", "--constants", "0", "--any-size", "--without", "algebra_*")
    shipped = (DATA / "rules/algebra_absorption.rules").read_text().splitlines()
    assert found == [line.split(":")[1].strip() for line in shipped if line.startswith("rule")]


def test_constants_are_symbolic():
    found = synthesized(
        "inot", "iadd", "--variables", "1", "--constants", "1", "--also", "isub", "--without", "algebra_*"
    )
    assert "inot(iadd(a@32, #k)) => isub(~k, a)" in found


def test_floats():
    assert "fsat(fsat(a@32)) => fsat(a)" in synthesized("fsat", "fabs", "--constants", "0")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["iad"], "did you mean `iadd`"),
        (["v_add_u32"], "`v_add_u32` is not a NIR opcode"),
        (["fadd", "--bits", "8"], "`fadd` does not take 8 bits"),
        (["iadd", "--literals", "0.5"], "0.5 is no literal"),
        (["iadd", "--literals", "x"], "expected numbers"),
        (["iadd,isub,imul,iand,ior,ixor,umin,umax,ishl,ushr", "--size", "4"], "over 3,000,000 terms"),
    ],
)
def test_bad_input(arguments, message):
    done = egb("synthesize", *arguments)
    assert (done.exit_code, done.stdout) == (2, "")
    assert message in done.stderr
