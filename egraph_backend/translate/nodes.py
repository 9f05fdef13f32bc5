"""What a step of the skeleton can do. codegen/lower/ has the instructions for each.

A node reads values of the e-graph through its uses, and writes temporaries, which are the e-graph's leaves.
"""

from collections.abc import Sequence
from typing import NamedTuple

from ..lang.matrix_types import MatrixTypes
from ..machine.locations import Const, Part, Temp
from ..machine.memory_model import Access, Scope, Space
from ..nir.shader import Intrinsic
from .uses import Use


class Entry(NamedTuple):
    arguments: Sequence[Temp]  # each is fixed to its register
    uses_lds: bool
    primitive_mask: Part | None = None  # if the shader reads attributes


class ConstantDescriptor(NamedTuple):
    """For the first `size` bytes of the shader's constant data."""

    target: Part
    size: int


class Pair(NamedTuple):
    """The two elements of an LDS pair, in steps of `unit` bytes."""

    unit: int
    first: int
    second: int


class Address(NamedTuple):
    mode: Use  # rules select the addressing mode
    descriptor: Sequence[Use] = ()
    pair: Pair | None = None
    record: Use | None = None  # its index, which the descriptor's stride multiplies
    scalar_offset: Use | None = None


class Load(NamedTuple):
    """Into SGPRs, it goes through the scalar cache."""

    target: Part
    access: Access
    address: Address
    size: int  # in bytes; fewer than four are extended
    is_signed: bool = False
    transposes: bool = False  # `size` is then half a row of a matrix, and the target gets part of a column


class TypedLoad(NamedTuple):
    """Converts the channels of a vertex attribute, each to a word or to a half."""

    target: Part
    access: Access
    address: Address
    channels: int
    format: int  # as the instruction has it


class Store(NamedTuple):
    access: Access
    address: Address
    size: int
    data: Sequence[Sequence[Use | None]]  # the words of the value, or of each element of a pair. None: any bits


class Atomic(NamedTuple):
    target: Part | None
    access: Access
    address: Address
    operation: str  # by NIR's name
    data: Sequence[Use]  # by word
    compare: Sequence[Use]


class Image(NamedTuple):
    """An access to a texture, an image or a texel buffer."""

    target: Part | None
    access: Access
    operation: str  # the instruction's name after `image_`, as in "sample_c_lz"; for an atomic, NIR's name
    dimension: str  # a key of nir.textures.DIMENSIONS
    descriptor: Sequence[Use]
    sampler: Sequence[Use] = ()
    address: Sequence[Use] = ()  # a word each, or a half alone in its word
    data: Sequence[Use] = ()  # side by side
    dmask: int = 1
    a16: bool = False
    d16: bool = False
    tfe: bool = False  # the last word of the target is the residency code
    needs_quads: bool = False
    wqm_address: Part | None = None  # the coordinates, in whole quads, behind room for `address`

    @property
    def writes(self) -> bool:
        return bool(self.data)


class Append(NamedTuple):
    """Adds the number of active lanes to a counter in LDS, or takes it away, in one update."""

    target: Part
    offset: int
    consumes: bool


class Barrier(NamedTuple):
    execution: Scope  # who meets here
    memory: Scope  # for whom the accesses to `spaces` are ordered
    spaces: frozenset[Space]


class Subgroup(NamedTuple):
    targets: Sequence[Part]  # by component: a lane mask for a boolean, else SGPRs if it is uniform, else VGPRs
    intrinsic: Intrinsic
    sources: Sequence[Sequence[Use | Const]]  # by source, then by component


class LanesBelow(NamedTuple):
    """The mask of the wave's first lanes."""

    target: Part
    field: Use  # as s_bfe takes it: their number, from bit 16


class Attribute(NamedTuple):
    slot: int
    channel: int


class Interpolate(NamedTuple):
    target: Part  # a word or a half
    attribute: Attribute
    i: Use
    j: Use
    high: bool  # it is the high half of the channel


class FlatInput(NamedTuple):
    target: Part
    attribute: Attribute
    vertex: int


class Derivative(NamedTuple):
    """Its first fields are those of `Subgroup`, for one word or half."""

    targets: Sequence[Part]
    intrinsic: Intrinsic
    sources: Sequence[Sequence[Use]]
    is_pair: bool = False  # of halves
    is_negated: bool = False  # it is the derivative of minus the source
    ignores_sign: bool = False  # none of its users can tell


class WholeQuadCopy(NamedTuple):
    """Into a whole-wave temporary, where a sample can find its neighbours' coordinates after the quad has parted."""

    targets: Sequence[Part]
    sources: Sequence[Use]


class IsHelper(NamedTuple):
    target: Part


class Export(NamedTuple):
    dest: int  # 0 to 7: colour, 8: depth, 9: null, 12 to 15: position, 20: primitive, from 32: parameter
    channels: Sequence[Use | None]
    compressed: bool = False
    done: bool = False
    valid_mask: bool = False


class DualSourceExport(NamedTuple):
    """The two colours of one blend, from GFX11. It is the shader's last export."""

    first: Sequence[Use | None]
    second: Sequence[Use | None]


class AllocateExports(NamedTuple):
    counts: Use  # the workgroup's vertices, and from bit 12 its primitives


class MatrixMultiply(NamedTuple):
    """A B + C. The masks have a bit for each of the three, as the instruction's do."""

    target: Part
    types: MatrixTypes
    a: Sequence[Use]  # by word
    b: Sequence[Use]
    c: Sequence[Use] | Const  # by element, or one for all
    neg_lo: int
    neg_hi: int


class Clock(NamedTuple):
    target: Part
    of_device: bool  # or else it counts the cycles of this wave's SIMD


class ReadFirstLane(NamedTuple):
    """It is opaque to rules, so all uses get the same value."""

    target: Part
    source: Use | Part


class Copy(NamedTuple):
    """A parallel copy."""

    targets: Sequence[Part]
    sources: Sequence[Use | Part]


class Undefine(NamedTuple):
    targets: Sequence[Part]


class Keep(NamedTuple):
    """Values that must be in registers at the end: the result of an expression."""

    sources: Sequence[Use]


Node = (
    Entry
    | ConstantDescriptor
    | Load
    | TypedLoad
    | Store
    | Atomic
    | Image
    | Append
    | Barrier
    | Subgroup
    | LanesBelow
    | Interpolate
    | FlatInput
    | Derivative
    | WholeQuadCopy
    | IsHelper
    | Export
    | DualSourceExport
    | AllocateExports
    | MatrixMultiply
    | Clock
    | ReadFirstLane
    | Copy
    | Undefine
    | Keep
)


def uses_of(item: object) -> list[Use]:
    """Those of a node, in the order of its fields."""
    if isinstance(item, Use):
        return [item]
    if isinstance(item, tuple | list) and not isinstance(item, Part | Const | Access):
        return [use for each in item for use in uses_of(each)]
    return []
