"""Decides one rule."""

import time
from collections.abc import Sequence

from attrs import evolve, frozen

from ..lang.declarations import Rule
from ..lang.library import Library
from ..lang.terms import Term, variable
from .bits import consistency
from .cache import ProofCache
from .claims import Claim
from .coverage import Case, coverage
from .goals import Refuted
from .lemmas import is_lemma
from .results import Counterexample, ProofResult, Value, Verdict
from .search import search
from .simplifier import Simplifier
from .smt import script
from .solver import OutOfTime, Solver
from .testing import Tester, Witness


@frozen(eq=False)
class Prover:
    library: Library
    timeout: float  # in seconds, for each rule
    cache: ProofCache | None = None
    keep_queries: bool = False

    def decide(self, rule: Rule) -> ProofResult:
        start = time.monotonic()
        covered = coverage(self.library, rule)
        cases = covered.cases
        sizes = sorted({case.instance.sizes: _size_order(case) for case in cases}.items(), key=lambda item: item[1])
        result = ProofResult(rule.name, rule.at, Verdict.PROVED, tuple(text for text, _ in sizes), len(cases))
        result = evolve(result, freedoms=tuple(sorted(rule.freedoms)))
        solver = Solver(start + self.timeout)
        if cases:
            result = self._decide_cases(result, cases, solver, use_lemmas=not is_lemma(rule))
        if result.proved and not self._can_fire(cases, solver.deadline):
            reason = "its guards are never all true" if cases else covered.why_empty
            result = evolve(result, verdict=Verdict.NEVER_FIRES, reason=reason)
        queries = (
            (*(_whole_query(case.claim) for case in cases if not case.claim.real), *solver.queries)
            if self.keep_queries
            else ()
        )
        return evolve(result, seconds=time.monotonic() - start, queries=queries)

    def _decide_cases(
        self, result: ProofResult, cases: Sequence[Case], solver: Solver, use_lemmas: bool
    ) -> ProofResult:
        known = {case: self.cache.methods(case.claim) if self.cache else None for case in cases}
        pending = [case for case in cases if known[case] is None]
        for case in pending:
            if witness := Tester(case.claim).search():
                return _refutation(result, case, witness, "testing")
        reason = ""
        # Small sizes first: they give up a counterexample soonest.
        for case in sorted(pending, key=_size_order):
            try:
                known[case] = methods = search(case.claim, solver, use_lemmas)
            except Refuted as refuted:
                return _refutation(result, case, refuted.witness, "z3")
            except OutOfTime:
                reason = f"no answer in {self.timeout:g} s for {_label(case)}"
                break
            if methods is None:
                reason = reason or f"no proof, and no counterexample that evaluation confirms, for {_label(case)}"
            elif self.cache:
                self.cache.record(case.claim, methods)
        if reason:
            return evolve(result, verdict=Verdict.UNDECIDED, reason=reason)
        method = ", ".join(dict.fromkeys(each for methods in known.values() for each in methods or ()))
        return evolve(result, method=method, cached=not pending)

    def _can_fire(self, cases: Sequence[Case], deadline: float) -> bool:
        claims = [case.claim.that_nothing_is_given() for case in sorted(cases, key=_size_order)]
        if any(Tester(claim).search(256) is not None for claim in claims):
            return True
        try:
            return any(search(claim, Solver(deadline)) is None for claim in claims)
        except (Refuted, OutOfTime):
            return True


def _size_order(case: Case) -> list[int]:
    return [each.size for each in case.instance.variables]


def _label(case: Case) -> str:
    return " ".join([case.instance.sizes or "this rule", *(f"{name}={value:d}" for name, value in case.settings)])


def _whole_query(claim: Claim) -> str:
    """The claim with nothing abstracted but the approximate functions: `unsat` says that it holds."""
    graph = Simplifier(claim.input_sizes)
    given, goal = graph.inline(claim.circuit, graph.inputs)[:2]
    facts = [given, graph.negation(goal)]
    facts += consistency(graph, graph.cone(facts))
    return f"(set-logic QF_BVFP)\n{script(graph, facts)}\n(check-sat)\n"


def _refutation(result: ProofResult, case: Case, witness: Witness, method: str) -> ProofResult:
    claim, instance, tester = case.claim, case.instance, Tester(case.claim)
    witness = tester.shrink(witness)
    _, _, undefined, *values = tester.outputs(witness)
    shown, sides = dict(zip(claim.shown, values, strict=True)), (instance.left, instance.right)
    operands = {arg for term in claim.shown for arg in term.args if arg.op not in ("input", "const")}
    names: dict[Term, Term] = {}
    steps: dict[Value, int] = {}

    def value(term: Term) -> Value:
        return Value(str(evolve(term, args=tuple(names.get(arg, arg) for arg in term.args))), term.size, shown[term])

    for term in claim.shown:
        if term in operands:
            names[term] = variable(f"t{steps.setdefault(value(term), len(steps) + 1)}", term.size)
    inputs = tuple(map(Value, claim.names, claim.input_sizes, witness))
    numbered = tuple(evolve(step, name=f"t{number} = {step.name}") for step, number in steps.items())
    counterexample = Counterexample(case.settings, inputs, numbered, value(sides[0]), value(sides[1]), bool(undefined))
    return evolve(result, verdict=Verdict.REFUTED, method=method, counterexample=counterexample)
