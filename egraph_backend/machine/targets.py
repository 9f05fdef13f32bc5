"""The names of the targets."""

from ..support.errors import InputError, Location

TARGETS = ("gfx704", "gfx803", "gfx900", "gfx1030", "gfx1100")


def generation(target: str, at: Location | None = None) -> int:
    if target not in TARGETS:
        raise InputError(f"{target!r} is not a supported target; the targets are {', '.join(TARGETS)}", at)
    return int(target[3:-2])
