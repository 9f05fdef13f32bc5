import json

import pytest

from egraph_backend import Options, compile_expression, compile_shader
from egraph_backend.extract.extractors import extractor
from egraph_backend.extract.gym import read_problem
from egraph_backend.extract.problem import Option, Problem
from egraph_backend.extract.solvers.area_flow import extract_tree
from egraph_backend.support.files import TextFile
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


def test_a_users_extractor_sees_what_each_node_is_in_a_compile_and_in_an_export(tmp_path):
    def without_shifts(problem):
        seen.append(
            {(node.opcode, node.unit, node.register_class, node.bits) for each in problem.classes for node in each}
        )
        dear = [
            [Option(node.cost + 99 * ("lshl" in node.opcode), node.children) for node in each]
            for each in problem.classes
        ]
        return extract_tree(Problem(dear, problem.roots))

    seen, expression = [], "iadd(imul(a, 5), umin(b, c))"
    program = compile_expression(expression, "gfx900", uniform="b,c", options=Options(extractor=without_shifts))
    assert "lshl" not in program.assembly
    assert "lshl" in compile_expression(expression, "gfx900", uniform="b,c").assembly
    egb("extract", "-e", expression, "--uniform", "b,c", "--target", "gfx900", "--export", tmp_path / "graph.json")
    extractor(without_shifts, 1)(read_problem(TextFile.of(tmp_path / "graph.json")).problem)
    wanted = {("v_mul_lo_u32", "valu", "vgpr", 32), ("s_min_u32", "salu", "sgpr", 32), ("leaf", "", "vgpr", 32)}
    assert wanted <= seen[0] & seen[-1]
