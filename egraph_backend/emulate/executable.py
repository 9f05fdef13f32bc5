"""Compiles each basic block into executors when a wave first gets there, and runs waves through them."""

from collections.abc import Callable
from functools import partial

from ..lang.meanings import Settings
from ..launch.draw.stage import StageWave
from ..launch.errors import Fault
from ..machine.machine import Machine
from ..machine.specs import Unit
from ..nir.abi import Abi
from . import alu
from . import memory_instructions as memory
from .cfg import BasicBlock, Decoded, decode_cfg
from .control import control_executor
from .cross_lane import CROSS_LANE
from .exports import export, guarding_writes
from .helper_lanes import outdate_idle_lanes
from .images import texel_executor
from .interpolation import interpolation_executor
from .matrices import load_transposed, multiply_matrices
from .occupancy import first_shared_vgpr
from .swaps import keep_swaps_exact
from .wave import Executor, State, Wave

Tracer = Callable[[Wave, Decoded, Executor], None]  # runs each instruction, and may look at the wave before and after


class Executable:
    def __init__(self, code: bytes, machine: Machine) -> None:
        self._machine = machine
        self.cfg = decode_cfg(code, machine)
        self._prepared: dict[tuple[int, int], list[tuple[Decoded, Executor]]] = {}  # by offset and float mode
        self.first_shared_vgpr = first_shared_vgpr(self.cfg)

    def run(self, wave: Wave, count_steps: Callable[[int], None], tracer: Tracer | None = None) -> None:
        """Until its next barrier, or its end. `count_steps` is told how many instructions are about to run."""
        loads, wave.state = wave.loads, State.RUNNING
        while wave.state is State.RUNNING:
            block, key = self.cfg.blocks[wave.pc], (wave.pc, wave.float_mode)
            if key not in self._prepared:
                self._prepared[key] = self._prepare(block, wave.float_mode)
            count_steps(len(block.code))
            wave.pc = block.code[-1].following
            for decoded, execute in self._prepared[key]:
                try:
                    if decoded.awaits:
                        loads.wait(decoded.awaits)
                    if (decoded.reads | decoded.writes) & loads.registers:
                        loads.check(decoded, wave.active.mask)
                    if tracer:
                        tracer(wave, decoded, execute)
                    else:
                        execute(wave)
                    if wave.idle and (decoded.writes & wave.preloaded or "parameter" in decoded.spec.traits):
                        outdate_idle_lanes(decoded, wave)
                    if decoded.queues:
                        loads.issue(decoded, wave.active.mask)
                except Fault as fault:
                    where = f"workgroup {wave.context.workgroup}, wave {wave.context.index}"
                    where = str(wave.context.start) if isinstance(wave.context.start, StageWave) else where
                    raise Fault(f"{decoded}, {where}: {fault}") from None
            if block.code[-1].name == "s_setpc_b64" and wave.pc != block.taken:
                raise Fault(f"{block.code[-1]} goes to offset {wave.pc:#x}, and not to {block.taken:#x}")

    def _prepare(self, block: BasicBlock, float_mode: int) -> list[tuple[Decoded, Executor]]:
        machine = self._machine
        settings = Abi(machine.name, machine.wave_size, (), float_mode).settings()
        executors: dict[int, Executor] = {}
        for each in block.code:
            try:
                executors[each.offset] = guarding_writes(each, _executor(each, machine, settings))
            except Fault as fault:
                raise Fault(f"{each}: {fault}") from None
        keep_swaps_exact(block.code, executors)
        return [(each, executors[each.offset]) for each in block.code]


def _executor(decoded: Decoded, machine: Machine, settings: Settings) -> Executor:
    instruction, spec = decoded.instruction, decoded.spec
    if spec.name in CROSS_LANE:
        return partial(CROSS_LANE[spec.name], instruction)
    if "interpolates" in spec.traits or "parameter" in spec.traits:
        return interpolation_executor(instruction, machine, settings)
    if spec.unit is Unit.EXPORT:
        return partial(export, instruction)
    if "matrix" in spec.traits:
        return partial(multiply_matrices, instruction)
    if "transposes" in spec.traits:
        return partial(load_transposed, instruction)
    if "image" in spec.traits or "formatted" in spec.traits:
        return texel_executor(decoded, settings)
    if "combines" in spec.traits:
        return alu.save_exec_executor(instruction, settings)
    if spec.definition and (spec.definition.body.result or spec.definition.body.lets):
        by_lane = spec.unit is Unit.VALU and "pseudo_scalar" not in spec.traits
        return (alu.vector_executor if by_lane else alu.scalar_executor)(instruction, settings)
    if not decoded.queues or "reads_clock" in spec.traits:
        return control_executor(instruction, decoded.following, machine)
    if not (instruction.operands or instruction.results):
        return lambda wave: None  # it controls a cache, and there are none here
    if spec.unit is Unit.SMEM:
        return memory.scalar_load_executor(instruction)
    return memory.vector_memory_executor(instruction, decoded.offset, settings)
