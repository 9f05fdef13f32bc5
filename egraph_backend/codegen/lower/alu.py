"""Turns chosen nodes into instructions."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from ...extract.choices.graph import Choice, ChoiceKind
from ...extract.choices.operand_forms import PLAIN, OperandForm
from ...extract.choices.variants import ResultModifiers, build_instruction, result_files
from ...extract.chosen import Chosen
from ...machine.instruction import Operand
from ...machine.locations import SCC, Const, File, Part, Reg, Source
from ...translate.uses import Place
from ..ir.builder import Builder
from ..ir.liveness import writes_scc
from ..ir.program import Block
from .placement import IN_SCC

_MOVES = ("v_mov_b32", "s_mov_b32", "s_mov_b64")
_MOST_NODES_BROUGHT_FORWARD = 24


class NodeEmitter:
    """Tracks the temporary of each e-class. A class that is computed in several regions is wherever it was put last."""

    def __init__(
        self,
        builder: Builder,
        chosen: Chosen,
        leaves: Mapping[int, Source],
        ready: Mapping[int, int],
        lines: Mapping[int, tuple[int, ...]],
    ) -> None:
        self.builder = builder
        self._chosen = chosen
        self._ready = ready
        self._lines = lines
        self._held: dict[int, Sequence[Source]] = {}
        self._pending: set[int] = set()  # the classes that the region has yet to compute
        self._position = 0
        self._scc: tuple[int, Block, int] | None = None  # the class that set it, and how long the block was then
        self._scc_users: dict[int, list[int]] = defaultdict(list)  # by the class that sets it
        self._in_scc = {number for number in chosen.needed if chosen.graph.keys[number][1] in IN_SCC}
        self._is_in_scc = self._in_scc.__contains__
        for number in chosen.needed:
            if (choice := chosen.choice(number)).kind is ChoiceKind.LEAF:
                self._held[number] = [leaves[choice.which]]
            elif not self._is_in_scc(number):
                for child in filter(self._is_in_scc, chosen.children(number)):
                    self._scc_users[self._setter(child)].append(number)

    def expect(self, classes: Collection[int]) -> None:
        self._pending = set(classes)

    def is_scheduled(self, number: int) -> bool:
        return self._chosen.choice(number).kind is not ChoiceKind.LEAF and not self._is_in_scc(number)

    def compute(self, number: int, position: int) -> None:
        """A class whose operands are there already. If it sets SCC, its users come with it where they can."""
        if number not in self._pending:
            return
        self._position = position
        if number not in self._scc_users and self._in_scc.isdisjoint(self._chosen.children(number)):
            self._compute_now(number)
            return
        setters = [self._setter(child) for child in self._chosen.children(number) if self._is_in_scc(child)]
        group = [number]
        for member in group:  # it grows along a chain of carries
            for setter in (member, *(setters if member == number else ())):
                group += [each for each in self._scc_users.get(setter, ()) if self._can_join(each, group)]
        for member in group:
            self._compute_operands(member, group)
        for member in sorted(group, key=lambda each: each != number and self._clobbers_scc(each)):
            self._compute_now(member)

    def sources(self, number: int) -> Sequence[Source]:
        """Where a class is. For one in SCC, this sets SCC unless that is done."""
        if not self._is_in_scc(number):
            return self._held[number]
        setter = self._setter(number)
        if not self._scc_is_from(setter):
            self._instruction(setter, self._chosen.choice(setter))
        return [SCC]

    def is_opposite(self, test: int) -> bool:
        return bool(self._chosen.choice(test).which)

    def _setter(self, number: int) -> int:
        while self._chosen.choice(number).kind is not ChoiceKind.INSTRUCTION:
            (number,) = self._chosen.children(number)
        return number

    def _clobbers_scc(self, number: int) -> bool:
        choice = self._chosen.choice(number)
        return choice.kind is ChoiceKind.INSTRUCTION and any(
            file is File.SCC for file, _ in result_files(choice.priced[0][0].spec, self.builder.machine)
        )

    def _scc_is_from(self, setter: int) -> bool:
        if not self._scc or self._scc[:2] != (setter, self.builder.block):
            return False
        return not any(map(writes_scc, self.builder.block.instructions[self._scc[2] :]))

    def _can_join(self, user: int, group: list[int]) -> bool:
        """Whether its other operands can be computed now, without the group."""
        if user not in self._pending or user in group or self._ready[user] >= self._position:
            return False
        missing = [child for child in self._chosen.children(user) if not self._is_in_scc(child)]
        for count, each in enumerate(missing):
            if count > _MOST_NODES_BROUGHT_FORWARD:
                return False
            if each not in group and (each in self._pending or self._is_in_scc(each)):
                below = self._chosen.children(each)
                if self._chosen.choice(each).priced and not set(below).isdisjoint(group):
                    return False
                missing += below
        return True

    def _compute_operands(self, number: int, group: Collection[int]) -> None:
        """All that needs nothing of the group."""
        for child in self._chosen.children(number):
            if child not in group and (child in self._pending or self._is_in_scc(child)):
                self._compute_operands(child, group)
                if self._pending.isdisjoint(self._chosen.children(child)):
                    self._compute_now(child)

    def _compute_now(self, number: int) -> None:
        if number in self._pending or self._is_in_scc(number):
            for child in self._chosen.children(number):
                self._compute_now(child)
        if number in self._pending:
            self._pending.remove(number)
            self._held[number] = self._node(number, self._chosen.choice(number))

    def _node(self, number: int, choice: Choice) -> Sequence[Source]:
        if choice.kind is ChoiceKind.RESULT:
            return [self._held[self._chosen.children(number)[0]][choice.which]]
        if choice.kind is ChoiceKind.INSTRUCTION:
            results = self._instruction(number, choice)
            return results if self._chosen.graph.keys[number][1] is Place.RESULTS else [results[choice.which]]
        sources = [self._read(form) for form in choice.operands]
        return [self._join(number, sources)] if choice.kind is ChoiceKind.JOIN else sources

    def _read(self, form: OperandForm) -> Source:
        if isinstance(form.source, Const | Reg):
            return form.source
        (source,) = self.sources(self._chosen.graph.class_of(form))
        return source if source == SCC else source.part(form.offset, form.size)

    def _instruction(self, number: int, choice: Choice) -> Sequence[Source]:
        builder, (variant, _) = self.builder, choice.priced[0]
        operands = [Operand(self._read(form), *form.modifiers) for form in choice.operands]
        results = [
            SCC if file is File.SCC else builder.temp(file, size if index else variant.modifiers.narrow or size)
            for index, (file, size) in enumerate(result_files(variant.spec, builder.machine))
        ]
        source, is_plain = operands[0].source, choice.operands[0].modifiers == PLAIN
        if variant.spec.name in _MOVES and is_plain and variant.modifiers._replace(narrow=0) == ResultModifiers():
            assert source
            size = min(source.size, results[0].size)
            builder.copy([results[0].part(0, size)], [source.part(0, size)])
        else:
            builder.block.instructions.append(build_instruction(variant.spec, variant.modifiers, results, operands))
        self._annotate(number, choice)
        if SCC in results:
            self._scc = number, builder.block, len(builder.block.instructions)
        return results

    def _join(self, number: int, pieces: Sequence[Source]) -> Part:
        builder, (tile, held) = self.builder, self._chosen.graph.keys[number]
        assert held
        size = (self._chosen.graph.matches.graph.sizes[tile] if isinstance(tile, int) else tile.size) // 8
        before, given = len(builder.block.instructions), sum(piece.size for piece in pieces)
        if given < size:  # garbage above
            builder.undefine([garbage := builder.temp(held.file, size - given)])
            pieces = [*pieces, garbage]
        whole = builder.collect(held.file, pieces)
        if len(builder.block.instructions) > before:
            self._annotate(number, self._chosen.choice(number))
        return whole

    def _annotate(self, number: int, choice: Choice) -> None:
        instruction = self.builder.block.instructions[-1]
        instruction.rule, instruction.lines = choice.match.rule if choice.match else "", self._lines.get(number, ())
        instruction.choice = choice
