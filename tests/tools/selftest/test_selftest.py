"""`egb selftest`, with the emulator or lavapipe in the place of a Radeon."""

import json
from pathlib import Path

import pytest

import egraph_backend
from egraph_backend import CaptureOptions
from egraph_backend.driver.glsl import compile_glsl
from egraph_backend.launch.errors import Fault
from tests.helpers.commands import egb, refusal
from tests.helpers.gpus import Emulated, Lavapipe, lavapipe_library, plug_in, stand_in


@pytest.fixture
def selftest(radv, monkeypatch):
    def run(kind, *only, target="gfx900", flags=(), **settings):
        plug_in(monkeypatch, stand_in(kind, target, **settings))
        return egb("selftest", *(f"--only={each}" for each in only), *flags)

    return run


def test_a_gpu_that_agrees(selftest):
    done = selftest(Emulated, "v_sin_f16", "s_max_u32", "literal_*", "odd_workgroup", target="gfx1100")
    first, *lines = [" ".join(line.split()) for line in done.stdout.splitlines()]
    assert done.exit_code == 0 and first.startswith("egb 0.") and "Emulated, gfx1100, Mesa 2" in first
    assert [line.split()[:2] for line in lines[2:6]] == [
        ["launches", "1"],
        ["instructions", "2"],
        ["encodings", "0"],
        ["questions", "2"],
    ]
    assert lines[-1] == "The GPU agrees with the emulator."


def test_a_faulty_instruction_is_reported_with_its_inputs_and_both_results(selftest):
    arguments, faults = (Emulated, "v_m??_u32", "v_mul_f32"), {"v_min_u32": "v_min_i32"}
    done = selftest(*arguments, faults=faults)
    assert done.exit_code == 1 and "agrees" not in done.stdout
    assert [" ".join(line.split()) for line in done.stdout.splitlines()[-4:]] == [
        "v_min_u32_e32 v32, v8, v16",
        "inputs a=0x00000000 b=0xffffffff",
        "gpu result=0xffffffff",
        "emulator result=0x00000000",
    ]
    record = json.loads(selftest(*arguments, faults=faults, flags=["--json"]).stdout)
    assert (record["version"], record["agrees"], record["totals"]["instructions"]["differ"]) == (1, False, 1)
    assert [each["name"] for each in record["differences"]] == ["v_min_u32"]


def test_a_float_instruction_is_tried_in_each_mode(selftest):
    done = selftest(Emulated, "v_cvt_pkrtz*", "v_mul_f32", faults={"v_mul_f32": "v_mul_legacy_f32"}, flags=["--json"])
    differences = json.loads(done.stdout)["differences"]
    assert {each["name"] for each in differences} == {"v_mul_f32"}
    assert len({each["setting"] for each in differences}) == 5


def test_a_launch_that_differs_says_whose_side_aco_is_on(selftest):
    done = selftest(Emulated, "odd_workgroup", faults={"ds_add_u32": "ds_sub_u32"})
    assert done.exit_code == 1 and "ACO's code on the GPU agrees with the emulator." in done.stdout


def test_a_lost_device_ends_the_test_with_a_report(selftest, monkeypatch):
    calls = []

    def lose(*_):
        calls.append(True)
        raise Fault("it was lost")

    monkeypatch.setattr(Emulated, "run", lose)
    done = selftest(Emulated, "s_not_b32", "atomics")
    assert (done.exit_code, done.stdout.splitlines()[-1]) == (1, "Stopped: s_not_b32 in wave64: it was lost")
    assert len(calls) == 1


def test_what_a_chip_lacks_is_skipped_by_name(selftest):
    done = selftest(Emulated, "f16_packed", target="gfx704")
    assert "Skipped f16_packed: it needs Float16" in done.stdout and "Nothing was compared" in done.stdout
    assert "nothing that is tested on gfx704 matches v_pk_*" in refusal("selftest", "--only", "v_pk_*")


def test_lavapipe_agrees_on_launches_and_fails_probes(selftest):
    """It runs the carrier's own code in place of the probes."""
    lavapipe_library()
    done = selftest(Lavapipe, "odd_workgroup", "image_bounds", "v_not_b32", flags=["--json"])
    record = json.loads(done.stdout)
    assert [(each["name"], each["count"] == each["cases"]) for each in record["differences"]] == [("v_not_b32", True)]
    assert record["totals"]["launches"]["tested"] == 1 and not record["skipped"]


def test_shipped_spirv_is_that_of_its_source(radv):
    sources = sorted(Path(egraph_backend.__file__).parent.rglob("*.comp"))
    assert len(sources) > 20
    for source in sources:
        shipped, fresh = source.with_suffix(".spv").read_bytes(), compile_glsl(source, CaptureOptions())
        if shipped[8:12] != fresh[8:12]:
            pytest.skip("another version of glslang made them")
        assert shipped == fresh, f"{source} has changed; run scripts/build_spirv.py"
