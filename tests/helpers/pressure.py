"""How many VGPRs a program needs at once, counted apart from the scheduler's own estimate."""

from egraph_backend.codegen.ir.liveness import analyze_liveness, byte_mask, parts_read, parts_written, whole_registers
from egraph_backend.machine.locations import File


def peak_vgprs(program):
    """A result that nobody reads needs a register for a moment."""
    counts = []

    def count(live):
        counts.append(
            sum(whole_registers(mask).bit_count() // 4 for temp, mask in live.items() if temp.file is File.VGPR)
        )

    for block, live in zip(program.blocks, analyze_liveness(program).live_out, strict=True):
        for instruction in reversed(block.instructions):
            for part in parts_written(instruction):
                live[part.temp] = live.get(part.temp, 0) | byte_mask(part)
            count(live)
            for part in parts_written(instruction):
                live[part.temp] &= ~byte_mask(part)
            for part in parts_read(instruction):
                live[part.temp] = live.get(part.temp, 0) | byte_mask(part)
        count(live)
    return max(counts)
