"""`egb patch`, on caches and logs from the real RADV."""

import json
import struct
from pathlib import Path

import pytest
from attrs import evolve

from egraph_backend import Compiler, PatchOptions, patch_cache
from egraph_backend.check.results import CheckResult, Verdict
from egraph_backend.driver.cache.container import cache_entries
from egraph_backend.tools.patch import patching, replacement
from tests.helpers.applications import binaries_of
from tests.helpers.commands import egb, refusal

VERTEX_INPUT, COLOR_WRITE_MASK = 1000352000, 1000455012  # VkDynamicState


def patch(app, output="out.cache", **choices):
    return patch_cache(*app, output, patch=PatchOptions(**{"effort": 0.1, **choices}))


def patched_numbers(report):
    return [each.number for each in report.shaders if each.patched]


@pytest.fixture
def unchecked(monkeypatch):
    monkeypatch.setattr(replacement, "check_code", lambda *_, **__: CheckResult("", "", Verdict.AGREES))


def test_only_what_the_table_says_changes(app):
    before = app.cache.read_bytes()
    flags = ["--log", app.log, "-o", "out.cache", "--effort", "0.1", "--only", "1-3"]
    result = json.loads(egb("patch", app.cache, *flags, "--json").stdout)
    assert (result["target"], result["patched"], app.cache.read_bytes()) == ("gfx900", 3, before)
    assert [each["stage"] for each in result["shaders"]] == ["compute"] * 3 + ["fragment", "vertex"]
    rows = [each for each in result["shaders"] if each["patched"]]
    assert all(
        each["reason"] == "the check agrees" and each["after"]["cycles"] < each["before"]["cycles"] for each in rows
    )
    pairs = list(zip(cache_entries(before), cache_entries(Path("out.cache").read_bytes()), strict=True))
    assert all(old.key == new.key for old, new in pairs)
    assert {f"cs-{old.key[:4].hex()}" for old, new in pairs if old.data != new.data} == {each["name"] for each in rows}
    done = egb("patch", app.cache, *flags)
    assert done.stdout.splitlines()[1].split()[:3] == ["1", rows[0]["name"], "patched"]
    assert "3 of 5 shaders patched, for gfx900" in done.stdout and "3 of the decisions" in done.stderr


def test_vertex_and_fragment_shaders_are_checked_too(app):
    rows = patch(app, only="vs-*,fs-*", always=True).shaders[3:]
    assert [(each.patched, each.reason) for each in rows] == [(True, "the check agrees")] * 2


def test_each_shader_keeps_its_own_constant_data(app, unchecked):
    patch(app, only="2-3")
    old, new = binaries_of(app.cache.read_bytes()), binaries_of(Path("out.cache").read_bytes())
    tables = {key: each.constant_data(128)[0] for key, each in old.items() if len(each.trailer) > 128}
    assert len(set(tables.values())) == 2
    assert all(new[key].code != old[key].code and table in new[key].trailer for key, table in tables.items())


def test_with_nothing_chosen_the_output_is_the_input(app):
    assert patch(app, skip="*").patched == 0
    assert Path("out.cache").read_bytes() == app.cache.read_bytes()


def test_a_bisection(app, unchecked):
    report = patch(app, always=True)
    assert patched_numbers(report) == [1, 2, 3, 4, 5]
    assert patched_numbers(patch(app, always=True, only=["2-", 1], skip="3,vs-*")) == [1, 2, 4]
    again = patch(app, always=True, only=report.shaders[2].name)
    assert (patched_numbers(again), again.resumed) == ([3], 1)


def test_a_patched_cache_can_be_patched_further(app, unchecked):
    patch(app, "half.cache", only="1")
    report = patch(app._replace(cache="half.cache"), only="1-3")
    assert patched_numbers(report) == [2, 3] and report.shaders[-1].reason == "it already has our code"


def test_an_interrupted_run_writes_nothing_and_the_next_goes_on(app, unchecked, monkeypatch):
    decided = []

    def decide(*arguments):
        if len(decided) == 2:
            raise KeyboardInterrupt
        decided.append(replacement.decide(*arguments))
        return decided[-1]

    Path("out.cache").write_bytes(b"old")
    with monkeypatch.context() as interrupted, pytest.raises(KeyboardInterrupt):
        interrupted.setattr(patching, "decide", decide)
        patch(app)
    assert {each.name for each in Path().iterdir()} == {"egb-cache", "out.cache"}
    assert Path("out.cache").read_bytes() == b"old"
    assert patch(app).resumed == 2
    damaged = next(Path("egb-cache").glob("patches/*/*"))
    damaged.write_bytes(damaged.read_bytes()[:-1])
    assert patch(app, "again.cache").resumed == 4
    assert Path("again.cache").read_bytes() == Path("out.cache").read_bytes()


def test_several_processes_give_the_same_cache(app, monkeypatch):
    patch(app, only="1-2")
    monkeypatch.setenv("EGB_CACHE_DIR", "other")
    assert patch_cache(*app, "two.cache", patch=PatchOptions(only="1-2", effort=0.1), jobs=2).resumed == 0
    assert Path("two.cache").read_bytes() == Path("out.cache").read_bytes()


def test_wrong_code_is_kept_out(app, monkeypatch):
    def miscompile(self, shader):
        program = self.stages(shader).compiled
        words = list(struct.unpack(f"<{len(program.code) // 4}I", program.code))
        (index,) = [index for index, word in enumerate(words) if word & 0xFFFF8000 == 0xD1358000]  # v_sub_u32 clamp
        words[index] &= ~0x8000
        return evolve(program, code=struct.pack(f"<{len(words)}I", *words))

    monkeypatch.setattr(Compiler, "compile", miscompile)
    row = patch(app, only="1", effort=1).shaders[0]
    assert not row.patched and row.reason.startswith("the check objects: ")


@pytest.mark.parametrize(("is_suspect", "strict", "patched"), [(0, 0, 1), (0, 1, 0), (1, 0, 0)])
def test_an_undecided_check(app, monkeypatch, is_suspect, strict, patched):
    result = CheckResult("", "", Verdict.UNDECIDED, ("why",), is_suspect=is_suspect)
    monkeypatch.setattr(replacement, "check_code", lambda *_, **__: result)
    row = patch(app, only="1", strict=strict).shaders[0]
    assert (row.patched, row.reason) == (
        patched,
        "the check objects: why" if is_suspect else "the check is undecided: why",
    )


def test_what_is_no_better_in_doubt_refused_or_not_logged_is_kept(build, unchecked):
    graphics = build.graphics()
    dynamic = evolve(graphics, graphics=evolve(graphics.graphics, dynamic=(VERTEX_INPUT, COLOR_WRITE_MASK)))
    requests = [build.compute("7u"), build.compute(size=64), build.compute(size=32), dynamic]
    app = build.application([*requests, build.compute("x * x")])._replace(log=build.application(requests).log)
    assert [each.reason for each in patch(app).shaders] == [
        "no better: as many cycles",
        *["in doubt: shader 3 has the same code, but other NIR"] * 2,
        "refused: a shader with a fragment epilog is not supported",
        "refused: a shader with a vertex prolog is not supported",
        "not in the log",
    ]
    narrow = build.application(requests[2:3])
    assert patch(app._replace(log=narrow.log)).shaders[0].reason.endswith("the same code with other settings too")
    assert patch(build.application(requests[1:2])._replace(log=narrow.log)).shaders[0].reason.startswith("in doubt")


def test_a_log_as_people_have_it(app, unchecked):
    patch(app)
    noisy = app.log.read_bytes().replace(b"disasm:\n", b"disasm:\ngame: caf\xe9 loaded\n").replace(b"\n", b"\r\n")
    Path("noisy.log").write_bytes(b"\xef\xbb\xbf" + noisy + b"game: bye\r\n" * 3000)
    assert patch(app._replace(log="noisy.log"), "noisy.cache").patched >= 3
    assert Path("noisy.cache").read_bytes() == Path("out.cache").read_bytes()


def test_refusals(app, build, requests, new_mesa):
    Path("empty.log").write_text("hello\n")
    other_chip, other_mesa = build.application(requests, "gfx1100"), build.application(requests, mesa=new_mesa)
    for flags, message in (
        (["--log", other_chip.log], "the log is from another chip, build of Mesa or application"),
        (["--log", other_mesa.log], "the log is from another Mesa than the cache"),
        (["--log", build.application(requests[:1], "gfx704").log], "the log does not have the words of ACO's code"),
        (["--log", "empty.log"], "empty.log: there is no shader here"),
        (["--log", "absent.log"], "absent.log: cannot read it"),
        (["--target", "gfx1030"], "the cache is for gfx900 (PCI device 1002:6860), not gfx1030"),
        (["--only", "cs-nothing"], "--only: no shader is 'cs-nothing'"),
        (["--skip", "5-2"], "--skip: the range 5-2 runs backwards"),
        (["-o", app.cache], "this output would overwrite an input"),
        (["-o", "empty.log/out.cache"], "cannot write it"),
    ):
        assert message in refusal("patch", app.cache, "--log", app.log, "-o", "out.cache", *flags)
    assert [each.name for each in Path().iterdir()] == ["empty.log"]
