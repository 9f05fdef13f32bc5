"""The shape of image instructions. tests/emulate/test_image_launches.py holds their results against lavapipe's."""

import re
from functools import cache
from pathlib import Path

from egraph_backend import compile_shader

CASES = Path(__file__).parents[1] / "emulate/images"


@cache
def image_instructions(dump):
    return re.findall(r"image_.*", compile_shader(CASES / dump).assembly)


def test_a_level_of_zero_takes_no_address():
    names = {line.split()[0] for line in image_instructions("lines/gfx900.nir")}
    assert {"image_sample_lz", "image_sample_c_lz", "image_sample_l_o", "image_gather4_lz_o"} <= names


def test_only_the_channels_in_use_are_asked_for():
    (compared,) = (line for line in image_instructions("lines/gfx900.nir") if "sample_c" in line)
    assert re.match(r"image_sample_c_lz v\d+, .* dmask:0x1\b", compared)


def test_addresses_stay_where_they_are_on_gfx12():
    assert any(re.search(r"\[v\d+, v\d+", line) for line in image_instructions("stores/gfx1201.nir"))
