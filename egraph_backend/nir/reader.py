"""From a NIR dump, or a log that holds one, to a checked shader. docs/inputs.md says what is accepted."""

import math
import re
from collections.abc import Mapping
from pathlib import Path

from attrs import frozen

from ..collector import collector_paused
from ..errors import InputError, Location, UnsupportedError
from ..files import read_text
from .abi import TARGETS, generation
from .abi_file import AbiFile, parse_abi_file
from .default_abi import default_abi
from .shader import Alu, Body, Constant, Shader, instructions, intrinsics
from .syntax import parse_body
from .validate import validate

MAX_INVOCATIONS = 1024
MAX_SHARED_SIZE = 65536
MAX_SCRATCH_SIZE = 128 * 1024  # bytes for each invocation

_FUNCTION = re.compile(r"impl\s+\S+\s*\{")
_FIRST_BLOCK = re.compile(r"(?:(?:con|div)\s+)?block\s+(?:b|block_)\d+:")
_PROPERTY = re.compile(r"([\w-]+):\s*(.*)")
_NUMBER = re.compile(r"0x[0-9a-fA-F]{1,16}|0|[1-9][0-9]{0,17}")
_COMPUTE = "MESA_SHADER_COMPUTE"


@frozen
class _Dump:
    """One function in a log, with the header above it."""

    file: str
    header: Mapping[str, tuple[str, int]]  # each property's text and line
    start: int  # the index of the body's first line
    braced: bool = True

    @property
    def stage(self) -> str:
        return self.header.get("shader", (_COMPUTE,))[0]

    def at(self, key: str) -> Location:
        return Location(self.file, self.header[key][1] if key in self.header else max(self.start, 1))

    def numbers(self, key: str, count: int) -> tuple[int, ...] | None:
        if key not in self.header:
            return None
        words = self.header[key][0].replace(",", " ").split()
        if len(words) != count or not all(map(_NUMBER.fullmatch, words)):
            raise InputError(f"expected {count} number{'s' * (count > 1)} after `{key}:`", self.at(key))
        return tuple(int(word, 0) for word in words)

    def number(self, key: str) -> int:
        return (self.numbers(key, 1) or (0,))[0]

    def flag(self, key: str) -> bool:
        text = self.header.get(key, ("false",))[0]
        if text not in ("true", "false"):
            raise InputError(f"expected true or false after `{key}:`", self.at(key))
        return text == "true"


def read_shader(path: Path, target: str | None = None, *, index: int | None = None) -> Shader:
    """The ABI comes from the file of the same name that ends in .json, if there is one."""
    text, abi_path = read_text(path), _abi_path(str(path))
    abi_json = read_text(abi_path) if abi_path != path and abi_path.exists() else None
    return parse_shader(text, str(path), target, abi_json, index=index)


@collector_paused()
def parse_shader(
    text: str, file: str, target: str | None = None, abi_json: str | None = None, *, index: int | None = None
) -> Shader:
    """`index` picks one of several compute shaders in a log, counting from 1."""
    if target is not None:
        generation(target)
    lines = text.removeprefix("\ufeff").replace("\xa0", " ").replace("\r\n", "\n").replace("\r", "\n").split("\n")
    dump = _choose(_find_dumps(lines, file), index, file)
    body = parse_body(lines, dump.start, file, braced=dump.braced)
    float_controls = dump.number("float_controls_execution_mode")
    if abi_json is not None:
        stated = parse_abi_file(abi_json, str(_abi_path(file)))
        _check_same_shader(dump, body, stated, target)
    elif target is None:
        cause = f"there is no {_abi_path(file).name} beside it to give the target; name one of {', '.join(TARGETS)}"
        raise InputError(f"{cause} with --target", Location(file))
    else:
        workgroup, wave = dump.numbers("workgroup_size", 3), dump.number("subgroup_size")
        stated = AbiFile(default_abi(body, file, target, workgroup, float_controls, wave), None, None)
    sizes = _workgroup_size(dump, stated), _shared_size(dump, body, stated), _limited(dump, "scratch", MAX_SCRATCH_SIZE)
    shader = Shader(Path(file).stem, file, body, stated.abi, *sizes, float_controls, dump.flag("internal"))
    validate(shader)
    return shader


def _abi_path(file: str) -> Path:
    return Path(file).parent / f"{Path(file).stem}.json"


def _find_dumps(lines: list[str], file: str) -> list[_Dump]:
    dumps: list[_Dump] = []
    header: dict[str, tuple[str, int]] = {}
    for number, line in enumerate(map(str.strip, lines), start=1):
        if "%" in line:
            continue
        if _FUNCTION.match(line):
            dumps.append(_Dump(file, header, number))
            header = {}
        elif not dumps and _FIRST_BLOCK.match(line):
            return [_Dump(file, header, number - 1, braced=False)]
        elif found := _PROPERTY.fullmatch(line):
            if found[1] == "shader":
                header = {}
            header[found[1]] = found[2], number
    if not dumps and "shader" in header:
        _require_compute(_Dump(file, header, 0))
        raise InputError("the text ends before the shader's `impl`; was it cut short?", Location(file, len(lines)))
    return dumps


def _choose(dumps: list[_Dump], index: int | None, file: str) -> _Dump:
    if not dumps:
        cause = "there is no NIR here: expected `impl main {`, as RADV prints it under RADV_DEBUG=shaders"
        raise InputError(cause, Location(file, 1))
    compute = [dump for dump in dumps if dump.stage == _COMPUTE]
    if not compute:
        _require_compute(dumps[0])
    if (index is None and len(compute) > 1) or (index is not None and not 1 <= index <= len(compute)):
        starts = ", ".join(str(dump.at("shader").line) for dump in compute[:8]) + ", ..." * (len(compute) > 8)
        cause = f"this has {len(compute)} compute shader{'s' * (len(compute) > 1)}, at line {starts}"
        raise InputError(f"{cause}; pick one with --index N, from 1 to {len(compute)}", compute[-1].at("shader"))
    return compute[(index or 1) - 1]


def _require_compute(dump: _Dump) -> None:
    if dump.stage != _COMPUTE:
        cause = f"the stage is {dump.stage[:40]}, and only compute shaders ({_COMPUTE}) are supported"
        raise UnsupportedError(cause, dump.at("shader"))


def _check_same_shader(dump: _Dump, body: Body, stated: AbiFile, target: str | None) -> None:
    abi, abi_name = stated.abi, _abi_path(dump.file).name
    if target not in (None, abi.target):
        cause = f"it is for {abi.target}, not {target}; NIR is lowered for one target, so capture it for {target}"
        raise InputError(cause, Location(str(_abi_path(dump.file))))
    pairs: dict[str, tuple[object, object]] = {
        "workgroup_size": (dump.numbers("workgroup_size", 3), stated.workgroup_size)
    }
    for key, theirs in (("shared_size", stated.shared_size), ("constants", len(abi.constant_data))):
        if key in dump.header or "shader" in dump.header:  # Mesa leaves out what is zero
            pairs[key] = dump.number(key), theirs
    for key, (ours, theirs_too) in pairs.items():
        if None not in (ours, theirs_too) and ours != theirs_too:
            cause = f"`{key}` is {ours} here but {theirs_too} in {abi_name}, which must be that of another shader"
            raise InputError(cause, dump.at(key))
    _check_pointers(dump, body, stated)


def _check_pointers(dump: _Dump, body: Body, stated: AbiFile) -> None:
    """A 32-bit pointer's upper half is a constant in the NIR, and depends on the target."""
    abi = stated.abi
    pointers = {base for base, each in enumerate(abi.arguments) if each.name.startswith("descriptor_set[")}
    lows = {
        each.result for each in intrinsics(body) if "scalar_arg" in each.name and each.indices.get("base") in pointers
    }
    constants = {each.result: each.values[0] for each in instructions(body) if isinstance(each, Constant)}
    for each in instructions(body):
        if isinstance(each, Alu) and each.opcode == "pack_64_2x32_split" and each.sources[0].value in lows:
            high = constants.get(each.sources[-1].value, abi.address32_hi)
            if high != abi.address32_hi:
                cause = f"pointers have the upper half {high:#x} here but {abi.address32_hi:#x} in the ABI file"
                raise InputError(f"{cause}, which must be that of another target", Location(dump.file, each.line))


def _workgroup_size(dump: _Dump, stated: AbiFile) -> tuple[int, int, int]:
    # The largest size is the safe guess: it keeps every barrier, and the registers fit.
    size = dump.numbers("workgroup_size", 3) or stated.workgroup_size or (MAX_INVOCATIONS, 1, 1)
    if len(size) != 3 or not 1 <= math.prod(size) <= MAX_INVOCATIONS:
        cause = f"a workgroup has three dimensions and 1 to {MAX_INVOCATIONS} invocations, not {size}"
        raise InputError(cause, dump.at("workgroup_size"))
    return size[0], size[1], size[2]


def _shared_size(dump: _Dump, body: Body, stated: AbiFile) -> int:
    size = _limited(dump, "shared_size", MAX_SHARED_SIZE) or min(stated.shared_size or 0, MAX_SHARED_SIZE)
    return size or MAX_SHARED_SIZE * any("shared" in each.name for each in intrinsics(body))


def _limited(dump: _Dump, key: str, limit: int) -> int:
    if dump.number(key) > limit:
        raise UnsupportedError(f"`{key}` may be at most {limit} bytes", dump.at(key))
    return dump.number(key)
