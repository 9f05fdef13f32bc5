"""The opcodes and the leaves from which terms are built."""

import struct
from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

from attrs import frozen

from ...lang.meanings import Meanings, SizeError
from ...lang.terms import Function
from ...nir.base_types import BaseType, base_types
from ...support.errors import InputError

VARIABLES, BOOLEANS, OTHERS, CONSTANTS = "abc", "pqr", ("xyz", "uvw", "def"), "jk"
SHIFTS = ("ishl", "ushr", "ishr")
# What a right side may do to constants, whatever the opcodes are.
_ON_INTEGERS = ("inot", "ineg", "iadd", "isub")


class Leaf(NamedTuple):
    name: str  # empty for a literal
    size: int
    value: int = 0

    @property
    def is_constant(self) -> bool:
        return self.name in ("", *CONSTANTS)


class Call(NamedTuple):
    function: Function
    args: tuple["Leaf | Call", ...]

    @property
    def size(self) -> int:
        return self.function.result_sizes[0]


Tree = Leaf | Call


def leaves_of(tree: Tree) -> list[Leaf]:
    return [tree] if isinstance(tree, Leaf) else [leaf for arg in tree.args for leaf in leaves_of(arg)]


def is_constant(tree: Tree) -> bool:
    return all(leaf.is_constant for leaf in leaves_of(tree))


def cost(tree: Tree) -> int:
    """Its operations, but for those that fold."""
    return 0 if isinstance(tree, Leaf) or is_constant(tree) else 1 + sum(map(cost, tree.args))


def is_instruction(tree: Tree) -> bool:
    return isinstance(tree, Call) and tree.function.definition.kind == "instruction"


@frozen
class Request:
    opcodes: tuple[str, ...]
    also: tuple[str, ...] = ()  # opcodes and instructions for right sides only
    size: int = 2  # operations on a left side
    variables: int = 3
    constants: int = 2
    literals: tuple[float, ...] = (0, 1, -1)
    bits: int = 32
    constant_counts: bool = False  # a left side shifts by constants only


@frozen(eq=False)
class Grammar:
    leaves: list[Leaf]
    on_left: list[Function]
    on_right: list[Function]
    on_constants: list[Function]
    instructions: list[Function]
    are_floats: bool
    top_bit: Leaf | None  # a literal that is there only as a shift count
    constant_counts: bool

    def allows(self, left: Call) -> bool:
        """Of the outermost operation. A literal count that wraps around would only repeat another."""
        if left.function.name not in SHIFTS:
            return self.top_bit not in left.args
        value, count = left.args
        if isinstance(count, Call) or not count.is_constant:
            return value != self.top_bit and not self.constant_counts
        return value != self.top_bit and count.value < left.size

    @staticmethod
    def of(request: Request, meanings: Meanings) -> "Grammar":
        """Each opcode comes at every size that the others need."""
        definitions = [meanings.definition(name, None) for name in (*request.opcodes, *request.also)]
        for each in definitions:
            allowed = ("op",) if each.name in request.opcodes else ("op", "instruction")
            if each.kind not in allowed or not (each.body.result or each.body.lets) or "marker" in each.traits:
                raise InputError(f"`{each.name}` is not a NIR opcode{', or an ALU instruction' * (len(allowed) > 1)}")
        fixed = (part.size for each in definitions if each.kind == "op" for part in (*each.parameters, *each.results))
        sizes = list(dict.fromkeys([request.bits, *(size for size in fixed if isinstance(size, int))]))
        functions = {name: list(_sized(name, sizes, meanings)) for name in (*request.opcodes, *request.also)}
        if missing := [name for name, found in functions.items() if not found]:
            raise InputError(f"`{missing[0]}` does not take {request.bits} bits; choose others with --bits")
        on_left = [each for name in request.opcodes for each in functions[name]]
        everything = [each for found in functions.values() for each in found]
        on_right = sorted(
            (each for each in everything if each.definition.kind == "op"), key=lambda f: len(f.parameters)
        )
        are_floats = all(BaseType.INTEGER not in base_types(name, 3)[0][1:] for name in request.opcodes) and any(
            BaseType.FLOAT in base_types(name, 1)[0] for name in request.opcodes
        )
        helpers = [each for name in _ON_INTEGERS * (not are_floats) for each in _sized(name, [request.bits], meanings)]
        operands = {each.size for function in on_left for each in function.parameters}
        leaves = list(_leaves(request, [size for size in sizes if size in operands or size == 1], are_floats))
        instructions = [each for each in everything if each not in on_right]
        top_bit = Leaf("", 32, request.bits - 1)
        is_added = top_bit not in leaves and not set(SHIFTS).isdisjoint(request.opcodes)
        return Grammar(
            leaves + [top_bit] * is_added,
            on_left,
            on_right,
            list(dict.fromkeys(helpers + on_right)),
            instructions,
            are_floats,
            top_bit if is_added else None,
            request.constant_counts,
        )


def _sized(name: str, sizes: Sequence[int], meanings: Meanings) -> Iterator[Function]:
    definition = meanings.definition(name, None)
    free = list(dict.fromkeys(each.size for each in definition.parameters if isinstance(each.size, str)))
    for choice in product(sizes, repeat=len(free)):
        bound: dict[int | str, int] = dict(zip(free, choice, strict=True))
        try:
            function = meanings.function(
                name, [bound.get(each.size) or int(each.size) for each in definition.parameters]
            )
        except SizeError:
            continue
        if 1 not in choice or sizes == [1] or name in ("inot", "iand", "ior", "ixor"):
            yield function


def _leaves(request: Request, sizes: Sequence[int], are_floats: bool) -> Iterator[Leaf]:
    others = iter(OTHERS)
    for size in sizes:
        names = VARIABLES if size == request.bits else BOOLEANS[:2] if size == 1 else next(others)
        yield from (Leaf(name, size) for name in names[: request.variables])
        values = (0, 1) if size == 1 else (_bits(each, size, are_floats) for each in request.literals)
        yield from (Leaf("", size, value) for value in dict.fromkeys(values))
    if request.bits > 1:
        yield from (Leaf(name, request.bits) for name in CONSTANTS[2 - request.constants :])


def _bits(number: float, size: int, is_float: bool) -> int:
    try:
        if is_float and size > 8:
            return int.from_bytes(struct.pack({16: "<e", 32: "<f", 64: "<d"}[size], number), "little")
        if number == int(number):
            return int(number) % (1 << size)
    except (OverflowError, ValueError):
        pass
    raise InputError(f"{number} is no literal of {size} bits for these opcodes")
