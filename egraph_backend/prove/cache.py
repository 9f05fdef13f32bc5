"""Remembers which claims were proved. A file that is missing, damaged or unwritable only costs the proof again."""

import hashlib
from contextlib import suppress
from functools import cache
from pathlib import Path

from attrs import frozen

from ..support.errors import InputError
from ..support.files import read_bytes, read_text, write_atomically
from ..support.user_cache import cache_folder
from .claims import Claim
from .lemmas import LEMMA_FILES

_FORMAT = "egb-proof-1"


@frozen
class ProofCache:
    folder: Path

    @staticmethod
    def of_user() -> "ProofCache":
        return ProofCache(cache_folder("proofs"))

    def methods(self, claim: Claim) -> list[str] | None:
        """How the claim was proved, if it was."""
        key = _key(claim)
        with suppress(InputError):
            *methods, seal = read_text(self.folder / key).split("\n")
            return methods if seal == _seal(key, methods) else None
        return None

    def record(self, claim: Claim, methods: list[str]) -> None:
        key = _key(claim)
        with suppress(InputError):
            write_atomically(self.folder / key, "\n".join([*methods, _seal(key, methods)]))


def _key(claim: Claim) -> str:
    """The circuit holds the rule and every meaning that it uses."""
    return hashlib.sha256(repr((_prover_version(), claim.real, claim.circuit)).encode()).hexdigest()


def _seal(key: str, methods: list[str]) -> str:
    return f"{_FORMAT} {hashlib.sha256(repr((key, methods)).encode()).hexdigest()}"


@cache
def _prover_version() -> str:
    """Any change to the prover, the evaluators or the lemmas discards the old proofs."""
    package = Path(__file__).parents[1]
    patterns = ("prove/*.py", "lang/lane*.py", "lang/scalar*.py")
    sources = [*LEMMA_FILES, *(path for pattern in patterns for path in sorted(package.glob(pattern)))]
    return hashlib.sha256(b"".join(map(read_bytes, sources))).hexdigest()
