"""The inputs, the derivatives and the exports of fragment and vertex shaders."""

import numpy as np
from attrs import evolve

from ..launch.draw.exports import GS_ALLOC_REQ, Export
from ..launch.draw.fragments import PixelWave
from ..launch.draw.stage import StageWave
from ..launch.draw.words import Words
from ..launch.errors import Fault
from ..nir.intrinsics import Effect
from ..nir.shader import Intrinsic
from .arithmetic import Arithmetic
from .helper_lanes import discard, is_helper
from .state import Bits, Vector, WaveState, ones
from .subgroups import Handler

_COMPRESSED, _DONE, _VALID_MASK = 1, 2, 4  # an export's flags


def _input(state: WaveState, intrinsic: Intrinsic, arithmetic: Arithmetic) -> Vector:
    assert intrinsic.result
    roles, size = intrinsic.roles, intrinsic.result.size
    first = 4 * (intrinsic.number("base") + state.uniform(state.read(roles["offset"])[0], "the offset"))
    first += intrinsic.number("component")
    channels = [
        _parameters(state, intrinsic, first + each) for each in range(intrinsic.result.components * -(-size // 32))
    ]
    if "barycentrics" in roles:
        return [_interpolated(arithmetic, size, each, *state.read(roles["barycentrics"])) for each in channels]
    vertex = state.uniform(state.read(roles["vertex"])[0], "the vertex") if "vertex" in roles else 0
    if vertex > 2:
        raise Fault(f"a triangle has no vertex {vertex}")
    words = [each[vertex] for each in channels]
    if size == 64:
        return [*map(arithmetic.operator("pack_64_2x32_split", (32, 32)).apply, words[::2], words[1::2])]
    return words


def _parameters(state: WaveState, load: Intrinsic, channel: int) -> Vector:
    """`channel` counts on through the attributes."""
    assert isinstance(state.wave, PixelWave) and load.result
    rows = state.wave.pixels.parameters(*divmod(channel, 4), len(state.active))
    if load.result.size == 16:
        rows = rows.half("high_16bits" in load.flags("io"))
    pairs = zip(rows.values, rows.poison, strict=True)
    return [Bits(values, poison if np.count_nonzero(poison[: state.wave.lanes]) else None) for values, poison in pairs]


def _interpolated(arithmetic: Arithmetic, size: int, parameters: Vector, i: Bits, j: Bits) -> Bits:
    """Two fused multiply-adds in single precision. A half is rounded from their result."""
    fma = arithmetic.operator("ffma", (32, 32, 32)).apply
    p0, p10, p20 = parameters if size == 32 else map(arithmetic.operator("f2f32", (16,)).apply, parameters)
    result = fma(p20, j, fma(p10, i, p0))
    return result if size == 32 else arithmetic.operator("f2f16", (32,)).apply(result)


def _derivative(state: WaveState, intrinsic: Intrinsic, arithmetic: Arithmetic) -> Vector:
    """A fine one is taken in the lane's own row or column of the quad; any other in the first."""
    source, lane = intrinsic.sources[0], np.arange(len(state.active))
    step, size = 1 if intrinsic.name.startswith("ddx") else 2, source.value.size
    start = lane & ~(step if intrinsic.name.endswith("_fine") else 3)
    subtract = arithmetic.operator("fsub", (size, size)).apply
    computed = [each.poisoned(~state.active, ones(size)) for each in state.read(source)]
    return [subtract(each.gather(start + step), each.gather(start)) for each in computed]


def _keep_coordinates(state: WaveState, intrinsic: Intrinsic, _: Arithmetic) -> Vector:
    """A sample reads these in all four lanes, whichever are active by then."""
    return [each.poisoned(~state.active, ones(32)) for each in state.read(intrinsic.sources[0])]


def _export(state: WaveState, intrinsic: Intrinsic, _: Arithmetic) -> Vector:
    assert isinstance(state.wave, StageWave)
    if "second" not in intrinsic.roles:
        state.wave.exports.send(_exported(state, intrinsic))
        return ()
    assert isinstance(state.wave, PixelWave)
    for colour in colour_exports(intrinsic):
        state.wave.exports.accept(_exported(state, colour))
    return ()


def _exported(state: WaveState, export: Intrinsic) -> Export:
    flags, mask, data = export.number("flags"), export.number("wrmask"), state.read(export.sources[0])
    enabled = [mask & 3, mask & 12] if flags & _COMPRESSED else [mask >> position & 1 for position in range(4)]
    registers = {at: Words(each.value, each.undefined) for at, each in enumerate(data[: len(enabled)]) if enabled[at]}
    lanes = state.active if state.live is None else state.active & state.live
    marks = (bool(flags & each) for each in (_COMPRESSED, _DONE, _VALID_MASK))
    return Export(export.number("base"), lanes, registers, *marks)


def colour_exports(export: Intrinsic) -> list[Intrinsic]:
    """The two plain exports that one for dual-source blending stands for. Any other stands for itself."""
    if "second" not in export.roles:
        return [export]
    indices = [{"base": mrt, "wrmask": export.number("wrmask") or 15, "flags": _DONE * mrt} for mrt in (0, 1)]
    pairs = zip(export.sources, indices, strict=True)
    return [evolve(export, name="export_amd", sources=(source,), indices=own) for source, own in pairs]


def _send_message(state: WaveState, intrinsic: Intrinsic, _: Arithmetic) -> Vector:
    assert isinstance(state.wave, StageWave)
    if intrinsic.number("base") != GS_ALLOC_REQ:
        raise Fault(f"message {intrinsic.number('base')} is not interpreted")
    state.wave.exports.allocate(state.uniform(state.read(intrinsic.sources[0])[0], "the message"))
    return ()


def is_lane_below(state: WaveState, intrinsic: Intrinsic, _: Arithmetic) -> Vector:
    """The count has seven bits."""
    packed, shift = state.read(intrinsic.sources[0])[0], np.uint64(intrinsic.number("base"))
    value, poison = (each >> shift & np.uint64(127) for each in (packed.value, packed.undefined))
    count = state.uniform(Bits(value, poison), "the count")
    return [Bits((np.arange(len(state.active)) < count).astype(np.uint64))]


STAGE_HANDLERS: dict[Effect, Handler] = {
    Effect.INPUT: _input,
    Effect.DERIVATIVE: _derivative,
    Effect.WQM_COORDINATE: _keep_coordinates,
    Effect.DISCARD: discard,
    Effect.HELPER: is_helper,
    Effect.EXPORT: _export,
    Effect.MESSAGE: _send_message,
}
