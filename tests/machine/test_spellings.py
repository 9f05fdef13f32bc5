"""Every spelling that `fits` offers for an ALU instruction is run in the emulator, and must give the same results."""

from random import Random

import pytest

from egraph_backend.asm.encode import encode, text_of
from egraph_backend.emulate.run import run_wave
from egraph_backend.machine.fitting import fits, shortest
from egraph_backend.machine.instruction import Instruction, Operand, Result
from egraph_backend.machine.loading import load_machine
from egraph_backend.machine.locations import SCC, Const, File, Reg, sgpr, vgpr
from egraph_backend.machine.specs import Unit
from tests.helpers.instructions import instruction, plainest

CONSTANTS = (0x1234, 0x8001, 0xFFFF8001, 0xFF00, 0x80000000, 0xFFFFFFC0)


def variants(plain):
    """With a constant in each place, with the result in an operand's register, and with it in a half.

    Each comes with the register that its constant replaces.
    """
    spec, (first, *others) = plain.spec, plain.results
    for index, (source, *_) in enumerate(plain.operands):
        for value in CONSTANTS if isinstance(source, Reg) and source.size in (2, 4) else ():
            constant = Const(value, 4).part(0, source.size)
            operands = [*plain.operands[:index], Operand(constant), *plain.operands[index + 1 :]]
            tied = [each for each, *_ in operands if isinstance(each, Reg) and each[::2] == first.target[::2]]
            for target in (first.target, *tied):
                yield Instruction(spec, [Result(target), *others], operands), {source: constant.value}
    if plain.operands[-1].source[::2] == first.target[::2]:
        yield Instruction(spec, [Result(plain.operands[-1].source), *others], plain.operands), {}
    for byte in (0, 2) if first.target.file is File.VGPR else ():
        yield Instruction(spec, [Result(vgpr(first.target.number).part(byte, 2)), *others], plain.operands), {}


def outcome(way, machine, registers, size):
    wave = run_wave(
        encode(way, machine) + encode(shortest(instruction("s_endpgm", machine), machine), machine), machine, registers
    )
    return [wave.values(result.target.part(0, min(size, result.target.size))) for result in way.results]


def other_names(spec):
    return {*spec.traits.get("also", ()), *spec.traits.get("accumulates", ())}


@pytest.mark.parametrize("target", ["gfx900", "gfx1100"])
def test_spellings_agree(target):
    machine, random, reached = load_machine(target), Random(0), set()
    lanes = {vgpr(number): [random.getrandbits(32) & 0xBBFFBBFF for _ in range(64)] for number in (16, 32, 48, 80)}
    specs = [each for each in machine.specs.values() if each.unit in (Unit.VALU, Unit.SALU) and other_names(each)]
    for spec in specs:
        plain = plainest(spec, spec.forms[0])
        for given, replaced in variants(plain):
            ways = {way.spec.name: way for way, _ in fits(given, machine)}
            scalar, size = random.choice(CONSTANTS) + random.choice((0, 0, -1, 1)), given.results[0].target.size
            registers = lanes | {sgpr(16): scalar, sgpr(32): scalar, machine.vcc: 0xF0F0, sgpr(48, 2): 0xF0F0, SCC: 1}
            expected = outcome(plain, machine, registers | replaced, size)
            assert None not in expected[0]
            for way in ways.values():
                assert outcome(way, machine, registers, size) == expected, text_of(way, machine)
            reached |= ways.keys()
    assert reached >= {name for spec in specs for name in other_names(spec) if name in machine.specs}
    assert reached >= {"s_brev_b32", "v_bfrev_b32", "v_not_b32"}
