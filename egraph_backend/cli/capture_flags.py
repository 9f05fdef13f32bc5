"""The flags of the commands that take GLSL and SPIR-V."""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

import click


def _spec(_context: click.Context, _parameter: click.Parameter, texts: Sequence[str]) -> dict[int, int | float]:
    try:
        pairs = (text.split("=") for text in texts)
        return {int(identifier): _number(value) for identifier, value in pairs}
    except ValueError:
        raise click.BadParameter("expected ID=VALUE, as in 0=64, 1=0.5 or 2=true") from None


def _number(text: str) -> int | float:
    try:
        return int({"true": "1", "false": "0"}.get(text, text), 0)
    except ValueError:
        return float(text)


mesa_flag = click.option("--mesa", metavar="DIR", help="Where Mesa 25.0 is unpacked [EGB_MESA, or the system's].")

_FLAGS = {
    "spec": click.option(
        "--spec", multiple=True, callback=_spec, metavar="ID=VALUE", help="Set a specialization constant."
    ),
    "wave_size": click.option("--wave-size", type=int, metavar="32|64", help="Make RADV use this wave size."),
    "entry": click.option("--entry", metavar="NAME", help="Which of the compute shaders in a SPIR-V module."),
    "defines": click.option("-D", "defines", multiple=True, metavar="NAME[=VALUE]", help="Define a GLSL macro."),
    "include_folders": click.option(
        "-I", "include_folders", multiple=True, metavar="DIR", help="Look here for GLSL includes."
    ),
    "mesa": mesa_flag,
}


def capture_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the flags, and passes their values to the command as `capture`."""

    @wraps(command)
    def with_options(**given: Any) -> None:
        from ..capture.options import CaptureOptions

        capture = CaptureOptions(**{name: given.pop(name) for name in _FLAGS})
        command(capture=capture, **given)

    decorated: Callable[..., None] = with_options
    for flag in reversed(_FLAGS.values()):
        decorated = flag(decorated)
    return decorated
