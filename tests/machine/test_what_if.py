import pytest

from egraph_backend import Compiler, InputError, Options, UnsupportedError, compile_expression, parse_expression
from egraph_backend.check.checker import CheckOptions, check_compiler
from egraph_backend.check.results import Verdict
from egraph_backend.support.errors import RefutedRuleError
from egraph_backend.support.files import TextFile
from tests.helpers.commands import EXAMPLES, egb, refusal

AND3 = (EXAMPLES / "machines/and3.toml").read_text()


def compiled(expression, machine, target="gfx900", uniform=(), **options):
    options = Options(machine=machine and TextFile("m.toml", machine), verify=True, **options)
    return compile_expression(expression, target, uniform=uniform, options=options)


def test_an_added_instruction_gives_statistics_but_no_code():
    real, imagined = (compiled("iand(iand(a, b), c)", machine) for machine in (None, AND3))
    assert (real.stats["valu"], imagined.stats["valu"], imagined.stats["code_size"]) == (2, 1, 12)
    assert "v_and3_b32" in imagined.assembly
    with pytest.raises(UnsupportedError, match="no encoding"):
        _ = imagined.code


def test_its_rules_are_proved_though_no_real_machine_could_use_them():
    with pytest.raises(RefutedRuleError, match=r"m.toml:9:1: v-and3: refuted"):
        compiled("iadd(a, b)", AND3.replace("a & b & c", "a & b | c"))
    with pytest.raises(RefutedRuleError, match=r"my.rules:1:1: wrong"):
        compiled("iadd(a, b)", AND3, rules=[TextFile("my.rules", "rule wrong: iand(a@32, b) => v_and3_b32(a, b, 0)")])


def test_a_rule_is_proved_on_a_generation_that_only_imagines_its_instruction():
    rule = TextFile("my.rules", "rule wrong-on-gfx8: iadd(a@32, b) => v_add3_u32(a, b, select(gfx == 8, 1, 0))")
    assert compiled("iadd(a, b)", None, rules=[rule]).has_code
    with pytest.raises(RefutedRuleError):
        compiled("iadd(a, b)", "added.v_add3_u32 = 'v_bfi_b32'", rules=[rule])


def test_an_instruction_of_a_later_generation_brings_its_rules():
    assert "v_add3_u32" in compiled("iadd(iadd(a, b), c)", "added.v_add3_u32 = 'v_bfi_b32'", "gfx803").assembly


def test_an_added_instruction_is_as_slow_as_its_model():
    cycles = set()

    def cost(instruction):
        cycles.update([instruction.cycles] * (instruction.name == "v_nand_b32"))
        return 1

    machine = """rules = '''
instruction v_nand_b32(a: b32, b: b32) -> b32
    is valu
    = ~(a & b)
rule v-nand: inot(iand(a@32, b)) => v_nand_b32(a, b)
'''
added.v_nand_b32 = 'v_mul_lo_u32'"""
    compiled("inot(iand(a, b))", machine, cost=cost)
    assert cycles == {4}


def test_a_wider_constant_bus_saves_a_copy():
    machines = (None, "settings.constant_bus = 2")
    assert [compiled("ffma(a, b, c)", each, uniform="a,b").stats["valu"] for each in machines] == [2, 1]


@pytest.mark.parametrize("target", ["gfx803", "gfx900", "gfx1030"])
def test_a_machine_that_only_lacks_something_gives_code_that_runs(target):
    shader = parse_expression("pack_32_4x8_split(iadd(a, u2u8(ushr(b@32, 8))), c, a, imul(c, a))", target)
    compiler = Compiler(Options(machine=EXAMPLES / "machines/no_sdwa.toml", verify=True))
    assert "sdwa" not in compiler.compile(shader).assembly
    assert check_compiler(shader, compiler, CheckOptions()).verdict is Verdict.AGREES


def test_a_removed_instruction():
    assert "v_add3" not in compiled("iadd(iadd(a, b), c)", "without = ['v_add3_*']").assembly
    with pytest.raises(UnsupportedError, match="`fsqrt` on 32 bits"):
        compiled("fsqrt(a)", "without = ['v_sqrt_*']")
    with pytest.raises(UnsupportedError, match=r"m.toml: the backend cannot do without `s_endpgm`"):
        compiled("iadd(a, b)", "without = ['s_endpgm']")


def test_commands_that_need_bytes(tmp_path):
    arguments = "compile", EXAMPLES / "scale.nir", "--machine", EXAMPLES / "machines/wide_bus.toml"
    assert "no encoding" in refusal(*arguments, "-o", tmp_path / "out.bin")
    assert egb(*arguments, "--out-dir", tmp_path).exit_code == 0
    assert sorted(path.name for path in tmp_path.iterdir()) == ["scale.json", "scale.s"]


@pytest.mark.parametrize(
    ("machine", "message"),
    [
        ("[settings]\nconstant_buss = 2", "m.toml:2: `settings.constant_buss` is unknown; did you mean `constant_bus`"),
        ("settings.gfx = 11", "`settings.gfx` is unknown"),
        ("settings.constant_bus = 0", "must be from 1 to 4"),
        ("settings.sgprs = 106", "gfx900 can name only 102 SGPRs"),
        ("settings.without_encodings = ['vop3']", "must be one of sdwa, dpp"),
        ("without = ['v_add3_u23']", "names no instruction; did you mean `v_add3_u32`"),
        ("added.v_new = 'v_bfi_b32'", "names `v_new`, which has no definition"),
        ("added.ds_read_b32 = 'ds_read_b32'", "must be `valu` or `salu`"),
        (AND3.replace("v_bfi_b32", "v_and_b32"), "as many operands and results"),
        (AND3.replace("v_bfi_b32", "v_xor3_b32"), "m.toml: gfx900 has no instruction `v_xor3_b32`"),
        (AND3.partition("[added]")[0], "m.toml:5:1: `v_and3_b32` is not under [added]"),
        (AND3.replace("iand(iand", "iand(iadn"), "m.toml:9:19: "),
    ],
)
def test_bad_files(machine, message):
    with pytest.raises(InputError) as raised:
        compiled("iadd(a, b)", machine)
    assert message in str(raised.value)
