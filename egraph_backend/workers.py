"""Runs a function over items in worker processes.

Unlike multiprocessing, this tells which item a dead worker had, and never imports the caller's main module again.
"""

import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from typing import Any, Generic, TypeVar

from attrs import frozen

from .errors import InputError

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


@frozen
class WorkerDied:
    """Stands for the result of the item that a worker had when it ended."""

    status: int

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
    crew = _Crew(function)
    threads = ThreadPoolExecutor(jobs)
    try:
        yield from threads.map(crew.run, items)
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
        crew.kill()
        threads.shutdown()
        crew.release()


class _Crew(Generic[_Item, _Result]):
    """A process for each thread that calls `run`."""

    def __init__(self, function: Callable[[_Item], _Result]) -> None:
        try:
            self._function = pickle.dumps(function)
        except (AttributeError, pickle.PicklingError, TypeError) as error:
            raise _not_portable(error) from None
        self._processes: list[subprocess.Popen[bytes]] = []
        self._own = threading.local()
        self._lock = threading.Lock()
        self._killed = False

    def run(self, item: _Item) -> _Result | WorkerDied:
        message = pickle.dumps(item)
        process = getattr(self._own, "process", None)
        if process is None or process.poll() is not None:
            process = self._own.process = self._start()
            message = pickle.dumps(self._function) + message
        assert process.stdin and process.stdout
        try:
            process.stdin.write(message)
            process.stdin.flush()
            result: _Result
            result, error = pickle.load(process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            return WorkerDied(process.wait())
        if error:
            raise error
        return result

    def _start(self) -> "subprocess.Popen[bytes]":
        """In a session of its own, so that Ctrl-C reaches only the parent."""
        command, environment = python_command(__name__)
        with self._lock:
            pipe = subprocess.PIPE
            process = subprocess.Popen(command, stdin=pipe, stdout=pipe, env=environment, start_new_session=True)
            self._processes.append(process)
            if self._killed:
                process.kill()
        return process

    def kill(self) -> None:
        with self._lock:
            self._killed = True
            for process in self._processes:
                process.kill()

    def release(self) -> None:
        for process in self._processes:
            with suppress(BrokenPipeError), process:
                pass


def _serve() -> None:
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
