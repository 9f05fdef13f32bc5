"""A shader in NIR: SSA values in structured control flow."""

from collections.abc import Iterator, Mapping
from functools import cached_property

from attrs import define, field, frozen

from ..support.errors import Location
from .abi import TRAP_TEMPORARIES, Abi, Argument
from .intrinsics import INTRINSICS, RETURN_VALUE, IntrinsicInfo, texture_info
from .stages import Stage

_OF_BOOLEANS = {"iadd": "ixor", "imul": "iand", "umin": "iand", "imax": "iand", "umax": "ior", "imin": "ior"}


@frozen(eq=False)
class Value:
    number: int  # as in the dump: %12
    size: int
    components: int = 1


@frozen
class Source:
    value: Value
    swizzle: tuple[int, ...]  # always written out: the components that the user reads, in order


@frozen(eq=False)
class Constant:
    result: Value
    values: tuple[int, ...]
    line: int


@frozen(eq=False)
class Undefined:
    result: Value
    line: int


@frozen(eq=False)
class Alu:
    result: Value
    opcode: str
    sources: tuple[Source, ...]
    line: int
    # Mesa 26's words: exact (once `!`), no-contract, no-reassoc, no-transform; and sz, inf and nan to preserve.
    flags: frozenset[str] = frozenset()

    @property
    def exact(self) -> bool:
        return "exact" in self.flags


@frozen(eq=False)
class Intrinsic:
    result: Value | None
    name: str  # without the @
    sources: tuple[Source, ...]
    # Numbers are ints, and so are `wrmask` and `swizzle_mask` (in the hardware's layout). Others stay as written.
    indices: Mapping[str, int | str]
    line: int

    @property
    def info(self) -> IntrinsicInfo:
        return INTRINSICS.get(self.name) or RETURN_VALUE[self.name]

    @property
    def roles(self) -> dict[str, Source]:
        return dict(zip(self.info.sources, self.sources, strict=True))

    @property
    def reduction(self) -> str:
        """On booleans, each operation is a logical one."""
        operation = str(self.indices["reduction_op"])
        return _OF_BOOLEANS.get(operation, operation) if self.sources[0].value.size == 1 else operation

    @property
    def reads_ttmp(self) -> bool:
        return self.name.startswith("load_ttmp_")

    @property
    def is_sparse(self) -> bool:
        """Then the last component of its result is a residency code: zero if all that it read is resident."""
        return "sparse" in self.indices or self.name == "bindless_image_sparse_load"

    @property
    def may_use_scalar_cache(self) -> bool:
        return "smem-amd" in self.flags("access") or self.name in ("load_smem_amd", "load_constant")

    def number(self, index: str, default: int = 0) -> int:
        return int(self.indices.get(index, default))

    def flags(self, index: str) -> frozenset[str]:
        return frozenset(str(self.indices.get(index, "")).split("|"))

    @property
    def operation(self) -> str:
        """That of an atomic, a reduction or a scan."""
        return str(self.indices.get("atomic_op") or self.indices.get("reduction_op", ""))


@frozen(eq=False)
class Texture(Intrinsic):
    """To most passes it is one more load. `name` is the opcode, and the indices are those of an image intrinsic."""

    role_names: tuple[str, ...] = ()  # of its sources, which come in any order

    @property
    def info(self) -> IntrinsicInfo:
        return texture_info(self.role_names, self.is_sparse)

    @property
    def has_implicit_derivatives(self) -> bool:
        return self.name in ("tex", "txb", "lod")


@frozen(eq=False)
class Phi:
    result: Value
    sources: Mapping[str, Source]  # by the label of the predecessor
    line: int


Instruction = Constant | Undefined | Alu | Intrinsic


@define(eq=False)
class Block:
    label: str
    phis: list[Phi] = field(factory=list)
    instructions: list[Instruction] = field(factory=list)
    jump: str | None = None  # "break" or "continue"


@define(eq=False)
class If:
    condition: Source
    then: "Body"
    otherwise: "Body"
    line: int

    @cached_property
    def exits(self) -> frozenset[str]:
        return exits(self.then) | exits(self.otherwise)


@define(eq=False)
class Loop:
    body: "Body"
    line: int

    @cached_property
    def has_break(self) -> bool:
        return "break" in exits(self.body)


# As in Mesa: a body starts and ends with a block, and blocks alternate with ifs and loops.
Body = list[Block | If | Loop]


@frozen(eq=False)
class Shader:
    name: str
    file: str
    body: Body
    abi: Abi
    workgroup_size: tuple[int, int, int] = (64, 1, 1)
    shared_size: int = 0
    scratch_size: int = 0  # bytes for each invocation
    float_controls: int = 0  # float_controls_execution_mode, in Mesa 25.0's bits
    internal: bool = False  # may be one of the driver's own, which it dispatches with partly filled workgroups
    unknown_controls: int = 0  # float controls that some instruction may have, though the dump does not say so
    descriptor_arrays: frozenset[tuple[int, int]] = frozenset()  # by set and binding, even those of one element
    require_full_quads: bool = False  # helper lanes take part in subgroup operations, even if no derivative needs them
    interleaves_quads: bool = False  # a workgroup's lanes are filled square by square, not row by row
    logged_instructions: Mapping[str, bytes] = field(factory=dict)  # some of ACO's, where only a log gives the ABI

    @property
    def stage(self) -> Stage:
        return self.abi.stage

    def at(self, line: int) -> Location:
        return Location(self.file, line)

    def argument(self, load: Intrinsic) -> Argument:
        """What an intrinsic with the effect ARGUMENT reads."""
        return (TRAP_TEMPORARIES if load.reads_ttmp else self.abi.arguments)[load.number("base")]


def blocks(body: Body) -> Iterator[Block]:
    """In program order, which puts each block after those that dominate it."""
    pending = body[::-1]
    while pending:
        node = pending.pop()
        if isinstance(node, Block):
            yield node
        else:
            pending += reversed(node.then + node.otherwise if isinstance(node, If) else node.body)


def exits(body: Body) -> frozenset[str]:
    """Its jumps that belong to the loop around it, and "end" if no jump keeps its end from being reached."""
    found, falls = set[str](), True
    for node in body:
        if isinstance(node, Loop):
            falls &= node.has_break
        else:
            ways = node.exits if isinstance(node, If) else {node.jump or "end"}
            found |= ways
            falls &= "end" in ways
    return frozenset(found | {"end"} if falls else found - {"end"})


def instructions(body: Body) -> Iterator[Instruction]:
    for block in blocks(body):
        yield from block.instructions


def phis_and_instructions(body: Body) -> Iterator[Phi | Instruction]:
    return (each for block in blocks(body) for each in (*block.phis, *block.instructions))


def intrinsics(body: Body) -> Iterator[Intrinsic]:
    return (each for each in instructions(body) if isinstance(each, Intrinsic))


def shape_text(size: int, components: int) -> str:
    return f"{size}x{components}" if components > 1 else str(size)


def component_letters(components: int) -> str:
    return ("xyzw" if components <= 4 else "abcdefghijklmnop")[:components]


def whole(value: Value) -> Source:
    """A source that reads every component, in order."""
    return Source(value, tuple(range(value.components)))
