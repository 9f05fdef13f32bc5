"""The search gives inputs the sizes that their uses ask for, and leads results to where they show."""

from random import Random

from egraph_backend.check.checker import CheckOptions, search_for
from egraph_backend.check.differential.dead_results import DeadResults
from egraph_backend.check.differential.inputs import Pattern, Planted, Recipe
from egraph_backend.check.differential.origins import Input
from egraph_backend.check.differential.trials import run_trial
from egraph_backend.nir.builder import ShaderBuilder
from egraph_backend.nir.shader import Alu

OPTIONS = CheckOptions(effort=0.2)


def offset(b):
    return b.alu("ishl", b.local_index(), 2)


def made_and_used_apart(pairs):
    """Each product is made under one condition, and stored under another."""
    b = ShaderBuilder("gfx900", push_constants=2 * pairs)
    b.store(0, offset(b), b.local_index())
    for at in range(pairs):
        product = b.variable(1)
        with b.if_(b.alu("ieq", b.push_constant(2 * at), 0x12345 + at)):
            b.assign(product, b.alu("umul_high", b.load(1, offset(b)), 0x9E3779B1 + at))
        with b.if_(b.alu("ieq", b.push_constant(2 * at + 1), 0x6789A + at)):
            b.store(2, b.alu("iadd", offset(b), 256 * at), product)
    return b.shader()


def live_products(trials):
    return {each for trial in trials for each in trial.live if isinstance(each, Alu) and each.opcode == "umul_high"}


def test_a_dead_result_names_the_branch_before_its_use():
    search = search_for(shader := made_and_used_apart(1), OPTIONS)
    dead = DeadResults(search.roles, Random(0))

    def add(first, second):
        patterns = {Input("push", 0): Pattern("same", first), Input("push", 4): Pattern("same", second)}
        run, trace = run_trial(search.interpreter, search.roles, Recipe(0, 4, patterns=patterns), 1000)
        dead.add(run.trial, trace)
        return run.trial

    assert not live_products([add(0, 0x6789A), add(0x12345, 0)])
    turn = dead.next_turn()
    assert (turn.branch.node, turn.side) == (shader.body[3], True)
    assert live_products([add(0x12345, 0x6789A)]) and dead.next_turn() is None


def test_results_are_seen_with_their_uses():
    search = search_for(made_and_used_apart(6), CheckOptions())
    assert len(live_products(each.trial for each in search.runs())) == 6


def test_a_size_that_is_shifted_into_a_count_starts_small():
    b = ShaderBuilder("gfx900", push_constants=1)
    count = b.variable(0)
    with b.loop():
        b.assign(count, b.alu("iadd", count, 1))
        with b.if_(b.alu("uge", count, b.alu("ushr", b.push_constant(0), 8))):
            b.break_()
    b.store(0, offset(b), count)
    for seed in range(8):
        search = search_for(b.shader(), CheckOptions(seed=seed))
        next(search.runs())
        assert search.trials[0].is_evidence


def test_a_branch_that_depends_only_on_the_wave_is_tried_in_another():
    b = ShaderBuilder("gfx900", workgroup_size=1024, push_constants=1)
    b.store(0, offset(b), index := b.local_index())
    with b.if_(b.alu("ieq", b.push_constant(0), 0x12345)):
        for binding, lane in ((1, 0), (2, 1023)):
            with b.if_(b.alu("ieq", index, lane)):
                b.store(binding, 0, 7)
    for seed in range(3):
        runs = search_for(b.shader(), CheckOptions(seed=seed)).runs()
        assert len({line for each in runs for line in each.trial.lines}) == 3


def test_the_last_lane_takes_part_in_a_scan():
    b = ShaderBuilder("gfx900", push_constants=1)
    with b.if_(b.alu("ult", b.alu("imul", b.local_index(), 1040), b.alu("iand", b.push_constant(0), 0xFFFF))):
        b.store(1, offset(b), b.intrinsic("inclusive_scan", b.load(0, offset(b)), reduction_op="iadd"))
    for seed in range(3):
        runs = search_for(b.shader(), CheckOptions(seed=seed)).runs()
        assert any(each.trial.stored == 256 for each in runs)


def test_what_is_planted_is_loaded():
    b = ShaderBuilder("gfx900")
    b.store(1, offset(b), b.load(0, offset(b)))
    search = search_for(b.shader(), OPTIONS)

    def run(recipe):
        return run_trial(search.interpreter, search.roles, recipe, 1000)[0].dispatch

    first = run(Recipe(0, 4))
    source, result = (
        next(first.address_of(each) for each in first.launch.buffers if each.binding == at) for at in (0, 1)
    )
    planted = [Planted(False, source, b"mine"), Planted(False, source, b"late")]
    assert run(Recipe(0, 4, planted=planted)).memory.get(result, 4) == b"mine"


def test_offsets_reach_the_upper_half_of_a_buffer():
    b = ShaderBuilder("gfx900", push_constants=1)
    with b.if_(b.alu("ilt", b.push_constant(0), 0)):
        b.store(1, b.alu("iand", b.push_constant(0), -4), b.push_constant(0))
    assert any(each.trial.observed for each in search_for(b.shader(), OPTIONS).runs())


def test_a_branch_on_many_conditions_is_approached_step_by_step():
    """No one candidate meets them all, and z3 is not asked about floats."""
    b, condition = ShaderBuilder("gfx900", push_constants=4), None
    for at in range(4):
        own = b.alu("ieq", b.alu("f2i32", b.alu("fmul", b.alu("u2f32", b.push_constant(at)), 1.0)), 77 + 50 * at)
        condition = own if condition is None else b.alu("iand", condition, own)
    with b.if_(condition):
        b.store(1, offset(b), b.local_index())
    b.store(2, offset(b), b.local_index())
    assert any(len(each.trial.observable) == 2 for each in search_for(b.shader(), CheckOptions(effort=0.5)).runs())


def test_some_runs_have_words_that_differ_only_in_their_low_bits():
    b = ShaderBuilder("gfx900")
    b.store(1, offset(b), b.alu("umax", b.load(0, offset(b)), b.load(2, offset(b))))
    words = [
        {int(word) for rows in each.trial.recipe.loads.values() for word in rows.ravel()}
        for each in search_for(b.shader(), OPTIONS).runs()
    ]
    assert any(len(each) > 64 and min(each) > 1 << 16 and min(each) ^ max(each) < 1 << 12 for each in words)
