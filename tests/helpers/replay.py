"""Reads the packets of a submission, and runs a dispatch in the emulator from those registers and that memory alone."""

import itertools
import math
import struct

import numpy as np

from egraph_backend.emulate.executable import Executable
from egraph_backend.emulate.wave import State, Wave, WaveContext
from egraph_backend.launch.dispatch import CODE_ADDRESS, SCRATCH, WAVE_SCRATCH_SIZE
from egraph_backend.launch.memory import ADDRESS_MASK, PAGE_SIZE, UNDEFINED, GlobalMemory, LocalMemory, Page
from egraph_backend.machine.loading import load_machine
from egraph_backend.machine.locations import TTMP, sgpr, vgpr

# PM4's opcodes and the registers' addresses, from Mesa's sid.h and src/amd/registers.
DISPATCH_DIRECT, DRAW_INDEX_AUTO, INDIRECT_BUFFER = 0x15, 0x2D, 0x3F
SET_SH_REG, SET_SH_REG_PAIRS, SET_SH_REG_PAIRS_PACKED = (0x76, 0x9B), (0xBA,), (0xBB, 0xBC, 0xBD)
ONE_WORD_NOPS = (0xFFFF1000, 0x80000000)
SH_BASE, NUM_THREAD, TMPRING_SIZE, RSRC3, USER_DATA = 0xB000, 0xB81C, 0xB860, 0xB8A0, 0xB900
# PGM_LO and PGM_RSRC1, which RSRC2 follows.
PROGRAM_REGISTERS = {"cs": (0xB830, 0xB848), "ps": (0xB020, 0xB028), "vs": (0xB120, 0xB128), "ngg": (0xB320, 0xB228)}
GFX12_NGG_PROGRAM = 0xB224


class Submitted:
    """The state at the first dispatch or draw."""

    def __init__(self, submission):
        self.buffers = {address & ADDRESS_MASK: each for address, each in submission.memory.items()}
        self.registers, self.operands = {}, None
        for address, size in submission.command_buffers:
            self._execute(address, size // 4)

    def read(self, address, size):
        address &= ADDRESS_MASK
        for start, (length, content) in self.buffers.items():
            if start <= address < start + length:
                return content[address - start :][:size].ljust(size, b"\0")
        return None

    def _execute(self, address, count):
        words, position = struct.unpack(f"<{count}I", self.read(address, 4 * count)), 0
        while position < count and self.operands is None:
            head = words[position]
            length = 0 if head in ONE_WORD_NOPS else (head >> 16 & 0x3FFF) + 1
            opcode, body, position = head >> 8 & 255, words[position + 1 : position + 1 + length], position + 1 + length
            written = []
            if opcode in SET_SH_REG:
                written = list(enumerate(body[1:], body[0] & 0xFFFF))
            elif opcode in SET_SH_REG_PAIRS:
                written = list(zip(body[::2], body[1::2], strict=True))
            elif opcode in SET_SH_REG_PAIRS_PACKED:
                for pair, low, high in zip(body[1::3], body[2::3], body[3::3], strict=True):
                    written += [(pair & 0xFFFF, low), (pair >> 16, high)]
            elif opcode == INDIRECT_BUFFER:
                self._execute(body[0] | body[1] << 32, body[2] & 0xFFFFF)
            elif opcode in (DISPATCH_DIRECT, DRAW_INDEX_AUTO):
                self.operands = body
            self.registers |= {SH_BASE + 4 * offset: value for offset, value in written}

    def program(self, stage, chip, size):
        """The bytes at PGM_LO, then RSRC1 and RSRC2. Code lies where 32-bit pointers reach."""
        low, rsrc1 = PROGRAM_REGISTERS[stage]
        low = GFX12_NGG_PROGRAM if stage == "ngg" and chip.has("ngg_packed_primitives") else low
        address = chip.address32_hi << 32 | self.registers[low] << 8 & 0xFFFFFFFF
        return self.read(address, size), self.registers[rsrc1], self.registers[rsrc1 + 4]

    def replay(self, chip, size):
        """Returns the memory afterwards. Only the place of the scratch memory is the emulator's own."""
        code, rsrc1, rsrc2 = self.program("cs", chip, size)
        machine = load_machine(chip.name, 32 if self.operands[3] >> 15 & 1 else 64)
        executable, memory = Executable(code, machine), GlobalMemory(self._page)
        memory.put(CODE_ADDRESS, code)
        block = [self.registers[NUM_THREAD + 4 * axis] & 0x1FFF for axis in range(3)]
        for z, y, x in itertools.product(*map(range, self.operands[2::-1])):
            memory.reset(SCRATCH)
            lds, waves = LocalMemory((rsrc2 >> 15 & 0x1FF) * 512), []
            for index in range(-(-math.prod(block) // machine.wave_size)):
                context = WaveContext(memory, lds, (x, y, z), index)
                waves.append(Wave(machine, rsrc1 >> 12 & 255, context, executable.first_shared_vgpr))
                self._enter(waves[-1], rsrc2, block)
            while waves:
                for wave in waves:
                    executable.run(wave, lambda _: None)
                waves = [wave for wave in waves if wave.state is State.AT_BARRIER]
        return memory

    def _page(self, address):
        content = self.read(address, PAGE_SIZE)
        return Page(np.frombuffer(content, np.uint8)) if content else UNDEFINED if address in SCRATCH else None

    def _enter(self, wave, rsrc2, block):
        machine, index, (x, y, z), total = wave.machine, wave.context.index, wave.context.workgroup, math.prod(block)
        words = [self.registers.get(USER_DATA + 4 * number) for number in range(rsrc2 >> 1 & 31)]
        if machine.has("trap_temporaries"):
            for number, value in ((7, y | (z << 16) * (rsrc2 >> 9 & 1)), (8, index << 25), (9, x)):
                wave.write_scalar(sgpr(TTMP[number]), value)
        else:
            size = -(-total // machine.wave_size) | index << 6 | index << machine.chip.wave_index[0]
            words += [value for bit, value in enumerate((x, y, z, size), 7) if rsrc2 >> bit & 1]
        if rsrc2 & 1:
            assert self.registers[TMPRING_SIZE] >> 12, "RADV set no size for the scratch memory"
            if machine.has("architected_scratch"):
                wave.write_scalar(wave.flat_scratch, SCRATCH.start + index * WAVE_SCRATCH_SIZE)
            else:
                assert words[0] or words[1], "RADV set up no scratch ring"
                words[:2] = SCRATCH.start & 0xFFFFFFFF, SCRATCH.start >> 32 | words[1] & 0xFFFF0000
                words.append(index * WAVE_SCRATCH_SIZE)
        for number, word in enumerate(words):
            if word is not None:
                wave.write_scalar(sgpr(number), word)
        wave.write_scalar(machine.exec, (1 << min(machine.wave_size, total - index * machine.wave_size)) - 1)
        lane = np.arange(machine.wave_size, dtype=np.uint64) + np.uint64(index * machine.wave_size)
        ids = [lane % block[0], lane // block[0] % block[1], lane // (block[0] * block[1])][: (rsrc2 >> 11 & 3) + 1]
        if machine.has("packed_local_ids"):
            ids = [sum(values << np.uint64(10 * axis) for axis, values in enumerate(ids))]
        for number, values in enumerate(ids):
            wave.vgprs.write(vgpr(number), wave.active, (values.astype(np.uint64), None))
