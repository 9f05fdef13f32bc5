"""Random fragment shaders, with derivatives, discards and stores all over their control flow."""

from random import Random

import pytest

from egraph_backend.machine.chips import MAIN_TARGETS, find_chip
from tests.helpers.stage_builders import FragmentBuilder, checked_fragment

_DERIVATIVES = ("ddx", "ddy", "ddx_fine", "ddy_fine")


class RandomShader:
    """A derivative is taken only where quads are whole: under conditions that a quad shares, and before any lane has
    been terminated by itself."""

    def __init__(self, target, seed, variables=3):
        self.random = random = Random(seed)
        self.b = b = FragmentBuilder(target, wave_size=random.choice(find_chip(target).wave_sizes), scratch_size=8)
        self.noise = {1: b.random(), 4: b.random(4), 64: b.intrinsic("load_scalar_arg_amd", base=1)}
        self.offset = b.alu("ishl", b.pixel(), 2)
        self.variables = [b.variable(b.alu("imul", self.noise[1], 2 * each + 3)) for each in range(variables)]
        self.is_torn = False
        self.loops = []  # whether quads stay whole in each loop around
        self.body(3, whole=True)
        b.export(*(self.sum(self.variables[each::3]) for each in range(3)))

    def sum(self, values):
        return values[0] if len(values) == 1 else self.b.alu("iadd", values[0], self.sum(values[1:]))

    def body(self, depth, whole):
        kinds = [self.compute, self.derive, self.derive, self.write, self.discard]
        kinds += [self.branch, self.branch, self.loop] * bool(depth) + [self.jump] * 2 * bool(self.loops)
        for _ in range(self.random.randint(1, 3) + (depth == 3) * 2):
            self.random.choice(kinds)(depth, whole)

    def condition(self, shared_by, rare=False):
        b, bits = self.b, self.random.choice([1, 3] if rare else [1]) << self.random.randrange(24)
        noise = self.noise[shared_by] if shared_by > 1 else self.random.choice(self.variables)
        return b.alu("ieq", b.alu("iand", noise, bits), bits)

    def mix(self, value):
        b, variable = self.b, self.random.choice(self.variables)
        b.assign(variable, b.alu("iadd", b.alu("imul", variable, 5), value))

    def compute(self, *_):
        b, channel = self.b, self.random.randrange(4)
        match self.random.randrange(5):
            case 0:
                self.mix(b.alu("f2u32", b.interpolate(channel)))
            case 1:
                self.mix(b.flat(channel, self.random.randrange(3)))
            case 2:
                self.mix(b.alu("b2i32", b.intrinsic("is_helper_invocation", size=1)))
            case 3:
                b.assign(self.random.choice(self.variables), b.constant(77))
            case 4:
                b.effect("store_scratch", self.random.choice(self.variables), 4, wrmask="x", align_mul=4)
                self.mix(b.intrinsic("load_scratch", 4, align_mul=4))

    def derive(self, _, whole):
        if whole and not self.is_torn:
            b = self.b
            value = b.alu("u2f32", b.alu("iand", self.random.choice(self.variables), 0xFFF))
            self.mix(b.alu("f2i32", b.intrinsic(self.random.choice(_DERIVATIVES), value)))

    def write(self, *_):
        b, value = self.b, self.random.choice([*self.variables, self.b.constant(77)])
        if self.random.randrange(2):
            b.store(1, self.offset, value)
        else:
            b.intrinsic("ssbo_atomic", b.descriptor(1), self.offset, value, atomic_op="iadd")

    def discard(self, depth, whole):
        kind, shared_by = self.random.choice(["demote", "terminate"]), self.random.choice([1, 4])
        tears = shared_by == 1 or not whole
        if tears and any(self.loops):  # the next iteration may take a derivative
            kind = "demote"
        self.is_torn |= tears and kind == "terminate"
        if depth < 2 and not self.random.randrange(4):
            self.b.effect(kind)
        else:
            self.b.effect(f"{kind}_if", self.condition(shared_by, rare=True))

    def jump(self, _, whole):
        if whole or not self.loops[-1]:
            shared_by = self.random.choice([4, 64] if self.loops[-1] else [1, 64])
            with self.b.if_(self.condition(shared_by)):
                self.random.choice([self.compute, self.discard])(0, whole)
                self.random.choice([self.b.break_, self.b.continue_])()

    def branch(self, depth, whole):
        shared_by = self.random.choice([1, 4, 4, 64])
        with self.b.if_(self.condition(shared_by)):
            self.body(depth - 1, whole and shared_by > 1)
            if self.random.randrange(2):
                self.b.else_()
                self.body(depth - 1, whole and shared_by > 1)

    def loop(self, depth, whole):
        b, shared_by = self.b, self.random.choice([1, 4, 64])
        self.loops.append(whole and shared_by > 1 and bool(self.random.randrange(3)))
        left = b.variable(b.alu("iadd", b.alu("iand", self.noise[shared_by], 1), 1))
        with b.loop():
            with b.if_(b.alu("ieq", left, 0)):
                b.break_()
            b.assign(left, b.alu("isub", left, 1))
            self.body(depth - 1, self.loops[-1])
        self.loops.pop()


@pytest.mark.parametrize("seed", range(21))
def test_random_shaders_do_what_the_interpreter_does(seed):
    target = MAIN_TARGETS[seed % len(MAIN_TARGETS)]
    checked_fragment(RandomShader(target, seed).b.shader(), seed, level=2 * (seed % 3 > 0))
