"""Loads, stores and atomics, split into the accesses that their size and alignment allow."""

from collections.abc import Iterator
from itertools import groupby
from math import gcd

from ..machine.locations import File, Part
from ..machine.memory_model import Access, Scope, Space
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
    if load.name == "load_smem_amd" or (uniform and _may_be_scalar(pointer.access, load, result)):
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
    data, stored = store.sources[0], ByteString(values)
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
    first, is_lds = 2 if pointer.descriptor else 1, pointer.access.space is Space.LDS
    # For a swap, NIR has the value to compare with, and then the new one.
    *compare, new = [
        values.words(values.read(each)[0]) for each in atomic.sources[first : first + 1 + ("swap" in atomic.name)]
    ]
    compared = compare[0] if compare else []
    # Outside LDS the two are one operand, and in LDS an exchange always returns.
    uses = data_uses(values, new) + data_uses(values, compared) if is_lds else data_uses(values, new + compared)
    returns = values.survey.users[result] or (is_lds and operation == "xchg")
    target = values.temp(File.VGPR, result.size // 8) if returns else None
    access = pointer.access._replace(scope=Scope.WORKGROUP if is_lds else Scope.DEVICE, reorderable=False)
    values.step(
        Atomic(target, access, pointer.vector_address(values, 0), operation, uses[: len(new)], uses[len(new) :])
    )
    values.terms[result] = [values.from_words(values.word_leaves(target, uniform=False))] if target else [None]


def _pointer(values: Values, prologue: Prologue, intrinsic: Intrinsic) -> Pointer:
    name, flags, base = intrinsic.name, intrinsic.flags("access"), intrinsic.number("base")
    sources = [values.read(source) for source in intrinsic.sources[name.startswith("store_") :]]
    is_coherent = not flags.isdisjoint(("coherent", "volatile"))
    is_constant = not is_coherent and ("reorderable" in flags or name in ("load_ubo", "load_smem_amd"))
    access = Access(Space.GLOBAL, Scope.DEVICE if is_coherent else Scope.WAVE, is_constant, "non-temporal" in flags)
    if name == "load_smem_amd":
        pointer, offset = (values.first_lane(terms[0]) for terms in sources)
        if values.graph.sizes[pointer] == 32:
            pointer = values.from_words([pointer, values.constant(values.shader.abi.address32_hi)])
        return Pointer(access, offset, pointer)
    if "global" in name:
        return Pointer(access, sources[-1][0], sources[0][0], base % 2**32)
    if "ssbo" in name or "ubo" in name:
        descriptor = [values.first_lane(word) for word in sources[0]]
        return Pointer(access._replace(space=Space.BUFFER), sources[1][0], descriptor=descriptor)
    offset = values.plus(sources[0][0], base)
    if name == "load_constant":
        size = len(values.shader.abi.constant_data)
        descriptor = prologue.constant_descriptor(min(size, base + intrinsic.number("range", size)))
        return Pointer(Access(Space.BUFFER, reorderable=True), offset, descriptor=descriptor)
    scope = Scope.WORKGROUP if is_coherent or intrinsic in values.survey.racing_lds_loads else Scope.WAVE
    return Pointer(Access(Space.SCRATCH if "scratch" in name else Space.LDS, scope), offset)


def _alignment(intrinsic: Intrinsic, value: Value, skip: int) -> int:
    multiple = intrinsic.number("align_mul") or value.size // 8
    if intrinsic.name == "load_constant":  # Mesa aligns the offset, wherever the table begins
        multiple = gcd(multiple, intrinsic.number("base"))
    remainder = (intrinsic.number("align_offset") + skip) % multiple
    return remainder & -remainder or multiple


def _pieces(values: Values, space: Space, intrinsic: Intrinsic, value: Value, span: range) -> Iterator[_Piece]:
    if "shared2" in intrinsic.name:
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
    is_marked = "smem-amd" in load.flags("access") or load.name == "load_constant"
    is_reached = access.space in (Space.BUFFER, Space.GLOBAL) and access.scope is Scope.WAVE
    return is_marked and is_reached and _alignment(load, result, 0) >= 4


def _load_scalars(values: Values, prologue: Prologue, load: Intrinsic, pointer: Pointer, count: int) -> list[int]:
    assert load.result
    is_table, offset = load.name == "load_smem_amd", values.graph.value_of(pointer.offset)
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
