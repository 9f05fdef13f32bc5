"""The programs of the self-test, and how their results are judged."""

from functools import partial

import numpy as np
import pytest
from attrs import evolve

from egraph_backend.check.static.hazards import check_hazards
from egraph_backend.check.static.waits import check_waits
from egraph_backend.driver.radv import find_radv
from egraph_backend.driver.vulkan.resources import Work
from egraph_backend.emulate.cfg import decode_cfg
from egraph_backend.launch.memory import ADDRESS_MASK
from egraph_backend.machine.chips import find_chip
from egraph_backend.machine.loading import load_machine
from egraph_backend.machine.specs import Unit
from egraph_backend.nir.abi import Abi
from egraph_backend.tools.selftest.encodings import encoding_probes
from egraph_backend.tools.selftest.harness import Harness
from egraph_backend.tools.selftest.instructions import instruction_probes, is_probed, probe_of
from egraph_backend.tools.selftest.judging import differing_cases
from egraph_backend.tools.selftest.probes import DEFAULT_MODE, as_values, as_words
from egraph_backend.tools.selftest.questions import question_probes
from egraph_backend.tools.selftest.selftest import capture_carrier
from tests.helpers.applications import shim_device
from tests.helpers.drm_shim import run_application
from tests.helpers.gpus import Emulated, stand_in
from tests.helpers.replay import Submitted

UNPROBED = ("v_nop", "s_getpc", "s_getreg", "s_setreg", "v_interp")


def harness_of(target, wave_size, probes):
    return Harness(capture_carrier(stand_in(Emulated, target), wave_size).shader, probes)


def probes_of(machine, *names):
    return [next(instruction_probes(machine.specs[name], machine)) for name in names]


def test_every_alu_instruction_has_a_probe():
    machine = load_machine("gfx1201")
    for spec in (each for each in machine.specs.values() if each.unit in (Unit.SALU, Unit.VALU)):
        assert is_probed(spec) != spec.name.startswith(UNPROBED), spec.name
        assert not is_probed(spec) or probe_of(spec, machine, immediate=1), spec.name


@pytest.mark.parametrize(
    ("target", "wave_size", "first"),
    [("gfx704", 64, 0), ("gfx1010", 32, 10), ("gfx1100", 64, 15), ("gfx1201", 32, 20)],
)
def test_programs_pass_the_checkers_and_write_every_result(radv, target, wave_size, first):
    machine = load_machine(target, wave_size)
    names = [name for name in list(machine.specs)[first::25] if is_probed(machine.specs[name])]
    probes = [*probes_of(machine, *names), *list(encoding_probes(machine))[first % 7 :: 7], *question_probes(machine)]
    specs = [each.subject.spec for each in probes]
    harness = harness_of(target, wave_size, probes)
    assert [each.subject.spec for each in probes] == specs, "another instruction has taken the place of one"
    assert not [*check_waits(harness.program.code, machine), *check_hazards(harness.program.code, machine)]
    launch = harness.launch(DEFAULT_MODE)
    sides = map(harness.outputs, (launch.buffers[0].content, *harness.emulated(launch)))
    for probe, *outputs in zip(probes, *sides, strict=True):
        for before, after, undefined in zip(*outputs, strict=True):
            assert (before != after).all() and (undefined != 0xFFFFFFFF).any(), probe.name


def test_results_are_those_of_the_inputs_in_the_mode(radv):
    machine = load_machine("gfx1030")
    names = "s_addc_u32", "v_cmpx_lt_u64", "s_and_saveexec_b64", "v_mul_f32"
    harness = harness_of("gfx1030", 64, probes_of(machine, *names))
    inputs = [[as_values(each.words) for each in probe.inputs] for probe in harness.probes]
    flushed, kept = (
        [list(map(as_values, each)) for each in harness.outputs(harness.emulated(harness.launch(mode))[0])]
        for mode in (0xC0, 0xF0)
    )
    total, (a, b), (mask, old) = sum(inputs[0]), inputs[1], inputs[2]
    np.testing.assert_array_equal(kept[0], [total & 0xFFFFFFFF, total >> 32])
    np.testing.assert_array_equal(kept[1], [a < b])
    np.testing.assert_array_equal(kept[2], [old, mask & old != 0, mask & old])
    with np.errstate(all="ignore"):
        a, b, product = (each.astype("u4").view("f4") for each in (*inputs[3], kept[3][0]))
        np.testing.assert_array_equal(product, a * b)
    assert (flushed[3][0] != kept[3][0]).any()


def test_the_probe_of_the_lane_mask_hazard_has_no_wait(radv):
    machine = load_machine("gfx1100")
    probes = [each for each in question_probes(machine) if each.name == "lane_mask_hazard"]
    names = " ".join(each.name for each in decode_cfg(harness_of("gfx1100", 64, probes).program.code, machine))
    assert "v_cndmask_b32 v_mov_b32 s_not_b64 s_mov_b64" in names


@pytest.mark.parametrize(("mesa", "target", "wave_size"), [("radv", "gfx900", 64), ("new_mesa", "gfx1201", 32)])
def test_a_program_runs_from_what_radv_submits(request, mesa, target, wave_size):
    folder, chip = request.getfixturevalue(mesa), find_chip(target)
    if not find_radv(folder).shim:
        pytest.skip("this Mesa has no drm-shim")
    gpu = Emulated(shim_device(chip, folder), "the shim", chip)
    carrier = capture_carrier(gpu, wave_size)
    harness = Harness(carrier.shader, probes_of(load_machine(target, wave_size), "s_bfe_i32", "v_fma_f32"))
    launch = harness.launch(0xFF)
    content, cache = launch.buffers[0].content, carrier.patched(harness.program).cache
    jobs = [(carrier.request, Work((1, 1, 1), buffers={(0, 0, 0): content}))]
    (submission,), _ = gpu.device.run(partial(run_application, jobs=jobs, cache=cache))
    memory = Submitted(submission).replay(chip, len(harness.program.code))
    assert memory.get(submission.addresses[0, 0, 0] & ADDRESS_MASK, len(content)) == harness.emulated(launch)[0]


@pytest.mark.parametrize(
    ("name", "inputs", "emulator", "fine", "wrong"),
    [
        ("v_add_f32", [0x7FC00001, 0], 0x7FC00000, [0xFFC00001], [0x7F800000]),
        ("v_add_f32", [0, 0], 0, [], [0x80000000, 1]),
        ("v_mov_b32", [0x7FC00000], 0x7FC00000, [], [0x7FC00001]),
        ("v_pk_add_f16", [0x3C007E01, 0], 0x3C007E00, [0x3C00FE01], [0x3C017E00, 0x7E007E00]),
        ("v_rcp_f32", [0x40400000], 0x3EAAAAAB, [0x3EAAAAAA], [0x3EAAAAAD, 0xBEAAAAAB]),
        ("v_rcp_f32", [0x7F000000], 0, [], [0x00400000, 0x00800000]),  # denormals are always flushed
        ("v_exp_f32", [0xC2FC0000], 0x00800000, [0x00800001], [0]),
        ("v_rcp_f16", [0x4200], 0x25A53555, [0x25A53556], [0x25A53558, 0x00003555]),
        ("v_sqrt_f64", [2**62], 0x3FF6A09E667F3BCD, [0x3FF6A09E60000000], [0x3FF6A09F00000000]),
        ("v_sin_f32", [0x3E800000], 0x3F800000, [0x3F7FFC00], [0x3F7F0000]),
        ("v_med3_f32", [0x80000000, 0, 0xBF800000], 0x80000000, [0], []),  # disputed
        ("v_med3_f32", [0x3F800000, 0, 0xBF800000], 0, [], [0x80000000]),
    ],
)
def test_what_a_meaning_leaves_open_is_excused(name, inputs, emulator, fine, wrong):
    machine, size = load_machine("gfx1030"), 8 if name.endswith("64") else 4
    values = {letter: as_words([each], size) for letter, each in zip("abc", inputs, strict=False)}
    probe, settings = probe_of(machine.specs[name], machine, values=values), Abi("gfx1030", 64, ()).settings()
    sides = [[as_words(each, size)] for each in ([emulator, *fine, *wrong], [emulator], [0])]
    count = 1 + len(fine) + len(wrong)
    assert differing_cases(probe, settings, *sides)[:count].tolist() == [False] * (1 + len(fine)) + [True] * len(wrong)
    assert not differing_cases(probe, settings, *sides[:2], [~sides[2][0]]).any(), "undefined bits were compared"
    if name == "v_med3_f32":
        assert differing_cases(evolve(probe, question="Which zero?"), settings, *sides)[1]
