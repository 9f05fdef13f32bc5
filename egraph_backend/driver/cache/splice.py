"""Puts our code where a shader of RADV's pipeline cache has ACO's.

Only what depends on the code changes. RADV works out occupancy, the size of the scratch ring and its prefetches from
these fields when it loads the entry. It does not hash the entry again, so the keys stay, and pipelines find it.
"""

import io
import struct

from blake3 import blake3

from ...asm.compiled_program import CompiledProgram
from ...machine.chips import find_chip
from ...nir.abi import SYSTEM_SGPRS, WGP_MODE
from ...nir.stages import Stage
from ...support.errors import UnsupportedError
from .binary import CONFIG_WORDS, S_CODE_END, SIZES, Binary, known_layout, parse_binary, require
from .container import CacheReader, Entry, write_entry
from .layouts import KNOWN_RELEASES, Layout

_END_MARKERS = S_CODE_END * 5  # as ACO appends
_SEAL = b"egb\x01"  # its last byte is a version; a digest follows
_DIGEST_SIZE = 12
_VGPRS, _SGPRS = 0x3F, 0xF << 6  # of PGM_RSRC1
_SCRATCH_EN, _USER_SGPRS, _LDS_SIZE, _SHARED_VGPRS = 1, 31 << 1, 0x1FF << 15, 15 << 28  # of PGM_RSRC2
_CS_SHARED_VGPRS, _PREFETCH_SHIFT, _PREFETCH_LINE = 15, 4, 128  # of COMPUTE_PGM_RSRC3
_WGP_FLAG = 0x2C  # ac_shader_config.wgp_mode, where rsrc1 is not in its place


def splice_entry(entry: Entry, binary: Binary, program: CompiledProgram) -> Entry:
    layout, code = binary.layout, program.code + bytes(-len(program.code) % 4) + _END_MARKERS + _SEAL
    head = bytearray(binary.blob[: -len(binary.code) - len(binary.trailer)])
    size = len(code) + _DIGEST_SIZE
    _, padding, _, _, *others = SIZES.unpack_from(head, layout.total_size)
    SIZES.pack_into(head, layout.total_size, len(head) + size, padding, size, program.stats["code_size"], *others)
    config = _config(binary, program)
    for name, offset in CONFIG_WORDS.items():
        struct.pack_into("<I", head, offset, config[name])
    struct.pack_into("<3I", head, layout.rsrc1, config["rsrc1"], config["rsrc2"], config["rsrc3"])
    if binary.stage is Stage.COMPUTE and layout.rsrc1 > _WGP_FLAG:
        head[_WGP_FLAG] = bool(config["rsrc1"] & WGP_MODE)
    data = bytes(head) + code
    return entry._replace(data=data + _digest(entry.key + _hashed(data, layout))[:_DIGEST_SIZE])


def _config(binary: Binary, program: CompiledProgram) -> dict[str, int]:
    theirs, chip, is_compute = binary.config, find_chip(program.target), binary.stage is Stage.COMPUTE
    ours = {name: value for name, value in program.stats.items() if isinstance(value, int)}
    rsrc1, rsrc2, rsrc3 = ours["rsrc1"], theirs["rsrc2"] & ~_SCRATCH_EN | ours["rsrc2"] & _SCRATCH_EN, theirs["rsrc3"]
    # Mesa 26 keeps a workgroup with LDS on one CU; we compile for WGP mode.
    modes = ~(_VGPRS | _SGPRS | WGP_MODE * is_compute)
    entry = _USER_SGPRS | sum(SYSTEM_SGPRS.values()) * is_compute
    if (rsrc1 ^ theirs["rsrc1"]) & modes or (ours["rsrc2"] ^ theirs["rsrc2"]) & entry:
        raise UnsupportedError("RADV starts it in other modes, or with other registers, than our code expects")
    if is_compute and ours["rsrc2"] & _LDS_SIZE > rsrc2 & _LDS_SIZE:
        raise UnsupportedError("our code needs more LDS than RADV gives it")
    if binary.stage is Stage.VERTEX and ours["scratch_bytes_per_wave"] and not theirs["scratch_bytes_per_wave"]:
        # With late allocation that could hang the GPU (ac_compute_late_alloc), and Mesa 25.0 does not look again.
        raise UnsupportedError("our code needs scratch memory, and RADV has set the vertex stage up for none")
    if is_compute:
        lines = min(rsrc3 >> _PREFETCH_SHIFT & 255, ours["code_size"] // _PREFETCH_LINE + 1)
        kept = rsrc3 & ~(255 << _PREFETCH_SHIFT | _CS_SHARED_VGPRS)
        rsrc3 = kept | lines << _PREFETCH_SHIFT | ours["rsrc3"] & _CS_SHARED_VGPRS
    elif chip.has("shared_vgprs"):
        rsrc2 = rsrc2 & ~_SHARED_VGPRS | ours["rsrc2"] & _SHARED_VGPRS
    return {
        **theirs,
        "rsrc1": rsrc1,
        "rsrc2": rsrc2,
        "rsrc3": rsrc3,
        "num_sgprs": ((rsrc1 & _SGPRS) >> 6) * 8 + 8 if chip.sgpr_file else theirs["num_sgprs"],
        "num_vgprs": ((rsrc1 & _VGPRS) + 1) * (256 // program.wave_size),
        "num_shared_vgprs": ours["shared_vgprs"],
        **{name: ours[name] for name in ("spilled_sgprs", "spilled_vgprs", "scratch_bytes_per_wave")},
    }


def is_original(entry: Entry, layout: Layout) -> bool:
    """A shader's key is its hash (radv_shader_create)."""
    return _digest(_hashed(entry.data, layout)) == entry.key


def is_patched(entry: Entry, layout: Layout) -> bool:
    data, digest = entry.data[:-_DIGEST_SIZE], entry.data[-_DIGEST_SIZE:]
    return data.endswith(_SEAL) and _digest(entry.key + _hashed(data, layout)).startswith(digest)


def _hashed(data: bytes, layout: Layout) -> bytes:
    """RADV hashes zeros between the structures, but saves whatever its stack has there."""
    cleared = bytearray(data)
    for start in (layout.rsrc1 + 12, layout.total_size + 4):
        cleared[start : start + -start % 8] = bytes(-start % 8)
    return bytes(cleared)


def _digest(data: bytes) -> bytes:
    return blake3(data).digest()


def splice_cache(cache: bytes, aco_code: bytes, program: CompiledProgram) -> bytes:
    """For a small cache in which exactly one shader has `aco_code`, such as that of a capture's own pipeline."""
    reader, output, count = CacheReader(io.BytesIO(cache), "RADV's pipeline cache"), io.BytesIO(), 0
    output.write(reader.header)
    for entry in reader:
        binary = parse_binary(entry.data, layout) if (layout := known_layout(entry.data)) else None
        if binary and binary.code == aco_code:
            entry, count = splice_entry(entry, binary, program), count + 1
        write_entry(output, entry)
    require(count == 1, f"{count} shaders in its cache have ACO's code, and only {KNOWN_RELEASES} can be patched")
    return output.getvalue()
