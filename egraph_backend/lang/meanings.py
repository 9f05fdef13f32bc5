"""Elaboration: gives expressions their sizes and meanings, and so turns them into terms."""

import operator
import struct
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from attrs import define, field, frozen

from ..support.errors import InputError, Location, suggestion
from .declarations import HINTS, KINDS, Definition
from .expressions import Apply, Expr, Field, Name, Number, Sized
from .library import Library
from .primitives import FLOAT_SIZES, PRIMITIVES, UNDETERMINED, Primitive, Rounding, is_float
from .terms import MAX_TERMS, Function, Term, constant, variable


@frozen
class Settings:
    """What a meaning or a guard may depend on. Each field is a name in the language."""

    gfx: int = 10  # the generation: 7, 8, 9, 10 or 11
    wave: int = 64
    flush32: bool = True
    flush16: bool = False  # for 16 and for 64 bits, as in the MODE register
    rtz32: bool | Rounding = False  # round toward zero, not to nearest even
    rtz16: bool | Rounding = False
    # What differs within a generation.
    dot_product: bool = True  # it has v_dot4_u32_u8 and its kin
    fast_fma: bool = True
    fused_mix: bool = True  # it has v_fma_mix_f32


class SizeError(InputError):
    """Sizes that do not go together. A rule that is generic over sizes just has no instance there."""


@frozen
class Unsized:
    """A term whose size its user decides, such as `select(c, 1, 0)`."""

    at_size: Callable[[int], Term]


# Plain numbers are folded during elaboration: `N - 1`, `gfx >= 9`.
Evaluated = Term | Unsized | int | float
Scope = Mapping[str, Evaluated]

_STATIC: dict[str, Callable[..., Any]] = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.floordiv, "%": operator.mod,
    "&": operator.and_, "|": operator.or_, "^": operator.xor, "~": operator.invert, "==": operator.eq,
    "<": operator.lt, ">>": operator.rshift, "<<": lambda value, count: value << min(count, 256),
}  # fmt: skip
_LOGIC = {"and": "&", "or": "|", "not": "~"}
_FLOAT_FORMATS = {16: "<e", 32: "<f", 64: "<d"}
_MAX_CALL_DEPTH = 24
_MAX_INTEGER_BITS = 1024
WORD = "word"  # `word(a)` is the 32 bits of which a narrow variable is the low part


@define(eq=False)
class Meanings:
    """A library under one choice of settings."""

    library: Library
    settings: Settings = Settings()
    settings_read: set[str] = field(factory=set)  # nothing made so far depends on the other settings
    truncated: list[Location] = field(factory=list)  # the integers that did not fit their size
    _functions: dict[tuple[str, tuple[int, ...]], Function] = field(factory=dict)
    _expanded: int = 0  # the `def`s expanded under the current outermost call

    def function(self, name: str, sizes: Sequence[int] | None = None, at: Location | None = None) -> Function:
        """The definition `name` for operands of these sizes. They may be left out if the definition fixes them."""
        definition = self.definition(name, at)
        if sizes is None:
            sizes = [int(parameter.size) for parameter in definition.parameters]
        key = (name, tuple(sizes))
        if key not in self._functions:
            _check_arity(name, len(definition.parameters), len(sizes), at)
            args = [variable(each.name, size) for each, size in zip(definition.parameters, sizes, strict=True)]
            bound = _bind_sizes(name, [each.size for each in definition.parameters], args, at)
            self._functions[key] = self._instantiate(definition, args, bound, at)
        return self._functions[key]

    def definition(self, name: str, at: Location | None) -> Definition:
        if not (definition := self.library.find(name, at)):
            known = [*self.library.definitions, *PRIMITIVES, *UNDETERMINED, "bits", *KINDS, *HINTS]
            if name in known:
                raise InputError(f"`{name}` must be a whole guard, joined to others only by `and`", at)
            raise InputError(f"unknown opcode `{name}`{suggestion(name, known)}", at)
        return definition

    def term(self, expr: Expr, scope: Scope, size: int | None = None) -> Term:
        """With no size given, one that nothing decides is 32."""
        value = self.value(expr, scope)
        return self.sized(value, size or (value.size if isinstance(value, Term) else 32), expr.at)

    def with_lets(self, lets: Sequence[tuple[str, Expr]], scope: Scope, depth: int = 0) -> dict[str, Evaluated]:
        inner = dict(scope)
        for name, expr in lets:
            inner[name] = self.value(expr, inner, depth)
        return inner

    def value(self, expr: Expr, scope: Scope, depth: int = 0) -> Evaluated:
        match expr:
            case Number():
                return expr.value
            case Name():
                return self._name(expr, scope)
            case Sized():
                size = _integer(self.value(expr.size, scope, depth), expr.at)
                return self.sized(self.value(expr.operand, scope, depth), size, expr.at)
            case Field(operand=Name(name=name)) if f"{name}.{expr.name}" in scope:
                return scope[f"{name}.{expr.name}"]
            case Field():
                return _project(self.value(expr.operand, scope, depth), expr)
            case Apply():
                return self._apply(expr, scope, depth)

    def sized(self, value: Evaluated, size: int, at: Location | None) -> Term:
        if not 1 <= size <= 64:
            raise SizeError(f"sizes go from 1 to 64 bits, not {size}", at)
        if isinstance(value, Unsized):
            value = value.at_size(size)
        if isinstance(value, Term):
            if value.size != size:
                raise SizeError(f"expected {size} bits here, not {value.size}", at)
            return value
        if isinstance(value, float):
            return constant(_float_bits(value, size, at), size)
        if at and not -(1 << size - 1) <= value < 1 << size:
            self.truncated.append(at)
        return constant(value, size)

    def _name(self, expr: Name, scope: Scope) -> Evaluated:
        if expr.name in scope:
            return scope[expr.name]
        if expr.name in Settings.__match_args__:
            return self.setting(expr.name)
        if expr.name == "exec":
            return Term("exec", self.setting("wave"))
        known = [*scope, *Settings.__match_args__]
        raise InputError(f"`{expr.name}` is not defined here{suggestion(expr.name, known)}", expr.at)

    def setting(self, name: str) -> int:
        self.settings_read.add(name)
        setting: int = getattr(self.settings, name)
        return setting

    def _apply(self, expr: Apply, scope: Scope, depth: int) -> Evaluated:
        name, at = expr.name, expr.at
        if name == WORD and not self.library.find(name, at):
            return _word(expr, scope)
        args = [self.value(arg, scope, depth) for arg in expr.args[:1]]
        # A condition that is already known decides what else is looked at, so the other side may be ill-sized.
        if args and isinstance(args[0], int):
            if name == "select" and len(expr.args) == 3:
                return self.value(expr.args[1 if args[0] else 2], scope, depth)
            if name in ("and", "or"):
                return self.value(expr.args[1], scope, depth) if bool(args[0]) == (name == "and") else bool(args[0])
            if name == "not":
                return not args[0]
        args += [self.value(arg, scope, depth) for arg in expr.args[1:]]
        if name in _LOGIC:
            return Term(_LOGIC[name], 1, tuple(self.sized(arg, 1, at) for arg in args))
        if name in _STATIC and all(isinstance(arg, int) for arg in args):
            return _fold(name, args, at)
        if name == "bits":
            _check_arity(name, 1, len(args), at)
            return _known_size(args[0], at).size
        if name in ("slice", "concat"):
            return _slice(args, at) if name == "slice" else _concat(args, at)
        if primitive := PRIMITIVES.get(name) or UNDETERMINED.get(name):
            return self._primitive(expr, primitive, args)
        called = self._call(expr, self.definition(name, at), args, depth)
        if isinstance(called, Unsized) and (size := scope.get(size_key(expr))):
            return called.at_size(_integer(size, at))
        return called

    def _primitive(self, expr: Apply, primitive: Primitive, args: list[Evaluated]) -> Evaluated:
        name, at, count = expr.name, expr.at, len(primitive.operands)
        _check_arity(name, count + primitive.takes_size + primitive.takes_option, len(args), at)
        bound = {"WAVE": self.setting("wave")} if "WAVE" in (primitive.result, *primitive.operands) else {}
        if primitive.takes_size:
            bound["M"] = _integer(args[count], at)
        given = _integer(args[-1], at) if primitive.takes_option else 0
        option = int(given if isinstance(given, Rounding) else bool(given))

        def build(operands: list[Term], sizes: Mapping[str, int]) -> Term:
            size = _resolve(primitive.result, sizes)
            if not 1 <= size <= 64:
                raise SizeError(f"sizes go from 1 to 64 bits, not {size}", at)
            if name in ("zext", "sext", "widen") and size <= operands[0].size:
                return _slice([operands[0], size - 1, 0], at)
            if is_float(name) and (size if "_from_" in name else operands[0].size) not in FLOAT_SIZES:
                raise SizeError(f"`{name}` needs floats of 16, 32 or 64 bits", at)
            return Term(name, size, tuple(operands), option)

        return self._unify(expr, primitive.operands, primitive.result, args[:count], bound, build)

    def _call(self, expr: Apply, definition: Definition, args: list[Evaluated], depth: int) -> Evaluated:
        _check_arity(expr.name, len(definition.parameters), len(args), expr.at)
        if not definition.results:
            raise InputError(f"`{expr.name}` has no result", expr.at)
        if depth > _MAX_CALL_DEPTH:
            raise InputError(f"`{expr.name}` is defined in terms of itself", expr.at)
        self._expanded = self._expanded + 1 if depth else 0
        if self._expanded > MAX_TERMS:
            raise InputError(f"a call may expand to {MAX_TERMS} others at most", expr.at)

        def build(operands: list[Term], sizes: Mapping[str, int]) -> Term:
            if definition.kind == "def":
                return self._instantiate(definition, operands, sizes, expr.at, depth + 1).results[0]
            key = (expr.name, tuple(operand.size for operand in operands))
            if key not in self._functions:
                inputs = [variable(each.name, size) for each, size in zip(definition.parameters, key[1], strict=True)]
                self._functions[key] = self._instantiate(definition, inputs, sizes, expr.at, depth + 1)
            function = self._functions[key]
            return Term("call", function.result_sizes[0], tuple(operands), function=function)

        sizes = [parameter.size for parameter in definition.parameters]
        return self._unify(expr, sizes, definition.results[0].size, args, {}, build)

    def _unify(
        self,
        expr: Apply,
        parameters: Sequence[int | str],
        result: int | str,
        args: list[Evaluated],
        known: Mapping[str, int],
        build: Callable[[list[Term], Mapping[str, int]], Term],
    ) -> Evaluated:
        """Sizes flow up from the operands that have one, and otherwise down from the user."""
        bound = {**_bind_sizes(expr.name, parameters, args, expr.at), **known}

        def finish(sizes: dict[str, int]) -> Term:
            sizes = {size: 32 for size in parameters if isinstance(size, str)} | sizes
            triples = zip(args, parameters, expr.args, strict=False)
            return build([self.sized(arg, _resolve(size, sizes), source.at) for arg, size, source in triples], sizes)

        if isinstance(result, str) and result not in bound:
            return Unsized(lambda size: finish({**bound, result: size}))
        return finish(bound)

    def _instantiate(
        self, definition: Definition, args: list[Term], sizes: Mapping[str, int], at: Location | None, depth: int = 0
    ) -> Function:
        for name, allowed in definition.sizes.items():
            if sizes.get(name) not in allowed:
                listed = ", ".join(map(str, allowed))
                raise SizeError(f"`{definition.name}` takes {listed} bits, not {sizes.get(name)}", at)
        body, here = definition.body, definition.statement.at
        scope: dict[str, Evaluated] = {
            **sizes,
            **{each.name: arg for each, arg in zip(definition.parameters, args, strict=True)},
        }
        scope = self.with_lets(body.lets, scope, depth)
        result_sizes = tuple(_resolve(result.size, sizes) for result in definition.results)
        if body.result and definition.results:
            scope[definition.results[0].name] = self.value(body.result, scope, depth)
        results: tuple[Term, ...] = ()
        if body.result or body.lets or definition.kind != "instruction":
            if missing := [result.name for result in definition.results if result.name not in scope]:
                raise InputError(f"`{definition.name}` gives no value for `{missing[0]}`", here)
            pairs = zip(definition.results, result_sizes, strict=True)
            results = tuple(self.sized(scope[result.name], size, here) for result, size in pairs)
        undefined = None
        for condition in body.undefined:
            test = self.sized(self.value(condition, scope, depth), 1, condition.at)
            undefined = Term("|", 1, (undefined, test)) if undefined else test
        return Function(definition, tuple(args), result_sizes, results, undefined)


def size_key(call: Apply) -> str:
    """Under which a scope may give the size of a conversion's result. No name in the language looks like it."""
    return f"size of {id(call)}"


def _word(expr: Apply, scope: Scope) -> Evaluated:
    match expr.args:
        case [Name(name=name)] if f"{WORD}({name})" in scope:
            return scope[f"{WORD}({name})"]
    raise InputError(f"`{WORD}` takes a variable of a rule's left side", expr.at)


def _bind_sizes(
    name: str, sizes: Sequence[int | str], args: Sequence[Evaluated], at: Location | None
) -> dict[str, int]:
    bound: dict[str, int] = {}
    for position, (size, arg) in enumerate(zip(sizes, args, strict=True), start=1):
        if isinstance(arg, Term):
            expected = bound.setdefault(size, arg.size) if isinstance(size, str) else size
            if arg.size != expected:
                raise SizeError(f"operand {position} of `{name}` has {arg.size} bits, but needs {expected}", at)
    return bound


def _resolve(size: int | str, sizes: Mapping[str, int]) -> int:
    return sizes.get(size, 32) if isinstance(size, str) else size


def _check_arity(name: str, expected: int, given: int, at: Location | None) -> None:
    if given != expected:
        raise InputError(f"`{name}` takes {expected} operand{'s' * (expected != 1)}, not {given}", at)


def _integer(value: Evaluated, at: Location) -> int:
    if not isinstance(value, int):
        raise InputError("expected an integer that is known without running anything", at)
    return value


def _known_size(value: Evaluated, at: Location) -> Term:
    if not isinstance(value, Term):
        raise InputError("nothing gives this value a size; write one, as in `0@16`", at)
    return value


def _fold(name: str, args: list[Evaluated], at: Location) -> int:
    try:
        result: int = _STATIC[name](*args)
    except (ZeroDivisionError, ValueError) as error:
        raise SizeError(str(error), at) from None
    if result.bit_length() > _MAX_INTEGER_BITS:
        raise InputError(f"an integer may have {_MAX_INTEGER_BITS} bits at most", at)
    return result


def _slice(args: Sequence[Evaluated], at: Location) -> Term:
    _check_arity("slice", 3, len(args), at)
    whole, high, low = _known_size(args[0], at), _integer(args[1], at), _integer(args[2], at)
    if not 0 <= low <= high < whole.size:
        raise SizeError(f"a value of {whole.size} bits has no bits {high}:{low}", at)
    return whole if high - low + 1 == whole.size else Term("slice", high - low + 1, (whole,), low)


def _concat(args: Sequence[Evaluated], at: Location) -> Term:
    if len(args) < 2:
        raise InputError("`concat` takes two operands or more", at)
    upper = _known_size(args[0], at)
    lower = _known_size(args[1], at) if len(args) == 2 else _concat(args[1:], at)
    if upper.size + lower.size > 64:
        raise SizeError("sizes go up to 64 bits", at)
    return Term("concat", upper.size + lower.size, (upper, lower))


def _project(call: Evaluated, expr: Field) -> Term:
    if isinstance(call, Term) and call.function:
        for index, result in enumerate(call.function.definition.results):
            if result.name == expr.name:
                return Term("call", call.function.result_sizes[index], call.args, index, function=call.function)
    raise InputError(f"there is no result named `{expr.name}` here", expr.at)


def _float_bits(value: float, size: int, at: Location | None) -> int:
    if size not in _FLOAT_FORMATS:
        raise SizeError(f"a float has 16, 32 or 64 bits, not {size}", at)
    try:
        return int.from_bytes(struct.pack(_FLOAT_FORMATS[size], value), "little")
    except OverflowError:
        raise SizeError(f"{value} is too large for a float of {size} bits", at) from None
