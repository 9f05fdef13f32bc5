"""Lays out a finished program, as bytes and as the text from which llvm-mc makes the same bytes."""

import struct
from collections.abc import Iterator

from attrs import evolve, field, frozen

from ..codegen.ir.program import Program
from ..machine.fitting import choose_encoding
from ..machine.instruction import Instruction, Operand, Result
from ..machine.locations import SCC, Const, Reg
from ..machine.machine import Machine
from ..machine.specs import CONSTANT_DATA, ENTRY, FENCE, KEEP, UNDEFINE
from .branches import Branch, Fragment, Item, Label, addresses, relax_branches
from .encode import bytes_and_text, encode

_WITHOUT_CODE = (ENTRY, UNDEFINE, KEEP, FENCE)
_WAIT_FOR_SALU = 0xFFFE
_WORDS_IN_A_LINE = 8


@frozen
class Assembled:
    code: bytes = field(repr=False)  # the instructions, then the constant data
    text: str = field(repr=False)
    code_size: int  # of the instructions
    # Each instruction with its byte offset and its text.
    listing: tuple[tuple[int, str, Instruction], ...] = field(repr=False, eq=False)


def assemble(program: Program, machine: Machine) -> Assembled:
    """The blocks stay in their order. An instruction without a form is given its shortest."""
    items = relax_branches(list(_items(program, machine)), machine)
    at = addresses(items)
    places = {each: address for each, address in zip(items, at, strict=False) if isinstance(each, Label)}
    used = {each.target for each in items if isinstance(each, Branch)}
    code, lines, listing = bytearray(), [], []
    for item, address in zip(items, at, strict=False):
        if isinstance(item, Label):
            lines += [f"{item.name}:"] if item in used else []
            continue
        if isinstance(item, Branch):
            resolved = evolve(item.instruction, fields={"target": places[item.target]})
            pieces = [(encode(resolved, machine, address), f"{resolved.spec.mnemonic} {item.target.name}")]
        else:
            pieces = [item.encoded] if item.encoded else _data_address(item.instruction, at[-1] - address, machine)
        for encoded, text in pieces:
            listing.append((len(code), text, item.instruction))
            code += encoded
            lines.append(f"\t{text}")
    data = program.constant_data + bytes(-len(program.constant_data) % 4)
    text = "".join(f"{line}\n" for line in (*lines, *_data_lines(data)))
    return Assembled(bytes(code) + data, text, len(code), tuple(listing))


def _items(program: Program, machine: Machine) -> Iterator[Item]:
    labels = {block.index: Label(f".LBB{block.index}") for block in program.blocks}
    for block in program.blocks:
        yield labels[block.index]
        for instruction in block.instructions:
            if instruction.spec is CONSTANT_DATA:
                yield Fragment(instruction, sum(len(code) for code, _ in _data_address(instruction, 4, machine)), None)
            elif instruction.spec not in _WITHOUT_CODE:
                if not instruction.form:
                    choose_encoding(instruction, machine)
                if "target" in instruction.fields:
                    yield Branch(instruction, labels[instruction.fields["target"]])
                else:
                    encoded = bytes_and_text(instruction, machine, 0)
                    yield Fragment(instruction, len(encoded[0]), encoded)


def _data_address(pseudo: Instruction, distance: int, machine: Machine) -> list[tuple[bytes, str]]:
    """RADV keeps a shader within one 4 GiB window, so nothing carries into the high word."""
    pair = pseudo.results[0].target
    assert isinstance(pair, Reg)
    low, getpc, add = pair.part(0, 4), machine.specs["s_getpc_b64"], machine.specs["s_add_u32"]
    operands = [Operand(low), Operand(Const(distance - 4, 4))]
    steps = [
        Instruction(getpc, [Result(pair)], [], form=getpc.forms[0]),
        Instruction(add, [Result(low), Result(SCC)], operands, {"literal": 1}, add.forms[0]),
    ]
    if machine.has("getpc_zero_extends"):
        high, extend = pair.part(4, 4), machine.specs["s_sext_i32_i16"]
        steps.insert(1, Instruction(extend, [Result(high)], [Operand(high)], form=extend.forms[0]))
    if machine.has("valu_read_sgpr"):  # the hazard pass cannot reach in here
        wait = machine.specs["s_waitcnt_depctr"]
        steps.insert(1, Instruction(wait, [], [], {"imm": _WAIT_FOR_SALU}, wait.forms[0]))
    return [bytes_and_text(each, machine, 0) for each in steps]


def _data_lines(data: bytes) -> Iterator[str]:
    words = [f"{word:#010x}" for (word,) in struct.iter_unpack("<I", data)]
    if words:
        yield ".Lconstant_data:"
    for first in range(0, len(words), _WORDS_IN_A_LINE):
        yield f"\t.long {', '.join(words[first : first + _WORDS_IN_A_LINE])}"


def assign_placeholder_opcodes(program: Program) -> None:
    """In place, so that a program with added instructions can be laid out and printed. Its bytes mean nothing."""
    for instruction in program.instructions():
        if instruction.form and instruction.form.opcode is None:
            instruction.form = evolve(instruction.form, opcode=0)
