"""The entry point: finds the commands, and turns errors into messages and exit statuses."""

import atexit
import gc
import importlib
import pkgutil
import sys
import traceback
from enum import IntEnum

import click

from ..support.errors import BackendError, RefutedRuleError, UndecidedRuleError
from . import commands


class Status(IntEnum):
    DONE = 0
    NO = 1  # a rule is refuted, or results differ
    BAD_INPUT = 2
    UNDECIDED = 3
    INTERNAL_ERROR = 70  # a bug of ours, which a script must not take for the answer no
    INTERRUPTED = 130


_OBJECTS_BETWEEN_COLLECTIONS = 200_000
_ERROR_STATUSES: dict[type, Status] = {RefutedRuleError: Status.NO, UndecidedRuleError: Status.UNDECIDED}


class _Commands(click.Group):
    """`commands/NAME.py` has the command NAME, as `command`."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(module.name for module in pkgutil.iter_modules(commands.__path__))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = importlib.import_module(f"{commands.__name__}.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except BackendError as error:
            click.echo(str(error) if error.location else f"egb: {error}", err=True)
            sys.exit(_ERROR_STATUSES.get(type(error), Status.BAD_INPUT))
        except KeyboardInterrupt:
            sys.exit(Status.INTERRUPTED)
        except (SystemExit, BrokenPipeError, click.ClickException, click.Abort, click.exceptions.Exit):
            raise
        except OSError as error:  # such as a full disk under standard output
            click.echo(f"{error.filename or 'egb'}: {error.strerror or error}", err=True)
            sys.exit(Status.BAD_INPUT)
        except BaseException:  # a panic in egglog is no Exception
            click.echo(f"{traceback.format_exc()}egb: internal error, which is a bug in egb", err=True)
            sys.exit(Status.INTERNAL_ERROR)


@click.group("egb", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="egraph-backend")
def main() -> None:
    """Compile Mesa NIR for AMD GPUs, with every rule proved.

    \b
    egb compile examples/scale.nir
    egb COMMAND --help

    Exit status: 0 done, 1 refuted or different, 2 bad or unsupported input, 3 undecided, 70 a bug in egb.
    """


def run() -> None:
    """As a process of its own. Most of what it makes lives until it exits, so looking for garbage seldom pays."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    main(prog_name="egb")
