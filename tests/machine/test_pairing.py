from random import Random

import pytest

from egraph_backend.asm.decode import decode_at
from egraph_backend.asm.encode import encode, text_of
from egraph_backend.emulate.run import run_wave
from egraph_backend.machine.fitting import choose_encoding, shortest
from egraph_backend.machine.loading import load_machine
from egraph_backend.machine.locations import sgpr, vgpr
from egraph_backend.machine.vopd import pair
from tests.helpers.instructions import instruction
from tests.helpers.llvm import assemble_lines

MACHINE = load_machine("gfx1100", 32)


def chosen(text):
    return choose_encoding(instruction(text, MACHINE), MACHINE)


@pytest.mark.parametrize(
    ("first", "second", "paired"),
    [
        ("v0 = v_add_f32 v2 v3", "v1 = v_mul_f32 v4 v5", "v_dual_add_f32 v0, v2, v3 :: v_dual_mul_f32 v1, v4, v5"),
        # The destinations must be in different banks.
        ("v0 = v_add_f32 v2 v3", "v6 = v_mul_f32 v4 v5", None),
        # So must the sources, which may be exchanged for that.
        ("v0 = v_add_f32 v2 v3", "v1 = v_sub_f32 v6 v7", "v_dual_add_f32 v0, v2, v3 :: v_dual_subrev_f32 v1, v7, v6"),
        ("v0 = v_add_f32 v2 v6", "v1 = v_mul_f32 v10 v14", None),
        ("v0 = v_mov_b32 v2", "v1 = v_mov_b32 v6", "v_dual_mov_b32 v0, v2 :: v_dual_add_nc_u32 v1, 0, v6"),
        # Integer instructions can only be the second half.
        ("v0 = v_and_b32 1 v3", "v1 = v_mov_b32 s0", "v_dual_mov_b32 v1, s0 :: v_dual_and_b32 v0, 1, v3"),
        ("v0 = v_and_b32 1 v3", "v1 = v_add_u32 2 v4", None),
        # There is one literal.
        ("v0 = v_mov_b32 -33", "v1 = v_mov_b32 0", "v_dual_mov_b32 v0, 0xffffffdf :: v_dual_mov_b32 v1, 0"),
        ("v0 = v_mov_b32 1000", "v1 = v_mov_b32 1001", None),
        ("v0 = v_mov_b32 s0", "v1 = v_mov_b32 v0", None),
        ("v0 = v_add_f32 v2/neg v3", "v1 = v_mov_b32 0", None),
    ],
)
def test_pairs(first, second, paired):
    both = pair(chosen(first), chosen(second), MACHINE)
    assert (both and text_of(both, MACHINE)) == paired


def test_llvm_accepts_each_pair_and_it_does_what_the_two_did(llvm_mc):
    random, end = Random(0), encode(chosen("s_endpgm"), MACHINE)
    names = [name for name, spec in MACHINE.specs.items() if spec.dual]
    sources = [*(f"v{number}" for number in range(8)), "s0", "s1", "vcc_lo", "1", "1000", "1001"]

    def drawn():
        name, target = random.choice(names), f"v{random.randrange(8)}"
        fixed = {"acc": target, "condition": "vcc_lo", "k": "1000"}
        operands = [
            fixed.get(each.name) or random.choice(sources) for each in MACHINE.specs[name].definition.parameters
        ]
        return shortest(instruction(f"{target} = {name} {' '.join(operands)}", MACHINE), MACHINE)

    tried = [(first, second) for first, second in ((drawn(), drawn()) for _ in range(3000)) if first and second]
    pairs = [(first, second, both) for first, second in tried if (both := pair(first, second, MACHINE))]
    texts, codes = [text_of(both, MACHINE) for *_, both in pairs], [encode(both, MACHINE) for *_, both in pairs]
    assert len(pairs) > 200
    assert dict(zip(texts, assemble_lines(texts, MACHINE), strict=True)) == dict(zip(texts, codes, strict=True))
    assert [text_of(decode_at(code, 0, MACHINE)[0], MACHINE) for code in codes] == texts

    registers = {vgpr(number): [random.getrandbits(32) & 0xBBFFBBFF for _ in range(32)] for number in range(8)}
    registers |= {sgpr(0): 0x3B003A00, sgpr(1): 0x12345678, MACHINE.vcc: 0x0F0F0F0F}
    for (first, second, _), code, text in zip(pairs[:150], codes, texts, strict=False):
        one_by_one = run_wave(encode(first, MACHINE) + encode(second, MACHINE) + end, MACHINE, registers)
        at_once = run_wave(code + end, MACHINE, registers)
        assert all(one_by_one.values(vgpr(number)) == at_once.values(vgpr(number)) for number in range(8)), text
