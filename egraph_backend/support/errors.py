"""The errors that bad or unsupported input raises."""

from collections.abc import Iterable
from difflib import SequenceMatcher, get_close_matches

from attrs import frozen


@frozen
class Location:
    file: str
    line: int | None = None
    column: int | None = None

    def __str__(self) -> str:
        return ":".join(str(part) for part in (self.file, self.line, self.column) if part is not None)


class BackendError(Exception):
    """A failure that is the input's doing. `str()` gives the whole message: file, line and cause."""

    def __init__(self, cause: str, location: Location | None = None) -> None:
        super().__init__(cause, location)
        self.cause = cause
        self.location = location

    @property
    def file(self) -> str | None:
        return self.location.file if self.location else None

    @property
    def line(self) -> int | None:
        return self.location.line if self.location else None

    def __str__(self) -> str:
        return f"{self.location}: {self.cause}" if self.location else self.cause


class InputError(BackendError):
    """The input is malformed, inconsistent or unreadable."""


class UnsupportedError(BackendError):
    """The input is well formed, but uses something that this backend does not implement."""


class UnprovedRuleError(BackendError):
    """A rule that a compile was asked to use has no proof."""


class RefutedRuleError(UnprovedRuleError):
    """The rule is false. The message has a counterexample."""


class UndecidedRuleError(UnprovedRuleError):
    """The prover found neither a proof nor a counterexample."""


class ToolError(BackendError):
    """Something outside that is needed, such as RADV, glslang or a temporary folder, is missing or cannot be used."""


class InternalError(BackendError):
    """A fault of the backend's own, which a batch reports for one shader before it goes on to the next."""


def suggestion(name: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name; empty if nothing is close to it."""
    close = get_close_matches(name, list(known))

    def likeness(each: str) -> tuple[float, bool]:
        return SequenceMatcher(None, each, name).ratio(), each.startswith(name)

    return f"; did you mean `{max(close, key=likeness)}`?" if close else ""
