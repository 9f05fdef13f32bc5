"""Reads what ACO prints about a shader (aco_print_ir.cpp, aco_print_asm.cpp), for the facts that the NIR omits."""

import re
import struct
from typing import NamedTuple

_FIRST_TRAP_REGISTER = 108
_MOST_REPEATS = 1 << 16
_START = re.compile(r"^.* = p_startpgm", re.MULTILINE)
_IMAGE = re.compile(r"%(\d+)\S* = image_((?:sample|gather4|get_lod|load)\w*) .*? (\dd\w*|cube)\b")
_LISTED = re.compile(r"\(then repeated (\d{1,9}) times\)|;((?: [0-9a-f]{8})+) *$", re.MULTILINE)
_INSTRUCTION = re.compile(r"^\t(\w+?)(?:_e32|_e64)? .*;((?: [0-9a-f]{8})+) *$", re.MULTILINE)
_CONSTANTS = re.compile(r"/\* constant data \*/\n((?:\[\d+\][ 0-9a-f]+\n)+)")


class ImageInstruction(NamedTuple):
    temporary: int  # the number of its result
    opcode: str  # without `image_`
    dimension: str


def entry_registers(aco_ir: str) -> list[tuple[str, int, int]]:
    """What p_startpgm defines: the file, the first register and the size of each. An argument in SGPRs that are not
    aligned comes as its single registers."""
    found = re.findall(r":([sv])\[(\d{1,3})(?:-(\d{1,3}))?\]", _start(aco_ir))
    shapes = ((file, int(low), int(high or low) - int(low) + 1) for file, low, high in found)
    return [each for each in shapes if each[1] < _FIRST_TRAP_REGISTER]


def read_entry_vgprs(aco_ir: str) -> list[bool]:
    """For each of p_startpgm's results in VGPRs, whether any instruction reads it."""
    return [aco_ir.count(name) > 1 for name in re.findall(r"(%\d+:)v\[", _start(aco_ir))]


def first_new_temporary(aco_ir: str) -> int:
    """The numbers below this stand for NIR's values, in order. Selection hands out the rest as it goes."""
    return min(map(int, re.findall(r"%(\d{1,9}):", _start(aco_ir))), default=0)


def _start(aco_ir: str) -> str:
    found = _START.search(aco_ir)
    return found[0] if found else ""


def hardware_stage(aco_ir: str) -> str:
    """As in `PIXEL_SHADER`."""
    found = re.search(r"^ACO shader stage: SW \(.*\), HW \((\w+)\)", aco_ir, re.MULTILINE)
    return found[1] if found else ""


def image_reads(aco_ir: str) -> list[ImageInstruction]:
    return [ImageInstruction(int(number), *rest) for number, *rest in _IMAGE.findall(aco_ir)]


def constant_data(aco_ir: str) -> bytes:
    """In whole words."""
    found = _CONSTANTS.search(aco_ir)
    return _packed(re.findall(r" ([0-9a-f]{8})", found[1])) if found else b""


def listed_code(listing: str) -> bytes:
    """The words beside a disassembly. There are none where Mesa has no disassembler for the chip."""
    code, last = bytearray(), b""
    for repeats, words in _LISTED.findall(listing):
        last = _packed(words.split()) if words else last
        code += last * min(int(repeats or 1), _MOST_REPEATS)
    return bytes(code)


def listed_instructions(listing: str) -> dict[str, bytes]:
    """One encoding of each mnemonic in a disassembly."""
    return {mnemonic: _packed(words.split()) for mnemonic, words in _INSTRUCTION.findall(listing)}


def _packed(words: list[str]) -> bytes:
    return struct.pack(f"<{len(words)}I", *(int(word, 16) for word in words))
