"""Gets the rules out of a file in the form of nir_opt_algebraic.py, by running it in a subprocess."""

import json
import os
import re
import subprocess
from typing import Any

from attrs import frozen

from ..support.errors import InputError, Location
from ..support.files import TextFile, read_text
from ..support.processes import python_command
from ..support.temporary import temporary_folder

_SECONDS = 120
_ONLY_IN_MESA_25 = re.compile(r"\b(is_negative_zero|ignore_exact)\b")
_ONLY_IN_MESA_26 = re.compile(r"\b(TestStatus|fcanonicalize|preserve_sz|preserve_nan_inf)\b|[(,]contract[,)]")


@frozen(eq=False)
class MesaRule:
    at: Location
    group: str  # the pass, or the list, that has it
    parts: Any  # as JSON: the search pattern, the replacement and perhaps a condition in C
    is_mesa_25: bool = False  # `0.0` matches both zeros, and `is_zero_to_one` no NaN

    def __str__(self) -> str:
        return written(self.parts)


def read_mesa_rules(file: TextFile, *, assume_mesa_25: bool = False) -> list[MesaRule]:
    """The assumption is for a file that does not show which Mesa it is for."""
    command, environment = python_command(f"{__package__}.collector")
    environment |= {"PYTHONDONTWRITEBYTECODE": "1", "PYTHONHASHSEED": "0"}
    with temporary_folder() as folder:
        output, text = folder / "rules.json", file.text.replace("\xa0", " ").encode()
        arguments = [*command, os.path.abspath(file.name), str(output)]
        try:
            run = subprocess.run(
                arguments, cwd=folder, env=environment, input=text, capture_output=True, timeout=_SECONDS
            )
        except subprocess.TimeoutExpired:
            raise InputError(f"running it took more than {_SECONDS} s", Location(file.name)) from None
        if not output.exists():
            raise InputError(f"running it ended with status {run.returncode}", Location(file.name))
        answer = json.loads(read_text(output))
    if "error" in answer:
        raise InputError(f"running it failed: {answer['error']}", Location(file.name, answer["line"]))
    if not answer["rules"]:
        raise InputError("it has no rule, such as `(('iadd', a, 0), a),`", Location(file.name))
    is_25 = not _ONLY_IN_MESA_26.search(file.text) and (assume_mesa_25 or bool(_ONLY_IN_MESA_25.search(file.text)))
    return [
        MesaRule(Location(file.name, each["line"]), each["group"], _without_test_status(each["rule"]), is_25)
        for each in answer["rules"]
    ]


def _without_test_status(parts: Any) -> Any:
    return parts[:3] if isinstance(parts, list) else parts


def written(value: Any) -> str:
    if isinstance(value, list):
        return f"({', '.join(map(written, value))})"
    return repr(" ".join(value.split()) if isinstance(value, str) else value)
