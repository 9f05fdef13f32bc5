"""Seeded machine programs on temporaries, with every kind of demand that the register allocator has to meet."""

from random import Random

from attrs import evolve

from egraph_backend.codegen.ir.builder import Builder
from egraph_backend.codegen.ir.program import Block, Program
from egraph_backend.machine.fitting import fits
from egraph_backend.machine.instruction import Extend, Operand
from egraph_backend.machine.locations import SCC, Const, File, sgpr, vgpr
from egraph_backend.machine.memory_model import Access, Scope, Space
from egraph_backend.machine.specs import ENTRY, KEEP

V, S = File.VGPR, File.SGPR
MASK = "mask"

# Results, then operands. A number is a size in VGPRs; "s4" is one in SGPRs.
ARITHMETIC = {
    "v_xor_b32": ([4], [4, 4]),
    "v_add_u32": ([4], [4, 4]),
    "v_mul_u32_u24": ([4], [4, 4]),
    "v_alignbit_b32": ([4], [4, 4, 4]),
    "v_add_co_u32": ([4, MASK], [4, 4]),
    "v_addc_co_u32": ([4, MASK], [4, 4, MASK]),
    "v_cmp_lt_u32": ([MASK], [4, 4]),
    "v_cndmask_b32": ([4], [4, 4, MASK]),
    "v_mad_u64_u32": ([8, MASK], [4, 4, 8]),
    "v_add_u16": ([2], [2, 2]),
    "v_max_u16": ([2], [2, 2]),
    "v_mad_u16": ([2], [2, 2, 2]),
    "v_cmp_lt_u16": ([MASK], [2, 2]),
    "v_or_b32": ([2], [2, 2]),
    "v_not_b32": ([1], [1]),
    "s_add_i32": (["s4"], ["s4", "s4"]),
    "s_mul_i32": (["s4"], ["s4", "s4"]),
    "s_xor_b64": (["s8"], ["s8", "s8"]),
    "s_bitset1_b32": (["s4"], ["s4", "s4"]),
}
# These are not for the emulator: the addresses mean nothing, and a NaN's bits depend on the order of the operands.
OTHERS = {
    "v_fma_f32": ([4], [4, 4, 4]),
    "v_mac_f32": ([4], [4, 4, 4]),
    "v_fma_f16": ([2], [2, 2, 2]),
    "s_load_dwordx8": (["s32"], ["s8", "s4"]),
    "buffer_load_dwordx4": ([16], ["s16", 4, "s4"]),
    "buffer_load_short_d16": ([2], ["s16", 4, "s4"]),
    "buffer_store_dwordx3": ([], ["s16", 4, "s4", 12]),
    "buffer_store_byte": ([], ["s16", 4, "s4", 1]),
    "buffer_atomic_cmpswap": ([4], ["s16", 4, "s4", 8]),
}


def start_program(machine, *arguments):
    """A builder on a program that has only its entry, and the parts that arrive in these registers."""
    program = Program([Block(0)])
    builder = Builder(machine, program, program.blocks[0])
    parts = [evolve(program.new_temp(each.file, each.size), fixed=each).whole for each in arguments]
    builder.emit(ENTRY, parts)
    return builder, parts


def random_program(machine, seed, steps=40, runnable=False):
    """It takes s0 to s4 and v0, and ends by keeping some of its values."""
    return _Generator(machine, Random(seed), ARITHMETIC if runnable else ARITHMETIC | OTHERS).program(steps)


class _Generator:
    def __init__(self, machine, random, shapes):
        self.machine, self.random = machine, random
        self.shapes = [(name, *shape) for name, shape in shapes.items() if name in machine.specs]
        self.code, arguments = start_program(machine, sgpr(0, 2), sgpr(2), sgpr(3), sgpr(4), vgpr(0))
        self.code.program.scratch_base, self.code.program.scratch_offset = arguments[0].temp, arguments[1].temp
        self.values = arguments[2:]
        self.masks = []

    def program(self, steps):
        self.body(steps, depth=0)
        self.code.emit(KEEP, [], self.random.sample(self.values, min(len(self.values), 6)))
        self.code.emit("s_endpgm")
        return self.code.program

    def body(self, steps, depth):
        plain = [self.instruction] * 10 + [self.vector] * 3 + [self.carry_through_scc, self.whole_wave]
        for _ in range(steps):
            if depth < 3 and self.random.random() < 0.08:
                self.random.choice([self.divergent_if, self.uniform_if, self.loop])(depth + 1)
            else:
                self.random.choice(plain)()

    def result(self, kind):
        if kind == MASK:
            return self.code.mask()
        return self.code.temp(S, int(kind[1:])) if isinstance(kind, str) else self.code.temp(V, kind)

    def operand(self, kind):
        if kind == MASK:
            if not self.masks:
                self.masks.append(self.code.mask())
                self.code.emit("v_cmp_lt_u32", self.masks, [self.value(V, 4), self.value(V, 4)])
            return self.random.choice(self.masks[-4:])
        return self.value(S, int(kind[1:])) if isinstance(kind, str) else self.value(V, kind)

    def value(self, file, size):
        """Part of an earlier value, or else a new one."""
        found = [each for each in self.values if each.file is file and each.size >= size]
        if not found:
            return self.vector(file, size)
        whole = self.random.choice(found[-self.random.choice((3, 30)) :])
        return whole.part(self.random.randrange(0, whole.size - size + 1, min(size, 4)), size)

    def source(self, file, size):
        """For a copy to `file`."""
        choice = self.random.random()
        if choice < 0.2:
            return Const(self.random.choice((0, 1, -1, self.random.getrandbits(64))) % (1 << 8 * size), size)
        return self.value(S if choice < 0.35 else file, size)

    def instruction(self):
        name, results, kinds = self.random.choice(self.shapes)
        operands = [Operand(self.operand(kind)) for kind in kinds]
        if kinds[0] == 4 and self.random.random() < 0.3:
            operands[0] = Operand(self.source(S, 4))
        elif kinds[:2] == [4, 4] and self.random.random() < 0.3:
            operands[1] = Operand(self.value(V, self.random.choice((1, 2))), Extend.ZERO)
        targets = [self.result(kind) for kind in results]
        emitted = self.code.emit(name, targets, operands)
        if name.startswith("buffer"):
            emitted.access = Access(Space.BUFFER, Scope.DEVICE if "atomic" in name else Scope.WAVE)
        if not fits(emitted, self.machine):
            self.code.block.instructions.pop()
            return
        for kind, target in zip(results, targets, strict=True):
            (self.masks if kind == MASK else self.values).append(target)

    def vector(self, file=None, size=None):
        file = file or self.random.choice((V, V, S))
        size = size or self.random.choice((2, 4, 4, 8, 16) if file is V else (4, 8, 16))
        step = self.random.choice([each for each in (1, 2, 4, 4, 4) if size % each == 0 and size <= 4 * each] or [4])
        sources = [self.source(file, step) for _ in range(0, size, step)]
        whole = self.code.temp(file, size)
        self.code.copy([whole.part(offset, step) for offset in range(0, size, step)], sources)
        self.values.append(whole)
        return whole

    def carry_through_scc(self):
        first, second, low, high = self.value(S, 4), self.value(S, 4), self.result("s4"), self.result("s4")
        self.code.emit("s_add_u32", [low], [first, second])
        self.vector(S)
        self.code.emit("s_addc_u32", [high], [first, low, SCC])
        self.values.append(high)

    def whole_wave(self):
        """Pads a value with zeros in the inactive lanes, and reads lane 5."""
        value, saved, lane = self.value(V, 4), self.code.mask(), self.result("s4")
        padded, inverted = (self.code.temp(V, whole_wave=True) for _ in range(2))
        self.code.emit(
            self.machine.mask_spec("s_or_saveexec"), [saved], [Const(2**self.machine.wave_size - 1, saved.size)]
        )
        self.code.emit("v_cndmask_b32", [padded], [Const(0, 4), value, saved])
        self.code.emit("v_not_b32", [inverted], [padded])
        self.code.emit(self.machine.mask_spec("s_mov"), [self.machine.exec], [saved])
        self.code.emit("v_readlane_b32", [lane], [inverted, Const(5, 4)])
        self.values += [lane]

    def next_block(self, like, **changes):
        blocks = self.code.program.blocks
        block = evolve(like, index=len(blocks), instructions=[], successors=[], lane_successors=[], **changes)
        blocks.append(block)
        self.code.block = block
        return block

    def phis(self, files):
        kinds = [
            (self.random.choice(files), self.random.choice((1, 2, 4, 4, 4, 8)))
            for _ in range(self.random.randint(1, 5))
        ]
        return [self.code.temp(file, max(size, 4) if file is S else size) for file, size in kinds]

    def feed(self, phis):
        self.code.copy(phis, [self.source(each.file, each.size) for each in phis])

    def receive(self, phis):
        results = [self.code.temp(each.file, each.size) for each in phis]
        self.code.copy(results, phis)
        self.values += results
        return results

    def side(self, phis, depth):
        """Returns its last block."""
        values, masks = list(self.values), list(self.masks)
        self.body(self.random.randint(0, 6), depth)
        self.feed(phis)
        self.values, self.masks = values, masks
        return self.code.block

    def uniform_if(self, depth):
        phis, head = self.phis((V, S)), self.code.block
        self.feed(phis)
        self.code.emit("s_bitcmp1_b32", [SCC], [self.value(S, 4), Const(1, 4)])
        branch = self.code.emit("s_cbranch_scc1", [], [SCC])
        first = self.next_block(head)
        last = self.side(phis, depth)
        merge = self.next_block(head)
        branch.fields["target"] = merge.index
        link((head, first), (head, merge), (last, merge))
        self.receive(phis)

    def divergent_if(self, depth):
        phis, head, saved = self.phis((V,)), self.code.block, self.code.mask()
        region = head.index if head.divergent_region is None else head.divergent_region
        self.code.emit(self.machine.mask_spec("s_and_saveexec"), [saved], [self.operand(MASK)])
        then_first = self.next_block(head, divergent_region=region)
        then_last = self.side(phis, depth)
        invert = self.next_block(then_first)
        self.code.emit(self.machine.mask_spec("s_andn2"), [self.machine.exec], [saved, self.machine.exec])
        else_first = self.next_block(then_first)
        else_last = self.side(phis, depth)
        merge = self.next_block(head)
        self.code.emit(self.machine.mask_spec("s_mov"), [self.machine.exec], [saved])
        link((head, then_first), (else_last, merge))
        then_last.successors, invert.successors = [invert.index], [else_first.index]
        then_last.lane_successors = [merge.index]
        head.lane_successors.append(else_first.index)
        self.receive(phis)

    def loop(self, depth):
        """Three turns. Its phis often trade places."""
        phis, head, counter = self.phis((V, S)), self.code.block, self.code.temp(S)
        phis += [self.code.temp(each.file, each.size) for each in phis[:2]]
        self.feed(phis)
        self.code.copy([counter], [Const(2, 4)])
        header = self.next_block(head, loop_depth=head.loop_depth + 1)
        current = self.receive(phis)
        self.body(self.random.randint(0, 6), depth)
        self.random.shuffle(current)
        sources = []
        for phi in phis:
            twin = next(each for each in current if (each.file, each.size) == (phi.file, phi.size))
            current.remove(twin)
            sources.append(twin if self.random.random() < 0.7 else self.source(phi.file, phi.size))
        self.code.emit("s_sub_u32", [counter], [counter, Const(1, 4)])
        self.code.copy(phis, sources)
        self.code.emit("s_cbranch_scc0", [], [SCC], target=header.index)
        latch = self.code.block
        link((head, header), (latch, header), (latch, self.next_block(head)))


def link(*edges):
    """For the wave and its lanes alike."""
    for source, target in edges:
        source.successors.append(target.index)
        source.lane_successors.append(target.index)
