"""Where jobs run: on this machine, or on a Dask cluster."""

from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress

from attrs import frozen

from ..errors import ToolError
from ..extras import require
from .isolation import Children
from .jobs import Job
from .rows import Row

_CONNECT_SECONDS = 20
_ON_WORKER = Children()


@frozen
class Pool:
    submit: Callable[[Job], Future[list[Row]]]
    slots: Callable[[], int]  # how many jobs it can run at once
    job_errors: tuple[type[Exception], ...] = ()  # those that are one job's doing


@contextmanager
def local_pool(jobs: int) -> Iterator[Pool]:
    children = Children()
    with ThreadPoolExecutor(jobs) as threads:
        try:
            yield Pool(lambda job: threads.submit(children.run, job), lambda: jobs)
        finally:
            children.abort()


@contextmanager
def dask_pool(address: str) -> Iterator[Pool]:
    """The scheduler gives a dead worker's jobs to others, and gives up on a job that several have died with."""
    require("distributed", "--scheduler")
    from distributed import Client, KilledWorker

    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise ToolError(f"cannot reach the scheduler at {address}: {error}") from None
    executor = client.get_executor(pure=False)  # type: ignore[no-untyped-call]

    def slots() -> int:
        return sum(client.nthreads().values())  # type: ignore[no-untyped-call]

    with client:
        try:
            yield Pool(lambda job: executor.submit(_run_on_worker, job), slots, (KilledWorker,))
        except (CancelledError, OSError):
            raise ToolError(f"lost the scheduler at {address}; the same command resumes the run") from None
        with suppress(OSError):
            client.run(_end_idle_on_worker, on_error="ignore")


def _run_on_worker(job: Job) -> list[Row]:
    return _ON_WORKER.run(job)


def _end_idle_on_worker() -> None:
    _ON_WORKER.end_idle()
