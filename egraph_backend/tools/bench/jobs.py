"""One shader under several configurations. A job carries every file that it needs, so it can run anywhere."""

import time
from collections.abc import Hashable, Sequence

from attrs import evolve, field, frozen

from ...batch import describe_bug
from ...nir.reader import abi_path, parse_shader
from ...nir.shader import Shader
from ...pipeline import Compiler, Explored, Stages
from ...support.errors import BackendError, InputError, ToolError
from ...support.files import decode_text
from ...support.processes import Pool, WorkerDied, time_limit
from .provenance import compiler_version, digest, library_versions, settings
from .rows import FORMAT, STATISTICS, Row, RowStatus
from .sweep import Configuration

_MOST_COMPILERS = 256
_JOBS_PER_WORKER = 250  # then a new one takes over, with empty caches


@frozen
class Job:
    shader: str
    target: str
    file: str  # for messages
    nir: bytes = field(repr=False)
    abi: bytes | None = field(repr=False)
    configurations: Sequence[Configuration]  # those that can share an e-graph are side by side
    timeout: float  # in seconds, for each
    compiler: str

    @property
    def input_hash(self) -> str:
        return digest(self.nir, self.abi or b"")

    def row(self, configuration: Configuration, status: RowStatus, message: str = "") -> Row:
        return {
            "shader": self.shader,
            "target": self.target,
            "configuration": configuration.name,
            "status": status.value,
            "message": message,
            **settings(configuration.options),
            "input_hash": self.input_hash,
            "compiler": self.compiler,
            "libraries": library_versions(),
            "format": FORMAT,
        }

    def read(self) -> Shader:
        abi = None if self.abi is None else decode_text(self.abi, str(abi_path(self.file)))
        return parse_shader(decode_text(self.nir, self.file), self.file, self.target or None, abi)


def worker_pool() -> Pool[Job, Row]:
    return Pool(Runner(), _JOBS_PER_WORKER)


def run_job(pool: Pool[Job, Row], job: Job) -> list[Row]:
    """In a worker process, a configuration at a time, so that a hang or a crash costs one row."""

    def row(configuration: Configuration, result: Row | WorkerDied) -> Row:
        if not isinstance(result, WorkerDied):
            return result
        if result.timed_out:
            return job.row(configuration, RowStatus.TIMEOUT, f"no result in {job.timeout:g} s")
        return job.row(configuration, RowStatus.CRASHED, str(result))

    results = pool.run([evolve(job, configurations=[each]) for each in job.configurations])
    return list(map(row, job.configurations, results))


class Runner:
    """Keeps a compiler for each configuration, and the last e-graph."""

    def __init__(self) -> None:
        self._compilers: dict[Configuration, Compiler] = {}
        self._last: dict[Hashable, tuple[Shader, Explored]] = {}

    def __call__(self, job: Job) -> Row:
        """For a job of one configuration. Raises what would stop every job. Proving rules is not on the clock."""
        if job.compiler != compiler_version():
            raise ToolError(f"a worker has egraph-backend {compiler_version()}, and this run needs {job.compiler}")
        (configuration,) = job.configurations
        compiler = self._compiler(configuration)
        key = job.file, job.target, job.input_hash, configuration.options.saturation
        try:
            with time_limit(job.timeout):
                shader, explored = self._last.get(key) or (job.read(), None)
                self._last = {key: (shader, explored)} if explored else {}
                start = time.process_time() - (explored.seconds if explored else 0)
                stages = compiler.stages(shader, explored)
                self._last = {key: (shader, stages.explored)}
                return {**job.row(configuration, RowStatus.OK), **_measure(stages, time.process_time() - start)}
        except BackendError as error:
            return job.row(configuration, RowStatus.REFUSED, str(error))
        except BaseException as error:  # a panic in egglog is no Exception
            return job.row(configuration, RowStatus.CRASHED, describe_bug(error)[:1000])

    def _compiler(self, configuration: Configuration) -> Compiler:
        if configuration not in self._compilers:
            if len(self._compilers) >= _MOST_COMPILERS:
                self._compilers.clear()
            try:
                self._compilers[configuration] = Compiler(configuration.options)
            except InputError as error:
                raise InputError(f"on a worker: {error.cause}", error.location) from None
        return self._compilers[configuration]


def _measure(stages: Stages, seconds: float) -> Row:
    """Each row is charged for the whole of a saturation that it shares, so that it reads as a compile of its own."""
    program = stages.compiled
    return {
        **{name: program.stats[name] for name in (*STATISTICS, "saturation_stop") if name in program.stats},
        "wave_size": program.wave_size,
        "classes": len(stages.chosen.problem.classes),
        "nodes": sum(map(len, stages.chosen.problem.classes)),
        "seconds": round(seconds, 4),
        "saturation_seconds": round(stages.explored.seconds, 4),
        "extraction_seconds": round(stages.extraction_seconds, 4),
        "code_hash": digest(stages.assembled.text.encode()),
    }
