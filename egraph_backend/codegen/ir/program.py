"""Blocks of instructions. The same classes serve before and after register allocation, and for decoded bytes."""

from collections.abc import Iterator

from attrs import define, field

from ...machine.instruction import Instruction
from ...machine.locations import File, Temp
from ...nir.stages import Stage


@define(eq=False)
class Block:
    """A block that does not end in s_branch or s_endpgm falls through to the next. Branches come last.

    The wave follows `successors`, through both sides of a divergent if. Each lane follows `lane_successors`, and
    skips the blocks that only switch exec. SGPRs are live along the first, VGPRs along the second.
    """

    index: int
    instructions: list[Instruction] = field(factory=list)
    successors: list[int] = field(factory=list)
    lane_successors: list[int] = field(factory=list)
    loop_depth: int = 0
    # The outermost divergent if or loop around it, by any number of its own; None if no lane is waiting elsewhere.
    divergent_region: int | None = None


@define(eq=False)
class Program:
    blocks: list[Block] = field(factory=list)
    workgroup_size: int = 64  # invocations
    lds_size: int = 0
    scratch_size: int = 0  # bytes for each lane, spills included
    # For scratch memory, where the ABI has them: the temporaries of `ring_offsets` and `scratch_offset`.
    scratch_base: Temp | None = None
    scratch_offset: Temp | None = None
    shared_vgprs: int = 0  # GFX10, wave64: registers that both halves of the wave see, numbered after its own
    constant_data: bytes = b""
    temp_count: int = 0
    stage: Stage = Stage.COMPUTE

    def new_temp(self, file: File, size: int, *, whole_wave: bool = False) -> Temp:
        self.temp_count += 1
        return Temp(self.temp_count, file, size, whole_wave=whole_wave)

    def instructions(self) -> Iterator[Instruction]:
        for block in self.blocks:
            yield from block.instructions
