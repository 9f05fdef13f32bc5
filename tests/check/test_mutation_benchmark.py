"""The benchmark leaves out only mutants that really are equivalent."""

import importlib
import re
import subprocess
import sys
from pathlib import Path

import pytest

from egraph_backend.asm.decode import decode
from egraph_backend.check.checker import CheckOptions
from egraph_backend.emulate.cfg import decode_cfg
from egraph_backend.machine.loading import load_machine
from tests.helpers.assembly import assemble
from tests.helpers.listing import CODE, SHADER


@pytest.fixture
def mutation(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    return importlib.import_module("mutant_checks")


def is_proved(mutation, text, old, new, target="gfx900"):
    machine = load_machine(target, 64)
    code, changed = assemble(text, target), assemble(text.replace(old, new), target)
    first = next(at for at in range(len(code)) if code[at] != changed[at])
    offset, instruction = [each for each in decode(changed, machine).items() if each[0] <= first][-1]
    return mutation.Equivalence(SHADER, decode_cfg(code, machine)).holds(offset, instruction)


@pytest.mark.parametrize(
    ("old", "new", "is_equivalent"),
    [
        ("v_and_b32 v3, 15, v3", "v_and_b32 v3, 15, v2", False),
        ("v_cmp_gt_u32", "v_cmp_gt_i32", True),
        ("v_lshrrev_b32", "v_ashrrev_i32", True),
        ("v_cmp_gt_u32", "v_cmp_ge_u32", False),
        ("v_add_u32_sdwa", "v_or_b32_sdwa", False),
        ("s_and_saveexec", "s_or_saveexec", False),
        ("s[8:11], 0 offen", "s[8:11], 0 offen offset:4", False),
    ],
)
def test_what_is_proved_equivalent(mutation, old, new, is_equivalent):
    assert is_proved(mutation, CODE, old, new) is is_equivalent


def test_a_mutant_is_either_caught_or_equivalent(mutation):
    code = assemble(CODE, "gfx900")
    proof = mutation.Equivalence(SHADER, decode_cfg(code, load_machine("gfx900", 64)))
    outcomes = list(mutation.Trial(SHADER, code, CheckOptions(effort=0.25)).outcomes(40))
    caught = [each for each, outcome in outcomes if outcome == "differs"]
    assert len(caught) >= 30
    assert [each.text for each in caught if proof.holds(each.offset, each.instruction)] == []


@pytest.mark.parametrize(("test", "is_equivalent"), [("v_cmp_le_f32", True), ("v_cmp_lt_f32", False)])
def test_float_comparisons_have_their_meanings(mutation, test, is_equivalent):
    text = "v_cmp_o_f32 vcc, v5, v5; v_cndmask_b32 v1, 0, v5, vcc; ds_write_b32 v0, v1"
    machine = load_machine("gfx900", 64)
    proof = mutation.Equivalence(SHADER, decode_cfg(assemble(text, "gfx900"), machine))
    assert proof.holds(0, decode(assemble(text.replace("v_cmp_o_f32", test), "gfx900"), machine)[0]) is is_equivalent


@pytest.mark.parametrize(("second", "is_equivalent"), [("s_cmp_lt_u32 s4, 5", True), ("s_cmp_lt_u32 s4, 11", False)])
def test_a_change_to_code_that_cannot_be_reached_is_equivalent(mutation, second, is_equivalent):
    text = f"s_cmp_gt_u32 s4, 9; s_cbranch_scc0 4; {second}; s_cbranch_scc0 2; ds_write_b32 v0, v0"
    machine = load_machine("gfx900", 64)
    offset, store = list(decode(assemble(text.replace("b32", "b16"), "gfx900"), machine).items())[4]
    proof = mutation.Equivalence(SHADER, decode_cfg(assemble(text, "gfx900"), machine))
    assert proof.holds(offset, store) is is_equivalent


@pytest.mark.parametrize(("guard", "expected"), [("s_and_b64", True), ("s_or_b64", False)])
def test_a_value_that_only_idle_lanes_get_is_of_no_account(mutation, guard, expected):
    text = "v_cmp_lt_u32 vcc, v5, v6; v_cndmask_b32 v1, 0, v5, vcc; v_mul_lo_u32 v1, v1, v7; v_mul_hi_u32 v1, v1, v8;"
    text += f"{guard} exec, exec, vcc; ds_write_b32 v0, v1"
    assert is_proved(mutation, text, "v1, 0, v5", "v1, 1, v5") is expected


@pytest.mark.parametrize(("inside", "expected"), [("s_mov_b32 s5, s6", True), ("s_lshl_b32 s5, s6, 1", False)])
def test_what_a_loop_restores_keeps_its_value(mutation, inside, expected):
    text = f"s_mov_b32 s5, -1; s_mov_b32 s6, s5; s_mov_b32 s5, 3; {inside}; s_sub_u32 s4, s4, 1; s_cbranch_scc0 -5;"
    text += "s_mov_b32 s7, s5; v_mov_b32 v1, s7; ds_write_b32 v0, v1"
    assert is_proved(mutation, text, "s_mov_b32 s7", "s_brev_b32 s7") is expected


def test_a_carry_to_null_leaves_exec_alone(mutation):
    text = "v_cmp_lt_u32 vcc, v5, v6; s_and_b64 exec, exec, vcc; v_add_co_u32 v2, null, v3, v4;"
    text += "v_cndmask_b32 v1, 0, v2, vcc; ds_write_b32 v0, v1"
    assert is_proved(mutation, text, "v1, 0, v2", "v1, 1, v2", "gfx1030")


@pytest.mark.parametrize(("limit", "expected"), [(32, True), (33, False)])
def test_a_mask_that_depends_only_on_the_lane_is_known_in_full(mutation, limit, expected):
    text = f"v_cmp_gt_u32 vcc, {limit}, v0; s_mov_b32 s5, vcc_hi; v_mov_b32 v1, s5; ds_write_b32 v0, v1"
    assert is_proved(mutation, text, "s5, vcc_hi", "s5, 0") is expected


@pytest.mark.parametrize(("number", "expected"), [(3, True), (4, False)])
def test_a_scalar_load_drops_the_low_bits_of_its_offset(mutation, number, expected):
    text = "s_lshl_b32 s6, s6, 3; s_or_b32 s6, s6, 1; s_buffer_load_dword s5, s[8:11], s6; v_mov_b32 v1, s5;"
    assert is_proved(mutation, f"{text} ds_write_b32 v0, v1", "s6, 1", f"s6, {number}") is expected


@pytest.mark.parametrize(("function", "expected"), [("v_exp_f32", True), ("v_log_f32", False)])
def test_what_a_half_decides_is_tried_for_every_value(mutation, function, expected):
    text = f"v_cvt_f32_f16 v1, v5; {function} v1, v1; v_add_f32_e64 v1, v1, 1.0; ds_write_b32 v0, v1"
    assert is_proved(mutation, text, "v1, v1, 1.0", "v1, |v1|, 1.0") is expected


@pytest.mark.parametrize(("lanes", "expected"), [(1, True), (2, False)])
def test_a_lane_that_is_discarded_is_of_no_account(mutation, lanes, expected):
    text = f"v_readlane_b32 s4, v5, 63; v_writelane_b32 v6, s4, 0; s_mov_b64 vcc, {lanes};"
    text += "v_cndmask_b32 v1, v6, v7, vcc; ds_write_b32 v0, v1"
    assert is_proved(mutation, text, "v5, 63", "v5, 62") is expected


@pytest.mark.parametrize(("read", "expected"), [(3, True), (2, False)])
def test_a_scalar_is_followed_through_the_lane_that_holds_it(mutation, read, expected):
    text = f"v_writelane_b32 v6, s4, 2; v_writelane_b32 v6, s5, 3; v_readlane_b32 s7, v6, {read}; v_mov_b32 v1, s7;"
    assert is_proved(mutation, f"{text} ds_write_b32 v0, v1", "v6, s4", "v6, s6") is expected


def test_the_benchmark_runs_in_several_processes():
    root = Path(__file__).parents[2]
    command = [
        sys.executable,
        root / "benchmarks/mutation.py",
        root / "examples/scale.nir",
        "--mutants",
        "4",
        "-j",
        "2",
    ]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    assert printed[0].startswith("agrees") and re.match(r"all +[1-4] of [1-4] caught", printed[-1])
