"""A user's file that describes a machine which does not exist. See docs/experiments.md."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Annotated, Literal, TypedDict

from attrs import Factory, asdict, evolve, field, frozen

from ..lang.declarations import Definition, Parameter
from ..lang.library import Library, shipped_library
from ..support.errors import InputError, Location, UnsupportedError, suggestion
from ..support.files import TextFile
from ..support.schema import Document, between
from .chips import matches
from .fitting import EncodingError
from .loading import WhatIf, imagine_machine, load_machine
from .machine import Machine


@frozen
class _RegisterFile:
    size: Annotated[int, between(256, 65536)]
    granule: Annotated[int, between(1, 256)]


class _Settings(TypedDict, total=False):
    """No proof depends on any of these. The generation and the wave sizes are not among them, as proofs do."""

    without_encodings: list[Literal["sdwa", "dpp", "dpp8", "vopd"]]
    constant_bus: Annotated[int, between(1, 4)]
    single_bus: list[str]
    vop3_literal: bool
    inverse_two_pi: bool
    sdwa_scalars: bool
    keeps_other_half: list[str]
    early_clobber: list[str]
    vgprs: Annotated[int, between(16, 256)]
    sgprs: Annotated[int, between(32, 106)]
    most_waves: Annotated[int, between(1, 64)]
    vgpr_file: Annotated[_RegisterFile, asdict]
    sgpr_file: Annotated[_RegisterFile, asdict]


@frozen
class _Schema:
    without: list[str] = Factory(list)
    settings: _Settings = Factory(_Settings)
    added: dict[str, str] = Factory(dict)
    rules: str = ""


@frozen(eq=False)
class WhatIfFile:
    file: TextFile
    changes: WhatIf
    library: Library  # the shipped one, with the file's own instructions and rules
    _machines: dict[tuple[str, int], Machine] = field(factory=dict, init=False)

    @property
    def is_encodable(self) -> bool:
        """Code for a machine that only lacks something runs on the real one."""
        return not self.changes.added and self.changes.settings.keys() <= {"without_encodings"}

    def machine(self, target: str, wave_size: int) -> Machine:
        if (target, wave_size) not in self._machines:
            real = load_machine(target, wave_size)
            added = {name: like for name, like in self.changes.added.items() if name not in real.specs}
            try:
                machine = imagine_machine(target, wave_size, evolve(self.changes, added=added))
            except InputError as error:
                raise InputError(error.cause, Location(self.file.name)) from None
            if machine.sgprs > real.sgprs:
                raise InputError(f"{target} can name only {real.sgprs} SGPRs", Location(self.file.name))
            self._machines[target, wave_size] = machine
        return self._machines[target, wave_size]

    @contextmanager
    def report_missing(self) -> Iterator[None]:
        """Copies, masks and addresses are made by name, with instructions that every real machine has."""
        try:
            yield
        except KeyError as error:
            if not matches(str(name := error.args[0]), self.changes.without):
                raise
            raise UnsupportedError(f"the backend cannot do without `{name}` here", Location(self.file.name)) from None
        except EncodingError as error:
            raise UnsupportedError(f"this machine lacks too much: {error}", Location(self.file.name)) from None


@lru_cache(maxsize=32)  # compilers that share an e-graph must share a machine too
def read_what_if(file: TextFile) -> WhatIfFile:
    document = Document.toml(file)
    given, library = document.read(_Schema), shipped_library()
    if given.rules:
        # Blank lines before them give the rules the line numbers that they have in the file.
        starts_below = bool(re.search(r"""(?m)^\s*rules\s*=\s*('''|\"\"\")\n""", file.text))
        blank = "\n" * ((document.at("rules").line or 1) - 1 + starts_below)
        library = library.with_text(blank + given.rules, file.name)
    instructions = {name: each for name, each in library.definitions.items() if each.kind == "instruction"}
    for pattern in given.without:
        if not any(matches(name, [pattern]) for name in instructions):
            hint = suggestion(pattern, instructions)
            raise document.error(f"has `{pattern}`, which names no instruction{hint}", "without")
    for name, like in given.added.items():
        if cause := _error_in_addition(name, like, instructions):
            raise document.error(cause, "added", name)
    for name, each in instructions.items():
        if each.statement.at.file == file.name and name not in given.added:
            raise InputError(f"`{name}` is not under [added], which says how it is encoded", each.statement.at)
    return WhatIfFile(file, WhatIf(given.settings, tuple(given.without), given.added, library), library)


def _error_in_addition(name: str, like: str, instructions: dict[str, Definition]) -> str:
    for each in (name, like):
        if each not in instructions:
            return f"names `{each}`, which has no definition{suggestion(each, instructions)}"
    if not _unit(instructions[name]):
        return "must be `valu` or `salu`: rules select no other instructions"
    if _signature(instructions[name]) != _signature(instructions[like]):
        return f"must have the unit of `{like}`, and as many operands and results, with the same masks"
    return ""


def _unit(instruction: Definition) -> list[str]:
    return [unit for unit in ("valu", "salu") if unit in instruction.traits]


def _signature(instruction: Definition) -> list[list[str]]:
    def kinds(side: Iterable[Parameter]) -> list[str]:
        return [each.type if each.type in ("mask", "scc") else "" for each in side]

    return [_unit(instruction), kinds(instruction.parameters), kinds(instruction.results)]
