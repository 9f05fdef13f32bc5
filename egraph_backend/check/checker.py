"""Judges machine code: by the wait and hazard checkers, and by running it against the NIR interpreter."""

import traceback
from pathlib import Path

from attrs import evolve, frozen

from ..compiler import Compiler
from ..emulate.run import emulate
from ..errors import BackendError
from ..launch.dispatch import Dispatch
from ..launch.errors import Fault, OutOfSteps
from ..machine.locations import Reg
from ..nir.expression import result_size
from ..nir.interpret.run import Interpreter
from ..nir.interpret.state import Observer, ones
from ..nir.shader import Block, Shader
from .comparison import first_difference, mismatches, shown
from .expressions import emulated_value, launches
from .latitude import Latitude
from .results import CheckResult, Evidence, Verdict
from .search import Search
from .static_checks import static_findings

_MAX_FINDINGS = 5
_STEP_RATIO = 20  # the code may take this many steps for each of the interpreter's, and for each of its own words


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
    return check_code(shader, program.code, options, program._result)


def check_code(shader: Shader, code: bytes, options: CheckOptions, result: Reg | None = None) -> CheckResult:
    """`result` is where an expression's code leaves its value."""
    abi = shader.abi
    findings = [str(each) for each in static_findings(shader, code)][:_MAX_FINDINGS]
    interpreter = Interpreter(shader, Latitude(abi.settings(), shader.float_controls, options.exact))
    verdict, cause, evidence = (
        _compare_values(interpreter, code, result, options) if result else _compare_stores(interpreter, code, options)
    )
    causes = (*findings, *filter(None, [cause]))
    return CheckResult(shader.file, abi.target, Verdict.DIFFERS if findings else verdict, causes, evidence)


def _step_limit(interpreted: Dispatch, code: bytes) -> int:
    return 10_000 + _STEP_RATIO * (interpreted.steps + len(code) // 4)


def _compare_stores(interpreter: Interpreter, code: bytes, options: CheckOptions) -> tuple[Verdict, str, Evidence]:
    search = Search(interpreter, options.seed, options.effort)
    evidence, reached = Evidence(blocks=len(search.flow.reachable)), set[Block]()
    for trial, reference in search.runs():
        emulated = Dispatch(interpreter.shader, reference.launch, _step_limit(reference, code))
        emulated.memory.stores = []
        try:
            emulate(emulated, code)
        except Fault as fault:
            return Verdict.DIFFERS, f"the code faults where the NIR does not: {fault}", evidence
        except OutOfSteps:
            cause = f"the NIR ends after {reference.steps:,} steps, but the code has not after {emulated.steps:,}"
            return Verdict.UNDECIDED, cause, evidence
        if difference := first_difference(reference, emulated):
            return Verdict.DIFFERS, difference, evidence
        reached.update(trial.blocks)
        evidence = Evidence(evidence.runs + 1, evidence.compared + trial.stored, len(reached), evidence.blocks)
    if not evidence.runs:
        cause = f"none of {len(search.trials)} sets of inputs gave a run to compare; most often, {search.obstacle()}"
        return Verdict.UNDECIDED, cause, evidence
    return Verdict.AGREES, "", evidence


def _compare_values(
    interpreter: Interpreter, code: bytes, result: Reg, options: CheckOptions
) -> tuple[Verdict, str, Evidence]:
    shader, evidence = interpreter.shader, Evidence(blocks_reached=1, blocks=1)
    for launch in launches(shader, options.seed, options.effort):
        reference = Dispatch(shader, launch)
        wanted, size = interpreter.run(reference, Observer()), result_size(shader)
        assert wanted and size
        try:
            got = emulated_value(Dispatch(shader, launch, _step_limit(reference, code)), code, result)
        except Fault as fault:
            return Verdict.DIFFERS, f"the code faults: {fault}", evidence
        except OutOfSteps as error:
            return Verdict.UNDECIDED, str(error), evidence
        for lane in mismatches(wanted, got, size).nonzero()[0][:1].tolist():
            given = " ".join(f"{name}={each[lane % len(each)]:#x}" for name, (each, _) in launch.variables.items())
            cause = f"the NIR gives {shown(wanted, lane, size)}, and the code {shown(got, lane, size)} in lane {lane}"
            return Verdict.DIFFERS, f"with {given} {cause}" if given else cause, evidence
        defined = int((wanted.undefined != ones(size)).sum())
        evidence = evolve(evidence, runs=evidence.runs + 1, compared=evidence.compared + defined)
    if not evidence.compared:
        return Verdict.UNDECIDED, "the result was undefined on all inputs", evidence
    return Verdict.AGREES, "", evidence
