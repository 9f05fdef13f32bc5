"""ACO's code and the interpreter on whole launches. The results are lavapipe's, but those of `samples` are computed."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from tests.helpers.commands import egb, refusal

CASES = Path(__file__).parent / "images"


def arguments(dump, folder, out):
    return "run", dump, "--launch", folder / "launch.json", "--out-dir", out


def check(dump, out):
    folder = dump.parent
    compared = json.loads((folder / "expect.json").read_text())["buffers"]
    for how in ["--interpret"], ["--code", dump.with_suffix(".aco.bin")], []:
        done = egb(*arguments(dump, folder, out), *how)
        assert done.exit_code == 0, done.output
        for name in {*compared, *(each.name for each in out.iterdir())}:
            rule = compared.get(name, {"type": "bytes"})
            kind = {"bytes": "u1", "f16": "<f2", "f32": "<f4"}[rule["type"]]
            wanted = np.fromfile(folder / "expect" / name if name in compared else folder / name, kind)
            np.testing.assert_allclose(np.fromfile(out / name, kind), wanted, rule.get("rtol", 0), rule.get("atol", 0))


@pytest.mark.parametrize("dump", sorted(CASES.glob("*/*.nir")), ids=lambda dump: f"{dump.parent.name}-{dump.stem}")
def test_our_cases(dump, tmp_path):
    check(dump, tmp_path)


def test_a_sample_of_the_shared_cases(shared, tmp_path):
    for number, dump in enumerate(sorted(shared.glob("sets/images/cases/launches/*/*.nir"))[::5]):
        check(dump, tmp_path / str(number))


def change(key, index, **values):
    return lambda launch: launch[key][index].update(values)


@pytest.mark.parametrize(
    ("case", "edit", "message"),
    [
        ("lines", change("images", 0, format="R8_UNORM"), "`images[0].file` has 176 bytes, but an image of R8_UNORM"),
        ("lines", change("images", 0, format="R8G8B8A8_UNROM"), "R8G8B8A8_UNORM"),
        ("lines", change("images", 0, format="R8G8B8_UNORM"), "no image has three channels"),
        ("lines", change("images", 0, format="R32G32B32A32_UINT"), "is R32G32B32A32_UINT, but the shader takes float"),
        ("lines", change("images", 0, view="3d"), "2.bin (set 0, binding 2) does not fit `txl`: its view is 3d"),
        ("lines", change("images", 0, view="cube"), "`images[0].extent` must be square"),
        ("lines", change("images", 0, extent=[7, 2, 1]), "must have a height and a depth of 1 in a 1d view"),
        ("lines", change("images", 0, extent=[16385, 1, 1]), "must be from 1 to 16384"),
        ("lines", change("images", 0, levels=4), "`images[0].levels` must be at most 3"),
        ("lines", change("images", 0, layers=2), "`images[0].layers` must be 1 in a 1d view"),
        ("lines", change("images", 0, samples=2), "`images[0].samples` must be 1, unless"),
        ("lines", change("images", 2, extent=[16384, 16384, 1]), "the limit is 256 MiB"),
        ("lines", change("images", 0, binding=1), "is for set 0, binding 1, whose type is storage_buffer"),
        ("lines", change("images", 0, file="../2.bin"), "in the launch's folder"),
        ("lines", lambda launch: launch["images"].pop(0), "`images` has no image for set 0, binding 2"),
        ("lines", lambda launch: launch["samplers"].pop(0), "`samplers` has no sampler for set 0, binding 2"),
        ("lines", change("samplers", 5, compare=None), "the sampler of set 0, binding 7 has no `compare`"),
        ("lines", change("samplers", 0, address=["repeat"]), "must be three modes"),
        ("lines", change("buffers", 0, format="R32_UINT"), "has a `format`, but its binding is a storage_buffer"),
        ("stores", change("images", 0, format="R8G8B8A8_UNORM"), "but the shader declares r8g8b8a8_snorm"),
        ("stores", change("images", 0, format="R8G8B8A8_SRGB"), "which a storage image cannot have"),
        ("stores", change("buffers", 2, format=None), "lacks `format`, but its binding is a storage_texel_buffer"),
        ("stores", change("buffers", 2, format="R32_SFLOAT"), "but the shader declares r16g16_float"),
        ("stores", change("buffers", 3, format="R32G32B32A32_SFLOAT"), "has 600 bytes, but a texel of"),
        ("samples", change("samplers", 0, element=0), "has no sampler for set 0, binding 1, element 1"),
    ],
)
def test_a_bad_launch_is_named_and_nothing_is_written(case, edit, message, tmp_path):
    folder = shutil.copytree(CASES / case, tmp_path / case)
    launch = json.loads((folder / "launch.json").read_text())
    edit(launch)
    (folder / "launch.json").write_text(json.dumps(launch))
    assert message in refusal(*arguments(min(folder.glob("*.nir")), folder, tmp_path / "out"), "--interpret")
    assert not (tmp_path / "out").exists()


def test_integers_may_be_gathered_through_a_linear_sampler_but_not_sampled(tmp_path):
    folder = shutil.copytree(CASES / "lines", tmp_path / "lines")
    launch, dump = json.loads((folder / "launch.json").read_text()), folder / "gfx900.nir"
    change("samplers", 4, filter="linear")(launch)
    (folder / "launch.json").write_text(json.dumps(launch))
    check(dump, tmp_path / "out")
    dump.write_text(dump.read_text().replace("(uint32)tg4", "(uint32)tex"))
    assert "the sampler of set 0, binding 6 cannot filter" in refusal(*arguments(dump, folder, tmp_path / "out"))
