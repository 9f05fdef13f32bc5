"""Robust buffer access, dynamic descriptors and explicit layouts."""

import json
import struct
from pathlib import Path

import pytest

from egraph_backend import CaptureOptions, capture_shader
from tests.helpers.commands import egb, refusal

SOURCE = """#version 460
layout(local_size_x = 64) in;
layout(set = 0, binding = 1) buffer Result { uint result[]; };
layout(set = 0, binding = 3) readonly buffer Parts { uint data[]; } parts[2];
layout(set = 1, binding = 0) uniform Gain { uint gain; };
layout(push_constant) uniform Pushed { uint first; uint terms[2]; };
void main() {
    uint i = gl_GlobalInvocationID.x;
    result[i] = (parts[first & 1].data[i] + parts[first & 1].data[i + 1]) * gain + terms[first & 1];
}
"""
LAYOUT = [
    {"set": 1, "binding": 0, "type": "uniform_buffer_dynamic"},
    {"set": 0, "binding": 0, "type": "combined_image_sampler", "count": 3},
    {"set": 0, "binding": 1, "type": "storage_buffer"},
    {"set": 0, "binding": 2, "type": "uniform_buffer_dynamic", "count": 2},
    {"set": 0, "binding": 3, "type": "storage_buffer", "count": 4},
]


@pytest.fixture(autouse=True)
def _with_source(radv, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.comp").write_text(SOURCE)
    write_layout(LAYOUT)


def write_layout(descriptors, size=36):
    Path("layout.json").write_text(json.dumps({"descriptors": descriptors, "push_constants": {"size": size}}))


def write_launch():
    """The parts end before the last invocations' words do."""
    contents = {(0, 1, 0): [0] * 64, (0, 2, 0): [9], (0, 3, 0): [9] * 60, (0, 3, 1): range(60), (1, 0, 0): [3]}
    buffers = []
    for (number, binding, element), words in contents.items():
        buffers.append({"set": number, "binding": binding, "element": element, "file": f"{number}{binding}{element}"})
        Path(buffers[-1]["file"]).write_bytes(struct.pack(f"<{len(words)}I", *words))
    pushed = struct.pack("<3I", 1, 100, 200).ljust(64, b"\xff").hex()
    Path("launch.json").write_text(json.dumps({"groups": [1, 1, 1], "push_constants": pushed, "buffers": buffers}))


@pytest.mark.parametrize("mesa", ["radv", "new_mesa"])
@pytest.mark.parametrize(
    ("target", "flags"),
    [
        ("gfx803", ["--dynamic", "0:1", "--dynamic", "0:3", "--dynamic", "1:0"]),
        ("gfx1100", ["--layout", "layout.json", "--dynamic", "0:3", "--robust-buffer-access"]),
    ],
)
def test_the_results_do_not_depend_on_the_layout(request, mesa, target, flags):
    """ACO's code runs too, which holds our tables to the places where RADV has them."""
    folder = request.getfixturevalue(mesa)
    assert egb("capture", "a.comp", "--target", target, *flags, *(["--mesa", folder] if folder else [])).exit_code == 0
    write_launch()
    data = [*range(60), *[0] * 5]
    expected = struct.pack("<64I", *((data[i] + data[i + 1]) * 3 + 200 for i in range(64)))
    for index, way in enumerate([[], ["--interpret"], ["--code", "a.aco.bin"]]):
        done = egb("run", "a.nir", "--launch", "launch.json", "--out-dir", f"out{index}", *way)
        assert done.exit_code == 0, done.output
        assert Path(f"out{index}/010").read_bytes() == expected
    done = egb("check", "--exact", "a.nir")
    assert done.exit_code == 0, done.output


def test_settings_beside_the_source_do_what_options_do():
    options = CaptureOptions(layout="layout.json", dynamic=[(0, 3)], robust_buffer_access=True)
    captured = capture_shader("a.comp", target="gfx900", options=options)
    abi = captured.shader().abi
    assert [each.offset for each in abi.bindings if each.is_dynamic] == [0, 32, 96]
    assert abi.push_constant_size == 36
    Path("a.json").write_text('{"layout": "layout.json", "dynamic": [[0, 3]], "robust_buffer_access": true}')
    assert capture_shader("a.comp", target="gfx900") == captured


def test_a_check_takes_the_flags_and_repeats_them():
    Path("a.comp").write_text(SOURCE.replace("void main", "layout(constant_id = 2) const float UNUSED = 0;\nvoid main"))
    flags = "--spec 2=0.5 --robust-buffer-access --dynamic 1:0"
    (result,) = json.loads(egb("check", "a.comp", "--target", "gfx900", "--json", *flags.split()).stdout)
    assert (result["verdict"], result["reproduce"]) == ("agrees", f"egb check a.comp --target gfx900 {flags}")


def test_robust_access_keeps_apart_loads_whose_offset_may_wrap():
    Path("a.comp").write_text(SOURCE.replace("gl_GlobalInvocationID.x", "result[gl_GlobalInvocationID.x]"))
    plain, robust = (
        capture_shader("a.comp", target="gfx1030", options=CaptureOptions(robust_buffer_access=each)).nir
        for each in (False, True)
    )
    assert robust.count("@load_ssbo") == plain.count("@load_ssbo") + 1


@pytest.mark.parametrize(
    ("descriptors", "size", "flags", "message"),
    [
        (LAYOUT[1:], 36, [], "`descriptors` lacks set 1, binding 0, which a.comp declares"),
        ([*LAYOUT, LAYOUT[0]], 36, [], "`descriptors[5]` repeats"),
        ([LAYOUT[0] | {"type": "sampler"}, *LAYOUT[1:]], 36, [], "is sampler, but a.comp declares a uniform_buffer"),
        ([LAYOUT[0] | {"count": 15}, *LAYOUT[1:]], 36, [], "17 descriptors of type uniform_buffer_dynamic"),
        (LAYOUT, 8, [], "at least the 12 bytes"),
        (LAYOUT, 36, ["--dynamic", "0:0"], "set 0, binding 0 cannot be dynamic"),
        (LAYOUT, 36, ["--dynamic", "2:0"], "set 2, binding 0 cannot be dynamic"),
    ],
)
def test_a_layout_that_does_not_fit_is_refused(descriptors, size, flags, message):
    write_layout(descriptors, size)
    assert message in refusal("capture", "a.comp", "--target", "gfx900", "--layout", "layout.json", *flags)


@pytest.mark.parametrize("mesa", ["radv", "new_mesa"])
def test_robust_loads_are_bounded_one_by_one(request, mesa):
    """The first of each two neighbours is out of range, and the second wraps around to word 0."""
    Path("a.comp").write_text(
        """#version 460
        layout(local_size_x = 2) in;
        layout(set = 0, binding = 1) buffer Result { uint result[]; };
        layout(set = 0, binding = 3) readonly buffer Data { uint data[]; } parts[2];
        layout(push_constant) uniform Pushed { uint one; };
        void main() {
            uint lane = gl_LocalInvocationID.x, i = result[lane] - 1, k = one - 2;
            result[lane] = parts[0].data[i] + parts[0].data[i + 1] + 16 * (parts[0].data[k] + parts[0].data[k + 1]);
        }"""
    )
    write_launch()
    folder = request.getfixturevalue(mesa)
    flags = ["--target", "gfx1030", "--robust-buffer-access", *(["--mesa", folder] if folder else [])]
    done = egb("run", "a.comp", *flags, "--launch", "launch.json", "--out-dir", "out")
    assert done.exit_code == 0, done.output
    assert struct.unpack_from("<2I", Path("out/010").read_bytes()) == (17 * 9, 17 * 9)
