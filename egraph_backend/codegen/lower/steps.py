"""Writes the code of a region: its steps, and the chosen nodes that were placed between them."""

from contextlib import nullcontext
from typing import assert_never

from ...machine.locations import SCC, Const
from ...machine.specs import CONSTANT_DATA, KEEP
from ...nir.shader import Shader, intrinsics
from ...support.errors import UnsupportedError
from ...translate import nodes
from ...translate.helper_lanes import Need, need_of
from ...translate.skeleton import Region
from . import exports, interpolation, memory
from .clocks import lower_clock
from .emission import Emitter
from .entry import all_lanes, lower_entry
from .helper_lanes import HelperLanes
from .images import lower_image
from .matrices import lower_matrix_multiply
from .subgroup.derivatives import lower_derivative
from .subgroup.lowering import lower_subgroup


def lower_region(emitter: Emitter, region: Region, shader: Shader, helpers: HelperLanes) -> None:
    for step in emitter.steps(region):
        is_exact = helpers.exact is not None and need_of(step.node) is Need.EXACT
        if is_exact and not region.outer:
            helpers.turn_off_if_done(step.position)
        try:
            with helpers.masked_off() if is_exact else nullcontext():
                _lower(emitter, step.node, shader, helpers)
        except UnsupportedError as error:
            name = next(each.name for each in intrinsics(shader.body) if each.line == step.line)
            raise UnsupportedError(f"`{name}`: {error.cause}", shader.at(step.line)) from None


def _lower(emitter: Emitter, node: nodes.Node, shader: Shader, helpers: HelperLanes) -> None:
    builder = emitter.builder
    match node:
        case nodes.Load():
            memory.lower_load(emitter, node)
        case nodes.TypedLoad():
            memory.lower_typed_load(emitter, node)
        case nodes.Store():
            memory.lower_store(emitter, node)
        case nodes.Atomic():
            memory.lower_atomic(emitter, node)
        case nodes.Image():
            lower_image(emitter, node)
        case nodes.Append():
            memory.lower_append(emitter, node)
        case nodes.Barrier():
            memory.lower_barrier(builder, node)
        case nodes.Subgroup():
            lower_subgroup(emitter, node)
        case nodes.LanesBelow(target, field):
            builder.emit(f"s_bfe_u{8 * target.size}", [target], [all_lanes(builder), emitter.source(field)])
        case nodes.Interpolate():
            interpolation.lower_interpolate(emitter, node)
        case nodes.FlatInput():
            interpolation.lower_flat_input(builder, node)
        case nodes.Derivative():
            lower_derivative(emitter, node)
        case nodes.IsHelper(target):
            helpers.find(target)
        case nodes.Export():
            exports.lower_export(emitter, node)
        case nodes.DualSourceExport():
            exports.lower_dual_source_export(emitter, node)
        case nodes.AllocateExports():
            exports.lower_allocation(emitter, node)
        case nodes.MatrixMultiply():
            lower_matrix_multiply(emitter, node)
        case nodes.Clock():
            lower_clock(builder, node)
        case nodes.Copy(targets, sources) | nodes.WholeQuadCopy(targets, sources):
            builder.copy(targets, [*map(emitter.source, sources)])
        case nodes.Undefine(targets):
            builder.undefine(targets)
        case nodes.ReadFirstLane(target, source):
            builder.emit("v_readfirstlane_b32", [target], [emitter.source(source)])
        case nodes.Keep(uses):
            builder.emit(KEEP, [], [*map(emitter.source, uses)])
        case nodes.Entry():
            lower_entry(builder, node, shader, helpers)
        case nodes.ConstantDescriptor(target, size):
            builder.emit(CONSTANT_DATA, [target.part(0, 8), SCC])
            rest = Const(size, 4), Const(builder.machine.chip.buffer_descriptor, 4)
            builder.copy([target.part(8, 4), target.part(12, 4)], rest)
        case _:
            assert_never(node)
