import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from egraph_backend.nir.divergence import analyze_divergence
from egraph_backend.nir.lcssa import close_loops
from egraph_backend.nir.reader import parse_shader, read_shader
from egraph_backend.nir.shader import Alu, Constant, instructions
from egraph_backend.support.errors import BackendError, InputError, UnsupportedError
from tests.helpers.shaders import HEADER, function, shader_of

BODY = """
con 32    %0 = @load_scalar_arg_amd (base=1, arg_upper_bound_u32_amd=0)
con 32    %1 = load_const (0xffff8000 = -32768 = 4294934528)
con 64    %2 = pack_64_2x32_split %0, %1 (0xffff8000)
con 32    %3 = load_const (0x00000000 = 0.000000)
con 32x4  %4 = @load_smem_amd (%2, %3 (0x0)) (align_mul=16, align_offset=0)
div 32    %5 = @load_vector_arg_amd (base=2, arg_upper_bound_u32_amd=63)
div 32x2  %6 = @load_ssbo (%4, %3 (0x0)) (access=none, align_mul=4, align_offset=0)
               // succs: b1
div loop {
    div block b1:  // preds: b0 b4
    div 32    %7 = phi b0: %3 (0x0), b4: %9
    div 1     %8 = uge %7, %5
    if %8 {
        div block b2:// preds: b1
        break
    } else {
        div block b3:  // preds: b1, succs: b4
    }
    div block b4:
    div 32    %9 = iadd.nuw %7, %6.y
}
con block b5:
div 32   %10 = fmul! %7, %6.x
               @store_ssbo (%10, %4, %3 (0x0)) (wrmask=x, access=none, align_mul=4, align_offset=0)
"""
TEXT = function(BODY)
ABI = {
    "target": "gfx1030",
    "wave_size": 64,
    "workgroup_size": [64, 1, 1],
    "abi": {
        "address32_hi": 0xFFFF8000,
        "args": [
            {"file": "s", "reg": 0, "size": 2, "name": "ring_offsets"},
            {"file": "s", "reg": 2, "size": 1, "name": "descriptor_set[0]"},
            {"file": "v", "reg": 0, "size": 1, "name": "local_invocation_id.x"},
        ],
    },
}
VERTEX = function("", "shader: MESA_SHADER_VERTEX\n")
ACO = "ACO shader stage: SW (CS), HW (COMPUTE_SHADER)\nBB0\n s1: %1:s[2] = p_startpgm\ndisasm:\n\ts_endpgm ; bf810000\n"


def outline(shader):
    return [(type(each).__name__, each.result and each.result.number) for each in instructions(shader.body)]


def test_what_a_line_says():
    found = {each.result.number: each for each in instructions(shader_of(BODY).body) if each.result}
    assert isinstance(found[1], Constant) and found[1].values == (0xFFFF8000,)
    assert isinstance(found[10], Alu) and found[10].exact and not found[9].exact
    assert [source.swizzle for source in found[9].sources] == [(0,), (1,)]
    assert (found[6].result.components, found[6].number("align_mul"), found[6].line) == (2, 4, 11)


@pytest.mark.parametrize(
    "text",
    [
        TEXT.replace("\n", "\r\n"),
        "\ufeff" + TEXT,
        TEXT.replace("    ", "\t"),
        TEXT.replace("\n", "  \n\n"),
        TEXT.replace(" ", "\xa0"),
        TEXT.replace("succs", "größe → 次"),
        TEXT.replace("\n", "\x1b[0m\n\x1b[32m"),
        TEXT.removeprefix(HEADER),
        TEXT.partition("{\n")[2].removesuffix("}\n"),
        f"WARNING: radv is not a conformant Vulkan implementation\n{VERTEX}{ACO}{TEXT}{ACO}",
    ],
    ids=["crlf", "bom", "tabs", "blank", "nbsp", "comments", "colours", "no header", "only the body", "log"],
)
def test_files_as_people_have_them(text):
    assert outline(parse_shader(text, "x.nir", "gfx900")) == outline(shader_of(BODY))


def test_one_of_several_shaders_is_picked_by_index():
    log = TEXT + ACO + function("32 %0 = undefined")
    assert outline(parse_shader(log, "x.log", "gfx900", index=2)) == [("Undefined", 0)]
    for index in (None, 3):
        with pytest.raises(InputError, match=r"2 compute shaders, at line 1, \d+; pick one with --index"):
            parse_shader(log, "x.log", "gfx900", index=index)


@pytest.mark.parametrize(
    ("old", "new", "line", "message"),
    [
        ("uge %7, %5", "uge %7, %55", 16, "%55 is not defined"),
        ("%10 = fmul", "%9 = fmul", 27, "%9 is defined twice"),
        ("fmul! %7", "fmul! %9", 27, "does not dominate"),
        ("uge %7, %5", "uge %7, %2", 16, "has 64 bits, but needs 32"),
        ("32   %10", "16   %10", 27, "declared as 16"),
        ("%6.y", "%6.z", 24, "components out of `xy`"),
        ("%6.y", "%6", 24, "reads 1 components"),
        (", b4: %9", "", 15, "one source for each predecessor"),
        ("if %8", "if %7", 17, "one boolean"),
        ("uge", "ugee", 16, "did you mean `uge`"),
        ("0x00000000 =", "0x100000000 =", 8, "does not fit"),
        ("con block b5:", "con block b5:\nbreak", 27, "outside any loop"),
        ("(%4, %3 (0x0)) (access", "(%3, %3 (0x0)) (access", 11, "not lowered yet"),
        ("@load_vector_arg_amd", "@load_local_invocation_id", 10, "not lowered yet"),
        ("@load_ssbo", "@image_load", 11, "not lowered yet"),
        ("@load_ssbo", "@load_sample_id", 11, "`load_sample_id` is not supported"),
        ("div 1     %8 = uge %7, %5", "vec1 1 ssa_8 = uge ssa_7, ssa_5", 16, "Mesa 23.1 and older"),
        ("COMPUTE", "FRAGMENT", 1, "needs its ABI file"),
        ("COMPUTE", "TESS_EVAL", 1, "tessellation evaluation shaders"),
        ("COMPUTE", "CLOSEST_HIT", 1, "ray shaders"),
        ("64, 1, 1", "64, 64, 1", 2, "1 to 1024 invocations"),
        ("align_mul=16", "align_mul=many", 9, "`align_mul` cannot be many"),
    ],
)
def test_bad_input_names_its_line_and_cause(old, new, line, message):
    with pytest.raises(BackendError, match=message) as raised:
        parse_shader(TEXT.replace(old, new), "x.nir", "gfx1030")
    assert (raised.value.file, raised.value.line) == ("x.nir", line)


def test_every_truncation_is_refused():
    for length in range(0, len(TEXT) - 1, 3):
        with pytest.raises(BackendError) as raised:
            parse_shader(TEXT[:length], "x.nir", "gfx1030")
        assert raised.value.line


def test_nesting_has_a_limit():
    def nested(depth):
        opening = "".join(f"if %0 {{\nblock b{100 + 3 * level}:\n" for level in range(depth))
        closing = (f"}} else {{\nblock b{101 + 3 * level}:\n}}\nblock b{102 + 3 * level}:\n" for level in range(depth))
        return "1 %0 = undefined\n" + opening + "".join(closing)

    assert not analyze_divergence(close_loops(deep := shader_of(nested(512)))).branch(deep.body[1])
    with pytest.raises(UnsupportedError, match="at most 512 deep"):
        shader_of(nested(513))


def test_the_default_abi_follows_the_use_of_arguments():
    abi = shader_of(BODY).abi
    assert abi.arguments[:3] == parse_shader(TEXT, "x.nir", None, json.dumps(ABI)).abi.arguments
    assert [(each.set, each.binding, each.offset) for each in abi.bindings] == [(0, 0, 0)]
    with pytest.raises(InputError, match=r"no x\.json beside it"):
        parse_shader(TEXT, "x.nir")


def test_the_abi_file_is_found_beside_the_shader(tmp_path):
    (tmp_path / "my shäder.nir").write_text(TEXT)
    (tmp_path / "my shäder.json").write_text(json.dumps(ABI | {"wave_size": 32}), encoding="utf-8-sig")
    assert read_shader(tmp_path / "my shäder.nir").abi.wave_size == 32
    with pytest.raises(InputError, match="it is for gfx1030, not gfx900"):
        read_shader(tmp_path / "my shäder.nir", "gfx900")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"workgroup_size": [32, 1, 1]}, "that of another shader"),
        ({"abi": ABI["abi"] | {"args": ABI["abi"]["args"][:2]}}, "no argument 2"),
        ({"abi": ABI["abi"] | {"address32_hi": 0}}, "that of another target"),
        ({"abi": ABI["abi"] | {"args": ABI["abi"]["args"][:1] * 2}}, "shares a register"),
        ({"target": "gfx1300"}, "not a supported target"),
        ({"target": "gfx900", "wave_size": 32}, "must be 64 on gfx900"),
        ({"wave_size": "64"}, "`wave_size` must be 32 or 64"),
        ({"config": {"float_mode": 1}}, "float mode 1 is not supported"),
        ({"constant_data": "xyz"}, "bytes in hex"),
        ({"version": 2}, "`version` must be 1"),
    ],
)
def test_an_abi_file_that_does_not_fit(change, message):
    with pytest.raises(BackendError, match=message):
        parse_shader(TEXT, "x.nir", None, json.dumps(ABI | change))


WORDS = TEXT.replace("\n", " \n ").replace("(", " ( ").replace(")", " ) ").replace(",", " , ").split(" ")
ODD_WORDS = ["", "%", "0", "-1", "9" * 30, "x", "{", "}", "=", "²", "٣", "\0", "32x16", "continue", "base=-1", "vec2"]
EDITS = st.tuples(
    st.sampled_from([at for at, word in enumerate(WORDS) if word]), st.sampled_from(ODD_WORDS + sorted(set(WORDS)))
)


@settings(max_examples=600)
@given(st.lists(EDITS, min_size=1, max_size=3), st.booleans())
def test_mangled_text_is_read_or_refused_with_a_line(edits, with_abi):
    words = dict(enumerate(WORDS)) | dict(edits)
    text = " ".join(words.values()).replace(" ( ", "(").replace(" ) ", ")").replace(" , ", ",")
    try:
        analyze_divergence(close_loops(parse_shader(text, "x.nir", "gfx1030", json.dumps(ABI) if with_abi else None)))
    except BackendError as error:
        assert error.file == "x.nir" and error.line <= text.count("\n") + 1


def test_real_dumps(shared):
    files = sorted(shared.glob("corpus/gfx*/*.nir"))[::25]
    assert {read_shader(file).abi.target for file in files} == {file.parent.name for file in files}
