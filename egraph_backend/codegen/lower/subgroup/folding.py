"""Folding a move between lanes into the instruction that uses it: DPP permutes any first operand for free."""

from collections import Counter

from attrs import define, evolve, field

from ....machine.fitting import shortest_size
from ....machine.instruction import Instruction, Operand
from ....machine.locations import Part, Temp
from ....machine.machine import Machine
from ....machine.specs import COPY, Unit
from ....machine.spellings import spellings
from ...ir.liveness import parts_read, parts_written, writes_exec
from ...ir.program import Block, Program

_Word = tuple[Temp, int]
_MOST_USERS = 3  # each grows by a word


@define(eq=False)
class _Moved:
    move: Instruction
    unseen: int  # the reads of its result that are yet to be found
    copies: list[tuple[Instruction, Part]] = field(factory=list)  # that hand its result on, with their targets
    users: list[tuple[int, Part]] = field(factory=list)  # by their place in the block, with what they read

    @property
    def source(self) -> _Word:
        return _words(parts_read(self.move)[0])[0]


def with_dpp(
    instruction: Instruction,
    moved: Part,
    source: Part,
    fields: dict[str, int],
    machine: Machine,
    old: Part | None = None,
) -> Instruction | None:
    """The instruction reading `source` through DPP in place of `moved`. Lanes that get nothing keep `old`."""
    spec = instruction.spec
    if spec.unit is not Unit.VALU or "cross_lane" in spec.traits or "dpp_ctrl" in instruction.fields:
        return None
    for other, (first, *rest) in spellings(spec, tuple(instruction.operands), machine):
        if first.source == moved:
            operands = [first._replace(source=source), *rest, *([Operand(old)] if old else [])]
            folded = evolve(instruction, spec=other, operands=operands, fields=instruction.fields | fields)
            if shortest_size(folded, machine):
                return folded
    return None


def fold_lane_moves(program: Program, machine: Machine) -> None:
    """On temporaries, in place. All users of a move must take it: in its block, before exec or its source changes."""
    blocks = [block for block in program.blocks if any(map(_is_lane_move, block.instructions))]
    if not blocks:
        return
    reads = Counter(word for each in program.instructions() for part in parts_read(each) for word in _words(part))
    writes = Counter(word for each in program.instructions() for part in parts_written(each) for word in _words(part))
    for block in blocks:
        _fold_block(block, machine, reads, writes)


def _fold_block(block: Block, machine: Machine, reads: Counter[_Word], writes: Counter[_Word]) -> None:
    code, folded = block.instructions, []
    for moved in sorted(_moves(block, reads, writes), key=lambda each: len(each.users)):
        users = {index: _folded(code[index], part, moved.move, machine) for index, part in moved.users}
        if not moved.unseen and 0 < len(users) == len(moved.users) <= _MOST_USERS and all(users.values()):
            for index, user in users.items():
                code[index] = user or code[index]
            folded.append(moved)
    _remove(block, folded)


def _moves(block: Block, reads: Counter[_Word], writes: Counter[_Word]) -> list[_Moved]:
    def is_written_once(part: Part) -> bool:
        return part.offset % 4 == 0 and [writes[word] for word in _words(part)] == [1]

    found: list[_Moved] = []
    holders: dict[_Word, _Moved] = {}
    for index, instruction in enumerate(block.instructions):
        if _is_lane_move(instruction):
            if is_written_once(target := parts_written(instruction)[0]):
                found.append(_Moved(instruction, reads[_words(target)[0]]))
                holders[_words(target)[0]] = found[-1]
        elif instruction.spec is COPY:
            for (copy, *_), (original, *_) in zip(instruction.results, instruction.operands, strict=True):
                if not (isinstance(copy, Part) and isinstance(original, Part) and original.offset % 4 == 0):
                    continue
                if (moved := holders.get(_words(original)[0])) and is_written_once(copy):
                    moved.unseen += reads[_words(copy)[0]] - 1
                    moved.copies.append((instruction, copy))
                    holders[_words(copy)[0]] = moved
        else:
            for part in parts_read(instruction) if holders else ():
                if moved := holders.get(_words(part)[0]):
                    moved.unseen -= 1
                    moved.users.append((index, part))
        if writes_exec(instruction):
            holders.clear()
        elif holders and (changed := {w for part in parts_written(instruction) for w in _words(part) if writes[w] > 1}):
            holders = {word: moved for word, moved in holders.items() if moved.source not in changed}
    return found


def _folded(user: Instruction, part: Part, move: Instruction, machine: Machine) -> Instruction | None:
    source, offset = parts_read(move)[0], part.offset % 4
    if offset + part.size > source.size or (offset and "fi" in move.fields):  # a copy would miss the inactive lanes
        return None
    return with_dpp(user, part, source.part(offset, part.size), move.fields, machine)


def _remove(block: Block, folded: list[_Moved]) -> None:
    for copy, target in (each for moved in folded for each in moved.copies):
        index = [result.target for result in copy.results].index(target)
        del copy.results[index], copy.operands[index]
    moves = {moved.move for moved in folded}
    block.instructions = [
        each for each in block.instructions if each not in moves and (each.results or each.spec is not COPY)
    ]


def _is_lane_move(instruction: Instruction) -> bool:
    """One that writes all lanes, with zero where the source is missing."""
    return (
        instruction.spec.name == "v_mov_b32" and "bound_ctrl" in instruction.fields and len(instruction.operands) == 1
    )


def _words(part: Part) -> list[_Word]:
    return [(part.temp, index) for index in range(part.offset // 4, (part.offset + part.size + 3) // 4)]
