"""Sends each intrinsic to its translation."""

from typing import assert_never

from ..machine.locations import File
from ..machine.memory_model import Scope, Space
from ..nir.intrinsics import Effect
from ..nir.shader import Intrinsic
from . import accesses, exports, fragment, subgroups
from .context import Context
from .images import is_image_access, translate_image
from .matrices import translate_matrix_multiply
from .nodes import Append, Barrier, Clock, Keep
from .prologue import Prologue
from .uses import Place, Use

_SCOPES = {"WORKGROUP": Scope.WORKGROUP, "QUEUE_FAMILY": Scope.DEVICE, "DEVICE": Scope.DEVICE}


def translate_intrinsic(ctx: Context, prologue: Prologue, intrinsic: Intrinsic) -> None:
    match intrinsic.info.effect:
        case Effect.ARGUMENT | Effect.SYSTEM_VALUE:
            prologue.load_argument(intrinsic)
        case _ if is_image_access(intrinsic):
            translate_image(ctx, intrinsic)
        case Effect.LOAD:
            accesses.translate_load(ctx, prologue, intrinsic)
        case Effect.STORE:
            accesses.translate_store(ctx, prologue, intrinsic)
        case Effect.ATOMIC:
            accesses.translate_atomic(ctx, prologue, intrinsic)
        case Effect.APPEND:
            _append(ctx, intrinsic)
        case Effect.BARRIER:
            ctx.step(_barrier(intrinsic))
        case Effect.SUBGROUP if intrinsic.name == "is_subgroup_invocation_lt_amd":
            _lanes_below(ctx, prologue, intrinsic)
        case Effect.SUBGROUP if _counts_all_lanes(ctx, intrinsic) and (lane := prologue.lane_index()) is not None:
            assert intrinsic.result
            ctx.define(intrinsic.result, [ctx.op("iadd", lane, ctx.read(intrinsic.roles["addend"])[0])])
        case Effect.PERMUTATION | Effect.SUBGROUP:
            subgroups.translate_subgroup(ctx, intrinsic)
        case Effect.MATRIX:
            translate_matrix_multiply(ctx, intrinsic)
        case Effect.CLOCK:
            _clock(ctx, intrinsic)
        case Effect.INPUT:
            fragment.translate_input(ctx, prologue, intrinsic)
        case Effect.DERIVATIVE:
            fragment.translate_derivative(ctx, intrinsic)
        case Effect.WQM_COORDINATE:
            fragment.translate_strict_coordinates(ctx, intrinsic)
        case Effect.HELPER:
            fragment.translate_is_helper(ctx, intrinsic)
        case Effect.EXPORT:
            exports.translate_export(ctx, intrinsic)
        case Effect.MESSAGE:
            exports.translate_message(ctx, intrinsic)
        case Effect.RETURN:
            (source,) = intrinsic.sources
            ctx.step(Keep([Use(ctx.read(source)[0], Place.MASK if source.value.size == 1 else Place.REGISTER)]))
        case Effect.DISCARD:
            raise AssertionError("a discard is control flow")
        case unknown:
            assert_never(unknown)


def _counts_all_lanes(ctx: Context, intrinsic: Intrinsic) -> bool:
    mask = ctx.graph.value_of(ctx.read(intrinsic.sources[0])[0]) if intrinsic.name == "mbcnt_amd" else None
    return mask is not None and ~mask % (1 << ctx.machine.wave_size) == 0


def _append(ctx: Context, intrinsic: Intrinsic) -> None:
    assert intrinsic.result
    count = ctx.temp(File.SGPR, 4)
    ctx.step(Append(count, intrinsic.number("base"), intrinsic.name == "shared_consume_amd"))
    ctx.terms[intrinsic.result] = [ctx.leaf(count, uniform=True)]


def _lanes_below(ctx: Context, prologue: Prologue, intrinsic: Intrinsic) -> None:
    """s_bfe takes the count from bits 16 to 22, and wants zeros in the lowest six."""
    assert intrinsic.result
    count, lowest = ctx.first_lane(ctx.read(intrinsic.sources[0])[0]), intrinsic.number("base")
    if lowest > 16 - 6:
        count, lowest = ctx.op("ushr", count, ctx.constant(lowest)), 0
    users = (each for each in ctx.analysis.users[intrinsic.sources[0].value] if isinstance(each, Intrinsic))
    is_shared = sum((each.name, each.indices) == (intrinsic.name, intrinsic.indices) for each in users) > 1
    field = ctx.op("ishl", count, ctx.constant(16 - lowest))
    ctx.terms[intrinsic.result] = [prologue.lanes_below(field, is_shared=is_shared)]


def _clock(ctx: Context, intrinsic: Intrinsic) -> None:
    assert intrinsic.result
    time = ctx.temp(File.SGPR, 8)
    ctx.step(Clock(time, intrinsic.indices["memory_scope"] == "DEVICE"))
    ctx.terms[intrinsic.result] = ctx.word_leaves(time, uniform=True)


def _barrier(barrier: Intrinsic) -> Barrier:
    execution, scope = (
        _SCOPES.get(str(barrier.indices.get(each)), Scope.WAVE) for each in ("execution_scope", "memory_scope")
    )
    modes = barrier.flags("mem_modes") if barrier.flags("mem_semantics") & {"ACQ", "REL"} else ()
    return Barrier(execution, scope, frozenset(Space.LDS if mode == "shared" else Space.GLOBAL for mode in modes))
