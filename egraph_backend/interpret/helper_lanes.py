"""The lanes of a fragment shader that only serve their quads, and the operations that make or notice them.

Helper lanes run if the shader has anything that needs whole quads. They then run all of it, subgroup operations too,
until their quad has no live lane; but they write no memory other than their own scratch.
"""

from functools import lru_cache

import numpy as np

from ..launch.draw.exports import NULL, Export
from ..launch.draw.fragments import FragmentDispatch, PixelWave
from ..machine.memory_model import Space
from ..nir.intrinsics import Effect
from ..nir.shader import Alu, Intrinsic, Shader, Source, Texture, instructions, intrinsics
from .arithmetic import Arithmetic
from .state import Bits, Mask, Vector, WaveState, ones
from .subgroups import Handler


def needs_helpers(shader: Shader) -> bool:
    return shader.require_full_quads or any(map(_needs_quads, intrinsics(shader.body)))


def _needs_quads(intrinsic: Intrinsic) -> bool:
    if isinstance(intrinsic, Texture):
        return intrinsic.has_implicit_derivatives
    return intrinsic.name.startswith("quad_") or intrinsic.info.effect in (Effect.DERIVATIVE, Effect.WQM_COORDINATE)


def start_pixels(state: WaveState, *, with_helpers: bool) -> None:
    assert isinstance(state.wave, PixelWave) and isinstance(state.dispatch, FragmentDispatch)
    state.live, state.runs_helpers = state.wave.exports.covered, with_helpers or state.dispatch.always_runs_helpers
    state.running = _whole_quads(state.live) if state.runs_helpers else state.live


def _whole_quads(lanes: Mask) -> Mask:
    return np.repeat(lanes.reshape(-1, 4).any(axis=1), 4)


def condition(state: WaveState, source: Source) -> Mask:
    """A helper lane gets no result from an atomic, and may still branch on it: it takes that for false.

    Code may take it either way. So where code is compared with the NIR, nothing more is known of that lane.
    """
    bits = state.read(source)[0]
    if bits.poison is not None and state.running is not None:
        excused = _excused(state)
        if state.dispatch.has_random_inputs and (lost := excused & (bits.poison != 0)).any():
            state.running, state.has_lost_helpers = state.running & ~lost, True
        bits = Bits(bits.value & ~bits.poison, bits.poison * ~excused)
    is_true: Mask = state.defined(bits, "the condition") != 0
    return is_true


def _excused(state: WaveState) -> Mask:
    """The active helpers that may do what is undefined. The emulator cannot tell a demoted lane from a live one."""
    assert state.live is not None and isinstance(state.wave, PixelWave)
    return state.active & ~(state.wave.exports.covered if state.dispatch.has_random_inputs else state.live)


def minding_helpers(handler: Handler) -> Handler:
    """For a subgroup operation. Where code is compared with the NIR, it is not always known which helpers take part."""

    def operation(state: WaveState, intrinsic: Intrinsic, arithmetic: Arithmetic) -> Vector:
        dispatch, active, live = state.dispatch, state.active, state.live
        if live is None or not isinstance(dispatch, FragmentDispatch) or not intrinsic.result:
            return handler(state, intrinsic, arithmetic)
        if _needs_quads(intrinsic) or intrinsic in _picking_any_lane(dispatch.shader):
            return handler(state, intrinsic, arithmetic)
        certain = active & (live if dispatch.excludes_helpers else _whole_quads(live))
        state.activate(certain if certain.any() else active)
        vector = handler(state, intrinsic, arithmetic)
        state.activate(active)
        if dispatch.excludes_helpers:
            return vector
        is_open = intrinsic.info.effect is Effect.SUBGROUP and (state.has_lost_helpers or (certain != active).any())
        return [each.poisoned(active & ~certain | is_open, ones(intrinsic.result.size)) for each in vector]

    return operation


@lru_cache(maxsize=4)
def _picking_any_lane(shader: Shader) -> set[Intrinsic]:
    """Those for which one lane is as good as another. A loop over non-uniform descriptors tests for what it read."""
    tests = [each for each in instructions(shader.body) if isinstance(each, Alu) and each.opcode == "ieq"]
    compared = {frozenset(source.value for source in each.sources) for each in tests}
    reads = [each for each in intrinsics(shader.body) if each.name in ("as_uniform", "read_first_invocation")]
    return {each for each in reads if each.name == "as_uniform" or {each.result, each.sources[0].value} in compared}


def discard(state: WaveState, intrinsic: Intrinsic, _: Arithmetic) -> Vector:
    assert state.live is not None and state.running is not None and isinstance(state.wave, PixelWave)
    lanes = state.active & condition(state, intrinsic.sources[0]) if intrinsic.sources else state.active
    state.live = state.live & ~lanes
    # A demoted lane goes on as a helper, if any does.
    stays = intrinsic.name.startswith("demote") and state.runs_helpers
    state.running = state.running if stays else state.running & ~lanes
    # Code may drop a quad without a live lane at any later time. To see where that matters, a check keeps it running.
    if not (state.dispatch.has_random_inputs and state.live.any()):
        state.running = state.running & _whole_quads(state.live)
    state.activate(state.active & state.running)
    if not state.live.any():
        target = NULL if state.dispatch.shader.abi.chip.has("compressed_exports") else 0
        state.wave.exports.send(Export(target, state.live, {}, done=True, valid_mask=True))
    return ()


def is_helper(state: WaveState, *_: object) -> Vector:
    assert state.live is not None
    return [Bits((~state.live).astype(np.uint64))]


def sparing_helpers(handler: Handler) -> Handler:
    """For an access to memory: helper lanes skip a write, and a load from an undefined address."""

    def access(state: WaveState, intrinsic: Intrinsic, arithmetic: Arithmetic) -> Vector:
        if state.live is None or not (skipping := _skipping(state, intrinsic, state.active & ~state.live)).any():
            return handler(state, intrinsic, arithmetic)
        active, result = state.active, intrinsic.result
        state.activate(active & ~skipping)
        nothing = [Bits(np.zeros(len(active), np.uint64))] * (result.components if result else 0)
        vector = handler(state, intrinsic, arithmetic) if len(state.lanes) else nothing
        state.activate(active)
        return [each.poisoned(skipping, ones(result.size)) for each in vector] if result else ()

    return access


def _skipping(state: WaveState, intrinsic: Intrinsic, helpers: Mask) -> Mask:
    if intrinsic.info.effect is not Effect.LOAD and intrinsic.info.space is not Space.SCRATCH:
        return helpers
    sources = [source for role, source in intrinsic.roles.items() if role != "data" and not _needs_quads(intrinsic)]
    poison = [each.poison for source in sources for each in state.read(source) if each.poison is not None]
    skipping: Mask = _excused(state) & np.any(poison, axis=0)
    if intrinsic.info.effect is not Effect.LOAD and state.dispatch.has_random_inputs:
        return np.zeros_like(helpers)  # the code would store somewhere
    return skipping
