"""GLSL to SPIR-V, through glslang."""

import codecs
import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from ..support.errors import InputError, Location, ToolError
from ..support.files import read_bytes, read_text
from ..support.temporary import temporary_folder
from .options import CaptureOptions

GLSLANG = "glslangValidator"
HOW_TO_INSTALL = "install glslang (Debian: apt install glslang-tools)"

_DEFINE = re.compile(r"[A-Za-z_]\w*(?:\([\w, ]*\))?(?:=.*)?")
_ERROR = re.compile(r"^ERROR: (?:(?P<file>.*?):(?P<line>\d+): )?(?:'' : )?(?P<cause>.*)", re.MULTILINE)
_INCLUDE = re.compile(rb'#[ \t]*include[ \t]*(?:"(?P<quoted>[^"\n]+)"|<(?P<bracketed>[^>\n]+)>)')
_DEEPEST_INCLUDE = 30  # each takes two of the 64 levels of #if that glslang allows, with its guard
# glslang has no limit of its own, and goes on after an #error. So the macro makes it skip every later include.
_TOO_DEEP = b"#define EGB_TOO_DEEP\n#line %d\n#error includes nest too deeply"
_UNLESS_TOO_DEEP = b"#ifndef EGB_TOO_DEEP\n#line 1\n%s\n#endif\n"
_THROUGH_VERSION = re.compile(rb"(?:\s|//.*|/\*(?s:.*?)\*/)*+#[ \t]*version.*\n")


class _Includes:
    """Resolves includes as glslc does. glslangValidator would find no <file>, and look for a "file" beside every
    outer file too. So it gets a copy of each, in one folder, under a name that the directive is changed to."""

    def __init__(self, folder: Path, search_path: Sequence[Path]) -> None:
        self._folder, self._search_path = folder, search_path
        self._copies: dict[tuple[str, int], str] = {}
        self.originals: dict[str, Path] = {}  # by the name of the copy

    def resolved(self, text: bytes, file: Path, depth: int = 0) -> bytes:
        """Only glslang knows which directives an #if skips, so it is left to report those that fail."""

        def directive(found: re.Match[bytes]) -> bytes:
            name = os.fsdecode(found["quoted"] or found["bracketed"])
            folders = [file.parent, *self._search_path] if found["quoted"] else self._search_path
            candidates = [Path(name)] if os.path.isabs(name) else [each / name for each in folders]
            if not (included := next(filter(os.path.isfile, candidates), None)):
                return found[0]
            if depth == _DEEPEST_INCLUDE:
                return _TOO_DEEP % (text.count(b"\n", 0, found.start()) + 1)
            return f'#include "{self._copy(included, depth + 1)}"'.encode()

        return _INCLUDE.sub(directive, text)

    def _copy(self, file: Path, depth: int) -> str:
        """There is one for each depth, which ends a cycle that has no guard."""
        key = os.path.join(os.path.realpath(file.parent), file.name), depth
        if key not in self._copies:
            name = self._copies[key] = f"included-{len(self._copies)}"
            self.originals[name] = file
            text = read_bytes(file).removeprefix(codecs.BOM_UTF8)
            (self._folder / name).write_bytes(_UNLESS_TOO_DEEP % self.resolved(text, file, depth))
        return self._copies[key]


def compile_glsl(path: Path, options: CaptureOptions, stage: str = "compute") -> bytes:
    """The source goes in by standard input: glslang takes no byte-order mark, and reads some names as flags."""
    source = _with_include_extension(read_text(path).encode())
    if malformed := [each for each in options.defines if not _DEFINE.fullmatch(each)]:
        raise InputError(f"a macro is given as NAME or NAME=VALUE, not as {malformed[0]!r}", Location(str(path)))
    if not shutil.which(GLSLANG):
        raise ToolError(f"GLSL needs {GLSLANG}; {HOW_TO_INSTALL}", Location(str(path)))
    with temporary_folder() as folder:
        output = folder / "shader.spv"
        command = [GLSLANG, "--stdin", "-I.", "-S", stage[:4], "--target-env", "vulkan1.3", "-o", str(output)]
        command += [f"-D{each}" for each in options.defines]
        includes = _Includes(folder, [Path(each) for each in options.include_folders])
        done = subprocess.run(command, input=includes.resolved(source, path), capture_output=True, cwd=folder)
        if done.returncode or not output.exists():
            raise _first_error((done.stdout + done.stderr).decode(errors="replace"), path, includes)
        return output.read_bytes()


def _with_include_extension(source: bytes) -> bytes:
    """As glslc enables it. Debian 12's glslangValidator has no flag for that."""
    if not (_INCLUDE.search(source) and (head := _THROUGH_VERSION.match(source))):
        return source
    enable = b"#extension GL_GOOGLE_include_directive : enable\n#line %d\n" % (head[0].count(b"\n") + 1)
    return head[0] + enable + source[head.end() :]


def _first_error(log: str, path: Path, includes: _Includes) -> InputError:
    found = _ERROR.search(log)
    if not found:
        return InputError(f"{GLSLANG} failed: {log.strip()[-300:]}", Location(str(path)))
    file = str(path) if found["file"] in (None, "0", "stdin") else found["file"]
    file = str(includes.originals.get(Path(file).name, file))
    return InputError(" ".join(found["cause"].split()), Location(file, int(found["line"]) if found["line"] else None))
