"""Image instructions: their shortest form, and the hazards of separate addresses (NSA)."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise

from attrs import define

from ...machine.images import DATA, FIRST_ADDRESS, image_spec
from ...machine.instruction import Instruction, Operand
from ...machine.locations import Reg, vgpr
from ...machine.machine import Machine
from ...machine.memory_model import uses_sampler
from ...machine.specs import Spec, Unit
from ..ir.program import Block, Program
from ..ir.register_sets import EXEC_PAIR, written_by
from .control import control
from .dataflow import BitSets, rewrite_forward

_POINT_SAMPLES = ("image_sample", "image_sample_l", "image_sample_lz")
_SIZE_WITHOUT_NSA = 8


def paths_of(spec: Spec, machine: Machine) -> tuple[bool, bool]:
    """Whether a vector load may go through the sampler, and whether past it (ACO's get_vmem_type)."""
    is_sample = uses_sampler(spec)
    return is_sample, not is_sample or (spec.name in _POINT_SAMPLES and machine.has("point_sample_accel"))


def has_nsa(instruction: Instruction, words: int = 1) -> bool:
    """With at least so many further words for its addresses."""
    form = instruction.form
    return form is not None and form.encoding == "mimg" and form.size >= _SIZE_WITHOUT_NSA + 4 * words


def join_addresses(instruction: Instruction, machine: Machine) -> None:
    """In place, if they have come to lie in a row."""
    (form,) = instruction.spec.forms
    addresses = [each.source for each in instruction.operands[FIRST_ADDRESS:] if isinstance(each.source, Reg)]
    if all(first.number + -(-first.size // 4) == second.number for first, second in pairwise(addresses)):
        size, data = sum(slot.size for slot in form.sources[FIRST_ADDRESS:]), form.sources[DATA]
        data_size, tfe = (data if data.vgpr else form.results[0]).size, bool(instruction.fields.get("tfe"))
        instruction.spec = image_spec(machine, instruction.spec.name, data_size, (size,), tfe)
        instruction.operands = [*instruction.operands[:FIRST_ADDRESS], Operand(vgpr(addresses[0].number, size // 4))]


def separate_nsa_from_writelanes(program: Program, machine: Machine) -> None:
    """ACO's waNsaCannotFollowWritelane."""
    _separate(program, machine, lambda each: each.spec.name == "v_writelane_b32", words=1)


def separate_nsa_from_exec_writes(program: Program, machine: Machine) -> None:
    _separate(program, machine, lambda each: each.spec.unit is Unit.SALU and written_by(each) & EXEC_PAIR > 0, words=2)


@define
class _Previous(BitSets):
    is_hazard: int = 0


def _separate(program: Program, machine: Machine, is_hazard: Callable[[Instruction], bool], words: int) -> None:
    if any(has_nsa(each, words) for each in program.instructions()):
        rewrite_forward(program, _Previous(), partial(_rewrite, machine, is_hazard, words))


def _rewrite(
    machine: Machine, is_hazard: Callable[[Instruction], bool], words: int, block: Block, previous: _Previous
) -> list[Instruction]:
    code = []
    for instruction in block.instructions:
        if previous.is_hazard and has_nsa(instruction, words):
            code.append(control(machine, "s_nop"))
        code.append(instruction)
        previous.is_hazard = is_hazard(instruction)
    return code
