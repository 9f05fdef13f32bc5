"""Each form of each instruction, with whatever operands it is said to take, against llvm-mc and the decoder."""

import os
from random import Random

import pytest

from egraph_backend.asm.decode import decode_at
from egraph_backend.asm.encode import bytes_and_text
from egraph_backend.machine.chips import MAIN_TARGETS
from egraph_backend.machine.instruction import Extend
from egraph_backend.machine.legality import encoded_size, narrowed
from egraph_backend.machine.loading import load_machine
from egraph_backend.machine.locations import Const, File
from egraph_backend.machine.specs import DstUnused
from tests.helpers.instructions import plainest, variations
from tests.helpers.llvm import assemble_lines

MACHINES = [(name, 64) for name in MAIN_TARGETS] + [("gfx1030", 32), ("gfx1100", 32), ("gfx1201", 32)]
TRIES = int(os.environ.get("FORM_TRIES", "3"))  # for each form; raise it for a deeper run


def samples(machine):
    random = Random(machine.name)
    for spec in machine.specs.values():
        for form in spec.forms if "image" not in spec.traits else ():  # test_images.py has their shapes
            start = plainest(spec, form)
            assert form.avoided or encoded_size(start, form, machine), (spec.name, form)
            yield start
            yield from variations(start, machine, random, TRIES)


def bytes_seen(operand, size):
    """What each byte that the instruction is given comes from; None where anything will do."""
    source, extend = operand.source, operand.extend
    if source is None:
        return []
    if isinstance(source, Const):
        parts = list(source.value.to_bytes(source.size, "little"))
        sign = 0xFF * (parts[-1] >> 7)
    else:
        parts = [(source.file, source.start + index) for index in range(source.size)]
        sign = ("sign", parts[-1])
    if operand.swap or extend is Extend.SPLAT:
        return parts[2:] + parts[:2] if operand.swap else (*parts, None)[:2] * 2
    above = {Extend.ZERO: 0, Extend.SIGN: sign, Extend.FLOAT: "f16"}.get(extend)
    return (parts + [above] * size)[:size]


def differences(given, decoded):
    if (decoded.spec, decoded.form.opcode) != (given.spec, given.form.opcode):
        yield "instruction"
    ignored = ("glc", "th") if "atomic" in given.spec.traits else ()
    if any(decoded.fields.get(name, 0) != value for name, value in given.fields.items() if name not in ignored):
        yield "fields"
    for ours, theirs, slot in zip(given.operands, decoded.operands, given.form.sources, strict=True):
        size = 2 if slot.kind == "f16" and isinstance(ours.source, Const) else slot.size  # one is all of a matrix
        pairs = zip(bytes_seen(ours, size), bytes_seen(theirs, slot.size) or [None] * 64, strict=False)
        if any(wanted not in (None, found) for wanted, found in pairs) or ours[3:] != theirs[3:]:
            yield "operand"
    for ours, theirs in zip(map(narrowed, given.results), decoded.results, strict=True):
        if ours.target is None or theirs.target is None:
            yield from ["result"] * (ours.target != theirs.target)
        elif ours.target[:2] != theirs.target[:2] or ours.target.size > theirs.target.size:
            yield "result"
        elif (
            ours.target.file is File.VGPR
            and ours.target.size < 4
            and ours.unused is not DstUnused.ANY
            and ours != theirs
        ):
            yield "rest"


@pytest.mark.parametrize(("target", "wave_size"), MACHINES)
def test_llvm_and_the_decoder_agree_with_the_encoder(target, wave_size, llvm_mc):
    machine = load_machine(target, wave_size)
    instructions = list(samples(machine))
    encoded = [bytes_and_text(each, machine, 0) for each in instructions]
    theirs = assemble_lines([text for _, text in encoded], machine)
    faults = []
    for given, (code, text), llvm in zip(instructions, encoded, theirs, strict=True):
        decoded, size = decode_at(code, 0, machine)
        problems = list(differences(given, decoded))
        # Before GFX11, LLVM cannot write DPP on a comparison. tests/emulate holds those against ACO's bytes.
        if llvm != code and not (given.form.base == "vopc" and "dpp" in given.form.encoding and machine.chip.gfx < 11):
            problems.append(f"LLVM: {llvm if isinstance(llvm, str) else llvm.hex()}, ours {code.hex()}")
        if size != len(code) or encoded_size(given, given.form, machine) not in (size, None):
            problems.append("size")
        faults += [f"{text}: {problem}" for problem in problems]
    assert faults == []
