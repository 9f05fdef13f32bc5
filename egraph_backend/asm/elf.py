"""A compiled shader as an ELF object, laid out as LLVM does for Mesa."""

import struct
from typing import NamedTuple

from ..machine.loading import load_machine
from .compiled_program import CompiledProgram

_HEADER = struct.Struct("<4sBBBBB7xHHIQQQIHHHHHH")
_SECTION = struct.Struct("<IIQQQQIIQQ")
_SYMBOL = struct.Struct("<IBBHQQ")
_OSABI_MESA3D, _RELOCATABLE, _EM_AMDGPU = 66, 1, 224
_PROGBITS, _SYMTAB, _STRTAB = 1, 2, 3
_ALLOCATED_CODE = 6
_GLOBAL_VALUE, _GLOBAL_OBJECT, _GLOBAL_FUNCTION = 0x10, 0x11, 0x12
_TEXT, _STRINGS, _ABSOLUTE = 1, 4, 0xFFF1  # section indices
# By hardware stage: the address of PGM_RSRC1, which RSRC2 follows, and that of TMPRING_SIZE.
_STAGE_REGISTERS = {"cs": (0xB848, 0xB860), "ps": (0xB028, 0x286E8), "vs": (0xB128, 0x286E8), "ngg": (0xB228, 0x286E8)}
_RSRC3 = 0xB8A0
_PS_INPUTS = {0x286CC: "spi_ps_input_ena", 0x286D0: "spi_ps_input_addr"}
_MOVED_BY = 0x2865C - 0x286CC
_FIGURES = ("vgprs", "sgprs", "lds_size", "scratch_size")


class _Section(NamedTuple):
    name: str
    type: int
    content: bytes
    alignment: int
    flags: int = 0
    link: int = 0
    info: int = 0
    entry_size: int = 0


def elf_object(program: CompiledProgram) -> bytes:
    """`.text` has the function `main`, and `.AMDGPU.config` pairs of a register's address and its value. The register,
    LDS and scratch sizes are also absolute symbols, such as `main.vgprs`."""
    machine = load_machine(program.target, program.wave_size)
    keys = ("code_size", "rsrc1", "rsrc2", "rsrc3", "scratch_bytes_per_wave", *_FIGURES)
    stats = {key: int(program.stats[key]) for key in keys}
    stage = str(program.stats.get("hardware_stage", "cs"))
    rsrc1, tmpring_size = _STAGE_REGISTERS[stage]
    registers = {rsrc1: stats["rsrc1"], rsrc1 + 4: stats["rsrc2"]}
    if stage == "ps":
        moved = _MOVED_BY if machine.has("moved_ps_inputs") else 0
        registers |= {address + moved: int(program.stats[key]) for address, key in _PS_INPUTS.items()}
    if stage == "cs" and machine.has("rsrc3"):
        registers[_RSRC3] = stats["rsrc3"]
    registers[tmpring_size] = stats["scratch_bytes_per_wave"] // machine.chip.scratch_granule << 12

    size = stats["code_size"]
    symbols = {"main": (_GLOBAL_FUNCTION, _TEXT, 0, size)}
    if len(program.code) > size:
        symbols["main.constant_data"] = _GLOBAL_OBJECT, _TEXT, size, len(program.code) - size
    symbols |= {f"main.{key}": (_GLOBAL_VALUE, _ABSOLUTE, stats[key], 0) for key in _FIGURES}
    strings = "".join(f"\0{name}" for name in (".text", ".AMDGPU.config", ".symtab", ".strtab", *symbols, "")).encode()
    table = bytes(_SYMBOL.size) + b"".join(
        _SYMBOL.pack(_place(name, strings), kind, 0, *rest) for name, (kind, *rest) in symbols.items()
    )
    sections = [
        _Section(".text", _PROGBITS, program.code, 256, _ALLOCATED_CODE),
        _Section(".AMDGPU.config", _PROGBITS, b"".join(struct.pack("<II", *each) for each in registers.items()), 4),
        _Section(".symtab", _SYMTAB, table, 8, link=_STRINGS, info=1, entry_size=_SYMBOL.size),
        _Section(".strtab", _STRTAB, strings, 1),
    ]
    return _file(sections, strings, machine.chip.elf_machine)


def _place(name: str, strings: bytes) -> int:
    return strings.index(f"\0{name}\0".encode()) + 1


def _file(sections: list[_Section], strings: bytes, processor: int) -> bytes:
    body, headers = bytearray(_HEADER.size), bytearray(_SECTION.size)
    for name, kind, content, alignment, flags, link, info, entry_size in sections:
        body += bytes(-len(body) % alignment)
        extent = len(body), len(content)
        headers += _SECTION.pack(_place(name, strings), kind, flags, 0, *extent, link, info, alignment, entry_size)
        body += content
    body += bytes(-len(body) % 8)
    identity = b"\x7fELF", 2, 1, 1, _OSABI_MESA3D, 0, _RELOCATABLE, _EM_AMDGPU, 1  # 64 bits, little-endian
    tables = _HEADER.size, 0, 0, _SECTION.size, len(sections) + 1, _STRINGS
    _HEADER.pack_into(body, 0, *identity, 0, 0, len(body), processor, *tables)
    return bytes(body + headers)
