"""One memory instruction: its addressing mode, its operands and its cache policy."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..extract.places import Place, Use
from ..machine.locations import Const, File, Part, Source
from .skeleton import Emission
from .values import Values

SCALAR_LOAD_WORDS = (1, 2, 4, 8, 16)
_LDS_OFFSETS = 0xFFFF
_PAIR_OFFSETS = 0xFF


class Address(NamedTuple):
    space: str  # "buffer", "global", "scratch" or "lds"; through the scalar cache, "scalar" or "scalar_buffer"
    base: int | None  # a pointer
    offset: int
    descriptor: Sequence[int] = ()
    constant: int = 0  # what a global access adds to the two, without wrapping
    reorderable: bool = False
    flags: frozenset[str] = frozenset()  # NIR's `access`
    races: bool = False  # another wave may access the same bytes at the same time


class Pair(NamedTuple):
    """The two elements of an LDS pair, in steps of `unit` bytes."""

    unit: int
    first: int
    second: int


def prefix(values: Values, space: str) -> str:
    """Of the instructions for a space of vector memory."""
    older = {"global": "flat", "scratch": "buffer"}
    return older.get(space, space) if values.machine.gfx < 9 else space


def scalar_load(values: Values, address: Address, skip: int, target: Part, at: int | None = None) -> None:
    stem = "s_buffer_load_dword" if address.descriptor else "s_load_dword"
    access(values, stem + (f"x{target.size // 4}" if target.size > 4 else ""), address, skip, target, at=at)


def access(
    values: Values,
    name: str,
    address: Address,
    skip: int,
    target: Part | None = None,
    data: Sequence[Sequence[int]] = (),
    pair: Pair | None = None,
    at: int | None = None,
) -> None:
    """At `skip` bytes from the address. Each item of `data` is an operand, given as the terms that lie side by side."""
    spec = values.machine.specs[name]
    assert spec.definition
    roles = [parameter.name for parameter in spec.definition.parameters]
    roles = roles[: len(roles) - len(data)]
    mode = Use(_marked(values, address, skip, pair), Place.ADDRESS)
    descriptor = [Use(word, Place.INTO_SGPR) for word in address.descriptor]
    operands = [_data_uses(values, terms) for terms in data]
    policy = _cache_policy(values.machine.gfx, address.flags, spec.traits, returns=target is not None)

    def emit(emission: Emission) -> None:
        builder, parts = emission.builder, emission.address(mode)
        given: dict[str, Source] = {"soffset": Const(0, 4)} if name.startswith("buffer_") else {}
        given |= parts
        if descriptor:
            given["descriptor"] = builder.collect(File.SGPR, [emission.source(use) for use in descriptor])
        if address.space == "scratch" and "vaddr" in parts:
            given["voffset"] = parts["vaddr"]
        sources: list[Source | None] = [given.get(role) for role in roles]
        sources += [builder.collect(File.VGPR, [emission.source(use) for use in uses]) for uses in operands]
        results = [target] * len(spec.definition.results if spec.definition else ())
        instruction = builder.emit(spec, results, sources, **_offset_fields(parts, pair), **policy)
        instruction.reorderable, instruction.ordered = address.reorderable, address.races

    values.step([mode, *descriptor, *(use for uses in operands for use in uses)], emit, at)


def _marked(values: Values, address: Address, skip: int, pair: Pair | None) -> int:
    if address.space == "global":
        assert address.base is not None
        total = address.base
        if (known := values.graph.value_of(address.offset)) is None:
            total = values.op("iadd", total, values.from_words([address.offset, values.constant(0)]))
        return values.op("global_address", values.plus(total, address.constant + skip + (known or 0)))
    if address.space == "scalar":
        assert address.base is not None
        beyond, known = address.constant + skip, values.graph.value_of(address.offset)
        if known is not None and 0 <= known + beyond < 1 << 32:
            return values.op("scalar_address", address.base, values.constant(known + beyond))
        return values.op("scalar_address", values.plus(address.base, beyond), address.offset)
    offset = values.plus(address.offset, skip)
    if address.space != "lds":
        return values.op(f"{address.space}_address", offset)
    unit, room = (pair.unit, (_PAIR_OFFSETS - max(pair[1:])) * pair.unit) if pair else (1, _LDS_OFFSETS)
    return values.op("lds_address", offset, values.constant(unit), values.constant(room))


def _data_uses(values: Values, terms: Sequence[int]) -> list[Use]:
    """One whole register can be shared with other users; anything else is gathered by a copy."""
    is_whole = len(terms) == 1 and (values.graph.sizes[terms[0]] == 32 or values.is_uniform(terms[0]))
    return [Use(term, Place.VGPR if is_whole else Place.INTO_VGPR) for term in terms]


def _offset_fields(parts: Mapping[str, Part | Const], pair: Pair | None) -> dict[str, int]:
    field = parts["offset"]
    assert isinstance(field, Const)
    offset = field.value - (field.value >> 31 << 32)
    if pair:
        return {"offset0": pair.first + offset // pair.unit, "offset1": pair.second + offset // pair.unit}
    return {"offset": offset}


def _cache_policy(gfx: int, flags: frozenset[str], traits: Mapping[str, object], *, returns: bool) -> dict[str, int]:
    if "vmem" not in traits:
        return {}
    if "atomic" in traits:
        return {"glc": returns, "slc": "non-temporal" in flags}
    is_coherent, is_load = not flags.isdisjoint(("coherent", "volatile")), "load" in traits
    return {
        "glc": is_coherent and (is_load or gfx < 11),
        "dlc": is_coherent and is_load and gfx == 10,
        "slc": "non-temporal" in flags,
    }
