"""Runs the code on the inputs of a search, and weighs what the runs show."""

from collections.abc import Iterable
from itertools import chain
from typing import NamedTuple

from attrs import evolve, frozen

from ...emulate.run import emulate
from ...launch.dispatch import Dispatch
from ...launch.errors import Fault, OutOfSteps
from ...nir.stages import Stage
from ..results import Evidence, Verdict
from .comparison import first_difference
from .dispatches import emulator_steps
from .exports import export_difference, store_in_discarded_lane
from .input_search import InputSearch
from .loads import CodeLoads
from .stores import StoreLogs
from .trials import Run, Trial

_LEAST_SHARE = 0.05  # of the bytes that it stores, some run must compare more than this
_CONFIRMED, _CONFIRMING = 3, 200_000  # how many suspicions get runs of their own, and the steps after the first


class Outcome(NamedTuple):
    verdict: Verdict
    cause: str
    evidence: Evidence
    is_suspect: bool = False


class _Finding(NamedTuple):
    verdict: Verdict
    cause: str
    is_suspicion: bool = False  # a right program could do the same


@frozen
class Judge:
    search: InputSearch
    code: bytes
    scratch_size: int | None = None

    def outcome(self, runs: Iterable[Run]) -> Outcome:
        compared: list[Trial] = []
        suspicion, rest = "", iter(runs)
        for run in rest:
            finding = self._finding(run)
            if finding and finding.is_suspicion:
                suspicion = f"suspect, though no input shows a wrong result: {finding.cause}"
                finding = self._confirmation(chain(self.search.runner.variations(run.trial), rest))
            if finding:
                is_suspect = finding.verdict is Verdict.UNDECIDED
                return Outcome(finding.verdict, finding.cause, self._evidence(compared), is_suspect)
            if suspicion:
                break
            if run.trial.is_evidence and not run.trial.assumption:
                compared.append(run.trial)
        doubt = suspicion or _weakness(self.search, compared)
        return Outcome(Verdict.UNDECIDED if doubt else Verdict.AGREES, doubt, self._evidence(compared), bool(suspicion))

    def _confirmation(self, runs: Iterable[Run]) -> _Finding | None:
        """Looks on for a while, for more than a suspicion. The next few get runs of their own too."""
        steps, doubts, waiting = 0, 1, iter(runs)
        while steps < max(self.search.effort, 0.25) * _CONFIRMING and (run := next(waiting, None)):
            finding, steps = self._finding(run._replace(loads=None)), steps + run.trial.cost
            if finding and not finding.is_suspicion:
                return finding
            if finding and (doubts := doubts + 1) <= _CONFIRMED:
                waiting = chain(self.search.runner.variations(run.trial), waiting)
        return None

    def _finding(self, run: Run) -> _Finding | None:
        finding = self._in_prefix(run) if run.trial.is_prefix else self._in_complete_run(run)
        if finding and run.trial.assumption:
            return _Finding(Verdict.UNDECIDED, f"{run.trial.assumption}, {finding.cause}", is_suspicion=True)
        if finding and not finding.is_suspicion and run.trial.recipe.waves and self.search.roles.outline.waves_interact:
            return _Finding(Verdict.UNDECIDED, f"without the other waves, {finding.cause}", is_suspicion=True)
        return finding

    def _twin(self, reference: Dispatch, max_steps: int | None = None) -> Dispatch:
        steps = max_steps or emulator_steps(reference, self.code)
        twin = evolve(reference, max_steps=steps, scratch_size=self.scratch_size)
        twin.memory.stores, twin.shared_stores = [], []
        return twin

    def _in_prefix(self, run: Run) -> _Finding | None:
        """The code must get at least as far. It is given few steps at first, as it may never end either."""
        reference, doubt = run.dispatch, None
        for steps in (2 * reference.steps, emulator_steps(reference, self.code)):
            emulated, loads, stop = self._twin(reference, steps), CodeLoads(), None
            loads.watch(emulated)
            try:
                emulate(emulated, self.code)
            except (Fault, OutOfSteps) as error:  # either may come after the point where the NIR's run stopped
                stop = error
            emulated.memory.on_load = None
            stores = StoreLogs(reference, emulated)
            if difference := stores.wrong_first_value():
                return _Finding(Verdict.DIFFERS, difference)
            if not run.loads or (isinstance(stop, Fault) and run.trial.has_faulted):
                return None
            doubt = stores.omitted(in_any_order=True) or loads.missing(run.loads, reference, is_prefix=True)
            if not (doubt and isinstance(stop, OutOfSteps)):
                break
        return _Finding(Verdict.UNDECIDED, doubt, is_suspicion=True) if doubt else None

    def _in_complete_run(self, run: Run) -> _Finding | None:
        reference, emulated, loads = run.dispatch, self._twin(run.dispatch), CodeLoads()
        loads.watch(emulated)
        try:
            emulate(emulated, self.code)
        except Fault as fault:
            return _Finding(Verdict.DIFFERS, f"the code faults where the NIR does not: {fault}")
        except OutOfSteps:
            cause = f"the NIR ends after {reference.steps:,} steps, but the code has not after {emulated.steps:,}"
            return _Finding(Verdict.UNDECIDED, cause)
        emulated.memory.on_load = None
        stores, is_frozen = StoreLogs(reference, emulated), run.trial.recipe.is_frozen
        difference = store_in_discarded_lane(reference, emulated)
        difference = difference or (None if is_frozen else first_difference(reference, emulated))
        if difference := difference or stores.wrong_value() or export_difference(reference, emulated):
            return _Finding(Verdict.DIFFERS, difference)
        if not run.loads:
            return None
        doubt = loads.missing(run.loads, reference)
        if not doubt and (stray := loads.stray(run.loads, reference)):
            doubt = f"{self._place_of_load(reference, stray[0])} {stray[1]}, and the NIR does not"
        if not doubt and not run.trial.race:
            doubt = stores.omitted(in_any_order=is_frozen) or stores.miscounted()
        return _Finding(Verdict.UNDECIDED, doubt, is_suspicion=True) if doubt else None

    def _place_of_load(self, reference: Dispatch, index: int) -> str:
        emulated = self._twin(reference)
        CodeLoads(stop_at=index).watch(emulated)
        try:
            emulate(emulated, self.code)
        except Fault as fault:
            return str(fault)
        raise AssertionError("the emulator did not repeat its run")

    def _evidence(self, compared: list[Trial]) -> Evidence:
        defined, roles = sum(each.defined for each in compared), self.search.roles
        return Evidence(
            runs=len(compared),
            compared=defined,
            blocks_reached=len({block for each in compared for block in each.blocks}),
            blocks=len(roles.flow.reachable),
            masked=sum(each.stored for each in compared) - defined,
            stores_seen=len({line for each in compared for line in each.observable}),
            stores=len(roles.outline.stores),
        )


def _weakness(search: InputSearch, compared: list[Trial]) -> str:
    """Why runs that agree say little, if so."""
    if compared and search.roles.shader.stage is Stage.FRAGMENT and not search.roles.outline.stores:
        return ""  # as in a pass that draws only depth: all it must do is keep its pixels
    tried = f"on {len(search.trials)} sets of inputs"
    if not any(each.stored for each in compared if not each.rejection or each.defined) and search.runner.obstacle():
        return f"{tried}, no run that stores could be compared; most often, {search.runner.obstacle()}"
    if not any(each.defined for each in compared):
        why = "every value was a NaN or undefined" if any(each.stored for each in compared) else "no store ran"
        return f"{tried}, nothing defined was stored: {why}"
    if all(each.defined <= _LEAST_SHARE * each.stored for each in compared):
        return f"{tried}, nearly all that was stored was a NaN, undefined, or a float that may be rounded otherwise"
    computed = {line for each in compared for line in each.lines} - search.roles.outline.fills
    observable = {line for each in compared for line in each.observable}
    if not observable or (computed and not observable & computed):
        return f"{tried}, every computed value that could be compared was zero, or what the memory held before"
    return ""
