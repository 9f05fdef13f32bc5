"""The left side of a rule as an egglog query. Rules whose left sides have one shape share a query."""

from collections.abc import Hashable, Mapping
from functools import cached_property

from attrs import frozen

from ..lang.instances import Instance, float_lanes
from ..lang.terms import Function, Term, subterms
from ..support.errors import UnsupportedError

MOST_COLUMNS = 16

Operator = Function | tuple[int, int | None]  # or a constant's size and value; a value of None stands for any
Edge = tuple[Function, Operator]  # the second computes an operand of the first


@frozen(slots=False, cache_hash=True)
class Query:
    """Columns are classes: the root, then the variables, then the inner float operations."""

    atoms: tuple[tuple[int, Operator, tuple[int, ...]], ...]  # (class, operation, operands)
    ordered: tuple[tuple[int, int], ...]  # pairs of variables whose other order would only repeat the match
    columns: tuple[int, ...]

    @cached_property
    def functions(self) -> list[Function]:
        return [operation for _, operation, _ in self.atoms if isinstance(operation, Function)]

    @cached_property
    def edges(self) -> list[Edge]:
        operations = {own: operation for own, operation, _ in self.atoms}
        users = [(operation, args) for _, operation, args in self.atoms if isinstance(operation, Function)]
        return [(user, operations[arg]) for user, args in users for arg in args if arg in operations]


def query_of(instance: Instance) -> Query:
    numbers = {each.name: number for number, each in enumerate(instance.variables, start=1)}
    atoms: list[tuple[int, Operator, tuple[int, ...]]] = []
    floats, ordered = [], []
    count = len(numbers)

    def visit(term: Term) -> int:
        nonlocal count
        if term.op == "input":
            return numbers[term.name]
        if term is instance.left:
            own = 0
        else:
            own = count = count + 1
        if term.op == "const":
            atoms.append((own, (term.size, term.data), ()))
        elif term.function and term.function.definition.kind == "op":
            args = tuple(visit(arg) for arg in term.args)
            atoms.append((own, term.function, args))
            if own and float_lanes(term):
                floats.append(own)
            if _is_symmetric(term, instance):
                ordered.append((args[0], args[1]))
        else:
            name = term.function.name if term.function else term.op
            raise UnsupportedError(f"a left side can match NIR opcodes only, not `{name}`", instance.rule.at)
        return own

    visit(instance.left)
    atoms += [
        (numbers[each.name], (each.size, None), ()) for each in instance.variables if each.name in instance.constants
    ]
    columns = (0, *numbers.values(), *floats)
    if len(columns) > MOST_COLUMNS:
        raise UnsupportedError(f"a left side may have {MOST_COLUMNS - 1} variables at most", instance.rule.at)
    return Query(tuple(atoms), tuple(ordered), columns)


def _is_symmetric(term: Term, instance: Instance) -> bool:
    """Whether swapping the two variables of this commutative operation leaves the whole rule as it is."""
    if not _commutes(term) or any(arg.op != "input" for arg in term.args[:2]):
        return False
    first, second = term.args[0].name, term.args[1].name

    def rule_under(names: Mapping[str, str]) -> object:
        return shape(instance.left, names), shape(instance.right, names), side_conditions(instance, names)

    return first != second and rule_under({}) == rule_under({first: second, second: first})


def side_conditions(instance: Instance, names: Mapping[str, str]) -> set[Hashable]:
    """Guards of every kind, in a form that can be compared, once variables are renamed."""
    kinds = (instance.constants, instance.uniform, instance.divergent)
    return {
        *(shape(guard, names) for guard in instance.guards),
        *((kind, names.get(name, name)) for kind, each in enumerate(kinds) for name in each),
        *((hint, *(shape(arg, names) for arg in args)) for hint, args in instance.hints),
    }


def _commutes(term: Term) -> bool:
    return bool(term.function and {"commutative", "symmetric"} & term.function.definition.traits.keys())


def shape(root: Term, names: Mapping[str, str]) -> Hashable:
    """Equal for terms that differ only in the order of commutative operands, once variables are renamed."""
    shapes: dict[Term, Hashable] = {}
    for term in subterms([root]):
        args: list[Hashable] = [shapes[arg] for arg in term.args]
        if _commutes(term):
            args[:2] = [frozenset(args[:2])]
        name = term.function.name if term.function else names.get(term.name, term.name)
        shapes[term] = (term.op, term.size, term.data, name, *args)
    return shapes[root]
