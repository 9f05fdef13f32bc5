import json
import shlex
import struct

import pytest
from click.testing import CliRunner

from egraph_backend.cli.main import main
from egraph_backend.nir.builder import ShaderBuilder


def egb(line, **options):
    return CliRunner().invoke(main, shlex.split(line), catch_exceptions=False, **options)


def scaling(factor):
    b = ShaderBuilder("gfx900", 4)
    offset = b.alu("ishl", b.local_index(), 2)
    b.store(0, offset, b.alu("imul", b.load(0, offset), factor))
    return b.text()


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "triple.nir").write_text(scaling(3))
    (tmp_path / "double.nir").write_text(scaling(2))
    (tmp_path / "data.bin").write_bytes(struct.pack("<4I", 1, 2, 3, 4))
    launch = {"groups": [1, 1, 1], "buffers": [{"set": 0, "binding": 0, "file": "data.bin"}]}
    (tmp_path / "launch.json").write_text(json.dumps(launch))
    assert egb("compile double.nir --target gfx900 -o double.bin").exit_code == 0


@pytest.mark.parametrize(
    ("arguments", "printed"),
    [
        ("-e 'usub_sat(a, b)' a=0x10 b=3", "0xd  unsigned 13"),
        ("-e 'ushr(a@16, 4)' a=0xff00 --uniform a", "0xff0 "),
        ("-e 'ilt(a@64, 0)' a=-5", "0x1\n"),
        ("-e 'fmul(a, b)' a=1.5 b=-2.0 --interpret", "0xc0400000  unsigned 3225419776  signed -1069547520  float -3.0"),
    ],
)
def test_run_an_expression(arguments, printed):
    assert egb(f"run --target gfx900 {arguments}").stdout.startswith(printed)


@pytest.mark.parametrize(("way", "factor"), [("", 3), ("--interpret", 3), ("--code double.bin", 2)])
def test_run_a_shader(tmp_path, way, factor):
    assert egb(f"run triple.nir --target gfx900 --launch launch.json --out-dir out {way}").exit_code == 0
    assert (tmp_path / "out/data.bin").read_bytes() == struct.pack("<4I", *(factor * each for each in (1, 2, 3, 4)))


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("run triple.nir --launch launch.json --out-dir .", 2, "would overwrite an input"),
        ("run triple.nir --launch launch.json --out-dir out --max-steps 2", 3, "did not end within 2 steps"),
        ("run triple.nir", 2, "--launch and --out-dir"),
        ("run -e f2u32(a) a=inf --interpret", 1, "undefined"),
        ("run -e ineg(a)", 2, "`a` needs a value"),
        ("check -e ineg(a) --code double.bin --result x1", 2, "a register such as v0"),
        ("check triple.nir double.nir --code double.bin", 2, "go with one input"),
        ("check triple.nir missing.nir", 2, "missing.nir: cannot read it"),
    ],
)
def test_failures(tmp_path, arguments, status, message):
    result = egb(f"{arguments} --target gfx900")
    assert (result.exit_code, message in result.stderr, (tmp_path / "out").exists()) == (status, True, False)


def test_check_a_folder():
    result = egb("check . --target gfx900 --effort 0.1 -j 2 --json")
    verdicts = [(each["name"], each["verdict"]) for each in json.loads(result.stdout)]
    assert (result.exit_code, verdicts) == (0, [("double.nir", "agrees"), ("triple.nir", "agrees")])


def test_check_standard_input():
    assert egb("check - --target gfx900 --effort 0.1", input=scaling(5)).stdout.startswith("agrees     <stdin>")


def test_a_difference_says_how_to_reproduce_it():
    result = egb("check triple.nir --target gfx900 --code double.bin --seed 5 --effort 0.1")
    assert result.exit_code == 1 and "of set 0, binding 0" in result.stdout
    assert egb(result.stdout.partition("reproduce: egb ")[2]).stdout == result.stdout
