"""The benchmark leaves out only mutants that really are equivalent."""

import importlib
from pathlib import Path

import pytest

from egraph_backend.asm.decode import decode
from egraph_backend.check.checker import CheckOptions
from egraph_backend.emulate.cfg import decode_cfg
from egraph_backend.machine.loading import load_machine
from egraph_backend.nir.builder import ShaderBuilder
from tests.helpers.assembly import assemble

# out[i] = in[i] >> 4 & 15, plus i in the first 20 lanes.
CODE = """
    s_mov_b32 s3, 0xffff8000
    s_load_dwordx8 s[8:15], s[2:3], 0
    v_lshlrev_b32 v1, 2, v0
    s_waitcnt lgkmcnt(0)
    buffer_load_dword v2, v1, s[8:11], 0 offen
    s_waitcnt vmcnt(0)
    v_lshrrev_b32 v3, 4, v2
    v_and_b32 v3, 15, v3
    v_cmp_gt_u32 vcc, 20, v0
    s_and_saveexec_b64 s[4:5], vcc
    v_add_u32 v3, v3, v0
    s_mov_b64 exec, s[4:5]
    buffer_store_dword v3, v1, s[12:15], 0 offen
"""


@pytest.fixture
def mutation(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    return importlib.import_module("mutation")


@pytest.fixture(scope="module")
def shader():
    b = ShaderBuilder("gfx900")
    offset = b.alu("ishl", b.local_index(), 2)
    result = b.variable(b.alu("iand", b.alu("ushr", b.load(0, offset), 4), 15))
    with b.if_(b.alu("ult", b.local_index(), 20)):
        b.assign(result, b.alu("iadd", result, b.local_index()))
    b.store(1, offset, result)
    return b.shader()


@pytest.mark.parametrize(
    ("old", "new", "is_equivalent"),
    [
        ("v3, v3, v0", "v3, v0, v3", True),
        ("v_cmp_gt_u32", "v_cmp_gt_i32", True),
        ("v_lshrrev_b32", "v_ashrrev_i32", True),
        ("v_cmp_gt_u32", "v_cmp_ge_u32", False),
        ("v_add_u32", "v_or_b32", False),
        ("s_and_saveexec", "s_or_saveexec", False),
        ("s[8:11], 0 offen", "s[8:11], 0 offen offset:4", False),
    ],
)
def test_what_is_proved_equivalent(mutation, shader, old, new, is_equivalent):
    machine = load_machine("gfx900", 64)
    code, changed = assemble(CODE, "gfx900"), assemble(CODE.replace(old, new), "gfx900")
    first = next(at for at in range(len(code)) if code[at] != changed[at])
    offset, instruction = [each for each in decode(changed, machine).items() if each[0] <= first][-1]
    assert mutation.Equivalence(shader, decode_cfg(code, machine)).holds(offset, instruction) is is_equivalent


def test_a_mutant_is_either_caught_or_equivalent(mutation, shader):
    code = assemble(CODE, "gfx900")
    proof = mutation.Equivalence(shader, decode_cfg(code, load_machine("gfx900", 64)))
    outcomes = list(mutation.outcomes(shader, code, 40, CheckOptions(effort=0.25)))
    caught = [each for each, outcome in outcomes if outcome == "differs"]
    assert len(caught) >= 30
    assert [each.text for each in caught if proof.holds(each.offset, each.instruction)] == []


@pytest.mark.parametrize(("second", "is_equivalent"), [("s_cmp_lt_u32 s4, 5", True), ("s_cmp_lt_u32 s4, 11", False)])
def test_a_change_to_code_that_cannot_be_reached_is_equivalent(mutation, shader, second, is_equivalent):
    text = f"s_cmp_gt_u32 s4, 9; s_cbranch_scc0 4; {second}; s_cbranch_scc0 2; ds_write_b32 v0, v0"
    machine = load_machine("gfx900", 64)
    offset, store = list(decode(assemble(text.replace("b32", "b16"), "gfx900"), machine).items())[4]
    proof = mutation.Equivalence(shader, decode_cfg(assemble(text, "gfx900"), machine))
    assert proof.holds(offset, store) is is_equivalent
