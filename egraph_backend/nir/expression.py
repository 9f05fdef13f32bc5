"""Wraps an expression of NIR opcodes in a shader, so that it is compiled and run like any other."""

import re
from collections.abc import Collection, Hashable, Iterable

from attrs import define, field

from ..lang.expressions import Apply, Expr, Name, Number, Sized, parse_expression, walk
from ..lang.inference import VALUE_SIZES, SizeInference
from ..lang.library import shipped_meanings
from ..lang.meanings import Meanings
from ..lang.terms import Term, subterms, variable
from ..machine.chips import find_chip
from ..support.errors import InputError, Location, UnsupportedError
from .abi import Abi, Argument, place_arguments
from .base_types import BaseType, TypeFlow, base_types
from .shader import Alu, Block, Constant, Instruction, Intrinsic, Shader, Value, intrinsics, whole

_START = Location("<expression>", 1, 1)
_MAX_VARIABLES = 48
_BITS = re.compile(r"[-+(\s]*(0[xbo]|true|false)", re.IGNORECASE)


def expression_shader(text: str, target: str, uniform: Collection[str] = ()) -> Shader:
    """Each variable is the argument of its name. The last instruction is the intrinsic `return_value`."""
    find_chip(target)
    expr = parse_expression(text, _START)
    meanings = Meanings(shipped_meanings(), Abi(target, 64, ()).settings())
    sizes = _variable_sizes(expr, meanings)
    if unknown := sorted(set(uniform) - set(sizes)):
        raise InputError(f"`{unknown[0]}` is named as uniform, but the expression has no such variable")
    root = meanings.term(expr, {name: variable(name, size) for name, size in sizes.items()})
    if too_wide := [at for at in meanings.truncated if at.file == _START.file]:
        raise InputError("this integer does not fit its bit size", too_wide[0])
    _check_literals(expr, text)

    shapes = [(name, "s" if name in uniform else "v", 2 if size == 64 else 1) for name, size in sizes.items()]
    abi, builder = Abi(target, 64, place_arguments(shapes, aligned=True)), _Builder()
    loaded = {each.name: builder.load(base, each, sizes[each.name]) for base, each in enumerate(abi.arguments)}
    values: dict[Term, Value] = {}
    for term in subterms([root]):
        values[term] = loaded[term.name] if term.op == "input" else builder.term(term, [values[a] for a in term.args])
    builder.instructions.append(Intrinsic(None, "return_value", (whole(values[root]),), {}, 1))
    return Shader("expression", _START.file, [Block("b0", [], builder.instructions)], abi)


def variable_sizes(shader: Shader) -> dict[str, int]:
    """The variables of a shader that `expression_shader` made, with their bit sizes."""
    return {
        shader.abi.arguments[load.number("base")].name: load.number("variable_size")
        for load in intrinsics(shader.body)
        if "variable_size" in load.indices
    }


def result_size(shader: Shader) -> int | None:
    """The bit size of an expression's value. None if the shader is not an expression."""
    return next((each.sources[0].value.size for each in intrinsics(shader.body) if each.name == "return_value"), None)


def check_assignments(text: str, assignments: Iterable[str]) -> None:
    """Refuses `a=3` if the expression reads `a` only as a float, and `a=1.5` if only as an integer."""
    flow = _type_flow(parse_expression(text, _START))
    for name, _, value in (map(str.strip, each.partition("=")) for each in assignments):
        if not _BITS.match(value) and len(types := flow.types(name)) == 1:
            _check_number(int(value) if value.lstrip("+-").isdecimal() else float(value), types, f"{name}=")


def _check_literals(expr: Expr, text: str) -> None:
    flow, lines = _type_flow(expr), text.encode().splitlines()  # columns count bytes
    for each in walk(expr):
        if isinstance(each, Number):
            rest = b" ".join(lines[(each.at.line or 1) - 1 :])[(each.at.column or 1) - 1 :]
            if not _BITS.match(rest.decode()):
                _check_number(each.value, flow.types(_node(each)), at=each.at)


def _check_number(number: int | float, types: set[BaseType], prefix: str = "", at: Location | None = None) -> None:
    """For one that is written in decimal."""
    written = f"`{prefix}{number}`"
    if number and BaseType.HALVES in types:
        raise InputError(f"{written} is read as a pair of floats; write its bits in hex", at)
    if isinstance(number, int) and number and BaseType.FLOAT in types:
        ways = f"write `{prefix}{number}.0` for the number, or `{prefix}{number:#x}` for those bits"
        raise InputError(f"{written} is an integer, but is read as a float; {ways}", at)
    if isinstance(number, float) and types == {BaseType.INTEGER}:
        raise InputError(f"{written} is a float, but is read as an integer; write an integer, or its bits in hex", at)


def _type_flow(expr: Expr) -> TypeFlow:
    flow = TypeFlow()
    for each in walk(expr):
        if isinstance(each, Apply):
            types, result = base_types(each.name, len(each.args))
            flow.make(_node(each), result)
            for operand, base_type in zip(each.args, types, strict=True):
                flow.read(_node(operand), base_type, _node(each))
                if base_type is BaseType.MOVED and _is_float(operand):
                    flow.make(_node(operand), BaseType.FLOAT)
    return flow


def _is_float(expr: Expr) -> bool:
    if isinstance(expr, Sized):
        return _is_float(expr.operand)
    return isinstance(expr, Number) and type(expr.value) is float


def _node(expr: Expr) -> Hashable:
    return _node(expr.operand) if isinstance(expr, Sized) else expr.name if isinstance(expr, Name) else id(expr)


def _variable_sizes(expr: Expr, meanings: Meanings) -> dict[str, int]:
    inference = SizeInference(meanings)
    for each in walk(expr):
        if isinstance(each, Name):
            inference.declare(each.name)
        elif isinstance(each, Apply):
            _require_opcode(each, meanings)
    if len(inference.variables) > _MAX_VARIABLES:
        raise UnsupportedError(f"an expression may have at most {_MAX_VARIABLES} variables", _START)
    inference.visit(expr)
    return inference.preferred()


def _require_opcode(call: Apply, meanings: Meanings) -> None:
    is_operator = not call.name[0].isalpha() or call.name in ("and", "or", "not", "slice")
    if is_operator:
        raise InputError("write operators as NIR opcodes, such as `iadd(a, b)` for `a + b`", call.at)
    definition = meanings.definition(call.name, call.at)
    if definition.kind != "op" and "conversion" not in definition.traits:
        raise InputError(f"`{call.name}` is not a NIR opcode", call.at)


@define
class _Builder:
    instructions: list[Instruction] = field(factory=list)

    def load(self, base: int, argument: Argument, size: int) -> Value:
        """A boolean arrives as a word that is 0 or 1."""
        name = "load_scalar_arg_amd" if argument.file == "s" else "load_vector_arg_amd"
        indices = {"base": base, "arg_upper_bound_u32_amd": int(size == 1), "variable_size": size}
        value = self._value(32 if size == 1 else size)
        self.instructions.append(Intrinsic(value, name, (), indices, 1))
        return self._alu("ine", 1, [value, self._constant(0, 32)]) if size == 1 else value

    def term(self, term: Term, operands: list[Value]) -> Value:
        if term.size not in VALUE_SIZES:
            raise InputError(f"a value has 1, 8, 16, 32 or 64 bits, not {term.size}", _START)
        if term.function:
            return self._alu(term.function.name, term.size, operands)
        return self._constant(term.data, term.size)

    def _value(self, size: int) -> Value:
        return Value(len(self.instructions), size)

    def _constant(self, bits: int, size: int) -> Value:
        self.instructions.append(Constant(value := self._value(size), (bits,), 1))
        return value

    def _alu(self, opcode: str, size: int, operands: list[Value]) -> Value:
        self.instructions.append(Alu(value := self._value(size), opcode, tuple(map(whole, operands)), 1))
        return value
