import json

import pytest

from egraph_backend import Options, prove
from egraph_backend.api import parse_expression, shared_compiler
from egraph_backend.tools.discover.discovery import Effort, discover
from egraph_backend.tools.discover.frequencies import Frequencies, Mined
from egraph_backend.tools.discover.mining import snippets
from egraph_backend.tools.discover.trees import text
from tests.helpers.commands import EXAMPLES, egb, refusal


def mined(expression, options, uniform=""):
    shader = parse_expression(expression, "gfx1030", uniform=uniform)
    stages = shared_compiler(options).stages(shader)
    return Mined(shader, snippets(stages.explored.saturated, stages.chosen, 3))


def discovered(expression, *without, uniform=""):
    """Each rule without its name."""
    options, counts = Options(without=without), Frequencies()
    counts.add("expression", mined(expression, options, uniform))
    found = discover(counts, options, Effort(timeout=20))
    return [" ".join(each.text.split()[2:]) for each in found]


def test_trees_know_which_of_their_parts_other_code_needs():
    found = mined("umin(ixor(imax(a, b), 5), imax(a, b))", Options()).snippets
    assert {text(each.tree): [text(part) for part, _ in each.shared] for _, each in found} == {
        "imax(a, b)": [],
        "ixor(a, 5)": [],
        "umin(a, b)": [],
        "ixor(imax(a, b), 5)": ["imax(a, b)"],
        "umin(ixor(a, 5), a)": [],
        "umin(imax(a, b), c)": ["imax(a, b)"],
        "umin(imax(a, b), ixor(imax(a, b), 5))": [],
    }


def test_it_finds_a_rule_that_was_taken_out():
    assert discovered("ior(ior(a, b), c)", "v-or3") == ["ior(ior(a@32, b), c) => v_or3_b32(a, b, c)"]


def test_it_finds_nothing_where_the_code_is_best():
    assert discovered("ior(ior(a, b), c)") == []


def test_constants_become_formulas_under_a_guard():
    (rule,) = discovered("iand(ushr(a, 5), 0x3f)", "shift-and-mask")
    assert rule == "iand(ushr(a@32, #n), #k) => v_bfe_u32(a, n, popcount(k)) if is_low_mask(k)"


def test_known_bits_become_the_weakest_guard_that_proves():
    (rule,) = discovered("imul(ushr(a, 8), ushr(b, 20))", "v-mul-u24")
    assert rule == "imul(a@32, b) => v_mul_u32_u24(a, b) if a < 0x1000000 and b < 0x1000000"


def test_uniform_values_get_scalar_instructions():
    assert discovered("imul(iand(a, inot(b)), c)", "s-and-not", uniform="a,b,c") == [
        "iand(inot(a@32), b) => s_andn2_b32(b, a)"
    ]


def test_what_holds_on_the_test_vectors_only_is_not_offered():
    assert all("false" not in rule for rule in discovered("ieq(imul(ixor(a, 0x1234567), 0x76543211), 0x13572468)"))


def test_the_command_writes_rules_that_prove_and_gain(tmp_path):
    without = "--without", "v-shift-add"
    done = egb("discover", EXAMPLES, *without, "-o", tmp_path / "found.rules", "--json", "--size", 2)
    assert done.exit_code == 0, done.output
    found = json.loads(done.stdout)["rules"]
    assert (found[0]["places"], found[0]["after"]) == (1, ["v_lshl_add_u32"])
    assert [each["saving"] for each in found] == sorted((each["saving"] for each in found), reverse=True)
    assert [each.proved for each in prove(tmp_path / "found.rules")] == [True] * len(found)
    tried = json.loads(egb("try", tmp_path / "found.rules", EXAMPLES, *without, "--json").stdout)
    (shader,) = tried["shaders"]
    saved = shader["before"]["predicted_cost"] - shader["after"]["predicted_cost"]
    assert saved == pytest.approx(sum(each["saving"] for each in found), rel=0.1)


def test_bad_input_is_refused(tmp_path):
    assert "no .nir" in refusal("discover", tmp_path)
    assert "must end in .rules" in refusal("discover", EXAMPLES, "-o", tmp_path / "scale.nir")
    assert "did you mean `v-add3`" in refusal("discover", EXAMPLES, "--without", "v-add33")
