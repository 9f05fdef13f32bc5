"""Reading a fragment shader's attributes. M0 has the primitive mask throughout.

Up to GFX10 the instructions read LDS themselves. Later a load spreads an attribute over the lanes of each quad that
has an active one, and they read it there, whatever exec says. So it needs no helper lanes, only a whole-wave register
(ACO's p_interp_gfx11).
"""

from itertools import islice

from ...machine.locations import M0, File, Part, sgpr
from ...translate.nodes import Attribute, FlatInput, Interpolate
from ..ir.builder import Builder
from .emission import Emitter

_M0 = sgpr(M0)
_PARAMETERS = (2, 0, 1)  # P0, P10 and P20, as v_interp_mov_f32 numbers them
# A load is shared only with users this near, as its register can neither move nor be spilled.
_LOOK_BACK = 32  # instructions


def lower_interpolate(emitter: Emitter, node: Interpolate) -> None:
    builder, (target, attribute, _, _, high) = emitter.builder, node
    i, j, partial = emitter.source(node.i), emitter.source(node.j), builder.temp(File.VGPR)
    where = {"attr": attribute.slot, "chan": attribute.channel}
    if "lds_param_load" in builder.machine.specs:
        parameters = _parameters(builder, attribute).part(2 * high, target.size)
        kind = "f32" if target.size == 4 else "f16_f32"
        builder.emit(f"v_interp_p10_{kind}_inreg", [partial], [parameters, i, parameters])
        builder.emit(f"v_interp_p2_{kind}_inreg", [target], [parameters, j, partial])
    elif target.size == 4:
        builder.emit("v_interp_p1_f32", [partial], [i, _M0], **where)
        builder.emit("v_interp_p2_f32", [target], [j, _M0, partial], **where)
    else:
        if builder.machine.has("lds_16_banks"):
            builder.emit("v_interp_mov_f32", [first := builder.temp(File.VGPR)], [_M0], param=_PARAMETERS[0], **where)
            builder.emit("v_interp_p1lv_f16", [partial], [i, _M0, first], high=high, **where)
        else:
            builder.emit("v_interp_p1ll_f16", [partial], [i, _M0], high=high, **where)
        builder.emit("v_interp_p2_f16", [target], [j, _M0, partial], high=high, **where)


def lower_flat_input(builder: Builder, node: FlatInput) -> None:
    target, attribute, vertex = node
    if "lds_param_load" in builder.machine.specs:
        broadcast = {"dpp_ctrl": 0x55 * vertex, "row_mask": 0xF, "bank_mask": 0xF, "bound_ctrl": 1, "fi": 1}
        builder.emit("v_mov_b32", [target], [_parameters(builder, attribute)], **broadcast)
    else:
        where = {"attr": attribute.slot, "chan": attribute.channel}
        builder.emit("v_interp_mov_f32", [target], [_M0], param=_PARAMETERS[vertex], **where)


def _parameters(builder: Builder, attribute: Attribute) -> Part:
    for each in islice(reversed(builder.block.instructions), _LOOK_BACK):
        if "parameter" in each.spec.traits and (each.fields.get("attr", 0), each.fields.get("chan", 0)) == attribute:
            assert isinstance(each.results[0].target, Part)
            return each.results[0].target
    parameters = builder.temp(File.VGPR, whole_wave=True)
    builder.emit("lds_param_load", [parameters], [_M0], attr=attribute.slot, chan=attribute.channel)
    return parameters
