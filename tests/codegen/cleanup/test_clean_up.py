"""Each case is a program, then `=>` and what it becomes. With no `=>`, it must stay as it is."""

import pytest

from egraph_backend.codegen.cleanup.passes import clean_up
from egraph_backend.machine.loading import load_machine
from tests.helpers.listings import listing, program_of

STORE = "ds_write_b32 v0 v1"
ADD = "v1 = v_xor_b32 v1 v2\n"


def check(case, target="gfx1030"):
    machine = load_machine(target, 64)
    given, _, expected = case.partition("=>")
    program = program_of(given, machine)
    clean_up(program, machine)
    assert listing(program, machine) == listing(program_of(expected or given, machine), machine)


def test_an_if_at_the_end_saves_nothing():
    check(f"""
        vcc = v_cmp_lt_u32 v0 v1
        s[0:1] = s_and_saveexec_b64 vcc
        s_cbranch_execz -> merge
        {STORE}
        merge:
        exec = s_mov_b64 s[0:1]
        =>
        exec = v_cmpx_lt_u32 v0 v1
        s_cbranch_execz -> merge
        {STORE}
        merge:
    """)


def test_a_second_if_reuses_the_save():
    check(
        f"""
        s[0:1] = s_and_saveexec_b64 s[2:3]
        {STORE}
        exec = s_mov_b64 s[0:1]
        vcc = v_cmp_lt_u32 v0 v1
        s[0:1] = s_and_saveexec_b64 vcc
        {STORE}
        exec = s_mov_b64 s[0:1]
        {STORE}
        =>
        s[0:1] = s_and_saveexec_b64 s[2:3]
        {STORE}
        exec = s_mov_b64 s[0:1]
        vcc = v_cmpx_lt_u32 v0 v1
        {STORE}
        exec = s_mov_b64 s[0:1]
        {STORE}
        """,
        "gfx900",
    )


def test_a_restore_that_is_only_narrowed_again():
    check(f"""
        exec = s_mov_b64 s[0:1]
        exec = s_andn2_b64 exec s[2:3]
        {STORE}
        =>
        exec = s_andn2_b64 s[0:1] s[2:3]
        {STORE}
    """)


def test_a_constant_mask_needs_no_register_and_no_skip():
    check(f"""
        exec = s_mov_b64 -1@64
        s0 = s_mov_b32 0xffff
        s1 = s_mov_b32 0
        exec = s_mov_b64 s[0:1]
        s_cbranch_execz -> merge
        {STORE}
        merge:
        =>
        exec = s_mov_b64 0xffff@64
        {STORE}
    """)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("s_cbranch_scc0 -> join \n s1 = v_readfirstlane_b32 v0 \n join:", ""),
        ("top:", "s1 = v_readfirstlane_b32 v0 \n s_cbranch_scc0 -> top"),
    ],
)
def test_a_mask_that_is_constant_on_one_path_only(before, after):
    check(f"s[0:1] = s_mov_b64 1@64 \n {before} \n exec = s_mov_b64 s[0:1] \n {STORE} \n {after}")


def test_a_mask_is_computed_into_exec_unless_it_is_needed_again():
    narrowing = f"s[0:1] = s_nor_b64 s[0:1] vcc \n {ADD} exec = s_mov_b64 s[0:1] \n {STORE}"
    check(f"{narrowing} => {ADD} exec = s_nor_b64 s[0:1] vcc \n {STORE}")
    check(f"{narrowing} \n v1 = v_mov_b32 s1")


def test_a_save_and_a_narrowing_are_one():
    check(f"""
        s[0:1] = s_mov_b64 exec
        exec = s_and_b64 exec s[2:3]
        {STORE}
        exec = s_mov_b64 s[0:1]
        {STORE}
        =>
        s[0:1] = s_and_saveexec_b64 s[2:3]
        {STORE}
        exec = s_mov_b64 s[0:1]
        {STORE}
    """)


@pytest.mark.parametrize(
    ("between", "after"),
    [
        ("v0 = v_mov_b32 7", ""),  # the compared value is gone
        ("v1 = v_cndmask_b32 0 1 vcc", ""),
        ("", "v1 = v_cndmask_b32 0 1 vcc"),  # v_cmpx would not write the mask
        ("s_round_mode imm=3", ""),
    ],
)
def test_a_comparison_that_must_stay(between, after):
    check(f"""
        vcc = v_cmp_lt_u32 v0 v1
        {between}
        exec = s_and_b64 exec vcc
        {after}
        {STORE}
    """)


def test_a_dead_counter_goes_but_m0_stays():
    check(
        f"""
        m0 = s_mov_b32 -1
        s5 = s_mov_b32 0
        top:
        s5 = s_add_u32 s5 1
        {STORE}
        s4 = s_sub_u32 s4 1
        s_cbranch_scc0 -> top
        =>
        m0 = s_mov_b32 -1
        top:
        {STORE}
        s4 = s_sub_u32 s4 1
        s_cbranch_scc0 -> top
        """,
        "gfx803",
    )


@pytest.mark.parametrize(("test", "branch"), [("s_cmp_lg_u32", "scc0"), ("s_cmp_eq_u32", "scc1")])
def test_scc_says_already_whether_a_result_is_zero(test, branch):
    check(f"""
        s0 = s_and_b32 s0 s1
        {test} s0 0
        s_cbranch_scc0 -> end
        {STORE}
        end:
        =>
        s0 = s_and_b32 s0 s1
        s_cbranch_{branch} -> end
        {STORE}
        end:
    """)


@pytest.mark.parametrize("writer", ["s0 = s_add_u32 s0 s1", "s0 = s_mul_i32 s0 s1", "s[0:1] = s_not_b64 s[0:1]"])
def test_scc_says_something_else(writer):
    check(f"""
        {writer}
        s_cmp_lg_u32 s0 0
        s_cbranch_scc0 -> end
        {STORE}
        end:
    """)


UNIFORM_COMPARISON = f"""
    s[2:3] = v_cmp_lt_f32 s0 v0
    s[2:3] = s_and_b64 s[2:3] exec
    s_cbranch_scc0 -> end
    {STORE}
    end:
"""


def test_a_branch_on_vcc():
    check(f"""{UNIFORM_COMPARISON}
        =>
        vcc = v_cmp_lt_f32 s0 v0
        s_cbranch_vccz vcc -> end
        {STORE}
        end:
    """)


def test_no_branch_on_vcc_on_gfx7_or_when_vcc_is_taken():
    check(UNIFORM_COMPARISON, "gfx704")
    check(f"{UNIFORM_COMPARISON} v1 = v_cndmask_b32 0 1 vcc")


def test_a_comparison_in_two_passes_is_not_made_to_overwrite_its_operand():
    check(UNIFORM_COMPARISON.replace("v_cmp_lt_f32 s0", "v_cmp_lt_f32 s106"))


def skip_over(code, after=""):
    return f"""
        s[0:1] = s_and_saveexec_b64 s[2:3]
        s_cbranch_execz -> merge
        {code}
        merge:
        exec = s_mov_b64 s[0:1]
        {after}
        {STORE}
    """


@pytest.mark.parametrize(
    ("code", "after"),
    [
        (ADD * 16, ""),
        ("s4 = v_readfirstlane_b32 v0 \n v1 = v_mov_b32 s4", ""),
        (f"s[4:5] = s_and_saveexec_b64 s[6:7] \n {ADD} exec = s_mov_b64 s[4:5] \n {ADD}", ""),
        ("s[4:5] = s_and_b64 s[4:5] exec \n s[6:7] = s_or_b64 s[6:7] s[4:5]", "v1 = v_cndmask_b32 0 1 s[6:7]"),
    ],
)
def test_a_skip_that_is_dropped(code, after):
    given = skip_over(code, after)
    check(f"{given} => {given.replace('s_cbranch_execz -> merge', '')}")


@pytest.mark.parametrize(
    ("code", "after"),
    [
        (ADD * 17, ""),
        (STORE, ""),
        ("s4 = s_load_dword s[6:7] off", "v1 = v_mov_b32 s4"),
        ("s_barrier", ""),
        ("v1 = v_writelane_b32 s4 3 v1", ""),
        ("s4 = v_readfirstlane_b32 v0", "v1 = v_mov_b32 s4"),
        ("s4 = s_mov_b32 1", "v1 = v_mov_b32 s4"),
        (f"exec = s_mov_b64 -1@64 \n {ADD}", ""),
        (f"top: \n {ADD} vcc = v_cmp_lt_u32 v0 v1 \n s_cbranch_vccz vcc -> top", ""),
    ],
)
def test_a_skip_that_stays(code, after):
    check(skip_over(code, after))


def test_an_inner_skip_does_for_the_outer():
    inner = f"exec = s_and_b64 exec s[4:5] \n s_cbranch_execz -> merge \n {STORE}"
    check(f"{skip_over(inner)} => {skip_over(inner).replace('s_cbranch_execz -> merge', '', 1)}")


def test_scalar_moves_under_a_branch_become_selects():
    check("""
        s_cmp_lt_u32 s0 s1
        s_cbranch_scc1 -> merge
        s2 = s_mov_b32 7
        merge:
        v0 = v_mov_b32 s2
        =>
        s_cmp_lt_u32 s0 s1
        s2 = s_cselect_b32 s2 7
        v0 = v_mov_b32 s2
    """)


def test_a_break_at_the_end_closes_the_loop():
    check(f"""
        top:
        {STORE}
        s0 = s_sub_u32 s0 1
        s_cbranch_scc0 -> stay
        s_branch -> exit
        stay:
        s_branch -> top
        exit:
        =>
        top:
        {STORE}
        s0 = s_sub_u32 s0 1
        s_cbranch_scc0 -> top
    """)


def test_a_divergent_break_moves_below_a_short_latch():
    check(f"""
        top:
        {STORE}
        exec = s_andn2_b64 exec s[0:1]
        s_cbranch_execz -> exit
        {ADD}
        s_branch -> top
        exit:
        =>
        top:
        {STORE}
        exec = s_andn2_b64 exec s[0:1]
        {ADD}
        s_cbranch_execnz -> top
    """)


def test_a_loop_that_tests_first_is_rotated():
    check(f"""
        s0 = s_mov_b32 s1
        top:
        s0 = s_sub_u32 s0 1
        s_cbranch_scc1 -> exit
        {STORE}
        s_branch -> top
        exit:
        =>
        s0 = s_mov_b32 s1
        s_branch -> test
        body:
        {STORE}
        test:
        s0 = s_sub_u32 s0 1
        s_cbranch_scc0 -> body
    """)


def test_a_loop_is_not_rotated_if_that_would_give_it_two_back_edges():
    check(f"""
        {ADD}
        top:
        s_cbranch_vccz vcc -> latch
        s0 = s_sub_u32 s0 1
        s_cbranch_scc1 -> exit
        {STORE}
        latch:
        {STORE}
        s_branch -> top
        exit:
    """)


def test_the_code_before_a_break_leaves_the_loop():
    check(f"""
        top:
        s0 = s_sub_u32 s0 1
        s_cbranch_scc0 -> stay
        {ADD}
        s_branch -> exit
        stay:
        {STORE}
        s_branch -> top
        exit:
        {STORE}
        =>
        top:
        s0 = s_sub_u32 s0 1
        s_cbranch_scc1 -> exit
        {STORE}
        s_branch -> top
        exit:
        {ADD}
        {STORE}
    """)
