"""A temporary folder or file, or a message that says why there is none."""

import errno
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import BinaryIO, TypeVar

from .errors import ToolError

_T = TypeVar("_T")
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def temporary_folder() -> Iterator[Path]:
    with _temporary(lambda: tempfile.TemporaryDirectory(prefix="egb-", ignore_cleanup_errors=True)) as folder:
        yield Path(folder)


def temporary_file() -> AbstractContextManager[BinaryIO]:
    """It has no name, so not even a kill leaves it behind."""
    return _temporary(tempfile.TemporaryFile)


@contextmanager
def _temporary(create: Callable[[], AbstractContextManager[_T]]) -> Iterator[_T]:
    created = None
    try:
        with create() as created:
            yield created
    except OSError as error:
        if created and error.errno not in _NO_ROOM:
            raise
        raise ToolError(f"cannot write temporary files: {error.strerror}; set TMPDIR to a writable folder") from None
