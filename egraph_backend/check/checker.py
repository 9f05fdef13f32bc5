"""Judges machine code: by the static checkers, and by running it against the NIR interpreter."""

import traceback
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from attrs import evolve, frozen

from ..emulate.run import emulate
from ..interpret.run import Interpreter
from ..interpret.state import Observer, ones
from ..launch.dispatch import Dispatch
from ..launch.errors import Fault, OutOfSteps
from ..machine.locations import Reg
from ..nir.expression import result_size
from ..nir.shader import Shader
from ..pipeline import Compiler
from ..support.errors import BackendError
from .differential.comparison import first_difference, mismatches, shown, stray_store
from .differential.expressions import emulated_value, launches
from .differential.float_tolerance import FloatTolerance
from .differential.input_search import InputSearch
from .differential.trials import Trial
from .results import CheckResult, Evidence, Verdict
from .static.checks import static_findings

_MAX_FINDINGS = 5
_STEP_RATIO = 20  # the code may take this many steps for each of the interpreter's, and for each of its own words
_LEAST_SHARE = 0.05  # of the bytes that it stores, some run must compare more than this
_Outcome = tuple[Verdict, str, Evidence]
_Runs = Iterable[tuple[Trial, Dispatch]]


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
    search = search_for(shader, options)
    return _judged(shader, code, _compare_stores(search, search.runs(), code, scratch_size))


def search_for(shader: Shader, options: CheckOptions) -> InputSearch:
    return InputSearch(_interpreter(shader, options), options.seed, options.effort)


def check_on_runs(search: InputSearch, runs: _Runs, code: bytes) -> CheckResult:
    """The runs of one search do not depend on the code, so they serve for any number of programs."""
    return _judged(search.interpreter.shader, code, _compare_stores(search, runs, code, None))


def _interpreter(shader: Shader, options: CheckOptions) -> Interpreter:
    return Interpreter(shader, FloatTolerance(shader.abi.settings(), shader.float_controls, options.exact))


def _judged(shader: Shader, code: bytes, outcome: _Outcome) -> CheckResult:
    findings, (verdict, cause, evidence) = [str(each) for each in static_findings(shader, code)], outcome
    causes = (*findings[:_MAX_FINDINGS], *filter(None, [cause]))
    return CheckResult(shader.file, shader.abi.target, Verdict.DIFFERS if findings else verdict, causes, evidence)


def _for_emulator(reference: Dispatch, code: bytes, scratch_size: int | None) -> Dispatch:
    max_steps = 10_000 + _STEP_RATIO * (reference.steps + len(code) // 4)
    return Dispatch(reference.shader, reference.launch, max_steps, scratch_size)


def _compare_stores(search: InputSearch, runs: _Runs, code: bytes, scratch_size: int | None) -> _Outcome:
    compared: list[Trial] = []
    for trial, reference in runs:
        emulated = _for_emulator(reference, code, scratch_size)
        emulated.memory.stores, emulated.shared_stores = [], []
        if trial.is_prefix:
            emulated.max_steps = reference.steps * 3 // 2
            with suppress(Fault, OutOfSteps):  # either may come after the point where the NIR's run stopped
                emulate(emulated, code)
            if difference := stray_store(reference, emulated, is_prefix=True):
                return Verdict.DIFFERS, difference, _evidence(search, compared)
            continue
        try:
            emulate(emulated, code)
        except Fault as fault:
            return Verdict.DIFFERS, f"the code faults where the NIR does not: {fault}", _evidence(search, compared)
        except OutOfSteps:
            cause = f"the NIR ends after {reference.steps:,} steps, but the code has not after {emulated.steps:,}"
            return Verdict.UNDECIDED, cause, _evidence(search, compared)
        if difference := first_difference(reference, emulated):
            return Verdict.DIFFERS, difference, _evidence(search, compared)
        if not trial.rejection:
            compared.append(trial)
    weakness = _weakness(search, compared)
    return Verdict.UNDECIDED if weakness else Verdict.AGREES, weakness, _evidence(search, compared)


def _evidence(search: InputSearch, compared: list[Trial]) -> Evidence:
    defined = sum(each.defined for each in compared)
    return Evidence(
        runs=len(compared),
        compared=defined,
        blocks_reached=len({block for each in compared for block in each.blocks}),
        blocks=len(search.roles.flow.reachable),
        masked=sum(each.stored for each in compared) - defined,
        stores_seen=len({line for each in compared for line in each.observable}),
        stores=len(search.roles.stores),
    )


def _weakness(search: InputSearch, compared: list[Trial]) -> str:
    """Why runs that agree say little, if so."""
    tried = f"on {len(search.trials)} sets of inputs"
    if not any(each.stored for each in compared) and len(compared) < len(search.trials):
        return f"{tried}, no run that stores could be compared; most often, {search.obstacle()}"
    if not any(each.defined for each in compared):
        why = "every value was a NaN or undefined" if any(each.stored for each in compared) else "no store ran"
        return f"{tried}, nothing defined was stored: {why}"
    if all(each.defined <= _LEAST_SHARE * each.stored for each in compared):
        return f"{tried}, nearly all that was stored was a NaN, undefined, or a float that may be rounded otherwise"
    computed = {line for each in compared for line in each.lines} - search.roles.fills
    observable = {line for each in compared for line in each.observable}
    if not observable or (computed and not observable & computed):
        return f"{tried}, every computed value that could be compared was zero, or what the memory held before"
    return ""


def _compare_values(
    shader: Shader, code: bytes, result: Reg, options: CheckOptions, scratch_size: int | None
) -> _Outcome:
    interpreter, evidence = _interpreter(shader, options), Evidence(blocks_reached=1, blocks=1)
    for launch in launches(shader, options.seed, options.effort):
        reference = Dispatch(shader, launch)
        wanted, size = interpreter.run(reference, Observer()), result_size(shader)
        assert wanted and size
        try:
            got = emulated_value(_for_emulator(reference, code, scratch_size), code, result)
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
