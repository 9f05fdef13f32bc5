"""Whole machine programs for tests, from text or from bytes."""

from attrs import evolve

from egraph_backend.asm.assemble import assemble
from egraph_backend.asm.decode import decode
from egraph_backend.machine.locations import SCC
from egraph_backend.machine.program import Block, Instruction, Operand, Program, Result
from egraph_backend.machine.specs import COPY, FENCE, KEEP
from tests.support.instructions import instruction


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
    return _split(dict(enumerate(code)))


def decoded_program(code, machine):
    return _split(decode(code, machine))


def listing(program, machine):
    """In LLVM's syntax. A branch ends in the index of the line that it goes to."""
    lines = assemble(program, machine).listing
    starts = [sum(len(block.instructions) for block in program.blocks[:index]) for index in range(len(program.blocks))]
    return [
        f"{each.spec.name} {starts[each.fields['target']]}" if "branch" in each.spec.traits else text
        for (_, text, _), each in zip(lines, program.instructions(), strict=True)
    ]


def _with_scc(given: Instruction):
    if definition := given.spec.definition:
        given.results += [Result(SCC) for each in definition.results if each.type == "scc"]
        given.operands += [Operand(SCC) for each in definition.parameters if each.type == "scc"]
    return given


def _split(code):
    """`code` is by position, and so are the targets of its branches."""
    branches = [each for each in code.values() if "branch" in each.spec.traits]
    targets = {each.fields["target"] for each in branches}
    blocks, index_of = [], {}
    for position, each in code.items():
        if not blocks or position in targets or blocks[-1].instructions[-1] in branches:
            index_of[position] = len(blocks)
            blocks.append(Block(len(blocks)))
        blocks[-1].instructions.append(each)
    for block in blocks:
        last = block.instructions[-1]
        if last.spec.name not in ("s_branch", "s_endpgm") and block is not blocks[-1]:
            block.successors.append(block.index + 1)
        if last in branches:
            last.fields["target"] = index_of[last.fields["target"]]
            block.successors.append(last.fields["target"])
        block.lane_successors = list(block.successors)
    loops = {top: block.index for block in blocks for top in block.successors if top <= block.index}
    for block in blocks:
        block.loop_depth = sum(top <= block.index <= end for top, end in loops.items())
    return Program(blocks)
