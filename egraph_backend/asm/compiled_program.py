"""What a compile gives."""

from collections.abc import Mapping

from attrs import field, frozen

from ..machine.locations import Reg
from ..support.errors import UnsupportedError


@frozen
class CompiledProgram:
    name: str
    target: str
    wave_size: int
    _code: bytes | None = field(repr=False)
    assembly: str = field(repr=False)
    stats: Mapping[str, int | float | str]
    _result: Reg | None = None  # where an expression leaves its value; a boolean is left as a lane mask

    @property
    def has_code(self) -> bool:
        return self._code is not None

    @property
    def code(self) -> bytes:
        """The instructions, then any constant data."""
        if self._code is None:
            raise UnsupportedError(
                "this what-if machine has no encoding: there is assembly and statistics, but no code"
            )
        return self._code
