import re
import shlex
import subprocess
import sys
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

from egraph_backend.cli.main import main

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("name", main.list_commands(click.Context(main)))
def test_help_has_examples_that_fit_the_command(name):
    shown = CliRunner().invoke(main, [name, "--help"])
    examples = re.findall(rf"^ *egb {name}\b(.*)$", shown.stdout, re.MULTILINE)
    assert shown.exit_code == 0
    assert examples
    command = main.get_command(click.Context(main), name)
    flags = {flag for parameter in command.params for flag in (*parameter.opts, *parameter.secondary_opts)}
    for word in (word for example in examples for word in shlex.split(example, comments=True)):
        if re.match(r"--?[a-zA-Z]", word):
            assert (word.partition("=")[0] if word.startswith("--") else word[:2]) in flags
        if word.startswith("examples/"):
            assert list(ROOT.glob(word))


def modules_loaded_by(*arguments):
    script = "import sys; from egraph_backend.cli.main import main; main(standalone_mode=False); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True, check=True)
    return set(done.stdout.splitlines()[-1].split())


def test_help_loads_nothing_heavy():
    assert not modules_loaded_by("--help") & {"egglog", "numpy", "z3", "egraph_backend.lang.library"}


def test_a_compile_loads_neither_the_prover_nor_the_emulator():
    assert not modules_loaded_by("compile", "-e", "ineg(a)", "--target", "gfx900") & {"egglog", "numpy", "z3"}


def test_a_program_can_use_all_of_egglog_after_a_compile():
    script = (
        "import egraph_backend; egraph_backend.compile_expression('ineg(a)', target='gfx900');"
        "import egglog.bindings; egglog.bindings.EGraph(); print(egglog.EGraph().extract(egglog.i64(1) + 2))"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "i64(3)\n"
