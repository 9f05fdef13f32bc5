"""The control-flow graph of encoded code: the instructions that can be reached from its first byte."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

from attrs import frozen

from ..asm.decode import decode_at
from ..machine.images import FIRST_ADDRESS, Dim, address_words
from ..machine.instruction import Instruction
from ..machine.locations import Const, Reg
from ..machine.machine import Machine
from ..machine.specs import Spec, Unit
from ..support.errors import InputError, UnsupportedError
from .counters import Queue, queues_of, uses_sampler, wait_limits
from .register_sets import register_set

_DEALLOCATE = 3  # a message
ARRIVALS = ("s_barrier", "s_barrier_signal")  # after which the other waves may go on


class Decoded(NamedTuple):
    offset: int
    following: int  # the offset of the next instruction
    instruction: Instruction
    spec: Spec
    reads: int  # the register set of the operands; not the exec that every vector instruction obeys
    writes: int
    queues: tuple[Queue, ...]  # if any, the results arrive later
    holds: int = 0  # what an export reads only when its turn comes: its operands, and exec
    awaits: Mapping[str, int] | None = None  # its `wait_limits`, which hold before it reads or writes anything

    @property
    def name(self) -> str:
        return self.spec.name

    def conflicts(self, loading: int, queue: Queue) -> int:
        """Which registers of a load in flight it touches. Loads of one queue may overwrite each other, in order."""
        follows = queue.in_order and self.queues == (queue,)
        return loading & (self.reads if follows else self.reads | self.writes)

    def races(self, load: "Decoded", queue: Queue) -> int:
        """Where they may not: the registers that either load may write last, in a lane that both have."""
        if not self.writes & load.writes or self.queues != (queue,):
            return 0
        if uses_sampler(self.spec) != uses_sampler(load.spec):
            return self.writes & load.writes
        if queue.writes_in_order:
            return 0
        ours, theirs = (each.instruction.results[0].target for each in (self, load))
        are_halves = ours and theirs and ours.size == theirs.size == 2 and ours != theirs
        return 0 if are_halves else self.writes & load.writes

    def __str__(self) -> str:
        return f"{self.spec.mnemonic} at {self.offset:#x}"


@frozen(eq=False)
class BasicBlock:
    """It also ends after a barrier, and after a change of the float mode."""

    code: Sequence[Decoded]
    taken: int | None  # where its last instruction may branch to
    falls_to: int | None

    @property
    def successors(self) -> list[int]:
        return [each for each in (self.taken, self.falls_to) if each is not None]


@frozen(eq=False, slots=False)
class Cfg:
    machine: Machine
    blocks: Mapping[int, BasicBlock]  # by offset, in order

    def __iter__(self) -> Iterator[Decoded]:
        for block in self.blocks.values():
            yield from block.code

    @cached_property
    def predecessors(self) -> Mapping[int, Sequence[Decoded]]:
        """For each offset, the instructions that can run just before."""
        before: dict[int, list[Decoded]] = {each.offset: [] for each in self}
        for block in self.blocks.values():
            for each in block.code[:-1]:
                before[each.following].append(each)
            for successor in block.successors:
                before[successor].append(block.code[-1])
        return before


@lru_cache(maxsize=2)  # the emulator and the checkers look at the same code in turn
def decode_cfg(code: bytes, machine: Machine) -> Cfg:
    decoded: dict[int, Decoded] = {}
    exits: dict[int, tuple[int | None, int | None]] = {}  # of each instruction that ends a block
    leaders, waiting = {0}, [0]
    while waiting:
        offset, line = waiting.pop(), []
        while offset not in decoded:
            if not 0 <= offset < len(code):
                raise InputError(f"control flow leaves the code, at offset {offset:#x}")
            line.append(decoded.setdefault(offset, _decode(code, offset, machine)))
            if _ends_block(line[-1].spec):
                exits[offset] = _exits(line)
                successors = [each for each in exits[offset] if each is not None]
                leaders.update(successors)
                waiting += successors
                break
            offset = line[-1].following
        else:
            leaders.add(offset)

    def block(offset: int) -> BasicBlock:
        body = [decoded[offset]]
        while body[-1].offset not in exits and body[-1].following not in leaders:
            body.append(decoded[body[-1].following])
        return BasicBlock(body, *exits.get(body[-1].offset, (None, body[-1].following)))

    return Cfg(machine, {offset: block(offset) for offset in sorted(leaders)})


def _decode(code: bytes, offset: int, machine: Machine) -> Decoded:
    instruction, size = decode_at(code, offset, machine)
    halves = instruction.halves
    reads = register_set(operand.source for half in halves for operand in half.operands)
    if "get_lod" in instruction.spec.traits:
        reads = _read_by_level_query(instruction, machine)
    writes = register_set(result.target for half in halves for result in half.results)
    if "writes_exec" in instruction.spec.traits:
        writes |= register_set([machine.exec])
    queues, holds, awaits = queues_of(instruction, machine), 0, wait_limits(instruction, machine)
    if instruction.spec.unit is Unit.EXPORT:
        holds = reads | register_set([machine.exec])
    return Decoded(offset, offset + size, instruction, instruction.spec, reads, writes, queues, holds, awaits)


def _read_by_level_query(query: Instruction, machine: Machine) -> int:
    """A layer has no part in the level, and ACO leaves whatever is in that register."""
    fields, sources = query.fields, [each.source for each in query.operands]
    dim = Dim(fields.get("dim", Dim.D1))
    count = address_words(query.spec, dim if dim is Dim.CUBE else dim.axes - 1, bool(fields.get("a16")), machine)
    words = [each.part(at, 4) for each in sources[FIRST_ADDRESS:] if each for at in range(0, each.size, 4)]
    return register_set(sources[:FIRST_ADDRESS] + words[:count])


def uses_dpp(instruction: Instruction) -> bool:
    return instruction.form is not None and "dpp" in instruction.form.encoding


def releases_vgprs(instruction: Instruction, machine: Machine) -> bool:
    is_message = instruction.spec.name == "s_sendmsg"
    return is_message and machine.has("dealloc_vgprs") and instruction.fields.get("imm") == _DEALLOCATE


def _ends_block(spec: Spec) -> bool:
    stops = spec.name in ("s_barrier", "s_barrier_wait", "s_endpgm")
    return "branch" in spec.traits or "writes_mode" in spec.traits or stops


def _exits(line: Sequence[Decoded]) -> tuple[int | None, int | None]:
    last = line[-1]
    if last.name == "s_setpc_b64":
        return _far_target(line), None
    taken = last.instruction.fields["target"] if "branch" in last.spec.traits else None
    return taken, None if last.name in ("s_branch", "s_endpgm") else last.following


def _far_target(line: Sequence[Decoded]) -> int:
    """A branch that is too long for 16 bits adds its distance to what s_getpc_b64 gives."""
    pair = line[-1].instruction.operands[0].source
    low_word = register_set([pair.part(0, 4)]) if isinstance(pair, Reg) else 0
    distance = 0
    for each in reversed([each for each in line if each.writes & low_word]):
        sources = [operand.source for operand in each.instruction.operands]
        constants = [source.value for source in sources if isinstance(source, Const)]
        if each.name == "s_getpc_b64":
            return (each.following + distance) % 2**32
        if each.name in ("s_add_u32", "s_addc_u32") and len(constants) == 1 and each.reads == low_word:
            distance += constants[0]
        elif (each.name, constants) != ("s_bitset0_b32", [0]):  # SCC may travel in the lowest bit
            break
    raise UnsupportedError(f"cannot tell where {line[-1]} goes")
