import csv
import os
import signal
import subprocess
import sys
from concurrent.futures import Future

import pytest
from attrs import evolve

from egraph_backend import Options, ToolError, compile_shader
from egraph_backend.extract.selector import Selector
from egraph_backend.tools.bench.executors import Executor
from egraph_backend.tools.bench.jobs import Job, Runner
from egraph_backend.tools.bench.results_file import open_results
from egraph_backend.tools.bench.rows import HEADER, RowStatus
from egraph_backend.tools.bench.runs import planned, run
from egraph_backend.tools.bench.shaders import Sample
from egraph_backend.tools.bench.sweep import Sweep, read_sweep
from tests.helpers.benches import rows_of, wait_until, without_times, write_shaders
from tests.helpers.commands import EGB, EXAMPLES, copy_example, egb, refusal


@pytest.fixture(autouse=True)
def _in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def bench_here(tmp_path, sweep=None, sample=Sample(), retry=False):  # noqa: B008
    """Into out.csv, in this process. Returns the jobs that it ran."""
    jobs, runner = [], Runner()

    def submit(job):
        jobs.append(job)
        (future := Future()).set_result([runner(evolve(job, configurations=[each])) for each in job.configurations])
        return future

    sweep = sweep or Sweep(Sweep.of_one(Options()).configurations, ["gfx900"])
    with planned([tmp_path / "in"], sweep, sample) as plan, open_results(tmp_path / "out.csv", fresh=False) as file:
        list(run(plan, file, Executor(submit, lambda: 1), timeout=60, retry=retry))
    return jobs


def sweep_of(tmp_path, text):
    (tmp_path / "sweep.toml").write_text(text)
    return read_sweep(tmp_path / "sweep.toml", Options())


def test_a_sweep_saturates_once_for_each_rule_set(tmp_path, monkeypatch):
    shader = copy_example(tmp_path / "in/gfx1030/folder", "a")
    sweep = sweep_of(
        tmp_path, "costs = ['cycles', 'size']\nextractors = ['tree']\n[rule_sets]\nall = {}\nless.without = ['sdwa']"
    )
    explored, saturate = [], Selector.saturate
    monkeypatch.setattr(Selector, "saturate", lambda *given: explored.append(1) or saturate(*given))
    bench_here(tmp_path, sweep)
    rows = rows_of(tmp_path / "out.csv")
    assert len(explored) == 2
    assert [row["configuration"] for row in rows] == ["all cycles", "all size", "less cycles", "less size"]
    alone = compile_shader(shader, options=Options(cost="size", extractor="tree", without="sdwa")).stats
    expected = {"shader": "folder/a", "target": "gfx1030", "cost": "size", "extractor": "tree", "without": "sdwa"}
    assert rows[3].items() >= (expected | {name: str(alone[name]) for name in ("instructions", "latency")}).items()
    assert rows[3]["compiler"].startswith("0.") and "egglog" in rows[3]["libraries"]


def test_an_abi_file_ties_a_shader_to_its_target(tmp_path):
    copy_example(write_shaders(tmp_path / "in", 1), "a")
    bench_here(tmp_path, sweep_of(tmp_path, "targets = ['gfx704', 'gfx900']\nlevels = [0]"))
    assert [(row["shader"], row["target"]) for row in rows_of(tmp_path / "out.csv")] == [
        ("s00", "gfx704"),
        ("s00", "gfx900"),
    ]


def test_a_sample(tmp_path):
    copy_example(write_shaders(tmp_path / "in", 12), "long")

    def names(*sample):
        with planned([tmp_path / "in"], Sweep.of_one(Options()), Sample(*sample)) as plan:
            return {name for name, _, _ in plan.shaders()}

    assert set() < names(4) < names(2) < names(1)
    assert (names(1, ["s0*"]), names(1) - names(1, [], 50)) == ({"long", "s10", "s11"}, {"long"})


def test_a_run_does_only_what_is_missing_or_changed(tmp_path):
    folder, out = write_shaders(tmp_path / "in", 4), tmp_path / "out.csv"
    (folder / "s00.nir").write_text("nonsense")
    bench_here(tmp_path)
    first = without_times(rows_of(out))
    out.write_bytes(out.read_bytes()[:-40])
    assert [job.shader for job in bench_here(tmp_path)] == ["s03"]
    assert without_times(rows_of(out)) == first
    assert [job.shader for job in bench_here(tmp_path, retry=True)] == ["s00"]
    (folder / "s00.nir").write_text((folder / "s01.nir").read_text())
    assert [job.shader for job in bench_here(tmp_path)] == ["s00"]
    assert [row["status"] for row in rows_of(out)] == ["ok"] * 4


def test_other_results_are_never_mixed_in_or_overwritten(tmp_path):
    write_shaders(tmp_path / "in", 1)
    bench_here(tmp_path)
    out, arguments = tmp_path / "out.csv", ("bench", "in", "--target", "gfx900", "--out", "out.csv")
    text = out.read_text()
    assert "other settings for `default`" in refusal(*arguments, "--cost", "size")
    with open_results(out, fresh=False):
        assert "another run is writing" in refusal(*arguments, "--fresh")
    assert out.read_text() == text
    out.write_text(text.replace("+h", "+x"))
    assert "made with another compiler" in refusal(*arguments)
    out.write_text("my notes")
    assert "not a results file" in refusal(*arguments)
    assert out.read_text() == "my notes"


def test_a_worker_with_another_compiler_is_refused():
    job = Job("a", "gfx900", "a.nir", b"", None, Sweep.of_one(Options()).configurations, 60, "0.0.0")
    with pytest.raises(ToolError, match=r"this run needs 0\.0\.0"):
        Runner()(job)


def test_names_stay_text(tmp_path):
    folder = write_shaders(tmp_path / "in", 4)
    for number, name in enumerate(("=1+1", '\'a,"b"', "two\nlines", os.fsdecode(b"\xff"))):
        (folder / f"s{number:02}.nir").rename(folder / f"{name}.nir")
    bench_here(tmp_path)
    assert [row["shader"] for row in rows_of(tmp_path / "out.csv")] == ["''a,\"b\"", "'=1+1", "\\udcff", "two\\nlines"]
    assert bench_here(tmp_path) == []


def test_few_jobs_are_in_memory_at_once(tmp_path):
    write_shaders(tmp_path / "in", 30)
    submitted, recorded, waiting = [], [], []

    def submit(job):
        submitted.append(job.shader)
        waiting.append(len(submitted) - len(recorded))
        (future := Future()).set_result([job.row(job.configurations[0], RowStatus.OK)])
        return future

    sweep = Sweep.of_one(Options())
    with planned([tmp_path / "in"], sweep, Sample()) as plan, open_results(tmp_path / "out.csv", fresh=False) as file:
        recorded.extend(run(plan, file, Executor(submit, lambda: 2), timeout=1, retry=False))
    assert (len(recorded), max(waiting)) == (30, 4)


def test_a_hang_a_crash_and_a_bad_shader_each_cost_their_own_rows(tmp_path):
    write_shaders(tmp_path / "in", 1).joinpath("bad.nir").write_text("nonsense")
    (tmp_path / "models.py").write_text(
        "import os, signal, time\n"
        "def hang(_): signal.setitimer(0, signal.getitimer(0)[0] / 1e4); time.sleep(999)  # it hurries the clock\n"
        "def crash(_): os.kill(os.getpid(), signal.SIGKILL)\n"
        "def chatty(_): print('hello'); return 1\n"
    )
    (tmp_path / "sweep.toml").write_text("costs = ['models:hang', 'models:crash', 'models:chatty']")
    done = egb("bench", "in", "--target", "gfx900", "--sweep", "sweep.toml", "--out", "out.csv", "-j1")
    rows = rows_of(tmp_path / "out.csv")
    assert [row["status"] for row in rows] == ["refused"] * 3 + ["timeout", "crashed", "ok"]
    assert rows[0]["message"].startswith("in/bad.nir")
    assert (done.exit_code, done.stdout) == (2, "")
    assert "s00 (gfx900, models:hang): timeout: no result in 300 s" in done.stderr


@pytest.mark.parametrize(("stop", "status"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)])
def test_a_stopped_run_resumes_without_loss(tmp_path, stop, status):
    folder, out = write_shaders(tmp_path / "in", 3), tmp_path / "out.csv"
    text = (folder / "s02.nir").read_bytes()
    (folder / "s02.nir").unlink()
    os.mkfifo(folder / "s02.nir")  # the run cannot get past it
    command = [*EGB, "bench", "in", "--target", "gfx900", "--out", "out.csv", "-j1"]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        wait_until(lambda: out.exists() and out.read_text().count("\n") > 1)
        process.send_signal(stop)
        assert (process.wait(60), process.stderr.read()) == (status, b"")
    kept = out.read_text()
    (folder / "s02.nir").unlink()
    (folder / "s02.nir").write_bytes(text)
    assert 0 < len(bench_here(tmp_path)) < 3
    assert kept != HEADER and out.read_text().startswith(kept)
    assert [row["shader"] for row in rows_of(out)] == ["s00", "s01", "s02"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("cost = ['size']", "sweep.toml:1: `cost` is unknown; did you mean `costs`?"),
        ("costs = 'size'", "must be a list"),
        ("\ncosts = ['size', 'size']", "sweep.toml:2: `costs` must have at least one entry, and none twice"),
        ("costs = ['siz']", "no cost model `siz`"),
        ("levels = [4]", "must be from 0 to 3"),
        ("targets = ['gfx1300']", "is not a supported target"),
        ("targets = ['gfx704']", "no .nir file there that is in the sample and for these targets"),
        ("[rule_sets.a]\nwithout = ['sdwaa']", "did you mean `sdwa`"),
        ("[rule_sets.a]\nrules = ['gone.rules']", "gone.rules: cannot read it"),
        ("version = 2", "only `version = 1`"),
    ],
)
def test_bad_sweeps(tmp_path, text, message):
    (tmp_path / "sweep.toml").write_text(text)
    assert message in refusal("bench", EXAMPLES / "scale.nir", "--out", "out.csv", "--sweep", "sweep.toml")
    assert not (tmp_path / "out.csv").exists()


def test_two_shaders_of_one_name(tmp_path):
    shaders = copy_example(tmp_path / "x", "a"), copy_example(tmp_path / "y", "a")
    assert "it has the name and target of" in refusal("bench", *shaders, "--out", "out.csv")


@pytest.mark.slow
def test_the_studies_fill_their_page(tmp_path):
    root, shader = EXAMPLES.parent, EXAMPLES / "scale.nir"
    (page := tmp_path / "page.md").write_text((root / "docs/experiments.md").read_text())
    command = [sys.executable, root / "scripts/studies.py", shader, "--out", "studies", "--update", page, "-j1"]
    subprocess.run(command, check=True, capture_output=True, timeout=300)
    rows = {line.split("`")[1]: line for line in page.read_text().partition("study:")[2].splitlines() if "| `" in line}
    assert "| 0.00% | 0.0% | 1 of 1 |" in rows["ilp"]
    assert rows["sdwa"].startswith("| `sdwa` | +") and rows["opsel"] == "| `opsel` | no change |"
    assert rows["size"].count("%") == 8


def test_a_sweep_varies_cost_parameters_and_budgets(tmp_path):
    (sweep := tmp_path / "sweep.toml").write_text(
        "[cost_parameters]\nbyte = [0, 1.5]\n[budget]\nrounds = [0, 5]\nmembers = [9]"
    )
    done = egb("bench", EXAMPLES / "scale.nir", "--out", tmp_path / "out.csv", "--sweep", sweep, "-j", 1)
    assert done.exit_code == 0, done.output
    rows = {row["configuration"]: row for row in csv.DictReader((tmp_path / "out.csv").read_text().splitlines())}
    assert list(rows) == ["byte=0 rounds=0", "byte=0 rounds=5", "byte=1.5 rounds=0", "byte=1.5 rounds=5"]
    assert (rows["byte=0 rounds=5"]["cost_parameters"], rows["byte=0 rounds=5"]["budget"]) == (
        "byte=0",
        "members=9 rounds=5",
    )
    assert (
        len({row["predicted_cost"] for row in rows.values()})
        == len({row["settings_hash"] for row in rows.values()})
        == 4
    )
    sweep.write_text("[budget]\nrounds = [99]")
    assert "sweep.toml:2: the budget" in refusal("bench", EXAMPLES, "--out", tmp_path / "out.csv", "--sweep", sweep)
