"""Mesa 25.0 does not print what FPFastMathMode demands, so a capture takes it from the SPIR-V."""

import json
import struct
from pathlib import Path

import pytest

from egraph_backend.driver.spirv import Module
from egraph_backend.support.errors import Location
from tests.helpers.commands import egb

SOURCE = Path(__file__).with_name("fast_math.spv")  # (a + b) * 0.5


@pytest.mark.parametrize(("mode", "controls"), [(0x70008, 0x1FF), (0x7000F, 0), (0x7000B, 0x007), (0x70004, 0x1F8)])
def test_what_a_mode_does_not_waive_is_preserved(mode, controls):
    spirv = SOURCE.read_bytes().replace(struct.pack("<I", 0x70008), struct.pack("<I", mode))
    assert Module(spirv, Location("x.spv")).preserved() == controls


def test_the_sign_of_zero_survives_a_capture(radv, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    zeros = struct.pack("<2f", -0.0, -0.0)
    Path("o.bin").write_bytes(zeros)
    launch = {"groups": [1, 1, 1], "buffers": [{"set": 0, "binding": 0, "file": "o.bin"}]}
    Path("launch.json").write_text(json.dumps(launch))
    assert egb("capture", SOURCE, "--target", "gfx1030").exit_code == 0
    for shader in (SOURCE, "fast_math.nir"):
        assert egb("run", shader, "--target", "gfx1030", "--launch", "launch.json", "--out-dir", "out").exit_code == 0
        assert Path("out/o.bin").read_bytes() == zeros

    # Another tool's capture does not say what the instructions preserve.
    abi = json.loads(Path("fast_math.json").read_text())
    for stated, expected in (({}, zeros), ({"instruction_float_controls": 0}, struct.pack("<2f", 0.0, -0.0))):
        abi.pop("instruction_float_controls", None)
        Path("fast_math.json").write_text(json.dumps(abi | stated))
        assert egb("run", "fast_math.nir", "--launch", "launch.json", "--out-dir", "out").exit_code == 0
        assert Path("out/o.bin").read_bytes() == expected
