"""Figures about a finished program, counted as ACO counts them. The two in cycles are estimates."""

from collections import Counter
from itertools import accumulate, groupby
from math import log2

from ..machine.instruction import Instruction
from ..machine.machine import Machine
from ..machine.specs import Unit
from .finish.clauses import clause_kind
from .ir.program import Program
from .ir.register_sets import register_counts
from .ir.timing import loop_trips
from .timeline import Timeline

# The name of each figure in ACO's statistics. Code size and spills come from the assembler and the allocator.
ACO_NAMES = {
    "instructions": "Instructions",
    "valu": "VALU",
    "salu": "SALU",
    "vmem": "VMEM",
    "smem": "SMEM",
    "vopd": "VOPD",
    "copies": "Copies",
    "branches": "Branches",
    "vmem_clauses": "VMEM Clause",
    "smem_clauses": "SMEM Clause",
    "latency": "Latency",
    "inverse_throughput": "Inverse Throughput",
}

# The chance that the code under a branch runs: some lane is likely to want it, while a uniform condition is a toss-up.
_DIVERGENT_CHANCE, _UNIFORM_CHANCE = 0.75, 0.5
_MOVES = ("v_mov_b32", "v_mov_b16", "v_swap_b32", "s_mov_b32", "s_mov_b64", "s_movk_i32")


def statistics(program: Program, machine: Machine) -> dict[str, int]:
    """A VOPD pair is one instruction, but each half may be a copy. `sgprs` is without VCC."""
    code = [each for each in program.instructions() if each.spec.unit is not Unit.PSEUDO]
    partners = [each.partner for each in code if each.partner]
    units = Counter(each.spec.unit for each in code if each.operands or each.results)
    clauses = Counter(
        next(run).spec.unit
        for block in program.blocks
        for kind, run in groupby(block.instructions, clause_kind)
        if kind is not None
    )
    vgprs, sgprs = register_counts(program, machine)
    use = vgprs, sgprs, program.lds_size, program.workgroup_size
    waves = machine.waves(*use, shared_vgprs=program.shared_vgprs, scratch=program.scratch_size > 0)
    latency, inverse_throughput = _cycles(program, machine, waves)
    return {
        "instructions": len(code),
        **{unit.value: units[unit] for unit in (Unit.VALU, Unit.SALU, Unit.VMEM, Unit.SMEM, Unit.LDS)},
        "vopd": len(partners),
        "copies": sum(map(_is_copy, code + partners)),
        "branches": sum("branch" in each.spec.traits for each in code),
        "waits": sum(each.spec.name.startswith("s_wait") for each in code),
        "vmem_clauses": clauses[Unit.VMEM],
        "smem_clauses": clauses[Unit.SMEM],
        "vgprs": vgprs,
        "sgprs": sgprs,
        "shared_vgprs": program.shared_vgprs,
        "waves": waves,
        "latency": latency,
        "inverse_throughput": inverse_throughput,
    }


def _is_copy(instruction: Instruction) -> bool:
    return instruction.rule == "copy" or (instruction.spec.name in _MOVES and "dpp_ctrl" not in instruction.fields)


def _cycles(program: Program, machine: Machine, waves: int) -> tuple[int, int]:
    """For one wave alone; and for each 64 invocations when `waves` run side by side, as far as the units allow."""
    timeline, latency = Timeline(machine), 0.0
    busy: dict[Unit, float] = dict.fromkeys(Unit, 0.0)
    for block, frequency in zip(program.blocks, _frequencies(program), strict=True):
        start = timeline.now
        for instruction in block.instructions:
            busy[instruction.spec.unit] += frequency * timeline.issue(instruction)
        latency += frequency * (timeline.now - start)
    lanes_used = program.workgroup_size / -(-program.workgroup_size // machine.wave_size)
    return round(latency), round(max(latency / max(waves, 1), *busy.values()) * 64 / lanes_used)


def _frequencies(program: Program) -> list[float]:
    """How often each block is likely to run, from the branches alone."""
    branches = [
        (block.index, each)
        for block in program.blocks
        for each in block.instructions[-2:]
        if "branch" in each.spec.traits
    ]
    loops = {each.fields["target"]: index for index, each in branches if each.fields["target"] <= index}
    nesting = Counter(loops.keys())
    nesting.subtract(end + 1 for end in loops.values())
    depths = list(accumulate(nesting[block.index] for block in program.blocks))
    halvings = [0.0] * (len(depths) + 1)  # each applies from its block on
    for index, each in branches:
        target = each.fields["target"]
        if target > index and depths[target] == depths[index]:
            step = -log2(_DIVERGENT_CHANCE if "reads_exec" in each.spec.traits else _UNIFORM_CHANCE)
            halvings[index + 1] += step
            halvings[target] -= step
    return [0.5**total * loop_trips(depth) for total, depth in zip(accumulate(halvings), depths, strict=False)]
