"""Judges machine code: by the static checkers, and by running it against the NIR interpreter."""

import traceback
from collections.abc import Iterable
from itertools import chain
from pathlib import Path

from attrs import evolve, frozen

from ..emulate.cfg import decode_cfg
from ..interpret.run import Interpreter
from ..interpret.state import Observer, ones
from ..launch.dispatch import Dispatch
from ..launch.errors import Fault, OutOfSteps
from ..machine.loading import load_machine
from ..machine.locations import Reg
from ..nir.expression import result_size
from ..nir.shader import Shader
from ..nir.stages import Stage
from ..pipeline import Compiler
from ..support.errors import BackendError
from .differential.dispatches import emulator_steps
from .differential.error_bounds import needs_error_bounds
from .differential.expressions import emulated_value, launches
from .differential.float_tolerance import FloatTolerance, mismatches, shown
from .differential.input_search import InputSearch
from .differential.judge import Judge, Outcome
from .differential.trials import Run
from .miter.runs import MiterRuns
from .results import CheckResult, Evidence, Verdict
from .static.checks import static_findings

_MAX_FINDINGS = 5


@frozen
class CheckOptions:
    exact: bool = False  # whether floats must be just what the NIR says
    seed: int = 0
    effort: float = 1  # multiplies the budgets


def check_compiler(shader: Shader, compiler: Compiler, options: CheckOptions) -> CheckResult:
    """Compiles the shader and judges the code. What the compiler refuses by name is an error, not a verdict."""
    try:
        program = compiler.compile(shader)
    except BackendError:
        raise
    except Exception as failure:  # the allocation checker's objection, or a crash: finding those is the point
        frame = traceback.extract_tb(failure.__traceback__)[-1]
        cause = f"the compiler fails in {Path(frame.filename).name}, {frame.name}: {type(failure).__name__}: {failure}"
        return CheckResult(shader.file, shader.abi.target, Verdict.DIFFERS, (cause,))
    shader = evolve(shader, abi=evolve(shader.abi, cu_mode=False))  # our code asks for WGP mode
    return check_code(shader, program.code, options, program._result, int(program.stats["scratch_size"]))


def check_code(
    shader: Shader, code: bytes, options: CheckOptions, result: Reg | None = None, scratch_size: int | None = None
) -> CheckResult:
    """`result` is where an expression's code leaves its value. A store past `scratch_size`, if given, is a fault."""
    if result:
        return _judged(shader, code, _compare_values(shader, code, result, options, scratch_size))
    if shader.stage is not Stage.COMPUTE and shader.abi.guesses:
        cause = f"only the static checkers ran: a log does not say {shader.abi.guesses[0].what}; use `egb capture`"
        return _judged(shader, code, Outcome(Verdict.UNDECIDED, cause, Evidence()))
    search = search_for(shader, options, code)
    return check_on_runs(search, search.runs(), code, scratch_size)


def search_for(shader: Shader, options: CheckOptions, code: bytes = b"") -> InputSearch:
    """Vulkan leaves open whether helper lanes take part in subgroup operations. They do if `code` runs them."""
    with_helpers = _enters_whole_quads(shader, code) if code and shader.stage is Stage.FRAGMENT else None
    return InputSearch(_interpreter(shader, options), options.seed, options.effort, options.exact, with_helpers)


def _enters_whole_quads(shader: Shader, code: bytes) -> bool:
    machine = load_machine(shader.abi.target, shader.abi.wave_size)
    widenings = (each.instruction for each in decode_cfg(code, machine) if each.name.startswith("s_wqm_"))
    return any(each.results[0].target == machine.exec for each in widenings)


def check_on_runs(
    search: InputSearch, runs: Iterable[Run], code: bytes, scratch_size: int | None = None
) -> CheckResult:
    """The runs of one search do not depend on the code, so they serve for any number of programs like it.

    If the code passes them, it gets runs of its own.
    """
    outcome = Judge(search, code, scratch_size).outcome(chain(runs, MiterRuns(search, code).runs()))
    return _judged(search.interpreter.shader, code, outcome)


def _interpreter(shader: Shader, options: CheckOptions) -> Interpreter:
    tolerance = FloatTolerance(shader.abi.settings(), shader.float_controls, options.exact, needs_error_bounds(shader))
    return Interpreter(shader, tolerance)


def _judged(shader: Shader, code: bytes, outcome: Outcome) -> CheckResult:
    findings, (verdict, cause, evidence, is_suspect) = [str(each) for each in static_findings(shader, code)], outcome
    causes = (*findings[:_MAX_FINDINGS], *filter(None, [cause]))
    verdict = Verdict.DIFFERS if findings else verdict
    return CheckResult(shader.file, shader.abi.target, verdict, causes, evidence, is_suspect and not findings)


def _compare_values(
    shader: Shader, code: bytes, result: Reg, options: CheckOptions, scratch_size: int | None
) -> Outcome:
    interpreter, evidence = _interpreter(shader, options), Evidence(blocks_reached=1, blocks=1)
    for launch in launches(shader, options.seed, options.effort):
        reference = Dispatch(shader, launch)
        wanted, size = interpreter.run(reference, Observer()), result_size(shader)
        assert wanted and size
        try:
            got = emulated_value(Dispatch(shader, launch, emulator_steps(reference, code), scratch_size), code, result)
        except Fault as fault:
            return Outcome(Verdict.DIFFERS, f"the code faults: {fault}", evidence)
        except OutOfSteps as error:
            return Outcome(Verdict.UNDECIDED, str(error), evidence, is_suspect=True)
        for lane in mismatches(wanted, got, size).nonzero()[0][:1].tolist():
            given = " ".join(f"{name}={each[lane % len(each)]:#x}" for name, (each, _) in launch.variables.items())
            cause = f"the NIR gives {shown(wanted, lane, size)}, and the code {shown(got, lane, size)} in lane {lane}"
            return Outcome(Verdict.DIFFERS, f"with {given} {cause}" if given else cause, evidence)
        defined = int((wanted.undefined != ones(size)).sum())
        evidence = evolve(evidence, runs=evidence.runs + 1, compared=evidence.compared + defined)
    if not evidence.compared:
        return Outcome(Verdict.UNDECIDED, "the result was undefined on all inputs", evidence)
    return Outcome(Verdict.AGREES, "", evidence)
