import json

import numpy as np
import pytest

from egraph_backend import InputError, Options, UnsupportedError, Verdict, compile_expression, prove
from egraph_backend.algebraic.enabling import enabling_guard
from egraph_backend.algebraic.expansions import MEDIUM_PRECISION
from egraph_backend.algebraic.opcodes import OperandType, handles_floats, operand_type
from egraph_backend.algebraic.source import MesaRule, read_mesa_rules
from egraph_backend.algebraic.translation import rule_at, translate
from egraph_backend.lang.instances import instances
from egraph_backend.lang.lanes import compile_lanes
from egraph_backend.lang.library import shipped_meanings
from egraph_backend.lang.meanings import Meanings
from egraph_backend.lang.terms import flatten
from egraph_backend.nir.mesa_folder import mesa_opcodes
from egraph_backend.nir.opcodes import nir_opcodes
from egraph_backend.support.errors import Location
from egraph_backend.support.files import TextFile
from tests.helpers.commands import egb, refusal

FLOATS_OF_8_BITS = ("f2e4m3fn_sat", "f2e4m3fn_satfn")
MODE = "(info->float_controls_execution_mode, 32)"


def proved(text):
    (result,) = prove(TextFile("my.py", text))
    return result


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("(('iadd', a, 0), a)", [1]),
        ("('iadd', a, 0), a", [1]),
        ("   # pasted\n   (('iadd', a, 0), a),\n\n   (('ior', b, 0),\n    b, 'true', TestStatus.XFAIL),", [2, 4]),
        ("def f():\n  return [tuple([('iadd', a, 0), a])]\noptimizations += f()", [2]),
        ("[\n(('iadd', a, 0), a),\n(('ior', a, 0), a)]", [2, 3]),
        ("mine = [(('iadd', a, 0), a)]\noptimizations = mine + [(('ior', a, 0), a)]", [1, 2]),
        ("    for op in ['iadd', 'ior']:\n        optimizations.extend([((op, a, 0), a)])", [2, 2]),
        ("  (('iadd', a, 0), a),\nfor s in [8, 16]:\n  late_optimizations += [((f'ior@{s}', a, 0), a)]", [1, 3, 3]),
    ],
)
def test_rules_are_found_however_they_were_pasted(text, lines):
    assert sorted(rule.at.line for rule in read_mesa_rules(TextFile("my.py", text))) == lines


def test_a_file_from_another_editor_reads_the_same(tmp_path):
    (path := tmp_path / "my.py").write_bytes("\ufeff\t# é\r\n\t(('iadd',\xa0a, 0), a),\r\n".encode())
    assert [(each.name, each.at.line, each.proved) for each in prove(path)] == [("iadd-2", 2, True)]


@pytest.mark.parametrize(
    ("rule", "freedoms"),
    [
        ("('umod(is_used_once)', 'a@32', 'b(is_pos_power_of_two)'), ('iand', a, ('iadd', b, -1)), 'options->x'", ""),
        ("('ushr', ('ishl(no_unsigned_wrap)', 'a@16', b), b), a", ""),
        ("('iadd(is_only_used_by_iadd)', 'is', 0), 'is'", ""),
        ("('inot', ('flt', 'a@32(is_a_number)', 'b(is_a_number)')), ('!fge', a, b)", ""),
        ("('fadd', 'a@32', -0.0), ('fcanonicalize', a)", "any_denormal"),
        (f"('fmax', 'a@32', a), a, 'nir_is_denorm_preserve{MODE}'", ""),
        ("('fmax(nsz)', 'a@32(is_a_number_not_negative)', 0.0), a", "any_denormal no_signed_zero"),
        ("('fmul(nsz,nnan)', 'a@32', 0.0), 0.0", "no_nan no_signed_zero"),
        ("('~fmul', 'a@32', 0.0), 0.0", "no_inf no_nan no_signed_zero"),
        ("('fadd(contract)', ('fmul', 'a@32', b), c), ('ffma(preserve_sz)', a, b, c)", "real_arithmetic"),
    ],
)
def test_a_rule_gets_the_freedoms_of_its_marks(rule, freedoms):
    result = proved(rule)
    assert (result.verdict, " ".join(result.freedoms)) == (Verdict.PROVED, freedoms)


@pytest.mark.parametrize(
    ("rule", "mended"),
    [
        ("('ubfe', a, 0, '#b'), ('iand', a, ('ushr', -1, ('ineg', b)))", "('ubfe', a, 0, '#b(is_5lsb_not_zero)')"),
        ("('fadd', 'a@32', 0.0), a", "('fadd(nsz)', 'a@32', 0.0)"),
        ("('feq', 'a@32', a), True", "('feq', 'a@32(is_a_number)', a)"),
        ("('ushr', a, 31), ('b2i', ('ilt', a, 0))", "('ushr', 'a@32', 31)"),
    ],
)
def test_a_refuted_rule_is_mended_in_mesas_words(rule, mended):
    result = proved(f"\n{rule}")
    assert (result.verdict, result.at.line) == (Verdict.REFUTED, 2)
    assert mended in result.suggestions


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("('iadd', 'a(is_pos_power_of_too)', 0), a", "`is_pos_power_of_too` is not known; did you mean `is_pos_p"),
        ("('bcsel@32(is_only_used_as_float_nsz)', a, 1.0, -0.0), ('b2f', a)", "stand for `is_only_used_as_float_nsz`"),
        ("('iadd', 'a(is_undef)', b), b", "no guard can stand for `is_undef`"),
        ("('iadd', a, 1), a, 'info->stage == MESA_SHADER_VERTEX'", "no guard can stand for `info->stage =="),
        ("('iadd', a, 0), a, 'false'", "never all true"),
        ("('iadd', a, 0), a, 7", "must be C, not 7"),
        ("('iaddd', a, 0), a", "did you mean `iadd`"),
        ("('iadd', a), a", "it takes 2"),
        ("('iadd', a, 0), b", "its pattern lacks: `b`"),
        ("('iadd', 'a@', 'b c'), a", "notation: 'b c'"),
        ("('flt', a, b), a", "no bit sizes"),
        ("('iadd', x, 0), x", "NameError"),
        ("[", "SyntaxError"),
    ],
)
def test_what_cannot_be_honoured_is_refused_at_its_line(rule, message):
    with pytest.raises((InputError, UnsupportedError), match=message) as raised:
        prove(TextFile("my.py", f"(('iadd', a, 0), a),\n{rule}"))
    assert (raised.value.file, raised.value.line) == ("my.py", 2)


def test_a_compile_uses_a_rule_only_if_it_is_proved(tmp_path):
    rule = "(('bit_count', ('bitfield_reverse', ('urol', a, b))), ('bit_count', {})),"
    (path := tmp_path / "my.py").write_text(rule.format("a").replace("('urol', a, b)", "a"))
    assert (
        "rev"
        not in compile_expression("bit_count(bitfield_reverse(x))", "gfx900", options=Options(rules=path)).assembly
    )
    path.write_text(rule.format("b"))
    assert egb("compile", "-e", "x", "--target", "gfx900", "--rules", path).exit_code == 1
    path.write_text("rules = []")
    assert "it has no rule" in refusal("prove", path)


def test_each_rule_of_a_loop_has_a_name(tmp_path):
    (path := tmp_path / "my.py").write_text("for k in 0, 1:\n  optimizations.append((('iadd', a, k), a))")
    found = [(each["name"], each["verdict"]) for each in json.loads(egb("prove", path, "--json").stdout)]
    assert found == [("iadd-2", "proved"), ("iadd-2.2", "refuted")]


@pytest.mark.parametrize(
    ("condition", "guard"),
    [
        ("!options->a && (options->b & (X | Y)) == X", "true"),
        (f"options->a && !nir_is_rounding_mode_rtz{MODE}", "(not rtz32)"),
        (f"options->a || nir_is_rounding_mode_rtz{MODE}", "true"),
        (f"!(options->a || nir_is_rounding_mode_rtz{MODE})", "(not rtz32)"),
        ("options->a && !true", "false"),
    ],
)
def test_a_condition_in_c_holds_where_some_driver_would_enable_it(condition, guard):
    assert enabling_guard(condition) == (guard, [])


def test_operand_types_are_mesas():
    pytest.importorskip("tinymesa")
    for name in nir_opcodes().keys() & mesa_opcodes().keys():
        opcode = mesa_opcodes()[name]
        theirs = [OperandType("f" if each.is_float else "i" if each.is_signed else "u") for each in opcode.inputs]
        assert [operand_type(name, at) for at in range(len(theirs))] == theirs, name
        assert handles_floats(name) == any(each.is_float for each in (*opcode.inputs, opcode.output)), name


@pytest.mark.parametrize(
    "name", [*MEDIUM_PRECISION, "imad24_ir3", "usadd_4x8_vc4", "ussub_4x8_vc4", "umul_unorm_4x8_vc4", *FLOATS_OF_8_BITS]
)
def test_an_expansion_folds_as_its_opcode_does(name):
    pytest.importorskip("tinymesa")
    opcode, random = mesa_opcodes()[name], np.random.default_rng(0)
    floats = random.integers(1, 64, (3, 999)) * 2.0 ** random.integers(-16, 9, (3, 999))
    if name in FLOATS_OF_8_BITS:
        floats[(floats >= 7.5 / 512) & (floats < 8 / 512)] = 1  # the folder gives 0 for what rounds up to a normal
        floats[:, :3] = 0, np.inf, np.nan
        floats = np.concatenate([floats, -floats], axis=1)
    values = floats.astype(np.float32).view(np.uint32).astype(np.uint64)
    if not opcode.inputs[0].is_float:
        values = random.integers(0, 1 << 32, values.shape, np.uint64)
    names = list("abc"[: len(opcode.inputs)])
    version = translate(MesaRule(Location("my.py"), "", [[name, *names], [name, *names]])).versions[0]
    (instance,) = instances(rule_at(version.text("r"), Location("my.py")), Meanings(shipped_meanings()))
    (ours,) = compile_lanes(flatten(instance.variables, [instance.left]))(*values[: len(names)])
    theirs = opcode.fold(32, [each[:, None] for each in values[: len(names)]])[:, 0].tolist()
    assert ours.tolist() == [0x7F if name in FLOATS_OF_8_BITS and each == 0xFF else each for each in theirs]
