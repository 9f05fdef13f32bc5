"""Computes the values that the skeleton uses, and says where each of them is."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from ...extract.chosen import Chosen
from ...extract.selector import Selector
from ...machine.locations import Const, File, Part, Source
from ...saturate.actions import Tile
from ...translate.operation import AluOperation
from ...translate.skeleton import Region, Skeleton, Step
from ...translate.uses import Use
from ..ir.builder import Builder
from .alu import NodeEmitter
from .placement import Placement, ready_positions


class Emitter:
    def __init__(
        self, builder: Builder, skeleton: Skeleton, chosen: Chosen, placement: Placement, selector: Selector
    ) -> None:
        self.builder = builder
        self.exec_is_full = False
        self._graph = skeleton.graph
        self._chosen = chosen
        self._placement = placement
        self._selector = selector
        leaves = {term: leaf.part for term, leaf in skeleton.leaves.items()}
        self._nodes = NodeEmitter(builder, chosen, leaves, ready_positions(skeleton, chosen), _lines(skeleton, chosen))

    def steps(self, region: Region) -> Iterator[Step]:
        """Each when the nodes that were placed before it have been computed."""
        nodes = self._placement.get(region, [])
        self._nodes.expect([number for _, number in nodes])
        done = 0
        for step in [*region.steps, None]:
            while done < len(nodes) and (step is None or nodes[done][0] <= step.position):
                self._nodes.compute(nodes[done][1], nodes[done][0])
                done += 1
            if step:
                self.builder.lines = (step.line,) if step.line else ()
                yield step

    def test(self, use: Use) -> tuple[Source, bool]:
        """Where a branch's condition is, and whether that is its opposite."""
        number = self._chosen.graph.roots[use]
        return self._nodes.sources(number)[0], self._nodes.is_opposite(number)

    def source(self, use: Use | Part | Const) -> Part | Const:
        return _own(self._nodes.sources(self._chosen.graph.roots[use])[0]) if isinstance(use, Use) else use

    def is_uniform(self, use: Use | Const) -> bool:
        return isinstance(use, Const) or self._graph.uniform[self._graph.find(use.value)]

    def address(self, use: Use) -> Mapping[str, Part | Const]:
        """By the names in target/addresses.defs."""
        number = self._chosen.graph.roots[use]
        match = self._chosen.choice(number).match
        assert match and isinstance(match.tile, Tile) and match.tile.function
        names = [parameter.name for parameter in match.tile.function.definition.parameters]
        return dict(zip(names, map(_own, self._nodes.sources(number)), strict=True))

    def select(self, opcode: str, operands: Sequence[Source], file: File) -> Part:
        """Emits what the rules choose for a NIR opcode on these operands (8 bits and up), to give a value in `file`.

        Each instruction defines fresh temporaries, and the last one writes the result unless it is in pieces.
        """
        shapes = tuple(each if isinstance(each, Const) else (each.file, each.size) for each in operands)
        chosen, terms, use = self._selector.operation(AluOperation(opcode, shapes, file))
        leaves = {term: each for term, each in zip(terms, operands, strict=True) if not isinstance(each, Const)}
        lines = dict.fromkeys(chosen.needed, self.builder.lines)
        nodes = NodeEmitter(self.builder, chosen, leaves, dict.fromkeys(chosen.needed, 0), lines)
        nodes.expect(computed := [number for number in chosen.needed if nodes.is_scheduled(number)])
        for number in computed:
            nodes.compute(number, 1)
        (result,) = nodes.sources(chosen.graph.roots[use])
        assert isinstance(result, Part)
        return result


def _own(source: Source) -> Part | Const:
    assert isinstance(source, Part | Const)
    return source


def _lines(skeleton: Skeleton, chosen: Chosen) -> dict[int, tuple[int, ...]]:
    """The NIR lines of each class. One that a rule made up has those of its users."""
    of_value: dict[int, list[int]] = defaultdict(list)
    for origin in skeleton.origins:
        of_value[skeleton.graph.find(origin.term)].append(origin.line)
    lines: dict[int, tuple[int, ...]] = {
        chosen.graph.roots[use]: (step.line,)
        for region in skeleton.regions()
        for step in region.steps
        for use in step.uses
    }
    for number in reversed(chosen.needed):
        value = chosen.graph.keys[number][0]
        if isinstance(value, int) and value in of_value:
            lines[number] = tuple(of_value[value])
        for child in chosen.children(number):
            lines.setdefault(child, lines.get(number, ()))
    return lines
