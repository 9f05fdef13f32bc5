"""What is new in GFX12: in the compiler, the emulator and the checkers."""

import re

import pytest

from egraph_backend import ShaderBuilder
from egraph_backend.asm.assemble import assemble as assemble_program
from egraph_backend.check.static.checks import static_findings
from egraph_backend.check.static.findings import Kind
from egraph_backend.check.static.hazards import check_hazards
from egraph_backend.check.static.waits import check_waits
from egraph_backend.codegen.finish.passes import finish
from egraph_backend.emulate.cfg import decode_cfg
from egraph_backend.launch.errors import Fault
from egraph_backend.launch.memory import UNDEFINED, GlobalMemory
from egraph_backend.machine.loading import load_machine
from egraph_backend.machine.locations import sgpr, vgpr
from tests.helpers.assembly import assemble, kinds_found, run
from tests.helpers.compiled import checked, code_for
from tests.helpers.listings import listing, program_of

TARGET = "gfx1201"
WORD = {"align_mul": 4, "align_offset": 0}
LOAD, USE = "buffer_load_b32 v0, off, s[0:3], null;", "; v_add_f32 v3, v0, v0"
LOW, HIGH = (f"buffer_load_d16{half}_b16 v0, off, s[0:3], null;" for half in ("", "_hi"))
READ = "v_add_nc_u32 v0, s5, v0;"
CARRY = "v_add_co_ci_u32 v0, vcc, 0, v0, vcc;"
EMPTY_BUFFER = {sgpr(0, 4): 0x30016FAC << 96, vgpr(2): 0}

WAITS = [
    (LOAD + "{}" + USE, "s_wait_loadcnt 0", "s_wait_storecnt_dscnt 0"),
    (LOAD + "buffer_load_b32 v1, off, s[0:3], null; {}" + USE, "s_wait_loadcnt_dscnt 0x100", "s_wait_loadcnt 2"),
    ("ds_load_b32 v0, v2; ds_store_b32 v2, v2; {}" + USE, "s_wait_loadcnt_dscnt 1", "s_wait_loadcnt_dscnt 2"),
    ("s_buffer_load_b96 s[4:6], s[0:3], 0; {}; s_not_b32 s8, s6", "s_wait_kmcnt 0", "s_wait_dscnt 0"),
    (LOAD + "{};" + LOAD, "s_wait_loadcnt 0", "s_nop 0"),
    (LOW + "{}", HIGH, LOW),
]


@pytest.mark.parametrize(("text", "enough", "too_weak"), WAITS)
def test_the_checker_and_the_emulator_need_the_right_counter(text, enough, too_weak):
    assert kinds_found(check_waits, text.format(enough), TARGET) == []
    assert kinds_found(check_waits, text.format(too_weak), TARGET) == [Kind.LOAD_IN_FLIGHT]
    run(text.format(enough), EMPTY_BUFFER, TARGET)
    with pytest.raises(Fault, match="may not have written"):
        run(text.format(too_weak), EMPTY_BUFFER, TARGET)


@pytest.mark.parametrize(
    ("text", "enough", "not_enough"),
    [
        (READ + "s_mov_b32 s4, 0; {}; s_not_b32 s0, s4", "s_wait_alu 0xfffe", "s_wait_alu 0xf1fd"),
        (READ + "s_mov_b32 s4, 0; {}; s_not_b32 s0, s4", "s_mov_b32 s9, 0;" * 10, "s_mov_b32 s9, 0;" * 9),
        (READ + "s_wait_alu 0; s_mov_b32 {0}, 0; v_mov_b32 v1, {0}", "s6", "s4"),
        (READ + "v_readfirstlane_b32 s5, v0; {};" + READ, "s_wait_alu 0xf1ff", "s_wait_alu 0xfffc"),
        (CARRY + "{};" + CARRY, "s_wait_alu 0xfffd", "s_wait_alu 0xf1fe"),
        ("again: s_mov_b32 s5, 0; {};" + READ + "s_cbranch_scc0 again", "s_wait_alu 0xfffe", ""),
    ],
)
def test_an_sgpr_that_valu_has_read_needs_a_wait_after_each_write(text, enough, not_enough):
    assert kinds_found(check_hazards, text.format(enough), TARGET) == []
    assert kinds_found(check_hazards, text.format(not_enough), TARGET) == [Kind.SGPR_REWRITTEN]


def test_aco_25_overlooks_a_rewritten_carry(shared):
    """It looks at an instruction's first result only. Mesa 26 and LLVM wait there."""
    old, new = (
        check_hazards((shared / f"sets/{name}/corpus/{TARGET}/armml__matmul_int8_t_int.aco.bin").read_bytes(), machine)
        for name in ("rdna", "mesa26")
        for machine in [load_machine(TARGET)]
    )
    assert {each.cause.split()[0] for each in old} == {"v_add_co_ci_u32", "v_sub_co_ci_u32"}
    assert new == []


def test_code_from_mesa_26_passes_until_a_wait_is_removed(shared):
    code = (shared / f"sets/mesa26/cases/launches/int64_arith/{TARGET}.aco.bin").read_bytes()
    machine, nop = load_machine(TARGET), assemble("s_nop 0", TARGET)[:4]
    assert check_waits(code, machine) + check_hazards(code, machine) == []
    first_of_each = {
        (each.name, each.instruction.fields.get("imm")): each.offset
        for each in reversed(list(decode_cfg(code, machine)))
        if each.name.startswith("s_wait")
    }
    assert len(first_of_each) > 3
    for offset in first_of_each.values():
        weakened = code[:offset] + nop + code[offset + 4 :]
        assert check_waits(weakened, machine) + check_hazards(weakened, machine)


@pytest.mark.parametrize(
    ("text", "added"),
    [
        ("v0 = v_not_b32 s5 \n s4 = s_mov_b32 1 \n v1 = v_not_b32 s4", ["s_wait_alu 0xfffe"]),
        ("v0 = v_not_b32 s5 \n s6 = s_mov_b32 1 \n v1 = v_not_b32 s6", []),
        ("v0 = v_not_b32 s5 \n s5 = v_readfirstlane_b32 v0 \n v1 = v_not_b32 s5", ["s_wait_alu 0xf1ff"]),
        ("exec = v_cmpx_eq_u32 0 v0 \n v1 = v_permlane64_b32 v2", ["v_mov_b32_e32 v2, v2"]),
        ("v1 = buffer_load_dword s[0:3] v0 off \n" * 2, ["s_wait_loadcnt 0"]),
        (
            "v1 = buffer_load_dword s[0:3] v0 off \n v2 = ds_read_b32 v0 \n v3 = v_xor_b32 v1 v2",
            ["s_wait_loadcnt_dscnt 0"],
        ),
    ],
)
def test_what_the_last_passes_add(text, added):
    machine = load_machine(TARGET)
    program = program_of(text, machine)
    finish(program, machine)
    code = assemble_program(program, machine).code
    assert check_waits(code, machine) + check_hazards(code, machine) == []
    assert [line for line in listing(program, machine) if line.startswith(("s_wait", "v_mov"))] == added


def test_a_permlane_may_not_follow_a_cmpx():
    text = "v_cmpx_eq_u32 0, v0; v_permlane64_b32 v1, v2"
    assert kinds_found(check_hazards, text, TARGET) == [Kind.CMPX_THEN_PERMLANE]


@pytest.mark.parametrize("text", ["s_barrier_wait -1", "s_barrier_signal -1; s_barrier_signal -1"])
def test_a_barrier_is_signalled_once_and_then_awaited(text):
    with pytest.raises(Fault, match="signalled"):
        run(text, {}, TARGET)


@pytest.mark.parametrize(
    ("name", "offset", "value"), [("u8", 1, 0x82), ("i8", 1, 0xFFFFFF82), ("u16", 2, 0x8483), ("i16", 3, 0xFFFF8483)]
)
def test_narrow_scalar_loads(name, offset, value):
    text = f"global_store_b32 v0, v1, s[0:1]; s_load_{name} s2, s[0:1], {offset}; s_wait_kmcnt 0"
    registers = {sgpr(0, 2): 0x10000, vgpr(0): 0, vgpr(1): 0x84838281}
    assert run(text, registers, TARGET, memory=GlobalMemory(lambda address: UNDEFINED)).values(sgpr(2)) == [value]


@pytest.mark.parametrize(
    ("removed", "kind"),
    [
        (r"(?<=buffer_load_b32)(.*) scope:SCOPE_DEV", Kind.NOT_COHERENT),
        (r"(?<=buffer_store_b32)(.*) scope:SCOPE_DEV", Kind.NOT_COHERENT),
        (r"()s_wait_storecnt.*", Kind.UNFINISHED_AT_FENCE),
    ],
)
def test_scopes_and_a_split_barrier(removed, kind):
    b = ShaderBuilder(TARGET, 256)
    at = b.alu("ishl", b.local_index(), 2)
    b.effect("store_ssbo", at, b.descriptor(0), at, access="coherent", wrmask="x", **WORD)
    b.barrier()
    b.store(1, at, b.load(0, b.alu("ixor", at, 512), access="coherent"))
    text = re.sub(r";.*", "", checked(b.shader()).assembly)
    assert re.search(r"s_wait_storecnt 0\s+s_barrier_signal -1\s+s_barrier_wait -1", text)
    weakened = assemble(re.sub(removed, r"\1", text), TARGET)
    assert {each.kind for each in static_findings(b.shader(), weakened)} == {kind}


def test_a_buffer_offset_has_23_bits():
    b = ShaderBuilder(TARGET, 64)
    at = b.alu("ishl", b.local_index(), 2)
    b.store(0, b.alu("iadd", at, 0x2340), at)
    assert f"null offen offset:{0x2340}" in checked(b.shader()).assembly


def test_halves_are_not_joined_by_a_float_instruction():
    """It would quiet what looks like a signalling NaN."""
    assert "v_pack_b32_f16" not in code_for("pack_32_2x16_split(a@16, b@16)", TARGET)
