"""The flags that several commands share."""

import re
import tomllib
from collections.abc import Callable, Sequence
from functools import partial, wraps
from pathlib import Path
from typing import Any

import click
from attrs import evolve, frozen

from ..driver.options import CaptureOptions, stage_of, with_pair
from ..options import Options

_Command = Callable[..., None]


@frozen
class InputOptions:
    expression: str | None = None
    uniform: str = ""
    target: str | None = None
    index: int | None = None


class _Seconds(click.FloatRange):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        seconds = super().convert(value, param, ctx)
        return seconds if seconds > 0 else self.fail(f"{value} is not a number of seconds.", param, ctx)  # NaN


def _known_targets(_context: click.Context, _parameter: click.Parameter, given: Any) -> Any:
    from ..machine.chips import target_name

    if isinstance(given, tuple):
        return tuple(dict.fromkeys(map(target_name, given)))
    return None if given is None else target_name(given)


def _spec(_context: click.Context, _parameter: click.Parameter, texts: Sequence[str]) -> dict[int, int | float]:
    try:
        pairs = (text.split("=") for text in texts)
        return {int(identifier): _number(value) for identifier, value in pairs}
    except ValueError:
        raise click.BadParameter("expected ID=VALUE, as in 0=64, 1=0.5 or 2=true") from None


def _bindings(_context: click.Context, _parameter: click.Parameter, texts: Sequence[str]) -> Sequence[Sequence[int]]:
    try:
        return tuple((int(number), int(binding)) for number, binding in (text.split(":") for text in texts))
    except ValueError:
        raise click.BadParameter("expected SET:BINDING, as in 0:1") from None


def _formats(_context: click.Context, _parameter: click.Parameter, texts: Sequence[str]) -> dict[int, str]:
    try:
        pairs = (text.split("=") for text in texts)
        return {int(location): name.upper().removeprefix("VK_FORMAT_") for location, name in pairs}
    except ValueError:
        raise click.BadParameter("expected LOCATION=FORMAT, as in 0=R8G8B8A8_UNORM") from None


def _parameters(_context: click.Context, _parameter: click.Parameter, texts: Sequence[str]) -> dict[str, Any]:
    """A value is read as in TOML, or else is text."""
    found = {}
    for name, equals, value in (text.partition("=") for text in texts):
        if not equals or not name.strip().isidentifier():
            raise click.BadParameter("expected NAME=VALUE")
        try:
            found[name.strip()] = tomllib.loads(f"value = {value}")["value"]
        except ValueError:
            found[name.strip()] = float(value) if re.fullmatch(r"\d*\.\d+|\d+\.", value) else value
    return found


def _number(text: str) -> int | float:
    try:
        return int({"true": "1", "false": "0"}.get(text, text), 0)
    except ValueError:
        return float(text)


PATH = click.Path(path_type=Path)
SECONDS = _Seconds(0, 1e6, min_open=True)
TARGET_NAMES = "A chip of `egb targets`, such as gfx1030 or vangogh"
jobs_option = click.option("-j", "--jobs", type=click.IntRange(1), default=1, help="Use this many processes.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print the results as JSON.")
misses_option = click.option(
    "--misses", type=click.IntRange(0), default=3, metavar="N", help="Reasons to show for a rule that is not used [3]."
)
mesa_option = click.option("--mesa", metavar="DIR", help="Where Mesa is unpacked [EGB_MESA, or the system's].")
target_option = click.option(
    "--target", metavar="T", callback=_known_targets, help=f"{TARGET_NAMES}, if no ABI file says."
)
targets_option = click.option(
    "--target", "targets", multiple=True, metavar="T", callback=_known_targets, help="Only this target; may repeat."
)
_formats_option = partial(click.option, multiple=True, callback=_formats, metavar="LOCATION=FORMAT")
_INPUT_FLAGS = {
    "expression": click.option("-e", "--expression", metavar="TEXT", help="Take an expression of NIR opcodes."),
    "uniform": click.option(
        "--uniform", default="", metavar="A,B", help="The expression's variables that arrive in SGPRs."
    ),
    "target": target_option,
    "index": click.option("--index", type=click.IntRange(1), metavar="N", help="Which shader of a log."),
}
_COMPILE_FLAGS = {
    "level": click.option(
        "-O", "level", type=click.IntRange(0, 3), default=2, metavar="0..3", help="How hard to try [2]."
    ),
    "exact": click.option("--exact", is_flag=True, help="Allow no rewrite that could change a float result."),
    "max_vgprs": click.option("--max-vgprs", type=click.IntRange(1, 256), metavar="N", help="Spill above N VGPRs."),
    "max_sgprs": click.option("--max-sgprs", type=click.IntRange(1, 106), metavar="N", help="Spill above N SGPRs."),
    "rules": click.option(
        "--rules", multiple=True, metavar="FILE", help="Prove these rules (.rules or .py), and use them."
    ),
    "without": click.option("--without", multiple=True, metavar="NAME", help="Turn off this rule or family."),
    "proof_timeout": click.option(
        "--proof-timeout", type=SECONDS, default=60, metavar="SECONDS", help="For each rule in --rules [60]."
    ),
    "cost": click.option(
        "--cost",
        default="vector",
        metavar="MODEL",
        help="vector [default], cycles, instructions, size, latency, registers, FILE.toml or MODULE:NAME.",
    ),
    "cost_parameters": click.option(
        "--cost-param",
        "cost_parameters",
        multiple=True,
        callback=_parameters,
        metavar="NAME=VALUE",
        help="Set a weight, or an argument of a model in Python.",
    ),
    "budget": click.option(
        "--budget",
        multiple=True,
        callback=_parameters,
        metavar="NAME=VALUE",
        help="Limit saturation's rounds, growth, spare_terms, members, exploring or spare_rounds [as -O says].",
    ),
    "extractor": click.option(
        "--extractor", metavar="NAME", help="tree, greedy, flow, local, windowed, ilp or MODULE:NAME [as -O says]."
    ),
    "ilp_timeout": click.option(
        "--ilp-timeout", type=SECONDS, default=60, metavar="SECONDS", help="For each shader, with `ilp` [60]."
    ),
    "machine": click.option("--machine", metavar="FILE", help="Compile for the what-if machine in this file."),
}
_CAPTURE_FLAGS = {
    "spec": click.option(
        "--spec", multiple=True, callback=_spec, metavar="ID=VALUE", help="Set a specialization constant."
    ),
    "wave_size": click.option("--wave-size", type=int, metavar="32|64", help="Make RADV use this wave size."),
    "entry": click.option("--entry", metavar="NAME", help="Which of the entry points in a SPIR-V module."),
    "defines": click.option("-D", "defines", multiple=True, metavar="NAME[=VALUE]", help="Define a GLSL macro."),
    "include_folders": click.option(
        "-I", "include_folders", multiple=True, metavar="DIR", help="Look here for GLSL includes."
    ),
    "robust_buffer_access": click.option(
        "--robust-buffer-access", is_flag=True, help="Enable Vulkan's robustBufferAccess2."
    ),
    "dynamic": click.option(
        "--dynamic", multiple=True, callback=_bindings, metavar="SET:BINDING", help="Make this buffer dynamic."
    ),
    "layout": click.option("--layout", metavar="FILE", help="The pipeline layout, in JSON [the shader's own]."),
    "vertex_formats": _formats_option("--vertex-format", "vertex_formats", help="An attribute's format."),
    "color_formats": _formats_option("--color-format", "color_formats", help="A target's format."),
    "formats_from": click.option("--formats-from", metavar="FILE", help="Take both from the draw in this launch file."),
    "topology": click.option("--topology", metavar="NAME", help="As in point_list or line_strip [triangle_list]."),
    "samples": click.option("--samples", type=int, metavar="N", help="In each pixel [1]."),
    "mesa": mesa_option,
}


def _grouped(flags: dict[str, Any], parameter: str, group: type, command: _Command) -> _Command:
    """Adds the flags, and passes their values as one object."""

    @wraps(command)
    def with_group(**given: Any) -> None:
        values = {name: given.pop(name) for name in flags}
        command(**{parameter: group(**values)}, **given)

    for flag in reversed(flags.values()):
        flag(with_group)
    return with_group


input_options = partial(_grouped, _INPUT_FLAGS, "given", InputOptions)
compile_options = partial(_grouped, _COMPILE_FLAGS, "options", Options)


def capture_options(command: _Command) -> _Command:
    """A vertex and a fragment shader on one command line are a pipeline, with the formats of any launch."""

    @wraps(command)
    def with_pipeline(capture: CaptureOptions, **given: Any) -> None:
        inputs = [Path(each) for each in given.get("inputs") or given.get("arguments") or ()]
        if any(stage_of(each) != "compute" for each in inputs):
            capture = evolve(with_pair(capture, inputs), formats_from=capture.formats_from or given.get("launch"))
        command(capture=capture, **given)

    return _grouped(_CAPTURE_FLAGS, "capture", CaptureOptions, with_pipeline)
