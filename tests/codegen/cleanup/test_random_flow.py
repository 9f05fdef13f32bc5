"""Random control flow, written as plainly as selection writes it, computes the same after the clean-up."""

from itertools import count
from random import Random

import pytest

from egraph_backend.asm.assemble import assemble
from egraph_backend.check.static.hazards import check_hazards
from egraph_backend.check.static.waits import check_waits
from egraph_backend.codegen.cleanup.passes import clean_up
from egraph_backend.codegen.finish.passes import finish
from egraph_backend.emulate.run import run_wave
from egraph_backend.machine.loading import load_machine
from egraph_backend.machine.locations import sgpr, vgpr
from tests.helpers.listings import program_of


class Writer:
    """Values are in v1 to v4 and s0 to s3, a lane mask in s4. Each level of nesting has its own SGPRs from s8."""

    def __init__(self, random, wave_size):
        self.random, self.labels = random, count()
        self.bits = f"b{wave_size}"
        self.mask = lambda n: f"s[{n}:{n + 1}]" if wave_size == 64 else f"s{n}"
        self.exec = self.mask(126)

    def body(self, depth, leave=None):
        kinds = [self.plain] * 4 + [self.divergent_if, self.divergent_if, self.uniform_if, self.loop] * (depth < 3)
        pieces = [self.random.choice(kinds)(depth) for _ in range(self.random.randint(0, 3) if depth else 6)]
        if leave:
            pieces.insert(self.random.randint(0, len(pieces)), leave)
        return "\n".join(pieces)

    def plain(self, _depth):
        v, w = (f"v{self.random.randint(1, 4)}" for _ in range(2))
        s, t = (f"s{self.random.randint(0, 3)}" for _ in range(2))
        merged, spare = self.mask(4), self.mask(30)
        return self.random.choice(
            [
                f"{v} = v_xor_b32 {s} {w}",
                f"{v} = v_alignbit_b32 {v} {w} 7",
                f"{v} = v_cndmask_b32 {v} {w} {merged}",
                f"{v} = ds_read_b32 v0",
                f"ds_write_b32 v0 {v}",
                f"{s} = s_add_u32 {s} {t}",
                f"{s} = s_mov_b32 {t}",
                f"{s} = v_readlane_b32 {v} 3",
                f"{spare} = v_cmp_lt_u32 {v} {w}\n{merged} = s_or_{self.bits} {merged} {spare}",
                f"{merged} = s_andn2_{self.bits} {merged} {self.exec}",
            ]
        )

    def compare(self):
        mask = self.mask(self.random.choice((6, 106)))
        if self.random.random() < 0.15:
            constant = f"{self.random.choice((0, 1, 6, -1))}@{self.bits[1:]}"
            return f"{mask} = s_mov_{self.bits} {constant}\n", mask
        first = self.random.choice(("v1", "v2", "s0", "-1"))
        return f"{mask} = v_cmp_lt_u32 {first} v{self.random.randint(1, 4)}\n", mask

    def divergent_if(self, depth):
        (compare, mask), saved, label = self.compare(), self.mask(8 + 4 * depth), next(self.labels)
        save = self.random.choice(
            [
                f"{saved} = s_and_saveexec_{self.bits} {mask}",
                f"{saved} = s_mov_{self.bits} {self.exec}\n{self.exec} = s_mov_{self.bits} {mask}",
                f"""{saved} = s_mov_{self.bits} {self.exec}
                {mask} = s_andn2_{self.bits} {self.exec} {mask}
                {self.plain(depth)}
                {self.exec} = s_mov_{self.bits} {mask}""",
                f"{saved} = s_mov_{self.bits} {self.exec}\n{self.exec} = s_and_{self.bits} {self.exec} {mask}",
            ]
        )
        switch = f"{self.exec} = s_andn2_{self.bits} {saved} {self.exec}\ns_cbranch_execz -> merge{label}"
        otherwise = self.random.choice(["", f"{switch}\n{self.body(depth + 1)}"])
        return f"""{compare}{save}
            s_cbranch_execz -> else{label}
            {self.body(depth + 1)}
            else{label}:
            {otherwise}
            merge{label}:
            {self.exec} = s_mov_{self.bits} {saved}"""

    def uniform_test(self):
        compare, mask = self.compare()
        test = self.random.choice(["s_cmp_lg_u32 s6 0", "s_cmp_eq_u32 0 s6"])
        return self.random.choice(
            [
                "s_cmp_lt_u32 s0 s1",
                f"s6 = s_and_b32 s2 1\n{test}",
                f"s_bitcmp1_b32 s3 2\ns6 = s_cselect_b32 {self.random.choice(['0 1', '-1 0'])}\n{test}",
                f"{compare}{mask} = s_and_{self.bits} {mask} {self.exec}",
            ]
        )

    def uniform_if(self, depth):
        label = next(self.labels)
        return f"""{self.uniform_test()}
            s_cbranch_scc{self.random.randint(0, 1)} -> else{label}
            {self.body(depth + 1)}
            s_branch -> merge{label}
            else{label}:
            {self.body(depth + 1)}
            merge{label}:"""

    def loop(self, depth):
        (compare, mask), label = self.compare(), next(self.labels)
        saved, turns = self.mask(8 + 4 * depth), f"s{10 + 4 * depth}"
        counted = f"""{turns} = s_sub_u32 {turns} 1
            s_cbranch_scc0 -> stay{label}
            {self.body(depth + 1)}
            s_branch -> exit{label}
            stay{label}:"""
        narrow = f"{self.exec} = {self.random.choice(['s_and', 's_andn2'])}_{self.bits} {self.exec} {mask}"
        divergent = self.random.choice(["", f"{compare}{narrow}\ns_cbranch_execz -> exit{label}"])
        return f"""{saved} = s_mov_{self.bits} {self.exec}
            {turns} = s_mov_b32 2
            top{label}:
            {self.body(depth + 1, counted)}
            {self.body(3, divergent)}
            s_branch -> top{label}
            exit{label}:
            {self.exec} = s_mov_{self.bits} {saved}"""


def outcome(program, machine, inputs):
    finish(program, machine)
    code = assemble(program, machine).code
    assert check_waits(code, machine) + check_hazards(code, machine) == []
    wave = run_wave(code, machine, inputs)
    return [wave.values(vgpr(number)) for number in range(1, 6)]


@pytest.mark.parametrize(
    ("target", "wave_size"), [("gfx704", 64), ("gfx900", 64), ("gfx1030", 64), ("gfx1100", 64), ("gfx1100", 32)]
)
def test_results_are_the_same(target, wave_size, seeds=range(10)):
    machine = load_machine(target, wave_size)
    for seed in seeds:
        random = Random(seed)
        text = f"m0 = s_mov_b32 -1\nds_write_b32 v0 v1\n{Writer(random, wave_size).body(0)}\nv5 = ds_read_b32 v0"
        text += "\nv1 = v_xor_b32 s1 v1\nv5 = v_not_b32 v5"
        inputs = {sgpr(number): random.getrandbits(32) for number in range(6)}
        inputs |= {vgpr(number): [random.getrandbits(32) for _ in range(wave_size)] for number in range(1, 5)}
        inputs |= {vgpr(0): range(0, 4 * wave_size, 4), machine.exec: random.choice((1, 7, 2**wave_size - 1))}
        cleaned = program_of(text, machine)
        clean_up(cleaned, machine)
        assert outcome(cleaned, machine, inputs) == outcome(program_of(text, machine), machine, inputs), seed
