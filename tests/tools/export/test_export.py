import pytest

from tests.helpers.commands import egb, refusal

MODE = "(info->float_controls_execution_mode, 32)"


@pytest.fixture
def exported(tmp_path):
    def export(rule):
        (path := tmp_path / "my.rules").write_text(f"rule r: {rule}")
        done = egb("export", path)
        assert done.exit_code == 0, done.output
        return [line.strip() for line in done.stdout.splitlines()[1:-1]], done.stdout

    return export


@pytest.mark.parametrize(
    ("rule", "tuples"),
    [
        ("iadd(inot(a), 1) => ineg(a)", ["(('iadd', ('inot', a), 1), ('ineg', a)),"]),
        ("ixor(x1@32, -1) => inot(x1)", ["(('ixor', 'a@32', -1), ('inot', a)),"]),
        ("ineg(b2i(c)) => bcsel(c, -1, 0)", ["(('ineg', ('b2i', 'c@1')), ('bcsel', c, -1, 0)),"]),
        (
            "umod(a, #k) => iand(a, k - 1) if is_power_of_two(k)",
            ["(('umod', a, '#k(is_pos_power_of_two)'), ('iand', a, ('isub', 'k', 1))),"],
        ),
        (
            "ushr(a, bits(a) - 1) => b2i(ilt(a, 0)) if bits(a) > 16",
            [
                "(('ushr', 'a@32', 31), ('b2i32', ('ilt', a, 0))),",
                "(('ushr', 'a@64', 63), ('b2i64', ('ilt', a, 0))),",
            ],
        ),
        ("fmul(a, 0.0) => 0.0 assuming no_nan, no_signed_zero", ["(('fmul(nsz,nnan)', a, 0.0), 0.0),"]),
        (
            "fmax(a@32, 0.0) => a if flt(0.0, a) and not flush32",
            [f"(('fmax', 'a@32(is_a_number_gt_zero)', 0.0), a, 'nir_is_denorm_preserve{MODE}'),"],
        ),
        (
            "fmul(a@32, 1.0) => a assuming any_denormal",
            [f"(('fmul', 'a@32', 1.0), a, '!nir_is_denorm_flush_to_zero{MODE}'),"],
        ),
        (
            "fadd(fmul(a@32, b), a) => fmul(a, fadd(b, 1.0)) assuming real_arithmetic",
            ["(('~fadd', ('fmul', 'a@32', b), a), ('fmul', a, ('fadd', b, 1.0))),"],
        ),
    ],
)
def test_what_is_printed_reads_back_and_proves(exported, tmp_path, rule, tuples):
    lines, text = exported(rule)
    assert lines == ["# r", *tuples]
    (path := tmp_path / "back.py").write_text(text)
    assert egb("prove", path).exit_code == 0


def test_a_narrower_condition_is_pointed_out(exported):
    (note, rule), _ = exported("iand(a@32, 0xffff) => a if a < 0x10000")
    assert "a(is_upper_half_zero) asks more" in note
    assert "'#a@32(is_upper_half_zero)'" in rule


@pytest.mark.parametrize(
    ("rule", "reason"),
    [
        ("umin(a@32, b) => v_min_u32(a, b)", "machine code (`v_min_u32`)"),
        ("umin(a@32, b) => a if a <= b", "several variables"),
        ("umin(a@32, 1000) => a if a < 1000", "no condition like the guard on `a`"),
        ("iadd(a@32, 0) => a if uniform(a)", "`uniform(a)`"),
        ("iadd(a@32, 0) => a if gfx >= 9", "depends on the chip"),
        ("iadd_2x16(a, 0) => a", "not one of Mesa's opcodes"),
    ],
)
def test_a_rule_without_a_form_says_why(exported, rule, reason):
    ((line,), _) = exported(rule)
    assert line.startswith("# r has no Mesa form")
    assert reason in line


def test_a_refuted_rule_is_not_exported(tmp_path):
    (path := tmp_path / "my.rules").write_text("rule r: iadd(a, 1) => a")
    done = egb("export", path)
    assert (done.exit_code, "iadd" in done.stdout, "refuted" in done.stderr) == (1, False, True)
    path.write_text("# nothing")
    assert "no rule to export" in refusal("export", path)
