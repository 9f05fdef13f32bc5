import numpy as np
import pytest

from egraph_backend import (
    InputError,
    Options,
    OutOfSteps,
    ShaderBuilder,
    check_shader,
    compile_shader,
    run_expression,
    run_shader,
)
from tests.helpers.commands import EXAMPLES

WORDS = np.arange(64, dtype=np.uint32)
LAUNCH = {"groups": [1, 1, 1], "buffers": [{"set": 0, "binding": 0, "file": "words"}]}


def times(factor):
    b = ShaderBuilder("gfx1030", workgroup_size=64, wave_size=64)
    offset = b.alu("imul", b.global_index(), 4)
    b.store(0, offset, b.alu("imul", b.load(0, offset), factor))
    return b.shader("times")


def words_after(shader, **arguments):
    result = run_shader(shader, LAUNCH, files={"words": WORDS.tobytes()}, **arguments)
    return np.frombuffer(result.contents["words"], np.uint32).tolist()


def test_a_shader_runs_on_data_in_memory():
    assert words_after(times(3)) == words_after(times(3), interpret=True) == (3 * WORDS).tolist()
    assert words_after(times(3), code=compile_shader(times(5)).code) == (5 * WORDS).tolist()
    with pytest.raises(OutOfSteps):
        words_after(times(3), max_steps=2)


def test_a_bad_launch_is_refused():
    with pytest.raises(InputError, match=r"^<launch>: .*lacks `groups`"):
        run_shader(times(3), {})
    with pytest.raises(InputError, match="words"):
        run_shader(times(3), LAUNCH)


def test_an_expression_takes_bits_and_floats():
    assert run_expression("fmul(a, b)", "gfx900", {"a": 1.5, "b": 0x40000000}) == 0x40400000
    assert run_expression("iadd(a, b)", "gfx900", {"a": -1, "b": 3}, interpret=True) == 2
    with pytest.raises(InputError, match="`b` needs a value"):
        run_expression("iadd(a, b)", "gfx900", {"a": 1})


def test_a_check_tells_right_code_from_wrong():
    assert check_shader(times(3)).agrees
    wrong = check_shader(times(3), code=compile_shader(times(5)).code)
    assert (wrong.agrees, wrong.verdict.value, bool(wrong.causes)) == (False, "differs", True)


def test_a_draw_runs_on_a_pair_of_shaders():
    cube = EXAMPLES / "cube"
    shaders = cube / "cube.vs.nir", cube / "cube.fs.nir"
    result = run_shader(shaders, cube / "launch.json", options=Options(exact=True))
    assert result.contents == run_shader(shaders, cube / "launch.json", interpret=True).contents
    assert len(set(result.contents["color.bin"])) > 50
    with pytest.raises(InputError, match="runs in a draw"):
        run_shader(shaders[0], cube / "launch.json")
