"""A real Dask scheduler and two workers, on loopback. The workers have a folder and a proof cache of their own."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack

import pytest

from tests.helpers.benches import rows_of, wait_until, without_times, write_shaders
from tests.helpers.commands import EGB, EXAMPLES, refusal

# Once told to, it holds a worker in the middle of a job, and says which.
MODEL = """
import os, pathlib, time

def cost(instruction):
    gate = pathlib.Path("gate")
    if gate.exists() and pathlib.Path("half-way").exists():
        pathlib.Path(f"held.{os.getppid()}").touch()
        while gate.exists():
            time.sleep(0.02)
    return instruction.size
"""


@pytest.fixture
def cluster(tmp_path):
    pytest.importorskip("distributed")
    (remote := tmp_path / "remote").mkdir()
    environment = os.environ | {"EGB_CACHE_DIR": str(remote), "DASK_TEMPORARY_DIRECTORY": str(remote)}
    with ExitStack() as stack:

        def start(kind, *arguments):
            command = [sys.executable, "-m", "dask", kind, "--host", "127.0.0.1", "--no-dashboard", *arguments]
            command += ["--scheduler-file", "scheduler.json", "--dashboard-address", "127.0.0.1:0"]
            process = subprocess.Popen(command, cwd=remote, env=environment, stderr=subprocess.DEVNULL)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        start("scheduler", "--port", "0")
        workers = [start("worker", "--no-nanny", "--nthreads", "1") for _ in range(2)]
        file = remote / "scheduler.json"
        wait_until(lambda: file.exists() and file.read_text().endswith("}"))
        yield json.loads(file.read_text())["address"], workers, remote


@pytest.mark.slow
def test_a_cluster_that_loses_a_worker_gives_the_rows_of_a_local_run(cluster, tmp_path, monkeypatch):
    address, workers, remote = cluster
    write_shaders((home := tmp_path / "home") / "in", 16)
    monkeypatch.chdir(home)
    (home / "model.py").write_text(MODEL)
    (home / "and3.toml").write_text((EXAMPLES / "machines/and3.toml").read_text())
    (home / "my.rules").write_text("rule mine: ixor(ixor(a, b), b) => a")
    (home / "sweep.toml").write_text("costs = ['cycles', 'model:cost']\nmachines = ['and3.toml']")
    arguments = ["bench", "in", "--target", "gfx900", "--sweep", "sweep.toml", "--rules", "my.rules"]
    out = home / "dask.csv"
    (remote / "gate").touch()
    with subprocess.Popen([*EGB, *arguments, "--out", out, "--scheduler", address]) as client:
        try:
            wait_until(lambda: out.exists() and out.read_text().count("\n") > 1)
            (remote / "half-way").touch()
            wait_until(lambda: any(remote.glob("held.*")))
            held = int(next(remote.glob("held.*")).suffix[1:])
            next(worker for worker in workers if worker.pid == held).kill()
            assert len(rows_of(out)) < 32
            (remote / "gate").unlink()
            assert client.wait(200) == 0
        finally:
            (remote / "gate").unlink(missing_ok=True)
            client.kill()
    subprocess.run([*EGB, *arguments, "--out", "local.csv", "-j1"], check=True, timeout=200)
    assert without_times(rows_of(out)) == without_times(rows_of(home / "local.csv"))
    assert len(rows_of(out)) == 32


def test_a_missing_dask_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    message = refusal("bench", EXAMPLES, "--out", tmp_path / "out.csv", "--scheduler", "tcp://127.0.0.1:0")
    assert message == "egb: --scheduler needs `distributed`: pip install 'egraph-backend[dask]'"
