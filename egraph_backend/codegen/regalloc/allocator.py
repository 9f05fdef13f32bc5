"""Register allocation, from a program on temporaries to one on registers. docs/codegen.md has the method."""

from collections.abc import Iterator

from attrs import define, frozen

from ...machine.instruction import Instruction
from ...machine.locations import VCC, File, Part, Reg
from ...machine.machine import Machine
from ...machine.specs import COPY, ENTRY
from ...support.errors import UnsupportedError
from ..ir.program import Block, Program
from ..ir.register_sets import register_limits
from ..lower.scratch import SETUP_RULE, can_use_scratch, uses_scratch, with_scratch
from .assign import Search
from .attempt import Placement
from .checker import check_allocation
from .constraints import gather_constraints
from .demands import slots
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
    for argument in slots(program.blocks[0].instructions[0]):
        assert isinstance(argument, Part) and argument.temp.fixed
        budget = budgets[argument.file]
        budget.limit = max(budget.limit, _end(argument.temp.fixed))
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
        # Remaking constants was enough. The driver will not enable scratch, so there may be no FLAT_SCRATCH to set.
        placed = with_code(placed, lambda block: [each for each in block.instructions if each.rule != SETUP_RULE])
    final = with_code(placed, lambda block: list(_lowered(block, machine)))
    arguments = placed.blocks[0].instructions[0]
    vgprs, sgprs = _register_counts([arguments, *final.instructions()])
    copies = sum(each.rule == "copy" for each in final.instructions())
    return Allocation(final, vgprs, sgprs, spilled_vgprs, spilled_sgprs, copies)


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
    placements = {}
    for file in (File.SGPR, File.VGPR):
        budget = budgets[file]
        search = Search(constraints, ranges, file, budget.limit, hasty=budget.target is not None)
        has_no_room = budget.compact or budget.target is not None
        placement = _place(search, [budget.limit] if has_no_room else _steps(machine, file, budget.limit))
        if placement is None:
            budget.tighten(search.least - budget.limit)
            return None
        placements[file] = placement
    return rewrite(ranges, constraints.clobbers, placements), spills[File.VGPR].registers, spills[File.SGPR].registers


def _steps(machine: Machine, file: File, limit: int) -> list[int]:
    """The counts of registers beyond which a wave is lost."""
    if file is File.SGPR:
        return [limit]
    return [count for count in range(1, limit) if machine.waves(count) > machine.waves(count + 1)] + [limit]


def _place(search: Search, steps: list[int]) -> Placement | None:
    for count in steps:
        if placement := search.fit(count, at_any_cost=count == steps[-1]):
            return placement
    return None


def _lowered(block: Block, machine: Machine) -> Iterator[Instruction]:
    for instruction in block.instructions:
        if instruction.spec is COPY:
            yield from lower_copy(instruction, machine)
        elif instruction.spec is not ENTRY:
            yield instruction


def _end(register: Reg) -> int:
    return register.start + register.size + 3 >> 2


def _register_counts(code: list[Instruction]) -> tuple[int, int]:
    registers = {each for instruction in code for each in slots(instruction) if isinstance(each, Reg)}
    vgprs = max((_end(each) for each in registers if each.file is File.VGPR), default=1)
    sgprs = max((_end(each) for each in registers if each.file is File.SGPR and each.number < VCC), default=0)
    return vgprs, sgprs
