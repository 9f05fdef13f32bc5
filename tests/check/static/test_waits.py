"""In each sequence, `{}` stands for a wait that is needed. The checker must object to anything weaker."""

import json

import pytest

from egraph_backend.check.static.findings import Kind
from egraph_backend.check.static.waits import check_waits
from egraph_backend.emulate.cfg import decode_cfg
from egraph_backend.machine.chips import MAIN_TARGETS
from egraph_backend.machine.loading import load_machine
from tests.helpers.assembly import assemble, kinds_found

LOAD, OTHER_LOAD = "buffer_load_dword v0, off, s[0:3], 0;", "buffer_load_dword v1, off, s[0:3], 0;"
STORE, USE = "buffer_store_dword v2, off, s[0:3], 0;", "; v_add_f32 v3, v0, v0;"
SCALAR_LOAD = "s_load_dword s8, s[0:1], 0;"
IF = "s_and_saveexec_b64 s[4:5], vcc; s_cbranch_execz else;"
ELSE = "else: s_andn2_b64 exec, s[4:5], exec; s_cbranch_execz end;"
END = "end: s_mov_b64 exec, s[4:5];"
BREAK_LOOP = """
    s_mov_b64 s[6:7], exec; s_mov_b64 s[8:9], exec
    again: v_mov_b32 v0, 0; s_and_saveexec_b64 s[4:5], vcc; s_cbranch_execz stay
    buffer_load_dword v0, off, s[0:3], 0; s_andn2_b64 s[8:9], s[8:9], exec; s_cbranch_scc0 out
    stay: s_mov_b64 exec, s[8:9]; s_branch again
    out: s_mov_b64 exec, s[6:7];
"""


@pytest.mark.parametrize(
    ("target", "text", "enough", "too_weak"),
    [
        ("gfx704", LOAD + "{}" + USE, "vmcnt(0)", "lgkmcnt(0)"),
        ("gfx900", LOAD + "{}; v_mov_b32 v0, 0", "vmcnt(0)", "vmcnt(16)"),
        ("gfx1100", LOAD + OTHER_LOAD + "{}" + USE, "vmcnt(1)", "vmcnt(2)"),
        ("gfx900", LOAD + STORE + "{}" + USE, "vmcnt(1)", "vmcnt(2)"),
        ("gfx1030", LOAD + STORE + "{}" + USE, "vmcnt(0)", "vmcnt(1)"),
        ("gfx803", LOAD + OTHER_LOAD * 20 + "{}" + USE, "vmcnt(14)", "vmcnt(15)"),
        ("gfx1030", LOAD + "{}; ds_read_b32 v0, v1", "vmcnt(0)", "lgkmcnt(0)"),
        ("gfx1030", "ds_read_b32 v0, v2; ds_write_b32 v2, v2; {}" + USE, "lgkmcnt(1)", "lgkmcnt(2)"),
        ("gfx1030", "ds_read_b32 v0, v2;" + SCALAR_LOAD + "{}" + USE, "lgkmcnt(0)", "lgkmcnt(1)"),
        ("gfx1030", SCALAR_LOAD + "s_load_dword s9, s[0:1], 0; {}; s_mov_b32 s7, s8", "lgkmcnt(0)", "lgkmcnt(1)"),
        ("gfx1030", SCALAR_LOAD + "{};" + SCALAR_LOAD, "lgkmcnt(0)", "vmcnt(0)"),
        ("gfx803", "flat_load_dword v0, v[4:5]; {}" + USE, "vmcnt(0) lgkmcnt(0)", "vmcnt(0)"),
        # The path with the fewest later loads decides.
        ("gfx900", LOAD + "s_cbranch_scc0 on;" + OTHER_LOAD + "on: {}" + USE, "vmcnt(0)", "vmcnt(1)"),
        ("gfx900", "again: {}" + USE + LOAD + OTHER_LOAD + "s_cbranch_scc0 again", "vmcnt(1)", "vmcnt(2)"),
        # Both sides of a divergent branch wait, so what follows need not.
        ("gfx900", LOAD + IF + "s_waitcnt 0;" + ELSE + "{};" + END + USE, "vmcnt(0)", "vmcnt(1)"),
        # Before GFX11, the other side may use the register, and so may the lanes that stay in a loop.
        ("gfx1030", IF + LOAD + ELSE + "v_mov_b32 v0, 0;" + END + "{}" + USE, "vmcnt(0)", "vmcnt(1)"),
        ("gfx1100", IF + LOAD + ELSE + "{}; v_mov_b32 v0, 0;" + END, "vmcnt(0)", "vmcnt(1)"),
        ("gfx1030", BREAK_LOOP + "{}" + USE, "vmcnt(0)", "vmcnt(1)"),
        (
            "gfx900",
            IF + "s_and_saveexec_b64 s[6:7], vcc;" + LOAD + "s_mov_b64 exec, s[6:7];" + ELSE + USE + END + "{}" + USE,
            "vmcnt(0)",
            "vmcnt(1)",
        ),
        ("gfx900", IF + LOAD + ELSE + "s_or_saveexec_b64 s[6:7], -1; {}" + USE + END, "vmcnt(0)", "vmcnt(1)"),
    ],
)
def test_a_load_needs_its_wait(target, text, enough, too_weak):
    assert kinds_found(check_waits, text.format(f"s_waitcnt {enough}"), target) == []
    assert kinds_found(check_waits, text.format(f"s_waitcnt {too_weak}"), target) == [Kind.LOAD_IN_FLIGHT]


def test_loads_of_one_kind_may_overwrite_each_other():
    assert kinds_found(check_waits, LOAD + LOAD + "s_waitcnt vmcnt(0)" + USE, "gfx1100") == []


@pytest.mark.parametrize(
    ("text", "wait", "kind"),
    [
        ("ds_store_b32 v0, v1; {}; s_barrier", "s_waitcnt lgkmcnt(0)", Kind.LDS_AT_BARRIER),
        ("ds_load_b32 v0, v1; {}; s_barrier", "s_waitcnt lgkmcnt(0)", Kind.LDS_AT_BARRIER),
        (
            "scratch_store_b32 off, v0, off; {}; s_nop 0; s_sendmsg sendmsg(MSG_DEALLOC_VGPRS)",
            "s_waitcnt_vscnt null, 0",
            Kind.STORE_AT_DEALLOCATION,
        ),
    ],
)
def test_a_wait_that_no_register_calls_for(text, wait, kind):
    assert kinds_found(check_waits, text.format(wait), "gfx1100") == []
    assert kinds_found(check_waits, text.format("s_waitcnt vmcnt(0)"), "gfx1100") == [kind]


def test_a_finding_says_where_and_why():
    (finding,) = check_waits(assemble(LOAD + OTHER_LOAD + USE, "gfx900"), load_machine("gfx900", 64))
    assert str(finding) == (
        "offset 0x10: load in flight: v_add_f32 touches v0, the result of buffer_load_dword at 0x0; it needs vmcnt(1)"
    )


@pytest.mark.parametrize("target", MAIN_TARGETS)
@pytest.mark.parametrize("name", ["early_return", "lds_reduce_scan", "loop_exit_uniform"])
def test_code_from_aco_passes_until_a_wait_is_removed(shared, name, target):
    case = shared / "cases/launches" / name
    machine = load_machine(target, json.loads((case / f"{target}.json").read_text())["wave_size"])
    code, nop = (case / f"{target}.aco.bin").read_bytes(), assemble("s_nop 0", target)[:4]
    assert check_waits(code, machine) == []
    for offset in [each.offset for each in decode_cfg(code, machine) if each.name == "s_waitcnt"][:2]:
        assert check_waits(code[:offset] + nop + code[offset + 4 :], machine)
