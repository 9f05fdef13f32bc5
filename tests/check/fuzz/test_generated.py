"""A quick, seeded share of what `egb fuzz` does."""

import re
from functools import cache, partial
from random import Random

import pytest
from hypothesis import Phase, find, given, settings

from egraph_backend.api import shared_compiler
from egraph_backend.check.fuzz import trees
from egraph_backend.check.fuzz.campaign import Campaign, is_failure
from egraph_backend.check.fuzz.cases import (
    Case,
    expression_cases,
    fragment_cases,
    image_cases,
    shader_cases,
    spill_cases,
)
from egraph_backend.check.results import CheckResult, Verdict
from egraph_backend.machine.chips import MAIN_TARGETS
from egraph_backend.nir.reader import parse_shader


def assert_agreement(target, cases, count):
    verdicts = []

    @settings(max_examples=count, phases=[Phase.generate])
    @given(cases(target))
    def check(case):
        result = case.check()
        assert not is_failure(result), f"{result.causes}\n{case.command('FILE')}\n{case.text}"
        verdicts.append(result.verdict)

    check()
    assert verdicts.count(Verdict.AGREES) > count / 2


@pytest.mark.parametrize("target", MAIN_TARGETS)
def test_generated_expressions_agree(target):
    assert_agreement(target, expression_cases, 20)


@pytest.mark.parametrize("target", MAIN_TARGETS)
@pytest.mark.slow
def test_generated_shaders_agree(target):
    assert_agreement(target, partial(shader_cases, size=1), 4)


@pytest.mark.parametrize(
    ("target", "cases"), [("gfx803", fragment_cases), ("gfx1100", fragment_cases), ("gfx1030", image_cases)]
)
def test_generated_graphics_agree(target, cases):
    assert_agreement(target, partial(cases, size=1), 5)


@pytest.mark.parametrize(
    "pattern", [r"break.*\n    \S[^\n]*@dd[xy]", r"\n {8,}@(demote|terminate)", r"@(store_ssbo|\w+_atomic).*\)tex "]
)
@pytest.mark.filterwarnings("ignore:Generating overly large repr")
@pytest.mark.slow
def test_generated_fragment_shaders_have(pattern, monkeypatch):
    """A derivative after a loop; a discard in a branch; a write before a sample."""
    monkeypatch.setattr(trees, "_is_supported", lambda *_: True)
    search = settings(max_examples=500, phases=[Phase.generate], database=None)
    assert find(
        fragment_cases("gfx900"), lambda it: re.search(pattern, it.text, re.S), settings=search, random=Random(0)
    )


def compiled(case):
    return shared_compiler(case.options).compile(parse_shader(case.text, "generated.nir", case.target))


def spills_round_wide_multiplies(case):
    if not (case.options.max_vgprs and "u2u64" in case.text):
        return False
    program = compiled(case)
    return program.stats["spilled_vgprs"] > 0 and "v_mad_u64_u32" in program.assembly


def spills_to_fit_the_workgroup(case):
    return not case.options.max_vgprs and compiled(case).stats["spilled_vgprs"] > 0


def has_a_scratch_array(case):
    return "@load_scratch" in case.text


def leaves_the_last_of_many_waves_partly_filled(case):
    return "workgroup_size: 1000" in case.text


@pytest.mark.parametrize(
    ("target", "wanted"),
    [
        ("gfx1100", spills_round_wide_multiplies),
        ("gfx900", spills_to_fit_the_workgroup),
        ("gfx704", has_a_scratch_array),
        ("gfx1030", leaves_the_last_of_many_waves_partly_filled),
    ],
)
@pytest.mark.filterwarnings("ignore:Generating overly large repr")
@pytest.mark.slow
def test_generated_shaders_reach(target, wanted, monkeypatch):
    monkeypatch.setattr(trees, "_is_supported", lambda _, signature: signature.opcode in trees._COMMON.split())
    search = settings(max_examples=500, phases=[Phase.generate], database=None)
    wanted = cache(wanted)
    assert wanted(find(spill_cases(target), wanted, settings=search, random=Random(0)))


def test_a_find_is_shrunk(monkeypatch):
    def check(case):
        return CheckResult("", case.target, Verdict.DIFFERS if "imul(" in case.text else Verdict.AGREES, ("with a=1",))

    monkeypatch.setattr(Case, "check", check)
    monkeypatch.setattr(trees, "_is_supported", lambda *_: True)
    found = next(filter(None, Campaign(["gfx900"], ["expressions"]).rounds(600)))
    assert "imul(" in found.case.text and found.case.text.count("(") <= 2
