"""Includes, and the sources that are refused."""

import struct
from pathlib import Path

import pytest

from egraph_backend import CaptureOptions, InputError, capture_shader
from egraph_backend.driver.glsl import compile_glsl
from tests.helpers.commands import refusal


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def value_of(includes, files):
    """What VALUE comes to. The includes start on line 3."""
    main = f"// #version 100\n#version 460\n{includes}\nlayout(binding = 0) buffer B {{ uint b; }};"
    for name, text in (files | {"src/main.comp": f"{main}\nvoid main() {{ b = 0xABC000u + VALUE; }}\n"}).items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    spirv = compile_glsl(Path("src/main.comp"), CaptureOptions(include_folders=["one", "two"]))
    (value,) = (word & 0xFFF for (word,) in struct.iter_unpack("<I", spirv) if word >> 12 == 0xABC)
    return value


def defining(*names):
    return {name: f"#define VALUE {number}" for number, name in enumerate(names, 1)}


@pytest.mark.parametrize(
    ("includes", "files"),
    [
        ('#include "a.h"', defining("src/a.h", "one/a.h")),
        ('#include "a.h"', defining("one/a.h", "two/a.h", "a.h")),
        ("#include <a.h>", defining("two/a.h", "src/a.h")),
        ('# include "d/b.h"', defining("src/d/a.h", "src/a.h") | {"src/d/b.h": '\ufeff#include "a.h"\n'}),
        ('#include "d/b.h"', defining("two/a.h", "src/a.h") | {"src/d/b.h": '#include "a.h"\n'}),
        ('#if 0\n#include <absent.h>\n#endif\n#include "../a.h"', defining("a.h")),
        ('#include "a.h"', {"src/a.h": '#ifndef VALUE\n#define VALUE 1\n#include "a.h"\n#endif\n'}),
    ],
)
def test_includes_are_found_where_glslc_finds_them(radv, includes, files):
    assert value_of(includes, files) == 1


@pytest.mark.parametrize(
    ("includes", "files", "message"),
    [
        ("#include <a.h>", {"two/a.h": "\nint a = nothing;\n"}, "two/a.h:2: 'nothing' : undeclared"),
        ('#include "a.h"\nint a = nothing;', {"src/a.h": "\n\n\n"}, "src/main.comp:4: 'nothing' : undeclared"),
        ("#include <a.h>", defining("src/a.h"), r"src/main.comp:3: '#include' .* a\.h"),
        ('#include "a.h"', {"src/a.h": '\n#include "b.h"\n'}, r"src/a.h:2: '#include' .* b\.h"),
        ('#include "a.h"', {"src/a.h": '#include "a.h"\n#include "a.h"\n'}, "src/a.h:1: .* nest too deeply"),
    ],
)
def test_errors_name_the_included_file(radv, includes, files, message):
    with pytest.raises(InputError, match=f"^{message}"):
        value_of(includes, files)


@pytest.mark.parametrize("command", ["compile", "capture"])
@pytest.mark.parametrize(("suffix", "tool"), [("hlsl", "dxc"), ("slang", "slangc"), ("wgsl", "naga")])
def test_other_languages_are_told_their_compiler(command, suffix, tool):
    Path(f"a.{suffix}").touch()
    message = refusal(command, f"a.{suffix}", "--target", "gfx1030")
    assert message.startswith(f"a.{suffix}: ") and f"`{tool} " in message and "a.spv" in message


def test_features_of_some_chips_are_refused_on_the_others(radv):
    Path("a.comp").write_text(
        "#version 460\n#extension GL_EXT_shader_realtime_clock : require\n"
        "layout(binding = 0) buffer B { uvec2 b; };\nvoid main() { b = clockRealtime2x32EXT(); }\n"
    )
    spirv = compile_glsl(Path("a.comp"), CaptureOptions())
    Path("a.spv").write_bytes(spirv[:20] + struct.pack("<2I", 2 << 16 | 17, 6022) + spirv[20:])  # one more capability
    assert "needs CooperativeMatrixKHR and shaderDeviceClock" in refusal("capture", "a.spv", "--target", "gfx704")
    assert "shader_clock" in capture_shader("a.spv", target="gfx1100").nir


def test_ray_queries_are_refused(radv):
    Path("a.comp").write_text(
        "#version 460\n#extension GL_EXT_ray_query : require\nvoid main() { rayQueryEXT q; rayQueryProceedEXT(q); }\n"
    )
    assert refusal("compile", "a.comp", "--target", "gfx1030").startswith("a.comp: ray queries")
