import subprocess
import sys

import pytest

from egraph_backend.asm.encode import encode, text_of
from egraph_backend.lang.library import shipped_meanings
from egraph_backend.machine.chips import MAIN_TARGETS
from egraph_backend.machine.fitting import choose_encoding, fits
from egraph_backend.machine.loading import WhatIf, distinct_machines, imagine_machine, load_machine
from egraph_backend.machine.locations import Const
from egraph_backend.support.errors import InputError, UnsupportedError
from egraph_backend.support.files import DATA
from tests.helpers.instructions import instruction

GFX7_TO_11 = ("gfx704", "gfx803", "gfx900", "gfx1030", "gfx1100")


@pytest.mark.slow
def test_the_opcode_tables_are_what_llvm_gives(llvm_mc):
    subprocess.run([sys.executable, DATA / "scripts/derive_opcodes.py", "--check"], check=True, timeout=300)


def test_every_instruction_is_on_some_target():
    defined = {name for name, each in shipped_meanings().definitions.items() if each.kind == "instruction"}
    assert defined == {name for machine in distinct_machines() for name in machine.specs}


@pytest.mark.parametrize(
    ("name", "mnemonics"),
    [
        ("v_sub_co_u32", "v_sub_i32 v_sub_u32 v_sub_co_u32 v_sub_co_u32 v_sub_co_u32"),
        ("v_sub_co_u32.clamp", "- v_sub_u32 v_sub_co_u32 v_sub_co_u32 v_sub_co_u32"),
        ("v_sub_u32", "- - v_sub_u32 v_sub_nc_u32 v_sub_nc_u32"),
        ("v_mad_f32", "v_mad_f32 v_mad_f32 v_mad_f32 - -"),
        ("ds_read_u16_d16", "- - ds_read_u16_d16 ds_read_u16_d16 ds_load_u16_d16"),
    ],
)
def test_what_each_generation_calls_it(name, mnemonics):
    specs = [load_machine(target).specs.get(name) for target in GFX7_TO_11]
    assert " ".join(spec.mnemonic if spec else "-" for spec in specs) == mnemonics


def test_costs():
    specs = load_machine("gfx1030").specs
    names = "v_add_f32", "v_mul_u32_u24", "v_lshlrev_b64", "v_mul_lo_u32", "v_mad_u64_u32", "v_rcp_f32", "v_rcp_f64"
    assert [specs[name].cycles for name in names] == [1, 1, 2, 4, 4, 4, 16]
    assert [load_machine(target).specs["v_add_f32"].latency for target in GFX7_TO_11] == [4, 4, 4, 5, 5]


@pytest.mark.parametrize(
    ("target", "wave_size", "use", "waves"),
    [
        ("gfx900", 64, {"vgprs": 24}, 10),
        ("gfx900", 64, {"vgprs": 25}, 9),
        ("gfx900", 64, {"vgprs": 8, "sgprs": 78}, 10),
        ("gfx900", 64, {"vgprs": 8, "sgprs": 79}, 8),
        ("gfx900", 64, {"vgprs": 8, "lds_size": 0x8000, "workgroup_size": 256}, 2),
        ("gfx900", 64, {"vgprs": 8, "sgprs": 78, "scratch": True}, 8),
        ("gfx900", 64, {"vgprs": 8, "workgroup_size": 128}, 8),  # a CU holds 16 workgroups
        ("gfx900", 64, {"vgprs": 36, "workgroup_size": 1024}, 4),  # the registers would do for 7
        ("gfx900", 64, {"vgprs": 65, "workgroup_size": 1024}, 0),
        ("gfx1030", 64, {"vgprs": 32, "shared_vgprs": 16}, 12),
        ("gfx1030", 64, {"vgprs": 8, "lds_size": 40000, "workgroup_size": 256}, 3),  # in the LDS of two CUs
        ("gfx803", 64, {"vgprs": 0}, 8),
        ("gfx1030", 64, {"vgprs": 33, "sgprs": 106}, 12),
        ("gfx1030", 32, {"vgprs": 64}, 16),
        ("gfx1100", 64, {"vgprs": 49}, 12),
    ],
)
def test_occupancy(target, wave_size, use, waves):
    assert load_machine(target, wave_size).waves(**use) == waves


@pytest.mark.parametrize(
    ("target", "wave_size", "workgroup_size", "shared_vgprs", "limits"),
    [
        ("gfx704", 64, 1024, 0, (64, 104)),
        ("gfx803", 64, 256, 0, (256, 102)),
        ("gfx803", 64, 257, 0, (128, 102)),
        ("gfx900", 64, 513, 0, (84, 102)),
        ("gfx900", 64, 769, 0, (64, 102)),
        ("gfx1030", 64, 64, 16, (240, 106)),
        ("gfx1030", 64, 768, 0, (168, 106)),
        ("gfx1030", 64, 1024, 0, (128, 106)),
        ("gfx1030", 64, 1024, 16, (120, 106)),
        ("gfx1030", 32, 640, 0, (192, 106)),
        ("gfx1030", 32, 1024, 0, (128, 106)),
        ("gfx1100", 64, 1024, 0, (192, 106)),
        ("gfx1100", 32, 1000, 0, (192, 106)),
    ],
)
def test_the_register_limit_is_the_most_that_starts(target, wave_size, workgroup_size, shared_vgprs, limits):
    machine = load_machine(target, wave_size)
    assert machine.register_limits(workgroup_size, shared_vgprs) == limits
    assert machine.waves(*limits, 0, workgroup_size, shared_vgprs=shared_vgprs, scratch=True)


@pytest.mark.parametrize("target", MAIN_TARGETS)
def test_a_budget_is_the_most_that_keeps_the_waves(target):
    machine = load_machine(target)
    for waves in range(1, machine.most_waves + 1):
        vgprs, sgprs = machine.vgpr_budget(waves), machine.sgpr_budget(waves)
        assert machine.waves(vgprs, sgprs) >= waves
        assert vgprs == machine.vgprs or machine.waves(vgprs + 1) < waves
        assert sgprs == machine.sgprs or machine.waves(vgprs, sgprs + 1) < waves


@pytest.mark.parametrize(
    ("target", "counts", "packed"),
    [
        ("gfx803", {"vm": 3}, 0x0F73),
        ("gfx803", {"vm": 40}, 0x0F7F),
        ("gfx900", {"vm": 17, "lgkm": 0}, 0x4071),
        ("gfx1030", {"lgkm": 20}, 0xD47F),
        ("gfx1100", {"vm": 1, "lgkm": 2}, 0x0427),
    ],
)
def test_wait_counts(target, counts, packed):
    limits = load_machine(target).chip
    assert limits.pack_waitcnt(counts) == packed
    assert limits.pack_waitcnt(limits.unpack_waitcnt(packed)) == packed


@pytest.mark.parametrize(
    ("constant", "kind", "inline"),
    [
        (Const(64, 4), "b32", True),
        (Const(65, 4), "b32", False),
        (Const(0x3F800000, 4), "b32", True),
        (Const(0x3C00, 2), "f16", True),
        (Const(0x3C00, 2), "b16", False),
        (Const(0x3C003C00, 4), "pk_f16", True),
        (Const(0xFFFFFFFF, 8), "b64", False),
        (Const(2**64 - 1, 8), "mask", True),
    ],
)
def test_inline_constants(constant, kind, inline):
    assert load_machine("gfx900").is_inline(constant, kind) is inline


def test_one_over_two_pi_is_inline_from_gfx8():
    assert [load_machine(target).is_inline(Const(0x3E22F983, 4)) for target in MAIN_TARGETS[:2]] == [False, True]


@pytest.mark.parametrize(
    ("text", "changes", "before", "after"),
    [
        ("v0 = v_add_u32 v1 v2.b1/zero", WhatIf({"without_encodings": ["sdwa"]}), True, False),
        ("v0 = v_add3_u32 s0 s1 s2", WhatIf({"constant_bus": 3}), False, True),
    ],
)
def test_a_changed_limit(text, changes, before, after):
    machines = load_machine("gfx900"), imagine_machine("gfx900", 64, changes)
    assert [bool(fits(instruction(text, machine), machine)) for machine in machines] == [before, after]


def test_a_removed_instruction_is_no_spelling_either():
    machine = imagine_machine("gfx1030", 64, WhatIf(without=("v_fmac_*",)))
    assert "v_fmac_f32" not in machine.specs
    assert choose_encoding(instruction("v0 = v_fma_f32 v1 v2 v0", machine), machine).spec.name == "v_fma_f32"


def test_an_added_instruction_fits_and_prints_but_has_no_bytes():
    text = "instruction v_and3_b32(a: b32, b: b32, c: b32) -> b32\n is valu\n = a & b & c"
    changes = WhatIf(added={"v_and3_b32": "v_or3_b32"}, library=shipped_meanings().with_text(text, "mine.defs"))
    machine = imagine_machine("gfx900", 64, changes)
    chosen = choose_encoding(instruction("v0 = v_and3_b32 v1 s2 v3", machine), machine)
    assert text_of(chosen, machine) == "v_and3_b32 v0, v1, s2, v3"
    with pytest.raises(UnsupportedError, match="v_and3_b32"):
        encode(chosen, machine)


@pytest.mark.parametrize(
    ("target", "wave_size", "changes", "message"),
    [
        ("gfx1300", 64, WhatIf(), "not a supported target"),
        ("gfx900", 32, WhatIf(), "no wave size 32"),
        ("gfx900", 64, WhatIf({"bus": 2}), "no setting `bus`"),
        ("gfx900", 64, WhatIf(added={"v_new": "v_or3_b32"}), "`v_new` has no definition"),
        ("gfx900", 64, WhatIf(added={"v_xor3_b32": "v_old"}), "no instruction `v_old`"),
    ],
)
def test_bad_machines_are_refused(target, wave_size, changes, message):
    with pytest.raises(InputError, match=message):
        imagine_machine(target, wave_size, changes)
