"""Exports, and the message that makes room for those of an NGG workgroup."""

from collections.abc import Sequence

from ...machine.instruction import Instruction
from ...machine.locations import M0, Const, File, Source, sgpr
from ...machine.specs import Unit
from ...translate.nodes import AllocateExports, DualSourceExport, Export
from ...translate.skeleton import Skeleton
from ..ir.builder import Builder
from .emission import Emitter

_MRT0, _DEPTH, _NULL, _DUAL_SOURCE = 0, 8, 9, 21
_EVEN_LANES = 0x5555_5555_5555_5555
_SWAP_NEIGHBOURS = {"dpp_ctrl": 0xB1, "row_mask": 0xF, "bank_mask": 0xF, "bound_ctrl": 1}


def is_pixel_export(instruction: Instruction) -> bool:
    return instruction.spec.unit is Unit.EXPORT and instruction.fields.get("dest", 0) <= _NULL


def lower_export(emitter: Emitter, export: Export) -> None:
    channels = [each and emitter.source(each) for each in export.channels]
    _emit(emitter.builder, export.dest, channels, export.done, export.valid_mask, export.compressed)


def lower_dual_source_export(emitter: Emitter, export: DualSourceExport) -> None:
    """Of each two lanes, the first export has both colours of the even one, and the second those of the odd one."""
    builder, machine = emitter.builder, emitter.builder.machine
    first, second = ([each and emitter.source(each) for each in colour] for colour in export)
    builder.emit_mask("s_mov", exact := builder.mask(), machine.exec)
    builder.emit_mask("s_wqm", machine.exec, machine.exec)
    builder.copy([even := builder.mask()], [Const(_EVEN_LANES, 8).part(0, even.size)])
    builder.emit_mask("s_not", odd := builder.mask(), even)

    def exchanged(own: Source | None, neighbours: Source | None, keeping: Source) -> Source | None:
        if own is None:
            return None
        result = builder.temp(File.VGPR, whole_wave=True)
        builder.emit("v_cndmask_b32", [result], [neighbours, own, keeping], **_SWAP_NEIGHBOURS)
        return result

    pairs = [(exchanged(a, b, even), exchanged(b, a, odd)) for a, b in zip(first, second, strict=True)]
    builder.emit_mask("s_mov", machine.exec, exact)
    for index, channels in enumerate(zip(*pairs, strict=True)):
        _emit(builder, _DUAL_SOURCE + index, channels, done=bool(index), valid_mask=False)


def lower_null_export(builder: Builder, skeleton: Skeleton) -> None:
    """From GFX11 there is no null target, and it goes to one that the shader has."""
    dest = _NULL
    if not builder.machine.has("compressed_exports"):
        nodes = (step.node for region in skeleton.regions() for step in region.steps)
        colours = (isinstance(n, DualSourceExport) or (isinstance(n, Export) and n.dest < _DEPTH) for n in nodes)
        dest = _MRT0 if any(colours) else _DEPTH
    _emit(builder, dest, [None] * 4, done=True, valid_mask=True)


def lower_allocation(emitter: Emitter, message: AllocateExports) -> None:
    emitter.builder.emit("s_mov_b32", [sgpr(M0)], [emitter.source(message.counts)])
    emitter.builder.emit("s_sendmsg.gs_alloc_req", [], [sgpr(M0)])


def _emit(
    builder: Builder, dest: int, channels: Sequence[Source | None], done: bool, valid_mask: bool, compr: bool = False
) -> None:
    vm = valid_mask and builder.machine.has("compressed_exports")
    builder.emit("exp", [], channels, dest=dest, done=int(done), vm=int(vm), compr=int(compr))
