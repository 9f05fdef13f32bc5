"""The accesses to memory that other waves can see, in the NIR and in the code, described alike."""

import heapq
import re
from collections.abc import Iterator
from graphlib import TopologicalSorter
from operator import or_
from typing import NamedTuple

from attrs import frozen

from ....emulate.cfg import BasicBlock, Cfg, Decoded
from ....emulate.footprint import register_set
from ....machine.locations import Const, Reg
from ....machine.specs import Unit
from ....nir.shader import Block, Intrinsic, Shader, blocks
from ..paths import entry_states

# A word of an intrinsic's name -> its space, and the name that a barrier has for it. What none can name is read-only.
_MEMORIES = {
    "ssbo": ("buffer", "ssbo"),
    "ubo": ("buffer", None),
    "constant": ("buffer", None),
    "global": ("global", "global"),
    "shared": ("lds", "shared"),
    "shared2": ("lds", "shared"),
}
_SPACES = {"buffer": "buffer", "global": "global", "flat": "global", "ds": "lds"}
_ADD_TID = 1 << 23  # in the last word of a descriptor: each lane has its own bytes


class Stream(NamedTuple):
    space: str
    kind: str  # "load", "store" or "atomic"


BARRIERS = Stream("", "barrier")


@frozen(eq=False)
class NirAccess:
    intrinsic: Intrinsic
    block: Block
    stream: Stream
    size: int = 1  # the bytes of a load or a store
    mode: str | None = None
    coherent: bool = False
    scalar: bool = False  # expected to go through the scalar cache


@frozen(eq=False)
class MachineAccess:
    decoded: Decoded
    run: int  # the number of the straight-line code that it is in, counting as `machine_accesses` goes
    stream: Stream
    size: int = 1


def nir_accesses(shader: Shader) -> Iterator[NirAccess]:
    for block in blocks(shader.body):
        for each in (each for each in block.instructions if isinstance(each, Intrinsic)):
            if each.indices.get("execution_scope") == "WORKGROUP":
                yield NirAccess(each, block, BARRIERS)
            for space, mode in (_MEMORIES[word] for word in each.name.split("_") if word in _MEMORIES):
                kind, flags = each.name.partition("_")[0], each.flags("access")
                if kind not in ("load", "store"):
                    yield NirAccess(each, block, Stream(space, "atomic"), 1, mode)
                    continue
                coherent = bool(flags & {"coherent", "volatile"})
                mode = None if "reorderable" in flags else mode
                scalar = "smem-amd" in flags and not coherent
                if size := _nir_size(each):
                    yield NirAccess(each, block, Stream(space, kind), size, mode, coherent, scalar)


def _nir_size(access: Intrinsic) -> int:
    """An aligned load of more than two bytes takes whole words."""
    value = access.result or access.sources[0].value
    size = value.size // 8 * (access.number("wrmask", -1) & (1 << value.components) - 1).bit_count()
    is_aligned = access.number("align_mul") >= 4 and not access.number("align_offset") % 4
    return size + -size % 4 if access.result and size > 2 and is_aligned else size


def machine_accesses(cfg: Cfg) -> Iterator[MachineAccess]:
    """In the order of the first iteration of each loop, wherever the loop is entered."""
    scratch = entry_states(cfg, 0, _scratch_words_after, or_)
    for offset, run in _forward_order(cfg):
        words = scratch[offset]
        for each in cfg.blocks[offset].code:
            words = _scratch_words(each, words)
            spec, fields = each.instruction.spec, each.instruction.fields
            prefix = each.name.partition("_")[0]
            kind = next((kind for kind in ("atomic", "load", "store") if kind in spec.traits), None)
            if each.name == "s_barrier":
                yield MachineAccess(each, run, BARRIERS)
            elif kind and spec.unit is Unit.SMEM and (fields.get("glc") or fields.get("dlc")):
                space = "buffer" if "buffer" in each.name else "global"
                yield MachineAccess(each, run, Stream(space, kind), _machine_size(each))
            elif kind and prefix in _SPACES and not (prefix == "buffer" and _last_descriptor_word(each) & words):
                space = "global" if fields.get("addr64") else _SPACES[prefix]
                yield MachineAccess(each, run, Stream(space, kind), 1 if kind == "atomic" else _machine_size(each))


def _machine_size(each: Decoded) -> int:
    if narrow := re.search(r"(byte|_[uib]8)|short|_[uib]16", each.name):
        return 1 if narrow[1] else 2
    instruction = each.instruction
    stored = instruction.operands[1:] if instruction.spec.unit is Unit.LDS else instruction.operands[-1:]
    loaded = sum(result.target.size for result in instruction.results if result.target)
    return loaded or sum(operand.source.size for operand in stored if operand.source)


def _last_descriptor_word(each: Decoded) -> int:
    descriptor = each.instruction.operands[0].source
    return register_set([descriptor.part(12, 4)]) if isinstance(descriptor, Reg) else 0


def _scratch_words(each: Decoded, words: int) -> int:
    """The SGPRs that may hold the last word of a descriptor for scratch memory, which is made from a constant."""
    written = each.footprint.writes
    if each.name not in ("s_mov_b32", "s_mov_b64"):
        return words & ~written
    source = each.instruction.operands[0].source
    is_word = source.value & _ADD_TID and source.value >> 24 == 0 if isinstance(source, Const) else False
    return words | written if is_word or each.footprint.reads & words else words & ~written


def _scratch_words_after(block: BasicBlock, words: int) -> Iterator[tuple[int, int]]:
    for each in block.code:
        words = _scratch_words(each, words)
    return ((successor, words) for successor in block.successors)


def _forward_order(cfg: Cfg) -> Iterator[tuple[int, int]]:
    """Each block after those that lead to it other than round a loop, with the number of its straight-line code."""
    sorter: TopologicalSorter[int] = TopologicalSorter({0: ()})
    path, seen = {0: iter(cfg.blocks[0].successors)}, {0}
    while path:
        last = next(reversed(path))
        if (successor := next(path[last], None)) is None:
            del path[last]
        elif successor not in path:
            sorter.add(successor, last)
            if successor not in seen:
                seen.add(successor)
                path[successor] = iter(cfg.blocks[successor].successors)
    sorter.prepare()
    ready: list[int] = []
    run, previous = 0, None
    while sorter.is_active():
        for offset in sorter.get_ready():
            heapq.heappush(ready, offset)
        sorter.done(offset := heapq.heappop(ready))
        run += not (previous and previous.successors == [offset] and len(cfg.predecessors[offset]) == 1)
        previous = cfg.blocks[offset]
        yield offset, run
