import pickle
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import attrs
import pytest

import egraph_backend as library
from tests.helpers.commands import EXAMPLES, copy_example

SCALE = EXAMPLES / "scale.nir"
PUBLIC = {
    "compiling": "compile_shader compile_expression compile_batch Compiler Options CompiledProgram TARGETS",
    "shaders": "load_shader parse_nir parse_expression Shader ShaderBuilder",
    "capturing": "capture_shader Capture CaptureOptions",
    "extracting": "Candidate CostModel Weights Problem Node",
    "running": "run_shader run_expression RunResult Fault OutOfSteps check_shader CheckResult",
    "patching": "patch_cache PatchOptions PatchReport",
    "proving": "prove ProofOptions ProofResult Verdict",
    "errors": "BackendError InputError UnsupportedError UnprovedRuleError ToolError InternalError",
}


def test_the_public_names_are_these_and_are_documented():
    names = sorted(" ".join(PUBLIC.values()).split())
    assert sorted(library.__all__) == dir(library) == names
    manual = (EXAMPLES.parent / "docs" / "library.md").read_text()
    assert [name for name in names if not re.search(rf"`{name}\b", manual)] == []
    assert all(getattr(library, name) for name in names)
    assert not hasattr(library, "no_such_name")


def test_prove_is_the_function_whatever_was_imported_first():
    script = "import egraph_backend.prove.results; from egraph_backend import prove; print(type(prove).__name__)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "function\n"


def test_a_path_a_string_and_a_compiler_agree():
    program = library.compile_shader(str(SCALE), target="gfx1030")
    shader = library.parse_nir(SCALE.read_text(), abi=SCALE.with_suffix(".json").read_text(), name="scale")
    assert library.compile_shader(shader) == library.Compiler().compile(library.load_shader(SCALE)) == program
    assert (program.target, program.wave_size, program.stats["code_size"]) == ("gfx1030", 64, len(program.code))


@pytest.mark.parametrize("uniform", ["left,right", "left, right", ["left", "right"]])
def test_uniform_variables(uniform):
    assert "s_xor_b32" in library.compile_expression("ixor(left, right)", target="gfx900", uniform=uniform).assembly


def test_results_are_frozen_values_that_pickle_and_nothing_is_printed(tmp_path, capfd):
    rules = tmp_path / "my.rules"
    rules.write_text("rule right: ineg(a) => isub(0, a)\nrule wrong: ineg(a) => inot(a)\n")
    proofs = library.prove(rules, options=library.ProofOptions(use_cache=False))
    assert [each.proved for each in proofs] == [True, False]
    for value in (library.compile_shader(SCALE), library.compile_expression("ineg(a)", "gfx803"), *proofs):
        assert pickle.loads(pickle.dumps(value)) == value
        with pytest.raises(attrs.exceptions.FrozenInstanceError):
            value.name = "other"
    assert capfd.readouterr() == ("", "")


def test_errors_are_typed_and_pickle_with_file_line_and_cause():
    lines = SCALE.read_text().splitlines()
    index = next(index for index, line in enumerate(lines) if "= iadd" in line)
    lines[index] += "0000"
    with pytest.raises(library.InputError) as raised:
        library.parse_nir("\n".join(lines), "gfx1030", name="pasted")
    error = pickle.loads(pickle.dumps(raised.value))
    assert (type(error), error.file, error.line) == (library.InputError, "pasted", index + 1)
    assert str(error) == f"pasted:{index + 1}: {error.cause}"


def test_a_shader_is_not_compiled_for_another_target():
    for shader in (SCALE, library.load_shader(SCALE)):
        with pytest.raises(library.InputError, match="gfx1030, not gfx900"):
            library.compile_shader(shader, target="gfx900")


@pytest.mark.parametrize("choice", [{"level": 4}, {"level": -1}, {"max_vgprs": 0}, {"max_sgprs": 1000}])
def test_options_out_of_range_are_refused(choice):
    with pytest.raises(library.InputError):
        library.compile_shader(SCALE, options=library.Options(**choice))


def test_a_batch_gives_programs_and_errors_in_order(tmp_path):
    shaders = [copy_example(tmp_path, name) for name in "abc"]
    shaders[1].write_text("")
    (tmp_path / "source.comp").write_text("")
    files, (first, error, last) = zip(*library.compile_batch(tmp_path, jobs=2), strict=True)
    assert list(files) == shaders
    assert first.code == last.code == library.compile_shader(SCALE).code
    assert (type(error), error.file) == (library.InputError, str(shaders[1]))


def test_a_batch_raises_at_once_what_would_stop_every_shader():
    with pytest.raises(library.InputError, match="no rule or family"):
        library.compile_batch([SCALE], options=library.Options(without="no-such-rule"))


@pytest.mark.slow
def test_threads_from_a_cold_start(tmp_path):
    """In a new process, so that the threads also race to import, and to fill every cache."""
    (tmp_path / "my.rules").write_text("rule third: udiv(a@8, 3) => u2u8(ushr(imul(u2u32(a), 171), 9))\n")
    script = f"import runpy; runpy.run_path({__file__!r})['race']()"
    done = subprocess.run([sys.executable, "-c", script, tmp_path / "my.rules"], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def race():
    sys.setswitchinterval(1e-4)
    tasks = 3 * [
        lambda: library.compile_shader(SCALE),
        lambda: library.Compiler().compile(library.load_shader(SCALE)),
        lambda: library.compile_expression("udiv(a, 7)", "gfx1030", options=library.Options(exact=True)),
        lambda: library.prove(Path(sys.argv[1]), options=library.ProofOptions(use_cache=False)),
    ]
    with ThreadPoolExecutor(len(tasks)) as threads:
        together = list(threads.map(lambda task: task(), tasks))
    assert together == 3 * [task() for task in tasks[:4]]
