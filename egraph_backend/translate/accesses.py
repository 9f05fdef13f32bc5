"""Loads, stores and atomics, split into the accesses that their size and alignment allow."""

from collections.abc import Iterator
from itertools import groupby
from math import gcd

from ..machine.locations import File
from ..machine.memory_model import Access, Scope, Space
from ..machine.vertex_formats import vertex_format
from ..nir.intrinsics import Effect
from ..nir.shader import Intrinsic, Value
from ..saturate.bounds import at_most, unknown
from ..support.errors import UnsupportedError
from .addresses import Pointer, Structure, data_uses, scalar_load_words
from .byte_strings import ByteString
from .context import Context
from .nodes import Atomic, Load, Pair, Store, TypedLoad
from .prologue import Prologue
from .uses import Use

# (bytes, the alignment that it needs, whether it is a pair of halves), best first.
_LDS_WIDTHS = (
    (16, 16, False),
    (16, 8, True),
    (12, 16, False),
    (8, 8, False),
    (8, 4, True),
    (4, 4, False),
    (2, 2, False),
)
_Piece = tuple[int, int, Pair | None]  # its first byte and its length


def translate_load(ctx: Context, prologue: Prologue, load: Intrinsic) -> None:
    result, loaded = load.result, ByteString(ctx)
    assert result
    pointer, element = _pointer(ctx, prologue, load), result.size // 8
    size, uniform = element * result.components, not ctx.analysis.divergence.value(result)
    is_scalar, alignment = uniform and _may_be_scalar(pointer.access, load), _alignment(load, result, 0)
    if "table" in load.info.sources or (is_scalar and alignment >= 4):
        loaded.put_words(_load_scalars(ctx, prologue, load, pointer, -(-size // 4)))
    elif is_scalar and size <= alignment and load.name in ("load_ssbo", "load_ubo"):
        loaded.put_words([_load_scalar_part(ctx, pointer)])
    elif load.name == "load_typed_buffer_amd":
        _load_typed(ctx, load, pointer, loaded)
    elif load.name == "load_global_tr_amd":
        target = ctx.temp(File.VGPR, size)
        ctx.step(Load(target, pointer.access, pointer.vector_address(ctx, 0), 8 * element, transposes=True))
        loaded.put_words(ctx.word_leaves(target, uniform=False))
    else:
        is_signed = size < 4 and result.components == 1 and ctx.analysis.is_only_sign_extended(result)
        tears = uniform and may_tear(ctx, pointer.access, load)
        if tears and ctx.analysis.is_only_used_by_lane(result):  # then each lane may keep what it got
            tears = uniform = False
        if size > 2 and alignment >= 4:  # the rest of the last word is there to be read
            size += -size % 4
        for start, length, pair in _pieces(ctx, pointer.access.space, load, result, range(size)):
            target, extends_sign = ctx.temp(File.VGPR, max(length, 4)), is_signed and length == size
            ctx.step(Load(target, pointer.access, pointer.vector_address(ctx, start, pair), length, extends_sign))
            bounds = at_most((1 << 8 * length) - 1, 32) if length < 4 else None
            if bounds and extends_sign:
                bounds = unknown(32)._replace(reach=bounds.high >> 1)
            for at in range(0, length, 4):
                part = ctx.read_first_lane(target.part(at, 4)) if tears else target.part(at, 4)
                loaded.put(start + at, min(length, 4), ctx.leaf(part, uniform=uniform, bounds=bounds))
    ctx.terms[result] = [loaded.get(element * index, element) for index in range(result.components)]


def translate_store(ctx: Context, prologue: Prologue, store: Intrinsic) -> None:
    data, stored = store.roles["data"], ByteString(ctx)
    pointer, element, terms = _pointer(ctx, prologue, store), data.value.size // 8, ctx.read(data)
    for index, term in enumerate(terms):
        stored.put(element * index, element, term)
    mask = store.number("wrmask", -1)
    # A parameter is padded to the 16 bytes that the attribute ring likes best.
    is_padded = element == 4 and "is-swizzled-amd" in store.flags("access")
    padding = {4 * index for index, term in enumerate(ctx.components(data)) if term is None and is_padded}
    for is_written, group in groupby(range(len(terms)), lambda index: mask >> index & 1):
        run = list(group)
        span = range(element * run[0], element * (run[-1] + 1)) if is_written else range(0)
        for start, length, pair in _pieces(ctx, pointer.access.space, store, data.value, span):
            each = length // 2 if pair else length
            operands = [_stored_words(ctx, stored, at, each, padding) for at in range(start, start + length, each)]
            ctx.step(Store(pointer.access, pointer.vector_address(ctx, start, pair), length, operands))


def _stored_words(ctx: Context, stored: ByteString, start: int, size: int, padding: set[int]) -> list[Use | None]:
    words = stored.words(start, size)
    if size < 4 and (bits := ctx.graph.value_of(words[0])) is not None:  # as a word, it may be in a register already
        words = [ctx.constant(bits)]
    uses = data_uses(ctx, words)
    return [None if start + 4 * index in padding else use for index, use in enumerate(uses)]


def translate_atomic(ctx: Context, prologue: Prologue, atomic: Intrinsic) -> None:
    result, operation = atomic.result, str(atomic.indices["atomic_op"])
    assert result
    pointer = _pointer(ctx, prologue, atomic)
    is_lds, roles = pointer.access.space is Space.LDS, atomic.roles
    compared = ctx.words(ctx.read(roles["compare"])[0]) if "compare" in roles else []
    new = ctx.words(ctx.read(roles["data"])[0])
    # Outside LDS the two are one operand, and in LDS an exchange always returns.
    uses = data_uses(ctx, new) + data_uses(ctx, compared) if is_lds else data_uses(ctx, new + compared)
    returns = ctx.analysis.users[result] or (is_lds and operation == "xchg")
    target = ctx.temp(File.VGPR, result.size // 8) if returns else None
    address = pointer.vector_address(ctx, 0)
    ctx.step(Atomic(target, pointer.access, address, operation, uses[: len(new)], uses[len(new) :]))
    ctx.terms[result] = [ctx.from_words(ctx.word_leaves(target, uniform=False))] if target else [None]


def _pointer(ctx: Context, prologue: Prologue, intrinsic: Intrinsic) -> Pointer:
    terms = {role: ctx.read(source) for role, source in intrinsic.roles.items()}
    access, base, (offset,) = access_of(ctx, intrinsic), intrinsic.number("base"), terms["offset"]
    if "table" in terms:
        table, offset = ctx.first_lane(terms["table"][0]), ctx.first_lane(offset)
        if ctx.graph.sizes[table] == 32:
            table = ctx.from_words([table, ctx.constant(ctx.shader.abi.address32_hi)])
        return Pointer(access, offset, table, base % 2**32)
    if "pointer" in terms:
        return Pointer(access, offset, terms["pointer"][0], base % 2**32)
    if "descriptor" in terms:
        descriptor = [ctx.first_lane(word) for word in terms["descriptor"]]
        structure = _structure(ctx, intrinsic) if "index" in terms else None
        return Pointer(access, ctx.plus(offset, base), descriptor=descriptor, structure=structure)
    offset = ctx.plus(offset, base)
    if access.space is not Space.BUFFER:
        return Pointer(access, offset)
    size = min(len(ctx.shader.abi.constant_data), base + intrinsic.number("range"))
    return Pointer(access, offset, descriptor=prologue.constant_descriptor(size))


def _structure(ctx: Context, intrinsic: Intrinsic) -> Structure:
    """As in ACO, an index of 0 is left out, unless swizzling needs it. That changes which bound is checked."""
    (index,), (scalar,) = (ctx.read(intrinsic.roles[role]) for role in ("index", "scalar_offset"))
    is_swizzled = "is-swizzled-amd" in intrinsic.flags("access")
    if is_swizzled and (intrinsic.result or not ctx.machine.has("attribute_ring")):
        cause = f"a swizzled `{intrinsic.name}` is supported only as a store to the attribute ring"
        raise UnsupportedError(cause, ctx.shader.at(intrinsic.line))
    has_index = is_swizzled or ctx.graph.value_of(index) != 0
    return Structure(index if has_index else None, None if ctx.graph.value_of(scalar) == 0 else ctx.first_lane(scalar))


def access_of(ctx: Context, intrinsic: Intrinsic) -> Access:
    info, flags = intrinsic.info, intrinsic.flags("access")
    assert info.space
    is_shared = info.effect is Effect.ATOMIC or not flags.isdisjoint(("coherent", "volatile"))
    if info.space in (Space.LDS, Space.SCRATCH):
        races = is_shared or intrinsic in ctx.analysis.racing_lds_loads
        return Access(info.space, Scope.WORKGROUP if races else Scope.WAVE)
    is_input = info.effect is Effect.LOAD and intrinsic.flags("mem_modes") == {"shader_in"}
    reorderable = not is_shared and (is_input or info.read_only or "reorderable" in flags)
    return Access(info.space, Scope.DEVICE if is_shared else Scope.WAVE, reorderable, "non-temporal" in flags)


def _alignment(intrinsic: Intrinsic, value: Value, skip: int) -> int:
    multiple = intrinsic.number("align_mul") or value.size // 8
    if intrinsic.name == "load_constant":  # Mesa aligns the offset, wherever the table begins
        multiple = gcd(multiple, intrinsic.number("base"))
    remainder = (intrinsic.number("align_offset") + skip) % multiple
    return remainder & -remainder or multiple


def _pieces(ctx: Context, space: Space, intrinsic: Intrinsic, value: Value, span: range) -> Iterator[_Piece]:
    if "st64" in intrinsic.info.indices:
        unit = value.size // 8 * (64 if intrinsic.number("st64") else 1)
        yield 0, len(span), Pair(unit, intrinsic.number("offset0"), intrinsic.number("offset1"))
        return
    start, widest = span.start, ctx.machine.chip.widest_scratch_access if space is Space.SCRATCH else 16
    while start < span.stop:
        left, alignment, is_pair = span.stop - start, _alignment(intrinsic, value, start), False
        if space is Space.LDS:
            fitting = ((size, halves) for size, needs, halves in _LDS_WIDTHS if size <= left and needs <= alignment)
            length, is_pair = next(fitting, (1, False))
        else:
            length = min(left, alignment, 2) if min(left, alignment) < 4 else min(left - left % 4, widest)
        yield start, length, Pair(length // 2, 0, 1) if is_pair else None
        start += length


def may_tear(ctx: Context, access: Access, load: Intrinsic) -> bool:
    """Whether a store can come between the lanes of one load, which then differ though their address is the same."""
    if access.space is Space.LDS:
        return access.scope > Scope.WAVE and ctx.machine.wave_size > ctx.machine.chip.lds_lanes
    return access.scope > Scope.WAVE or not (access.reorderable or "readonly" in load.flags("access"))


def _may_be_scalar(access: Access, load: Intrinsic) -> bool:
    is_reached = access.space in (Space.BUFFER, Space.GLOBAL) and access.scope is Scope.WAVE
    is_reached &= "index" not in load.info.sources
    return load.may_use_scalar_cache and is_reached


def _load_typed(ctx: Context, load: Intrinsic, pointer: Pointer, loaded: ByteString) -> None:
    result, chip, name = load.result, ctx.machine.chip, str(load.indices["format"])
    assert result
    if not (format := vertex_format(name, chip)) or result.components > len(format.widths):
        cause = f"`{load.name}` of {result.components} channels in the format {name[:40]} is not supported"
        raise UnsupportedError(cause, ctx.shader.at(load.line))
    first, element, uniform = 0, result.size // 8, not ctx.analysis.divergence.value(result)
    is_narrow_integer = format.numeric == "UINT" and max(format.widths) < result.size == 32
    bounds = at_most((1 << max(format.widths)) - 1, 32) if is_narrow_integer else None
    while (wanted := result.components - first) > 0:
        skip = first * format.channel_size
        alignment = gcd(_alignment(load, result, skip), load.number("base") + skip)
        fetched = format.safe_fetch(chip, first, wanted, alignment)
        channels, number = min(fetched, wanted), format.number(chip, fetched)
        assert number
        target = ctx.temp(File.VGPR, element * channels)
        ctx.step(TypedLoad(target, pointer.access, pointer.vector_address(ctx, skip), channels, number))
        for at in range(0, target.size, 4):
            word = target.part(at, min(4, target.size - at))
            loaded.put(element * first + at, word.size, ctx.leaf(word, uniform=uniform, bounds=bounds))
        first += channels


def _load_scalar_part(ctx: Context, pointer: Pointer) -> int:
    """A byte or a half, shifted down from its word. RADV rounds the size of a buffer up to whole words."""
    target = ctx.temp(File.SGPR, 4)
    ctx.step(Load(target, pointer.access, pointer.scalar_address(ctx, 0), target.size))
    return ctx.op("ushr", *ctx.word_leaves(target, uniform=True), ctx.op("ishl", pointer.offset, ctx.constant(3)))


def _load_scalars(ctx: Context, prologue: Prologue, load: Intrinsic, pointer: Pointer, count: int) -> list[int]:
    assert load.result
    is_table, offset = "table" in load.info.sources, ctx.graph.value_of(pointer.offset)
    if (
        is_table
        and pointer.base is not None
        and offset is not None
        and (words := prologue.preload(pointer.base, offset + pointer.constant, count))
    ):
        return words
    words, sizes = [], scalar_load_words(ctx.machine)
    while (left := count - len(words)) > 0:
        larger = next((each for each in sizes if each >= left), sizes[-1])
        if pointer.descriptor:
            is_safe = not ctx.machine.has("smem_overruns")
        else:  # an aligned block lies in one page; the driver's tables are sure to end with one only of 16 bytes
            block = _alignment(load, load.result, 4 * len(words))
            is_safe = 4 * larger <= (min(block, 16) if is_table else block)
        loaded = larger if is_safe else max(each for each in sizes if each <= left)
        target = ctx.temp(File.SGPR, 4 * loaded)
        ctx.step(Load(target, pointer.access, pointer.scalar_address(ctx, 4 * len(words)), target.size))
        words += ctx.word_leaves(target, uniform=True)
    return words
