"""Without an ABI file, a run gives the right value or names what the dump does not say."""

import json
import shutil
from pathlib import Path

import pytest

from egraph_backend import ShaderBuilder, compile_shader, load_shader, parse_nir
from egraph_backend.nir.shader import intrinsics
from tests.helpers.commands import EXAMPLES, egb, refusal

DUMPS = Path(__file__).parent / "dumps"
SCALE = (EXAMPLES / "scale.nir").read_text()
PUSH, WAVE32 = ((DUMPS / name).read_text() for name in ("push.nir", "wave32.nir"))
RUN = ("run", "bare.nir", "--target", "gfx1030", "--launch", "launch.json", "--out-dir", "out")


@pytest.fixture(autouse=True)
def _with_the_examples_launch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("launch.json", "source.bin", "result.bin"):
        shutil.copy(EXAMPLES / name, name)


@pytest.mark.parametrize(
    ("text", "unsaid"),
    [
        (PUSH, "which push constant or system value argument 2 holds"),
        (WAVE32, "the wave size"),
        (SCALE.replace("uniforms: 12", "uniforms: 16"), "which push constant"),
        (SCALE.replace("decl_function", "decl_var ssbo none A a (~0, 0, 2)\ndecl_function"), "set and binding"),
        (SCALE.replace("Source #0", "Source[2] #0"), "set and binding"),
        (SCALE.replace("64, 1, 1", "8, 8, 1").replace("amd=63", "amd=7"), "local inv"),
        (SCALE[SCALE.index("impl") :], "the workgroup's size"),
    ],
    ids=["push", "wave", "unread push constant", "unused binding", "array", "local ID", "no header"],
)
@pytest.mark.parametrize("way", [(), ("--interpret",)])
def test_a_guess_is_refused(text, unsaid, way):
    Path("bare.nir").write_text(text)
    message = refusal(*RUN, *way)
    assert unsaid in message and "egb capture" in message and not Path("out").exists()


def test_what_the_dump_determines_is_run():
    assert egb("run", EXAMPLES / "scale.nir", "--launch", "launch.json", "--out-dir", "right").exit_code == 0
    Path("bare.nir").write_text(SCALE.replace("(~0, 0, 0)", "(~0, 2, 3)").replace("(~0, 0, 1)", "(~0, 2, 7)"))
    launch = json.loads(Path("launch.json").read_text())
    for buffer, binding in zip(launch["buffers"], (3, 7), strict=True):
        buffer |= {"set": 2, "binding": binding}
    Path("launch.json").write_text(json.dumps(launch))
    assert egb(*RUN).exit_code == 0
    assert Path("out/result.bin").read_bytes() == Path("right/result.bin").read_bytes()


def test_foreign_code_needs_the_abi_file():
    Path("bare.nir").write_text(SCALE)
    code = ("--code", EXAMPLES / "scale.aco.bin")
    assert "the registers" in refusal(*RUN, *code)
    assert "the registers" in refusal("check", "bare.nir", "--target", "gfx1030", *code)


def test_the_assembly_says_what_it_assumes():
    assert "; push_constant[0]: s3\n" in compile_shader(parse_nir(PUSH, "gfx900")).assembly
    assert "assumes" not in compile_shader(EXAMPLES / "scale.nir").assembly


def test_built_text_needs_no_abi_file():
    b = ShaderBuilder("gfx1030", push_constants=3)
    b.store(1, 0, b.intrinsic("reduce", b.push_constant(2), reduction_op="iadd"))
    Path("bare.nir").write_text(b.text())
    assert egb(*RUN).exit_code == 0
    assert Path("out/result.bin").read_bytes()[:4] == (64 * 16).to_bytes(4, "little")


def test_what_is_not_guessed_is_what_radv_did(shared):
    determined = 0
    for file in sorted(shared.glob("corpus/gfx*/*.nir"))[::19]:
        real = load_shader(file)
        abi = real.abi if real.abi.constant_data else parse_nir(file.read_text(), real.abi.target).abi
        if abi.is_assumed and not abi.guesses:
            determined += 1
            for base in {each.number("base") for each in intrinsics(real.body) if each.name.endswith("_arg_amd")}:
                assert abi.arguments[base].name == real.abi.arguments[base].name
            ours, theirs = ({(b.set, b.binding, b.offset) for b in each.bindings} for each in (abi, real.abi))
            assert ours <= theirs and abi.float_mode == real.abi.float_mode
    assert determined > 5
