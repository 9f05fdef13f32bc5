"""Runs and checks programs: the entry points for the library."""

import json
import os
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from attrs import evolve, field, frozen

from ..api import as_shader, parse_expression, shared_compiler
from ..driver.options import CaptureOptions
from ..launch.dispatch import Dispatch
from ..launch.variables import launch_of_assignments
from ..nir.expression import check_assignments, result_size, variable_sizes
from ..nir.shader import Shader
from ..options import Options
from ..support.errors import InputError, Location
from ..support.files import write_atomically
from ..support.temporary import temporary_folder
from .checker import CheckOptions, check_code, check_compiler
from .execution import Code, Execution, expression_value, refuse_guesses
from .results import CheckResult

_Source = str | os.PathLike[str] | Shader
_MAX_STEPS = 20_000_000
_IN_MEMORY = "<launch>"


@frozen
class RunResult:
    contents: Mapping[str, bytes] = field(repr=False)  # of each buffer, image and target, by its file's name
    steps: int


def run_shader(
    shader: _Source | Sequence[_Source],
    launch: str | os.PathLike[str] | Mapping[str, object],
    target: str | None = None,
    *,
    files: Mapping[str, bytes] | None = None,
    code: bytes | Sequence[bytes] | None = None,
    interpret: bool = False,
    options: Options | None = None,
    capture: CaptureOptions | None = None,
    max_steps: int = _MAX_STEPS,
) -> RunResult:
    """Runs a compute shader, or a vertex and a fragment shader, in the emulator. It changes no file.

    `launch` is a launch file, or the data of one, with the bytes of each file that it names in `files`. `code` stands
    in for ours, and `interpret` evaluates the NIR instead. Raises Fault or OutOfSteps.
    """
    sources = [shader] if isinstance(shader, str | os.PathLike | Shader) else shader
    codes = [] if code is None else [code] if isinstance(code, bytes | bytearray) else code
    if len(sources) not in (1, 2):
        raise InputError("give a compute shader, or a vertex and a fragment shader")
    if code is not None and (interpret or len(codes) != len(sources)):
        raise InputError("`code` has the bytes of each shader, and does not go with `interpret`")
    execution = _execution([as_shader(each, target, capture) for each in sources], launch, files or {}, max_steps)
    for each, content in zip(execution.shaders, codes, strict=False):
        refuse_guesses(each, foreign_code=True)
        execution.code[each] = Code(each.file, bytes(content))
    if not codes and not interpret:
        execution.compile(shared_compiler(options or Options()))
    execution.run()
    return RunResult({each.file: execution.content_of(each) for each in execution.resources}, execution.work.steps)


def _execution(
    shaders: Sequence[Shader],
    launch: str | os.PathLike[str] | Mapping[str, object],
    files: Mapping[str, bytes],
    max_steps: int,
) -> Execution:
    if not isinstance(launch, Mapping):
        if files:
            raise InputError("`files` goes with the data of a launch; a launch file has its own beside it")
        return Execution.of(shaders, Path(launch), max_steps)
    with temporary_folder() as folder:
        for name, content in files.items():
            if Path(name).name != name or name in ("", "..", _IN_MEMORY):
                raise InputError(f"`files` needs plain names, not {name!r}")
            write_atomically(folder / name, bytes(content))
        write_atomically(folder / _IN_MEMORY, json.dumps(dict(launch), default=lambda value: bytes(value).hex()))
        try:
            return Execution.of(shaders, folder / _IN_MEMORY, max_steps)
        except InputError as error:
            if not error.file or Path(error.file).parent != folder:
                raise
            raise InputError(error.cause.replace(f"{folder}{os.sep}", ""), Location(Path(error.file).name)) from None


def run_expression(
    text: str,
    target: str,
    values: Mapping[str, int | float],
    *,
    uniform: str | Collection[str] = (),
    interpret: bool = False,
    options: Options | None = None,
) -> int:
    """The bits of the result. An integer gives a variable's bits, and a float its value."""
    shader = parse_expression(text, target, uniform=uniform)
    assignments = [f"{name}={hex(value) if isinstance(value, int) else value}" for name, value in values.items()]
    dispatch = Dispatch(shader, launch_of_assignments(assignments, variable_sizes(shader)), _MAX_STEPS)
    check_assignments(text, assignments)
    if interpret:
        return expression_value(dispatch, None)
    program = shared_compiler(options or Options()).compile(shader)
    dispatch.scratch_size = int(program.stats["scratch_size"])
    return expression_value(dispatch, (program.code, program._result))


def check_shader(
    shader: _Source,
    target: str | None = None,
    *,
    code: bytes | None = None,
    options: Options | None = None,
    capture: CaptureOptions | None = None,
    seed: int = 0,
    effort: float = 1,
) -> CheckResult:
    """Holds our code, or `code`, against the NIR on made-up inputs, as `egb check` does.

    For an expression, `code` must leave its value where ours does.
    """
    if not (isinstance(seed, int) and seed >= 0 and 0 < effort <= 1000):
        raise InputError("`seed` must be an integer from 0, and `effort` a positive number up to 1000")
    shader, options = as_shader(shader, target, capture), evolve(options or Options(), verify=True)
    checking = CheckOptions(options.exact, seed, effort)
    if code is None:
        return check_compiler(shader, shared_compiler(options), checking)
    refuse_guesses(shader, foreign_code=True)
    result = shared_compiler(options).compile(shader)._result if result_size(shader) else None
    return check_code(shader, code, checking, result)
