"""Whole shaders as statements over a fixed set of variables.

Any statement can be dropped or moved and the shader is still valid, ends, and does not race. That is what lets
Hypothesis shrink a plan well.
"""

from typing import NamedTuple

from hypothesis import strategies as st

from ...nir.intrinsics import ATOMICS, INTRINSICS, REDUCTIONS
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


class Repeat(NamedTuple):
    times: Tree  # modulo 4
    body: tuple["Statement", ...]


class Pressure(NamedTuple):
    """More values than there may be registers, live round a loop that multiplies and adds them."""

    slot: Slot  # they have its size, and are summed into it
    values: int
    uniform: bool
    product: str  # one of _PRODUCTS
    loop: Repeat


Statement = Assign | LoadStore | Atomic | Subgroup | Exchange | Branch | Repeat | Pressure


def reductions_of(size: int) -> tuple[str, ...]:
    return tuple(
        each for each in REDUCTIONS if (size > 8 or each[0] != "f") and (size > 1 or each in ("iand", "ior", "ixor"))
    )


@st.composite
def plans(draw: st.DrawFn, target: str, size: int) -> tuple[Statement, ...]:
    runs = draw(st.lists(_body(target, 0, in_loop=False, least=1, most=4), min_size=1, max_size=size))
    return tuple(statement for run in runs for statement in run)


@st.composite
def pressure_plans(draw: st.DrawFn, target: str, registers: int, *, uniform: bool) -> tuple[Statement, ...]:
    """Live values that take about so many registers, with some statements before them and in their loop."""
    size = draw(st.sampled_from([each for each in value_sizes(target) if each in _PRODUCTS]))
    count = max(2, (registers + draw(st.sampled_from((2, 8, 0, -3, -8)))) // -(-size // 32))
    times, place = (draw(trees(target, 32, 0, _VARIABLES)) for _ in range(2))
    in_scratch = [LoadStore("scratch", stores, (Slot(32, 0),), place) for stores in (True, False)]
    body = (*in_scratch * draw(st.booleans()), *draw(_body(target, 2, in_loop=True)))
    total, product = draw(slots(size, _VARIABLES)), draw(st.sampled_from(_PRODUCTS[size]))
    return *draw(_body(target, 0, in_loop=False, most=2)), Pressure(total, count, uniform, product, Repeat(times, body))


def _body(
    target: str, depth: int, *, in_loop: bool, least: int = 0, most: int = 3
) -> st.SearchStrategy[tuple[Statement, ...]]:
    return st.lists(_statement(target, depth, in_loop), min_size=least, max_size=most).map(tuple)


@st.composite
def _statement(draw: st.DrawFn, target: str, depth: int, in_loop: bool) -> Statement:
    def tree(size: int, levels: int = 1) -> Tree:
        return draw(trees(target, size, levels, _VARIABLES))

    def slot(*sizes: int) -> Slot:
        return draw(slots(draw(st.sampled_from(sizes)), _VARIABLES))

    sizes = (32, *value_sizes(target))
    kinds = [Assign] * 4 + [LoadStore, LoadStore, Subgroup, Subgroup, Atomic] + [Exchange] * (not depth)
    kinds += [Branch, Repeat, Branch, Branch, Repeat][: _NESTING[depth]]
    kinds += [Branch, Branch] if in_loop and _NESTING[depth] else []
    kind = draw(st.sampled_from(kinds))
    if kind is Assign:
        assigned = slot(*sizes)
        return Assign(assigned, tree(assigned.size, 2))
    if kind is LoadStore:
        space = draw(st.sampled_from((*_SPACES, "input")))
        size = draw(st.sampled_from([each for each in sizes if each > 1]))
        moved = draw(st.lists(slots(size, _VARIABLES), min_size=1, max_size={8: 1, 32: 4}.get(size, 2)))
        return LoadStore(space, space != "input" and draw(st.booleans()), tuple(moved), tree(32))
    if kind is Atomic:
        operation = draw(st.sampled_from([*(each for each in ATOMICS if each[0] != "f"), "cmpxchg"]))
        return Atomic(draw(st.sampled_from(_SPACES[:3])), operation, slot(32, 64), tree(32), draw(st.booleans()))
    if kind is Subgroup:
        name = draw(st.sampled_from(draw(st.sampled_from(_SUBGROUP_FAMILIES)).split()))
        info = INTRINSICS[name]
        result = slot(1) if info.result == "1" else slot(*sizes) if info.result == "T" else slot(32)
        value = tree(1 if "condition" in info.sources else result.size)
        return Subgroup(name, result, value, tree(32), draw(st.integers(0, 2**15 - 1)))
    if kind is Exchange:
        return Exchange(slot(32, 64), draw(st.integers(1, 100)))
    if kind is Repeat:
        return Repeat(tree(32), draw(_body(target, depth + 1, in_loop=True, least=1, most=4)))
    jump = st.sampled_from((None, None, "break", "continue") if in_loop else (None,))
    side = _body(target, depth + 1, in_loop=in_loop)
    condition = draw(slots(1, _VARIABLES) | calls(target, 1, 1, _VARIABLES))
    return Branch(condition, draw(side), draw(side), (draw(jump), draw(jump)))
