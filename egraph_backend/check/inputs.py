"""Made-up inputs for a shader.

Memory has no layout that is known ahead. So a byte gets its value when the interpreter first loads it, by the role of
that load, and the emulator then starts from the image that this leaves.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from attrs import define, evolve, field, frozen

from ..lang.lane_floats import to_bits
from ..lang.lane_integers import Lanes
from ..launch.description import BUFFER_TYPES, Buffer, Launch
from ..launch.errors import OutOfSteps
from ..launch.memory import PAGE_SIZE, Bytes, GlobalMemory, Page
from ..nir.interpret.state import Access, ones
from .edges import edge_values, float_edges, ordinary_floats, random_bits
from .roles import FLOAT_ROLES, Input, Role, Roles

BUFFER_SIZE = 1 << 24
_MAX_ELEMENTS = 16  # of a binding that is an array
_MAX_PAGES = 1 << 15
_NOISE_SIZE = 1 << 16


class Pattern(NamedTuple):
    """How the values of one input are made up."""

    kind: str  # "same": the number; "below": random below it; "rising": that times the element's index; "edges"
    number: int = 0


@frozen(eq=False)
class Recipe:
    seed: int
    scale: int  # of the counts, sizes and indices that have no pattern of their own
    floats: str = "ordinary"  # or "simple", on which few sums are rounded, or "edges"
    patterns: Mapping[Input, Pattern] = field(factory=dict)
    buffer_size: int = BUFFER_SIZE

    def with_patterns(self, patterns: Mapping[Input, Pattern]) -> "Recipe":
        return evolve(self, patterns={**self.patterns, **patterns})


@define(eq=False)
class Inputs:
    roles: Roles
    recipe: Recipe
    launch: Launch = field(init=False)  # its background is the image so far
    _random: np.random.Generator = field(init=False)
    _noise: Bytes = field(init=False)
    _image: GlobalMemory = field(init=False)  # its poison marks the bytes that are yet to be decided
    _pages: int = field(default=0, init=False)

    def __attrs_post_init__(self) -> None:
        abi, self._random = self.roles.shader.abi, np.random.default_rng(self.recipe.seed)
        self._noise = self._random.integers(0, 256, _NOISE_SIZE + PAGE_SIZE, np.uint8)
        self._image = GlobalMemory(self._undecided_page)
        size = max([abi.push_constant_size, *(each.place + 4 for each in self.roles.inputs if each.kind == "push")])
        pushed = b"".join(self._word(Input("push", at)).to_bytes(4, "little") for at in range(0, size, 4))
        x, y, z = (self._word(Input("group", axis)) % 2**15 for axis in range(3))
        buffers = tuple(
            Buffer(each.set, each.binding, self.recipe.buffer_size, element=element)
            for each in abi.bindings
            if each.type in BUFFER_TYPES
            for element in range(min(each.count, _MAX_ELEMENTS))
        )
        shared = self._random.integers(0, 8, 61).astype("<u4").tobytes()
        self.launch = Launch((x + 1, y + 1, z + 1), pushed, buffers, ((x, y, z),), self._page, shared)

    def before_load(self, access: Access) -> None:
        old, undecided = self._image.load(access.addresses, access.size, access.elements)
        if not np.count_nonzero(undecided):
            return
        assert access.intrinsic.result
        result, rows = access.intrinsic.result, []
        for row in range(access.elements):
            what = Input("load", result.number, (access.first + row * access.size) * 8 // result.size)
            rows.append(
                self._values(what, 8 * access.size, access.addresses // np.uint64(access.size) + np.uint64(row))
            )
        self._image.store(access.addresses, access.size, np.array(rows) & undecided | old & ~undecided)
        decided, _ = self._image.load(access.addresses, access.size, access.elements)  # lanes may overlap
        values, poison = access.memory.load(access.addresses, access.size, access.elements)
        access.memory.store(access.addresses, access.size, decided & undecided | values & ~undecided, poison)

    def before_store(self, access: Access) -> None:
        old, _ = self._image.load(access.addresses, access.size, access.elements)
        self._image.store(access.addresses, access.size, old)

    def _page(self, address: int) -> Page:
        return Page(np.frombuffer(self._image.get(address, PAGE_SIZE), np.uint8))

    def _undecided_page(self, address: int) -> Page:
        self._pages += 1
        if self._pages > _MAX_PAGES:
            raise OutOfSteps(f"the dispatch touched more than {_MAX_PAGES * PAGE_SIZE >> 20} MiB")
        start = address // PAGE_SIZE * 0x9E3779B1 % (_NOISE_SIZE - 15)
        return Page(self._noise[start : start + PAGE_SIZE], 0xFF)

    def _word(self, what: Input) -> int:
        return int(self._values(what, 32, np.ones(1, np.uint64))[0])

    def _values(self, what: Input, size: int, indices: Lanes) -> Lanes:
        role, count, random = self.roles.inputs.get(what, Role.CONTROL), len(indices), self._random
        floats = [bits for bits, each in FLOAT_ROLES.items() if each & role]
        pattern = self.recipe.patterns.get(what)
        if not pattern:
            if role & (Role.LOW | Role.HIGH):
                return self._pointers(role, size, count)
            if floats:
                return self._floats(floats[0], size, count)
            pattern = self._usual_pattern(what, role)
        if pattern.kind == "edges":
            return edge_values(random, size, count) if random.integers(2) else random_bits(random, size, count)
        if pattern.kind == "below":
            numbers: Lanes = random.integers(0, max(pattern.number, 1), count, np.uint64)
        else:
            factors = indices & np.uint64(0xFFF) if pattern.kind == "rising" else np.ones_like(indices)
            numbers = factors * np.uint64(pattern.number)
        if floats == [size]:
            with np.errstate(over="ignore"):
                return to_bits(size, numbers.astype(np.float64))
        return numbers & np.uint64(ones(size))

    def _usual_pattern(self, what: Input, role: Role) -> Pattern:
        if what.kind == "group":
            return Pattern("same", 0)
        return Pattern("same", self.recipe.scale) if role & Role.CONTROL else Pattern("edges")

    def _pointers(self, role: Role, size: int, count: int) -> Lanes:
        """Far apart, and aligned. Some lie just below a multiple of 2**32, so that sums carry."""
        high = self._random.integers(1, 0x400, count, np.uint64)
        low: Lanes = self._random.choice(np.array([0, 0x1000, 0xFFFFFF00], np.uint64), count)
        return high << np.uint64(32) | low if size == 64 else (low if role & Role.LOW else high) & np.uint64(ones(size))

    def _floats(self, float_size: int, size: int, count: int) -> Lanes:
        """A wider word holds several; a narrower one holds the top of one, as a bfloat16 does."""
        if size > float_size:
            parts = [self._floats(float_size, float_size, count) << np.uint64(at) for at in range(0, size, float_size)]
            packed: Lanes = np.bitwise_or.reduce(parts)
            return packed
        random = self._random
        if self.recipe.floats == "simple":
            values = to_bits(float_size, random.choice([-2, -1, -0.5, 0.25, 0.5, 1, 1, 1.5, 2, 3], count))
        else:
            values = ordinary_floats(random, float_size, count)
        if self.recipe.floats == "edges":
            values = np.where(random.integers(0, 6, count), values, random.choice(float_edges(float_size), count))
        return values >> np.uint64(float_size - size)
