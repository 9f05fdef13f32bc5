"""Writes the code of a region: its steps, and the chosen nodes that were placed between them."""

from typing import assert_never

from ...machine.locations import M0, SCC, Const, sgpr
from ...machine.specs import CONSTANT_DATA, ENTRY, KEEP
from ...nir.shader import Shader, intrinsics
from ...support.errors import UnsupportedError
from ...translate import nodes
from ...translate.skeleton import Region
from . import memory
from .clocks import lower_clock
from .emission import Emitter
from .matrices import lower_matrix_multiply
from .subgroup.lowering import lower_subgroup

_NO_LDS_BOUND = Const(0xFFFFFFFF, 4)


def lower_region(emitter: Emitter, region: Region, shader: Shader) -> None:
    for step in emitter.steps(region):
        try:
            _lower(emitter, step.node)
        except UnsupportedError as error:
            name = next(each.name for each in intrinsics(shader.body) if each.line == step.line)
            raise UnsupportedError(f"`{name}`: {error.cause}", shader.at(step.line)) from None


def _lower(emitter: Emitter, node: nodes.Node) -> None:
    builder = emitter.builder
    match node:
        case nodes.Load():
            memory.lower_load(emitter, node)
        case nodes.Store():
            memory.lower_store(emitter, node)
        case nodes.Atomic():
            memory.lower_atomic(emitter, node)
        case nodes.Append():
            memory.lower_append(emitter, node)
        case nodes.Barrier():
            memory.lower_barrier(builder, node)
        case nodes.Subgroup():
            lower_subgroup(emitter, node)
        case nodes.MatrixMultiply():
            lower_matrix_multiply(emitter, node)
        case nodes.Clock():
            lower_clock(builder, node)
        case nodes.Copy(targets, sources):
            builder.copy(targets, [*map(emitter.source, sources)])
        case nodes.Undefine(targets):
            builder.undefine(targets)
        case nodes.ReadFirstLane(target, source):
            builder.emit("v_readfirstlane_b32", [target], [emitter.source(source)])
        case nodes.Keep(uses):
            builder.emit(KEEP, [], [*map(emitter.source, uses)])
        case nodes.Entry(arguments, uses_lds):
            builder.emit(ENTRY, [each.whole for each in arguments])
            if uses_lds and builder.machine.has("m0_bounds_lds"):
                builder.emit("s_mov_b32", [sgpr(M0)], [_NO_LDS_BOUND])
        case nodes.ConstantDescriptor(target, size):
            builder.emit(CONSTANT_DATA, [target.part(0, 8), SCC])
            rest = Const(size, 4), Const(builder.machine.chip.buffer_descriptor, 4)
            builder.copy([target.part(8, 4), target.part(12, 4)], rest)
        case _:
            assert_never(node)
