"""Loads and stores, split into the instructions that their size and alignment allow."""

from collections.abc import Iterator
from itertools import groupby
from math import gcd

from ..codegen.scratch import widest_access
from ..machine.locations import File, Part
from ..nir.shader import Intrinsic, Value
from ..saturate.bounds import Bounds, at_most, unknown
from .accesses import SCALAR_LOAD_WORDS, Address, Pair, access, prefix, scalar_load
from .byte_strings import ByteString
from .prologue import Prologue
from .skeleton import Emission
from .values import Values

_STORED = {1: "byte", 2: "short", 4: "dword", 8: "dwordx2", 12: "dwordx3", 16: "dwordx4"}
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


def address_of(values: Values, prologue: Prologue, intrinsic: Intrinsic) -> Address:
    name, flags, base = intrinsic.name, intrinsic.flags("access"), intrinsic.number("base")
    sources = [values.read(source) for source in intrinsic.sources[name.startswith("store_") :]]
    is_coherent = not flags.isdisjoint(("coherent", "volatile"))
    is_constant = not is_coherent and ("reorderable" in flags or name in ("load_ubo", "load_smem_amd"))
    if name == "load_smem_amd":
        pointer, offset = (values.first_lane(terms[0]) for terms in sources)
        if values.graph.sizes[pointer] == 32:
            pointer = values.from_words([pointer, values.constant(values.shader.abi.address32_hi)])
        return Address("scalar", pointer, offset, reorderable=True)
    if "global" in name:
        return Address("global", sources[0][0], sources[-1][0], (), base % 2**32, is_constant, flags, is_coherent)
    if "ssbo" in name or "ubo" in name:
        descriptor = [values.first_lane(word) for word in sources[0]]
        return Address("buffer", None, sources[1][0], descriptor, 0, is_constant, flags, is_coherent)
    offset = values.plus(sources[0][0], base)
    if name == "load_constant":
        size = len(values.shader.abi.constant_data)
        descriptor = prologue.constant_descriptor(min(size, base + intrinsic.number("range", size)))
        return Address("buffer", None, offset, descriptor, 0, True, frozenset(["smem-amd"]))
    races = is_coherent or intrinsic in values.survey.racing_lds_loads
    return Address("scratch" if "scratch" in name else "lds", None, offset, races=races)


def translate_load(values: Values, prologue: Prologue, load: Intrinsic) -> None:
    result, loaded = load.result, ByteString(values)
    assert result
    address, element = address_of(values, prologue, load), result.size // 8
    size, uniform = element * result.components, not values.survey.divergence.value(result)
    if load.name == "load_shared2_amd":
        _load(values, *_given_pair(load, "read", element), address, 0, size, loaded, uniform)
    elif address.space == "scalar" or (uniform and _may_be_scalar(address, load, result)):
        _load_scalars(values, prologue, load, address, -(-size // 4), loaded)
    else:
        is_signed = result.components == 1 and values.survey.is_only_sign_extended(result)
        if size > 2 and _alignment(load, result, 0) >= 4:  # the rest of the last word is there to be read
            size += -size % 4
        for start, length, pair in _pieces(values, address.space, load, result, range(size)):
            name = _load_name(values, address.space, length, pair, is_signed=is_signed and length == size)
            _load(values, name, pair, address, start, length, loaded, uniform)
    values.terms[result] = [loaded.get(element * index, element) for index in range(result.components)]


def translate_store(values: Values, prologue: Prologue, store: Intrinsic) -> None:
    data, stored = store.sources[0], ByteString(values)
    address, element, terms = address_of(values, prologue, store), data.value.size // 8, values.read(data)
    for index, term in enumerate(terms):
        stored.put(element * index, element, term)
    if store.name == "store_shared2_amd":
        name, given = _given_pair(store, "write", element)
        access(values, name, address, 0, data=[values.words(term) for term in terms], pair=given)
        return
    mask = store.number("wrmask", -1)
    for is_written, group in groupby(range(len(terms)), lambda index: mask >> index & 1):
        run = list(group)
        span = range(element * run[0], element * (run[-1] + 1)) if is_written else range(0)
        for start, length, pair in _pieces(values, address.space, store, data.value, span):
            if pair:
                name = f"ds_write2_b{8 * pair.unit}"
                operands = [stored.words(at, pair.unit) for at in (start, start + pair.unit)]
            else:
                is_lds = address.space == "lds"
                name = (
                    f"ds_write_b{8 * length}" if is_lds else f"{prefix(values, address.space)}_store_{_STORED[length]}"
                )
                operands = [stored.words(start, length)]
            access(values, name, address, start, data=operands, pair=pair)


def _alignment(intrinsic: Intrinsic, value: Value, skip: int) -> int:
    multiple = intrinsic.number("align_mul") or value.size // 8
    if intrinsic.name == "load_constant":  # Mesa aligns the offset, wherever the table begins
        multiple = gcd(multiple, intrinsic.number("base"))
    remainder = (intrinsic.number("align_offset") + skip) % multiple
    return remainder & -remainder or multiple


def _pieces(
    values: Values, space: str, intrinsic: Intrinsic, value: Value, span: range
) -> Iterator[tuple[int, int, Pair | None]]:
    start = span.start
    while start < span.stop:
        left, alignment, is_pair = span.stop - start, _alignment(intrinsic, value, start), False
        if space == "lds":
            fitting = ((size, halves) for size, needs, halves in _LDS_WIDTHS if size <= left and needs <= alignment)
            length, is_pair = next(fitting, (1, False))
        elif min(left, alignment) < 4:
            length = min(left, alignment, 2)
        else:
            length = min(left - left % 4, widest_access(values.machine) if space == "scratch" else 16)
        yield start, length, Pair(length // 2, 0, 1) if is_pair else None
        start += length


def _given_pair(intrinsic: Intrinsic, verb: str, element: int) -> tuple[str, Pair]:
    stride = 64 if intrinsic.number("st64") else 1
    pair = Pair(element * stride, intrinsic.number("offset0"), intrinsic.number("offset1"))
    return f"ds_{verb}2{'st64' * (stride > 1)}_b{8 * element}", pair


def _load_name(values: Values, space: str, length: int, pair: Pair | None, *, is_signed: bool) -> str:
    if pair:
        return f"ds_read2_b{8 * pair.unit}"
    if space == "lds":
        return f"ds_read_{'b' if length >= 4 else 'i' if is_signed else 'u'}{8 * length}"
    return f"{prefix(values, space)}_load_{'' if length >= 4 else 's' if is_signed else 'u'}{_STORED[length]}"


def _load(
    values: Values,
    name: str,
    pair: Pair | None,
    address: Address,
    start: int,
    length: int,
    into: ByteString,
    uniform: bool,
) -> None:
    target = values.temp(File.VGPR, max(length, 4))
    access(values, name, address, start, target, pair=pair)
    words = [target.part(at, 4) for at in range(0, target.size, 4)]
    if uniform and _may_tear(values, address):
        words = [_first_lane(values, word) for word in words]
    if length < 4:
        is_signed = "sign_extends" in values.machine.specs[name].traits
        most = (1 << 8 * length) - 1
        bounds: Bounds = unknown(32)._replace(reach=most >> 1) if is_signed else at_most(most, 32)
        into.put(start, length, values.leaf(words[0], uniform=uniform, bounds=bounds))
        return
    for index, word in enumerate(words):
        into.put(start + 4 * index, 4, values.leaf(word, uniform=uniform))


def _first_lane(values: Values, word: Part) -> Part:
    """No rule can see behind this copy, so all uses get the same value."""
    scalar = values.temp(File.SGPR, 4)

    def emit(emission: Emission) -> None:
        emission.builder.emit("v_readfirstlane_b32", [scalar], [word])

    values.step([], emit)
    return scalar


def _may_tear(values: Values, address: Address) -> bool:
    """Whether a store can come between the lanes of one load, which then differ though their address is the same."""
    if address.space == "lds":
        return address.races and values.machine.wave_size > values.machine.limits.lds_lanes
    return address.races or not (address.reorderable or "readonly" in address.flags)


def _may_be_scalar(address: Address, load: Intrinsic, result: Value) -> bool:
    return "smem-amd" in address.flags and not address.races and _alignment(load, result, 0) >= 4


def _load_scalars(
    values: Values, prologue: Prologue, load: Intrinsic, address: Address, count: int, into: ByteString
) -> None:
    assert load.result
    words: list[int] | None = None
    if address.space == "scalar" and (offset := values.graph.value_of(address.offset)) is not None:
        assert address.base is not None
        words = prologue.preload(address.base, offset, count)
    if words is None:
        words, address = [], address._replace(space="scalar_buffer" if address.descriptor else "scalar")
        while (left := count - len(words)) > 0:
            larger = next((each for each in SCALAR_LOAD_WORDS if each >= left), SCALAR_LOAD_WORDS[-1])
            if address.descriptor:
                is_safe = not values.machine.limits.smem_overruns
            else:  # an aligned block lies in one page; the driver's tables are sure to end with one only of 16 bytes
                block = _alignment(load, load.result, 4 * len(words))
                is_safe = 4 * larger <= (min(block, 16) if load.name == "load_smem_amd" else block)
            size = 4 * (larger if is_safe else max(each for each in SCALAR_LOAD_WORDS if each <= left))
            scalar_load(values, address, 4 * len(words), target := values.temp(File.SGPR, size))
            words += values.word_leaves(target, uniform=True)
    for index, word in enumerate(words):
        into.put(4 * index, 4, word)
