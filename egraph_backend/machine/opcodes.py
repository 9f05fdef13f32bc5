"""The tables of target/opcodes/: which encodings each instruction has on a target."""

from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

from ..support.files import DATA, read_text


class Encoding(NamedTuple):
    format: str
    extension: str  # "", "sdwa", "dpp" or "dpp8"
    opcode: int | None
    features: frozenset[str]


class Row(NamedTuple):
    mnemonic: str
    columns: str  # parsed only for the instructions that are used
    has_opcodes: bool = True

    @property
    def encodings(self) -> list[Encoding]:
        found = []
        for column in self.columns.split():
            name, opcode, *features = column.replace(",", ":").split(":")
            format, _, extension = name.partition("+")
            found.append(Encoding(format, extension, int(opcode) if self.has_opcodes else None, frozenset(features)))
        return found


@cache
def opcode_table(target: str) -> Mapping[str, Row]:
    lines = read_text(DATA / f"target/opcodes/{target}.txt").splitlines()
    rows = (line.split(maxsplit=2) for line in lines if not line.startswith("#"))
    return {name: Row(mnemonic, columns) for name, mnemonic, columns in rows}
