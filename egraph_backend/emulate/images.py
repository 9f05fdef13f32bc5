"""Image instructions, and buffer instructions with a format."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from ..lang.lane_integers import Lanes, signed
from ..lang.meanings import Settings
from ..launch.errors import Fault
from ..launch.images.buffers import typed_format
from ..launch.images.descriptors import TYPES
from ..launch.images.fields import generation_of
from ..launch.images.formats import Format
from ..launch.images.samplers import read_sampler
from ..launch.images.sampling import Request, TextureUnit
from ..launch.images.texels import NULL_FORMAT, TexelAddresses, Texels
from ..launch.images.views import View, axes_of, coordinates_of, read_view
from ..machine.images import DATA, DESCRIPTOR, SAMPLER
from ..machine.instruction import Instruction
from ..machine.specs import DstUnused
from .addressing import Addresses, descriptor_words, locate_in_records
from .cfg import Decoded
from .image_addresses import AddressWords
from .memory_instructions import atomic_executor, data_registers, of_active_lanes, sparing_helpers, write_memory
from .operands import register
from .wave import Executor, Wave


def texel_executor(decoded: Decoded, settings: Settings) -> Executor:
    instruction, traits = decoded.instruction, decoded.spec.traits
    if "msaa" in traits:
        raise Fault("it is not emulated")
    if "image" in traits and not instruction.fields.get("dmask"):
        raise Fault("its `dmask` is empty")
    execute: Executor
    if "atomic" in traits:
        execute = atomic_executor(instruction, decoded.offset, settings, partial(_atomic_target, decoded))
    elif "store" in traits:
        execute = partial(_store, decoded)
    elif "formatted" in traits:
        execute = sparing_helpers(instruction, partial(_load, decoded))
    else:
        execute = partial(_sample if "sampler" in traits else _resinfo if "resinfo" in traits else _load, decoded)
    return lambda wave: execute(wave) if wave.active.mask else None


def _view(instruction: Instruction, wave: Wave) -> View | None:
    dispatch, words = wave.context.dispatch, descriptor_words(wave, instruction.operands[DESCRIPTOR].source)
    return read_view(wave.machine.chip, words, dispatch.resource_at if dispatch else None)


def _dimension(instruction: Instruction, view: View, wave: Wave) -> str:
    """Before GFX10 an instruction says only whether it has a layer, and the descriptor says the rest."""
    if generation_of(wave.machine.chip).instructions_have_dim:
        return TYPES[instruction.fields.get("dim", 0)]
    has_layer, kind = instruction.fields.get("da"), view.type.replace("array", "")
    if kind == "cube" and not has_layer:
        raise view.misfit("is a cube, but the instruction lacks `da`")
    return f"{kind[:2]}array{kind[2:]}" if has_layer and kind not in ("3d", "cube") else kind


def _channels(instruction: Instruction) -> list[int]:
    if formatted := instruction.spec.traits.get("formatted"):
        return list(range(int(formatted[0])))
    return [channel for channel in range(4) if instruction.fields["dmask"] >> channel & 1]


def _address_size(instruction: Instruction) -> int:
    return 16 if instruction.fields.get("a16") else 32


def _is_d16(instruction: Instruction) -> bool:
    return "d16" in instruction.spec.traits or bool(instruction.fields.get("d16"))


def _sample(decoded: Decoded, wave: Wave) -> None:
    instruction, traits = decoded.instruction, decoded.spec.traits
    view, channels = _view(instruction, wave), _channels(instruction)
    sampler_words = descriptor_words(wave, instruction.operands[SAMPLER].source, "the sampler")
    if "gather" in traits and len(channels) > 1:
        raise Fault("the `dmask` of a gather must name one channel")
    wanted = range(4) if "gather" in traits else channels
    if not view:
        return _write_result(instruction, wave, NULL_FORMAT, _zeros(wave), wanted)
    sampler, words = read_sampler(wave.machine.chip, sampler_words), AddressWords(decoded, wave)
    if instruction.fields.get("unorm"):
        sampler = sampler._replace(is_unnormalized=True)
    request = _request(instruction, words, _dimension(instruction, view, wave))
    unit = TextureUnit(wave.context.memory, view, sampler, request)
    if "gather" in traits:
        texels = unit.gather(channels[0])
    else:
        texels = unit.query_lod() if "get_lod" in traits else unit.sample()
    return _write_result(instruction, wave, view.format, words.spoil(texels), wanted)


def _request(instruction: Instruction, words: AddressWords, dimension: str) -> Request:
    traits, axes = instruction.spec.traits, axes_of(dimension)
    size = _address_size(instruction)
    offsets = bias = reference = derivatives = None
    if "texel_offset" in traits:
        offsets = signed(6, words.take(1, 32) >> np.array([[0], [8], [16]], np.uint64))
    if "bias" in traits:
        (bias,) = words.take_floats(1, size)
    if "compare" in traits:
        (reference,) = words.take_floats(1, 32)
    if "derivatives" in traits:
        slope_size = 16 if "g16" in traits else 32 if words.wave.machine.has("g16") else size
        derivatives = np.array([words.take_floats(axes, slope_size) for _ in "xy"])
    placing = 3 if dimension == "cube" else axes
    count = placing if "get_lod" in traits else coordinates_of(dimension)
    has_last = "lod" in traits or "lod_clamp" in traits
    body = words.take_floats(count + has_last, size, in_quads=placing if "whole_quads" in traits else 0)
    lod = body[-1] if "lod" in traits else np.zeros(body.shape[1]) if "lod_zero" in traits else None
    min_lod = body[-1] if "lod_clamp" in traits else None
    return Request(dimension, body[:count], lod, derivatives, bias, min_lod, reference, offsets)


def _resinfo(decoded: Decoded, wave: Wave) -> None:
    instruction, texels = decoded.instruction, _zeros(wave)
    if view := _view(instruction, wave):
        words = AddressWords(decoded, wave)
        (level,) = words.take(1, _address_size(instruction))
        texels = words.spoil(texels._replace(values=view.resinfo(level)))
    _write_result(instruction, wave, NULL_FORMAT, texels, _channels(instruction))


def _locate(decoded: Decoded, wave: Wave, words: AddressWords) -> TexelAddresses:
    instruction, traits = decoded.instruction, decoded.spec.traits
    if "formatted" in traits:
        buffer, at = locate_in_records(instruction, instruction.fields.get("offset", 0), wave)
        texel = typed_format(wave.machine.chip, instruction.fields.get("format", 0)) if "typed" in traits else None
        return buffer.locate_texels(at, texel)
    if not (view := _view(instruction, wave)):
        return TexelAddresses.nowhere(len(wave.active.indices))
    dimension = _dimension(instruction, view, wave)
    view.require(dimension)
    count, has_sample, has_level = coordinates_of(dimension), "msaa" in dimension, "lod" in traits
    body = words.take(count + has_sample + has_level, _address_size(instruction))[:, wave.active.indices]
    level, sample = body[-1] if has_level else None, body[count] if has_sample else None
    return view.locate(dimension, list(body[:count]), level, sample)


def _load(decoded: Decoded, wave: Wave) -> None:
    words, texels = AddressWords(decoded, wave), _zeros(wave)
    target, lanes = _locate(decoded, wave, words), wave.active.indices
    texels.values[:, lanes], texels.poison[:, lanes] = target.load(wave.context.memory.load_bytes)
    _write_result(decoded.instruction, wave, target.format, words.spoil(texels), _channels(decoded.instruction))


def _zeros(wave: Wave) -> Texels:
    return Texels(*np.zeros((2, 4, wave.machine.wave_size), np.uint64))


def _write_result(instruction: Instruction, wave: Wave, texel: Format, texels: Texels, channels: Sequence[int]) -> None:
    """The channels are packed together. Every texel is resident, so `tfe` leaves the word after them as it is."""
    result, size = instruction.results[0], 2 if _is_d16(instruction) else 4
    target, (values, poison) = register(result.target), texels.narrowed(texel) if size == 2 else texels
    for index, channel in enumerate(channels):
        unused = result.unused if size * index % 4 == 0 and index == len(channels) - 1 else DstUnused.KEEP
        marks = poison[channel] if np.count_nonzero(poison[channel]) else None
        wave.vgprs.write(target.part(size * index, size), wave.active, (values[channel], marks), unused)


def _store(decoded: Decoded, wave: Wave) -> None:
    instruction, target = decoded.instruction, _locate(decoded, wave, AddressWords(decoded, wave))
    (data,), channels, size = data_registers(instruction), _channels(instruction), 2 if _is_d16(instruction) else 4
    values, poison = of_active_lanes(wave, [data.part(size * index, size) for index in range(len(channels))])
    given = np.array([values, np.zeros_like(values) if poison is None else poison])
    filled = given[:, [0] * 4] * np.uint64(generation_of(wave.machine.chip).stores_repeat_first_channel)
    filled[:, channels] = given
    if len(target.inside):
        texels = Texels(*filled).widened(target.format) if size == 2 else Texels(*filled)
        access, lanes = Addresses(wave.context.memory, target.addresses), wave.active.indices[target.inside]
        write_memory(wave, decoded.offset, access, lanes, target.addresses, target.unit, target.stored(texels))


def _atomic_target(decoded: Decoded, wave: Wave) -> Addresses:
    instruction, target = decoded.instruction, _locate(decoded, wave, AddressWords(decoded, wave))
    compares = str(decoded.spec.traits["atomic"][0]).endswith("cmpxchg")
    size = register(instruction.operands[DATA].source).size // (2 if compares else 1)
    if instruction.fields["dmask"] not in ((3, 15) if compares else (1, 3)):
        raise Fault("the `dmask` of an atomic must cover its data")
    target.require_atomic(size)
    addresses: Lanes = np.zeros(target.lanes, np.uint64)
    room = np.zeros(target.lanes, np.intp)
    addresses[target.inside], room[target.inside] = target.addresses, size
    return Addresses(wave.context.memory, addresses, room)
