"""Exports, and what else a vertex or a fragment shader must mind when it writes."""

import numpy as np

from ..launch.dispatch import SCRATCH
from ..launch.draw.exports import DUAL_SOURCES, POSITIONS, Export, Exports, VertexExports
from ..launch.draw.stage import ATTRIBUTE_RING, StageWave
from ..launch.draw.words import Words
from ..launch.errors import Fault
from ..launch.memory import ADDRESS_MASK
from ..machine.instruction import Instruction
from ..machine.specs import Unit
from .cfg import Decoded
from .operands import register, scalar
from .wave import Executor, Wave


def exports_of(wave: Wave) -> Exports:
    if not isinstance(wave.context.start, StageWave):
        raise Fault("it has no meaning in a compute shader")
    return wave.context.start.exports


def export(instruction: Instruction, wave: Wave) -> None:
    fields, registers = instruction.fields, {}
    lanes = wave.all_lanes if fields.get("dest") in DUAL_SOURCES else wave.active  # a colour may be in the next lane
    for position, operand in enumerate(instruction.operands):
        if operand.source:
            values, poison = wave.vgprs.read(register(operand.source), lanes)
            registers[position] = Words(values.copy(), np.zeros_like(values) if poison is None else poison.copy())
    target, flags = fields.get("dest", 0), (bool(fields.get(name)) for name in ("compr", "done", "vm"))
    exports_of(wave).send(Export(target, wave.active.flags, registers, *flags))
    if target in POSITIONS and fields.get("done") and wave.active.mask and wave.loads.awaits_watched:
        raise Fault(f"the attribute ring's {wave.loads.watched} may not have finished; it needs vscnt(0)")


def guarding_writes(decoded: Decoded, execute: Executor) -> Executor:
    """Adds the checks of a store or an atomic that depend on the stage."""
    traits = decoded.spec.traits
    if decoded.spec.unit is not Unit.VMEM or not ("store" in traits or "atomic" in traits):
        return execute

    def guarded(wave: Wave) -> None:
        if isinstance(start := wave.context.start, StageWave) and wave.active.mask:
            base = scalar(wave, decoded.instruction.operands[0].source)[0] if "buffer" in decoded.name else 0
            is_private = base & ADDRESS_MASK in SCRATCH or decoded.name.startswith("scratch")
            if (helpers := wave.active.mask & wave.uncovered) and not is_private:
                raise Fault(f"it writes memory in lane {(helpers & -helpers).bit_length() - 1}, which is a helper")
            if base & ADDRESS_MASK in ATTRIBUTE_RING and wave.machine.has("attribute_ring_wait_bug"):
                if isinstance(start.exports, VertexExports) and start.exports.has_finished_positions:
                    raise Fault("it stores to the attribute ring after the last position is exported")
                wave.loads.watched = decoded
        execute(wave)

    return guarded
