"""Decides one rule."""

import time
from collections.abc import Callable, Sequence
from functools import cache, partial

from attrs import evolve, frozen

from ..lang.declarations import Rule
from ..lang.library import Library
from ..lang.meanings import Settings
from .bit_blasting import congruences, meaning
from .cache import ProofCache
from .claims import Claim
from .counterexamples import counterexample
from .coverage import Case, Coverage, coverage
from .goals import Refuted
from .lemmas import is_lemma
from .portfolio import search
from .results import ProofResult, Verdict
from .simplifier import Simplifier
from .smt import script
from .solver import OutOfTime, Solver
from .testing import Tester


class _Undecided(Exception):
    pass


@frozen(eq=False)
class Prover:
    library: Library
    timeout: float  # in seconds of processor time, for each rule
    cache: ProofCache | None = None
    keep_queries: bool = False
    settings: Sequence[Settings] = ()  # all, if empty
    imagined: Sequence[str] = ()

    def cover(self, rule: Rule) -> Coverage:
        return coverage(self.library, rule, self.settings, self.imagined)

    def decide(self, rule: Rule, covered: Coverage | None = None) -> ProofResult:
        start = time.thread_time()
        covered = covered or self.cover(rule)
        cases = covered.cases
        sizes = tuple(dict.fromkeys(case.instance.sizes for case in _smallest_first(cases)))
        result = ProofResult(rule.name, rule.at, Verdict.PROVED, sizes, len(cases), tuple(sorted(rule.freedoms)))
        solver = Solver(start + self.timeout)
        result = self._decide_cases(result, cases, solver, use_lemmas=not is_lemma(rule))
        if result.proved:
            result = _unless_vacuous(result, covered, Solver(solver.deadline))
        if self.keep_queries:
            whole = [_whole_query(case) for case in cases if not case.claim.real]
            parts = [f"; {rule.name}: a part of the proof, as z3 found it unsatisfiable\n{q}" for q in solver.queries]
            result = evolve(result, queries=(*whole, *parts))
        return evolve(result, seconds=time.thread_time() - start)

    def _decide_cases(
        self, result: ProofResult, cases: Sequence[Case], solver: Solver, use_lemmas: bool
    ) -> ProofResult:
        known = {case: self.cache.methods(case.claim) if self.cache else None for case in cases}
        pending = [case for case in cases if known[case] is None]
        for case in pending:
            if witness := Tester(case.claim).search():
                example = counterexample(self.library, case, witness)
                return evolve(result, verdict=Verdict.REFUTED, method="testing", counterexample=example)
        reason = ""
        prove = cache(partial(search, solver=solver, use_lemmas=use_lemmas))  # cases may have steps in common
        for case in _smallest_first(pending):
            try:
                known[case] = methods = _prove(case.claim, prove)
            except Refuted as refuted:
                example = counterexample(self.library, case, refuted.witness)
                return evolve(result, verdict=Verdict.REFUTED, method="z3", counterexample=example)
            except OutOfTime:
                reason = reason or f"no answer in {self.timeout:g} s for {case}"
                break
            except _Undecided as undecided:
                reason = reason or f"{undecided}, for {case}"
                continue
            if self.cache:
                self.cache.record(case.claim, methods)
        if reason:
            return evolve(result, verdict=Verdict.UNDECIDED, reason=reason)
        method = ", ".join(dict.fromkeys(each for methods in known.values() for each in methods or ()))
        return evolve(result, method=method, cached=bool(cases) and not pending)


def _smallest_first(cases: Sequence[Case]) -> list[Case]:
    """Small sizes yield a counterexample soonest."""
    return sorted(cases, key=lambda case: case.sizes)


def _prove(claim: Claim, prove: Callable[[Claim], list[str] | None]) -> list[str]:
    if not claim.steps:
        if (methods := prove(claim)) is None:
            raise _Undecided("no proof, and no counterexample that evaluation confirms")
        return methods
    names = ["that the right side is defined", *(f"`have` number {n}" for n in range(1, len(claim.steps) - 1))]
    found = []
    for name, step in zip([*names, "the rule"], claim.steps, strict=True):
        try:
            if witness := Tester(step).search():
                raise Refuted(witness)
            found += _prove(step, prove)
        except Refuted as refuted:
            # A step knows less than the rule does, so what refutes it need not refute the rule.
            if witness := Tester(claim).confirm(refuted.witness[: claim.circuit.inputs]):
                raise Refuted(witness) from None
            raise _Undecided(f"{name} does not follow from what comes before it") from None
    return list(dict.fromkeys(found))


def _unless_vacuous(result: ProofResult, covered: Coverage, solver: Solver) -> ProofResult:
    """A proof counts only with an input that meets the guards."""
    claims = [case.claim.vacuity() for case in _smallest_first(covered.cases)]
    if any(Tester(claim).search(256) for claim in claims):
        return result
    try:
        if all([search(claim, solver) is not None for claim in claims]):  # noqa: C419, as a later one may be refuted
            reason = "its guards are never all true" if claims else covered.why_empty
            return evolve(result, verdict=Verdict.NEVER_FIRES, reason=reason)
    except Refuted:
        return result
    except OutOfTime:
        pass
    return evolve(result, verdict=Verdict.UNDECIDED, reason="it holds, but no input was found that meets its guards")


def _whole_query(case: Case) -> str:
    """The claim with nothing abstracted but the approximate functions."""
    graph = Simplifier(case.claim.circuit.input_sizes)
    given, goal = graph.inline(case.claim.circuit, graph.inputs)[:2]
    facts = [given, graph.negation(goal)]
    nodes = graph.cone(facts)
    facts += congruences(graph, nodes)
    facts += [meaning(graph, node) for node in nodes if graph.gates[node].op.startswith("approx_")]
    facts += [meaning(graph, node) for node in graph.cone(facts) if graph.gates[node].op.startswith("ieee_")]
    inputs = ", ".join(f"v{node} is {name}" for node, name in zip(graph.inputs, case.claim.names, strict=True))
    heading = f"; {case.instance.rule.name} for {case}: unsatisfiable just if it holds\n; {inputs}"
    return f"{heading}\n(set-logic QF_BV)\n{script(graph, facts)}\n(check-sat)\n"
