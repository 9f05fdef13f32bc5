"""Candidates as the text of rules."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

from ...lang.scalar_floats import as_float
from .enumeration import Candidate
from .grammar import Call, Leaf, Tree, is_constant, is_instruction

_OPERATORS = {"iadd": "+", "isub": "-", "imul": "*", "iand": "&", "ior": "|", "ixor": "^", "inot": "~", "ineg": "-"}
_NAMES = {"iadd": "add", "isub": "sub", "imul": "mul", "iand": "and", "ior": "or", "ixor": "xor", "inot": "not"}
_NAMES |= {"ineg": "neg", "ishl": "shl", "bcsel": "select", "pack_64_2x32_split": "pair"}


def spellings(candidate: Candidate, *, are_floats: bool, any_size: bool) -> Iterator[str]:
    """Without sizes first, if that is wanted."""
    for is_sized in (False, True)[not any_size :]:
        sized: set[Leaf] = set()
        left = _pattern(candidate.left, are_floats, sized if is_sized else None)
        yield f"{left} => {_right(candidate.right, are_floats)}"


def as_rules(kept: Sequence[tuple[Candidate, str]], heading: str, taken: set[str]) -> str:
    """In paragraphs by their outermost opcode, and named for their opcodes."""
    lines, counts = [heading], Counter[str]()
    ordered = sorted(kept, key=lambda each: (is_instruction(each[0].right), _opcodes(each[0].left)))
    for _, paragraph in groupby(ordered, lambda each: (is_instruction(each[0].right), _opcodes(each[0].left)[0])):
        named = []
        for (left, right), text in paragraph:
            unit = [right.function.name.split("_")[0]] if isinstance(right, Call) and is_instruction(right) else []
            stem = name = "-".join([*unit, *_opcodes(left)])
            while counts.update([stem]) or (name := stem + f"-{counts[stem]}" * (counts[stem] > 1)) in taken:
                pass
            named.append((f"{name}:", text))
        width = max(len(name) for name, _ in named)
        lines += ["", *(f"rule {name:{width}} {text}" for name, text in named)]
    return "\n".join(lines) + "\n"


def _opcodes(tree: Tree) -> list[str]:
    if isinstance(tree, Leaf):
        return []
    name = tree.function.name
    return [_NAMES.get(name, name.replace("_", "-")), *(each for arg in tree.args for each in _opcodes(arg))]


def _pattern(tree: Tree, are_floats: bool, sized: set[Leaf] | None, needs_size: bool = True) -> str:
    """A leaf gets its size unless another operand of its opcode gives that. `sized` has those that are known."""
    if isinstance(tree, Leaf):
        suffix = f"@{tree.size}" if sized is not None and needs_size and tree not in sized else ""
        if sized is not None and tree.name:
            sized.add(tree)
        return "#" * (tree.is_constant and bool(tree.name)) + _leaf(tree, are_floats) + suffix
    definition, operands = tree.function.definition, []
    known = set() if needs_size else {definition.results[0].size}
    for parameter, arg in zip(definition.parameters, tree.args, strict=True):
        is_open = isinstance(parameter.size, str) and parameter.size not in known
        is_literal = isinstance(arg, Leaf) and not arg.name and arg is not tree.args[-1] and len(tree.args) == 2
        operands.append(_pattern(arg, are_floats, sized, is_open and not (is_literal and _is_shared(tree))))
        known |= set() if is_literal and _is_shared(tree) else {parameter.size}
    return f"{definition.name}({', '.join(operands)})"


def _is_shared(call: Call) -> bool:
    return len({each.size for each in call.function.definition.parameters}) == 1


def _right(tree: Tree, are_floats: bool, is_operand: bool = False) -> str:
    if isinstance(tree, Leaf):
        return _leaf(tree, are_floats)
    operator = _OPERATORS.get(tree.function.name) if is_constant(tree) else None
    operands = [_right(arg, are_floats, bool(operator)) for arg in tree.args]
    if not operator:
        return f"{tree.function.name}({', '.join(operands)})"
    if len(operands) == 1:
        return operator + operands[0]
    if "commutative" in tree.function.definition.traits:
        operands.sort(key=lambda text: not text.isalpha())
    text = f" {operator} ".join(operands).replace("+ -", "- ").replace("- -", "+ ")
    return f"({text})" if is_operand else text


def _leaf(leaf: Leaf, are_floats: bool) -> str:
    if leaf.name:
        return leaf.name
    if leaf.size == 1:
        return "true" if leaf.value else "false"
    if are_floats and leaf.size > 8:
        return repr(as_float(leaf.size, leaf.value))
    signed = leaf.value - (leaf.value >> leaf.size - 1 << leaf.size)
    return str(signed) if -64 <= signed <= 64 else hex(leaf.value)
