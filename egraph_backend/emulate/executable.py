"""Turns code into steps, a block at a time and when a wave first gets there, and runs waves through them."""

from collections.abc import Callable
from typing import NamedTuple

from ..lang.meanings import Settings
from ..launch.errors import Fault
from ..machine.machine import Machine
from ..machine.specs import Unit
from ..nir.abi import Abi
from . import alu
from . import memory_instructions as memory
from .cfg import BasicBlock, Decoded, decode_cfg
from .control import control_step
from .cross_lane import CROSS_LANE
from .occupancy import first_shared_vgpr
from .swaps import keep_swaps_exact
from .wave import State, Step, Wave


class _Ready(NamedTuple):
    step: Step
    touches: int  # registers
    decoded: Decoded


class Executable:
    def __init__(self, code: bytes, machine: Machine) -> None:
        self._machine = machine
        self.cfg = decode_cfg(code, machine)
        self._prepared: dict[tuple[int, int], list[_Ready]] = {}  # by offset and float mode
        self.first_shared_vgpr = first_shared_vgpr(self.cfg)

    def run(self, wave: Wave, spend: Callable[[int], None]) -> None:
        """Until its next barrier, or its end. `spend` is told how many instructions are about to run."""
        loads, wave.state = wave.loads, State.RUNNING
        while wave.state is State.RUNNING:
            block, key = self.cfg.blocks[wave.pc], (wave.pc, wave.float_mode)
            if key not in self._prepared:
                self._prepared[key] = self._prepare(block, wave.float_mode)
            spend(len(block.code))
            wave.pc = block.code[-1].following
            for step, touches, decoded in self._prepared[key]:
                try:
                    if touches & loads.registers:
                        loads.check(decoded.footprint, wave.active.mask)
                    step(wave)
                except Fault as fault:
                    where = f"workgroup {wave.surroundings.workgroup}, wave {wave.surroundings.index}"
                    raise Fault(f"{decoded}, {where}: {fault}") from None
            if block.code[-1].name == "s_setpc_b64" and wave.pc != block.taken:
                raise Fault(f"{block.code[-1]} goes to offset {wave.pc:#x}, and not to {block.taken:#x}")

    def _prepare(self, block: BasicBlock, float_mode: int) -> list[_Ready]:
        machine = self._machine
        settings = Abi(machine.name, machine.wave_size, (), float_mode).settings()
        steps: dict[int, Step] = {}
        for each in block.code:
            try:
                step = _step(each, machine, settings)
            except Fault as fault:
                raise Fault(f"{each}: {fault}") from None
            if each.footprint.queues:
                steps[each.offset] = _counted(step, each)
            elif step:
                steps[each.offset] = step
        keep_swaps_exact(block.code, steps)
        return [
            _Ready(steps[each.offset], each.footprint.reads | each.footprint.writes, each)
            for each in block.code
            if each.offset in steps
        ]


def _step(decoded: Decoded, machine: Machine, settings: Settings) -> Step | None:
    instruction, spec = decoded.instruction, decoded.instruction.spec
    if spec.name in CROSS_LANE:
        return CROSS_LANE[spec.name](instruction, machine, settings)
    if instruction.partner:
        return alu.dual_step(instruction, instruction.partner, settings)
    if "combines" in spec.traits:
        return alu.save_exec_step(instruction, settings)
    if spec.definition and (spec.definition.body.result or spec.definition.body.lets):
        return (alu.vector_step if spec.unit is Unit.VALU else alu.scalar_step)(instruction, settings)
    if not decoded.footprint.queues:
        return control_step(instruction, decoded.following, machine)
    if not (instruction.operands or instruction.results):
        return None  # it controls a cache, and there are none here
    if spec.unit is Unit.SMEM:
        return memory.scalar_load_step(instruction)
    return memory.vector_memory_step(instruction, decoded.offset, settings)


def _counted(step: Step | None, decoded: Decoded) -> Step:
    def counted(wave: Wave) -> None:
        if step:
            step(wave)
        wave.loads.issue(decoded.offset, decoded.footprint, wave.active.mask)

    return counted
