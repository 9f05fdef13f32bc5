"""A temporary folder, or a message that says why there is none."""

import errno
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .errors import ToolError

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def temporary_folder() -> Iterator[Path]:
    folder = None
    try:
        with tempfile.TemporaryDirectory(prefix="egb-", ignore_cleanup_errors=True) as folder:
            yield Path(folder)
    except OSError as error:
        if folder and error.errno not in _NO_ROOM:
            raise
        raise ToolError(f"cannot write temporary files: {error.strerror}; set TMPDIR to a writable folder") from None
