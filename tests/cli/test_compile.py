import json
import os
import select
import signal
import subprocess
from pathlib import Path

import pytest

from benchmarks.generated import mixed, nested
from egraph_backend import Compiler, compile_shader
from egraph_backend.cli import outputs
from tests.helpers.commands import EGB, EXAMPLES, copy_example, egb, refusal

SCALE = EXAMPLES / "scale.nir"


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def files_in(folder):
    return {path.name: path.read_bytes() for path in sorted(Path(folder).iterdir())}


def test_each_kind_of_output():
    shader, program = copy_example(Path("my shaders"), "größe 2.x"), compile_shader(SCALE)
    assert egb("compile", shader).stdout == program.assembly
    for name in ("a b.s", "a b.bin", "a b.o"):
        assert egb("compile", shader, "-o", Path("new folder", name)).output == ""
    written = files_in("new folder")
    assert written.pop("a b.o").startswith(b"\x7fELF")
    assert written == {"a b.bin": program.code, "a b.s": program.assembly.encode()}
    assert json.loads(egb("compile", shader, "--json").stdout)["code_size"] == len(program.code)


def test_standard_input_is_like_a_file_with_no_abi():
    Path("alone.nir").write_bytes(SCALE.read_bytes())
    pasted = b"\xef\xbb\xbf" + SCALE.read_bytes().replace(b"\n", b"\r\n")
    piped = egb("compile", "-", "--target", "gfx1030", stdin=pasted)
    assert "buffer_store_dword" in piped.stdout
    assert piped.stdout == egb("compile", "alone.nir", "--target", "gfx1030").stdout


@pytest.mark.parametrize(
    ("arguments", "stdin", "message"),
    [
        (["-"], b"", "<stdin>: this needs --target"),
        (["-", "--target", "gfx900"], b"", "<stdin>:1: there is no NIR here"),
        (["-", "--target", "gfx900"], b"#version 450\n", "<stdin>: standard input takes NIR"),
        (["-e", "ineg(a)"], None, "egb: an expression needs --target"),
        (["-e", "ineg(a)", "--target", "gfx1300"], None, "egb: 'gfx1300' is not a supported target"),
        (["absent.nir"], None, "absent.nir: cannot read it"),
        (["blur.geom", "--target", "gfx900"], None, "blur.geom: geometry shaders are not supported"),
        (["blur.comp"], None, "blur.comp: this needs --target"),
        ([SCALE, "--spec", "0=1"], None, f"{SCALE}: flags of a capture, such as --spec"),
        ([SCALE, "-o", "out.txt"], None, "out.txt: an output's name must end in"),
        ([SCALE, "-o", SCALE / "out.s"], None, f"{SCALE}/out.s: cannot write it"),
        ([".", "--out-dir", "out"], None, ".: there is no .nir"),
        ([SCALE, "--out-dir", "out", "--target", "gfx9"], None, "egb: 'gfx9' is not a supported target"),
    ],
)
def test_refusals(arguments, stdin, message):
    assert refusal("compile", *arguments, stdin=stdin).startswith(message)
    assert files_in(".") == {}


def test_outputs_never_replace_inputs():
    one, _ = copy_example(Path("one"), "a"), copy_example(Path("two"), "a")
    Path("link").symlink_to("one")
    before = files_in("one"), files_in("two")
    for folder in ("one", "link", "two"):
        assert "would overwrite an input" in refusal("compile", one, "--out-dir", folder)
    assert "would overwrite those of one/a.nir" in refusal("compile", "one", "two", "--out-dir", "out")
    assert (files_in("one"), files_in("two")) == before


def test_a_batch_goes_on_after_bad_input():
    broken = [copy_example(Path("in"), name) for name in "abc"][1]
    broken.write_text(broken.read_text().replace("= iadd", "= iodd"))
    done = egb("compile", "in", "--out-dir", "out", "--json")
    assert done.exit_code == 2
    assert done.stderr.startswith("in/b.nir:")
    assert done.stderr.endswith("2 of 3 shaders compiled\n")
    assert [each["name"] for each in json.loads(done.stdout)] == ["a", "c"]
    assert list(files_in("out")) == ["a.bin", "a.json", "a.s", "c.bin", "c.json", "c.s"]


class Panic(BaseException):
    """As egglog raises."""


@pytest.mark.parametrize("fault", [KeyError, Panic])
def test_a_bug_costs_one_shader_and_is_not_taken_for_an_answer(monkeypatch, fault):
    def fail_on_a(self, shader, real=Compiler.compile):
        if shader.name == "a":
            raise fault(7)
        return real(self, shader)

    monkeypatch.setattr(Compiler, "compile", fail_on_a)
    shaders = [copy_example(Path("in"), name) for name in "ab"]
    done = egb("compile", *shaders, "--out-dir", "out")
    assert done.exit_code == 70
    assert done.stderr.startswith(
        f"in/a.nir: internal error, which is a bug in egb: {fault.__name__} at test_compile.py"
    )
    assert list(files_in("out")) == ["b.bin", "b.json", "b.s"]
    assert egb("compile", shaders[0]).exit_code == 70


def test_an_interrupt_waits_until_a_shaders_files_are_written(monkeypatch):
    def interrupted(path, content, real=outputs.write_atomically):
        signal.raise_signal(signal.SIGINT)
        real(path, content)

    monkeypatch.setattr(outputs, "write_atomically", interrupted)
    done = egb("compile", *(copy_example(Path("in"), name) for name in "ab"), "--out-dir", "out")
    assert done.exit_code == 130
    assert list(files_in("out")) == ["a.bin", "a.json", "a.s"]


@pytest.mark.parametrize(("sent", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_workers_end_with_the_command(sent, status):
    """Each worker waits for a shader that is a pipe, and a pipe tells when its reader is gone."""
    pipes = [Path("a.nir"), Path("b.nir")]
    for pipe in pipes:
        os.mkfifo(pipe)
    command = [*EGB, "compile", *pipes, "--out-dir", "out", "-j", "2"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, start_new_session=True) as process:
        writers = [pipe.open("wb", buffering=0) for pipe in pipes]
        os.killpg(process.pid, sent)
        assert process.communicate(timeout=60) == (None, b"")
    assert process.returncode == status
    for writer in writers:
        with writer:
            watch = select.poll()
            watch.register(writer, select.POLLERR)
            assert watch.poll(60_000)
    assert not Path("out").exists()


def assert_same_bytes_however_run(shaders):
    results = []
    for seed, jobs, order in (("1", "1", 1), ("2", "2", -1)):
        command = [*EGB, "compile", *shaders[::order], "--out-dir", seed, "-j", jobs]
        subprocess.run(command, env=os.environ | {"PYTHONHASHSEED": seed}, check=True)
        results.append(files_in(seed))
    assert len(results[0]) == 3 * len(shaders)
    assert results[0] == results[1]


def test_bytes_depend_on_neither_hash_seed_nor_jobs_nor_order():
    shaders = [copy_example(Path("in"), name) for name in ("scale", "mixed", "nested")]
    shaders[1].write_text(mixed(500).text())
    shaders[2].write_text(nested(9).text())
    assert_same_bytes_however_run(shaders)


@pytest.mark.slow
def test_bytes_of_real_shaders_depend_on_none_of_those(shared):
    cases = {
        "gfx704": "divide_variable",
        "gfx803": "bytes",
        "gfx900": "phi_swaps",
        "gfx1030": "subgroup_totals",
        "gfx1100": "f16_halves",
    }
    assert_same_bytes_however_run([shared / "cases/launches" / name / f"{each}.nir" for each, name in cases.items()])
