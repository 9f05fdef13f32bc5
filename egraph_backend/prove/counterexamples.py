"""Makes a witness readable: small inputs, and the value of each part of the rule."""

from attrs import evolve

from ..lang.facts import operand_names, transfer_at
from ..lang.library import Library
from ..lang.meanings import Meanings
from ..lang.scalar import compile_scalar
from ..lang.terms import Term, flatten, variable
from .coverage import Case
from .results import Counterexample, NamedValue
from .testing import Tester, Witness


def counterexample(library: Library, case: Case, witness: Witness) -> Counterexample:
    claim, tester = case.claim, Tester(case.claim)
    witness = tester.shrink(witness)
    _, _, undefined, *values = tester.outputs(witness)
    shown = dict(zip(claim.shown, values, strict=True))
    operands = {arg for term in claim.shown for arg in term.args if arg.op not in ("input", "const")}
    names: dict[Term, Term] = {}
    steps: dict[NamedValue, int] = {}

    def value(term: Term) -> NamedValue:
        abbreviated = evolve(term, args=tuple(names.get(arg, arg) for arg in term.args))
        return NamedValue(str(abbreviated), term.size, shown[term])

    for term in claim.shown:
        if term in operands:
            names[term] = variable(f"t{steps.setdefault(value(term), len(steps) + 1)}", term.size)
    inputs = tuple(map(NamedValue, claim.names, claim.circuit.input_sizes, witness))
    if case.instance.rule.kind == "fact":
        return _of_fact(library, case, inputs)
    return Counterexample(
        settings=case.settings_read,
        inputs=inputs,
        steps=tuple(evolve(step, name=f"t{number} = {step.name}") for step, number in steps.items()),
        left=value(case.instance.left),
        right=value(case.instance.right),
        right_is_undefined=bool(undefined),
    )


def _of_fact(library: Library, case: Case, inputs: tuple[NamedValue, ...]) -> Counterexample:
    """The result of the operation, and the bounds that it is not within."""
    sizes = {each.name: each.size for each in inputs}
    operands = [sizes[name] for name in operand_names(case.instance.rule)]
    transfer = transfer_at(case.instance.rule, Meanings(library, case.settings), operands)
    outputs = (transfer.operation, *transfer.outputs)
    values = compile_scalar(flatten(case.instance.variables, outputs))(*(each.bits for each in inputs))
    names = (str(transfer.operation), *transfer.domain)
    steps = tuple(map(NamedValue, names, (each.size for each in outputs), values))
    sides = NamedValue("within the bounds", 1, 0), NamedValue("true", 1, 1)
    return Counterexample(case.settings_read, inputs, steps, *sides)
