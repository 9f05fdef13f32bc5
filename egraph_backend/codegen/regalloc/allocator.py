"""Register allocation, from a program on temporaries to one on registers. docs/codegen.md has the method."""

from attrs import define, frozen

from ...machine.instruction import Instruction
from ...machine.locations import File
from ...machine.machine import Machine
from ...machine.specs import COPY
from ...support.errors import UnsupportedError
from ..ir.liveness import parts_written
from ..ir.program import Program
from ..ir.register_sets import register_counts, register_limits
from ..lower.scratch import SETUP_RULE, can_use_scratch, uses_scratch, with_scratch
from .assign import AssignmentSearch
from .checker.check import check_allocation
from .constraints import gather_constraints
from .editing import with_code
from .legalize import legalize
from .moves import lower_copy
from .ranges import build_ranges
from .rewrite import rewrite
from .scalar_packing import pack_scalars
from .spill import Spilled, spill
from .vectors import split_vectors


@frozen
class Allocation:
    program: Program
    vgprs: int  # one more than the highest that is used
    sgprs: int  # likewise, without VCC
    spilled_vgprs: int  # registers' worth of scratch memory
    spilled_sgprs: int  # lanes of VGPRs
    copies: int  # the instructions that copies became


def allocate(
    program: Program, machine: Machine, max_vgprs: int | None = None, max_sgprs: int | None = None, verify: bool = False
) -> Allocation:
    """Leaves `program` as it is. It never takes more registers than let the workgroup start.

    A lower limit is exceeded only if the arguments or single instructions need more, or if there is no scratch memory.
    """
    most = register_limits(program, machine)
    wanted = most.at_most(max_vgprs, max_sgprs)
    budgets = {
        File.VGPR: _Budget(wanted.vgprs, most.vgprs, can_use_scratch(program, machine)),
        File.SGPR: _Budget(wanted.sgprs, most.sgprs),
    }
    for argument in parts_written(program.blocks[0].instructions[0]):
        assert argument.temp.fixed
        budget = budgets[argument.file]
        budget.limit = max(budget.limit, argument.temp.fixed.start + argument.temp.fixed.size + 3 >> 2)
    original = pack_scalars(program, machine)
    has_scratch = False
    while True:
        for file, budget in budgets.items():
            if budget.limit > budget.most:
                raise _refusal(program, file, budget)
        if not has_scratch and (budgets[File.VGPR].target is not None or uses_scratch(original)):
            original, has_scratch = with_scratch(original, machine), True
        if outcome := _attempt(original, machine, budgets):
            break
    placed, spilled_vgprs, spilled_sgprs = outcome
    if verify:
        check_allocation(original, placed, machine, budgets[File.VGPR].limit, budgets[File.SGPR].limit)
    if has_scratch and not placed.scratch_size and not uses_scratch(program):
        # Rematerialization was enough. The driver will not enable scratch, so there may be no FLAT_SCRATCH to set.
        placed = with_code(placed, lambda block: [each for each in block.instructions if each.rule != SETUP_RULE])
    final = with_code(placed, lambda block: [new for old in block.instructions for new in _lowered(old, machine)])
    vgprs, sgprs = register_counts(final, machine)
    del final.blocks[0].instructions[0]  # ENTRY, which was kept so that the arguments count
    copies = sum(each.rule == "copy" for each in final.instructions())
    return Allocation(final, max(vgprs, 1), sgprs, spilled_vgprs, spilled_sgprs, copies)


@define
class _Budget:
    """Of one register file."""

    limit: int
    most: int  # with which the workgroup can start
    can_spill: bool = True
    target: int | None = None  # the pressure to spill down to
    step: int = 1
    compact: bool = False  # long ranges are kept narrow, at the price of moves

    def tighten(self, excess: int) -> None:
        """After an attempt that failed. `excess` is how far the pressure itself was above the limit."""
        if excess <= 0 and not self.compact:
            self.compact = True
            if self.target is None:
                return
        if self.target is None and self.can_spill:
            self.target = self.limit - (excess <= 0)
        elif self.target:
            self.target = max(0, self.target - max(self.step, excess))
            self.step *= 2
        else:
            self.limit = max(self.limit + 1, min(self.most, self.limit + excess))


def _refusal(program: Program, file: File, budget: _Budget) -> UnsupportedError:
    why = (
        "spilling cannot get the shader down to that"
        if budget.can_spill
        else "spilling needs scratch memory, but the ABI has no `ring_offsets` and `scratch_offset`"
    )
    room = f"{max(budget.most, 0)} {file.name}s"
    return UnsupportedError(f"a workgroup of {program.workgroup_size} invocations leaves each wave {room}; {why}")


def _attempt(program: Program, machine: Machine, budgets: dict[File, _Budget]) -> tuple[Program, int, int] | None:
    """The program on registers and how much it spills of each file, or None after tightening a budget."""
    program = legalize(split_vectors(program, [file for file in budgets if budgets[file].compact]), machine)
    spills = {}
    for file, budget in budgets.items():  # VGPRs first: their slots may need SGPRs for an address
        spills[file] = Spilled(program)
        if budget.target is not None:
            pins = gather_constraints(program, machine).pins.keys()
            spills[file] = spill(program, machine, file, budget.target, pins, compact=budget.compact)
            program = spills[file].program
    constraints = gather_constraints(program, machine)
    ranges = build_ranges(program, constraints.clobbers, spills[File.SGPR].lane_holders)
    assignments = {}
    for file in (File.SGPR, File.VGPR):
        budget = budgets[file]
        search = AssignmentSearch(constraints, ranges, file, budget.limit, spilling=budget.target is not None)
        counts = [budget.limit]
        if file is File.VGPR and not budget.compact and budget.target is None:
            counts[:0] = [count for count in range(1, budget.limit) if machine.waves(count) > machine.waves(count + 1)]
        fits = (search.fit(count, at_any_cost=count == budget.limit) for count in counts)  # most waves first
        assignment = next(filter(None, fits), None)
        if assignment is None:
            budget.tighten(search.least - budget.limit)
            return None
        assignments[file] = assignment
    return rewrite(ranges, constraints.clobbers, assignments), spills[File.VGPR].registers, spills[File.SGPR].registers


def _lowered(instruction: Instruction, machine: Machine) -> list[Instruction]:
    return lower_copy(instruction, machine) if instruction.spec is COPY else [instruction]
