import pytest

from egraph_backend.interpret.run import interpret
from egraph_backend.launch.description import Launch
from egraph_backend.launch.dispatch import Dispatch
from egraph_backend.launch.errors import Fault
from egraph_backend.launch.memory import Page
from egraph_backend.nir.reader import parse_shader
from tests.helpers.images import ADDRESS, Placed, words
from tests.helpers.shaders import function

SAMPLE = "32x4 %9 = (float32)tex %1 (texture_handle), %2 (sampler_handle), {} (coord), 0 (texture), 0 (sampler), {}"
STORE = "@bindless_image_store (%1, %6, %3, %9, %3) (image_dim=2D, image_array=false, src_type=float32)"


def run(body, lanes=4, **launch):
    """%1 is an image of 2 by 2 texels that hold 0 to 3, and %2 a sampler. Returns the texels afterwards."""
    placed = Placed("gfx1030", "2d", (2, 2, 1))
    image, sampler = (", ".join(map(hex, words(each))) for each in (placed.descriptor, placed.sampler()))
    constants = f"""32x8 %1 = load_const ({image})
        32x4 %2 = load_const ({sampler})
        32 %3 = load_const (0x0)
        32x2 %4 = load_const (0x3f400000, 0x3f400000)
        32x2 %5 = undefined
        32x4 %6 = load_const (0x0, 0x0, 0x0, 0x0)
        32x3 %7 = load_const (0x0, 0x0, 0x0)
    """
    text = function(constants + body, f"shader: MESA_SHADER_COMPUTE\nworkgroup_size: {lanes}, 1, 1\n")
    dispatch = Dispatch(parse_shader(text, "test.nir", "gfx1030"), Launch(**launch))
    dispatch.memory.put(ADDRESS, placed.memory.get(ADDRESS & -1024, 1024)[ADDRESS % 1024 :][:16])
    interpret(dispatch)
    placed.memory = dispatch.memory
    return placed.content()


def test_a_sample_is_stored():
    assert run(f"{SAMPLE.format('%4', '2D')}\n{STORE}") == [3, 1, 2, 3]


@pytest.mark.parametrize(
    ("body", "lanes", "message"),
    [
        (SAMPLE.format("%4", "2D"), 7, "needs the quad of lane 4, which was not all computed"),
        (SAMPLE.format("%5", "2D"), 4, "the `coord` of `tex` has undefined bits in lane 0"),
        (SAMPLE.format("%7", "3D"), 4, "the image is 2d, but the instruction takes 3d"),
        (f"32x4 %9 = undefined\n{STORE}", 4, "writes undefined bits"),
    ],
)
def test_faults(body, lanes, message):
    with pytest.raises(Fault, match=message):
        run(body, lanes)


def test_on_generated_inputs_an_undefined_coordinate_spoils_only_the_result():
    sample, generated = SAMPLE.format("%5", "2D"), {"background": lambda _: Page(0)}
    assert run(sample, **generated) == [0, 1, 2, 3]
    with pytest.raises(Fault, match="the `coord` of `bindless_image_store` has undefined bits"):
        run(f"{sample}\n{STORE.replace('%6', '%9')}", **generated)
