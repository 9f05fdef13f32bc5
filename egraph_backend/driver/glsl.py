"""GLSL to SPIR-V, through glslang."""

import re
import shutil
import subprocess
from pathlib import Path

from ..support.errors import InputError, Location, ToolError
from ..support.files import read_text
from ..support.temporary import temporary_folder
from .options import CaptureOptions

GLSLANG = "glslangValidator"
HOW_TO_INSTALL = "install glslang (Debian: apt install glslang-tools)"

_DEFINE = re.compile(r"[A-Za-z_]\w*(?:\([\w, ]*\))?(?:=.*)?")
_ERROR = re.compile(r"^ERROR: (?:(?P<file>.*?):(?P<line>\d+): )?(?:'' : )?(?P<cause>.*)", re.MULTILINE)


def compile_glsl(path: Path, options: CaptureOptions) -> bytes:
    """The source goes in by standard input: glslang takes no byte-order mark, and reads some names as flags."""
    source = read_text(path)
    if malformed := [each for each in options.defines if not _DEFINE.fullmatch(each)]:
        raise InputError(f"a macro is given as NAME or NAME=VALUE, not as {malformed[0]!r}", Location(str(path)))
    if not shutil.which(GLSLANG):
        raise ToolError(f"GLSL needs {GLSLANG}; {HOW_TO_INSTALL}", Location(str(path)))
    with temporary_folder() as folder:
        output = folder / "shader.spv"
        command = [GLSLANG, "--stdin", "-S", "comp", "--target-env", "vulkan1.3", "-o", str(output)]
        command += [f"-D{each}" for each in options.defines]
        command += [f"-I{Path(each).absolute()}" for each in (*reversed(options.include_folders), path.parent)]
        done = subprocess.run(command, input=source.encode(), capture_output=True, cwd=folder)
        if done.returncode or not output.exists():
            raise _first_error((done.stdout + done.stderr).decode(errors="replace"), path)
        return output.read_bytes()


def _first_error(log: str, path: Path) -> InputError:
    found = _ERROR.search(log)
    if not found:
        return InputError(f"{GLSLANG} failed: {log.strip()[-300:]}", Location(str(path)))
    file = str(path) if found["file"] in (None, "0", "stdin") else found["file"]
    return InputError(" ".join(found["cause"].split()), Location(file, int(found["line"]) if found["line"] else None))
