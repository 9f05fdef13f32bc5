"""Image instructions. How many registers one takes depends on its fields, so each shape has a Spec of its own.

The operands are always the descriptor, the sampler, the data, and then the addresses. Sizes are in bytes.
"""

from collections.abc import Collection, Mapping
from enum import IntEnum
from functools import cache

from attrs import evolve

from ..lang.declarations import Definition
from .chips import Chip
from .machine import Machine
from .opcodes import Encoding
from .plain_forms import cache_flags, loaded_beside
from .specs import Form, ResultSlot, SourceSlot, Spec

DESCRIPTOR, SAMPLER, DATA, FIRST_ADDRESS = range(4)


class Dim(IntEnum):
    """The values of the field `dim`."""

    D1 = 0
    D2 = 1
    D3 = 2
    CUBE = 3
    D1_ARRAY = 4
    D2_ARRAY = 5
    D2_MSAA = 6
    D2_MSAA_ARRAY = 7

    @property
    def coordinates(self) -> int:
        """With the face, the layer and the sample."""
        return (1, 2, 3, 3, 2, 3, 3, 4)[self]

    @property
    def axes(self) -> int:
        """The coordinates that have derivatives."""
        return (1, 2, 3, 2, 1, 2, 2, 2)[self]

    @property
    def has_layers(self) -> bool:
        return self in (Dim.CUBE, Dim.D1_ARRAY, Dim.D2_ARRAY, Dim.D2_MSAA_ARRAY)


@cache
def image_spec(machine: Machine, name: str, data_size: int, address_sizes: tuple[int, ...], tfe: bool = False) -> Spec:
    """`data_size` is that of the result, or of what a store or an atomic takes. With `tfe`, it counts the word for the
    status, and the result is tied to the data, which it leaves as it is where no texel is resident."""
    spec = machine.specs[name]
    assert spec.definition
    if not _can_name(address_sizes, _most_addresses(machine, name), machine):
        raise ValueError(f"{name} cannot have addresses of {address_sizes} bytes on {machine.name}")
    (smallest,) = spec.forms
    encoding = Encoding(smallest.encoding, "", smallest.opcode, frozenset())
    return evolve(spec, forms=(_form(spec.definition, encoding, machine.chip, data_size, address_sizes, tfe=tfe),))


def address_sizes(machine: Machine, name: str, words: int) -> tuple[int, ...]:
    """As many separate addresses as the chip allows."""
    most = _most_addresses(machine, name)
    if words <= most:
        return (4,) * words
    separate = most - 1 if machine.has("partial_nsa") else 0
    return (*(4,) * separate, 4 * (words - separate))


def address_words(spec: Spec, dim: int, a16: bool, machine: Machine) -> int:
    return count_address_words(spec.traits, Dim(dim), a16=a16, has_g16=machine.has("g16"))


def count_address_words(traits: Collection[str], dim: Dim, *, a16: bool, has_g16: bool) -> int:
    """As LLVM's getAddrSizeMIMGOp. The 16-bit derivatives by y start a new word, and so do the coordinates."""
    words = sum(each in traits for each in ("texel_offset", "bias", "compare"))
    if "derivatives" in traits:
        words += 2 * (-(-dim.axes // 2) if "g16" in traits or (a16 and not has_g16) else dim.axes)
    body = (0 if "resinfo" in traits else dim.coordinates) + ("lod" in traits or "lod_clamp" in traits)
    return words + (-(-body // 2) if a16 else body)


def data_size(spec: Spec, fields: Mapping[str, int]) -> int:
    """What these fields make an instruction read or write."""
    channels = 4 if "gather" in spec.traits or "msaa" in spec.traits else fields.get("dmask", 0).bit_count() or 1
    size = channels * (2 if fields.get("d16") else 4)
    return size + -size % 4 + 4 if fields.get("tfe") else size


def least_data(definition: Definition) -> int:
    return 16 if "gather" in definition.traits or "msaa" in definition.traits else 8 if _compares(definition) else 4


def smallest_image_form(definition: Definition, encoding: Encoding, chip: Chip) -> Form:
    """Of the Spec in `Machine.specs`."""
    dim = Dim.D2_MSAA if "msaa" in definition.traits else Dim.D1
    words = count_address_words(definition.traits, dim, a16=False, has_g16=True)
    return _form(definition, encoding, chip, least_data(definition), (4 * words,), tfe=False)


def _most_addresses(machine: Machine, name: str) -> int:
    return machine.chip.separate_addresses[machine.specs[name].forms[0].encoding]


def _can_name(sizes: tuple[int, ...], most: int, machine: Machine) -> bool:
    if len(sizes) == 1 or sum(sizes) <= 4 * most:
        return True
    return machine.has("partial_nsa") and sum(sizes[:-1]) < 4 * most


def _compares(definition: Definition) -> bool:
    """Then the data has two values, and the result one."""
    return definition.traits.get("atomic") in (("cmpxchg",), ("fcmpxchg",))


def _form(
    definition: Definition, encoding: Encoding, chip: Chip, size: int, addresses: tuple[int, ...], *, tfe: bool
) -> Form:
    def slot(file: str, size: int, present: bool = True) -> SourceSlot:
        if not present:
            return SourceSlot(optional=True)
        return SourceSlot(vgpr=file == "v", sgpr=file == "s", kind=f"{file}{8 * size}", size=size)

    traits = definition.traits
    has_data = tfe or "load" not in traits
    sources = slot("s", 32), slot("s", 16, "sampler" in traits), slot("v", size, has_data)
    result = ResultSlot(
        unused_modes=loaded_beside(size, chip),
        tied=DATA if has_data else None,
        size=size // 2 if _compares(definition) else size,
        optional="atomic" in traits,
    )
    named = min(sum(addresses) // 4, chip.separate_addresses[encoding.format]) if len(addresses) > 1 else 1
    return Form(
        encoding.format,
        encoding.opcode,
        8 + 4 * -(-(named - 1) // 4) if encoding.format == "mimg" else 12,
        (*sources, *(slot("v", each) for each in addresses)),
        (result,) if definition.results else (),
        flags=cache_flags(definition, chip),
    )
