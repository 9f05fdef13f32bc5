"""Where jobs run: on this machine, or on a Dask cluster."""

from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager, suppress

from attrs import frozen

from ...support.errors import ToolError
from ...support.extras import require
from .jobs import Job, run_job, worker_pool
from .rows import Row

_CONNECT_SECONDS = 20
_ON_WORKER = worker_pool()


@frozen
class Executor:
    submit: Callable[[Job], Future[list[Row]]]
    slots: Callable[[], int]  # how many jobs it can run at once
    job_errors: tuple[type[Exception], ...] = ()  # those that are one job's doing


@contextmanager
def local_executor(jobs: int) -> Iterator[Executor]:
    pool = worker_pool()
    with pool.threads(jobs) as threads:
        yield Executor(lambda job: threads.submit(run_job, pool, job), lambda: jobs)


@contextmanager
def dask_executor(address: str) -> Iterator[Executor]:
    """The scheduler gives a dead worker's jobs to others, and gives up on a job that several have died with."""
    require("distributed", "--scheduler")
    from distributed import Client, KilledWorker

    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise ToolError(f"cannot reach the scheduler at {address}: {error}") from None
    cluster = client.get_executor(pure=False)  # type: ignore[no-untyped-call]

    def slots() -> int:
        return sum(client.nthreads().values())  # type: ignore[no-untyped-call]

    with client:
        try:
            yield Executor(lambda job: cluster.submit(_run_on_worker, job), slots, (KilledWorker,))
        except (CancelledError, OSError):
            raise ToolError(f"lost the scheduler at {address}; the same command resumes the run") from None
        with suppress(OSError):
            client.run(_end_idle_on_worker, on_error="ignore")


def _run_on_worker(job: Job) -> list[Row]:
    return run_job(_ON_WORKER, job)


def _end_idle_on_worker() -> None:
    _ON_WORKER.end_idle()
