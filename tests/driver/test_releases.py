"""Mesa's releases, and the ways in which each gives a device."""

import json
import struct
from pathlib import Path

import pytest
from attrs import evolve

from egraph_backend import CaptureOptions, ToolError, capture_shader
from egraph_backend.driver.cache.binary import read_binary
from egraph_backend.driver.radv import Route, find_radv
from egraph_backend.machine.chips import find_chip
from tests.helpers.commands import EXAMPLES, egb

SCALE = EXAMPLES / "scale.comp"
HEADER = struct.pack("<4I16x", 32, 1, 0x1002, 0)
CODE = struct.pack("<I", 0xBF810000)


def cache(rsrc1, mask, sgprs, heaps, header=0x400):
    """With one shader, which has ring_offsets, set 0, and words 1 and 3 of the push constants."""
    entry = bytearray(header + 32) + CODE
    struct.pack_into("<I", entry, 0x24, 192)
    struct.pack_into("<2I", entry, rsrc1, 192 << 12, 5 << 1)
    struct.pack_into("<Q", entry, mask, 0b1010)
    table = b"\x02\x01" + b"\xff\0" * (31 + heaps) + b"\0\x02\xff\0\x03\x02" + b"\xff\0" * 23
    entry[sgprs : sgprs + len(table)] = table
    struct.pack_into("<4I", entry, header, len(entry), 0, len(CODE), len(CODE))
    return HEADER + struct.pack("<IiII", 1, -1, 32, len(entry)) + bytes(32) + entry


@pytest.mark.parametrize(
    ("release", "layout"),
    [
        ((25, 0), (0x2C, 0x38, 0x50, 0)),
        ((25, 2), (0x2C, 0x38, 0x50, 0, 0x380)),
        ((25, 3), (0x30, 0x40, 0x58, 0)),
        ((26, 0), (0x30, 0x48, 0x70, 0)),
        ((26, 0), (0x30, 0x48, 0x70, 2)),
        ((31, 4), (0x30, 0x48, 0x70, 2, 0x800)),
    ],
)
def test_each_layout_of_the_cache_is_told_from_the_others(release, layout):
    binary = read_binary(cache(*layout), release, len(CODE))
    assert (binary.code, binary.inline_push_mask, binary.config["rsrc2"]) == (CODE, 0b1010, 10)
    assert (binary.set_sgprs[0], binary.user_sgprs[:3]) == ((2, 1), ((0, 2), (-1, 0), (3, 2)))


@pytest.mark.parametrize(
    "data",
    [HEADER + bytes(4), cache(0x34, 0x48, 0x70, 2), cache(0x30, 0x48, 0x78, 2), cache(0x30, 0x48, 0x70, 0)],
    ids=range(4),
)
def test_an_unknown_layout_is_not_guessed_at(data):
    with pytest.raises(ToolError, match="not laid out as"):
        read_binary(data, (27, 0), len(CODE))


@pytest.mark.parametrize("target", ["gfx704", "vangogh", "gfx1201"])
def test_the_example_runs_from_a_new_mesa(new_mesa, target, tmp_path, monkeypatch):
    """Both our code and ACO's, which holds the ABI file to what ACO took it to be."""
    monkeypatch.chdir(tmp_path)
    assert egb("capture", SCALE, "--target", target, "--mesa", new_mesa).exit_code == 0
    expected = bytes(min(max(byte * 384 // 256 - 16, 0), 255) for byte in range(240)).ljust(256, b"\0")
    for folder, code in (("ours", []), ("aco", ["--code", "scale.aco.bin"])):
        done = egb("run", "scale.nir", "--launch", EXAMPLES / "launch.json", "--out-dir", folder, *code)
        assert done.exit_code == 0, done.output
        assert Path(folder, "result.bin").read_bytes() == expected


def test_captures_equal_the_set_of_the_same_release(new_mesa, shared):
    driver = find_radv(new_mesa).device().facts.driver
    for first, target in enumerate(["gfx1030", "gfx1100", "gfx1201"]):
        for file in sorted(shared.glob(f"sets/mesa26/corpus/{target}/*.nir"))[40 * first :: 176]:
            theirs = json.loads(file.with_suffix(".json").read_text())
            if theirs["driver"] != driver:
                pytest.skip(f"the set is from {theirs['driver']}")
            source = shared / "corpus" / "spirv" / f"{file.stem}.spv"
            captured = capture_shader(source, target=target, options=CaptureOptions(mesa=new_mesa))
            assert (captured.nir, captured.aco_code) == (file.read_text(), file.with_suffix(".aco.bin").read_bytes())
            ours = json.loads(captured.abi)
            assert all(ours[key] == theirs[key] for key in theirs.keys() - {"spec_constants"})


def test_a_gpu_serves_only_its_own_chip(new_mesa, monkeypatch):
    """A shim that the capture does not know of looks like a GPU: a Renoir, unless it is told otherwise."""
    radv = find_radv(new_mesa)
    monkeypatch.setenv("LD_PRELOAD", Path(radv.shim).name)
    radv = evolve(radv, shim=None)
    assert radv.device(find_chip("renoir")).route is Route.GPU
    with pytest.raises(ToolError, match=r"the renoir GPU only, cannot compile for gfx900 .*mesa-drm-shim"):
        radv.device(find_chip("gfx900"))


def test_a_chip_that_the_shim_lacks_has_a_stand_in_or_a_way_out(new_mesa):
    radv = find_radv(new_mesa)
    assert radv.device(find_chip("navi22")).facts.family in ("navi21", "navi22")
    try:
        assert radv.device(find_chip("navi14")).facts.family in ("navi12", "navi14")  # navi10 has no dot products
    except ToolError as error:
        assert "cannot compile for gfx1012 (navi14); capture on that GPU, or with the null device" in str(error)


def test_doctor_names_the_release_and_the_device(new_mesa):
    found = json.loads(egb("doctor", "--json", "--mesa", new_mesa).stdout)[0]
    assert found["usable"] and found["detail"].startswith("Mesa ") and found["detail"].endswith("the drm-shim")
