"""What a compile gives."""

from collections.abc import Mapping

from attrs import field, frozen

from .machine.locations import Reg


@frozen
class CompiledProgram:
    name: str
    target: str
    wave_size: int
    code: bytes = field(repr=False)  # the instructions, then any constant data
    assembly: str = field(repr=False)
    stats: Mapping[str, int | float | str]
    _result: Reg | None = None  # where an expression leaves its value; a boolean is left as a lane mask
