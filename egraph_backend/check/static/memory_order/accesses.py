"""The accesses to memory that other waves can see, in the NIR and in the code, described alike."""

import heapq
from collections.abc import Iterator
from graphlib import TopologicalSorter
from operator import or_
from typing import NamedTuple

from attrs import frozen

from ....emulate.cfg import ARRIVALS, Cfg, Decoded
from ....emulate.register_sets import register_set
from ....machine.locations import Const, Reg
from ....machine.memory_model import Space
from ....machine.specs import Unit
from ....nir.intrinsics import Effect
from ....nir.shader import Block, Intrinsic, Shader, Texture, blocks
from ..paths import forward_dataflow

# As a barrier names them.
_MODES = {Space.BUFFER: "ssbo", Space.GLOBAL: "global", Space.LDS: "shared", Space.IMAGE: "image"}
_SPACES = {"buffer": "buffer", "global": "global", "flat": "global", "ds": "lds"}
_ADD_TID = 1 << 23  # in the last word of a descriptor: each lane has its own bytes


class Stream(NamedTuple):
    space: str
    kind: str  # "load", "store" or "atomic"


BARRIERS = Stream("", "barrier")
# From GFX10, these let the pixels' waves start before this one has ended (ACO's is_pos_prim_export).
EXPORTS = Stream("", "export")
_POSITION_AND_PRIMITIVE = range(12, 21)
RING = Stream("ring", "store")  # of a vertex's attributes


@frozen(eq=False)
class NirAccess:
    intrinsic: Intrinsic
    block: Block
    stream: Stream
    size: int = 1  # the bytes of a load or a store
    mode: str | None = None  # None if it is read-only, so that no fence orders it
    coherent: bool = False
    scalar: bool = False  # expected to go through the scalar cache


@frozen(eq=False)
class MachineAccess:
    decoded: Decoded
    run: int  # the number of the straight-line code that it is in, counting as `machine_accesses` goes
    stream: Stream
    size: int = 1


def nir_accesses(shader: Shader) -> Iterator[NirAccess]:
    starts_early = shader.abi.chip.has("store_counter")
    for block in blocks(shader.body):
        for each in (each for each in block.instructions if isinstance(each, Intrinsic)):
            if each.indices.get("execution_scope") == "WORKGROUP":
                yield NirAccess(each, block, BARRIERS)
            info, flags = each.info, each.flags("access")
            if each.name == "export_amd" and each.number("base") in _POSITION_AND_PRIMITIVE and starts_early:
                yield NirAccess(each, block, EXPORTS)
            if not info.space or info.space is Space.SCRATCH or "table" in info.sources:
                continue
            if info.space is Space.IMAGE or "index" in info.sources:
                yield from _image_or_vertex_access(each, block)
            elif info.effect in (Effect.ATOMIC, Effect.APPEND):
                yield NirAccess(each, block, Stream(info.space.value, "atomic"), 1, _MODES[info.space])
            elif size := _nir_size(each):
                stream = Stream(info.space.value, "load" if info.effect is Effect.LOAD else "store")
                mode = None if info.read_only or "reorderable" in flags else _MODES[info.space]
                coherent = bool(flags & {"coherent", "volatile"})
                yield NirAccess(each, block, stream, size, mode, coherent, "smem-amd" in flags and not coherent)


def _image_or_vertex_access(access: Intrinsic, block: Block) -> Iterator[NirAccess]:
    """Each is one instruction. Samples and loads of vertices are left out: no fence orders them."""
    info, flags = access.info, access.flags("access")
    coherent = bool(flags & {"coherent", "volatile"})
    if info.space is Space.IMAGE or "uses-format-amd" in flags:
        if not isinstance(access, Texture) or access.name.startswith(("txf", "fragment_")):
            mode = None if info.read_only or "reorderable" in flags else "image"
            yield NirAccess(access, block, Stream("image", info.effect.name.lower()), 1, mode, coherent)
    elif info.effect is Effect.STORE and "is-swizzled-amd" in flags:
        yield NirAccess(access, block, RING, _nir_size(access), "shader_out", coherent)


def _nir_size(access: Intrinsic) -> int:
    """An aligned load of more than two bytes takes whole words."""
    value = access.result or access.roles["data"].value
    size = value.size // 8 * (access.number("wrmask", -1) & (1 << value.components) - 1).bit_count()
    is_aligned = access.number("align_mul") >= 4 and not access.number("align_offset") % 4
    return size + -size % 4 if access.result and size > 2 and is_aligned else size


def machine_accesses(cfg: Cfg) -> Iterator[MachineAccess]:
    """In the order of the first iteration of each loop, wherever the loop is entered."""
    scratch = {each.offset: words for each, words in forward_dataflow(cfg, 0, _scratch_words, or_)}
    for offset, run in _forward_order(cfg):
        for each in cfg.blocks[offset].code:
            spec, fields = each.spec, each.instruction.fields
            prefix, words = each.name.partition("_")[0], scratch[each.offset]
            kind = next((kind for kind in ("atomic", "load", "store") if kind in spec.traits), None)
            if each.name in ARRIVALS:
                yield MachineAccess(each, run, BARRIERS)
            elif spec.unit is Unit.EXPORT and fields.get("dest") in _POSITION_AND_PRIMITIVE:
                yield MachineAccess(each, run, EXPORTS)
            elif kind and (prefix in ("image", "tbuffer") or "formatted" in spec.traits or fields.get("idxen")):
                if stream := _image_or_vertex_stream(each, kind):
                    yield MachineAccess(each, run, stream, _machine_size(each) if stream == RING else 1)
            elif kind and spec.unit is Unit.SMEM and any(map(fields.get, ("glc", "dlc", "scope"))):
                space = "buffer" if "buffer" in each.name else "global"
                yield MachineAccess(each, run, Stream(space, kind), _machine_size(each))
            elif kind and prefix in _SPACES and not (prefix == "buffer" and _last_descriptor_word(each) & words):
                space = "global" if fields.get("addr64") else _SPACES[prefix]
                yield MachineAccess(each, run, Stream(space, kind), 1 if kind == "atomic" else _machine_size(each))


def _image_or_vertex_stream(each: Decoded, kind: str) -> Stream | None:
    traits = each.spec.traits
    if not {"sampler", "resinfo", "typed"}.isdisjoint(traits):
        return None
    if "image" in traits or "formatted" in traits or kind == "atomic":
        return Stream("image", kind)
    return RING if kind == "store" else None


def _machine_size(each: Decoded) -> int:
    if narrow := each.spec.traits.get("zero_extends") or each.spec.traits.get("sign_extends"):
        return int(narrow[0]) // 8
    instruction = each.instruction
    stored = instruction.operands[1:] if instruction.spec.unit is Unit.LDS else instruction.operands[-1:]
    loaded = sum(result.target.size for result in instruction.results if result.target)
    return loaded or sum(operand.source.size for operand in stored if operand.source)


def _last_descriptor_word(each: Decoded) -> int:
    descriptor = each.instruction.operands[0].source
    return register_set([descriptor.part(12, 4)]) if isinstance(descriptor, Reg) else 0


def _scratch_words(each: Decoded, words: int) -> int:
    """The SGPRs that may hold the last word of a descriptor for scratch memory, which is made from a constant."""
    written = each.writes
    if each.name not in ("s_mov_b32", "s_mov_b64"):
        return words & ~written
    source = each.instruction.operands[0].source
    is_word = source.value & _ADD_TID and source.value >> 24 == 0 if isinstance(source, Const) else False
    return words | written if is_word or each.reads & words else words & ~written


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
