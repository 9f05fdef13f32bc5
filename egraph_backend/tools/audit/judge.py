"""Sorts Mesa's rules by what can be proved of them."""

import time
from collections.abc import Generator, Sequence
from contextlib import closing
from functools import partial

from attrs import evolve

from ...algebraic.opcodes import Unsupported
from ...algebraic.source import MesaRule
from ...algebraic.translation import SizedRule, TranslatedRule, rule_at, translate
from ...lang.library import shipped_meanings
from ...lang.meanings import Settings
from ...prove.prover import Prover
from ...prove.results import ProofResult, Verdict
from ...prove.suggestions import freedom_ladder
from ...support.errors import InputError
from ...support.processes import WorkerDied, map_in_processes
from .cache import FindingCache
from .findings import OUT_OF_TIME, AuditVerdict, Finding
from .replay import confirms, replay

_AS_THE_FOLDER = Settings(flush32=False)  # denormals are kept, and results round to nearest
_NAME = "mesa"
_REAL = ("real_arithmetic",)
_LESSER = [each for each in freedom_ladder() if each != _REAL and "any_denormal" not in each]

Freedoms = tuple[str, ...]


def audit(
    rules: Sequence[MesaRule], timeout: float, jobs: int = 1, cache: FindingCache | None = None
) -> Generator[Finding, None, None]:
    """The findings in order. `timeout` is in seconds of processor time, for each rule."""
    known = [cache.recall(rule, timeout) if cache else None for rule in rules]
    pending = [rule for rule, finding in zip(rules, known, strict=True) if not finding]
    with closing(map_in_processes(partial(_judge, timeout, cache), pending, jobs)) as outcomes:
        for rule, finding in zip(rules, known, strict=True):
            if isinstance(outcome := finding or next(outcomes), WorkerDied):
                yield Finding(rule.at, rule.group, str(rule), AuditVerdict.UNDECIDED, reason=str(outcome))
            else:
                yield outcome


def _judge(timeout: float, cache: FindingCache | None, rule: MesaRule) -> Finding:
    start = time.thread_time()
    finding = Finding(rule.at, rule.group, str(rule), AuditVerdict.UNSUPPORTED)
    try:
        finding = _RuleAudit(finding, translate(rule, as_used=True), start + timeout).finding()
    except Unsupported as error:
        finding = evolve(finding, reason=str(error))
    except InputError as error:
        finding = evolve(finding, reason=f"it cannot be put in our language: {error.cause}")
    finding = evolve(finding, seconds=time.thread_time() - start)
    if cache:
        cache.record(rule, timeout, finding)
    return finding


class _RuleAudit:
    def __init__(self, base: Finding, translation: TranslatedRule, deadline: float) -> None:
        self._translation, self._deadline = translation, deadline
        self._base = evolve(base, marks=translation.marks)

    def finding(self) -> Finding:
        """A version that is undecided does not keep a later one from being refuted."""
        needed: Freedoms = ()
        failures, proved = [], []
        for version in self._translation.versions:
            result = self._with_least_freedom(version, needed)
            if result.proved:
                needed = result.freedoms
                proved.append(version)
            elif result.verdict is not Verdict.NEVER_FIRES:
                failures.append(self._failure(version, result))
                if failures[-1].outcome is not AuditVerdict.UNDECIDED or time.thread_time() > self._deadline:
                    break
        if failures:
            return next((each for each in failures if each.outcome is AuditVerdict.REFUTED), failures[0])
        if not proved:
            raise Unsupported("its conditions are never all true")
        outcome = AuditVerdict.INEXACT if needed else AuditVerdict.PROVED
        return evolve(self._base, outcome=outcome, rule=proved[0].text(_NAME, needed), freedoms=needed)

    def _with_least_freedom(self, version: SizedRule, least: Freedoms) -> ProofResult:
        """It gets no freedom that its marks do not give. `~` gives all."""
        marks = self._translation.marks if version.has_floats else ()
        result = self._decide(version, least, share=0.3 if marks and not least else 1)
        if result.proved or result.verdict is Verdict.NEVER_FIRES or least == _REAL or not marks:
            return result
        may_be_real = _REAL[0] in marks
        allowed = [each for each in _LESSER if self._translation.is_inexact or set(each) <= set(marks)]
        if allowed and (result.verdict is Verdict.REFUTED or not may_be_real):
            loosest = self._decide(version, allowed[-1])
            if loosest.proved:
                attempts = (self._decide(version, each) for each in allowed[:-1] if set(least) < set(each))
                return next((each for each in attempts if each.proved), loosest)
            if loosest.verdict is not Verdict.NEVER_FIRES:
                result = loosest
        if not may_be_real:
            return result
        real = self._decide(version, _REAL)  # a rounding error does not refute such a rule
        return real if real.verdict in (Verdict.PROVED, Verdict.REFUTED) else evolve(real, verdict=Verdict.UNDECIDED)

    def _decide(self, version: SizedRule, freedoms: Freedoms, share: float = 1) -> ProofResult:
        """It may take this share of the time that is left."""
        rule = rule_at(version.text(_NAME, freedoms), self._base.at)
        seconds = max((self._deadline - time.thread_time()) * share, 0.05)
        return Prover(shipped_meanings(), seconds, settings=[_AS_THE_FOLDER]).decide(rule)

    def _failure(self, version: SizedRule, result: ProofResult) -> Finding:
        finding = evolve(self._base, outcome=AuditVerdict.UNDECIDED, rule=version.text(_NAME, result.freedoms))
        example = result.counterexample
        if not example:
            timed_out = result.reason.startswith("no answer")
            return evolve(finding, reason=OUT_OF_TIME if timed_out else "no proof, and no counterexample")
        if dropped := self._translation.dropped:
            return evolve(finding, outcome=AuditVerdict.UNSUPPORTED, reason=f"it may rest on {', '.join(dropped)}")
        if example.right_is_undefined:
            return evolve(finding, reason="the replacement is undefined for an input")
        if not (folded := replay(version, example)) or not confirms(folded, example):
            # The folder has faults at the ends of the range. What is false under more freedom is false too.
            looser = _REAL if set(result.freedoms) == set(_LESSER[-1]) else _LESSER[-1]
            if result.freedoms != _REAL and (other := self._decide(version, looser)).counterexample:
                return self._failure(version, other)
            return evolve(finding, reason="Mesa's folder does not confirm the counterexample")
        return evolve(finding, outcome=AuditVerdict.REFUTED, freedoms=result.freedoms, counterexample=example)
