"""The ways in which an instruction can be encoded. It is decided only here, before and after allocation.

A temporary is assumed to get whatever register a form asks for: VCC, a low number, that of a tied operand. Overlaps
that `ResultSlot.apart` forbids are left to the allocator.
"""

from functools import lru_cache
from typing import Any, NamedTuple

from attrs import evolve

from .instruction import Instruction, Operand, Result
from .legality import encoded_size
from .locations import VCC, Const, File, Part, Reg, Source, Temp
from .machine import Machine
from .specs import Form, Spec
from .spellings import spellings

_SPACING = 16  # between canonical SGPRs, so that they keep their alignment
_HIGH_VGPRS = 128
_TEMPS = {file: [Temp(index, file, 64) for index in range(20)] for file in File}
_KEY_FIELDS = frozenset(
    ("clamp", "omod", "dpp_ctrl", "dpp8", "fi", "glc", "slc", "dlc", "scope", "th", "addr64", "idxen")
)


class _Plan(NamedTuple):
    size: int
    spec: Spec
    operands: tuple[int | Operand, ...]  # the index of a given operand, or a new constant
    form: Form


class EncodingError(Exception):
    """An earlier stage made an instruction that the machine does not have. This is a bug, not bad input."""


def fits(instruction: Instruction, machine: Machine) -> list[tuple[Instruction, Form]]:
    """Shortest first, counting literals. Each instruction is a new one, with its `form` set."""
    return [(_applied(instruction, plan), plan.form) for plan in _plans_for(instruction, machine)]


def shortest(instruction: Instruction, machine: Machine) -> Instruction | None:
    """The first instruction that `fits` gives."""
    plans = _plans_for(instruction, machine)
    return _applied(instruction, plans[0]) if plans else None


def choose_encoding(instruction: Instruction, machine: Machine) -> Instruction:
    """In place. It may become another spelling of itself."""
    if not (plans := _plans_for(instruction, machine)):
        raise EncodingError(f"{machine.name} cannot encode {instruction}")
    plan = plans[0]
    instruction.spec, instruction.operands, instruction.form = plan.spec, _arranged(instruction, plan), plan.form
    return instruction


def shortest_size(instruction: Instruction, machine: Machine) -> int | None:
    """In bytes, with the literal. None if nothing fits."""
    plans = _plans_for(instruction, machine)
    return plans[0].size if plans else None


def _arranged(given: Instruction, plan: _Plan) -> list[Operand]:
    return [given.operands[each] if isinstance(each, int) else each for each in plan.operands]


def _applied(given: Instruction, plan: _Plan) -> Instruction:
    results, operands, fields = [*given.results], _arranged(given, plan), {**given.fields}
    return evolve(
        given, spec=plan.spec, results=results, operands=operands, fields=fields, form=plan.form, partner=None
    )


def _plans_for(instruction: Instruction, machine: Machine) -> tuple[_Plan, ...]:
    """Instructions that differ only in the numbers of their registers share one answer."""
    seen: dict[object, int] = {}
    results = tuple([(_canonical(target, seen), unused, insert) for target, unused, insert in instruction.results])
    operands = tuple([(_canonical(each[0], seen), *each[1:]) for each in instruction.operands])
    fields = instruction.fields
    key = tuple([each for each in fields.items() if each[0] in _KEY_FIELDS or each[0].startswith("offset")])
    return _plans(machine, instruction.spec, results, operands, key)


def _canonical(source: Source | None, seen: dict[object, int]) -> Source | None:
    if isinstance(source, Part):
        temp, offset, size = source
        return Part(_TEMPS[temp.file][seen.setdefault((temp, offset >> 2), len(seen))], offset & 3, size)
    if source is None or isinstance(source, Const):
        return source
    file, start, size = source
    number = start >> 2
    if file is File.VGPR:
        number = seen.setdefault(number, len(seen)) + (number & _HIGH_VGPRS)
    elif file is File.SGPR and number < VCC:
        number = _SPACING * seen.setdefault(~number, len(seen)) + (number & 3)
    return Reg(file, 4 * number + (start & 3), size)


@lru_cache(maxsize=1 << 15)
def _plans(
    machine: Machine,
    spec: Spec,
    results: tuple[tuple[Any, ...], ...],
    operands: tuple[tuple[Any, ...], ...],
    fields: tuple[tuple[str, int], ...],
) -> tuple[_Plan, ...]:
    given = tuple(Operand(*each) for each in operands)
    positions = {id(operand): index for index, operand in enumerate(given)}
    permutes = any(name.startswith("dpp") for name, _ in fields)
    plans = []
    for other, arranged in [(spec, given)] if permutes else spellings(spec, given, machine):
        candidate = Instruction(other, [Result(*each) for each in results], list(arranged), dict(fields))
        for form in other.forms:
            if size := encoded_size(candidate, form, machine):
                plans.append(_Plan(size, other, tuple(positions.get(id(each), each) for each in arranged), form))
    return tuple(sorted(plans, key=lambda plan: (plan.size, plan.form.encoding == "sdwa")))
