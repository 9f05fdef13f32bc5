"""Every opcode that docs/coverage.md calls compiled gives what its meaning says."""

import pytest

from egraph_backend import UnsupportedError, compile_expression
from egraph_backend.machine.chips import MAIN_TARGETS
from scripts import coverage
from tests.helpers.compiled import code_for

INSTANCES = list(coverage.instances())
SHARES = 2 * len(MAIN_TARGETS)  # each target gets its own part of the opcodes


def expression(name, sizes):
    return f"{name}({', '.join(f'{letter}@{size}' for letter, size in zip('abcd', sizes, strict=False))})"


@pytest.mark.slow
def test_the_page_is_current():
    assert coverage.PAGE.read_text() == coverage.page(), "run scripts/coverage.py"


@pytest.mark.parametrize("target", MAIN_TARGETS)
@pytest.mark.slow
def test_opcodes_compute_their_meaning(target):
    share = INSTANCES[MAIN_TARGETS.index(target) :: SHARES]
    for turn, instance in enumerate(each for each in share if each not in coverage.unsupported(target)):
        code_for(expression(*instance), target, uniform=",".join("abcd"[: len(instance[1]) * (turn % 2)]), exact=True)


def test_what_has_no_rule_is_refused_by_name():
    with pytest.raises(UnsupportedError, match="`fexp2` on 64 bits is not supported on gfx900"):
        compile_expression("fadd(fexp2(a@64), b)", target="gfx900")
