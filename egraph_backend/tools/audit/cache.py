"""Keeps each finding as soon as it is made, so that an audit resumes, and a later one decides only what changed."""

import hashlib
import json
from contextlib import suppress
from functools import cache
from pathlib import Path

import cattrs
from attrs import evolve, frozen

from ...algebraic.source import MesaRule
from ...support.errors import InputError
from ...support.files import DATA, read_bytes, read_text, write_atomically
from ...support.user_cache import cache_folder
from .findings import OUT_OF_TIME, Finding

_SOURCES = ("algebraic/*.*", "lang/*.py", "nir/scalarize.py", "prove/*.py", "tools/audit/*.py")


@frozen
class FindingCache:
    """A file that is missing, damaged or unwritable only costs the work again."""

    folder: Path

    @staticmethod
    def of_user() -> "FindingCache":
        return FindingCache(cache_folder("audit"))

    def recall(self, rule: MesaRule, timeout: float) -> Finding | None:
        with suppress(InputError, ValueError, TypeError, cattrs.BaseValidationError):
            given, data = json.loads(read_text(self._path(rule)))
            finding = cattrs.structure(data, Finding)
            if finding.reason != OUT_OF_TIME or given >= timeout:
                return evolve(finding, at=rule.at, group=rule.group)
        return None

    def record(self, rule: MesaRule, timeout: float, finding: Finding) -> None:
        with suppress(InputError):
            write_atomically(self._path(rule), json.dumps([timeout, cattrs.unstructure(finding)]))

    def _path(self, rule: MesaRule) -> Path:
        return self.folder / hashlib.sha256(repr((_version(), str(rule), rule.is_mesa_25)).encode()).hexdigest()


@cache
def _version() -> str:
    """Any change to the code or to the meanings discards the old findings."""
    package = Path(__file__).parents[2]
    paths = [*(path for pattern in _SOURCES for path in package.glob(pattern)), *DATA.glob("verify/**/*.*")]
    return hashlib.sha256(b"".join(map(read_bytes, sorted(paths)))).hexdigest()
