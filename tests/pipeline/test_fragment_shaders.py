"""Interpolation, derivatives, discards and exports. Each shader's code is held against the interpreter."""

from functools import reduce

import numpy as np
import pytest

from egraph_backend import UnsupportedError, compile_shader
from egraph_backend.emulate.run import emulate
from egraph_backend.launch.draw.exports import PixelExports
from tests.helpers.compiled import instructions, mnemonics
from tests.helpers.stage_builders import FragmentBuilder, checked_fragment, fragment_dispatch


def count(program, prefix):
    return sum(name.startswith(prefix) for name in mnemonics(program))


@pytest.mark.parametrize("target", ["gfx803", "gfx810", "gfx900", "gfx1030", "gfx1100", "gfx1201"])
def test_both_halves_of_a_channel_are_interpolated(target):
    b = FragmentBuilder(target)
    low, high = b.interpolate(1, 16), b.interpolate(1, 16, io="high_16bits")
    b.export(b.alu("u2u32", low), b.alu("u2u32", high))
    checked_fragment(b.shader())


@pytest.mark.parametrize("target", ["gfx1100", "gfx1201"])
def test_attributes_need_no_helper_lanes_and_share_their_load(target):
    b = FragmentBuilder(target)
    result = b.variable(b.random())
    with b.if_(b.alu("bitnz", result, 3)):
        b.assign(result, b.alu("ixor", b.flat(2, vertex=1), b.flat(2, vertex=2)))
    b.export(result)
    program = checked_fragment(b.shader())
    assert (count(program, "s_wqm"), sum("param_load" in name for name in mnemonics(program))) == (0, 1)


def test_coarse_derivatives_share_a_subtraction_and_fold_into_their_user():
    b = FragmentBuilder("gfx1030")
    x = b.interpolate(0)
    b.export(b.alu("fadd", b.alu("fabs", b.intrinsic("ddx", x)), b.alu("fabs", b.intrinsic("ddy", b.alu("fneg", x)))))
    lines = instructions(checked_fragment(b.shader()))
    moving = [line.split()[0] for line in lines if "quad_perm" in line]
    assert moving == ["v_subrev_f32_dpp", "v_mov_b32_dpp", "v_add_f32_dpp"]


@pytest.mark.parametrize("target", ["gfx704", "gfx900", "gfx1100"])
def test_the_derivative_of_a_negation_keeps_its_signed_zeros(target):
    b = FragmentBuilder(target)
    x = b.alu("u2f32", b.alu("iand", b.random(), 1))
    b.export(*(b.intrinsic(name, b.alu("fneg", x)) for name in ("ddx", "ddy_fine")))
    checked_fragment(b.shader())


@pytest.mark.parametrize("target", ["gfx803", "gfx900", "gfx1201"])
@pytest.mark.parametrize("components", [1, 2])
def test_derivatives_of_halves(target, components):
    b = FragmentBuilder(target)
    halves = [b.alu("f2f16", b.interpolate(channel)) for channel in range(components)]
    slopes = b.intrinsic("ddy_fine", b.vector(*halves), size=16, components=components)
    b.export(*(b.alu("u2u32", each) for each in b.components(slopes)))
    assert count(checked_fragment(b.shader()), "v_pk_add_f16") == (components == 2 and target != "gfx803")


@pytest.mark.parametrize("stores", [False, True])
def test_the_exact_mask_is_kept_only_if_something_needs_it(stores):
    b = FragmentBuilder("gfx900")
    slope = b.intrinsic("ddx", b.interpolate(0))
    if stores:
        b.store(1, b.alu("ishl", b.pixel(), 2), slope)
    b.export(slope)
    assert ("s_mov_b64 s, exec" in instructions(checked_fragment(b.shader()))) == stores


def test_neighbouring_stores_turn_helper_lanes_off_once():
    b = FragmentBuilder("gfx1030")
    offset, x = b.alu("ishl", b.pixel(), 2), b.interpolate(0)
    b.store(1, offset, x)
    b.store(1, offset, offset)
    b.export(b.intrinsic("ddx", x))
    assert count(checked_fragment(b.shader()), "s_and_saveexec") == 1


@pytest.mark.parametrize("target", ["gfx803", "gfx900", "gfx1030", "gfx1100"])
def test_helper_lanes_spill_their_arguments_and_reload_them(target):
    b = FragmentBuilder(target)
    values = [b.load(0, b.alu("ishl", b.alu("ixor", b.pixel(), each), 2)) for each in range(14)]
    b.store(1, b.alu("ishl", b.pixel(), 2), values[0])
    total = b.variable(reduce(lambda left, right: b.alu("ixor", left, right), values))
    with b.if_(b.alu("bitnz", total, 0)):
        b.assign(total, reduce(lambda left, right: b.alu("imul", left, right), values))
    b.export(b.intrinsic("ddx_fine", b.alu("fadd", b.interpolate(0), b.alu("u2f32", b.alu("iand", total, 255)))))
    assert checked_fragment(b.shader(), max_vgprs=8).stats["spilled_vgprs"]


@pytest.mark.parametrize(("target", "null"), [("gfx900", "exp null"), ("gfx1100", "exp mrt0")])
def test_a_wave_without_pixels_ends_with_a_null_export(target, null):
    b = FragmentBuilder(target)
    b.effect("demote_if", b.alu("bitnz", b.pixel(), 6))
    b.export(b.random())
    assert instructions(checked_fragment(b.shader()))[-1].startswith(f"{null} off, off, off, off done")


def test_there_is_no_early_exit_before_a_null_export():
    b = FragmentBuilder("gfx900")
    b.effect("demote_if", b.alu("bitnz", b.pixel(), 0))
    b.effect("export_amd", b.undefined(), base=9, wrmask="", flags=6)
    program = compile_shader(b.shader())
    assert (count(program, "exp"), count(program, "s_cbranch")) == (1, 0)


@pytest.mark.parametrize("target", ["gfx900", "gfx1100"])
def test_a_terminated_lane_leaves_a_loop_that_nothing_else_would_end(target):
    b = FragmentBuilder(target)
    left = b.variable(b.alu("iand", b.random(4), 7))
    slope = b.intrinsic("ddx", b.interpolate(0))
    with b.loop():
        with b.if_(b.alu("ieq", left, 0)):
            b.break_()
        b.effect("terminate_if", b.alu("ieq", left, 1))
        b.assign(left, b.alu("isub", left, 2))
    b.export(slope, b.intrinsic("ddy", b.interpolate(1)))
    checked_fragment(b.shader())


def test_subgroup_operations_see_the_helper_lanes_that_a_derivative_brings():
    b = FragmentBuilder("gfx1030")
    slope = b.intrinsic("ddx", b.interpolate(0))
    b.effect("demote_if", b.alu("bitnz", b.random(), 0))
    b.export(slope, b.intrinsic("reduce", b.pixel(), reduction_op="iadd"), b.intrinsic("quad_swap_diagonal", b.pixel()))
    checked_fragment(b.shader())


def test_dual_source_colours_are_exchanged_between_neighbours(monkeypatch):
    b = FragmentBuilder("gfx1100")
    b.effect("export_dual_src_blend_amd", b.pixel(), b.alu("iadd", b.pixel(), 1000), wrmask="x")
    sent = []
    monkeypatch.setattr(PixelExports, "send", lambda _, export: sent.append(export))
    monkeypatch.setattr(PixelExports, "survivors", lambda exports: exports.covered)
    emulate(fragment_dispatch(b.shader()), compile_shader(b.shader()).code)
    lanes = np.arange(64)  # the first wave covers them all
    for odd, export in enumerate(sent[:2]):
        assert (export.target, export.done) == (21 + odd, odd)
        assert export.channels.values[0].tolist() == ((lanes & ~1 | odd) + 1000 * (lanes & 1)).tolist()


def test_an_input_of_the_primitive_is_read_like_a_flat_one():
    b = FragmentBuilder("gfx1030")
    b.export(b.intrinsic("load_per_primitive_input", 0, base=1, component=2), b.flat(2))
    checked_fragment(b.shader())


def test_an_interpolated_half_may_be_a_denormal():
    b = FragmentBuilder("gfx900")  # whose v_mad_mix_f32 would flush it
    b.export(b.alu("u2u32", b.interpolate(0, 16)))
    dispatch = fragment_dispatch(b.shader())
    dispatch.waves[0].attributes.values[:, 0, 0] = [0x40, 0, 0]
    emulate(dispatch, compile_shader(dispatch.shader).code)
    assert set(dispatch.results[0].exports[0].values[0].tolist()) == {0x40}


def test_an_input_at_a_variable_offset_is_refused():
    b = FragmentBuilder("gfx900")
    b.export(b.intrinsic("load_input", b.pixel(), base=0, component=0))
    with pytest.raises(UnsupportedError, match=r"built.nir:\d+.*offset of `load_input` must be 0"):
        compile_shader(b.shader())


def test_without_helper_lanes_none_is_asked_for():
    b = FragmentBuilder("gfx1030")
    with b.if_(b.alu("inot", b.intrinsic("is_helper_invocation", size=1))):
        b.store(1, b.alu("ishl", b.pixel(), 2), b.pixel())
    b.export(b.pixel())
    assert not any("exec" in line for line in instructions(checked_fragment(b.shader())))
