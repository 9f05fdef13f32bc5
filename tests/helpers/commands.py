"""Runs `egb`, in this process where that will do."""

import sys
from pathlib import Path

from click.testing import CliRunner

from egraph_backend.cli.main import main

EGB = [sys.executable, "-m", "egraph_backend"]
EXAMPLES = Path(__file__).parents[2] / "examples"


def egb(*arguments, stdin=None):
    return CliRunner().invoke(main, list(map(str, arguments)), input=stdin, catch_exceptions=False)


def refusal(*arguments, stdin=None):
    """The one line with which a command turns its input down."""
    done = egb(*arguments, stdin=stdin)
    assert (done.exit_code, done.stdout, done.stderr.count("\n")) == (2, "", 1), done.output
    return done.stderr.strip()


def copy_example(folder, name):
    folder.mkdir(parents=True, exist_ok=True)
    for suffix in (".nir", ".json"):
        (folder / f"{name}{suffix}").write_bytes((EXAMPLES / f"scale{suffix}").read_bytes())
    return folder / f"{name}.nir"
