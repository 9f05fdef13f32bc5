"""The fenced blocks of a Markdown page, and how those that are examples are run.

- `console`: bash runs each `$ command`, which must exit 0 unless it ends in `# exits N`. The lines under it must appear
  in its output, in order. Spacing is free, and `...` matches anything.
- `python`: is run. The blocks of a page share their variables.
- `LANGUAGE file=NAME`: is written to that file.
- `needs=radv` or `needs=llvm` names a tool without which a block is left out.
- Any other block, such as `sh` or `text`, is only shown.

As a program, it runs the examples of the pages that it is given, with the package that its Python has installed.
"""

import contextlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path
from typing import NamedTuple

_FENCE = re.compile(r"^( *)```(.*)\n((?:.*\n)*?)\1```$", re.MULTILINE)
_COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)


class Block(NamedTuple):
    line: int
    language: str
    marks: dict
    text: str


def blocks(page):
    found = []
    for fence in _FENCE.finditer(page):
        language, *marks = fence[2].split() or [""]
        line = page.count("\n", 0, fence.start()) + 1
        found.append(Block(line, language, dict(mark.split("=") for mark in marks), textwrap.dedent(fence[3])))
    return found


def run_block(block, page_name, variables):
    """In the current folder."""
    if "file" in block.marks:
        Path(block.marks["file"]).parent.mkdir(parents=True, exist_ok=True)
        Path(block.marks["file"]).write_text(block.text, encoding="utf-8")
    elif block.language == "python":
        exec(compile("\n" * block.line + block.text, page_name, "exec"), variables)
    elif block.language == "console":
        assert block.text.startswith("$ "), f"{page_name}:{block.line}: a console block starts with `$ `"
        for command, shown in _COMMAND.findall(block.text):
            _run_command(command, shown, f"{page_name}:{block.line}")


def first_missing(shown, output):
    """The first of the lines shown that the output lacks, after those before it."""
    lines = ("".join(line.split()) for line in output.splitlines())
    for line in shown.splitlines():
        pieces = "".join(line.split()).split("...")
        if any(pieces) and not any(map(re.compile(".*".join(map(re.escape, pieces))).fullmatch, lines)):
            return line
    return None


def _run_command(command, shown, place):
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    done = subprocess.run(["bash", "-c", command], env=environment, encoding="utf-8", timeout=600, **pipes)
    stated = re.search(r"# exits (\d+)", command)
    report = f"{place}: $ {command}\n{done.stdout}"
    assert done.returncode == (int(stated[1]) if stated else 0), f"{report}\nexited with {done.returncode}"
    missing = first_missing(shown, done.stdout)
    assert missing is None, f"{report}\nlacks the line: {missing}"


def _run_page(page):
    """Beside copies of the checkout's files, which are then not the installed ones."""
    text, variables = page.read_text(encoding="utf-8"), {}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for name in ("examples", "rules", "target", "verify"):
            shutil.copytree(Path(__file__).parents[2] / name, name)
        for block in blocks(text):
            run_block(block, str(page), variables)


if __name__ == "__main__":
    for name in sys.argv[1:]:
        _run_page(Path(name).resolve())
