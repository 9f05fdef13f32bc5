"""ACO's statistics, from the ABI files beside the shaders, as results to compare with."""

from pathlib import Path
from typing import Annotated, Literal

from attrs import evolve, frozen

from ...codegen.statistics import ACO_NAMES
from ...machine.chips import TARGETS, find_chip
from ...machine.loading import load_machine
from ...nir.reader import abi_path
from ...support.errors import InputError, Location
from ...support.files import TextFile
from ...support.schema import Document, between
from ...support.tables import printable
from .comparison import Results
from .rows import Row, RowStatus
from .shaders import named_shaders

_NAMES = {
    **ACO_NAMES,
    "code_size": "Code size",
    "vgprs": "VGPRs",
    "sgprs": "SGPRs",
    "spilled_vgprs": "Spilled VGPRs",
    "spilled_sgprs": "Spilled SGPRs",
    "waves": "Subgroups per SIMD",
}
_VCC_SGPRS = 2

CAVEATS = (
    "Latency and InvThroughput are estimates, which each compiler computes with a model of its own.",
    "Copies, MaxWaves and the spills are counted by each compiler in its own way.",
    "Registers are as allocated, in whole granules; from GFX10 the SGPRs are always the same, and are left out.",
)


@frozen
class _Stated:
    target: str
    wave_size: Literal[32, 64]
    stats: dict[str, Annotated[int, between(0, 2**64)]]


def read_aco(folder: Path) -> Results:
    rows: dict[str, dict[str, Row]] = {}
    for name, path in named_shaders([folder]):
        if abi_path(path).exists() and (abi := Document.json(TextFile.of(abi_path(path)))).data.get("stats"):
            stated = abi.read(_Stated)
            target = find_chip(stated.target, abi.at("target")).name
            rows.setdefault(target, {})[printable(name)] = _row(stated)
    if not rows:
        raise InputError("no shader here has an ABI file with ACO's `stats`", Location(str(folder)))
    return Results("ACO", "ACO", rows, is_aco=True)


def _row(stated: _Stated) -> Row:
    machine = load_machine(stated.target, stated.wave_size)
    row = {ours: stated.stats[theirs] for ours, theirs in _NAMES.items() if theirs in stated.stats}
    if "waves" in row and machine.has("simd32") and machine.wave_size == 64:
        row["waves"] = -(-row["waves"] // 2)  # RADV counts them as waves of 32
    if not machine.chip.sgpr_file:
        row.pop("sgprs", None)
    return {**row, "status": RowStatus.OK.value}


def as_allocated(results: Results) -> Results:
    """Our register counts, rounded up as ACO's are."""
    rows = {
        target: {name: _allocated(target, row) for name, row in found.items()} for target, found in results.rows.items()
    }
    return evolve(results, rows=rows)


def _allocated(target: str, row: Row) -> Row:
    if target not in TARGETS or not {"wave_size", "vgprs", "sgprs"} <= row.keys():
        return row
    machine = load_machine(target, int(row["wave_size"]))
    sgprs = machine.chip.sgpr_file.allocated(int(row["sgprs"]) + _VCC_SGPRS) if machine.chip.sgpr_file else 0
    return {**row, "vgprs": machine.vgpr_file.allocated(int(row["vgprs"])), "sgprs": sgprs}
