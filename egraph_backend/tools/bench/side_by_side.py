"""Our code beside ACO's. Both are decoded from their bytes and measured alike."""

import math
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Annotated, Any

from attrs import frozen

from ...api import load_shader, required_target, shared_compiler
from ...asm.assemble import assemble
from ...asm.disassemble import disassemble
from ...codegen.statistics import statistics
from ...driver.captures import capture_shader
from ...driver.options import SOURCE_SUFFIXES, CaptureOptions
from ...machine.loading import load_machine
from ...nir.aco_ir import listed_code
from ...nir.log import log_parts, read_part, split_numbered, split_texts
from ...nir.shader import Shader
from ...options import Options
from ...support.errors import InputError, Location
from ...support.files import TextFile, read_bytes, read_text
from ...support.schema import Document, between
from ...support.tables import table
from .comparison import Comparison, RowPair, compare_pairs
from .rows import Row
from .score import MEASURES, score

_COLUMN_WIDTH = 56
_CAVEAT = "Ratios are geometric means; below 1 is better. Cycles and latency are static estimates, not timings."


@frozen
class Side:
    assembly: str
    stats: Mapping[str, int]
    score: Row  # with the target, and the waves that its VGPRs allow


@frozen
class Sides:
    name: str
    target: str
    ours: Side
    aco: Side


@frozen
class _Config:
    rsrc3: Annotated[int, between(0, 2**32 - 1)] = 0


@frozen
class _AbiFile:
    config: _Config = _Config()


def compile_both(path: Path, target: str | None, options: Options, capture: CaptureOptions) -> Sides:
    at, abi_file = Location(str(path)), path.with_suffix(".json")
    if path.suffix in SOURCE_SUFFIXES:
        captured = capture_shader(path, target=required_target(target, at), options=capture)
        shader, code, abi = captured.shader(), captured.aco_code, captured.abi
    elif split_numbered(path)[1]:
        shader, code, abi = load_shader(path, target=target, capture=capture), _logged_code(path), "{}"
    else:
        shader, code_file = load_shader(path, target=target, capture=capture), path.with_suffix(".aco.bin")
        if not code_file.exists() or not (code := read_bytes(code_file)):
            raise InputError(f"ACO's code is not in {code_file.name} beside it; `egb capture` writes that", at)
        abi = read_text(abi_file)
    config = Document.json(TextFile(str(abi_file), abi)).read(_AbiFile).config
    program = shared_compiler(options).compile(shader)
    ours = measure_code(shader, program.code[: int(program.stats["code_size"])], int(program.stats["rsrc3"]))
    try:
        return Sides(program.name, program.target, ours, measure_code(shader, code, config.rsrc3))
    except InputError as error:
        raise InputError(f"in ACO's code for it: {error.cause}", at) from None


def _logged_code(path: Path) -> bytes:
    log, number = split_numbered(path)
    part = log_parts(log)[(number or 1) - 1]
    if not (code := listed_code(split_texts(read_part(log, part)).listing)):
        raise InputError("the log does not have the words of ACO's code for it", Location(str(log), part.line))
    return code


def measure_code(shader: Shader, code: bytes, rsrc3: int) -> Side:
    """`code` is without constant data. COMPUTE_PGM_RSRC3 tells the VGPRs that are shared from the others."""
    machine = load_machine(shader.abi.target, shader.abi.wave_size)
    program = disassemble(code, machine)
    program.workgroup_size, program.lds_size = math.prod(shader.workgroup_size), shader.shared_size
    program.shared_vgprs = 8 * (rsrc3 & 15)
    assembled, stats = assemble(program, machine), {"code_size": len(code), **statistics(program, machine)}
    row: Row = {"target": shader.abi.target, "waves": machine.waves(stats["vgprs"] + program.shared_vgprs // 2)}
    return Side(assembled.text, stats, {**row, **score(program, assembled, machine, len(code))})


def listings(sides: Sides) -> list[str]:
    def column(title: str, side: Side) -> Iterator[str]:
        for line in (title, *side.assembly.splitlines()):
            yield from textwrap.wrap(line, _COLUMN_WIDTH, tabsize=2, subsequent_indent=" " * 6)

    rows = zip_longest(column("egb", sides.ours), column("ACO", sides.aco), fillvalue="")
    return table(rows, f"<{_COLUMN_WIDTH} <", gap=" | ")


def statistics_table(sides: Sides) -> list[str]:
    """A figure that is zero on both sides is left out."""
    pairs = ((name, ours, sides.aco.stats[name]) for name, ours in sides.ours.stats.items())
    rows = [(name, ours, aco, f"{ours / aco:.2f}" if aco else "-") for name, ours, aco in pairs if ours or aco]
    return table([("", "egb", "ACO", "egb/ACO"), *rows], "<20 >7 >7 >8", gap=" ")


def means_as_json(scores: Sequence[RowPair]) -> dict[str, Any]:
    targets = [
        {
            "target": each.target,
            "shaders": len(each.pairs),
            "mean_ratios": {name: each.mean_ratio(name) for name in MEASURES},
            "more_alu": len(each.hurt("alu")),
            "fewer_waves": len(each.hurt("waves")),
        }
        for each in _comparisons(scores)
    ]
    shaders = [{"shader": each.shader, "egb": each.after, "aco": each.before} for each in scores]
    return {"version": 1, "targets": targets, "shaders": shaders}


def means_as_text(scores: Sequence[RowPair]) -> str:
    lines = []
    for each in _comparisons(scores):
        title = f"{each.target}: {len(each.pairs)} compared"
        rows: list[tuple[object, ...]] = [(title, "egb/ACO", "Better", "Worse", "Worst")]
        for name, label in MEASURES.items():
            hurt = each.hurt(name)
            worst = f"{1 + hurt[0].change(name):.2f} in {hurt[0].shader}" if hurt else ""
            rows.append((label, f"{each.mean_ratio(name):.3f}", len(each.helped(name)), len(hurt), worst))
        rows.append(("Waves that VGPRs allow", "", len(each.helped("waves")), len(each.hurt("waves")), ""))
        lines += [*table(rows, "< > > > <"), ""]
    return "\n".join([*lines, _CAVEAT])


def _comparisons(scores: Sequence[RowPair]) -> list[Comparison]:
    """Zero counts as one, so that every shader has a ratio."""

    def floored(row: Row) -> Row:
        return {name: value or 1 for name, value in row.items()}

    return compare_pairs("ACO", "egb", [RowPair(shader, floored(aco), floored(ours)) for shader, aco, ours in scores])
