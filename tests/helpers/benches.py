"""Folders of shaders for `egb bench`, and its results."""

import csv
import time

from egraph_backend.nir.builder import ShaderBuilder
from egraph_backend.tools.bench.rows import TIMES


def write_shaders(folder, count):
    """Tiny, all different, and without ABI files."""
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(count):
        b = ShaderBuilder("gfx900")
        index = b.local_index()
        b.store(0, b.alu("ishl", index, 2), b.alu("imul", b.load(1, b.alu("ishl", index, 2)), 5 + 1000 * number))
        (folder / f"s{number:02}.nir").write_text(b.text())
    return folder


def rows_of(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def without_times(rows):
    return [{name: cell for name, cell in row.items() if name not in TIMES} for row in rows]


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)
