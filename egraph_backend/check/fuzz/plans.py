"""Whole shaders as statements over a fixed set of variables.

Any statement can be dropped or moved and the shader is still valid, ends, and does not race. That is what lets
Hypothesis shrink a plan well.
"""

from typing import NamedTuple

from hypothesis import strategies as st

from ...nir.intrinsics import ATOMICS, INTRINSICS, REDUCTIONS
from .builders import TEXTURES
from .trees import Slot, Tree, calls, slots, trees, value_sizes

_VARIABLES = 4  # of each size
_NESTING = (5, 4, 2, 1, 0)  # the weight of ifs and loops, by depth
_SUBGROUP_FAMILIES = (
    "reduce inclusive_scan exclusive_scan",
    "read_first_invocation read_invocation shuffle rotate quad_broadcast quad_swap_horizontal quad_swap_vertical "
    "quad_swap_diagonal quad_swizzle_amd masked_swizzle_amd",
    "ballot vote_all vote_any quad_vote_all quad_vote_any elect",
    "inverse_ballot mbcnt_amd first_invocation last_invocation write_invocation_amd "
    "dpp16_shift_amd lane_permute_16_amd",
)
_SPACES = ("ssbo", "global", "shared", "scratch")
_TEXEL_ACCESSES = ("store", "store", "load", "fetch", "buffer", "iadd", "umax", "xchg", "cmpxchg")
_NOT_FOR = {"txd": ("cube",), "tg4": ("1d", "3d"), "offset": ("cube",), "comparator": ("3d",)}  # these dimensions
# 64-bit values multiply as they are, or by their low halves, extended with zeros or with the sign.
_PRODUCTS = {16: ("imul", "ffma"), 32: ("imul", "imul", "umul_high", "ffma"), 64: ("imul", "u2u64", "i2i64")}


class Assign(NamedTuple):
    slot: Slot
    value: Tree


class LoadStore(NamedTuple):
    """A load or a store of memory that belongs to the invocation, or a load of memory that nothing writes."""

    space: str  # one of _SPACES, or "input"
    stores: bool
    slots: tuple[Slot, ...]
    place: Tree


class Atomic(NamedTuple):
    space: str
    operation: str
    slot: Slot
    place: Tree
    returns: bool


class Subgroup(NamedTuple):
    name: str
    slot: Slot  # the result goes here, converted if need be
    value: Tree
    lane: Tree
    detail: int  # a cluster size, a swizzle, a reduction, as the operation needs


class Exchange(NamedTuple):
    """Through the LDS, between barriers."""

    slot: Slot
    partner: int


class Branch(NamedTuple):
    condition: Tree
    then: tuple["Statement", ...]
    otherwise: tuple["Statement", ...]
    jumps: tuple[str | None, str | None]  # that end the two sides
    by_quad: bool = False  # in a fragment shader: the lanes of a quad stay together


class Repeat(NamedTuple):
    times: Tree  # modulo 4
    body: tuple["Statement", ...]
    by_quad: bool = False


class Pressure(NamedTuple):
    """More values than there may be registers, live round a loop that multiplies and adds them."""

    slot: Slot  # they have its size, and are summed into it
    values: int
    uniform: bool
    product: str  # one of _PRODUCTS
    loop: Repeat


class Sample(NamedTuple):
    opcode: str
    dimension: str
    slot: Slot
    place: Tree  # its bits give the coordinates, and the rest of the address
    channels: int  # a mask of those that are used
    extras: tuple[str, ...]  # of "offset", "comparator", "a16", "d16", and "kept" for strict_wqm_coord_amd


class Texel(NamedTuple):
    access: str  # one of _TEXEL_ACCESSES
    slot: Slot
    place: Tree
    channels: int


class Derivative(NamedTuple):
    name: str
    slot: Slot
    value: Tree


class Input(NamedTuple):
    kind: str  # "smooth", "flat" or "helper"
    slot: Slot
    detail: int  # a channel, plus four times a vertex


class Discard(NamedTuple):
    name: str  # "demote" or "terminate"
    condition: Tree
    by_quad: bool
    is_plain: bool  # it has no condition itself, but lies in an if


Statement = (
    Assign | LoadStore | Atomic | Subgroup | Exchange | Branch | Repeat | Pressure
    | Sample | Texel | Derivative | Input | Discard
)  # fmt: skip


class Scope(NamedTuple):
    """What a plan is for."""

    target: str
    has_images: bool = False
    is_fragment: bool = False


def reductions_of(size: int) -> tuple[str, ...]:
    return tuple(
        each for each in REDUCTIONS if (size > 8 or each[0] != "f") and (size > 1 or each in ("iand", "ior", "ixor"))
    )


@st.composite
def plans(draw: st.DrawFn, scope: Scope, size: int) -> tuple[Statement, ...]:
    runs = draw(st.lists(_body(scope, 0, in_loop=False, least=1, most=4), min_size=1, max_size=size))
    return tuple(statement for run in runs for statement in run)


@st.composite
def pressure_plans(draw: st.DrawFn, scope: Scope, registers: int, *, uniform: bool) -> tuple[Statement, ...]:
    """Live values that take about so many registers, with some statements before them and in their loop."""
    target = scope.target
    size = draw(st.sampled_from([each for each in value_sizes(target) if each in _PRODUCTS]))
    count = max(2, (registers + draw(st.sampled_from((2, 8, 0, -3, -8)))) // -(-size // 32))
    times, place = (draw(trees(target, 32, 0, _VARIABLES)) for _ in range(2))
    in_scratch = [LoadStore("scratch", stores, (Slot(32, 0),), place) for stores in (True, False)]
    body = (*in_scratch * draw(st.booleans()), *draw(_body(scope, 2, in_loop=True)))
    total, product = draw(slots(size, _VARIABLES)), draw(st.sampled_from(_PRODUCTS[size]))
    loop = Repeat(times, body, scope.is_fragment and draw(st.booleans()))
    before, after = (draw(_body(scope, 0, in_loop=False, most=most)) for most in (2, 2 * scope.is_fragment))
    return *before, Pressure(total, count, uniform, product, loop), *after


def _body(
    scope: Scope, depth: int, *, in_loop: bool, least: int = 0, most: int = 3
) -> st.SearchStrategy[tuple[Statement, ...]]:
    return st.lists(_statement(scope, depth, in_loop), min_size=least, max_size=most).map(tuple)


@st.composite
def _statement(draw: st.DrawFn, scope: Scope, depth: int, in_loop: bool) -> Statement:
    target, spaces = scope.target, [each for each in _SPACES if each != "shared" or not scope.is_fragment]

    def tree(size: int, levels: int = 1) -> Tree:
        return draw(trees(target, size, levels, _VARIABLES))

    def slot(*sizes: int) -> Slot:
        return draw(slots(draw(st.sampled_from(sizes)), _VARIABLES))

    sizes = (32, *value_sizes(target))
    kinds: list[type] = [Assign] * 4 + [LoadStore, LoadStore, Subgroup, Subgroup, Atomic]
    kinds += [Sample, Sample, Texel] * scope.has_images * (1 + scope.is_fragment)
    kinds += [Derivative] * 4 + [Discard, Discard, Input] if scope.is_fragment else [Exchange] * (not depth)
    kinds += [Branch, Repeat, Branch, Branch, Repeat][: _NESTING[depth]]
    kinds += [Branch, Branch] if in_loop and _NESTING[depth] else []
    kind = draw(st.sampled_from(kinds))
    if kind in (Sample, Texel, Derivative, Input):
        return draw(
            _graphics_statement(scope, kind, slot(32), draw(slots(32, _VARIABLES) | trees(target, 32, 1, _VARIABLES)))
        )
    if kind is Assign:
        assigned = slot(*sizes)
        return Assign(assigned, tree(assigned.size, 2))
    if kind is LoadStore:
        space = draw(st.sampled_from((*spaces, "input")))
        size = draw(st.sampled_from([each for each in sizes if each > 1]))
        moved = draw(st.lists(slots(size, _VARIABLES), min_size=1, max_size={8: 1, 32: 4}.get(size, 2)))
        return LoadStore(space, space != "input" and draw(st.booleans()), tuple(moved), tree(32))
    if kind is Atomic:
        operation = draw(st.sampled_from([*(each for each in ATOMICS if each[0] != "f"), "cmpxchg"]))
        return Atomic(draw(st.sampled_from(spaces[:-1])), operation, slot(32, 64), tree(32), draw(st.booleans()))
    if kind is Subgroup:
        name = draw(st.sampled_from(draw(st.sampled_from(_SUBGROUP_FAMILIES)).split()))
        info = INTRINSICS[name]
        result = slot(1) if info.result == "1" else slot(*sizes) if info.result == "T" else slot(32)
        value = tree(1 if "condition" in info.sources else result.size)
        return Subgroup(name, result, value, tree(32), draw(st.integers(0, 2**15 - 1)))
    if kind is Exchange:
        return Exchange(slot(32, 64), draw(st.integers(1, 100)))
    by_quad = scope.is_fragment and draw(st.booleans())
    if kind is Repeat:
        return Repeat(tree(32), draw(_body(scope, depth + 1, in_loop=True, least=1, most=4)), by_quad)
    jump = st.sampled_from((None, None, "break", "continue") if in_loop else (None,))
    side = _body(scope, depth + 1, in_loop=in_loop)
    condition = draw(slots(1, _VARIABLES) | calls(target, 1, 1, _VARIABLES))
    if kind is Discard:
        return Discard(draw(st.sampled_from(("demote", "terminate"))), condition, by_quad, draw(st.booleans()))
    return Branch(condition, draw(side), draw(side), (draw(jump), draw(jump)), by_quad)


@st.composite
def _graphics_statement(draw: st.DrawFn, scope: Scope, kind: type, slot: Slot, word: Tree) -> Statement:
    def choose(*choices: str) -> str:
        return draw(st.sampled_from(choices))

    if kind is Derivative:
        return Derivative(choose("ddx", "ddy", "ddx_fine", "ddy_fine"), slot, word)
    if kind is Input:
        return Input(choose("smooth", "flat", "helper"), slot, draw(st.integers(0, 11)))
    if kind is Texel:
        return Texel(choose(*_TEXEL_ACCESSES), slot, word, draw(st.integers(1, 15)))
    opcode = choose(*["tex", "txb", "tex"] * scope.is_fragment, "txl", "txd", "tg4")
    dimension = choose(*(each for each in TEXTURES if each not in _NOT_FOR.get(opcode, ())))
    extras = ["offset", "comparator", "a16", "d16", *["kept"] * (opcode in ("tex", "txb"))]
    chosen = tuple(each for each in extras if dimension not in _NOT_FOR.get(each, ()) and draw(st.integers(0, 2)) == 2)
    return Sample(opcode, dimension, slot, word, draw(st.integers(1, 15)), chosen)
