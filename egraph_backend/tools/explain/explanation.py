"""For each instruction of a compile: the NIR lines and the rules that it came from, and the nodes that lost to it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from attrs import frozen

from ...codegen.lower.entry import ENTRY_RULE
from ...codegen.lower.helper_lanes import WIDENING_RULE
from ...extract.choices.graph import ChoiceKind
from ...lang.declarations import Rule
from ...lang.library import Library
from ...machine.instruction import Instruction
from ...machine.machine import Machine
from ...machine.specs import Unit
from ...pipeline import Stages
from ...support.errors import InputError, suggestion
from ...translate.uses import Place
from ..lineage import Lineage
from ..notation import ChoiceNotation
from .alternatives import Swap, Swaps
from .listing import NirListing

_MEMORY = (Unit.VMEM, Unit.SMEM, Unit.LDS)
_CONTROL = "control flow"
_MADE_BY = {
    "copy": "a copy",
    "spill": "spill code",
    "scratch": "scratch set-up",
    ENTRY_RULE: "set-up on entry",
    WIDENING_RULE: "a switch to whole quads",
    "": "",
}


@frozen
class Alternative:
    value: str
    text: str
    rule: str
    cost: float  # with the operands that only it needs
    extra: float  # what the whole code would cost more; below zero where the extractor missed a gain


@frozen
class Reason:
    """Why one instruction is there. A VOPD pair has two."""

    role: str  # "selected", for what came out of the e-graph
    lines: tuple[int, ...]
    rules: tuple[Rule, ...]  # the one that selected it comes first
    values: tuple[int, ...] = ()  # the classes that it computes
    value: str = ""  # the name of the first
    text: str = ""  # in terms of values
    cost: float | None = None
    alternatives: tuple[Alternative, ...] = ()  # the closest first


@frozen
class Explained:
    offset: int
    text: str
    reasons: tuple[Reason, ...]


class Explanation:
    def __init__(self, listing: NirListing, stages: Stages) -> None:
        self.listing, self.stages = listing, stages
        self.chosen = chosen = stages.chosen
        self.graph = stages.explored.saturated.graph
        self.lineage = Lineage(stages.explored.saturated, chosen)
        self.notation = ChoiceNotation(stages.explored.skeleton, listing.names, chosen)
        self.swaps = Swaps(chosen)
        self._class_of = {id(chosen.choice(number)): number for number in chosen.needed}
        self._first_user = {child: number for number in reversed(chosen.needed) for child in chosen.children(number)}
        self._viewers: dict[int, list[int]] = defaultdict(list)  # the users that take no instruction of their own
        for number in chosen.needed:
            if chosen.choice(number).kind not in (ChoiceKind.INSTRUCTION, ChoiceKind.ADDRESS):
                for child in chosen.children(number):
                    self._viewers[child].append(number)
        self._lines: dict[int, list[int]] = defaultdict(list)  # by term
        for origin in stages.explored.skeleton.origins:
            if self.graph.nodes[origin.term].function:
                self._lines[self.lineage.oldest[origin.term]].append(origin.line)
        self._addresses: dict[int, list[int]] = defaultdict(list)  # by line
        for step in (step for region in stages.explored.skeleton.regions() for step in region.steps):
            self._addresses[step.line] += [chosen.graph.roots[use] for use in step.uses if use.place is Place.ADDRESS]
        self.instructions = [
            Explained(offset, text, tuple(self._reason(each) for each in (instruction, instruction.partner) if each))
            for offset, text, instruction in stages.assembled.listing
        ]

    def selection(self, line: int | None, rule: str | None, library: Library) -> list[Explained]:
        """The instructions that come from this line and rest on this rule, as far as those are given."""
        if rule is not None and rule not in (known := [each.name for each in library.rules]):
            raise InputError(f"no rule is named `{rule}`{suggestion(rule, known)}")
        if line is not None and line not in self.listing.lines:
            first, last = min(self.listing.lines), max(self.listing.lines)
            raise InputError(f"the shader's instructions are on lines {first} to {last}, not on {line}")

        def fits(reason: Reason) -> bool:
            return line in (None, *reason.lines) and rule in (None, *(each.name for each in reason.rules))

        return [each for each in self.instructions if any(map(fits, each.reasons))]

    def alternatives(self, classes: Sequence[int]) -> list[Alternative]:
        """The other nodes of these classes that would do away with the first. Of two that read alike, the cheaper."""
        swaps = ((number, swap) for number in classes for swap in self.swaps.of(number) if classes[0] in swap.dropped)
        found = sorted((self._alternative(*each) for each in swaps), key=lambda each: each.extra)
        return list({each.text: each for each in reversed(found)}.values())[::-1]

    def _reason(self, instruction: Instruction) -> Reason:
        number = self._class_of.get(id(instruction.choice))
        if number is None:
            is_access = instruction.spec.unit in _MEMORY and not instruction.rule
            addresses = [each for line in instruction.lines for each in self._addresses[line] if is_access]
            role = _role(instruction, self.stages.machine)
            return Reason(role, (), ()) if role == _CONTROL else Reason(role, *self._sources(instruction, addresses))
        group = [number]
        for member in group:  # the list grows as it is walked
            group += [each for each in self._viewers[member] if each not in group]
        values = [value for each in group if isinstance(value := self.chosen.graph.keys[each][0], int)]
        choice = self.chosen.choice(number)
        return Reason(
            "selected",
            *self._sources(instruction, group),
            tuple(dict.fromkeys(values)),
            self.notation.value(values[0]) if values else "",
            self.notation.node(number, choice, {}),
            round(self.chosen.problem.classes[number][self.chosen.selection[number]].cost, 3),
            tuple(self.alternatives(group)),
        )

    def _sources(self, instruction: Instruction, classes: Sequence[int]) -> tuple[tuple[int, ...], tuple[Rule, ...]]:
        ancestries = [self.lineage.ancestry(each) for each in self._with_owners(classes)]
        lines = {line for each in ancestries for term in each.terms for line in self._lines.get(term, ())}
        rules = dict.fromkeys(rule for each in ancestries for rule in each.rules)
        return tuple(sorted(self.listing.lines.keys() & {*instruction.lines, *lines})), tuple(rules)

    def _with_owners(self, classes: Iterable[int]) -> Iterator[int]:
        """An inner instruction of a rule's right side was selected where the outermost was."""
        for number in classes:
            yield number
            while not isinstance(self.chosen.graph.keys[number][0], int):
                yield (number := self._first_user[number])

    def _alternative(self, number: int, swap: Swap) -> Alternative:
        choice, value = self.chosen.graph.classes[number][swap.node], self.chosen.graph.keys[number][0]
        return Alternative(
            self.notation.value(value) if isinstance(value, int) else "",
            self.notation.node(number, choice, swap.added),
            choice.match.rule if choice.match else "",
            round(swap.cost, 3),
            round(swap.extra, 3) + 0.0,
        )


def _role(instruction: Instruction, machine: Machine) -> str:
    """Of an instruction that no node of the shader's e-graph gave."""
    spec = instruction.spec
    if made_by := _MADE_BY.get(instruction.rule, "part of a subgroup operation or an atomic"):
        return made_by
    if "interpolates" in spec.traits or "parameter" in spec.traits:
        return "interpolation"
    if spec.unit is Unit.EXPORT or spec.name.startswith("s_sendmsg."):
        return "an export" if spec.unit is Unit.EXPORT else "a message"
    if spec.unit in _MEMORY:
        return "a memory access"
    if spec.name.startswith("s_wait"):
        return "a wait"
    if spec.name in ("s_nop", "s_delay_alu", "s_clause", "s_setprio", "v_nop"):
        return "a delay or a hint"
    places = [*(each.target for each in instruction.results), *(each.source for each in instruction.operands)]
    is_alu = spec.unit in (Unit.VALU, Unit.SALU, Unit.PSEUDO) and "branch" not in spec.traits and places
    is_masking = "writes_exec" in spec.traits or machine.exec in places
    return "part of an intrinsic" if is_alu and not is_masking else _CONTROL
