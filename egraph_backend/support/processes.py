"""Runs a function over items in worker processes.

Unlike multiprocessing, this tells which item a dead worker had, and never imports the caller's main module again.
A worker is in a session of its own, so that Ctrl-C reaches only the parent, which then ends it.
"""

import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any, Generic, TypeVar

from attrs import frozen

from .errors import InputError, ToolError

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


@frozen
class WorkerDied:
    """Stands for the result of the item that a worker had when it ended."""

    status: int

    @property
    def timed_out(self) -> bool:
        return self.status == -signal.SIGALRM

    def __str__(self) -> str:
        how = signal.strsignal(-self.status) if self.status < 0 else f"exit status {self.status}"
        return f"its worker process died ({how})"


def python_command(module: str) -> tuple[list[str], dict[str, str]]:
    """The command and the environment that run a module with the imports that this process has."""
    path = os.pathsep.join(map(os.path.abspath, sys.path))
    return [sys.executable, "-P", "-m", module], {**os.environ, "PYTHONPATH": path}


def map_in_processes(
    function: Callable[[_Item], _Result], items: Sequence[_Item], jobs: int
) -> Generator[_Result | WorkerDied, None, None]:
    """The results, in order. With one job or one item there are no processes. An exception is raised at its item.

    `function` is pickled, once for each worker. The workers end when the iterator does, is closed or is interrupted.
    """
    if min(jobs, len(items)) <= 1:
        yield from map(function, items)
        return
    pool = Pool(function)
    with pool.threads(jobs) as threads:
        yield from threads.map(lambda item: pool.run([item])[0], items)


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """For use in a worker. Nothing handles the alarm, so it ends the process on time even inside egglog or HiGHS."""
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


class Pool(Generic[_Item, _Result]):
    """As many workers as there are threads in `run` at once. After `most_runs`, a new one takes a worker's place."""

    def __init__(self, function: Callable[[_Item], _Result], most_runs: int | None = None) -> None:
        try:
            self._function = pickle.dumps(function)
        except (AttributeError, pickle.PicklingError, TypeError) as error:
            raise _not_portable(error) from None
        self._most_runs = most_runs
        self._idle: list[_Worker] = []
        self._busy: list[_Worker] = []
        self._is_closed = False
        self._lock = threading.Lock()

    def run(self, items: Sequence[_Item]) -> list[_Result | WorkerDied]:
        """One after another in the same worker, for as long as that lives."""
        results: list[_Result | WorkerDied] = []
        while len(results) < len(items):
            with self._worker() as worker:
                for item in items[len(results) :]:
                    results.append(worker.call(self._function, item))
                    if isinstance(results[-1], WorkerDied):
                        break
        return results

    @contextmanager
    def threads(self, count: int) -> Iterator[ThreadPoolExecutor]:
        """From which to call `run`. The workers end with them, busy or not."""
        with ThreadPoolExecutor(count) as threads:
            try:
                yield threads
            finally:
                threads.shutdown(wait=False, cancel_futures=True)
                with self._lock:
                    self._is_closed = True
                    for worker in self._busy:
                        worker.process.kill()
                self.end_idle()

    def end_idle(self) -> None:
        with self._lock:
            while self._idle:
                self._idle.pop().end()

    @contextmanager
    def _worker(self) -> Iterator["_Worker"]:
        with self._lock:
            if self._is_closed:
                raise ToolError("the run was stopped")
            while self._idle and self._idle[-1].process.poll() is not None:
                self._idle.pop().end()
            self._busy.append(worker := self._idle.pop() if self._idle else _Worker())
        try:
            yield worker
        finally:
            worker.runs += 1
            with self._lock:
                self._busy.remove(worker)
                if self._is_closed or worker.runs == self._most_runs:
                    worker.end()
                else:
                    self._idle.append(worker)


class _Worker:
    def __init__(self) -> None:
        (command, environment), pipe = python_command(__name__), subprocess.PIPE
        self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, env=environment, start_new_session=True)
        self.runs, self._has_function = 0, False

    def call(self, function: bytes, item: object) -> Any:
        assert self.process.stdin and self.process.stdout
        message = (b"" if self._has_function else pickle.dumps(function)) + pickle.dumps(item)
        self._has_function = True
        try:
            self.process.stdin.write(message)
            self.process.stdin.flush()
            result, error = pickle.load(self.process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            return WorkerDied(self.process.wait())
        if error:
            raise error
        return result

    def end(self) -> None:
        self.process.kill()
        with suppress(BrokenPipeError), self.process:
            pass


def _serve() -> None:
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    threading.Thread(target=_end_with, args=(os.getppid(),), daemon=True).start()
    with suppress(EOFError, BrokenPipeError), os.fdopen(os.dup(1), "wb") as answers:
        os.dup2(2, 1)  # what the function prints must not get among the answers
        function = pickle.load(sys.stdin.buffer)
        while True:
            item = pickle.load(sys.stdin.buffer)
            try:
                answer = pickle.dumps((_unpickled(function)(item), None))
            except Exception as error:
                error.add_note(f"In a worker process:\n{traceback.format_exc()}")
                answer = pickle.dumps((None, error))
            answers.write(answer)
            answers.flush()


def _end_with(parent: int) -> None:
    """A parent that is killed has no chance to stop its workers."""
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)


@cache
def _unpickled(function: bytes) -> Any:
    try:
        return pickle.loads(function)
    except (AttributeError, ImportError) as error:
        raise _not_portable(error) from None


def _not_portable(error: Exception) -> InputError:
    return InputError(f"with more than one job, your own objects must come from a module that can be imported: {error}")


if __name__ == "__main__":
    _serve()
