"""A user's Python object, named as `module:name` or `file.py:name`. Loading one runs the user's code."""

import pkgutil
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce
from pathlib import Path
from types import ModuleType

from attrs import frozen

from .errors import InputError, Location
from .files import TextFile


@frozen
class Plugin:
    reference: str
    source: TextFile | None  # None for a module that is installed

    @staticmethod
    def of(reference: str) -> "Plugin":
        """A module in the working folder counts as a file, so that it goes along to a cluster's workers."""
        module = reference.rpartition(":")[0]
        path = Path(module if module.endswith(".py") else f"{module}.py")
        return Plugin(reference, TextFile.of(path) if module.endswith(".py") or path.is_file() else None)

    def find(self) -> object:
        with self._loading():
            return self._from_source(self.source) if self.source else pkgutil.resolve_name(self.reference)

    def load(self) -> object:
        """A class stands for an instance of it."""
        found = self.find()
        with self._loading():
            return found() if isinstance(found, type) else found

    @contextmanager
    def _loading(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            raise user_failure(f"`{self.reference}` cannot be loaded", error) from error

    def _from_source(self, source: TextFile) -> object:
        module = ModuleType(f"egb_plugin_{Path(source.name).stem}")
        module.__file__ = source.name
        sys.modules[module.__name__] = module  # dataclasses look for it there
        exec(compile(source.text, source.name, "exec", dont_inherit=True), vars(module))
        return reduce(getattr, self.reference.rpartition(":")[2].split("."), module)


def user_failure(context: str, error: Exception) -> InputError:
    """Points at the last line of the user's own code that ran."""
    if isinstance(error, SyntaxError) and error.filename:
        return InputError(f"{context}: {error.msg}", Location(error.filename, error.lineno))
    libraries = (str(Path(__file__).parents[1]), str(Path(traceback.__file__).parent), "<")
    frames = [each for each in traceback.extract_tb(error.__traceback__) if not each.filename.startswith(libraries)]
    at = Location(frames[-1].filename, frames[-1].lineno) if frames else None
    return InputError(f"{context}: {type(error).__name__}: {error}", at)


def name_of(choice: object) -> str:
    """For messages and results: what a user gave as a cost model or an extractor."""
    if isinstance(choice, str):
        return choice
    if isinstance(choice, Plugin):
        return choice.reference
    return choice.name if isinstance(choice, TextFile) else getattr(choice, "__name__", type(choice).__name__)
