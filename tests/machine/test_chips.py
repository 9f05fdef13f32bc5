import re
from pathlib import Path

import pytest

import egraph_backend
from egraph_backend.machine.chips import TARGETS, changed_chip, find_chip, target_table
from egraph_backend.support.errors import InputError

SOURCE = "".join(path.read_text() for path in Path(egraph_backend.__file__).parent.rglob("*.py"))


def test_python_asks_for_just_the_features_that_are_declared():
    declared = target_table("features")
    asked = set(re.findall(r'(?:machine|chip|\))\.has\("(\w+)"\)', SOURCE)) | {"fast_fma"}  # the rules do
    assert asked - declared["hazards"].keys() == declared["features"].keys()


def test_python_compares_no_generation_with_a_number():
    assert not re.findall(r"\.gfx\s*(?:[<>=!]=?|in)\s*\(?\d", SOURCE)


@pytest.mark.parametrize("target", TARGETS)
def test_a_chip_reaches_scratch_in_one_way(target):
    ways = ("buffer_scratch", "flat_scratch_sgprs", "flat_scratch_hwreg", "architected_scratch")
    assert sum(map(find_chip(target).has, ways)) == 1


def test_a_chip_adds_to_its_generation():
    assert find_chip("gfx900").has("smem_overruns") and find_chip("gfx900").has("dpp")
    assert (find_chip("gfx803").most_waves, target_table("generations")["gfx8"]["most_waves"]) == (8, 10)


def test_a_misspelled_feature_is_an_error():
    with pytest.raises(KeyError):
        find_chip("gfx900").has("ddp")
    with pytest.raises(InputError, match="no setting `ddp`"):
        changed_chip("gfx900", {"ddp": True})
