"""Loads, stores and atomics, split into the accesses that their size and alignment allow."""

from collections.abc import Iterator
from itertools import groupby
from math import gcd

from ..machine.locations import File, Part
from ..machine.memory_model import Access, Scope, Space
from ..nir.intrinsics import Effect
from ..nir.shader import Intrinsic, Value
from ..saturate.bounds import at_most, unknown
from .addresses import SCALAR_LOAD_WORDS, Pointer, data_uses
from .byte_strings import ByteString
from .nodes import Atomic, Load, Pair, ReadFirstLane, Store
from .prologue import Prologue
from .values import Values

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


def translate_load(values: Values, prologue: Prologue, load: Intrinsic) -> None:
    result, loaded = load.result, ByteString(values)
    assert result
    pointer, element = _pointer(values, prologue, load), result.size // 8
    size, uniform = element * result.components, not values.survey.divergence.value(result)
    if "table" in load.info.sources or (uniform and _may_be_scalar(pointer.access, load, result)):
        for index, word in enumerate(_load_scalars(values, prologue, load, pointer, -(-size // 4))):
            loaded.put(4 * index, 4, word)
    else:
        is_signed = size < 4 and result.components == 1 and values.survey.is_only_sign_extended(result)
        tears = uniform and _may_tear(values, pointer.access, load)
        if size > 2 and _alignment(load, result, 0) >= 4:  # the rest of the last word is there to be read
            size += -size % 4
        for start, length, pair in _pieces(values, pointer.access.space, load, result, range(size)):
            target, extends_sign = values.temp(File.VGPR, max(length, 4)), is_signed and length == size
            values.step(Load(target, pointer.access, pointer.vector_address(values, start, pair), length, extends_sign))
            most = (1 << 8 * length) - 1
            bounds = (
                None if length >= 4 else unknown(32)._replace(reach=most >> 1) if extends_sign else at_most(most, 32)
            )
            for at in range(0, length, 4):
                part = _first_lane(values, target.part(at, 4)) if tears else target.part(at, 4)
                loaded.put(start + at, min(length, 4), values.leaf(part, uniform=uniform, bounds=bounds))
    values.terms[result] = [loaded.get(element * index, element) for index in range(result.components)]


def translate_store(values: Values, prologue: Prologue, store: Intrinsic) -> None:
    data, stored = store.roles["data"], ByteString(values)
    pointer, element, terms = _pointer(values, prologue, store), data.value.size // 8, values.read(data)
    for index, term in enumerate(terms):
        stored.put(element * index, element, term)
    mask = store.number("wrmask", -1)
    for is_written, group in groupby(range(len(terms)), lambda index: mask >> index & 1):
        run = list(group)
        span = range(element * run[0], element * (run[-1] + 1)) if is_written else range(0)
        for start, length, pair in _pieces(values, pointer.access.space, store, data.value, span):
            each = length // 2 if pair else length
            operands = [data_uses(values, stored.words(at, each)) for at in range(start, start + length, each)]
            values.step(Store(pointer.access, pointer.vector_address(values, start, pair), length, operands))


def translate_atomic(values: Values, prologue: Prologue, atomic: Intrinsic) -> None:
    result, operation = atomic.result, str(atomic.indices["atomic_op"])
    assert result
    pointer = _pointer(values, prologue, atomic)
    is_lds, roles = pointer.access.space is Space.LDS, atomic.roles
    compared = values.words(values.read(roles["compare"])[0]) if "compare" in roles else []
    new = values.words(values.read(roles["data"])[0])
    # Outside LDS the two are one operand, and in LDS an exchange always returns.
    uses = data_uses(values, new) + data_uses(values, compared) if is_lds else data_uses(values, new + compared)
    returns = values.survey.users[result] or (is_lds and operation == "xchg")
    target = values.temp(File.VGPR, result.size // 8) if returns else None
    address = pointer.vector_address(values, 0)
    values.step(Atomic(target, pointer.access, address, operation, uses[: len(new)], uses[len(new) :]))
    values.terms[result] = [values.from_words(values.word_leaves(target, uniform=False))] if target else [None]


def _pointer(values: Values, prologue: Prologue, intrinsic: Intrinsic) -> Pointer:
    terms = {role: values.read(source) for role, source in intrinsic.roles.items()}
    access, base, (offset,) = _access(values, intrinsic), intrinsic.number("base"), terms["offset"]
    if "table" in terms:
        table, offset = values.first_lane(terms["table"][0]), values.first_lane(offset)
        if values.graph.sizes[table] == 32:
            table = values.from_words([table, values.constant(values.shader.abi.address32_hi)])
        return Pointer(access, offset, table)
    if "pointer" in terms:
        return Pointer(access, offset, terms["pointer"][0], base % 2**32)
    if "descriptor" in terms:
        return Pointer(access, offset, descriptor=[values.first_lane(word) for word in terms["descriptor"]])
    offset = values.plus(offset, base)
    if access.space is not Space.BUFFER:
        return Pointer(access, offset)
    size = min(len(values.shader.abi.constant_data), base + intrinsic.number("range"))
    return Pointer(access, offset, descriptor=prologue.constant_descriptor(size))


def _access(values: Values, intrinsic: Intrinsic) -> Access:
    info, flags = intrinsic.info, intrinsic.flags("access")
    assert info.space
    is_shared = info.effect is Effect.ATOMIC or not flags.isdisjoint(("coherent", "volatile"))
    if info.space in (Space.LDS, Space.SCRATCH):
        races = is_shared or intrinsic in values.survey.racing_lds_loads
        return Access(info.space, Scope.WORKGROUP if races else Scope.WAVE)
    reorderable = not is_shared and (info.read_only or "reorderable" in flags)
    return Access(info.space, Scope.DEVICE if is_shared else Scope.WAVE, reorderable, "non-temporal" in flags)


def _alignment(intrinsic: Intrinsic, value: Value, skip: int) -> int:
    multiple = intrinsic.number("align_mul") or value.size // 8
    if intrinsic.name == "load_constant":  # Mesa aligns the offset, wherever the table begins
        multiple = gcd(multiple, intrinsic.number("base"))
    remainder = (intrinsic.number("align_offset") + skip) % multiple
    return remainder & -remainder or multiple


def _pieces(values: Values, space: Space, intrinsic: Intrinsic, value: Value, span: range) -> Iterator[_Piece]:
    if "st64" in intrinsic.info.indices:
        unit = value.size // 8 * (64 if intrinsic.number("st64") else 1)
        yield 0, len(span), Pair(unit, intrinsic.number("offset0"), intrinsic.number("offset1"))
        return
    start, widest = span.start, values.machine.limits.widest_scratch_access if space is Space.SCRATCH else 16
    while start < span.stop:
        left, alignment, is_pair = span.stop - start, _alignment(intrinsic, value, start), False
        if space is Space.LDS:
            fitting = ((size, halves) for size, needs, halves in _LDS_WIDTHS if size <= left and needs <= alignment)
            length, is_pair = next(fitting, (1, False))
        else:
            length = min(left, alignment, 2) if min(left, alignment) < 4 else min(left - left % 4, widest)
        yield start, length, Pair(length // 2, 0, 1) if is_pair else None
        start += length


def _first_lane(values: Values, word: Part) -> Part:
    values.step(ReadFirstLane(scalar := values.temp(File.SGPR, 4), word))
    return scalar


def _may_tear(values: Values, access: Access, load: Intrinsic) -> bool:
    """Whether a store can come between the lanes of one load, which then differ though their address is the same."""
    if access.space is Space.LDS:
        return access.scope > Scope.WAVE and values.machine.wave_size > values.machine.limits.lds_lanes
    return access.scope > Scope.WAVE or not (access.reorderable or "readonly" in load.flags("access"))


def _may_be_scalar(access: Access, load: Intrinsic, result: Value) -> bool:
    is_reached = access.space in (Space.BUFFER, Space.GLOBAL) and access.scope is Scope.WAVE
    return load.may_use_scalar_cache and is_reached and _alignment(load, result, 0) >= 4


def _load_scalars(values: Values, prologue: Prologue, load: Intrinsic, pointer: Pointer, count: int) -> list[int]:
    assert load.result
    is_table, offset = "table" in load.info.sources, values.graph.value_of(pointer.offset)
    if (
        is_table
        and pointer.base is not None
        and offset is not None
        and (words := prologue.preload(pointer.base, offset, count))
    ):
        return words
    words = []
    while (left := count - len(words)) > 0:
        larger = next((each for each in SCALAR_LOAD_WORDS if each >= left), SCALAR_LOAD_WORDS[-1])
        if pointer.descriptor:
            is_safe = not values.machine.limits.smem_overruns
        else:  # an aligned block lies in one page; the driver's tables are sure to end with one only of 16 bytes
            block = _alignment(load, load.result, 4 * len(words))
            is_safe = 4 * larger <= (min(block, 16) if is_table else block)
        target = values.temp(
            File.SGPR, 4 * (larger if is_safe else max(each for each in SCALAR_LOAD_WORDS if each <= left))
        )
        values.step(Load(target, pointer.access, pointer.scalar_address(values, 4 * len(words)), target.size))
        words += values.word_leaves(target, uniform=True)
    return words
