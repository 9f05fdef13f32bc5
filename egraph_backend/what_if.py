"""A user's file that describes a machine which does not exist. See docs/experiments.md."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

from attrs import evolve, field, frozen

from .asm.choose import EncodingError
from .errors import InputError, Location, UnsupportedError, suggestion
from .files import TextFile
from .lang.declarations import Definition
from .lang.library import Library, shipped_library
from .machine.limits import matches
from .machine.loading import WhatIf, imagine_machine, load_machine
from .machine.machine import Machine
from .machine.program import Program
from .toml_input import Toml

_OPTIONAL_ENCODINGS = ("sdwa", "dpp", "dpp8", "vopd")


def _register_file(entry: Toml) -> dict[str, int]:
    entry.with_keys(("size", "granule"))
    return {"size": entry.get("size", None).integer(256, 65536), "granule": entry.get("granule", None).integer(1, 256)}


# No proof depends on any of these. The generation and the wave sizes are not among them, as proofs do.
_SETTINGS: dict[str, Callable[[Toml], Any]] = {
    "without_encodings": lambda entry: [each.choice(_OPTIONAL_ENCODINGS) for each in entry.items()],
    "constant_bus": lambda entry: entry.integer(1, 4),
    "single_bus": Toml.strings,
    "vop3_literal": Toml.boolean,
    "inverse_two_pi": Toml.boolean,
    "sdwa_scalars": Toml.boolean,
    "keeps_other_half": Toml.strings,
    "early_clobber": Toml.strings,
    "vgprs": lambda entry: entry.integer(16, 256),
    "sgprs": lambda entry: entry.integer(32, 106),
    "most_waves": lambda entry: entry.integer(1, 64),
    "vgpr_file": _register_file,
    "sgpr_file": _register_file,
}


@frozen(eq=False)
class Imagined:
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
    def blamed(self) -> Iterator[None]:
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
def read_what_if(file: TextFile) -> Imagined:
    root = Toml.parse(file, ("without", "settings", "added", "rules"))
    library = shipped_library()
    if "rules" in root:
        rules = root.get("rules", "")
        # Blank lines before them give the rules the line numbers that they have in the file.
        first = (rules.at.line or 1) - 1 + bool(re.search(r"""(?m)^\s*rules\s*=\s*('''|\"\"\")\n""", file.text))
        library = library.with_text("\n" * first + rules.string(), file.name)
    instructions = {name: each for name, each in library.definitions.items() if each.kind == "instruction"}
    for entry in root.get("without", []).items():
        if not any(matches(name, [entry.string()]) for name in instructions):
            raise entry.error(f"has `{entry.value}`, which names no instruction{suggestion(entry.value, instructions)}")
    added = {name: _model(name, entry, instructions) for name, entry in root.get("added", {}).entries()}
    for name, each in instructions.items():
        if each.statement.at.file == file.name and name not in added:
            raise InputError(f"`{name}` is not under [added], which says how it is encoded", each.statement.at)
    settings = {name: _SETTINGS[name](entry) for name, entry in root.get("settings", {}).with_keys(_SETTINGS).entries()}
    return Imagined(file, WhatIf(settings, root.get("without", []).strings(), added, library), library)


def _model(name: str, entry: Toml, instructions: dict[str, Definition]) -> str:
    like = entry.string()
    for each in (name, like):
        if each not in instructions:
            raise entry.error(f"names `{each}`, which has no definition{suggestion(each, instructions)}")
    if not _unit(instructions[name]):
        raise entry.error("must be `valu` or `salu`: rules select no other instructions")
    if _outline(instructions[name]) != _outline(instructions[like]):
        raise entry.error(f"must have the unit of `{like}`, and as many operands and results, with the same masks")
    return like


def _unit(instruction: Definition) -> list[str]:
    return [unit for unit in ("valu", "salu") if unit in instruction.traits]


def _outline(instruction: Definition) -> list[list[str]]:
    sides = (instruction.parameters, instruction.results)
    return [_unit(instruction), *([each.type * (each.type in ("mask", "scc")) for each in side] for side in sides)]


def lend_opcodes(program: Program) -> None:
    """In place, so that a program with added instructions can be laid out and printed. Its bytes mean nothing."""
    for instruction in program.instructions():
        if instruction.form and instruction.form.opcode is None:
            instruction.form = evolve(instruction.form, opcode=0)
