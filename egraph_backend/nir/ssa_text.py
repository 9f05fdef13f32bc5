"""Writes the body of a NIR function line by line, and makes the phis for variables that are assigned."""

from collections.abc import Sequence
from numbers import Number
from typing import NoReturn

from attrs import define, field, frozen

from ..support.errors import InputError
from .base_types import BaseType, TypeFlow
from .shader import Source, Value, component_letters, shape_text


class _Symbolic:
    """Known only when the shader runs, so Python must not branch on it."""

    __slots__ = ()
    __hash__ = object.__hash__

    def __bool__(self) -> NoReturn:
        raise InputError(
            "a shader's value is not known to Python's `if`, `while`, `and`, `or` and `not`; branch with "
            "`with builder.if_(condition):`, or combine with the opcodes bcsel, iand, ior and inot"
        )

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Number | _Symbolic):
            return False
        raise InputError(
            'Python cannot compare a shader\'s values; use an opcode, as in `builder.alu("ieq", a, b)`, and branch '
            "with `with builder.if_(condition):`"
        )

    __lt__ = __le__ = __gt__ = __ge__ = __eq__


@frozen(eq=False)
class BuiltValue(_Symbolic, Source):
    """What the builder hands out."""


@frozen(eq=False)
class Variable(_Symbolic):
    """Stands for its latest value."""


_Values = dict[Variable, Value]
_Edges = dict[str, _Values]  # what the variables hold at the end of each predecessor


@define
class _If:
    before: _Values
    arriving: _Edges = field(factory=dict)
    in_else: bool = False


@define
class _Loop:
    phis: _Values
    line: int  # where its phis go
    jumps: dict[str, _Edges]  # entering the loop counts as continuing


@define(eq=False)
class SsaText:
    values: set[Value] = field(factory=set)
    flow: TypeFlow = field(factory=TypeFlow)  # its nodes are pairs of a value and a component
    _line_of: dict[Value, int] = field(factory=dict)
    _lines: list[str] = field(factory=lambda: ["    block b0:"])
    _open: list[_If | _Loop] = field(factory=list)
    _variables: _Values = field(factory=dict)
    _blocks: int = 1
    _jumped: bool = False

    def function(self) -> str:
        if self._open:
            raise InputError("an if or a loop is still open")
        return "\n".join(["impl main {", *filter(None, self._lines), f"    block b{self._blocks}:", "}", ""])

    def add(self, line: str) -> None:
        if self._jumped:
            raise InputError("nothing may follow a break or a continue on its side of the if")
        self._lines.append(self._indented(line))

    def define(self, size: int, components: int, instruction: str) -> BuiltValue:
        value = self._new_value(size, components)
        self.add(_definition(value, instruction))
        self._line_of[value] = len(self._lines) - 1
        return built(value)

    def redefine(self, value: Value, instruction: str) -> None:
        line = self._lines[self._line_of[value]]
        self._lines[self._line_of[value]] = f"{line.partition(' = ')[0]} = {instruction}"

    def declare(self, value: Value) -> Variable:
        self._variables[variable := Variable()] = value
        return variable

    def value_of(self, variable: Variable) -> Value:
        if variable not in self._variables:
            raise InputError("this variable was made in an if or a loop that has ended")
        return self._variables[variable]

    def assign(self, variable: Variable, value: Value) -> None:
        old, new = (shape_text(each.size, each.components) for each in (self.value_of(variable), value))
        if old != new:
            raise InputError(f"a variable of {old} bits cannot take a value of {new}")
        self._variables[variable] = value

    def open_if(self, condition: Value) -> None:
        self.add(f"if %{condition.number} {{")
        self._open.append(_If(dict(self._variables)))
        self._start_block()

    def open_else(self) -> None:
        branch = self._open[-1] if self._open else None
        if not isinstance(branch, _If) or branch.in_else:
            raise InputError("`else_()` belongs directly in an if, once")
        self._leave(branch.arriving)
        self._lines.append(self._indented("} else {")[4:])
        branch.in_else, self._variables = True, dict(branch.before)
        self._start_block()

    def close_if(self) -> None:
        branch = self._open[-1]
        assert isinstance(branch, _If)
        if not branch.in_else:
            self.open_else()
        self._leave(branch.arriving)
        self._close(branch.before, branch.arriving)

    def open_loop(self) -> None:
        self.add("loop {")
        entering: _Edges = {}
        self._leave(entering)
        self._variables = {each: self._new_value(old.size, old.components) for each, old in self._variables.items()}
        self._open.append(_Loop(dict(self._variables), len(self._lines) + 1, {"continue": entering, "break": {}}))
        self._start_block()
        self._lines.append("")

    def close_loop(self) -> None:
        loop = self._open[-1]
        assert isinstance(loop, _Loop)
        self._leave(loop.jumps["continue"])
        phis = (self._phi(value, variable, loop.jumps["continue"]) for variable, value in loop.phis.items())
        self._lines[loop.line] = "\n".join(map(self._indented, phis))
        self._close(loop.phis, loop.jumps["break"])

    def jump(self, kind: str) -> None:
        loop = next((each for each in reversed(self._open) if isinstance(each, _Loop)), None)
        if not loop:
            raise InputError(f"`{kind}` is outside any loop")
        self.add(kind)
        self._leave(loop.jumps[kind])
        self._jumped = True

    def _indented(self, line: str) -> str:
        return "    " * (len(self._open) + 1) + line

    def _new_value(self, size: int, components: int) -> Value:
        self.values.add(value := Value(len(self.values), size, components))
        return value

    def _start_block(self) -> None:
        self._blocks, self._jumped = self._blocks + 1, False
        self.add(f"block b{self._blocks - 1}:")

    def _leave(self, edges: _Edges) -> None:
        if not self._jumped:
            edges[f"b{self._blocks - 1}"] = dict(self._variables)

    def _close(self, before: _Values, arriving: _Edges) -> None:
        self._open.pop()
        self._lines.append(self._indented("}"))
        self._start_block()
        self._variables = {}
        for variable, old in before.items():
            value, *others = [values[variable] for values in arriving.values()] or [old]
            if any(other is not value for other in others):
                value = self._new_value(old.size, old.components)
                self.add(self._phi(value, variable, arriving))
            self._variables[variable] = value

    def _phi(self, result: Value, variable: Variable, edges: _Edges) -> str:
        for held in edges.values():
            for index in range(result.components):
                self.flow.read((held[variable], index), BaseType.MOVED, (result, index))
        sources = ", ".join(f"{label}: %{held[variable].number}" for label, held in edges.items())
        return _definition(result, f"phi {sources}")


def built(value: Value) -> BuiltValue:
    return BuiltValue(value, tuple(range(value.components)))


def is_whole(source: Source) -> bool:
    return source.swizzle == tuple(range(source.value.components))


def operands_text(sources: Sequence[Source]) -> str:
    def text(source: Source) -> str:
        letters = "".join(component_letters(source.value.components)[index] for index in source.swizzle)
        return f"%{source.value.number}" if is_whole(source) else f"%{source.value.number}.{letters}"

    return ", ".join(map(text, sources))


def _definition(value: Value, instruction: str) -> str:
    return f"{shape_text(value.size, value.components):<5} %{value.number} = {instruction}"
