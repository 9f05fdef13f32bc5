"""Faults that show for so few inputs that only a comparison of the code's expressions with the NIR's finds them."""

import pytest

from egraph_backend.check.checker import CheckOptions, check_code, search_for
from egraph_backend.check.differential.judge import Judge
from egraph_backend.check.miter.runs import MiterRuns
from egraph_backend.check.results import Verdict
from egraph_backend.nir.builder import ShaderBuilder
from egraph_backend.pipeline import Compiler

OPTIONS = CheckOptions(effort=0.2)
NEEDLE = 0x3A5C1


def offset(b):
    return b.alu("ishl", b.local_index(), 2)


def loaded(b):
    return b.load(0, offset(b))


def spoilt(b, value, trigger, needle=NEEDLE):
    """The value, which the wrong code gets wrong for just one value of the trigger."""
    return b.alu("bcsel", b.alu("ieq", trigger, needle), b.alu("ixor", value, 4), value) if b.is_wrong else value


def in_data(b):
    b.store(1, offset(b), spoilt(b, b.alu("imul", x := loaded(b), 3), b.alu("iadd", x, b.push_constant(0))))


def in_an_address(b):
    b.store(1, offset(b), b.load(0, spoilt(b, offset(b), b.alu("iadd", b.push_constant(1), 77))))
    b.store(2, offset(b), b.push_constant(1))


def in_a_byte(b):
    x = b.load(0, b.local_index(), size=8)
    total = b.alu("iadd", b.alu("imul", b.alu("i2i32", x), 1001), b.alu("ishl", b.push_constant(0), 8))
    b.store(1, offset(b), spoilt(b, total, total, -77 * 1001 + (NEEDLE << 8)))


def in_a_divergent_branch(b):
    b.store(1, offset(b), x := loaded(b))
    with b.if_(b.alu("ine", b.alu("iand", spoilt(b, x, x), 4), 0)):
        b.store(2, offset(b), b.local_index())


def in_a_uniform_branch(b):
    b.store(1, offset(b), x := b.load(0, 0))
    with b.if_(b.alu("ine", b.alu("iand", spoilt(b, x, x), 4), 0)):
        b.store(2, offset(b), b.local_index())


def in_the_workgroups_id(b):
    b.store(1, offset(b), spoilt(b, index := b.global_index(), b.alu("ushr", index, 6)))


def behind_another_lane(b):
    x = b.alu("iadd", b.intrinsic("quad_swap_horizontal", loaded(b)), b.load(2, offset(b)))
    b.store(1, offset(b), spoilt(b, x, x))


def behind_the_lds(b):
    b.effect("store_shared", b.alu("iadd", loaded(b), 5), offset(b), wrmask="x")
    b.barrier()
    x = b.intrinsic("load_shared", b.alu("ixor", offset(b), 4))
    b.store(1, offset(b), spoilt(b, x, x))


def in_a_later_round(b):
    total, count = b.variable(0), b.variable(0)
    with b.loop():
        x = b.load(0, b.alu("iadd", offset(b), b.alu("ishl", count, 8)))
        b.assign(total, b.alu("iadd", total, spoilt(b, x, b.alu("imul", x, b.alu("iand", count, 1)))))
        b.assign(count, b.alu("iadd", count, 1))
        with b.if_(b.alu("uge", count, b.push_constant(0))):
            b.break_()
    b.store(1, offset(b), total)


def in_a_float(b):
    x = b.alu("fadd", b.alu("fmul", loaded(b), 0.3), b.load(2, offset(b)))
    b.store(1, offset(b), b.alu("bcsel", b.alu("feq", loaded(b), 37.3125), 1.0, x) if b.is_wrong else x)


def in_going_on(b):
    """The wrong code then needs values that the NIR does not load."""
    b.store(1, offset(b), count := b.load(0, 0))
    tested = b.alu("bcsel", b.alu("ieq", count, NEEDLE), 0, count) if b.is_wrong else count
    with b.if_(b.alu("ult", tested, 100)), b.if_(b.alu("ieq", b.load(0, 64), 0x1234567)):
        b.store(2, offset(b), b.local_index())


def programs(build, target):
    """The shader, its code, and the wrong code."""
    shaders = []
    for is_wrong in (False, True):
        b = type("Builder", (ShaderBuilder,), {"is_wrong": is_wrong})(target, 64, shared_size=256, push_constants=2)
        build(b)
        shaders.append(b.shader())
    return shaders[0], *(Compiler().compile(each).code for each in shaders)


@pytest.mark.parametrize(
    ("build", "target"),
    [
        (in_data, "gfx704"),
        (in_an_address, "gfx1030"),
        (in_a_byte, "gfx900"),
        (in_a_divergent_branch, "gfx1100"),
        (in_a_uniform_branch, "gfx803"),
        (in_the_workgroups_id, "gfx1201"),
        (behind_another_lane, "gfx900"),
        (behind_the_lds, "gfx1030"),
        (in_a_later_round, "gfx1010"),
        (in_going_on, "gfx900"),
        (in_a_float, "gfx1100"),
    ],
)
def test_a_fault_for_one_value_is_found(build, target):
    shader, right, wrong = programs(build, target)
    search = search_for(shader, OPTIONS)
    judge = Judge(search, wrong)
    assert judge.outcome(list(search.runs())).verdict is Verdict.AGREES
    assert judge.outcome(MiterRuns(search, wrong).runs()).verdict is Verdict.DIFFERS
    assert list(MiterRuns(search, right).runs()) == []


def test_the_check_uses_it():
    shader, *codes = programs(in_data, "gfx1030")
    assert [check_code(shader, each, OPTIONS).verdict for each in codes] == [Verdict.AGREES, Verdict.DIFFERS]
