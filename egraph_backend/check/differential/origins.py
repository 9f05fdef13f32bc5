"""Names the words that a shader is given, and tells which of them an intrinsic reads."""

import re
from typing import NamedTuple

from ...machine.memory_model import Space
from ...nir.intrinsics import Effect
from ...nir.scalarize import Component
from ...nir.shader import Alu, Intrinsic
from .outline import Outline

_MOST_PUSHED = 1 << 16  # bytes


class Input(NamedTuple):
    """A word of the push constants, an axis of the workgroup's ID, a component of what a load brings in, a channel of
    a fragment shader's attribute, or the texels of a binding."""

    kind: str  # "push", "group", "load", "attribute" or "texels"
    place: int  # a byte offset, an axis, the number of the load's result, an attribute, or a set
    component: int = 0  # or the binding


def input_of(outline: Outline, intrinsic: Intrinsic, component: int) -> Input | None:
    argument, info = _argument(outline, intrinsic), intrinsic.info
    if intrinsic.name == "load_workgroup_id":
        return Input("group", component)
    if argument.startswith("workgroup_id."):  # of `yz`, z stays 0
        return Input("group", "xyz".index(argument.partition(".")[2][0]))
    if pushed := re.fullmatch(r"push_constant\[(\d{1,5})\]", argument):
        return Input("push", int(pushed[1]) + 4 * component)
    table, start = _table(outline, intrinsic)
    dynamic_at = outline.shader.abi.dynamic_descriptors_at
    pushed_end = _MOST_PUSHED if dynamic_at is None else dynamic_at
    if table == "push_constants_ptr" and start is not None and start + 4 * component < pushed_end:
        return Input("push", start + 4 * component)
    if table.startswith(("descriptor_set", "push_constants", "dynamic_descriptors")):
        return None
    is_load = info.sources.keys() & {"descriptor", "pointer", "table"} or info.space is Space.LDS
    return Input("load", intrinsic.result.number, component) if is_load and intrinsic.result else None


def descriptor_offsets(outline: Outline) -> set[int]:
    """The constant ones at which the shader loads from its sets."""
    loads = (_table(outline, each) for each in outline.definitions.values() if isinstance(each, Intrinsic))
    return {start for table, start in loads if table.startswith("descriptor_set") and start is not None}


def _table(outline: Outline, intrinsic: Intrinsic) -> tuple[str, int | None]:
    """Of a scalar load: the argument that points to its table, and its offset if that is constant."""
    if "table" not in intrinsic.info.sources:
        return "", None
    pointer, offset = outline.definitions.get(intrinsic.roles["table"].value), intrinsic.roles["offset"]
    low = outline.definitions.get(pointer.sources[0].value) if isinstance(pointer, Alu) else pointer
    start = outline.constant(Component(offset.value, offset.swizzle[0]))
    return _argument(outline, low), None if start is None else start + intrinsic.number("base")


def _argument(outline: Outline, instruction: object) -> str:
    if isinstance(instruction, Intrinsic) and instruction.info.effect is Effect.ARGUMENT:
        return outline.shader.argument(instruction).name
    return ""
