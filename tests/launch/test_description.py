import json

import pytest
from attrs import evolve

from egraph_backend import parse_expression
from egraph_backend.launch.description import read_launch
from egraph_backend.launch.variables import interpretations, launch_of_assignments
from egraph_backend.nir.abi import Abi, Binding
from egraph_backend.support.errors import InputError

ABI = Abi("gfx900", 64, (), bindings=(Binding(0, 0, "storage_buffer", 1, 0),), push_constant_size=4)
BUFFER = {"set": 0, "binding": 0, "file": "in put.bin"}
LAUNCH = {"groups": [2, 1, 1], "push_constants": "2a000000", "buffers": [BUFFER]}


def read(folder, text):
    (folder / "in put.bin").write_bytes(b"abcde")
    (folder / "launch.json").write_text(text)
    return read_launch(folder / "launch.json", evolve(parse_expression("iadd(a, b)", target="gfx900"), abi=ABI))


def test_an_unaligned_dispatch(tmp_path):
    assert read(tmp_path, json.dumps(LAUNCH | {"last_group": [3, 1, 1]})).last_group == (3, 1, 1)


def test_a_launch(tmp_path):
    launch = read(tmp_path, json.dumps(LAUNCH))
    assert (launch.groups, launch.push_constants, launch.buffers[0].content) == ((2, 1, 1), b"*\0\0\0", b"abcde")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"groups": [1, 1]}, "three workgroup counts"),
        ({"groups": [1, -1, 1]}, r"`groups\[1\]` must be from 0"),
        ({"groups": [2.0, "1", 1]}, r'`groups\[1\]` must be an integer, not "1"'),
        ({"last_group": [3, 1]}, "three sizes"),
        ({"last_group": [0, 1, 1]}, "must be from 1"),
        ({"push_constants": "2a"}, "has 1 bytes, but the shader has 4"),
        ({"buffers": []}, "no file for set 0, binding 0"),
        ({"buffers": [BUFFER, BUFFER]}, "repeats the binding"),
        ({"buffers": [BUFFER | {"file": "../x.bin"}]}, "in the launch's folder"),
        ({"buffers": [BUFFER | {"file": "missing.bin"}]}, "cannot read it"),
    ],
)
def test_a_bad_launch(tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, json.dumps(LAUNCH | change))


def test_broken_json_names_its_line(tmp_path):
    with pytest.raises(InputError, match=r"launch\.json:2:\d+: this is not JSON"):
        read(tmp_path, '{"groups":\n[1, 1, 1],}')


@pytest.mark.parametrize(
    ("text", "size", "bits"),
    [("0x10", 32, 16), ("010", 32, 10), ("-1", 8, 0xFF), ("1.5", 16, 0x3E00), ("-inf", 32, 0xFF800000), ("true", 1, 1)],
)
def test_values_of_variables(text, size, bits):
    assert launch_of_assignments([f"a={text}"], {"a": size}).variables["a"][0].tolist() == [bits]


@pytest.mark.parametrize(
    ("assignments", "message"),
    [
        (["a=256"], "fits in 8 bits"),
        (["a=1.5"], "an integer that"),
        ([], "needs a value"),
        (["b=1"], "no variable `b`"),
        (["a"], "NAME=VALUE"),
    ],
)
def test_bad_values(assignments, message):
    with pytest.raises(InputError, match=message):
        launch_of_assignments(assignments, {"a": 8})


def test_readings():
    assert interpretations(0xBE00, 16) == {"hex": "0xbe00", "unsigned": 48640, "signed": -16896, "float": "-1.5"}
