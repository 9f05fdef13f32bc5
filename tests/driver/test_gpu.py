"""`egb run --device`, with lavapipe or the drm-shim in the place of a Radeon."""

import json
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from attrs import evolve

from egraph_backend import CaptureOptions, Compiler, ToolError
from egraph_backend.driver.gpu import Gpu
from egraph_backend.driver.radv import DriverFailure, find_radv
from egraph_backend.driver.vulkan.commands import LOST
from egraph_backend.driver.vulkan.resources import Work
from egraph_backend.driver.vulkan.runs import CachedCode, Results, Runs
from egraph_backend.launch.description import read_launch
from egraph_backend.machine.chips import find_chip
from tests.helpers.applications import shim_device
from tests.helpers.commands import EXAMPLES, egb, refusal
from tests.helpers.drm_shim import dispatch_each
from tests.helpers.gpus import Lavapipe, lavapipe_library, plug_in, stand_in
from tests.helpers.replay import Submitted

SCALE = ("run", EXAMPLES / "scale.comp", "--launch", EXAMPLES / "launch.json")
IMAGES = Path(__file__).parents[1] / "emulate/images"
COUNTER = """#version 460
layout(local_size_x = 64) in;
layout(binding = 0) buffer Cells { uint cells[]; };
layout(binding = 1, r32ui) uniform uimage1D texels;
layout(push_constant) uniform Push { uint trips; };
void main() {
    uint i = gl_LocalInvocationIndex, x = cells[i] + 1;
    for (uint trip = 0; trip < trips; trip++)
        x = x * x + trip;
    cells[i] = x;
    imageAtomicAdd(texels, int(i), 1);
}
"""
SAMPLES = """#version 460
#extension GL_EXT_shader_8bit_storage : require
layout(local_size_x = 64) in;
layout(binding = 0) writeonly buffer Out { uvec4 result[]; };
layout(binding = 1) uniform usampler2DMSArray sampled[2];
layout(binding = 2, rgba32f) uniform image2DMS stored;
layout(binding = 3) buffer Odd { uint8_t odd[]; };
layout(binding = 4) readonly buffer Empty { uint empty[]; };
layout(set = 1, binding = 0) uniform texture2D colours;
layout(set = 1, binding = 1) uniform sampler border;
void main() {
    int i = int(gl_LocalInvocationIndex);
    ivec3 pixel = ivec3(i / 4 % 4, i / 16 % 2, i / 32);
    result[i].xy = uvec2(texelFetch(sampled[1], pixel, i % 4).y, texelFetch(sampled[0], pixel, 0).x);
    result[i].z = uint(odd[i % 5]) + empty.length();
    result[i].w = uint(255 * textureLod(sampler2D(colours, border), vec2(i - 3.5) / 8, 0).x + 0.5);
    ivec2 own = ivec2(i / 4 % 4, i / 16);
    imageStore(stored, own, i % 4, imageLoad(stored, own, i % 4).wzyx);
}
"""


@pytest.fixture
def lavapipe(radv, monkeypatch):
    lavapipe_library()
    plug_in(monkeypatch, gpu := stand_in(Lavapipe))
    return gpu


@pytest.fixture
def shim_mesa(request):
    """Of the fixture that the test names."""
    folder = request.getfixturevalue(request.param)
    return folder if find_radv(folder).shim else pytest.skip("this Mesa has no drm-shim")


def write_case(folder, source, sizes, **launch):
    (folder / "a.comp").write_text(source)
    (folder / "launch.json").write_text(json.dumps({"groups": [1, 1, 1], **launch}))
    for name, size in sizes.items():
        (folder / name).write_bytes(np.arange(1, size + 1).astype("u1").tobytes())
    return "run", folder / "a.comp", "--launch", folder / "launch.json"


def bound(binding, file, **others):
    return {"set": 0, "binding": binding, "file": file, **others}


def counter(folder, trips=0, **launch):
    images = [bound(1, "texels", view="1d", format="R32_UINT", extent=[64, 1, 1])]
    launch |= {"push_constants": trips.to_bytes(4, "little").hex(), "buffers": [bound(0, "cells")], "images": images}
    return write_case(folder, COUNTER, {"cells": 256, "texels": 256}, **launch)


def samples(folder):
    images = [
        bound(1, "sampled", element=1, view="2d_array", format="R8G8_UINT", extent=[4, 2, 1], layers=2, samples=4),
        bound(2, "stored", view="2d", format="R32G32B32A32_SFLOAT", extent=[4, 4, 1], samples=4),
        bound(0, "colours", set=1, view="2d", format="R8_UNORM", extent=[8, 8, 1]),
    ]
    return write_case(
        folder,
        SAMPLES,
        {"out": 1024, "sampled": 128, "stored": 1024, "odd": 5, "empty": 0, "colours": 64, "unused": 3},
        buffers=[bound(0, "out"), bound(3, "odd"), bound(4, "empty"), bound(9, "unused")],
        images=images,
        samplers=[{"set": 0, "binding": 1, "element": 1}, {"set": 1, "binding": 1, "address": ["clamp_to_border"] * 3}],
        null_descriptors=[{"set": 0, "binding": 1}],
    )


def saved(arguments, folder, *flags):
    done = egb(*arguments, "--out-dir", folder, *flags)
    assert done.exit_code == 0, done.output
    return {each.name: each.read_bytes() for each in folder.iterdir()}


def test_lavapipe_gives_the_emulators_results(lavapipe, tmp_path):
    for number, arguments in enumerate([SCALE, (*samples(tmp_path), "--dynamic", "0:3")]):
        wanted = saved(arguments, tmp_path / f"emulator{number}", "--target", "gfx1030")
        assert saved(arguments, tmp_path / f"device{number}", "--device") == wanted


@pytest.mark.parametrize("case", ["lines", "stores"])
def test_images_samplers_and_texel_buffers(lavapipe, case):
    """Without our compiler, which takes most of the time and makes nothing that lavapipe could run."""
    cached = lavapipe.capture(IMAGES / case / "source.comp", CaptureOptions())
    (outcome,) = lavapipe.run(cached, None, [read_launch(IMAGES / case / "launch.json", cached.shader)])
    for resource, content in outcome.contents.items():
        stored = IMAGES / case / "expect" / resource.file
        assert content == (stored.read_bytes() if stored.exists() else resource.content), resource.file


def test_each_timed_run_starts_from_the_launchs_contents(lavapipe, tmp_path):
    done = egb(*counter(tmp_path), "--device", "--time", "--json", "--out-dir", tmp_path / "out")
    record = json.loads(done.stdout)
    for name in ("cells", "texels"):
        assert (np.fromfile(tmp_path / "out" / name, "<u4") == np.fromfile(tmp_path / name, "<u4") + 1).all()
    assert record["device"]["target"] == "gfx1030" and record["microseconds"].keys() == {"ours", "aco"}
    for each in record["microseconds"].values():
        assert 0 < each["least"] <= each["lower_quartile"] <= each["median"] <= each["upper_quartile"] <= each["most"]
        assert each["runs"] >= 4


def test_times_are_shown_with_their_spread(lavapipe, monkeypatch):
    seconds = [each * 1e-6 for each in (10, 11, 12, 13, 50)], [each * 1e-6 for each in (20, 24, 24, 25, 26)]
    monkeypatch.setattr(Lavapipe, "submit", lambda *_: [Results({}, seconds)])
    assert [" ".join(line.split()) for line in egb(*SCALE, "--device", "--time").stdout.splitlines()[2:]] == [
        "ours 12.00 11.00 to 13.00 10.00 to 50.00",
        "ACO's 24.00 24.00 to 25.00 20.00 to 26.00",
        "Ours takes 0.500 of ACO's time.",
    ]


def test_a_driver_that_does_not_take_our_code_fails(lavapipe, monkeypatch, tmp_path):
    plug_in(monkeypatch, evolve(lavapipe, keeps_caches=True))
    assert "did not take our code" in refusal(*SCALE, "--device", "--out-dir", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_device_that_hangs_or_is_lost_gets_a_message(lavapipe, monkeypatch, tmp_path):
    arguments = *counter(tmp_path, 60_000, groups=[60_000, 60_000, 1]), "--device", "--out-dir", tmp_path / "out"
    plug_in(monkeypatch, evolve(lavapipe, timeout=0.5))
    done = egb(*arguments)
    assert (done.exit_code, done.stderr) == (3, f"{tmp_path}/a.comp: the device did not finish within 0.5 seconds\n")

    def lose(*_):
        raise DriverFailure(f"radv: GPU hang; {LOST}")

    monkeypatch.setattr(Lavapipe, "submit", lose)
    done = egb(*arguments)
    assert done.exit_code == 1 and "was lost" in done.stderr and not (tmp_path / "out").exists()


def test_what_a_device_cannot_do_is_refused(lavapipe, tmp_path):
    assert "more than 65,535 workgroups along y" in refusal(*counter(tmp_path, groups=[1, 65536, 1]), "--device")
    assert "not NIR" in refusal("run", EXAMPLES / "scale.nir", *SCALE[2:], "--device")
    shutil.copy(EXAMPLES / "scale.comp", tmp_path / "a.frag")
    assert "only a compute shader" in refusal("run", tmp_path / "a.frag", *SCALE[2:], "--device")
    for flags in (["--time", "--out-dir", tmp_path], ["--device", "--interpret"], ["--device", "--png"]):
        assert egb(*SCALE, *flags).exit_code == 2


@pytest.mark.skipif(Path("/dev/dri").exists(), reason="this machine may have a Radeon")
@pytest.mark.parametrize("command", [("selftest",), (*SCALE, "--device", "--out-dir", "out")], ids=lambda each: each[0])
def test_without_a_radeon(radv, monkeypatch, tmp_path, command):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("RADV_FORCE_FAMILY", "navi21")
    assert "there is no Radeon here" in refusal(*command)
    assert "is another driver" in refusal(*command, "--mesa", lavapipe_library())
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("shim_mesa", ["new_mesa"], indirect=True)
def test_the_drm_shim_does_not_pass_for_a_gpu(shim_mesa, monkeypatch):
    chip = find_chip("gfx1030")
    gpu = Gpu(shim_device(chip, shim_mesa), "the shim", chip)
    cached = gpu.capture(EXAMPLES / "scale.comp", CaptureOptions())
    launch = read_launch(EXAMPLES / "launch.json", cached.shader)
    for timed in (False, True):
        with pytest.raises(ToolError, match="executes none"):
            gpu.run(cached, None, [launch], timed=timed)
    monkeypatch.setenv("LD_PRELOAD", Path(find_radv(shim_mesa).shim).name)
    assert "as the drm-shim does" in refusal("selftest", "--mesa", shim_mesa)


@pytest.mark.parametrize("shim_mesa", ["radv", "new_mesa"], indirect=True)
def test_radv_submits_our_code_and_acos_from_one_device(shim_mesa, tmp_path):
    chip = find_chip("gfx1100")
    gpu = Gpu(shim_device(chip, shim_mesa), "the shim", chip)
    cached = gpu.capture(EXAMPLES / "scale.comp", CaptureOptions())
    ours, work = cached.patched(Compiler().compile(cached.shader)), Work((1, 1, 1))
    submissions = gpu.device.run(
        partial(dispatch_each, request=cached.request, work=work, codes=[ours, cached.aco, ours])
    )
    assert ours.code != cached.aco.code
    for submission, wanted in zip(submissions, (ours, cached.aco, ours), strict=True):
        assert Submitted(submission).program("cs", chip, len(wanted.code))[0] == wanted.code

    stale = ours.cache[:16] + bytes(16) + ours.cache[32:]  # the UUID of another build
    for code in (CachedCode(stale, ours.code), CachedCode(cached.aco.cache, ours.code)):
        with pytest.raises(DriverFailure, match="not in the cache"):
            gpu.device.run(Runs(cached.request, [work], code))

    samples(tmp_path)  # RADV gets as far as the end with every kind of resource, and null descriptors
    cached = gpu.capture(tmp_path / "a.comp", CaptureOptions())
    with pytest.raises(ToolError, match="executes none"):
        gpu.run(cached, None, [read_launch(tmp_path / "launch.json", cached.shader)])
