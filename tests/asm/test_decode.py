import json
import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from egraph_backend.asm.decode import decode, decode_at
from egraph_backend.asm.encode import bytes_and_text, encode
from egraph_backend.asm.layouts import layouts
from egraph_backend.machine.chips import MAIN_TARGETS
from egraph_backend.machine.fitting import fits
from egraph_backend.machine.instruction import Extend
from egraph_backend.machine.loading import load_machine
from egraph_backend.machine.locations import VCC, Const, File, Reg
from egraph_backend.support.errors import InputError
from tests.helpers.instructions import plainest
from tests.helpers.llvm import assemble_lines

MACHINES = [(name, 64) for name in MAIN_TARGETS] + [("gfx1100", 32)]
STRIDE = int(os.environ.get("CORPUS_STRIDE", "12"))  # 1 takes every shader
EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", "1000"))


def meaning(instruction):
    partner = instruction.partner and meaning(instruction.partner)
    return instruction.spec.name, instruction.results, instruction.operands, instruction.fields, partner


def unread_bits(instruction, machine):
    """Where ACO's choice may differ from LLVM's, in bits that the hardware does not look at."""
    form, layout = instruction.form, layouts(machine.chip.gfx)[instruction.form.format]
    unread = 0
    if (
        form.encoding in ("mubuf", "flat")
        and form.sources
        and not instruction.operands[form.encoding == "mubuf"].source
    ):
        unread |= 0xFF << 32  # an absent VGPR address
    for index, operand in enumerate(instruction.operands if form.encoding == "exp" else ()):
        unread |= 0 if operand.source else 0xFF << 32 + 8 * index
    if form.format == "vop3p" and len(form.sources) == 2:
        unread |= 1 << 14  # op_sel_hi of a third operand
    for index, slot in enumerate(form.sources[:2] if form.encoding == "sdwa" else ()):
        unread |= (slot.size == 2) << 49 + 8 * index  # WORD_0 or DWORD of a 16-bit operand
    if any(isinstance(each.source, Const) and each.source.size == 2 for each in instruction.operands):
        unread |= 0xFFFF << 8 * layout.size + 16  # the top of a 16-bit literal
    return unread


def has_no_text(instruction):
    """LLVM cannot write a literal of 32 bits in a mixed-precision instruction, nor a range that runs on into VCC."""
    slots = zip(instruction.operands, instruction.form.sources, strict=True)
    constants = {each[:2] for each, slot in slots if slot.kind == "mix" and isinstance(each.source, Const)}
    registers = [each.source for each in instruction.operands] + [each.target for each in instruction.results]
    sgprs = [each for each in registers if isinstance(each, Reg) and each.file is File.SGPR]
    reaches_vcc = any(each.start < 4 * VCC < each.start + each.size for each in sgprs)
    return reaches_vcc or len(constants) > 1 or any(extend is Extend.ANY for _, extend in constants)


@pytest.mark.parametrize("target", MAIN_TARGETS)
@pytest.mark.slow
def test_acos_code_decodes_encodes_and_assembles(target, shared, llvm_mc):
    found = {}
    paths = [*shared.glob(f"corpus/{target}/*.aco.bin"), *shared.glob(f"sets/[gi]*/corpus/{target}/*.aco.bin")]
    for path in sorted(paths)[::STRIDE]:
        described = json.loads(path.with_name(path.name.replace(".aco.bin", ".json")).read_text())
        machine, code = load_machine(target, described["wave_size"]), path.read_bytes()
        decoded = decode(code, machine)
        for (at, each), end in zip(decoded.items(), [*list(decoded)[1:], len(code)], strict=True):
            found.setdefault(machine, {})[code[at:end]] = each, at
    for machine, instructions in found.items():
        ours = [bytes_and_text(each, machine, at) for each, at in instructions.values()]
        llvms = assemble_lines([text for _, text in ours], machine)
        for (theirs, (each, at)), (code, text), llvm in zip(instructions.items(), ours, llvms, strict=True):
            assert llvm == code or (isinstance(llvm, str) and has_no_text(each)), text
            if len(code) == len(theirs):
                difference = int.from_bytes(code, "little") ^ int.from_bytes(theirs, "little")
                assert not difference & ~unread_bits(each, machine), text
            else:  # ACO misses some 16-bit inline constants
                assert len(code) < len(theirs)
                assert meaning(decode_at(bytes(at) + code, at, machine)[0]) == meaning(each), text


def test_a_constant_in_a_mix_with_dpp_is_read_but_never_chosen():
    code, machine = bytes.fromhex("070022cc fae48504 1e550cff"), load_machine("gfx1201")
    decoded = decode_at(code, 0, machine)[0]
    assert decoded.operands[1].source == Const(0x3F800000, 4) and encode(decoded, machine) == code
    assert not fits(decoded, machine)


def test_two_halves_of_one_literal_are_encoded_again():
    code, machine = bytes.fromhex("236020cc ff46fe0b 00c20048"), load_machine("gfx1030")
    assert encode(decode_at(code, 0, machine)[0], machine) == code


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("000080bf 0105", r"byte 0x4 .*the code ends here"),
        ("ff02007e", r"byte 0x0 \(7e0002ff\).*the code ends here"),
        ("000080bf 000000fc 00000000", r"byte 0x4 .*its format is not supported"),
        ("000f82f0 08008200", "bits of mimg that are not supported"),
        ("af0000c4 0b050d0c", "10 is no target of an export"),
        ("03031ed4", "a parameter that does not exist"),
        ("00007fd3 00000000", r"opcode 895 of vop3 is not supported"),
        ("00006dd8 01000000", r"bits of ds that are not supported"),
        ("010180be", r"operand 1 is not a register of 8 bytes"),
    ],
)
def test_bad_bytes_are_named_by_offset(code, message):
    with pytest.raises(InputError, match=message):
        decode(bytes.fromhex(code), load_machine("gfx900"))


@st.composite
def damaged_instructions(draw):
    machine = load_machine(*draw(st.sampled_from(MACHINES)))
    spec = machine.specs[draw(st.sampled_from(list(machine.specs)))]
    code = encode(plainest(spec, draw(st.sampled_from(spec.forms))), machine)
    word = int.from_bytes(code + draw(st.binary(min_size=4, max_size=4)), "little")
    for bit in draw(st.lists(st.integers(0, 8 * len(code) - 1), max_size=8)):
        word ^= 1 << bit
    return (machine.name, machine.wave_size), word.to_bytes(len(code) + 4, "little")


@settings(max_examples=EXAMPLES)
@given(damaged_instructions() | st.tuples(st.sampled_from(MACHINES), st.binary(min_size=12, max_size=12)))
def test_any_bytes_are_refused_or_can_be_encoded_again(case):
    machine = load_machine(*case[0])
    try:
        decoded, _ = decode_at(case[1], 0, machine)
    except InputError:
        return
    code, text = bytes_and_text(decoded, machine, 0)
    again, size = decode_at(code, 0, machine)
    assert (again.spec, size) == (decoded.spec, len(code)), text
