"""Texture instructions, image intrinsics and loads with a format."""

from collections.abc import Sequence

import numpy as np

from ..lang.lane_integers import Lanes, signed
from ..launch.errors import Fault
from ..launch.images.buffers import BufferAddress, buffer_format, read_buffer
from ..launch.images.channels import Reals, float_bits, reals
from ..launch.images.formats import Format, pipe_format
from ..launch.images.samplers import SamplerState, read_sampler
from ..launch.images.sampling import Request, TextureUnit, tolerates_undefined
from ..launch.images.texels import TexelAddresses, Texels
from ..launch.images.views import View, axes_of, coordinates_of, read_view
from ..launch.memory import Bytes, to_bytes
from ..machine.memory_model import Space
from ..nir.intrinsics import Effect
from ..nir.shader import Intrinsic, Texture
from ..nir.textures import FMASK_LOADS, dimension_of
from .accesses import read, update, write
from .addresses import buffer_address, data_sources, descriptor_words
from .arithmetic import Arithmetic
from .state import Bits, LaneAccess, Mask, Vector, WaveState, ones
from .subgroups import Handler

SAMPLES = ("tex", "txb", "txl", "txd", "tg4", "lod")
_IDENTITY_FMASK = 0x76543210


def texel_handler(intrinsic: Intrinsic) -> Handler | None:
    """None if it moves no texels."""
    has_format = intrinsic.name == "load_typed_buffer_amd" or "uses-format-amd" in intrinsic.flags("access")
    if intrinsic.info.space is not Space.IMAGE and not has_format:
        return None
    if intrinsic.name in SAMPLES:
        return _sample
    return {Effect.LOAD: _load, Effect.STORE: _store, Effect.ATOMIC: _atomic}[intrinsic.info.effect]


class _Operands:
    """Reads sources, and notes in which lanes one is undefined."""

    def __init__(self, state: WaveState, intrinsic: Intrinsic) -> None:
        self.state, self.intrinsic = state, intrinsic
        self.undefined: Mask = np.zeros_like(state.active)
        self._may_be_undefined = intrinsic.info.effect is Effect.LOAD and tolerates_undefined(state.dispatch)

    def bits(self, role: str, count: int | None = None) -> list[Lanes]:
        vector = self.state.read(self.intrinsic.roles[role])[:count]
        for each in vector:
            if not self._may_be_undefined:
                self.state.defined(each, f"the `{role}` of `{self.intrinsic.name}`")
            elif each.poison is not None:
                self.undefined |= each.poison != 0
        return [each.value for each in vector]

    def floats(self, role: str) -> Reals:
        return reals(np.array(self.bits(role)), self.intrinsic.roles[role].value.size)

    def optional_float(self, role: str) -> Reals | None:
        return self.floats(role)[0] if role in self.intrinsic.roles else None

    def of_active_lanes(self, role: str, count: int = 1) -> list[Lanes]:
        return [each[self.state.lanes] for each in self.bits(role, count)]

    def need_quads(self, role: str, count: int) -> None:
        """strict_wqm_coord_amd has computed its values in lanes that are no longer active."""
        state = self.state
        missing = np.zeros_like(state.active) if role == "backend1" else ~state.active
        for each in state.read(self.intrinsic.roles[role])[:count]:
            missing |= each.undefined != 0
        broken = missing.reshape(-1, 4).any(axis=1).repeat(4) & state.active
        if broken.any() and not self._may_be_undefined:
            raise Fault(f"`{self.intrinsic.name}` needs the quad of lane {broken.argmax()}, which was not all computed")
        self.undefined |= broken


def _view(state: WaveState, intrinsic: Intrinsic) -> View | None:
    words = descriptor_words(state, intrinsic.roles["texture_handle"])
    if len(words) != 8:
        raise Fault(f"`{intrinsic.name}` needs an image's descriptor, of eight words")
    return read_view(state.dispatch.shader.abi.chip, words, state.dispatch.resource_at)


def _sample(state: WaveState, texture: Intrinsic, _: Arithmetic) -> Vector:
    assert texture.result
    view, operands = _view(state, texture), _Operands(state, texture)
    sampler_words = descriptor_words(state, texture.roles["sampler_handle"], "the sampler")
    if not view:
        return [Bits(np.zeros(len(state.active), np.uint64))] * texture.result.components
    sampler = read_sampler(state.dispatch.shader.abi.chip, sampler_words)
    request = _request(operands, texture)
    if texture.name == "tg4":
        texels = _gather(operands, view, sampler, request)
    else:
        unit = TextureUnit(state.dispatch.memory, view, sampler, request)
        texels = unit.query_lod() if texture.name == "lod" else unit.sample()
    return _result(operands, view.format, texels)


def _gather(operands: _Operands, view: View, sampler: SamplerState, request: Request) -> Texels:
    dispatch, component = operands.state.dispatch, operands.intrinsic.number("component")
    texels = TextureUnit(dispatch.memory, view._replace(gathers_from_nearest=False), sampler, request).gather(component)
    if view.gathers_from_nearest and dispatch.has_random_inputs:
        moved = TextureUnit(dispatch.memory, view, sampler, _half_a_texel_back(view, request)).gather(component)
        operands.undefined |= (moved.values != texels.values).any(axis=0)
    return texels


def _request(operands: _Operands, texture: Intrinsic) -> Request:
    roles, dimension = texture.roles, dimension_of(texture)
    role = "coord" if "coord" in roles else "backend1"
    coordinates, count = operands.floats(role), coordinates_of(dimension)
    lod, derivatives, offsets = operands.optional_float("lod"), None, None
    if texture.name == "txd":
        derivatives = np.array([operands.floats(each)[: axes_of(dimension)] for each in ("ddx", "ddy")])
    elif texture.name == "tg4" and lod is None:
        lod = np.zeros(coordinates.shape[1])
    elif lod is None:
        operands.need_quads(role, 3 if dimension == "cube" else axes_of(dimension))
    if offset_role := next((each for each in ("offset", "backend2") if each in roles), None):
        given = operands.bits(offset_role)
        offsets = signed(6, np.array([*given, *[np.zeros_like(given[0])] * 2]))
    min_lod = coordinates[count] if len(coordinates) > count else operands.optional_float("min_lod")
    bias, reference = operands.optional_float("bias"), operands.optional_float("comparator")
    return Request(dimension, coordinates[:count], lod, derivatives, bias, min_lod, reference, offsets)


def _half_a_texel_back(view: View, request: Request) -> Request:
    """As code must move an integer gather up to GFX8. Where rounding then picks other texels, either result will do."""
    halves = reals(float_bits(-0.5 / view.sizes[:2, :1]))
    with np.errstate(invalid="ignore"):
        moved = reals(float_bits(request.coordinates[:2] + halves))
    return request._replace(coordinates=np.vstack([moved, request.coordinates[2:]]))


def _result(operands: _Operands, texel: Format, texels: Texels) -> Vector:
    """`texels` has all lanes."""
    result = operands.intrinsic.result
    assert result
    values, poison = texels.narrowed(texel) if result.size == 16 else texels
    if result.size == 64:  # the first two words are x, and the others w
        values, poison = (np.array([_joined(each[:2]), *[0 * each[0]] * 2, _joined(each[2:])]) for each in texels)
    is_sparse = operands.intrinsic.is_sparse
    rows = zip(values[: result.components - is_sparse], poison, strict=False)
    vector = [Bits(row, marks if np.count_nonzero(marks) else None) for row, marks in rows]
    vector += [Bits(np.zeros_like(values[0]))] * is_sparse  # every texel is resident
    return [each.poisoned(operands.undefined, ones(result.size)) for each in vector]


def _joined(words: Lanes) -> Lanes:
    joined: Lanes = words[0] | words[1] << np.uint64(32)
    return joined


def _locate(operands: _Operands) -> TexelAddresses:
    state, intrinsic = operands.state, operands.intrinsic
    chip, roles = state.dispatch.shader.abi.chip, intrinsic.roles
    if "descriptor" in roles:
        buffer = read_buffer(chip, descriptor_words(state, roles["descriptor"]))
        return buffer.locate_texels(buffer_address(state, intrinsic), _typed_format(state, intrinsic))
    dimension = dimension_of(intrinsic)
    if dimension == "buffer":
        (index,) = operands.of_active_lanes("coord")
        buffer = read_buffer(chip, descriptor_words(state, roles["texture_handle"]))
        return buffer.locate_texels(BufferAddress(index, np.zeros_like(index), 0))
    if not (view := _view(state, intrinsic)):
        return TexelAddresses.nowhere(len(state.lanes))
    dimension = "2darray" if dimension == "cube" else dimension
    coordinates: Sequence[Lanes] = operands.of_active_lanes("coord", coordinates_of(dimension))
    if dimension.startswith("1d") and chip.has("no_1d_images"):
        dimension, coordinates = f"2d{dimension[2:]}", [coordinates[0], 0 * coordinates[0], *coordinates[1:]]
    if intrinsic.name in FMASK_LOADS:
        return view.locate(dimension.removesuffix("msaa"), coordinates, None, None)
    if "msaa" in dimension:
        return view.locate(dimension, coordinates, None, operands.of_active_lanes("ms_index")[0])
    return view.locate(dimension, coordinates, operands.of_active_lanes("lod")[0] if "lod" in roles else None, None)


def _typed_format(state: WaveState, load: Intrinsic) -> Format | None:
    """Of channels that are whole bytes, only those that the result has are loaded."""
    if load.name != "load_typed_buffer_amd":
        return None
    assert load.result
    texel = pipe_format(str(load.indices["format"]))
    if not texel:
        raise Fault(f"the format {load.indices['format']} is not emulated")
    widths = texel.widths if texel.widths[0] % 8 else texel.widths[: load.result.components]
    return buffer_format(state.dispatch.shader.abi.chip, Format(widths, texel.numeric))


def _access(state: WaveState, intrinsic: Intrinsic, target: TexelAddresses) -> LaneAccess:
    lanes, elements = state.lanes[target.inside], target.format.size // target.unit
    return LaneAccess(intrinsic, state.dispatch.memory, lanes, target.addresses, target.unit, elements)


def _load(state: WaveState, intrinsic: Intrinsic, _: Arithmetic) -> Vector:
    operands = _Operands(state, intrinsic)
    target = _locate(operands)

    def observed(_addresses: Lanes, _length: int) -> tuple[Bytes, Bytes]:
        values, poison = read(state, _access(state, intrinsic, target))
        return to_bytes(values, target.unit), to_bytes(poison, target.unit)

    spread = np.zeros((2, 4, len(state.active)), np.uint64)
    spread[:, :, state.lanes] = target.load(
        state.dispatch.memory.load_bytes if isinstance(intrinsic, Texture) else observed
    )
    if intrinsic.name == "fragment_mask_fetch_amd" and not _view(state, intrinsic):
        spread[0] = _IDENTITY_FMASK
    return _result(operands, target.format, Texels(*spread))


def _store(state: WaveState, intrinsic: Intrinsic, _: Arithmetic) -> Vector:
    target, source = _locate(_Operands(state, intrinsic)), intrinsic.roles["data"]
    data = np.array([[each.value, each.undefined] for each in state.read(source)])[:, :, state.lanes]
    if source.value.size == 64:
        data = np.array([data[0] & np.uint64(ones(32)), data[0] >> np.uint64(32)])
    texels = Texels(np.zeros((4, len(state.lanes)), np.uint64), np.full((4, len(state.lanes)), ones(32), np.uint64))
    texels.values[: len(data)], texels.poison[: len(data)] = data[:, 0], data[:, 1]
    if len(target.inside):
        texels = texels.widened(target.format) if source.value.size == 16 else texels
        write(state, _access(state, intrinsic, target), *target.stored(texels))
    return ()


def _atomic(state: WaveState, intrinsic: Intrinsic, arithmetic: Arithmetic) -> Vector:
    assert intrinsic.result
    target, size = _locate(_Operands(state, intrinsic)), intrinsic.result.size // 8
    target.require_atomic(size)
    data = [state.read(source)[0] for source in data_sources(intrinsic)]
    access = _access(state, intrinsic, target)._replace(size=size, elements=1)
    return [update(state, access, arithmetic, intrinsic.operation, data)]
