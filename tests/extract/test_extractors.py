import itertools
import random
import sys

import pytest

from egraph_backend import InputError, Options, ToolError, compile_expression
from egraph_backend.extract.extractors import EXTRACTORS, extractor
from egraph_backend.extract.problem import Option, Problem
from egraph_backend.extract.solvers.area_flow import extract_tree
from egraph_backend.extract.solvers.needs import shared_needs
from egraph_backend.extract.solvers.reduction import reduce


def problem_of(*classes, roots=(0,)):
    """A class is a list of nodes, and a node is (cost, child, ...)."""
    return Problem([[Option(cost, tuple(children)) for cost, *children in nodes] for nodes in classes], roots)


def random_problem(seed, size):
    """With cycles, free nodes, and classes that cannot be computed."""
    rng = random.Random(seed)

    def node(number):
        near = range(max(0, number - 2), min(size, number + 6))
        return rng.choice((0, 0, 1, 2, 3, 7.5)), *rng.sample(near, rng.choice((1, 1, 2)))

    classes = [[node(number) for _ in range(rng.randint(1, 2))] for number in range(size)]
    roots = rng.sample(range(size), 1 + size // 3)
    for number, nodes in enumerate(classes):
        if number in roots or rng.random() < 0.7:
            nodes.append((rng.choice((0, 6, 8, 9, 10, 12, 15)),))
    return problem_of(*classes, roots=roots)


def optimum(problem):
    selections = map(list, itertools.product(*(range(len(nodes)) for nodes in problem.classes)))
    return min(problem.cost(each) for each in selections if problem.is_solved_by(each))


def costs(problem):
    return {name: problem.cost(extractor(name, 60)(problem)) for name in EXTRACTORS}


def test_only_tree_misses_sharing_within_an_expression():
    diamond = problem_of([(0, 1, 2), (15,)], [(1, 3)], [(1, 3)], [(10,)])
    assert costs(diamond) == {"tree": 15, "greedy": 12, "flow": 12, "local": 12, "windowed": 12, "ilp": 12}


def test_greedy_misses_sharing_between_expressions():
    two_roots = problem_of([(1, 2), (7,)], [(1, 2), (7,)], [(10,)], roots=(0, 1))
    assert costs(two_roots) == {"tree": 14, "greedy": 14, "flow": 12, "local": 12, "windowed": 12, "ilp": 12}


def test_local_search_switches_a_class_and_its_new_operand_together():
    # The sum can start from the shifted value, but that pays only if the mask moves too.
    program = compile_expression("ixor(ishl(a, 16), ishl(iand(iadd(a, 7), -8), 16))", "gfx1201", uniform="a")
    assert program.stats["salu"] == 4


def test_a_free_cycle_is_no_answer():
    ring = problem_of([(0, 1), (9,)], [(0, 2), (5,)], [(0, 0), (7,)])
    assert set(costs(ring).values()) == {5}


def test_the_exact_extractor_finds_the_optimum_and_none_beats_it():
    missed = 0
    for seed in range(100):
        problem = random_problem(seed, 7)
        best, found = optimum(problem), costs(problem)
        assert found["ilp"] == extractor("ilp", 60)(problem).bound == pytest.approx(best), seed
        assert best <= found["windowed"] <= found["local"] <= found["flow"], seed
        missed += found["local"] > best
    assert missed  # or the problems are too easy to show anything


def test_a_graph_of_several_windows():
    found = costs(random_problem(0, 150))
    assert found["ilp"] <= found["windowed"] < found["local"]


@pytest.mark.parametrize("scale", [1e-9, 1e12])
def test_the_unit_of_cost_does_not_matter(scale):
    problem = random_problem(1, 60)
    scaled = Problem([[Option(cost * scale, below) for cost, below in each] for each in problem.classes], problem.roots)
    assert costs(scaled)["ilp"] == pytest.approx(costs(problem)["ilp"] * scale, abs=0)


def test_out_of_time_it_gives_local_search_and_an_honest_bound():
    problem = random_problem(0, 150)
    hurried, found = extractor("ilp", 1e-9)(problem), costs(problem)
    assert hurried.bound < found["ilp"] <= problem.cost(hurried) <= found["local"]


def test_what_is_needed_anyway_splits_a_problem():
    left, right = [(1, 2, 3), (3, 2)], [(1, 2, 4), (3, 2)]
    reduced = reduce(problem_of(left, right, [(5,)], [(1,)], [(4,)], roots=(0, 1)))
    assert (reduced.cost, sorted(sorted(part.classes) for part in reduced.parts)) == (5, [[0, 3], [1, 4]])


def compile_with(choice):
    return compile_expression("iadd(imul(a, 5), b)", "gfx900", options=Options(extractor=choice))


def test_the_bound_is_among_the_statistics():
    stats = compile_with("ilp").stats
    assert stats["cost_bound"] == stats["predicted_cost"] > 0
    assert "cost_bound" not in compile_with("local").stats


def test_a_users_extractor_decides():
    def dearest(problem):
        flipped = [[Option(1 / (1 + cost), below) for cost, below in nodes] for nodes in problem.classes]
        return extract_tree(Problem(flipped, problem.roots))

    assert compile_with(dearest).stats["predicted_cost"] > compile_with("local").stats["predicted_cost"]


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ([1, 0], "class 0 is computed from itself"),
        ([1, -1], "class 1 is needed, but has no node chosen"),
        ([2, 0], "class 0 is needed"),
        ([0], "a list of 2 integers"),
        ([0.0, 0.0], "a list of 2 integers"),
        ({0: 1, 1: 1}, "a list of 2 integers"),
        (None, "a list of 2 integers"),
    ],
)
def test_a_wrong_answer_is_refused(answer, message):
    with pytest.raises(InputError, match=message):
        extractor(lambda _: answer, 60)(problem_of([(1,), (0, 1)], [(0, 0), (1,)]))


def test_a_users_extractor_cannot_change_the_problem():
    def meddler(problem):
        problem.classes[0][0] = Option(0, ())

    with pytest.raises(InputError, match=r"test_extractors.py:\d+: the extractor `meddler` failed: TypeError"):
        compile_with(meddler)


def test_an_unknown_name():
    with pytest.raises(InputError, match="no extractor `gredy`; did you mean `greedy`"):
        compile_with("gredy")


def test_a_missing_solver_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "highspy", None)
    with pytest.raises(ToolError, match=r"-O3 uses, needs `highspy`: pip install 'egraph-backend\[ilp\]'"):
        extractor(Options(level=3).chosen_extractor, 60)


def test_nodes_that_need_one_class_by_different_ways():
    problem = problem_of([(0, 1), (0, 2), (9,)], [(1, 3)], [(1, 3), (2, 1)], [(5, 4)], [(5,)])
    assert [each for each in shared_needs(problem) if each[0] == 0] == [(0, [0, 1], 3)]
