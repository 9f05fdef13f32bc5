"""A rule at each choice of sizes. The compiler applies, and the prover proves, exactly these instances."""

from collections.abc import Iterable, Mapping
from functools import cached_property

from attrs import field, frozen

from ..support.errors import InputError
from .declarations import HINTS, KINDS, Rule
from .expressions import Apply, Expr, Name, walk
from .facts import has_sizes, operand_names, soundness, transfer_at
from .inference import SizeInference
from .meanings import WORD, Evaluated, Meanings, Scope, Settings, SizeError
from .primitives import PLACEMENT
from .terms import Function, Term, constant, subterms, variable

_LOW_PARTS = {8: "u2u8", 16: "unpack_32_2x16_split_x"}


@frozen(eq=False)
class ProofStep:
    """A `have` clause, and the values of the `let`s that it names."""

    condition: Term
    subjects: tuple[Term, ...]


@frozen(eq=False, slots=False)
class Instance:
    rule: Rule
    variables: tuple[Term, ...]
    left: Term
    right: Term
    guards: tuple[Term, ...] = ()  # booleans over the variables
    constants: frozenset[str] = frozenset()
    uniform: frozenset[str] = frozenset()
    divergent: frozenset[str] = frozenset()
    hints: tuple[tuple[str, tuple[Term, ...]], ...] = field(default=(), kw_only=True)
    steps: tuple[ProofStep, ...] = ()

    @cached_property
    def functions(self) -> tuple[Function, ...]:
        """What the two sides call. A rule applies only on machines that have the instructions among these."""
        return tuple(dict.fromkeys(term.function for term in subterms([self.left, self.right]) if term.function))

    @property
    def sizes(self) -> str:
        return " ".join(f"{each.name}@{each.size}" for each in self.variables)


def float_lanes(term: Term) -> int:
    """If the term is float arithmetic, which may give any NaN for a NaN, the size of its floats. Otherwise 0."""
    traits = term.function.definition.traits if term.function and term.data == 0 else {}
    if "sign" in traits:
        return float_lanes(term.args[0])
    return 16 if "float_pair" in traits else term.size if "float" in traits else 0


def variables_of(expr: Expr) -> list[str]:
    names = (each.name for each in walk(expr) if isinstance(each, Name))
    return [name for name in dict.fromkeys(names) if name not in (*Settings.__match_args__, *PLACEMENT)]


def instances(rule: Rule, meanings: Meanings) -> list[Instance]:
    """Empty if guards on sizes or settings rule every instance out. A fact comes as the rule that it is sound."""
    if rule.kind == "fact":
        choices = _infer(rule, meanings).choices(rule.at)
        return [instance for sizes in choices if (instance := _soundness(rule, meanings, sizes))]
    found, errors, overflows = [], [], []
    for sizes in size_choices(rule, meanings):
        before = len(meanings.truncated)
        try:
            instance = instance_at(rule, meanings, sizes)
        except SizeError as error:
            errors.append(error)
            continue
        if instance:
            found.append(instance)
            overflows.append({at for at in meanings.truncated[before:] if at.file == rule.at.file})
    if errors and not found:
        raise errors[-1]
    # A generic rule wraps its integers, as Mesa's do; one that fits at no size is a mistake.
    if overflows and (everywhere := set.intersection(*overflows)):
        raise InputError("this integer does not fit its bit size", min(everywhere, key=str))
    return found


def size_choices(rule: Rule, meanings: Meanings) -> list[dict[str, int]]:
    """Each has a size for every variable, by name, and for the result of every conversion."""
    inference = _infer(rule, meanings)
    inference.variables |= inference.conversions
    for name, expr in rule.lets:
        inference.let(name, expr)
    inference.same_size(rule.left, rule.right)
    for guard in rule.guards:
        inference.visit(guard)
    return list(inference.choices(rule.at))


def _infer(rule: Rule, meanings: Meanings) -> SizeInference:
    inference = SizeInference(meanings)
    for name in variables_of(rule.left):
        inference.declare(name)
    inference.visit(rule.left)
    return inference


def instance_at(rule: Rule, meanings: Meanings, sizes: dict[str, int]) -> Instance | None:
    """None if a guard rules these sizes out. Raises SizeError if they do not go together."""
    variables = {name: variable(name, size) for name, size in sizes.items() if name.isidentifier()}
    pattern: dict[str, Evaluated] = {**sizes, **variables}
    for name in _in_words(rule, meanings, variables):
        variables[name] = pattern[f"{WORD}({name})"] = variable(f"{WORD}({name})", 32)
        pattern[name] = _low_part(variables[name], sizes[name], rule, meanings)
    kinds: dict[str, set[str]] = {kind: set() for kind in KINDS}
    conditions, hints = [], []
    for guard in rule.guards:
        if isinstance(guard, Apply) and guard.name in KINDS:
            kinds[guard.name].update(_pattern_variable(arg, variables).name for arg in guard.args)
        elif isinstance(guard, Apply) and guard.name in HINTS:
            if len(guard.args) != HINTS[guard.name]:
                raise InputError(f"`{guard.name}` takes {HINTS[guard.name]} operands, not {len(guard.args)}", guard.at)
            hints.append((guard.name, guard.args))
        else:
            conditions.append(guard)
    # A false guard on sizes or settings comes first, as the rest of the rule may make no sense there.
    let_names = {name for name, _ in rule.lets}
    for guard in conditions:
        if let_names.isdisjoint(variables_of(guard)) and meanings.value(guard, pattern) is False:
            return None
    left = meanings.term(rule.left, pattern)
    scope = meanings.with_lets(rule.lets, pattern)
    guards = [meanings.term(guard, scope, 1) for guard in conditions]
    if any(guard.op == "const" and not guard.data for guard in guards):
        return None
    right = meanings.term(rule.right, scope, left.size)
    if rule.kind == "simplify":
        if kinds["uniform"] or kinds["divergent"] or hints:
            raise InputError("the guards of a `simplify` can ask only about values", rule.at)
        left, right = _on_demanded_bits(left, right, kinds["const"], rule)
    open_guards = tuple(guard for guard in guards if guard.op != "const")
    constants, uniform, divergent = (frozenset(kinds[kind]) for kind in KINDS)
    return Instance(
        rule,
        tuple(variables.values()),
        left,
        right,
        open_guards,
        constants,
        uniform,
        divergent,
        hints=tuple((name, tuple(meanings.term(arg, scope) for arg in args)) for name, args in hints),
        steps=tuple(_proof_step(step, scope, meanings) for step in rule.steps),
    )


def _on_demanded_bits(left: Term, right: Term, constants: set[str], rule: Rule) -> tuple[Term, Term]:
    """What a `simplify` claims to be equal."""
    if left.op != "demand" or left.args[1].name not in constants or not left.args[0].function:
        raise InputError("expected `simplify NAME: demand(OPERATION, #m) => RIGHT`", rule.at)
    operation, mask = left.args
    if any(each.op not in ("input", "const", "call") or each is mask for each in subterms([operation])):
        raise InputError(f"a `simplify` can match only NIR opcodes, and not on `{mask.name}`", rule.at)
    for term in subterms([operation, right]):
        if term.function and (term.function.undefined or float_lanes(term)):
            raise InputError(f"a `simplify` is for total integer opcodes, not `{term.function.name}`", rule.at)
    return Term("&", left.size, (operation, mask)), Term("&", left.size, (right, mask))


def _in_words(rule: Rule, meanings: Meanings, variables: Iterable[str]) -> list[str]:
    """The variables whose upper bits the rule looks at."""
    if WORD not in rule.statement.text or meanings.library.find(WORD, rule.at):
        return []
    parts = (rule.right, *rule.guards, *rule.steps, *(expr for _, expr in rule.lets))
    calls = [each for part in parts for each in walk(part) if isinstance(each, Apply) and each.name == WORD]
    return [name for name in variables if any(call.args == (Name(name, rule.at),) for call in calls)]


def _low_part(word: Term, size: int, rule: Rule, meanings: Meanings) -> Term:
    """As the e-graph spells the result of a narrow load."""
    if size not in _LOW_PARTS:
        raise SizeError(f"`{WORD}` takes 8 or 16 bits, not {size}", rule.at)
    return Term("call", size, (word,), function=meanings.function(_LOW_PARTS[size], [32]))


def _proof_step(condition: Expr, scope: Scope, meanings: Meanings) -> ProofStep:
    named = (scope.get(name) for name in variables_of(condition))
    return ProofStep(meanings.term(condition, scope, 1), tuple(each for each in named if isinstance(each, Term)))


def _pattern_variable(expr: Expr, variables: Mapping[str, Term]) -> Term:
    if not isinstance(expr, Name) or expr.name not in variables:
        raise InputError("expected a variable of the left side", expr.at)
    return variables[expr.name]


def _soundness(fact: Rule, meanings: Meanings, sizes: Mapping[str, int]) -> Instance | None:
    operands = [sizes[name] for name in operand_names(fact)]
    if not has_sizes(fact, meanings, operands):
        return None
    transfer = transfer_at(fact, meanings, operands)
    premises, claim = soundness(transfer, meanings)
    return Instance(fact, (*(each for each, _ in transfer.operands), *transfer.inputs), claim, constant(1, 1), premises)
