import json
from statistics import geometric_mean

import pytest

from egraph_backend.asm.disassemble import disassemble
from egraph_backend.codegen.statistics import ACO_NAMES, statistics
from egraph_backend.machine.loading import load_machine
from tests.helpers.listings import program_of

ESTIMATES = ("latency", "inverse_throughput")


def figures(text, target="gfx900"):
    machine = load_machine(target, 64)
    return statistics(program_of(text, machine), machine)


def test_counts():
    found = figures("""
        s[8:11] = s_load_dwordx4 s[0:1] off
        v39 = v_mov_b32 0
        s_waitcnt imm=0
        v1 = buffer_load_dword s[8:11] v39 0
        v2 = buffer_load_dword s[8:11] v39 0 offset=4
        vcc = v_cmp_lt_u32 v0 v39
    """)
    expected = {"instructions": 7, "valu": 2, "salu": 0, "vmem": 2, "smem": 1, "copies": 1, "waits": 1}
    expected |= {"vmem_clauses": 1, "vgprs": 40, "sgprs": 12, "waves": 6}
    assert {name: found[name] for name in expected} == expected


@pytest.mark.parametrize(
    ("before", "after", "runs"),
    [("", "", 1), ("top:", "s_cbranch_scc1 -> top", 8), ("s_cbranch_scc1 -> end", "end:", 0.5)],
)
def test_latency_goes_by_how_often_code_runs(before, after, runs):
    short, long = (figures(f"{before}\n" + "v0 = v_not_b32 v1\n" * count + after)["latency"] for count in (1, 11))
    assert long - short == 10 * 4 * runs


@pytest.mark.parametrize("target", ["gfx900", "gfx1100"])
def test_on_acos_code_they_are_acos(shared, target):
    ratios = {name: [] for name in ESTIMATES}
    for path in sorted((shared / "corpus" / target).glob("*.json"))[::10]:
        described, code = json.loads(path.read_text()), path.with_suffix(".aco.bin").read_bytes()
        machine = load_machine(target, described["wave_size"])
        if len(code) > 5000:
            continue
        found = statistics(disassemble(code, machine), machine)
        for name in ("valu", "salu", "vmem", "smem", "vopd", "branches"):
            assert found[name] == described["stats"][ACO_NAMES[name]], (path.stem, name)
        for name in ESTIMATES:
            ratios[name].append(found[name] / described["stats"][ACO_NAMES[name]])
    assert [geometric_mean(each) for each in ratios.values()] == pytest.approx([1, 1], abs=0.3)
