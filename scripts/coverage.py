"""Writes docs/coverage.md: which NIR opcodes the rules lead to instructions, at which sizes, on which targets.

python scripts/coverage.py
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from itertools import product

from egraph_backend.extract.choices.combinations import Combinations
from egraph_backend.extract.choices.graph import ChoiceGraph
from egraph_backend.extract.choices.matches import Matches
from egraph_backend.extract.problem import UNCHOSEN, Option, Problem
from egraph_backend.extract.solvers.area_flow import extract_tree
from egraph_backend.lang.library import shipped_library
from egraph_backend.lang.meanings import Meanings
from egraph_backend.machine.chips import MAIN_TARGETS
from egraph_backend.machine.loading import load_machine
from egraph_backend.nir.abi import Abi
from egraph_backend.saturate.freedoms import Freedoms
from egraph_backend.saturate.graph import EGraph
from egraph_backend.saturate.rulebook import RuleBook
from egraph_backend.saturate.saturation import Budget, saturate
from egraph_backend.support.files import DATA
from egraph_backend.translate.uses import Place, Use

PAGE = DATA / "docs/coverage.md"
Instance = tuple[str, tuple[int, ...]]  # an opcode, and the sizes of its operands

_HEAD = """# Opcode coverage

`python scripts/coverage.py` writes this page from the rule files. It saturates every opcode of `verify/nir/` at every
size, on operands that differ from lane to lane, under RADV's default float mode, and looks for a way to instructions.
An opcode on vectors, such as `fdot3` or `pack_32_4x8`, is split into these first.

What has no way is refused, by name and line. Division by a constant is covered at more sizes than division by a
variable; see [`rules/division.rules`](../rules/division.rules).
"""
_INEXACT = """
## Compiled only under a float freedom

A quotient becomes a product with the reciprocal. Unless the divisor is a power of two, that is refused under `--exact`,
on an operation marked `!`, and at 32 bits where denormals are kept. RADV's shaders come with `fdiv` already lowered.
"""


def instances() -> Iterator[Instance]:
    for name, definition in shipped_library().definitions.items():
        if definition.kind == "op" and definition.statement.at.file.startswith(str(DATA / "verify/nir")):
            if definition.statement.at.file.endswith("pairs.defs"):  # not NIR's: the compiler's names for packed math
                continue
            for sizes in product(*definition.sizes.values()):
                bound = dict(zip(definition.sizes, sizes, strict=True))
                yield name, tuple(bound.get(str(each.size)) or int(each.size) for each in definition.parameters)


@cache
def unsupported(target: str, exact: bool = True) -> set[Instance]:
    library, machine = shipped_library(), load_machine(target, 64)
    meanings = Meanings(library, Abi(target, 64, ()).settings())
    book = RuleBook(library.rules, meanings, machine, Freedoms(exact=exact))
    graph, leaves, uses = EGraph(book.facts), {}, {}
    for name, sizes in instances() if exact else sorted(unsupported(target)):
        operands = tuple(graph.leaf(size, uniform=False, ready=0) for size in sizes)
        leaves |= {leaf: _place(size) for leaf, size in zip(operands, sizes, strict=True)}
        term = graph.apply(meanings.function(name, sizes), operands)
        uses[name, sizes] = Use(term, _place(graph.sizes[term]))
    matches = Matches(saturate(graph, book, Budget(rounds=0)), leaves, {})
    choices = ChoiceGraph(matches, Combinations(machine), list(uses.values()))
    options = [[Option(1, children) for children in nodes] for nodes in choices.children]
    selection = extract_tree(Problem(options, list(choices.roots.values())))
    return {instance for instance, use in uses.items() if selection[choices.roots[use]] == UNCHOSEN}


def table(missing: dict[str, set[Instance]]) -> list[str]:
    gaps: dict[tuple[str, str], list[str]] = defaultdict(list)
    for name, sizes in instances():
        if targets := [target for target in MAIN_TARGETS if (name, sizes) in missing[target]]:
            gaps["all" if len(targets) == len(MAIN_TARGETS) else ", ".join(targets), str(sizes[0])].append(name)
    rows = [f"| {targets} | {size} | {_listed(names)} |" for (targets, size), names in sorted(gaps.items())]
    return ["| On | Bits of the first operand | Opcodes |", "|---|---|---|", *rows]


def page() -> str:
    refused = {target: unsupported(target, exact=False) for target in MAIN_TARGETS}
    inexact = {target: unsupported(target) - refused[target] for target in MAIN_TARGETS}
    whole = sorted({name for name, _ in instances()} - {name for each in MAIN_TARGETS for name, _ in unsupported(each)})
    return "\n".join([
        _HEAD, "## Refused\n", *table(refused), _INEXACT, *table(inexact),
        "\nThese compile at their other sizes and on the other targets.\n",
        "## Compiled at every size on every target\n", _listed(whole), "",
    ])  # fmt: skip


def _place(size: int) -> Place:
    return Place.MASK if size == 1 else Place.VGPR


def _listed(names: list[str]) -> str:
    return ", ".join(f"`{name}`" for name in sorted(names))


if __name__ == "__main__":
    PAGE.write_text(page())
