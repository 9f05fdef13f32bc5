"""The program around probes, which takes the place of a carrier shader's code, and the one buffer that it works on.

The buffer is made of rows, with a word for each lane. The first has the float mode. Then each probe has, for each wave
of its cases, a row for each register of its inputs and then of its outputs.
"""

from collections.abc import Iterator, Sequence
from itertools import accumulate

import numpy as np

from ...asm.assemble import assemble
from ...asm.compiled_program import CompiledProgram
from ...asm.driver import driver_settings
from ...codegen.finish.passes import finish
from ...codegen.ir.builder import Builder
from ...codegen.ir.program import Block, Program
from ...codegen.ir.register_sets import register_counts
from ...emulate.run import emulate
from ...launch.bindings import Buffer
from ...launch.description import Launch
from ...launch.dispatch import Dispatch
from ...launch.memory import PAGE_SIZE, UNDEFINED
from ...machine.loading import load_machine
from ...machine.locations import SCC, Const, File, Reg, sgpr, vgpr
from ...nir.shader import Shader
from .probes import Probe, Words

_POINTER, _DESCRIPTOR, _ROW, _MODE = sgpr(18, 2), sgpr(20, 4), sgpr(24), sgpr(25)
_LANE_OFFSET = vgpr(0)
_FIRST_STAGING_VGPR = 56  # scalar inputs and outputs pass through these
_FLOAT_MODE_FIELD = 1 | 7 << 11  # hwreg(HW_REG_MODE, 0, 8)
_ROWS_IN_REACH = 16  # of a buffer instruction's offset field
_UNWRITTEN = 0x5EEDED00


class Harness:
    def __init__(self, carrier: Shader, probes: Sequence[Probe]) -> None:
        self.carrier, self.probes = carrier, probes
        self.machine = machine = load_machine(carrier.abi.target, carrier.abi.wave_size)
        rows = (each.cases // machine.wave_size * sum(map(len, _registers(each))) for each in probes)
        self._starts = list(accumulate(rows, initial=1))
        self._builder = Builder(machine, Program([first := Block(0)], machine.wave_size), first)
        self._enter()
        for probe, end in zip(probes, self._starts[1:], strict=True):
            self._loop(probe, end)
        self._builder.emit("s_endpgm")
        self.program = self._assembled()

    def launch(self, mode: int) -> Launch:
        """With a background, the emulator lets undefined bits be stored."""
        lanes = self.machine.wave_size
        rows = np.full((self._starts[-1], lanes), _UNWRITTEN, "<u4")
        rows[0] = mode
        for probe, area in zip(self.probes, self._areas(rows), strict=True):
            words = np.hstack([each.words for each in probe.inputs])
            area[:, : words.shape[1]] = words.reshape(len(area), lanes, -1).transpose(0, 2, 1)
        return Launch(buffers=(Buffer(0, 0, rows.nbytes, rows.tobytes()),), background=lambda _: UNDEFINED)

    def emulated(self, launch: Launch) -> tuple[bytes, bytes]:
        """The buffer afterwards, and its undefined bits."""
        dispatch, (buffer,) = Dispatch(self.carrier, launch), launch.buffers
        emulate(dispatch, self.program.code)
        pages = np.arange(0, buffer.size, PAGE_SIZE, dtype=np.uint64) + np.uint64(dispatch.address_of(buffer))
        values, poison = dispatch.memory.load_bytes(pages, PAGE_SIZE)
        return values.tobytes()[: buffer.size], poison.tobytes()[: buffer.size]

    def outputs(self, content: bytes) -> Iterator[list[Words]]:
        """For each probe, the words of each of its outputs."""
        rows = np.frombuffer(content, "<u4").reshape(-1, self.machine.wave_size)
        for probe, area in zip(self.probes, self._areas(rows), strict=True):
            words = area[:, len(_registers(probe)[0]) :].transpose(0, 2, 1).reshape(probe.cases, -1)
            yield np.hsplit(words, list(accumulate(each.reg.size // 4 for each in probe.outputs[:-1])))

    def _areas(self, rows: Words) -> Iterator[Words]:
        """Each by wave, register and lane."""
        for probe, start, end in zip(self.probes, self._starts, self._starts[1:], strict=False):
            yield rows[start:end].reshape(probe.cases // rows.shape[1], -1, rows.shape[1])

    def _enter(self) -> None:
        emit, abi, table = self._builder.emit, self.carrier.abi, self.carrier.abi.argument("descriptor_set[0]")
        assert table
        emit("s_mov_b32", [_POINTER.part(0, 4)], [sgpr(table.register)])
        emit("s_mov_b32", [_POINTER.part(4, 4)], [_word(abi.address32_hi)])
        emit("s_load_dwordx4", [_DESCRIPTOR], [_POINTER, None], offset=abi.bindings[0].offset)
        emit("s_buffer_load_dword", [_MODE], [_DESCRIPTOR, None])
        emit("s_setreg_b32", [], [_MODE], imm=_FLOAT_MODE_FIELD)
        emit("s_mov_b32", [_ROW], [_word(4 * abi.wave_size)])
        emit("v_mbcnt_lo_u32_b32", [_LANE_OFFSET], [_word(-1), _word(0)])
        if abi.wave_size == 64:
            emit("v_mbcnt_hi_u32_b32", [_LANE_OFFSET], [_word(-1), _LANE_OFFSET])
        emit("v_lshlrev_b32", [_LANE_OFFSET], [_word(2), _LANE_OFFSET])

    def _loop(self, probe: Probe, end: int) -> None:
        builder, machine, (inputs, outputs) = self._builder, self.machine, _registers(probe)
        scalars = [each for each in (*inputs, *outputs) if each.file is File.SGPR]
        staging = {each: vgpr(number) for number, each in enumerate(dict.fromkeys(scalars), _FIRST_STAGING_VGPR)}
        each_wave = self._new_block()
        self._transfer([staging.get(each, each) for each in inputs], stores=False)
        if probe.is_scalar:
            builder.emit_mask("s_mov", machine.exec, Const(1, machine.mask_size))
        each_lane = self._new_block()
        for each in filter(staging.__contains__, inputs):
            builder.emit("v_readfirstlane_b32", [each], [staging[each]])
        builder.block.instructions += probe.code
        for each in filter(staging.__contains__, outputs):
            builder.emit("v_mov_b32", [staging[each]], [each])
        if probe.is_scalar:
            builder.emit_mask("s_lshl", machine.exec, machine.exec, _word(1))
            self._repeat(each_lane)
            builder.emit_mask("s_mov", machine.exec, Const(2**machine.wave_size - 1, machine.mask_size))
        self._transfer([staging.get(each, each) for each in outputs], stores=True)
        builder.emit("s_cmp_lt_u32", [], [_ROW, _word(end * 4 * machine.wave_size)])
        self._repeat(each_wave)

    def _transfer(self, registers: Sequence[Reg], *, stores: bool) -> None:
        emit, row = self._builder.emit, 4 * self.machine.wave_size
        for first in range(0, len(registers), _ROWS_IN_REACH):
            for index, each in enumerate(batch := registers[first : first + _ROWS_IN_REACH]):
                if stores:
                    emit("buffer_store_dword", [], [_DESCRIPTOR, _LANE_OFFSET, _ROW, each], offset=index * row)
                else:
                    emit("buffer_load_dword", [each], [_DESCRIPTOR, _LANE_OFFSET, _ROW], offset=index * row)
            emit("s_add_u32", [_ROW], [_ROW, _word(len(batch) * row)])

    def _new_block(self) -> Block:
        builder = self._builder
        if builder.block.instructions:
            builder.block.successors.append(len(builder.program.blocks))
            builder.program.blocks.append(Block(len(builder.program.blocks)))
            builder.block = builder.program.blocks[-1]
        return builder.block

    def _repeat(self, head: Block) -> None:
        """If SCC is set."""
        self._builder.emit("s_cbranch_scc1", [], [SCC], target=head.index)
        self._builder.block.successors.append(head.index)
        self._new_block()

    def _assembled(self) -> CompiledProgram:
        program, machine = self._builder.program, self.machine
        finish(program, machine)
        for bare in (each.unguarded for each in self.probes if each.unguarded):
            code = next(block.instructions for block in program.blocks if bare[0] in block.instructions)
            code[code.index(bare[0]) : code.index(bare[-1]) + 1] = bare
        assembled, (vgprs, sgprs) = assemble(program, machine), register_counts(program, machine)
        sizes = {"vgprs": vgprs, "sgprs": sgprs, "lds_size": 0, "scratch_size": 0, "shared_vgprs": 0}
        stats = {"code_size": assembled.code_size, "spilled_vgprs": 0, "spilled_sgprs": 0, **sizes}
        settings = driver_settings(machine, self.carrier.abi, **sizes)
        return CompiledProgram(
            "probes", machine.name, machine.wave_size, assembled.code, assembled.text, stats | settings
        )


def _word(value: int) -> Const:
    return Const(value % 2**32, 4)


def _registers(probe: Probe) -> tuple[list[Reg], list[Reg]]:
    """One by one: of its inputs, and of its outputs."""
    inputs, outputs = ([each.reg for each in side] for side in (probe.inputs, probe.outputs))
    return _split(inputs), _split(outputs)


def _split(ranges: Sequence[Reg]) -> list[Reg]:
    return [each.part(offset, 4) for each in ranges for offset in range(0, each.size, 4)]
