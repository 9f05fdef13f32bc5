"""Makes a witness readable: small inputs, and the value of each part of the rule."""

from attrs import evolve

from ..lang.terms import Term, variable
from .coverage import Case
from .results import Counterexample, Value
from .testing import Tester, Witness


def counterexample(case: Case, witness: Witness) -> Counterexample:
    claim, tester = case.claim, Tester(case.claim)
    witness = tester.shrink(witness)
    _, _, undefined, *values = tester.outputs(witness)
    shown = dict(zip(claim.shown, values, strict=True))
    operands = {arg for term in claim.shown for arg in term.args if arg.op not in ("input", "const")}
    names: dict[Term, Term] = {}
    steps: dict[Value, int] = {}

    def value(term: Term) -> Value:
        return Value(str(evolve(term, args=tuple(names.get(arg, arg) for arg in term.args))), term.size, shown[term])

    for term in claim.shown:
        if term in operands:
            names[term] = variable(f"t{steps.setdefault(value(term), len(steps) + 1)}", term.size)
    return Counterexample(
        settings=case.reading,
        inputs=tuple(map(Value, claim.names, claim.input_sizes, witness)),
        steps=tuple(evolve(step, name=f"t{number} = {step.name}") for step, number in steps.items()),
        left=value(case.instance.left),
        right=value(case.instance.right),
        right_is_undefined=bool(undefined),
    )
