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


SAMPLE = "image_sample v0, v[4:5], s[0:7], s[8:11] dmask:1 dim:2D;"
GFX12_SAMPLE = SAMPLE.replace("v[4:5]", "[v4, v5]")
PARAMETERS = "lds_param_load v0, attr0.x; lds_param_load v1, attr0.y;"
WATERFALL = f"""
    s_mov_b64 s[12:13], exec; s_mov_b64 s[14:15], exec
    again: v_readfirstlane_b32 s9, v9; v_cmpx_eq_u32 s9, v9; s_cbranch_execz next; {OTHER_LOAD}
    next: s_andn2_wrexec_b64 s[14:15], s[14:15]; s_cbranch_scc1 again; s_mov_b64 exec, s[12:13];
"""


@pytest.mark.parametrize(
    ("target", "text", "enough", "too_weak"),
    [
        ("gfx1030", SAMPLE + "s_waitcnt {};" + LOAD, "vmcnt(0)", "vmcnt(1)"),
        ("gfx1030", SAMPLE + OTHER_LOAD + "s_waitcnt {}" + USE, "vmcnt(1)", "vmcnt(2)"),
        ("gfx1201", GFX12_SAMPLE + "{}" + USE, "s_wait_samplecnt 0", "s_wait_loadcnt 0"),
        ("gfx1100", PARAMETERS + "v_interp_p10_f32 v2, v0, v3, v0 {}", "wait_exp:1", "wait_exp:2"),
        ("gfx1100", PARAMETERS + "s_waitcnt {}" + USE, "expcnt(1)", "lgkmcnt(0)"),
        # A wave with an active lane cannot skip both sides of a branch, nor every trip of a waterfall loop.
        ("gfx900", SCALAR_LOAD + IF + "s_waitcnt 0;" + ELSE + "{};" + END + "s_not_b32 s9, s8", "s_waitcnt 0", ""),
        ("gfx1030", LOAD + WATERFALL + "s_waitcnt {}" + USE, "vmcnt(1)", "vmcnt(2)"),
        # One without can.
        (
            "gfx900",
            f"s_mov_b64 exec, vcc; {SCALAR_LOAD} {IF} s_waitcnt 0; {ELSE} s_waitcnt 0; {END} {{}}; s_not_b32 s9, s8",
            "s_waitcnt 0",
            "",
        ),
    ],
)
def test_samples_parameters_and_paths_that_no_wave_takes(target, text, enough, too_weak):
    assert kinds_found(check_waits, text.format(enough), target) == []
    assert kinds_found(check_waits, text.format(too_weak), target) == [Kind.LOAD_IN_FLIGHT]


@pytest.mark.parametrize(
    ("later", "writer", "count"),
    [("", "v_mov_b32 v0, 0", 0), ("", "s_mov_b64 exec, -1", 0), ("pos1", LOAD, 1), ("param0", "v_mov_b32 v0, 0", 0)],
)
def test_an_export_holds_its_registers_and_exec(later, writer, count):
    text = (
        "exp pos0 v0, v0, v0, v0;" + f"exp {later} v1, off, off, off;" * bool(later) + "s_waitcnt expcnt({});" + writer
    )
    assert kinds_found(check_waits, text.format(count), "gfx900") == []
    assert kinds_found(check_waits, text.format(count + 1), "gfx900") == [Kind.EXPORT_IN_FLIGHT]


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


@pytest.mark.parametrize("target", MAIN_TARGETS)
@pytest.mark.parametrize("stage", ["vs", "fs"])
def test_graphics_code_from_aco_passes_until_a_wait_is_removed(shared, stage, target):
    machine, nop = load_machine(target), assemble("s_nop 0", target)[:4]
    code = (shared / f"sets/graphics/corpus/{target}/bgfx__bokeh.{stage}.aco.bin").read_bytes()
    assert check_waits(code, machine) == []
    # A wait for stores is the memory-order checker's business.
    waits = [each for each in decode_cfg(code, machine) if set(each.awaits) - {"vscnt", "storecnt"}]
    for each in waits:
        if each.name.startswith("s_wait"):
            assert check_waits(code[: each.offset] + nop + code[each.following :], machine), str(each)
    assert waits
