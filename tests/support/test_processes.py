import operator
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from egraph_backend import InputError, InternalError
from egraph_backend.batch import for_each_file
from egraph_backend.support.processes import Pool, WorkerDied, map_in_processes


def test_results_come_in_order():
    assert list(map_in_processes(abs, range(-20, 0), 2)) == list(range(20, 0, -1))


def test_a_dead_worker_costs_only_its_item():
    signals = [signal.SIGCONT, signal.SIGKILL, signal.SIGKILL, signal.SIGCONT, signal.SIGTERM, signal.SIGCONT]
    died = [None, WorkerDied(-9), WorkerDied(-9), None, WorkerDied(-15), None]
    assert list(map_in_processes(signal.raise_signal, signals, 2)) == died


def test_a_batch_names_the_file_whose_worker_died():
    ((file, outcome), _) = for_each_file(sys.exit, [Path("a.nir"), Path("b.nir")], 2)
    assert isinstance(outcome, InternalError)
    assert str(outcome) == f"{file}: its worker process died (exit status 1)"


def test_an_exception_is_raised_at_its_item():
    results = map_in_processes(int, ["1", "x", "3"], 2)
    assert next(results) == 1
    with pytest.raises(ValueError, match="'x'"):
        next(results)


def test_printing_does_not_disturb_the_results():
    assert list(map_in_processes(print, ["a", "b"], 2)) == [None, None]


def test_closing_stops_busy_workers():
    results = map_in_processes(operator.call, [os.getpid, signal.pause, signal.pause], 2)
    worker = next(results)
    results.close()
    with pytest.raises(ProcessLookupError):
        os.kill(worker, 0)


def test_a_script_needs_no_main_guard(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "from egraph_backend.support.processes import *\nprint(list(map_in_processes(abs, [-1, -2], 2)))\n"
    )
    assert subprocess.check_output([sys.executable, script], text=True) == "[1, 2]\n"


def test_what_a_worker_cannot_import_is_refused(monkeypatch):
    def in_a_script(item):
        return item

    with pytest.raises(InputError, match="module that can be imported"):
        list(map_in_processes(in_a_script, [1, 2], 2))
    in_a_script.__module__, in_a_script.__qualname__ = "__main__", "in_a_script"
    monkeypatch.setattr(sys.modules["__main__"], "in_a_script", in_a_script, raising=False)
    with pytest.raises(InputError, match="module that can be imported"):
        list(map_in_processes(in_a_script, [1, 2], 2))


def test_the_items_of_a_run_share_a_worker_until_it_has_had_its_runs():
    pool = Pool(operator.call, most_runs=2)
    with pool.threads(1):
        workers = [worker for _ in range(3) for worker in pool.run([os.getpid, os.getpid])]
    assert workers == [workers[0]] * 4 + [workers[-1]] * 2 and workers[0] != workers[-1]
