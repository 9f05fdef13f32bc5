"""A quick, seeded share of what `egb fuzz` does."""

from functools import partial

import pytest
from hypothesis import Phase, given, settings

from egraph_backend.check.results import CheckResult, Verdict
from egraph_backend.fuzz import trees
from egraph_backend.fuzz.campaign import Campaign, is_failure
from egraph_backend.fuzz.cases import Case, expression_cases, shader_cases
from egraph_backend.nir.abi import TARGETS


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    ("cases", "count"), [(expression_cases, 20), (partial(shader_cases, size=1), 4)], ids=["expressions", "shaders"]
)
def test_generated_programs_agree(target, cases, count):
    verdicts = []

    @settings(max_examples=count, phases=[Phase.generate])
    @given(cases(target))
    def check(case):
        result = case.check()
        assert not is_failure(result), f"{result.causes}\n{case.command('FILE')}\n{case.text}"
        verdicts.append(result.verdict)

    check()
    assert verdicts.count(Verdict.AGREES) > count / 2


def test_a_find_is_shrunk(monkeypatch):
    def check(case):
        return CheckResult("", case.target, Verdict.DIFFERS if "imul(" in case.text else Verdict.AGREES, ("with a=1",))

    monkeypatch.setattr(Case, "check", check)
    monkeypatch.setattr(trees, "_is_supported", lambda *_: True)
    found = next(filter(None, Campaign(["gfx900"], ["expressions"]).rounds(600)))
    assert "imul(" in found.case.text and found.case.text.count("(") <= 2
