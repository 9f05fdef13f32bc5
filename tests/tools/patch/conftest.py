"""A small application: three compute pipelines, of which two differ only in a table, and one that draws."""

from pathlib import Path
from typing import NamedTuple

import pytest

from egraph_backend import CaptureOptions
from egraph_backend.driver.radv import find_radv
from egraph_backend.driver.sources import pipeline_request
from egraph_backend.machine.chips import find_chip
from tests.helpers.applications import save_log_and_cache

COMPUTE = """#version 460
layout(local_size_x = {size}) in;
layout(set = 1, binding = 3) buffer Data {{ uint data[]; }};
const uint TABLE[] = uint[]({table});
void main() {{ uint x = data[gl_LocalInvocationID.x]; data[gl_LocalInvocationID.x] = {value}; }}
"""
SATURATED = "x > 16u ? x - 16u : 0u"  # which ACO does not see as one instruction
VERTEX = "layout(location = 0) in vec4 p; layout(location = 0) out vec4 v; void main() { gl_Position = v = p; }"
FRAGMENT = "layout(location = 0) in vec4 v; layout(location = 0) out vec4 c; void main() { c = v * v; }"


class Application(NamedTuple):
    cache: Path
    log: Path


class Builder:
    def __init__(self, folders):
        self.folders = folders

    def compute(self, value=SATURATED, *, size=64, seed=0):
        source = self.folders.mktemp("source") / "a.comp"
        table = ", ".join(str(seed + 77 * index * index) for index in range(32))
        source.write_text(COMPUTE.format(size=size, table=table, value=value))
        return pipeline_request(source, CaptureOptions())[0]

    def graphics(self):
        folder = self.folders.mktemp("source")
        for name, text in (("a.vert", VERTEX), ("a.frag", FRAGMENT)):
            (folder / name).write_text(f"#version 460\n{text}")
        return pipeline_request(folder / "a.vert", CaptureOptions())[0]

    def application(self, requests, target="gfx900", mesa=None):
        device = find_radv(mesa).device(find_chip(target))
        return Application(*save_log_and_cache(device, requests, self.folders.mktemp("application")))


@pytest.fixture(scope="session")
def build(radv, tmp_path_factory):
    return Builder(tmp_path_factory)


@pytest.fixture(scope="session")
def requests(build):
    tables = [build.compute(f"TABLE[({SATURATED}) & 31u]", seed=seed) for seed in (1, 2)]
    return [build.compute(), *tables, build.graphics()]


@pytest.fixture(scope="session")
def app(build, requests):
    return build.application(requests)


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("EGB_CACHE_DIR", str(tmp_path / "egb-cache"))
