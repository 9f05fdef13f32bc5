"""Each case is a program on registers, and all of its finished form that matters."""

import pytest

from tests.helpers.listings import finished_listing

WORK = "v22 = v_not_b32 v23\n"
LOAD = "v1 = buffer_load_dword s[0:3] v0 0\n"
STORE = "buffer_store_dword s[0:3] v0 off v1\n"
M0 = "m0 = s_mov_b32 s2\n"


def finished(text, target):
    return [line for line in finished_listing(text, target) if not line.startswith("s_delay")]


def added(text, target):
    lines = finished(text, target)
    return " ".join(line if line.startswith(("s_wait", "s_nop", "s_clause", "s_setprio")) else "." for line in lines)


def sample(result="v1", addresses="v4 v6", name="image_sample"):
    return f"{result} = {name} s[0:7] s[8:11] off {addresses} dmask=1 dim=1\n"


def export(dest, register="v1"):
    return f"exp {register} off off off dest={dest}\n"


def parameter(register):
    return f"{register} = lds_param_load m0\n"


FETCH = "v2 = image_load s[0:7] off off v[4:5] dmask=1 dim=1\n"
OVERWRITE = "v1 = v_mov_b32 0\n"


@pytest.mark.parametrize(
    ("target", "text", "expected"),
    [
        ("gfx900", export(12) + WORK + export(13, "v2") + OVERWRITE, ". . . s_waitcnt expcnt(1) ."),
        ("gfx900", export(12) + export(32, "v2") + OVERWRITE, ". . s_waitcnt expcnt(0) ."),
        ("gfx1030", export(20) + "exec = s_mov_b64 s[0:1]", ". s_waitcnt expcnt(0) ."),
        ("gfx1201", export(0) + LOAD.replace("v0 0", "v0 off"), ". s_wait_expcnt 0 ."),
        ("gfx1030", export(0) + "v2 = v_not_b32 v1", ". ."),
        ("gfx1030", sample() + sample(), "s_clause 1 . ."),
        ("gfx1030", sample() + LOAD, ". s_waitcnt vmcnt(0) ."),
        ("gfx1030", LOAD + sample(), ". s_waitcnt vmcnt(0) ."),
        ("gfx1150", sample() + sample(), ". s_waitcnt vmcnt(0) ."),
        ("gfx1201", sample() + FETCH + export(0), ". . s_wait_loadcnt 0 s_wait_samplecnt 0 ."),
        ("gfx1100", sample() + FETCH, ". ."),
        ("gfx1010", sample() + sample("v2"), ". ."),
        ("gfx1010", sample(addresses="v4 v5") + sample("v2", "v4 v5"), "s_clause 1 . ."),
        ("gfx1010", "v9 = v_writelane_b32 s0 0 v9\n" + sample(), ". s_nop 0 ."),
        ("gfx1030", "exec = s_mov_b64 -1@64\n" + sample(), ". ."),
        ("gfx1030", "exec = s_mov_b64 -1@64\n" + sample("v1", "v9 v8 v7 v6 v5 v4", "image_sample_d"), ". s_nop 0 ."),
        ("gfx900", M0 + "v2 = v_interp_p1_f32 v0 m0", ". s_nop 0 ."),
        ("gfx803", M0 + "v2 = v_interp_p1_f32 v0 m0", ". ."),
        ("gfx1100", STORE + parameter("v1"), ". s_waitcnt_depctr 0xffe3 ."),
        ("gfx1100", STORE + WORK + parameter("v1"), ". . ."),
        ("gfx1150", export(0) + export(1), "s_setprio 2 . . s_setprio 0 s_nop 0 s_nop 0"),
        (
            "gfx1150",
            export(20) + WORK,
            "s_setprio 2 . s_setprio 0 s_waitcnt_expcnt null, 0x0 s_nop 0 s_nop 0 s_setprio 2 .",
        ),
    ],
)
def test_what_is_added(target, text, expected):
    assert added(text, target) == expected


@pytest.mark.parametrize(
    ("before", "fields"),
    [
        (WORK, "wait_va_vdst:15 wait_vm_vsrc:1"),
        ("v2 = v_not_b32 v1\n" + WORK * 3, "wait_va_vdst:3 wait_vm_vsrc:1"),
        ("v2 = v_not_b32 v1\n v3 = v_rcp_f32 v3\n" + WORK, "wait_va_vdst:0 wait_vm_vsrc:1"),
        (OVERWRITE + STORE, "wait_va_vdst:15 wait_vm_vsrc:0"),
    ],
)
def test_a_parameter_load_waits_for_the_users_of_its_register(before, fields):
    assert finished(before + parameter("v1"), "gfx1201")[-1] == f"ds_param_load v1, attr0.x {fields}"


def test_an_interpolation_waits_for_its_parameter_by_a_field():
    uses = "".join(f"v5 = v_interp_p10_f32_inreg {each} v0 {each}\n" for each in ("v1", "v1", "v2"))
    lines = finished(parameter("v1") + parameter("v2") + uses, "gfx1100")
    assert [line.split()[-1] for line in lines[2:]] == ["wait_exp:1", "wait_exp:7", "wait_exp:0"]


def test_addresses_in_a_row_need_no_further_word():
    assert ["v[4:5]" in finished(sample(addresses=each), "gfx1030")[0] for each in ("v4 v5", "v5 v4")] == [True, False]
