"""One shader under several configurations. A job carries every file that it needs, so it can run anywhere."""

import time
import traceback
from collections.abc import Callable, Hashable, Iterator, Sequence
from pathlib import Path

from attrs import field, frozen

from ..compiler import Compiler
from ..errors import BackendError, InputError, ToolError
from ..files import decode_text
from ..nir.reader import parse_shader
from ..nir.shader import Shader
from ..stages import Explored
from .provenance import compiler_version, digest, library_versions, settings
from .rows import FORMAT, STATISTICS, Outcome, Row
from .shaders import abi_path
from .sweep import Configuration

_MOST_COMPILERS = 256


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

    def row(self, configuration: Configuration, outcome: Outcome, message: str = "") -> Row:
        return {
            "shader": self.shader,
            "target": self.target,
            "configuration": configuration.name,
            "status": outcome.value,
            "message": message,
            **settings(configuration.options),
            "input_hash": self.input_hash,
            "compiler": self.compiler,
            "libraries": library_versions(),
            "format": FORMAT,
        }

    def read(self) -> Shader:
        abi = None if self.abi is None else decode_text(self.abi, str(abi_path(Path(self.file))))
        return parse_shader(decode_text(self.nir, self.file), self.file, self.target or None, abi)


class Runner:
    """Keeps a compiler for each configuration."""

    def __init__(self) -> None:
        self._compilers: dict[Configuration, Compiler] = {}

    def rows(self, job: Job, start_clock: Callable[[float], object]) -> Iterator[Row]:
        """Raises what would stop every job. Loading rules and proving them is not on the clock."""
        if job.compiler != compiler_version():
            raise ToolError(f"a worker has egraph-backend {compiler_version()}, and this run needs {job.compiler}")
        shared: dict[Hashable, tuple[Shader, Explored, float]] = {}
        for configuration in job.configurations:
            compiler = self._compiler(configuration)
            start_clock(job.timeout)
            row = _attempt(job, configuration, compiler, shared)
            start_clock(0)
            yield row

    def _compiler(self, configuration: Configuration) -> Compiler:
        if configuration not in self._compilers:
            if len(self._compilers) >= _MOST_COMPILERS:
                self._compilers.clear()
            try:
                self._compilers[configuration] = Compiler(configuration.options)
            except InputError as error:
                raise InputError(f"on a worker: {error.cause}", error.location) from None
        return self._compilers[configuration]


def _attempt(
    job: Job, configuration: Configuration, compiler: Compiler, shared: dict[Hashable, tuple[Shader, Explored, float]]
) -> Row:
    try:
        if (key := configuration.options.saturation) not in shared:
            shared.clear()
            start, shader = time.process_time(), job.read()
            shared[key] = shader, compiler.explore(shader), time.process_time() - start
        return {**job.row(configuration, Outcome.OK), **_measure(compiler, *shared[key])}
    except BackendError as error:
        return job.row(configuration, Outcome.REFUSED, str(error))
    except BaseException as error:  # a panic in egglog is no Exception
        frame = traceback.extract_tb(error.__traceback__)[-1]
        where = f"{Path(frame.filename).name}:{frame.lineno}"
        return job.row(configuration, Outcome.CRASHED, f"{type(error).__name__} at {where}: {error}"[:1000])


def _measure(compiler: Compiler, shader: Shader, explored: Explored, saturation_seconds: float) -> Row:
    """Each row is charged for the whole of a saturation that it shares, so that it reads as a compile of its own."""
    start = time.process_time()
    stages = compiler.stages(shader, explored)
    seconds, program = time.process_time() - start, stages.compiled
    return {
        **{name: program.stats[name] for name in (*STATISTICS, "saturation_stop") if name in program.stats},
        "wave_size": program.wave_size,
        "classes": len(stages.chosen.problem.classes),
        "nodes": sum(map(len, stages.chosen.problem.classes)),
        "seconds": round(saturation_seconds + seconds, 4),
        "saturation_seconds": round(saturation_seconds, 4),
        "extraction_seconds": round(stages.extraction_seconds, 4),
        "code_hash": digest(stages.assembled.text.encode()),
    }
