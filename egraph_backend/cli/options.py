"""The flags that several commands share."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click


class _Seconds(click.FloatRange):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        seconds = super().convert(value, param, ctx)
        return seconds if seconds > 0 else self.fail(f"{value} is not a number of seconds.", param, ctx)  # NaN


SECONDS = _Seconds(0, 1e6, min_open=True)
uniform_option = click.option(
    "--uniform", default="", metavar="A,B", help="The expression's variables that arrive in SGPRs."
)
target_option = click.option(
    "--target", metavar="T", help="gfx704, gfx803, gfx900, gfx1030 or gfx1100, if no ABI file says."
)
index_option = click.option(
    "--index", type=click.IntRange(1), metavar="N", help="Which of the compute shaders in a log."
)

_FLAGS = {
    "level": click.option(
        "-O", "level", type=click.IntRange(0, 3), default=2, metavar="0..3", help="How hard to try [2]."
    ),
    "exact": click.option("--exact", is_flag=True, help="Allow no rewrite that could change a float result."),
    "max_vgprs": click.option("--max-vgprs", type=click.IntRange(1, 256), metavar="N", help="Spill above N VGPRs."),
    "max_sgprs": click.option("--max-sgprs", type=click.IntRange(1, 106), metavar="N", help="Spill above N SGPRs."),
    "rules": click.option("--rules", multiple=True, metavar="FILE", help="Prove these rules, and use them too."),
    "without": click.option("--without", multiple=True, metavar="NAME", help="Turn off this rule or family."),
    "proof_timeout": click.option(
        "--proof-timeout", type=SECONDS, default=60, metavar="SECONDS", help="For each rule in --rules [60]."
    ),
    "cost": click.option(
        "--cost",
        default="cycles",
        metavar="MODEL",
        help="cycles [default], instructions, size, latency, registers, FILE.toml or MODULE:NAME.",
    ),
    "extractor": click.option(
        "--extractor", metavar="NAME", help="tree, greedy, flow, local, windowed, ilp or MODULE:NAME [as -O says]."
    ),
    "ilp_timeout": click.option(
        "--ilp-timeout", type=SECONDS, default=60, metavar="SECONDS", help="For each shader, with `ilp` [60]."
    ),
    "machine": click.option("--machine", metavar="FILE", help="Compile for the what-if machine in this file."),
}


def compile_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the flags, and passes their values to the command as `options`."""

    @wraps(command)
    def with_options(**given: Any) -> None:
        from ..options import Options

        options = Options(**{name: given.pop(name) for name in _FLAGS})
        command(options=options, **given)

    decorated: Callable[..., None] = with_options
    for flag in reversed(_FLAGS.values()):
        decorated = flag(decorated)
    return decorated
