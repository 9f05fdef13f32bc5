"""Appends instructions to a machine program."""

from collections.abc import Sequence

from attrs import define

from ...machine.instruction import Instruction, Operand, Result
from ...machine.locations import SCC, Const, File, Part, Source, Storage
from ...machine.machine import Machine
from ...machine.specs import COPY, UNDEFINE, Spec
from .program import Block, Program


@define(eq=False)
class Builder:
    machine: Machine
    program: Program
    block: Block
    lines: tuple[int, ...] = ()  # given to each instruction that is emitted

    def temp(self, file: File, size: int = 4, *, whole_wave: bool = False) -> Part:
        """`size` bytes; in SGPRs, the low bytes of whole registers."""
        allocated = -(-size // 4) * 4 if file is File.SGPR else size
        return Part(self.program.new_temp(file, allocated, whole_wave=whole_wave), 0, size)

    def mask(self) -> Part:
        return self.temp(File.SGPR, self.machine.mask_size)

    def emit(
        self,
        spec: Spec | str,
        results: Sequence[Result | Storage | None] = (),
        operands: Sequence[Operand | Source | None] = (),
        **fields: int,
    ) -> Instruction:
        """An SCC result may be left out."""
        if isinstance(spec, str):
            spec = self.machine.specs[spec]
        if spec.definition and len(results) < len(spec.definition.results):
            results = [*results, SCC]
        instruction = Instruction(
            spec,
            [each if isinstance(each, Result) else Result(each) for each in results],
            [each if isinstance(each, Operand) else Operand(each) for each in operands],
            {name: value for name, value in fields.items() if value or name == "target" or name.startswith("dpp")},
            lines=self.lines,
        )
        self.block.instructions.append(instruction)
        return instruction

    def emit_mask(self, stem: str, target: Source, *operands: Source) -> Instruction:
        """A scalar instruction on lane masks."""
        assert not isinstance(target, Const)
        return self.emit(self.machine.mask_spec(stem), [target], operands)

    def copy(self, targets: Sequence[Storage], sources: Sequence[Source]) -> None:
        if targets:
            self.emit(COPY, targets, sources)

    def undefine(self, targets: Sequence[Part]) -> None:
        if targets:
            self.emit(UNDEFINE, targets)

    def collect(self, file: File, pieces: Sequence[Source]) -> Part:
        """The pieces side by side in `file`, lowest first. It copies only if they are not so already."""
        if whole := _adjacent(file, pieces):
            return whole
        whole = self.temp(file, sum(piece.size for piece in pieces))
        offsets = [sum(piece.size for piece in pieces[:index]) for index in range(len(pieces))]
        self.copy([whole.part(offset, piece.size) for offset, piece in zip(offsets, pieces, strict=True)], pieces)
        return whole


def _adjacent(file: File, pieces: Sequence[Source]) -> Part | None:
    first = pieces[0]
    if not isinstance(first, Part) or first.file is not file:
        return None
    size = 0
    for piece in pieces:
        if not isinstance(piece, Part) or piece != first.part(size, piece.size):
            return None
        size += piece.size
    alignment = 4 if file is File.VGPR or size <= 4 else 8 if size == 8 else 16
    return first.part(0, size) if first.offset % alignment == 0 else None
