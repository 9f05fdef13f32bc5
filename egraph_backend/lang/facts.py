"""A `fact` or a `range` at one choice of sizes: its transfer function, and the claim that this is sound."""

from collections.abc import Iterable, Sequence

from attrs import frozen

from ..support.errors import InputError
from .declarations import Rule
from .expressions import Apply, Field, Name, walk
from .meanings import Evaluated, Meanings
from .primitives import FLOAT_SIZES
from .terms import Term, constant, variable

# What is known of any value x: low <= x <= high, x & zeros == 0, and x or ~x, whichever is positive, <= reach.
# The top bit of reach is clear.
BOUNDS = ("low", "high", "zeros", "reach")
# What is known of a float: `is_in_range` in verify/ranges.defs says. The last three are booleans.
RANGE = ("min", "max", "maybe_nan", "integral", "flushed")

Domain = tuple[str, ...]  # BOUNDS or RANGE


@frozen(eq=False)
class Transfer:
    """What is known of an operation's result, from what is known of its operands."""

    operation: Term
    operands: tuple[tuple[Term, Domain], ...]  # each variable once
    inputs: tuple[Term, ...]  # the fields of each of those in turn
    domain: Domain
    outputs: tuple[Term, ...]


def transfer_at(fact: Rule, meanings: Meanings, sizes: Iterable[int]) -> Transfer:
    """`sizes` has one for each operand."""
    names = operand_names(fact)
    variables = {name: variable(name, size) for name, size in zip(names, sizes, strict=True)}
    operation = meanings.term(fact.left, variables)
    if not operation.function or operation.function.definition.kind != "op":
        raise InputError("a fact is about one NIR opcode", fact.at)
    fields = (each for _, expr in fact.lets for each in walk(expr) if isinstance(each, Field))
    bounded = {each.operand for each in fields if each.name in BOUNDS}
    operands = tuple(
        (each, RANGE if fact.is_range and Name(name, fact.at) not in bounded and each.size > 8 else BOUNDS)
        for name, each in variables.items()
    )
    inputs = [variable(f"{each.name}.{name}", _size(name, each.size)) for each, domain in operands for name in domain]
    size, ones = operation.size, (1 << operation.size) - 1
    domain = RANGE if fact.is_range and size > 1 else BOUNDS
    nothing = (0, ones, 0, ones >> 1) if domain is BOUNDS else (float("-inf"), float("inf"), True, False, False)
    scope: dict[str, Evaluated] = {"N": size, **dict(zip(domain, nothing, strict=True))}
    scope = meanings.with_lets(fact.lets, scope | {each.name: each for each in inputs})
    outputs = tuple(meanings.sized(scope[name], _size(name, size), fact.at) for name in domain)
    return Transfer(operation, operands, tuple(inputs), domain, outputs)


def has_sizes(fact: Rule, meanings: Meanings, sizes: Iterable[int]) -> bool:
    """A range is for the sizes that its `if` allows, and at which its opcode may give or compare floats."""
    variables = {name: variable(name, size) for name, size in zip(operand_names(fact), sizes, strict=True)}
    operation = meanings.term(fact.left, variables)
    floats = operation.size if operation.size > 1 else operation.args[0].size
    is_allowed = all(meanings.value(guard, {"N": operation.size, **variables}) is True for guard in fact.guards)
    return is_allowed and (floats in FLOAT_SIZES or not fact.is_range)


def operand_names(fact: Rule) -> list[str]:
    args = fact.left.args if isinstance(fact.left, Apply) else ()
    names = [arg.name for arg in args if isinstance(arg, Name)]
    if not args or len(names) < len(args) or (len(set(names)) < len(names) and not fact.is_range):
        raise InputError("a fact is about one NIR opcode, with a different variable for each operand", fact.at)
    return names


def soundness(transfer: Transfer, meanings: Meanings) -> tuple[tuple[Term, ...], Term]:
    """That each operand is as its inputs say, and that the result is as the outputs say."""

    def within(value: Term, domain: Domain, fields: Sequence[Term]) -> Term:
        if domain is BOUNDS:
            return _within_bounds(value, *fields)
        args = (value, *fields)
        return Term("call", 1, args, function=meanings.function("is_in_range", [each.size for each in args]))

    inputs = iter(transfer.inputs)
    premises = tuple(within(each, domain, [next(inputs) for _ in domain]) for each, domain in transfer.operands)
    return premises, within(transfer.operation, transfer.domain, transfer.outputs)


def _size(field: str, of_value: int) -> int:
    return 1 if field in RANGE[2:] else of_value


def _within_bounds(value: Term, low: Term, high: Term, zeros: Term, reach: Term) -> Term:
    size = value.size
    magnitude = Term("^", size, (value, Term("signed_shr", size, (value, constant(size - 1, 32)))))
    outside = Term("~", 1, (Term("==", 1, (Term("&", size, (value, zeros)), constant(0, size))),))
    for smaller, larger in ((value, low), (high, value), (reach, magnitude)):
        outside = Term("|", 1, (outside, Term("<", 1, (smaller, larger))))
    return Term("~", 1, (Term("|", 1, (outside, Term("slice", 1, (reach,), size - 1))),))
