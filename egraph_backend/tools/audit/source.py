"""Gets the rules out of a file in the form of nir_opt_algebraic.py, by running it in a subprocess."""

import json
import subprocess
from pathlib import Path
from typing import Any

from attrs import frozen

from ...support.errors import InputError, Location
from ...support.files import read_bytes, read_text
from ...support.processes import python_command
from ...support.temporary import temporary_folder

_SECONDS = 120


@frozen(eq=False)
class MesaRule:
    at: Location
    group: str  # the pass, or the list, that has it
    parts: Any  # as JSON: the search pattern, the replacement and perhaps a condition in C

    def __str__(self) -> str:
        return _written(self.parts)


def read_mesa_rules(path: Path) -> list[MesaRule]:
    read_bytes(path)  # for the usual message if it cannot be read
    command, environment = python_command(f"{__package__}.collector")
    with temporary_folder() as folder:
        output, nowhere = Path(folder, "rules.json"), subprocess.DEVNULL
        try:
            arguments = [*command, str(path.resolve()), str(output)]
            environment |= {"PYTHONDONTWRITEBYTECODE": "1", "PYTHONHASHSEED": "0"}
            run = subprocess.run(
                arguments, cwd=folder, env=environment, stdin=nowhere, capture_output=True, timeout=_SECONDS
            )
        except subprocess.TimeoutExpired:
            raise InputError(f"running it took more than {_SECONDS} s", Location(str(path))) from None
        if not output.exists():
            raise InputError(f"running it ended with status {run.returncode}", Location(str(path)))
        answer = json.loads(read_text(output))
    if "error" in answer:
        raise InputError(f"running it failed: {answer['error']}", Location(str(path), answer["line"]))
    if not answer["rules"]:
        raise InputError("it makes no AlgebraicPass and no list named `optimizations` with a rule", Location(str(path)))
    return [MesaRule(Location(str(path), each["line"]), each["group"], each["rule"]) for each in answer["rules"]]


def _written(value: Any) -> str:
    if isinstance(value, list):
        return f"({', '.join(map(_written, value))})"
    return repr(" ".join(value.split()) if isinstance(value, str) else value)
