"""Remembers decisions, so that a run goes on where another stopped, and a bisection compiles nothing twice.

A file that is missing, damaged or unwritable only costs the work again.
"""

import json
import os
import shutil
from contextlib import suppress
from pathlib import Path

from attrs import frozen
from blake3 import blake3

from ...support.errors import InputError
from ...support.files import read_bytes, write_atomically
from ...support.user_cache import cache_folder
from ..bench.provenance import compiler_version, library_versions, settings
from .replacement import Decision, Policy

_FORMAT = "egb-patch-1"
_DIGEST_SIZE = 32
_MOST_FOLDERS = 4


@frozen
class Store:
    folder: Path

    @staticmethod
    def of(policy: Policy) -> "Store":
        """There is a folder for each compiler and policy. Those that were used longest ago are deleted."""
        choices = policy.target, settings(policy.options)["settings_hash"], policy.always, policy.strict, policy.effort
        name = blake3(repr((_FORMAT, compiler_version(), library_versions(), choices)).encode()).hexdigest(16)
        root = cache_folder("patches")
        with suppress(OSError):
            (root / name).mkdir(parents=True, exist_ok=True)
            os.utime(root / name)
            for old in sorted(root.glob("[0-9a-f]" * len(name)), key=os.path.getmtime)[:-_MOST_FOLDERS]:
                shutil.rmtree(old)
        return Store(root / name)

    def find(self, key: bytes) -> Decision | None:
        with suppress(InputError):
            content = read_bytes(self._path(key))
            seal, sealed = content[:_DIGEST_SIZE], content[_DIGEST_SIZE:]
            if seal == blake3(key + sealed).digest():
                head, _, data = sealed.partition(b"\n")
                reason, before, after = json.loads(head)
                return Decision(reason, before, after, data)
        return None

    def record(self, key: bytes, decision: Decision) -> None:
        sealed = json.dumps([decision.reason, decision.before, decision.after]).encode() + b"\n" + decision.data
        with suppress(InputError):
            write_atomically(self._path(key), blake3(key + sealed).digest() + sealed)

    def _path(self, key: bytes) -> Path:
        return self.folder / blake3(key).hexdigest(16)
