"""Runs jobs in child processes, here or on a cluster's workers, so that a hang or a crash costs one row.

A child has an alarm clock whose signal it does not handle, so it ends on time even inside egglog or HiGHS.
"""

import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from attrs import evolve

from ..errors import BackendError, ToolError
from ..workers import WorkerDied, python_command
from .jobs import Job, Runner
from .rows import Outcome, Row

_JOBS_PER_CHILD = 250  # then a new one takes over, with empty caches


class _Child:
    def __init__(self) -> None:
        command, environment = python_command(__name__)
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, env=environment, start_new_session=True)
        self.jobs = 0

    def rows(self, job: Job) -> Iterator[Row]:
        """If the child dies, the last is the row that it was working on."""
        assert self.process.stdin and self.process.stdout
        self.jobs += 1
        with suppress(BrokenPipeError):
            self.process.stdin.write(pickle.dumps(job))
            self.process.stdin.flush()
        for configuration in job.configurations:
            try:
                answer = pickle.load(self.process.stdout)
            except (EOFError, pickle.UnpicklingError):
                if (status := self.process.wait()) == -signal.SIGALRM:
                    yield job.row(configuration, Outcome.TIMEOUT, f"no result in {job.timeout:g} s")
                else:
                    yield job.row(configuration, Outcome.CRASHED, str(WorkerDied(status)))
                return
            if isinstance(answer, BackendError):
                raise answer
            yield answer

    def end(self) -> None:
        self.process.kill()
        with suppress(BrokenPipeError), self.process:
            pass


class Children:
    """As many as there are threads in `run` at once."""

    def __init__(self) -> None:
        self._idle: list[_Child] = []
        self._busy: list[_Child] = []
        self._aborted = False
        self._lock = threading.Lock()

    def run(self, job: Job) -> list[Row]:
        rows: list[Row] = []
        while len(rows) < len(job.configurations):
            child, is_sound = self._take(), False
            try:
                rows += child.rows(evolve(job, configurations=job.configurations[len(rows) :]))
                is_sound = child.process.poll() is None
            finally:
                self._give_back(child, keep=is_sound and child.jobs < _JOBS_PER_CHILD)
        return rows

    def end_idle(self) -> None:
        with self._lock:
            while self._idle:
                self._idle.pop().end()

    def abort(self) -> None:
        with self._lock:
            self._aborted = True
            for child in self._busy:
                child.process.kill()
        self.end_idle()

    def _take(self) -> _Child:
        with self._lock:
            if self._aborted:
                raise ToolError("the run was stopped")
            while self._idle and self._idle[-1].process.poll() is not None:
                self._idle.pop().end()
            self._busy.append(child := self._idle.pop() if self._idle else _Child())
            return child

    def _give_back(self, child: _Child, *, keep: bool) -> None:
        with self._lock:
            self._busy.remove(child)
            if keep and not self._aborted:
                self._idle.append(child)
            else:
                child.end()


def _serve() -> None:
    """Ends with its input or its output, so it outlives a killed parent by one configuration at most."""
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    runner, start_clock = Runner(), partial(signal.setitimer, signal.ITIMER_REAL)
    with suppress(EOFError, BrokenPipeError), os.fdopen(os.dup(1), "wb") as answers:
        os.dup2(2, 1)  # what a user's model prints must not get among the answers
        try:
            while True:
                for row in runner.rows(pickle.load(sys.stdin.buffer), start_clock):
                    answers.write(pickle.dumps(row))
                    answers.flush()
        except BackendError as error:
            answers.write(pickle.dumps(error))


if __name__ == "__main__":
    _serve()
