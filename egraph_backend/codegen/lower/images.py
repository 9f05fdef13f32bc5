"""The instructions for textures, images and texel buffers."""

from collections.abc import Sequence
from functools import cache

from ...machine.images import Dim, address_sizes, image_spec
from ...machine.locations import Const, File, Part, Source
from ...machine.machine import Machine
from ...support.errors import UnsupportedError
from ...translate.nodes import Image
from ..ir.builder import Builder
from .emission import Emitter
from .memory import atomic_spec

_DIMS = dict(zip(("1d", "2d", "3d", "cube", "1darray", "2darray", "2dmsaa", "2darraymsaa"), Dim, strict=True))


def lower_image(emitter: Emitter, image: Image) -> None:
    builder, machine = emitter.builder, emitter.builder.machine
    descriptor = builder.collect(File.SGPR, [*map(emitter.source, image.descriptor)])
    address = [*map(emitter.source, image.address)]
    data = _whole_words(builder, [*map(emitter.source, image.data)]) if image.data else None
    if image.dimension == "buffer":
        _lower_texel_buffer(builder, image, descriptor, builder.collect(File.VGPR, address), data)
        return
    name = _atomics(machine).get(image.operation, f"image_{image.operation}")
    if name not in machine.specs:
        raise UnsupportedError(f"{machine.name} has no `{image.operation}` on images")
    sampler = builder.collect(File.SGPR, [*map(emitter.source, image.sampler)]) if image.sampler else None
    addresses = _addresses(builder, name, address, image.wqm_address)
    target = image.target
    if target and image.d16 and "gather" in machine.specs[name].traits and machine.has("gather_d16_bug"):
        target = builder.temp(File.VGPR, 16)  # it writes two registers, but must be given four
    if target and image.tfe:  # where a texel is not resident, its registers keep these (ACO's emit_tfe_init)
        data = builder.collect(File.VGPR, [Const(0, 4)] * (target.size // 4))
    sized = data or target
    assert sized
    spec = image_spec(machine, name, sized.size, tuple(each.size for each in addresses), image.tfe)
    fields = {"dmask": image.dmask, "dim": _DIMS[image.dimension], "a16": image.a16, "d16": image.d16}
    fields |= {"tfe": image.tfe, "unorm": "sampler" not in spec.traits and "resinfo" not in spec.traits}
    fields |= machine.chip.memory.bits(spec, image.access)
    operands = [descriptor, sampler, data, *addresses]
    instruction = builder.emit(spec, [target] * len(spec.forms[0].results), operands, **_numbers(fields))
    instruction.access = image.access
    if target and image.target and target is not image.target:
        builder.copy([image.target], [target.part(0, image.target.size)])


def _lower_texel_buffer(builder: Builder, image: Image, descriptor: Part, index: Part, data: Part | None) -> None:
    machine, channels, target = builder.machine, image.dmask.bit_count(), image.target
    if image.operation in ("load", "store"):
        spec = machine.specs[f"buffer_{image.operation}_format_{'d16_' if image.d16 else ''}{'xyzw'[:channels]}"]
        size = channels * (2 if image.d16 else 4)
        data, target = (each and each.part(0, size) for each in (data, target))
        if image.target and size < image.target.size:
            builder.undefine([image.target])
    else:
        bits = 32 * channels // (2 if "cmpxchg" in image.operation else 1)
        spec = atomic_spec(machine, "buffer", image.operation, bits, returns=True)
    operands: list[Source | None] = [descriptor, index, None if machine.has("vbuffer") else Const(0, 4)]
    fields = machine.chip.memory.bits(spec, image.access)
    results = [target] * len(spec.forms[0].results)
    builder.emit(spec, results, [*operands, data] if data else operands, idxen=1, **fields).access = image.access


def _addresses(builder: Builder, name: str, words: Sequence[Source], wqm_address: Part | None) -> list[Part]:
    """With NSA, each word stays in the register that it is in."""
    if wqm_address:
        builder.copy([wqm_address.part(4 * index, each.size) for index, each in enumerate(words)], words)
        return [wqm_address]
    addresses, start = [], 0
    for size in address_sizes(builder.machine, name, len(words)):
        addresses.append(_gather(builder, words[start : start + size // 4], stride=4))
        start += size // 4
    return addresses


def _whole_words(builder: Builder, pieces: Sequence[Source]) -> Part:
    return _gather(builder, pieces, stride=pieces[0].size)


def _gather(builder: Builder, pieces: Sequence[Source], stride: int) -> Part:
    """Whole VGPRs with a piece at each multiple of `stride`. Nothing reads the bytes between and after."""
    size = stride * len(pieces)
    if size % 4 == 0 and all(piece.size == stride for piece in pieces):
        return builder.collect(File.VGPR, pieces)
    whole = builder.temp(File.VGPR, size + -size % 4)
    builder.undefine([whole])
    builder.copy([whole.part(stride * index, piece.size) for index, piece in enumerate(pieces)], pieces)
    return whole


def _numbers(fields: dict[str, int]) -> dict[str, int]:
    return {name: int(value) for name, value in fields.items()}


@cache
def _atomics(machine: Machine) -> dict[str, str]:
    """The instructions' names, by NIR's names for their operations."""
    specs = (each for each in machine.specs.values() if "image" in each.traits and "atomic" in each.traits)
    return {str(spec.traits["atomic"][0]): spec.name for spec in specs}
