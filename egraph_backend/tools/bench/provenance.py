"""What made a row: enough to tell whether a later run would make the same one."""

import hashlib
import json
import platform
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from attrs import asdict

from ...options import Options
from ...support.files import DATA, TextFile, read_bytes
from ...support.plugins import Plugin, name_of


def digest(*parts: bytes) -> str:
    """The letter keeps a spreadsheet from reading it as a number."""
    return "h" + hashlib.sha256(b"".join(hashlib.sha256(each).digest() for each in parts)).hexdigest()[:12]


@cache
def compiler_version() -> str:
    """The release, and a digest of the code and data: an experiment usually runs on an edited checkout."""
    package = Path(__file__).parents[2]
    files = sorted(package.rglob("*.py"))
    files += [path for name in ("rules", "target", "verify") for path in sorted((DATA / name).rglob("*.*"))]
    wanted = (".py", ".rules", ".defs", ".facts", ".toml", ".txt")
    return f"{version('egraph-backend')}+{digest(*(read_bytes(path) for path in files if path.suffix in wanted))}"


@cache
def library_versions() -> str:
    found = [f"python {platform.python_version()}"]
    for name in ("egglog", "highspy"):
        with suppress(PackageNotFoundError):
            found.append(f"{name} {version(name)}")
    return ", ".join(found)


def settings(options: Options) -> dict[str, str | int]:
    """`settings_hash` covers the text of each file, but not where the file was."""
    values = asdict(options, recurse=False) | {"extractor": options.chosen_extractor}
    values["cost_parameters"] = written_parameters(options.cost_parameters)
    del values["proof_timeout"], values["verify"]
    return {
        "level": options.level,
        "exact": int(options.exact),
        "cost": name_of(options.cost),
        "cost_parameters": written_parameters(options.cost_parameters),
        "budget": written_parameters(options.budget),
        "extractor": name_of(options.chosen_extractor),
        "rules": " ".join(file.name for file in options.rules),
        "without": " ".join(options.without),
        "machine": options.machine.name if options.machine else "",
        "max_vgprs": options.max_vgprs or "",
        "max_sgprs": options.max_sgprs or "",
        "ilp_timeout": f"{options.ilp_timeout:g}" if options.extractor == "ilp" else "",
        "settings_hash": digest(*(f"{name}={_content(value)}".encode() for name, value in values.items())),
    }


def written_parameters(parameters: Iterable[tuple[str, object]]) -> str:
    return " ".join(f"{name}={json.dumps(value, separators=(',', ':'), default=str)}" for name, value in parameters)


def _content(value: object) -> str:
    if isinstance(value, tuple):
        return repr([_content(each) for each in value])
    if isinstance(value, Plugin) and value.source:
        return f"{value.source.text}:{value.reference.rpartition(':')[2]}"
    if isinstance(value, int | float):
        return str(float(value))
    return value.text if isinstance(value, TextFile) else name_of(value)
