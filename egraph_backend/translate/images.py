"""Textures, images and texel buffers: the operands of each access, in the order that the hardware takes them."""

from collections.abc import Collection, Mapping, Sequence

from ..machine.images import address_sizes
from ..machine.locations import File, Part
from ..nir.intrinsics import Effect
from ..nir.shader import Alu, Intrinsic, Texture, Value
from ..nir.textures import DIMENSIONS, FMASK_LOADS, dimension_of
from ..support.errors import UnsupportedError
from .accesses import access_of, may_tear
from .addresses import data_uses
from .byte_strings import ByteString
from .context import Context
from .image_workarounds import IntegerGather, first_layer_of_view
from .nodes import Image
from .uses import Place, Use

_UNCOMPRESSED_FMASK = 0x76543210  # each sample has a fragment of its own
_SAMPLES = {"tex": "sample", "txb": "sample", "txl": "sample", "txd": "sample", "tg4": "gather4", "lod": "get_lod"}


def is_image_access(intrinsic: Intrinsic) -> bool:
    """Mesa 26 spells an access to a texel buffer as a buffer access with a format."""
    return "texture_handle" in intrinsic.info.sources or "uses-format-amd" in intrinsic.flags("access")


def translate_image(ctx: Context, intrinsic: Intrinsic) -> None:
    effect, result = intrinsic.info.effect, intrinsic.result
    if result and effect is Effect.LOAD and not _components_read(ctx, result):
        ctx.terms[result] = [None] * result.components
    elif isinstance(intrinsic, Texture) and intrinsic.name in _SAMPLES:
        _sample(ctx, intrinsic)
    elif effect is Effect.LOAD:
        _load(ctx, intrinsic)
    elif effect is Effect.STORE:
        _store(ctx, intrinsic)
    else:
        _atomic(ctx, intrinsic)


def _sample(ctx: Context, texture: Texture) -> None:
    assert texture.result
    terms, roles, is_gather = _sample_operands(ctx, texture), texture.roles, texture.name == "tg4"
    descriptor, sampler = _handle(ctx, terms["texture_handle"]), _handle(ctx, terms["sampler_handle"])
    coordinates, workaround = terms.get("coord", []), None
    if is_gather and ctx.machine.has("integer_gather_bug") and "float" not in str(texture.indices["dest_type"]):
        workaround = IntegerGather(ctx, texture, descriptor, sampler)
        descriptor, coordinates = workaround.descriptor, workaround.coordinates(coordinates)
    address = _sample_address(ctx, terms, coordinates)
    a16 = any(roles[role].value.size == 16 for role in ("coord", "bias") if role in roles)
    g16 = "ddx" in terms and roles["ddx"].value.size == 16
    _require_sizes(ctx, texture, a16, g16)
    node = Image(
        None,
        access_of(ctx, texture),
        _sample_operation(texture, terms, g16=g16 and ctx.machine.has("g16")),
        dimension_of(texture).removesuffix("array" if texture.name == "lod" else ""),  # that query has no layer
        _scalars(descriptor),
        _scalars(sampler),
        _address(ctx, "image_sample", address),
        a16=a16,
        needs_quads=texture.has_implicit_derivatives,
    )
    if "backend1" in roles:
        node = node._replace(wqm_address=_wqm_address(ctx, texture, len(address)), needs_quads=False)
    if is_gather:
        component = 0 if "comparator" in terms else texture.number("component")
        _read(ctx, texture, node._replace(dmask=1 << component), range(4))
    else:
        channels = _channels_read(ctx, texture)
        _read(ctx, texture, node._replace(dmask=_mask(channels)), channels)
    if workaround:
        gathered = [term for term in ctx.terms[texture.result] if term is not None]
        ctx.define(texture.result, [*map(workaround.texel, gathered[:4]), *gathered[4:]])


def _sample_operands(ctx: Context, texture: Texture) -> dict[str, list[int]]:
    """By role. An offset, a bias or a level of zero is left out, as an instruction without it is shorter."""
    terms = {role: ctx.read(source) for role, source in texture.roles.items() if role != "backend1"}
    optional = ("offset", "backend2", "bias", "lod")
    return {role: each for role, each in terms.items() if role not in optional or _any(ctx, each)}


def _sample_address(ctx: Context, terms: Mapping[str, list[int]], coordinates: list[int]) -> list[int]:
    offsets = terms.get("offset") or terms.get("backend2")
    address = [_packed_offsets(ctx, offsets)] if offsets else []
    for role in ("bias", "comparator", "ddx", "ddy"):
        address += _words(ctx, terms.get(role, []))
    return address + _words(ctx, coordinates + (terms.get("lod") or terms.get("min_lod", [])))


def _sample_operation(texture: Texture, roles: Collection[str], *, g16: bool) -> str:
    suffixes = {
        "c": "comparator" in roles,
        "b": "bias" in roles,
        "d": "ddx" in roles,
        "l": "lod" in roles,
        "lz": "lod" not in roles and texture.name in ("tg4", "txl"),
        "cl": "min_lod" in roles,
        "o": "offset" in roles or "backend2" in roles,
        "g16": g16,
    }
    return "_".join([_SAMPLES[texture.name], *(suffix for suffix, is_there in suffixes.items() if is_there)])


def _wqm_address(ctx: Context, texture: Texture, words_before: int) -> Part:
    """The copy in whole quads may have more room before the coordinates than we need."""
    coordinates = texture.roles["backend1"]
    copy = ctx.strict_coordinates[coordinates.value]
    spare = copy.size - 4 * (words_before + len(coordinates.swizzle))
    if spare < 0:
        raise _unsupported(ctx, texture, "its `strict_wqm_coord_amd` leaves too little room")
    return copy.part(spare, copy.size - spare)


def _load(ctx: Context, load: Intrinsic) -> None:
    assert load.result
    node, channels = _texel_access(ctx, load, "load"), _channels_read(ctx, load)
    if load.result.size == 64:  # there are only formats of one channel: x takes two words, and w the other two
        channels = [word for each in channels if each in (0, 3) for word in ((2, 3) if each else (0, 1))] or [0, 1]
    if node.dimension == "buffer":
        channels = list(range(channels[-1] + 1))
    _read(ctx, load, node._replace(dmask=_mask(channels)), channels)
    if load.name == "fragment_mask_fetch_amd":  # an image without FMASK has a null descriptor in its place
        has_fmask = ctx.op("ine", node.descriptor[1].value, ctx.constant(0))
        (fetched,) = ctx.terms[load.result]
        assert fetched is not None
        ctx.define(load.result, [ctx.op("bcsel", has_fmask, fetched, ctx.constant(_UNCOMPRESSED_FMASK))])


def _store(ctx: Context, store: Intrinsic) -> None:
    node, data = _texel_access(ctx, store, "store"), store.roles["data"]
    terms, size = ctx.components(data), data.value.size
    if size == 64:
        words = ctx.words(ctx.read(data)[0])
        ctx.step(node._replace(dmask=3, data=data_uses(ctx, words)))
        return
    # A channel that is left out is stored as zero, or from GFX12 as the first one (ACO's visit_image_store).
    written = store.number("wrmask", -1)
    channels = [index for index, term in enumerate(terms) if term is not None and written >> index & 1] or [0]
    terms_read, first = ctx.read(data), 0 if node.dimension == "buffer" else channels[0]
    if ctx.machine.has("stores_repeat_first_channel"):
        channels = [each for each in channels if each == first or terms_read[each] != terms_read[first]]
    else:
        channels = [each for each in channels if _any(ctx, [terms_read[each]])]
    if node.dimension == "buffer" or not channels:
        channels = list(range(max(channels, default=0) + 1))
    _require_d16(ctx, store, size)
    stored = [terms_read[each] for each in channels]
    ctx.step(node._replace(dmask=_mask(channels), d16=size == 16, data=data_uses(ctx, stored)))


def _atomic(ctx: Context, atomic: Intrinsic) -> None:
    result, roles = atomic.result, atomic.roles
    assert result
    node = _texel_access(ctx, atomic, atomic.operation)
    words = [word for role in ("data", "compare") if role in roles for word in ctx.words(ctx.read(roles[role])[0])]
    target = ctx.temp(File.VGPR, result.size // 8) if ctx.analysis.users[result] else None
    ctx.step(node._replace(target=target, dmask=(1 << len(words)) - 1, data=data_uses(ctx, words)))
    ctx.terms[result] = [ctx.from_words(ctx.word_leaves(target, uniform=False))] if target else [None]


def _texel_access(ctx: Context, intrinsic: Intrinsic, operation: str) -> Image:
    """One that has integer coordinates and no sampler."""
    terms = {role: ctx.read(source) for role, source in intrinsic.roles.items()}
    access = access_of(ctx, intrinsic)
    if "index" in terms:
        if _any(ctx, terms["offset"] + terms["scalar_offset"]) or intrinsic.number("base"):
            raise _unsupported(ctx, intrinsic, "an offset within a texel is not supported")
        descriptor = _scalars(_handle(ctx, terms["descriptor"]))
        return Image(None, access, operation, "buffer", descriptor, address=data_uses(ctx, terms["index"]))
    dimension, words = dimension_of(intrinsic), _handle(ctx, terms["texture_handle"])
    coordinates, a16 = terms["coord"][: DIMENSIONS[dimension][2]], intrinsic.roles["coord"].value.size == 16
    if len(coordinates) < DIMENSIONS[dimension][2] or (len(words) == 4) != (dimension == "buffer"):
        raise _unsupported(ctx, intrinsic, f"its coordinates or its descriptor do not fit a {dimension} image")
    if dimension == "buffer":
        index = ctx.op("u2u32", coordinates[0]) if a16 else coordinates[0]
        return Image(None, access, operation, dimension, _scalars(words), address=data_uses(ctx, [index]))
    _require_sizes(ctx, intrinsic, a16, a16)
    is_multisampled = dimension.endswith("msaa")
    level = terms["lod"] if "lod" in terms and not is_multisampled and _any(ctx, terms["lod"]) else []
    if intrinsic.name in FMASK_LOADS:
        dimension = dimension.removesuffix("msaa")
    elif is_multisampled:
        coordinates += terms["ms_index"]
    elif not isinstance(intrinsic, Texture):
        dimension, coordinates = _as_storage_image(ctx, dimension, coordinates, words, level)
    address = _address(ctx, "image_load", _words(ctx, coordinates + level))
    operation += "_mip" if level else ""
    return Image(None, access, operation, dimension, _scalars(words), address=address, a16=a16)


def _as_storage_image(
    ctx: Context, dimension: str, coordinates: list[int], descriptor: list[int], level: list[int]
) -> tuple[str, list[int]]:
    """The dimension that the descriptor of such an image has (Mesa's ac_get_image_dim), and coordinates to match."""
    if dimension == "cube":
        return "2darray", coordinates
    if not ctx.machine.has("no_1d_images"):
        return dimension, coordinates
    size = ctx.graph.sizes[coordinates[0]]
    if dimension.startswith("1d"):
        return dimension.replace("1d", "2d"), [coordinates[0], ctx.constant(0, size), *coordinates[1:]]
    if dimension == "2d":
        return "3d", [*coordinates, first_layer_of_view(ctx, descriptor, level, size)]
    return dimension, coordinates


def _read(ctx: Context, load: Intrinsic, node: Image, channels: Sequence[int]) -> None:
    """The channels arrive side by side, and after them the residency code."""
    result, loaded = load.result, ByteString(ctx)
    assert result
    _require_d16(ctx, load, result.size)
    width, uniform = min(result.size // 8, 4), not ctx.analysis.divergence.value(result)
    size = width * len(channels)
    tfe = load.is_sparse and result.components - 1 in _components_read(ctx, result)
    if tfe and (result.size != 32 or node.dimension == "buffer"):
        raise _unsupported(ctx, load, "only an image with 32-bit texels can tell whether they are resident")
    size += 4 * tfe
    target = ctx.temp(File.VGPR, size + -size % 4)
    ctx.step(node._replace(target=target, d16=result.size == 16, tfe=tfe))
    tears = uniform and may_tear(ctx, node.access, load)
    for start in range(0, size, 4):
        part = ctx.read_first_lane(target.part(start, 4)) if tears else target.part(start, 4)
        loaded.put(start, min(size - start, 4), ctx.leaf(part, uniform=uniform))
    starts = {channel: width * index for index, channel in enumerate(channels)}
    if result.size == 64:
        wide = [loaded.get(starts[word], 8) if word in starts else None for word in (0, 2)]
        terms = [wide[0], ctx.constant(0, 64), ctx.constant(0, 64), wide[1]]
    else:
        terms = [loaded.get(starts[each], width) if each in starts else None for each in range(4)]
    residency = [loaded.get(size - 4, 4) if tfe else None] * load.is_sparse
    ctx.terms[result] = [*terms[: result.components - load.is_sparse], *residency]


def _channels_read(ctx: Context, load: Intrinsic) -> list[int]:
    """One at least, even if only the residency code is wanted."""
    assert load.result
    count = load.result.components - load.is_sparse
    return [each for each in _components_read(ctx, load.result) if each < count] or [0]


def _components_read(ctx: Context, value: Value) -> list[int]:
    read: set[int] = set()
    for user in ctx.analysis.users[value]:
        if not isinstance(user, Alu):
            return list(range(value.components))
        read.update(index for source in user.sources if source.value is value for index in source.swizzle)
    return sorted(read)


def _packed_offsets(ctx: Context, offsets: Sequence[int]) -> int:
    """Six bits in each byte."""
    word = ctx.constant(0)
    for index, offset in enumerate(offsets):
        word = ctx.op("ior", word, ctx.op("ishl", ctx.op("iand", offset, ctx.constant(63)), ctx.constant(8 * index)))
    return word


def _words(ctx: Context, terms: Sequence[int]) -> list[int]:
    """Halves go two to a word. An odd one is left as it is."""
    if not terms or ctx.graph.sizes[terms[0]] == 32:
        return list(terms)
    pairs = [terms[start : start + 2] for start in range(0, len(terms), 2)]
    return [ctx.op("pack_32_2x16_split", *pair) if len(pair) == 2 else pair[0] for pair in pairs]


def _require_sizes(ctx: Context, intrinsic: Intrinsic, a16: bool, g16: bool) -> None:
    roles = intrinsic.roles
    address = ("bias", "lod", "min_lod") if isinstance(intrinsic, Texture) else ()
    given = [roles[role] for role in address if role in roles and _any(ctx, ctx.read(roles[role]))]
    if any((source.value.size == 16) != a16 for source in given) or (a16 and "backend1" in roles):
        raise _unsupported(ctx, intrinsic, "its coordinates, bias and level must have one size")
    has_g16 = ctx.machine.has("g16")
    if (a16 and not ctx.machine.has("packed_math")) or ("ddx" in roles and a16 != g16 and not has_g16):
        raise _unsupported(ctx, intrinsic, f"{ctx.machine.name} does not take these 16-bit addresses")


def _require_d16(ctx: Context, intrinsic: Intrinsic, size: int) -> None:
    if size == 16 and not ctx.machine.has("packed_math"):
        raise _unsupported(ctx, intrinsic, f"16-bit texels are not supported on {ctx.machine.name}")


def _unsupported(ctx: Context, intrinsic: Intrinsic, cause: str) -> UnsupportedError:
    return UnsupportedError(f"`{intrinsic.name}`: {cause}", ctx.shader.at(intrinsic.line))


def _any(ctx: Context, terms: Sequence[int]) -> bool:
    """Whether one of them may have a bit set."""
    return any(ctx.graph.value_of(term) != 0 for term in terms)


def _mask(channels: Sequence[int]) -> int:
    return sum(1 << channel for channel in channels)


def _handle(ctx: Context, words: Sequence[int]) -> list[int]:
    return [ctx.first_lane(word) for word in words]


def _scalars(words: Sequence[int]) -> list[Use]:
    return [Use(word, Place.INTO_SGPR) for word in words]


def _address(ctx: Context, instruction: str, words: Sequence[int]) -> list[Use]:
    uses: list[Use] = []
    for size in address_sizes(ctx.machine, instruction, len(words)) if words else ():
        uses += data_uses(ctx, words[len(uses) : len(uses) + size // 4])
    return uses
