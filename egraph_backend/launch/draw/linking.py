"""Whether two shaders are the stages of one pipeline, and one that can be drawn."""

from ...nir.shader import Shader
from ...nir.stages import Stage
from ...support.errors import InputError, Location, UnsupportedError
from .assembly import parameter_slots
from .exports import EXPORT_FORMATS
from .raster import distance_channels


def require_pipeline(vertex: Shader, fragment: Shader) -> None:
    for shader, stage, place in ((vertex, Stage.VERTEX, "first"), (fragment, Stage.FRAGMENT, "second")):
        if shader.stage is not stage:
            cause = f"this is a {shader.stage.value} shader, but the {place} of a draw must be a {stage.value} shader"
            raise InputError(cause, Location(shader.file))
    if fragment.abi.target != vertex.abi.target:
        cause = f"this is for {fragment.abi.target}, but {vertex.file} is for {vertex.abi.target}"
        raise InputError(cause, Location(fragment.file))
    _require_drawable(vertex, fragment)
    if difference := _parameters_differ(vertex, fragment) or _bindings_differ(vertex, fragment):
        raise InputError(f"its interface differs from that of {vertex.file}: {difference}", Location(fragment.file))


def _require_drawable(vertex: Shader, fragment: Shader) -> None:
    state, pixels, at = vertex.abi.vertex, fragment.abi.fragment, Location(vertex.file)
    assert state and pixels
    if state.topology != "triangle_list":
        raise UnsupportedError(f"its pipeline draws a {state.topology}, and only a triangle_list can be run", at)
    if 4 * state.pos_exports < 4 - min(distance_channels(state)[1], default=0):
        raise InputError("its ABI file has too few `pos_exports` for a position and its distances", at)
    if state.ngg and state.ngg.max_vertices < 3:
        raise InputError("its ABI file has `max_vertices` too low for a triangle", at)
    at = Location(fragment.file)
    if pixels.samples > 1:
        raise UnsupportedError(f"its pipeline has {pixels.samples} samples, and a draw can have only one", at)
    for each in pixels.color_targets:
        if each.export_format not in EXPORT_FORMATS:
            raise InputError(f"its ABI file has the unknown export format {each.export_format[:40]!r}", at)
    if any(each.constant is not None and len(each.constant) != 4 for each in pixels.inputs):
        raise InputError("its ABI file has a `constant` input without four channels", at)


def _parameters_differ(vertex: Shader, fragment: Shader) -> str:
    """The driver links the stages: it drops what is not read, and packs the rest anew."""
    assert vertex.abi.vertex and fragment.abi.fragment
    written = {slot for slots in parameter_slots(vertex) for slot in slots}
    read = {each.param for each in fragment.abi.fragment.inputs if each.param is not None}
    if missing := read - written:
        return f"it reads parameter {min(missing)}, but the vertex shader writes {len(written)}"
    # A layer, a viewport or a distance may have a parameter that nothing reads.
    if (unread := written - read) and vertex.abi.vertex.pos_exports == 1:
        return f"the vertex shader writes parameter {min(unread)} for another fragment shader"
    return ""


def _bindings_differ(vertex: Shader, fragment: Shader) -> str:
    others = {(each.set, each.binding): each for each in vertex.abi.bindings}
    for each in fragment.abi.bindings:
        if (other := others.get((each.set, each.binding), each)) != each:
            ours, theirs = (f"{it.count} {it.type} at offset {it.offset}" for it in (each, other))
            return f"set {each.set}, binding {each.binding} is {ours} here, and {theirs} there"
    return ""
