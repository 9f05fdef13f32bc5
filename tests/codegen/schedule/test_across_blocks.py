"""What moves between blocks: users of loads sink, scalar loads rise, and long-lived values are computed again."""

import pytest

from egraph_backend import ShaderBuilder
from tests.helpers.compiled import checked, mnemonics


def order_of(program, **letters):
    """A letter for each line of assembly that has one of these texts in it."""
    lines = program.assembly.splitlines()
    return "".join(letter for line in lines for letter, text in letters.items() if text in line)


def guarded_loads(b, count, otherwise=None):
    index = b.local_index()
    for row in range(count):
        value = b.variable(0)
        with b.if_(b.alu("ult", index, 60 - row)):
            b.assign(value, b.load(0, b.alu("iadd", b.alu("ishl", index, 2), 256 * row)))
            if otherwise:
                b.else_()
                b.assign(value, otherwise(index, row))
        yield value


@pytest.mark.parametrize("target", ["gfx900", "gfx1100"])
@pytest.mark.parametrize("computes_default", [False, True])
def test_guarded_loads_are_awaited_together(target, computes_default):
    b = ShaderBuilder(target)
    total = b.local_index()
    for value in guarded_loads(b, 4, computes_default and (lambda index, row: b.alu("ixor", index, row + 1))):
        total = b.alu("imul", total, value)
    b.store(1, b.alu("ishl", b.local_index(), 2), total)
    assert order_of(checked(b.shader()), L="buffer_load", W="vmcnt") == "LLLLW"


def test_a_long_row_of_guarded_loads_keeps_its_waves():
    b = ShaderBuilder("gfx900")
    total = b.local_index()
    for value in guarded_loads(b, 40):
        total = b.alu("imul", total, value)
    b.store(1, b.alu("ishl", b.local_index(), 2), total)
    assert checked(b.shader(), level=1).stats["vgprs"] <= 24


@pytest.mark.parametrize(
    ("binding", "expected"),
    [(0, "LL|"), (2, "L|L")],  # that descriptor may not be there
)
def test_a_constant_leaves_its_branch_if_the_buffer_has_been_used(binding, expected):
    b = ShaderBuilder("gfx1030")
    first = b.load(0, 0, access="readonly|reorderable|smem-amd")
    with b.if_(b.alu("ult", b.local_index(), first)):
        b.store(1, b.alu("ishl", b.local_index(), 2), b.load(binding, 64, access="readonly|reorderable|smem-amd"))
    assert order_of(checked(b.shader()), **{"L": "s_buffer_load", "|": "s_cbranch"}) == expected


def values_that_outlive_a_crowded_branch(count):
    b = ShaderBuilder("gfx900")
    offset = b.alu("ishl", b.local_index(), 2)
    kept = [b.alu("ixor", offset, 1000 + each) for each in range(count)]
    with b.if_(b.alu("ult", offset, 200)):
        loaded = [b.load(0, b.alu("iadd", offset, 256 * row)) for row in range(16)]
        for row, value in enumerate(loaded):
            for _ in range(12):
                value = b.alu("imul", value, value)
            b.store(1, b.alu("iadd", offset, 256 * row), value)
    for row, value in enumerate(kept):
        b.store(2, b.alu("iadd", offset, 256 * row), value)
    return b.shader()


def test_values_are_computed_again_where_that_gains_waves():
    program = checked(values_that_outlive_a_crowded_branch(14))
    assert program.stats["waves"] == 10
    assert mnemonics(program).count("v_xor_b32") == 14


def test_values_stay_where_they_are_if_registers_are_plenty():
    assert order_of(checked(values_that_outlive_a_crowded_branch(2)), x="v_xor", B="s_cbranch") == "xxB"


def test_nested_ifs_that_end_together_save_one_mask():
    b = ShaderBuilder("gfx1030")
    index = b.local_index()

    def nest(depth):
        with b.if_(b.alu("ine", b.load(0, b.alu("iadd", b.alu("ishl", index, 2), 256 * depth)), 7)):
            b.store(1, b.alu("ishl", index, 2), depth)
            if depth:
                nest(depth - 1)

    nest(12)
    b.store(2, b.alu("ishl", index, 2), index)
    assert checked(b.shader(), max_sgprs=24).stats["spilled_sgprs"] == 0


@pytest.mark.parametrize("target", ["gfx1100", "gfx1201"])
def test_long_chains_are_interleaved_for_dual_issue(target):
    b = ShaderBuilder(target, wave_size=32)
    offset = b.alu("ishl", b.local_index(), 3)
    chains = []
    for value in b.components(b.load(0, offset, components=2)):
        for step in range(20):
            value = b.alu("fmul" if step % 2 else "fsub", value, 3.0 + step, exact=True)
        chains.append(value)
    b.store(1, offset, b.vector(*chains))
    assert checked(b.shader()).stats["vopd"] == 20


@pytest.mark.parametrize("target", ["gfx1100", "gfx1201"])
def test_the_halves_of_a_word_are_loaded_with_no_wait_between(target):
    b = ShaderBuilder(target)
    offset = b.alu("ishl", b.local_index(), 2)
    halves = [b.load(binding, offset, 16) for binding in (0, 1)]
    b.store(2, offset, b.alu("pack_32_2x16_split", *halves))
    assert order_of(checked(b.shader()), L="buffer_load", W="vmcnt", w="loadcnt").upper() == "LLW"
