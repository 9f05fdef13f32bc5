"""Small expressions as plain values, which can be counted, sent between processes and printed as rules."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ...translate.uses import Place

VARIABLE_NAMES = "abcd"


class Variable(NamedTuple):
    name: str
    size: int


class Number(NamedTuple):
    value: int
    size: int


class Call(NamedTuple):
    name: str  # of a NIR opcode or an instruction
    size: int
    args: tuple["Tree", ...]
    result: str = ""  # the name of a second result


Tree = Variable | Number | Call


class VariableFacts(NamedTuple):
    """What was known of a variable."""

    place: Place
    zeros: int  # its bits that are known to be clear


class Snippet(NamedTuple):
    """What a few instructions of our output compute, in NIR opcodes, with what was known of the operands."""

    tree: Call
    place: Place  # of the result
    operands: tuple[VariableFacts, ...]  # for each of `variables(tree)`
    shared: tuple[tuple[Call, Place], ...]  # the parts that other code needs too, and that are there anyway

    @property
    def is_scalar(self) -> bool:
        return self.place in (Place.SGPR, Place.SCC)


def walk(tree: Tree) -> Iterator[Tree]:
    yield tree
    if isinstance(tree, Call):
        for arg in tree.args:
            yield from walk(arg)


def variables(tree: Tree) -> list[Variable]:
    return list(dict.fromkeys(each for each in walk(tree) if isinstance(each, Variable)))


def numbers(tree: Tree) -> list[Number]:
    return list(dict.fromkeys(each for each in walk(tree) if isinstance(each, Number)))


def named_constants(tree: Tree) -> dict[str, Number]:
    """As the shipped rules name them: `m` and `n` for what could be a bit's position, `j` and `k` for the rest."""
    found = [each for each in numbers(tree) if each.size > 1]
    counts = [each for each in found if 0 < each.value < 32]
    names: dict[Number, str] = {}
    for group, letters in ((counts, "pqmn"), ([each for each in found if each not in counts], "hijk")):
        names.update(zip(group, letters[len(letters) - len(group) :], strict=True))
    return {names[each]: each for each in found}


def shape(tree: Tree) -> str:
    """The same for trees that differ only in their constants."""
    if isinstance(tree, Call):
        return f"{tree.name}({', '.join(map(shape, tree.args))})"
    return "#" if isinstance(tree, Number) else f"{tree.name}@{tree.size}"


def number_text(number: Number) -> str:
    value, size = number
    if size == 1:
        return "true" if value else "false"
    if value <= 64:
        return str(value)
    return str(value - (1 << size)) if size > 8 and (1 << size) - value <= 64 else hex(value)


def text(tree: Tree, spellings: Mapping[Number, str] | None = None, unsized: set[Variable] | None = None) -> str:
    """The variables in `unsized` get their size where they first appear, and leave the set."""
    if isinstance(tree, Number):
        return (spellings or {}).get(tree) or number_text(tree)
    if isinstance(tree, Call):
        args = ", ".join(text(arg, spellings, unsized) for arg in tree.args)
        return f"{tree.name}({args}).{tree.result}" if tree.result else f"{tree.name}({args})"
    if unsized and tree in unsized:
        unsized.remove(tree)
        return f"{tree.name}@{tree.size}"
    return tree.name
