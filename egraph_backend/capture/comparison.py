"""Our code beside ACO's. Both are decoded from their bytes and measured alike."""

import math
import textwrap
from collections.abc import Iterator, Mapping
from itertools import zip_longest

from attrs import frozen

from ..asm.assemble import assemble
from ..asm.disassemble import disassemble
from ..codegen.statistics import statistics
from ..machine.loading import load_machine
from ..nir.shader import Shader

_COLUMN_WIDTH = 56


@frozen
class Side:
    assembly: str
    stats: Mapping[str, int]


def measure(shader: Shader, code: bytes, rsrc3: int) -> Side:
    """`code` is without constant data. COMPUTE_PGM_RSRC3 tells the VGPRs that are shared from the others."""
    machine = load_machine(shader.abi.target, shader.abi.wave_size)
    program = disassemble(code, machine)
    program.workgroup_size, program.lds_size = math.prod(shader.workgroup_size), shader.shared_size
    program.shared_vgprs = 8 * (rsrc3 & 15)
    return Side(assemble(program, machine).text, {"code_size": len(code), **statistics(program, machine)})


def side_by_side(ours: Side, aco: Side) -> Iterator[str]:
    for left, right in zip_longest(_column("egb", ours.assembly), _column("ACO", aco.assembly), fillvalue=""):
        yield f"{left:{_COLUMN_WIDTH}} | {right}".rstrip()


def table(ours: Side, aco: Side) -> Iterator[str]:
    """A figure that is zero on both sides is left out."""
    yield f"{'':20}{'egb':>8}{'ACO':>8}{'egb/ACO':>9}"
    for name, value in ours.stats.items():
        if value or aco.stats[name]:
            ratio = f"{value / aco.stats[name]:.2f}" if aco.stats[name] else "-"
            yield f"{name:20}{value:8}{aco.stats[name]:8}{ratio:>9}"


def _column(title: str, assembly: str) -> Iterator[str]:
    yield title
    for line in assembly.splitlines():
        yield from textwrap.wrap(line, _COLUMN_WIDTH, tabsize=2, subsequent_indent=" " * 6)
