"""`egb check` with images, and of fragment and vertex shaders. Wrong code is that of a shader that differs a little."""

import json
from pathlib import Path

import pytest

from egraph_backend import Options, compile_shader
from egraph_backend.api import load_shader, parse_nir
from egraph_backend.check.checker import CheckOptions, check_code, search_for
from egraph_backend.check.fuzz.builders import FragmentBuilder, ImageBuilder
from egraph_backend.check.results import Verdict
from egraph_backend.launch.images.uses import image_uses
from tests.helpers.assembly import assemble
from tests.helpers.stage_builders import VertexBuilder

CUBE = Path(__file__).parents[2] / "examples" / "cube"
IMAGE = {"image_dim": "2D", "image_array": "false", "format": "r32g32b32a32_float"}


def built(build, target, *arguments, kind=FragmentBuilder):
    b = kind(target)
    build(b, *arguments)
    return b.shader() if kind is VertexBuilder else parse_nir(b.text(), abi=b.abi(), name="built.nir")


def checked(shader, code_of=None, exact=True, effort=0.1):
    code = compile_shader(code_of or shader, options=Options(exact=exact)).code
    return check_code(shader, code, CheckOptions(exact, effort=effort))


def pair(b, first=0):
    return b.vector(b.interpolate(first), b.interpolate(first + 1))


def filters_an_image(b, wrong):
    index = b.local_index()
    x, y = b.alu("iand", index, 7), b.alu("ushr", index, 3)
    place = b.vector(*(b.alu("fmul", b.alu("u2f32", each), 0.125) for each in (x, y, x)))
    texel = b.texture("txl", "2darray", 32, 4, {"coord": place, "lod": b.constant(1.0 + (wrong == "level"))})
    data = b.vector(*b.components(texel)[:: -1 if wrong == "channels" else 1])
    b.effect(
        "bindless_image_store",
        b.handle("own"),
        b.vector(*(x, y)[:: -1 if wrong == "place" else 1], 0, 0),
        0,
        data,
        0,
        **IMAGE,
    )


@pytest.mark.parametrize(("target", "wrong"), [("gfx803", "level"), ("gfx1030", "channels"), ("gfx1201", "place")])
def test_stored_texels_are_compared(target, wrong):
    shader, other = (built(filters_an_image, target, each, kind=ImageBuilder) for each in ("", wrong))
    assert checked(shader).agrees
    result = checked(shader, other)
    assert result.verdict is Verdict.DIFFERS and "of set 0, binding 9" in result.causes[0]


def shades(b, wrong):
    b.effect("demote_if", b.alu("flt", b.interpolate(2), 0.25 if wrong == "threshold" else 0.5))
    texel = b.components(b.texture("txb", "2d", 32, 4, {"coord": pair(b), "bias": b.constant(1.0 + (wrong == "bias"))}))
    slope = b.intrinsic("ddx" if wrong == "derivative" else "ddx_fine", b.alu("fmul", texel[0], b.interpolate(3)))
    b.export(texel[1], slope, b.flat(0, 1 + (wrong == "vertex")))


@pytest.mark.parametrize(
    ("target", "wrong", "cause"),
    [
        ("gfx704", "threshold", "the NIR discards the pixel of lane"),
        ("gfx900", "bias", "to mrt0.x, for lane"),
        ("gfx1030", "derivative", "to mrt0.y, for lane"),
        ("gfx1100", "vertex", "to mrt0.z, for lane"),
    ],
)
def test_pixels_and_their_exports_are_compared(target, wrong, cause):
    shader = built(shades, target, "")
    assert checked(shader).agrees
    result = checked(shader, built(shades, target, wrong))
    assert result.verdict is Verdict.DIFFERS and cause in result.causes[0]


def test_waves_have_helper_lanes_and_several_primitives():
    waves = [run.dispatch.waves[0] for run in search_for(built(shades, "gfx900", ""), CheckOptions(True)).runs()]
    assert sum(not each.covered.all() and each.primitives[-1] > 1 for each in waves) > len(waves) / 2
    assert all(each.covered.reshape(-1, 4).any(axis=1).all() for each in waves)


def marks(b, is_early):
    """All lanes store the same to the same place, so the memory cannot tell which did."""
    steps = [lambda: b.effect("demote_if", b.alu("bitnz", b.local_index(), 0)), lambda: b.store(1, 0, 7)]
    for step in steps[:: -1 if is_early else 1]:
        step()
    b.export(b.interpolate(0))


def test_a_store_in_a_demoted_lane_is_wrong_though_it_changes_nothing():
    late, early = (built(marks, "gfx1030", each) for each in (False, True))
    assert checked(late).agrees and checked(early).agrees
    assert "which is discarded; the NIR does not" in checked(late, early).causes[0]


def counts_lanes(b, with_helpers):
    slope = [b.intrinsic("ddx", b.interpolate(0))] if with_helpers else []
    total = b.intrinsic("reduce", b.local_index(), reduction_op="iadd")
    b.export(total, *(b.alu("iand", each, b.alu("ushr", total, 31)) for each in slope or [total]))


def test_helper_lanes_may_take_part_in_a_subgroup_operation_that_does_not_need_them():
    shader = built(counts_lanes, "gfx1100", False)
    assert checked(shader).agrees and checked(shader, built(counts_lanes, "gfx1100", True)).agrees


def test_helper_lanes_need_not_take_part_if_what_asks_for_them_is_folded():
    def build(b):
        uniform = b.intrinsic("quad_broadcast", b.load(0, 0, access="readonly|reorderable"), 3)
        b.export(uniform, b.intrinsic("reduce", b.local_index(), reduction_op="iadd"))

    shader = built(build, "gfx1100")
    assert "s_wqm" not in compile_shader(shader).assembly and checked(shader).agrees


def test_code_that_leaves_out_the_helper_lanes_of_a_derivative_differs():
    shader = built(lambda b: b.export(b.intrinsic("ddx", b.interpolate(0))), "gfx900")
    widening, nothing = (assemble(each, "gfx900")[:4] for each in ("s_wqm_b64 exec, exec", "s_mov_b64 exec, exec"))
    code = compile_shader(shader, options=Options(exact=True)).code.replace(widening, nothing)
    assert check_code(shader, code, CheckOptions(True, effort=0.1)).verdict is Verdict.DIFFERS


@pytest.mark.parametrize("name", ["demote_if", "terminate_if"])
def test_a_quad_without_a_live_lane_may_go_on(name):
    def build(b):
        slope, total = b.intrinsic("ddx", b.interpolate(0)), b.variable(0)
        with b.if_(b.alu("flt", b.interpolate(1), 1.0)):
            b.effect(name, b.alu("bitnz", b.local_index(), 4))
            b.assign(total, b.intrinsic("reduce", b.local_index(), reduction_op="iadd"))
        b.export(slope, total)

    assert checked(built(build, "gfx1030")).agrees


def steers_by_sums_of_products(b):
    x = b.alu("fadd", b.alu("fmul", b.interpolate(0), 0.3), b.interpolate(1))
    b.effect("demote_if", b.alu("flt", x, 0.1))
    scaled = b.variable(b.interpolate(2))
    with b.if_(b.alu("flt", b.alu("ffract", b.alu("fmul", x, 1e6)), 0.5)):
        b.assign(scaled, b.interpolate(3))
    b.export(b.components(b.texture("tex", "2d", 32, 4, {"coord": b.vector(x, x)}))[0], b.intrinsic("ddy", scaled))


def test_fusing_may_pick_another_texel_or_branch():
    result = checked(built(steers_by_sums_of_products, "gfx1030"), exact=False, effort=0.5)
    assert result.verdict is not Verdict.DIFFERS and not result.is_suspect


def test_the_search_finds_inputs_on_which_a_pixel_survives():
    def keeps_few(b):
        b.effect("terminate_if", b.alu("ine", b.alu("imul", b.flat(0), 3), 300))
        b.export(b.interpolate(0))

    assert checked(built(keeps_few, "gfx900"), effort=1).agrees


@pytest.mark.parametrize("discards", [False, True])
def test_a_constant_alpha_or_no_pixel_at_all_is_no_evidence(discards):
    def build(b):
        if discards:
            b.effect("demote")
        b.export(b.alu("fsqrt", b.alu("fsub", -1.0, b.alu("fabs", b.interpolate(0)))), b.constant(1.0))

    assert checked(built(build, "gfx900"), effort=0.02).verdict is Verdict.UNDECIDED


def test_each_element_of_an_array_is_an_image_of_its_own():
    def as_array(step):
        class Indexing(FragmentBuilder):
            def handle(self, _, words=8, offset=0):
                index = b.intrinsic("read_first_invocation", b.alu("iand", b.flat(0), 1))
                at = b.alu("iadd", b.alu("imul", index, step), 64 + offset)
                return b.intrinsic("load_smem_amd", b.intrinsic("load_scalar_arg_amd", base=1), at, components=words)

        b = Indexing("gfx1030")
        b.export(*b.components(b.texture("tex", "2d", 32, 4, {"coord": pair(b)})))
        abi = b.abi().replace('"offset": 64}', '"offset": 64, "count": 2}').replace('"offset": 160}', '"offset": 960}')
        return parse_nir(b.text(), abi=abi, name="built.nir")

    (use,) = image_uses(shader := as_array(96))
    assert (use.image.binding, use.sampler.binding, use.is_indexed) == (4, 4, True)
    assert checked(shader).agrees and checked(shader, as_array(0)).verdict is Verdict.DIFFERS


def test_both_colours_of_dual_source_blending_are_compared():
    def blending(second):
        b = FragmentBuilder("gfx1100")
        b.effect("export_dual_src_blend_amd", b.flat(0), b.flat(second), wrmask="x")
        abi = json.loads(b.abi())
        targets = abi["fragment"]["color_targets"]
        targets.append(targets[0] | {"mrt": 1, "location": 1})
        return parse_nir(b.text(), abi=json.dumps(abi))

    assert checked(blending(1)).agrees
    assert "to mrt1.x" in checked(blending(1), blending(2)).causes[0]
    plain = built(lambda b: b.export(*[b.flat(0)] * 4), "gfx1100")
    assert "must go to dual_src_blend0" in checked(blending(1), plain).causes[0]


def test_a_typed_attribute_gets_numbers_of_its_format():
    def build(b, numeric):
        x, y = b.components(b.fetch("load_typed_buffer_amd", 2, format=f"r16g16_{numeric}"))
        b.export(b.alu("fmul", x, y), x)

    shader = built(build, "gfx900", "float", kind=VertexBuilder)
    assert checked(shader).agrees
    assert "to pos0.x, for corner" in checked(shader, built(build, "gfx900", "snorm", kind=VertexBuilder)).causes[0]


def test_the_culling_of_an_ngg_shader_is_compared():
    shader = load_shader(CUBE / "cube.vs.nir")
    assert shader.abi.vertex.ngg.culling and checked(shader).agrees
    text = (CUBE / "cube.vs.nir").read_text().replace("= fmin ", "= fmax ")
    other = parse_nir(text, abi=(CUBE / "cube.vs.json").read_text(), name="other.nir")
    assert checked(shader, other).verdict is Verdict.DIFFERS


@pytest.mark.parametrize(
    "name", ["gfx1100/willems__gbuffer.vs", "gfx1201/granite__depth_alpha_test.fs", "gfx803/khronos__outline_msaa.fs"]
)
def test_acos_code_agrees(shared, name):
    path = shared / "sets" / "graphics" / "corpus" / f"{name}.nir"
    assert check_code(load_shader(path), path.with_suffix(".aco.bin").read_bytes(), CheckOptions(effort=0.1)).agrees
