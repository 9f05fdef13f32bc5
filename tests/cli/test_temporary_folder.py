import errno
import tempfile

import pytest

from egraph_backend import ToolError
from egraph_backend.support.temporary import temporary_folder
from tests.helpers.commands import EXAMPLES, refusal


@pytest.mark.parametrize("command", ["compile", "check", "compare"])
def test_without_a_temporary_folder_the_cause_is_named(command, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    assert "set TMPDIR" in refusal(command, EXAMPLES / "scale.nir")


def test_only_a_lack_of_room_is_blamed_on_the_folder():
    with pytest.raises(ToolError, match="No space"), temporary_folder():
        raise OSError(errno.ENOSPC, "No space left on device")
    with pytest.raises(PermissionError), temporary_folder():
        raise PermissionError(errno.EACCES, "Permission denied")
