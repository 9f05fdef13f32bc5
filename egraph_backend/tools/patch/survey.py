"""Reads a pipeline cache and a log through once, and pairs the shaders of the one with those of the other."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from blake3 import blake3

from ...driver.cache.binary import S_CODE_END, Binary, known_layout, parse_binary
from ...driver.cache.container import CacheReader, pipeline_shaders
from ...driver.cache.layouts import KNOWN_RELEASES, Layout
from ...driver.cache.splice import is_original, is_patched
from ...machine.chips import Chip, find_chip, target_table
from ...nir.aco_ir import constant_data, listed_code
from ...nir.log import LogPart, log_parts, read_part, split_texts
from ...nir.stages import Stage
from ...support.errors import InputError, Location, ToolError
from ...support.tables import counted

_PREFIXES = {Stage.COMPUTE: "cs", Stage.VERTEX: "vs", Stage.FRAGMENT: "fs", None: "other"}
_NAMES = re.compile(r"^(?:source_blake3:|name:|label:|prev_stage:|next_stage:|decl_var ).*\n", re.MULTILINE)
_OF_MESA_26 = re.compile(r"^max_subgroup_size:", re.MULTILINE)
_LEAST_SHARE = 0.1  # that must match. Trivial shaders have the same code on several chips.


class Cached(NamedTuple):
    offset: int  # of its entry
    name: str
    stage: Stage | None
    code: bytes  # a digest, with the stage and the constant data
    settings: bytes  # a digest
    is_patched: bool


class Logged(NamedTuple):
    number: int
    part: LogPart
    nir: bytes  # a digest


class Pairing(NamedTuple):
    cached: Cached
    logged: Logged | None
    obstacle: str  # why it must keep its code, if so


def chip_of(reader: CacheReader, target: str | None) -> Chip:
    identifier = f"{reader.device_id:04x}"
    known = next((find_chip(name) for name, ids in target_table("pci_ids").items() if identifier in ids.split()), None)
    if not target:
        if not known:
            cause = f"the cache is for the PCI device 1002:{identifier}, which is unknown; name its chip with --target"
            raise InputError(cause, reader.at)
        return known
    chip = find_chip(target)
    if known and known.family not in (chip.family, chip.family.removesuffix("2")):  # Raven2 has a Raven's ID
        raise InputError(f"the cache is for {known.name} (PCI device 1002:{identifier}), not {chip.name}", reader.at)
    return chip


def survey_cache(reader: CacheReader) -> tuple[list[Cached], Layout]:
    """Refuses the whole cache if anything that can be checked is wrong."""
    shaders, layout, keys = [], None, set[bytes]()
    for entry in reader:
        if not (own := known_layout(entry.data)):
            continue
        is_ours, layout = is_patched(entry, own), layout or own
        if own is not layout or not (is_ours or is_original(entry, own)):
            raise _damaged(f"the shader at byte {entry.offset} does not have the hash that is its key", reader)
        try:
            binary = parse_binary(entry.data, own)
        except ToolError as error:
            raise InputError(error.cause, reader.at) from None
        name = f"{_PREFIXES[binary.stage]}-{entry.key[:4].hex()}"
        shaders.append(Cached(entry.offset, name, binary.stage, code_digest(binary), _settings(binary), is_ours))
        keys.add(entry.key)
    if not reader.count:
        raise InputError("the cache is empty; save it from a run without RADV_DEBUG=shaders", reader.at)
    if not layout:
        cause = f"it has no shader in a layout that is known: that of 64-bit RADV, with ACO, in {KNOWN_RELEASES}"
        raise InputError(f"the cache is from another driver or another Mesa, or damaged; {cause}", reader.at)
    _check_pipelines(reader, keys)
    return shaders, layout


def _check_pipelines(reader: CacheReader, shaders: set[bytes]) -> None:
    """A pipeline has no hash of its own. It may name a shader of a library in another cache, but a key that is partly
    right is no such one."""
    ends = {end for key in shaders for end in (key[:8], key[-8:])}
    others, absent = {}, set[bytes]()
    for entry in (each for each in reader if not known_layout(each.data)):
        named, others[entry.key] = pipeline_shaders(entry), entry.offset
        absent.update(missing := set(named) - shaders)
        doubtful = missing if named else {entry.data[start : start + 32] for start in (8, 40)}
        if any(key[:8] in ends or key[-8:] in ends for key in doubtful):
            raise _damaged(f"the pipeline at byte {entry.offset} does not name its shaders", reader)
    if unreadable := absent & others.keys():
        raise _damaged(f"the shader at byte {min(others[key] for key in unreadable)} is unreadable", reader)


def _damaged(cause: str, reader: CacheReader) -> InputError:
    return InputError(f"the cache is damaged: {cause}", reader.at)


def code_digest(binary: Binary) -> bytes:
    return _digest(binary.stage, binary.code, binary.trailer.removeprefix(S_CODE_END * 5))


def _settings(binary: Binary) -> bytes:
    """Where a vertex shader's parameters go is the fragment stage's business."""
    info = {name: value for name, value in binary.info.items() if name != "param_offsets"}
    return _digest(binary.config, binary.inline_push_mask, binary.set_sgprs, binary.user_sgprs, info)


def _digest(*parts: object) -> bytes:
    return blake3(repr(parts).encode()).digest(16)


def nir_digest(nir: str) -> bytes:
    """Names do not count, nor the neighbouring stages, nor how values are numbered."""
    numbers: dict[str, str] = {}
    text = re.sub(r"%\d+", lambda found: numbers.setdefault(found[0], f"%{len(numbers)}"), _NAMES.sub("", nir))
    return _digest(" ".join(text.split()))


def _survey_log(log: Path, layout: Layout) -> Iterator[tuple[bytes, Logged]]:
    """The shaders that come with the words of their code."""
    if not (parts := log_parts(log)):
        raise InputError(
            "there is no shader here; save standard error of a run with RADV_DEBUG=shaders", Location(str(log))
        )
    for number, part in enumerate(parts, start=1):
        texts = split_texts(read_part(log, part))
        if texts.aco_ir and bool(_OF_MESA_26.search(texts.nir)) != (layout.first >= (26, 0)):
            cause = "the log is from another Mesa than the cache, which is from {}.{}".format(*layout.first)
            raise InputError(cause, Location(str(log), part.line))
        if code := listed_code(texts.listing):
            yield _digest(part.stage, code, constant_data(texts.aco_ir)), Logged(number, part, nir_digest(texts.nir))


def pair_shaders(shaders: list[Cached], log: Path, layout: Layout) -> list[Pairing]:
    """By ACO's code and constant data. In the order of the cache."""
    logged: dict[bytes, dict[bytes, Logged]] = defaultdict(dict)  # by code, then by NIR
    for code, each in _survey_log(log, layout):
        logged[code].setdefault(each.nir, each)
    settings: dict[bytes, set[bytes]] = defaultdict(set)
    for cached in shaders:
        settings[cached.code].add(cached.settings)
    at, matches = Location(str(log)), len(settings.keys() & logged.keys()) + sum(each.is_patched for each in shaders)
    if not logged:
        cause = "the log does not have the words of ACO's code. Mesa prints them only if its LLVM knows the chip"
        raise InputError(f"{cause} (on GFX7, if clrxdisasm is installed)", at)
    if matches < _LEAST_SHARE * min(len(settings), len(logged)):
        cause = f"the cache has {matches or 'none'} of its {counted(len(logged), 'shader')}"
        raise InputError(f"the log is from another chip, build of Mesa or application: {cause}", at)
    return [_pairing(each, list(logged.get(each.code, {}).values()), len(settings[each.code])) for each in shaders]


def _pairing(cached: Cached, candidates: list[Logged], settings: int) -> Pairing:
    if cached.is_patched:
        obstacle = "it already has our code"
    elif not cached.stage:
        obstacle = "refused: only compute, vertex and fragment shaders are supported"
    elif not candidates:
        obstacle = "not in the log"
    elif len(candidates) > 1:
        obstacle = f"in doubt: shader {candidates[1].number} has the same code, but other NIR"
    else:
        obstacle = "in doubt: the cache has the same code with other settings too" if settings > 1 else ""
    return Pairing(cached, candidates[0] if candidates else None, obstacle)
