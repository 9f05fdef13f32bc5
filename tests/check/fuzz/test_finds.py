"""What `egb fuzz` has found. A file's first line is the command that failed, and its second says how."""

import shlex
from pathlib import Path

import pytest

from tests.helpers.commands import egb

FINDS = Path(__file__).parent / "finds"


@pytest.mark.parametrize("find", sorted(FINDS.glob("*.nir")), ids=lambda find: find.stem)
def test_a_find_stays_fixed(find, monkeypatch):
    monkeypatch.chdir(FINDS)
    done = egb(*shlex.split(find.read_text().splitlines()[0].removeprefix("// egb")))
    assert done.exit_code == 0, done.output
