"""Against the real RADV and glslang."""

import json
import struct
import subprocess
from pathlib import Path

import pytest

from egraph_backend import CaptureOptions, ToolError, capture_shader, compile_shader
from egraph_backend.driver.cache.binary import check_listing
from egraph_backend.driver.glsl import compile_glsl
from egraph_backend.driver.radv import DriverFailure, Radv, Route
from egraph_backend.driver.vulkan.device import Driver
from egraph_backend.machine.chips import MAIN_TARGETS
from tests.helpers.commands import EXAMPLES, copy_example, egb, refusal

SCALE = EXAMPLES / "scale.comp"
HEAD = """#version 460
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
layout(local_size_x = 64) in;
layout(binding = 0) buffer Data { uint data[]; };
"""


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def glsl(body, declarations="", name="shader.comp"):
    """The declarations are on line 6, and the body on line 7."""
    Path(name).write_text(f"{HEAD}{declarations}\nvoid main() {{ uint i = gl_GlobalInvocationID.x; {body} }}\n")
    return Path(name)


def test_the_example_is_what_its_source_gives(radv):
    assert egb("capture", SCALE, "--target", "gfx1030").exit_code == 0
    assert Path("scale.aco.bin").read_bytes() == (EXAMPLES / "scale.aco.bin").read_bytes()
    assert compile_shader("scale.nir") == compile_shader(SCALE, "gfx1030") == compile_shader(EXAMPLES / "scale.nir")
    assert "s_endpgm" in Path("scale.aco.s").read_text()


@pytest.mark.parametrize("target", MAIN_TARGETS)
def test_the_example_computes_what_its_source_says(radv, target):
    """Both our code and ACO's, which holds the ABI file to what ACO took it to be."""
    assert egb("capture", SCALE, "--target", target).exit_code == 0
    count, gain, black = struct.unpack("<3I", bytes.fromhex("3c0000008001000010000000"))
    expected = bytes(min(max(byte * gain // 256 - black, 0), 255) for byte in range(4 * count)).ljust(256, b"\0")
    for folder, code in (("ours", []), ("aco", ["--code", "scale.aco.bin"])):
        done = egb("run", "scale.nir", "--launch", EXAMPLES / "launch.json", "--out-dir", folder, *code)
        assert done.exit_code == 0, done.output
        assert Path(folder, "result.bin").read_bytes() == expected


@pytest.mark.parametrize("target", MAIN_TARGETS)
def test_captures_equal_the_corpus(radv, shared, target):
    for file in sorted(shared.glob(f"corpus/{target}/*.nir"))[MAIN_TARGETS.index(target) :: 40]:
        captured = capture_shader(shared / "corpus" / "spirv" / f"{file.stem}.spv", target=target)
        assert (captured.nir, captured.aco_code) == (file.read_text(), file.with_suffix(".aco.bin").read_bytes())
        ours, theirs = json.loads(captured.abi), json.loads(file.with_suffix(".json").read_text())
        for key in ours.keys() - {"driver", "spec_constants", "instruction_float_controls"}:
            assert ours[key] == theirs[key]


def test_flags_reach_glslang_and_radv(radv):
    Path("my headers").mkdir()
    Path("my headers/far.glsl").write_text("const uint FAR = 0x1000u;\n")
    Path("near.glsl").write_text('#include "far.glsl"\nlayout(constant_id = 3) const uint SPECIAL = 0;\n')
    source = glsl("data[i] = FAR + SPECIAL + DEFINED;", '#include "near.glsl"', name="-größe 1.comp")
    source.write_bytes(b"\xef\xbb\xbf" + source.read_bytes().replace(b"\n", b"\r\n"))
    flags = ["--spec", "3=0x200", "-D", "DEFINED=0x34", "-I", "my headers", "--wave-size", "32"]
    program = json.loads(egb("compile", "--target", "gfx1100", "--json", *flags, "--", source).stdout)
    assert (program["name"], program["wave_size"]) == ("-größe 1", 32)
    assert "0x1234" in program["assembly"]


def test_settings_beside_the_source_yield_to_flags_and_are_never_overwritten(radv):
    source = glsl(
        "data[i] = A + B;", "layout(constant_id = 0) const uint A = 0; layout(constant_id = 1) const uint B = 0;"
    )
    Path("shader.json").write_text('{"spec": {"0": 4096, "1": 1, "9": 9}, "wave_size": 32}')
    program = compile_shader(source, "gfx1030", capture=CaptureOptions(spec={1: 2}))
    assert program.wave_size == 32
    assert "0x1002" in program.assembly
    assert "would overwrite an input" in refusal("capture", source, "--target", "gfx1030")


def test_an_earlier_capture_does_not_steer_the_next(radv):
    source = glsl("data[i] = i;")
    assert egb("capture", source, "--target", "gfx1030", "--wave-size", "32").exit_code == 0
    assert egb("capture", source, "--target", "gfx900").exit_code == 0
    assert compile_shader("shader.nir").target == "gfx900"


def test_constant_data_is_captured(radv):
    table = [index * 0x01010101 ^ 0x1234567 for index in range(40)]
    source = glsl("data[i] = TABLE[data[i]];", f"const uint TABLE[] = uint[]({', '.join(map(str, table))});")
    assert capture_shader(source, target="gfx900").shader().abi.constant_data == struct.pack("<40I", *table)


def test_sets_and_push_constants_that_are_too_many_for_sgprs(radv):
    buffers = "".join(f"layout(set = {n}, binding = 1) buffer B{n} {{ uint d{n}[]; }};" for n in range(1, 20))
    terms = " + ".join(f"d{n}[i]" for n in range(1, 20))
    source = glsl(f"data[i] = a[a[0] & 31] + {terms};", f"{buffers} layout(push_constant) uniform P {{ uint a[32]; }};")
    assert egb("capture", source, "--target", "gfx803").exit_code == 0
    assert {"descriptor_sets_ptr", "push_constants_ptr"} <= set(Path("shader.json").read_text().split('"'))
    files = [{"set": n, "binding": min(n, 1), "file": f"{n}.bin"} for n in range(20)]
    for n in range(20):
        Path(f"{n}.bin").write_bytes(struct.pack("<I", 1 << n) * 64)
    pushed = struct.pack("<32I", 31, *[0] * 30, 1 << 31).hex()
    Path("launch.json").write_text(json.dumps({"groups": [1, 1, 1], "push_constants": pushed, "buffers": files}))
    for folder, code in (("ours", []), ("aco", ["--code", "shader.aco.bin"])):
        assert egb("run", "shader.nir", "--launch", "launch.json", "--out-dir", folder, *code).exit_code == 0
        assert Path(folder, "0.bin").read_bytes() == struct.pack("<I", 0x800FFFFE) * 64


def test_debugging_variables_change_nothing(radv, monkeypatch):
    monkeypatch.setenv("ACO_DEBUG", "noopt")
    monkeypatch.setenv("RADV_PERFTEST", "cswave32")
    assert capture_shader(SCALE, target="gfx1030").aco_code == (EXAMPLES / "scale.aco.bin").read_bytes()


@pytest.mark.parametrize(
    ("body", "declarations", "flags", "message"),
    [
        ("data[i] = nothing;", "", [], "shader.comp:7: 'nothing' : undeclared identifier"),
        ("", '#include "absent.glsl"', [], "shader.comp:6: '#include' : Could not process include directive"),
        ("data[i] = uint(float16_t(i));", "", [], "shader.comp: it needs Float16, which RADV does not offer on gfx704"),
        ("", "", ["--wave-size", "32"], "shader.comp: a wave on gfx704 has 64 lanes"),
        ("data[i] = a[i];", "layout(push_constant) uniform P { uint a[65]; };", [], "shader.comp: it has 260 bytes"),
        ("data[i] = a;", "layout(set = 40, binding = 0) buffer B { uint a; };", [], "shader.comp: set 40, binding 0"),
        ("", "", ["-D", ""], "shader.comp: a macro is given as NAME or NAME=VALUE"),
        ("", "", ["--mesa", "."], ".: there is no libvulkan_radeon.so here"),
        ("", "", ["--mesa", "shader.comp"], "egb: RADV cannot be used"),
    ],
)
def test_refusals(radv, body, declarations, flags, message):
    assert refusal("capture", glsl(body, declarations), "--target", "gfx704", *flags).startswith(message)
    assert [path.name for path in Path().iterdir()] == ["shader.comp"]


def test_spirv_of_another_stage_than_its_name_says(radv):
    Path("a.vert").write_text("#version 450\nvoid main() { gl_Position = vec4(0); }\n")
    subprocess.run(["glslangValidator", "--quiet", "-V", "a.vert", "-o", "a.spv"], check=True)
    assert "but a vertex shader; name the file NAME.vert.spv" in refusal("compile", "a.spv", "--target", "gfx900")


def test_what_the_backend_lacks_is_cited_by_its_line_in_the_nir(radv):
    extensions = "ARB_sparse_texture2", "ARB_gpu_shader_int64", "EXT_shader_image_int64"
    declarations = "".join(f"#extension GL_{each} : require\n" for each in extensions)
    declarations += "layout(binding = 1, r64ui) uniform u64image2D picture;"
    source = glsl("u64vec4 texel; data[i] = sparseImageLoadARB(picture, ivec2(i), texel);", declarations)
    file, line, _ = refusal("compile", source, "--target", "gfx900").split(":", 2)
    assert file == "shader.comp (NIR)"
    assert "sparse_load" in capture_shader(source, target="gfx900").nir.splitlines()[int(line) - 1]


def test_spirv_that_stops_the_driver_costs_one_shader(radv):
    good = compile_glsl(SCALE, CaptureOptions())
    Path("good.spv").write_bytes(good)
    Path("bad.spv").write_bytes(good[:20] + struct.pack("<I", 1 << 16 | 0xFFF) + good[20:])
    done = egb("capture", ".", "--target", "gfx900", "--out-dir", "out")
    assert done.exit_code == 2
    assert done.stderr.startswith("bad.spv: RADV could not compile it")
    assert {path.name.partition(".")[0] for path in Path("out").iterdir()} == {"good"}


def test_an_old_mesa_is_refused_by_its_version(monkeypatch):
    monkeypatch.delenv("EGB_MESA", raising=False)
    try:
        driver = Radv("libvulkan_radeon.so").ask(Route.NULL_DEVICE, ("polaris10",), Driver.facts)
    except DriverFailure:
        pytest.skip("the system has no RADV with a null device")
    if driver.release >= (25, 0):
        pytest.skip("the system's RADV is new enough")
    assert f"{driver.driver}, which is too old; install" in refusal("capture", SCALE, "--target", "gfx1100")


def test_code_must_agree_with_the_listing():
    listing = "s_nop 0 ; bf800000\n(then repeated 1 times)\ns_endpgm ; bf810000\n"
    check_listing(listing, struct.pack("<3I", 0xBF800000, 0xBF800000, 0xBF810000))
    with pytest.raises(ToolError):
        check_listing(listing, struct.pack("<2I", 0xBF800000, 0xBF810000))


def test_doctor_says_how_to_get_what_is_missing(monkeypatch):
    monkeypatch.setenv("PATH", ".")
    done = egb("doctor", "--mesa", ".", "--json")
    tools = {each["name"]: each for each in json.loads(done.stdout)}
    assert done.exit_code == 0
    assert not tools["RADV"]["usable"]
    assert not tools["glslangValidator"]["usable"]
    assert "apt install glslang-tools" in tools["glslangValidator"]["detail"]
    assert "apt install glslang-tools" in refusal("compile", SCALE, "--target", "gfx900")


def test_compare_counts_acos_code_as_aco_does():
    compared = json.loads(egb("compare", EXAMPLES / "scale.nir", "--json").stdout)
    stated, program = json.loads((EXAMPLES / "scale.json").read_text())["stats"], compile_shader(EXAMPLES / "scale.nir")
    for ours, acos in (("code_size", "Code size"), ("instructions", "Instructions"), ("valu", "VALU")):
        assert compared["aco"]["stats"][ours] == stated[acos]
        assert compared["egb"]["stats"][ours] == program.stats[ours]


def test_compare_takes_glsl_as_it_takes_its_capture(radv):
    shown = egb("compare", SCALE, "--target", "gfx1030").stdout
    assert shown == egb("compare", EXAMPLES / "scale.nir").stdout
    assert shown.split()[:3] == ["egb", "|", "ACO"]
    assert shown.count("s_endpgm") == 2


def test_compare_gives_the_means_of_a_folder_and_goes_on_after_a_failure():
    for name in ("a", "b", "lonely"):
        copy_example(Path("in"), name)
    Path("in/a.aco.bin").write_bytes((EXAMPLES / "scale.aco.bin").read_bytes())
    Path("in/b.aco.bin").write_bytes(compile_shader("in/b.nir").code)
    done = egb("compare", "in", "--json", "-j", "2")
    assert (done.exit_code, done.stderr.count("\n")) == (2, 1) and "in/lonely.nir: ACO's code is not in" in done.stderr
    (means,), (first, second) = (json.loads(done.stdout)[key] for key in ("targets", "shaders"))
    assert (first["aco"]["alu"], first["aco"]["valu"], second["aco"]) == (35, 33, second["egb"])
    assert means["mean_ratios"]["alu"] == pytest.approx((first["egb"]["alu"] / 35) ** 0.5)
    assert (means["shaders"], means["more_alu"]) == (2, 0)
    row = egb("compare", "in").stdout.splitlines()[1].split()
    assert row == ["ALU", "instructions", f"{means['mean_ratios']['alu']:.3f}", "1", "0"]


def test_compare_needs_acos_code():
    shader = copy_example(Path(), "a")
    assert "ACO's code is not in a.aco.bin" in refusal("compare", shader)
    Path("a.aco.bin").write_bytes(struct.pack("<I", 0xBF820007))
    assert "a branch goes to byte 0x20" in refusal("compare", shader)
