import re
from pathlib import Path

import pytest

from benchmarks.generated import crowded
from egraph_backend import Compiler, Options, compile_shader, parse_nir
from egraph_backend.tools.dump import compile_and_dump
from tests.helpers.commands import egb

SHADER = Path(__file__).with_name("every_node.nir")
STAGES = ["translate", "saturate", "extract", "lower", "schedule", "allocate", "clean-up", "finish", "assemble"]


def sections(text):
    _, *parts = re.split(r"^; after (\S+)\n", text, flags=re.MULTILINE)
    return {stage: re.sub(" +", " ", part) for stage, part in zip(parts[::2], parts[1::2], strict=True)}


@pytest.fixture(scope="module")
def dumped():
    return sections(egb("compile", SHADER, "--target", "gfx1100", "--dump", "all").stdout)


def test_all_is_every_stage_of_the_pipeline(dumped):
    observed, shader = [], parse_nir(SHADER.read_text(), "gfx1100")
    compiled = Compiler().stages(shader, observe=lambda stage, _: observed.append(stage)).compiled
    assert list(dumped) == [*observed, "assemble"] == STAGES
    assert dumped["assemble"] == re.sub(" +", " ", compiled.assembly)


@pytest.mark.parametrize(
    ("stage", "pattern"),
    [
        ("translate", r"%9 = imul\(5, %1\) ; 32 bits, divergent, 0x0 to 0x13b"),
        ("translate", r"(?s)%4 = (\$s\d+) .*loop ; divergent.*Copy\(targets=\[\1\], sources=\[(\$s\d+)\]\)"),
        ("translate", r"break unless t\d+:test_mask ; divergent"),
        ("translate", r"Atomic\(access=Access\(space=lds, scope=workgroup\).*iadd, data=\[%4:vgpr\]\) ; line 21"),
        ("translate", r"Barrier\(execution=workgroup, memory=workgroup, spaces=\[lds\]\)"),
        ("translate", r"Subgroup\(.*@reduce\(reduction_op=umax, cluster_size=4\), sources=\[\[%11:register\]\]"),
        ("saturate", r"^stopped: saturated; rounds: \d"),
        ("saturate", r"%9 = imul\(5, %1\) .*\n( = .*\n)* = iadd\(.*\) \[times-above-power\]"),
        ("extract", r"\d\.\d\d %11:vgpr = v_mul_f32\(neg\(%8\), %9\) \[v-fmul\]"),
        ("lower", r"BB1: ; loop depth 1, to BB2 BB3"),
        ("lower", r"\$v\d+ = v_mul_f32 neg\(\$v\d+\), \$v\d+"),
        ("schedule", r"ds_add_u32 \$v\d+, \$v\d+ offset:4"),
        ("allocate", r"v\d = v_mul_f32 neg\(v\d\), v\d"),
        ("finish", r"s_waitcnt lgkmcnt\(0\)\n s_barrier"),
    ],
)
def test_what_a_stage_shows(dumped, stage, pattern):
    assert re.search(pattern, dumped[stage]), dumped[stage]


def test_the_costs_add_up():
    text = egb("compile", "-e", "iadd(imul(a@64, 5), b)", "--target", "gfx900", "--dump", "extract").stdout
    total, *costs = map(float, re.findall(r"\d+\.\d\d", text))
    assert "lo(a)" in text
    assert total == pytest.approx(sum(costs), abs=0.05)


def test_the_output_file_is_still_written(tmp_path):
    flags = ["--dump", "finish", "--dump", "lower", "-o", tmp_path / "out.bin"]
    assert list(sections(egb("compile", SHADER, "--target", "gfx900", *flags).stdout)) == ["lower", "finish"]
    assert (tmp_path / "out.bin").read_bytes() == compile_shader(SHADER, "gfx900").code


@pytest.mark.parametrize(
    ("flags", "message"),
    [(["parse"], "'translate', 'saturate'"), (["all", "--json"], "neither"), (["all", "--out-dir", "x"], "neither")],
)
def test_refusals(flags, message):
    done = egb("compile", SHADER, "--target", "gfx900", "--dump", *flags)
    assert (done.exit_code, done.stdout) == (2, "")
    assert message in done.stderr


def test_of_several_attempts_the_kept_one_shows(monkeypatch):
    shader, compiler = parse_nir(crowded(20).text(), "gfx900"), Compiler(Options(max_vgprs=16))
    monkeypatch.setattr("egraph_backend.pipeline.clean_up", lambda *_: None)
    texts = []
    for kept in (0, -1):
        monkeypatch.setattr("egraph_backend.pipeline.Retries.best", property(lambda self, at=kept: self.outcomes[at]))
        dumped = sections(compile_and_dump(compiler, shader, ["allocate", "clean-up"])[1])
        assert dumped["allocate"].strip() == dumped["clean-up"].strip()
        texts.append(dumped["allocate"])
    assert texts[0] != texts[1]
