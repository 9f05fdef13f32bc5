import json

import pytest

from egraph_backend import compile_shader
from tests.helpers.commands import EXAMPLES, copy_example, egb, refusal

NODES = {
    "twice": {"op": "*2", "children": ["x"], "eclass": "result", "cost": 4},
    "sum": {"op": "+", "children": ["x", "x*1"], "eclass": "result", "cost": 2},
    "hidden": {"op": "?", "eclass": "result", "cost": 0, "subsumed": True},
    "x": {"op": "x", "eclass": "x"},
    "x*1": {"op": "*1", "children": ["x"], "eclass": "x", "cost": 0},
}


def write(tmp_path, nodes=NODES, **changes):
    (path := tmp_path / "graph.json").write_text(json.dumps({"nodes": nodes, "root_eclasses": ["result"], **changes}))
    return path


def test_a_file_from_elsewhere(tmp_path):
    (record,) = json.loads(egb("extract", write(tmp_path), "--compare", "all", "--json").stdout)
    assert record["bound"] == 3
    assert [(each["cost"], each["choices"]) for each in record["results"]] == [(3, {"x": "x", "result": "sum"})] * 6


def test_an_export_is_the_problem_that_the_compiler_solves(tmp_path):
    egb("extract", EXAMPLES / "scale.nir", "--export", path := tmp_path / "out.json")
    nodes = json.loads(path.read_text())["nodes"]
    assert all(child in nodes for node in nodes.values() for child in node["children"])
    assert any(node["op"].startswith("v_min_u32 ") for node in nodes.values())
    exported, direct = (
        json.loads(egb("extract", each, "--extractor", "ilp", "--json").stdout)[0]["bound"]
        for each in (path, EXAMPLES / "scale.nir")
    )
    assert exported == pytest.approx(direct)
    assert 0.8 < exported / compile_shader(EXAMPLES / "scale.nir").stats["predicted_cost"] <= 1.0001


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"nodes": NODES | {"x": {"eclass": "x", "cost": -1}}}, "`nodes.x.cost` must be a number from 0"),
        ({"nodes": NODES | {"x": {"eclass": "x", "cost": float("nan")}}}, "not nan"),
        ({"nodes": NODES | {"x": {"eclass": "x", "children": ["y"]}}}, "`nodes.x.children[0]` is `y`, which is no"),
        ({"nodes": NODES | {"x": {"eclass": "x", "children": ["sum"]}}}, "has no term without a cycle"),
        ({"nodes": NODES | {"x": {}}}, "`nodes.x` lacks `eclass`"),
        ({"nodes": []}, "`nodes` must be an object"),
        ({"root_eclasses": ["sum"]}, "is `sum`, which is no class"),
        ({"root_eclasses": []}, "nothing to extract"),
        ({"version": 2}, "`version` must be 1"),
    ],
)
def test_bad_graphs(tmp_path, changes, message):
    assert message in refusal("extract", write(tmp_path, **changes))


def test_an_export_spares_the_abi_file(tmp_path):
    shader = copy_example(tmp_path, "a")
    assert "would overwrite" in refusal("extract", shader, "--export", tmp_path / "a.json")
