"""Appends blocks to a program, and keeps the edges between them: the wave's, and the lanes'."""

from attrs import define, field

from ...machine.instruction import Instruction
from ...machine.locations import Source
from ..ir.builder import Builder
from ..ir.program import Block


@define(eq=False)
class Label:
    """A block that has not begun yet, and what leads there."""

    branches: list[tuple[Block, Instruction]] = field(factory=list)
    lanes: list[Block] = field(factory=list)


class BlockWriter:
    def __init__(self, builder: Builder) -> None:
        self._builder = builder
        self.wave_falls = True  # into the next block
        self.lanes_from: Block | None = builder.block  # the block whose lanes go on to the next

    def branch(self, name: str, label: Label, *operands: Source) -> None:
        label.branches.append((self._builder.block, self._builder.emit(name, [], operands)))
        self.wave_falls = name != "s_branch"

    def branch_back(self, name: str, header: Block) -> None:
        self._builder.emit(name, target=header.index)
        self._builder.block.successors.append(header.index)
        self.wave_falls = name != "s_branch"

    def send_lanes(self, label: Label) -> None:
        if self.lanes_from:
            label.lanes.append(self.lanes_from)
        self.lanes_from = None

    def leave(self, label: Label) -> None:
        self.send_lanes(label)
        if self.wave_falls:
            self.branch("s_branch", label)

    def end_program(self) -> None:
        if self.wave_falls:
            self._builder.emit("s_endpgm")
        self.wave_falls, self.lanes_from = False, None

    def begin(self, loop_depth: int, divergent_region: int | None, label: Label | None = None) -> None:
        """Unless the wave cannot get there."""
        label, blocks = label or Label(), self._builder.program.blocks
        if not (self.wave_falls or label.branches):
            return
        block = Block(len(blocks), loop_depth=loop_depth, divergent_region=divergent_region)
        self.send_lanes(label)
        for _, branch in label.branches:
            branch.fields["target"] = block.index
        falling = blocks[-1:] if self.wave_falls else []
        for source in dict.fromkeys([source for source, _ in label.branches] + falling):
            source.successors.append(block.index)
        for source in dict.fromkeys(label.lanes):
            source.lane_successors.append(block.index)
        blocks.append(block)
        self._builder.block, self.wave_falls, self.lanes_from = block, True, block if label.lanes else None
