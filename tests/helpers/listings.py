"""Whole machine programs for tests, from text or from bytes."""

from attrs import evolve

from egraph_backend.asm.assemble import assemble
from egraph_backend.asm.disassemble import split_into_blocks
from egraph_backend.check.static.hazards import check_hazards
from egraph_backend.check.static.waits import check_waits
from egraph_backend.codegen.finish.passes import finish
from egraph_backend.machine.instruction import Instruction, Operand, Result
from egraph_backend.machine.loading import load_machine
from egraph_backend.machine.locations import SCC
from egraph_backend.machine.specs import COPY, FENCE, KEEP
from tests.helpers.instructions import instruction


def program_of(text, machine):
    """On each line an instruction as `instruction` reads it, with SCC left out, or a `label:`.

    A branch ends in `-> label`. An s_endpgm is added.
    """
    machine = evolve(machine, specs={**machine.specs, **{spec.name: spec for spec in (COPY, FENCE, KEEP)}})
    code, labels, branches = [], {}, []
    for line in filter(None, map(str.strip, f"{text}\ns_endpgm".splitlines())):
        if line.endswith(":"):
            labels[line[:-1]] = len(code)
            continue
        line, _, label = line.partition(" -> ")
        code.append(_with_scc(instruction(line, machine)))
        if label:
            branches.append((code[-1], label))
    for branch, label in branches:
        branch.fields["target"] = labels[label]
    return split_into_blocks(dict(enumerate(code)))


def listing(program, machine):
    """In LLVM's syntax. A branch ends in the index of the line that it goes to."""
    lines = assemble(program, machine).listing
    starts = [sum(len(block.instructions) for block in program.blocks[:index]) for index in range(len(program.blocks))]
    return [
        f"{each.spec.name} {starts[each.fields['target']]}" if "branch" in each.spec.traits else text
        for (_, text, _), each in zip(lines, program.instructions(), strict=True)
    ]


def finished_listing(text, target, wave_size=64):
    """Without the s_endpgm. The checkers must find nothing in it."""
    machine = load_machine(target, wave_size)
    program = program_of(text, machine)
    finish(program, machine)
    code = assemble(program, machine).code
    assert check_waits(code, machine) + check_hazards(code, machine) == []
    return listing(program, machine)[:-1]


def _with_scc(given: Instruction):
    if definition := given.spec.definition:
        given.results += [Result(SCC) for each in definition.results if each.type == "scc"]
        given.operands += [Operand(SCC) for each in definition.parameters if each.type == "scc"]
    return given
