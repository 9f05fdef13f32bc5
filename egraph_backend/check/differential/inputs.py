"""Generated inputs for a shader.

Memory has no layout that is known ahead. So a byte gets its value when the interpreter first loads it, by the role of
that load, and the emulator then starts from the image that this leaves.
"""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from random import Random
from typing import NamedTuple

import numpy as np
from attrs import define, evolve, field, frozen

from ...interpret.state import LaneAccess, ones
from ...lang.lane_floats import to_bits
from ...lang.lane_integers import Lanes
from ...launch.bindings import BUFFER_TYPES, Buffer
from ...launch.description import Launch
from ...launch.dispatch import SCRATCH, resource_at
from ...launch.errors import OutOfSteps
from ...launch.images.channels import float_bits, reals
from ...launch.images.formats import Format, pipe_format
from ...launch.images.resources import Image
from ...launch.memory import ADDRESS_MASK, PAGE_SIZE, Bytes, GlobalMemory, Page, to_elements
from ...machine.memory_model import Space
from .edges import edge_bytes, float_edges, ordinary_floats, pooled_edge_values, random_bits, small_bytes
from .images import ImageMaker
from .origins import Input
from .roles import POINTER, Role, Roles

BUFFER_SIZE = (1 << 32) - 64  # a load out of range gives zero, which would hide a wrong address
# How floats are drawn, in turn. Where products are exact it makes no difference whether they are fused.
# Where it does, and decides a branch, any one lane gets a run rejected: so with "alike" all lanes get the same.
FLOAT_STYLES = ("short", "ordinary", "powers", "fractions", "alike", "wide", "edges", "ties")
# A product of zero and infinity tells the two kinds of multiply apart, if NaNs are compared.
EXACT_FLOAT_STYLES = (*FLOAT_STYLES[:2], "zeros", *FLOAT_STYLES[2:5], "zeros", *FLOAT_STYLES[5:], "zeros")
_FEW_DIGITS = ("short", "powers", "alike", "fractions")
_HALFWAY_BITS = {16: (6, 7), 32: (12, 15, 15, 19, 20), 64: (28, 41)}  # for halves, bfloats and 8-bit floats
_EDGE_KINDS = (pooled_edge_values, random_bits, random_bits, small_bytes, edge_bytes)
FILLERS = (0xBC, 0x41)  # bytes that make ordinary floats of any size
MOST_GROUPS = (0xFFFFFFFF, 0xFFFF, 0xFFFF)  # along each axis, as RADV allows
_MAX_ELEMENTS = 16  # of a binding that is an array, besides those that a constant picks
_MAX_PAGES = 1 << 15
_NOISE_SIZE = 1 << 13
_TEXELS = 509  # after which those of an image may repeat
_SHARED = np.uint64(SCRATCH.start)  # where the image has the LDS: the NIR has no other use for these addresses


class Pattern(NamedTuple):
    """How the values of one input are drawn."""

    # "same": these bits; "below": random below the number; "rising": that times the element's index; "edges";
    # "close": as "below", under upper bits that all share
    kind: str
    number: int = 0


class LoadKey(NamedTuple):
    """Names one execution of a load, in a way that still holds when its address changes."""

    result: int  # the number of its value
    shape: tuple[int, int, int]  # the first byte, the size and the count of its elements
    wave: int
    repeat: int = 0

    def inputs(self, roles: Roles) -> list[Input]:
        """For each element."""
        first, size, count = self.shape
        whole = roles.sizes.get(Input("load", self.result), 32)
        return [Input("load", self.result, (first + row * size) * 8 // whole) for row in range(count)]


class Planted(NamedTuple):
    """What memory holds there."""

    is_shared: bool
    address: int
    content: bytes
    is_decided: bool = True  # or else a load of the NIR may give it another value


@frozen(eq=False)
class Recipe:
    seed: int  # of the integers that steer, so that a change to a recipe leaves the rest of its path alone
    scale: int  # of the counts, sizes and indices that have no pattern of their own
    floats: str = FLOAT_STYLES[0]
    patterns: Mapping[Input, Pattern] = field(factory=dict)
    buffer_size: int = BUFFER_SIZE
    data_seed: int = 0  # of all else
    loads: Mapping[LoadKey, Lanes] = field(factory=dict)  # as in an earlier run; by element and lane
    waves: frozenset[int] | None = None  # those that run, if not all
    filler: int | None = None  # a byte: all data that has no pattern, and all memory that the NIR does not load
    is_frozen: bool = False  # whether stores leave memory as it is
    is_scrambled: bool = False  # whether its numbers, or those of a recipe that it comes from, were drawn widely
    planted: Sequence[Planted] = ()

    def with_patterns(self, patterns: Mapping[Input, Pattern]) -> "Recipe":
        recipe = self.without(patterns)
        return evolve(recipe, patterns={**recipe.patterns, **patterns})

    def in_wave(self, old: int, new: int) -> "Recipe":
        loads = {key._replace(wave=new): rows for key, rows in self.loads.items() if key.wave == old}
        return evolve(self, loads=loads, waves=frozenset([new]))

    def without(self, inputs: Collection[Input]) -> "Recipe":
        """These are drawn afresh."""
        results = {each.place for each in inputs if each.kind == "load"}
        patterns = {each: pattern for each, pattern in self.patterns.items() if each not in inputs}
        loads = {key: rows for key, rows in self.loads.items() if key.result not in results}
        return evolve(self, patterns=patterns, loads=loads)


@define(eq=False)
class Inputs:
    roles: Roles
    recipe: Recipe
    launch: Launch = field(init=False)  # its background is the image so far
    _loads: dict[LoadKey, Lanes] = field(factory=dict, init=False)  # those that steer
    _repeats: Counter[LoadKey] = field(factory=Counter, init=False)
    _words: dict[Input, int] = field(factory=dict, init=False)
    _random: np.random.Generator = field(init=False)
    _streams: dict[Input, np.random.Generator] = field(factory=dict, init=False)
    _noise: Bytes = field(init=False)
    _image: GlobalMemory = field(init=False)  # its poison marks the bytes that are yet to be decided
    _texels: dict[tuple[Input, Format], Bytes] = field(factory=dict, init=False)
    _pages: int = field(default=0, init=False)

    def __attrs_post_init__(self) -> None:
        abi, self._random = self.roles.shader.abi, np.random.default_rng(self.recipe.data_seed)
        self._noise = self._random.integers(0, 256, _NOISE_SIZE + PAGE_SIZE, np.uint8)
        if self.recipe.filler is not None:
            self._noise.fill(self.recipe.filler)
        self._image = GlobalMemory(self._undecided_page)
        size = max([abi.push_constant_size, *(each.place + 4 for each in self.roles.inputs if each.kind == "push")])
        pushed = b"".join(self._word(Input("push", at)).to_bytes(4, "little") for at in range(0, size, 4))
        x, y, z = (min(self._word(Input("group", axis)) & most, most - 3) for axis, most in enumerate(MOST_GROUPS))
        buffers = tuple(
            Buffer(each.set, each.binding, self.recipe.buffer_size, element=element)
            for each in abi.bindings
            if each.type in BUFFER_TYPES
            for element in sorted({*range(_MAX_ELEMENTS), *((at - each.offset) // 16 for at in self.roles.descriptors)})
            if 0 <= element < each.count
        )
        later = 1 + self.recipe.seed % 3  # groups along each axis, counting the one that is run
        self.launch = Launch((x + later, y + later, z + later), pushed, buffers, ((x, y, z),), self._page)
        if any(each.type not in BUFFER_TYPES for each in abi.bindings):
            self._bind_images()
        for each in reversed(self.recipe.planted):  # the first wins
            self._plant(each)
        self.launch = evolve(self.launch, shared_content=self.shared_content())
        if self.roles.shader.internal and later == 1:  # the driver may cut its last workgroup short
            last_group = tuple(-(-3 * each // 5) for each in self.roles.shader.workgroup_size)
            self.launch = evolve(self.launch, last_group=last_group)

    def _plant(self, planted: Planted) -> None:
        is_shared, address, content, is_decided = planted
        if not is_shared or 0 <= address < self.roles.shader.shared_size:
            start = np.array([(address & ADDRESS_MASK) + is_shared * SCRATCH.start], np.uint64)
            rows = np.frombuffer(content, np.uint8).astype(np.uint64)[:, None]
            self._image.store(start, 1, rows, np.full_like(rows, 0 if is_decided else 0xFF))

    def _bind_images(self) -> None:
        recipe, bindings = self.recipe, self.roles.shader.abi.bindings
        randoms, is_exact = (Random(recipe.seed), Random(recipe.data_seed)), recipe.floats in _FEW_DIGITS
        maker = ImageMaker(self.roles.image_uses, bindings, *randoms, is_exact=is_exact)
        images = list(maker.images())
        for at, each in enumerate(images):
            if each.samples > 1 and recipe.data_seed % 4:  # only with a content does it have an FMASK
                images[at] = evolve(each, content=np.resize(self._texels_of(each, each.format), each.size).tobytes())
        buffers = (*self.launch.buffers, *maker.texel_buffers(recipe.buffer_size))
        self.launch = evolve(self.launch, buffers=buffers, images=tuple(images), samplers=tuple(maker.samplers()))

    def _texels_of(self, resource: Buffer | Image, texel: Format) -> Bytes:
        """The texture unit does not say what it loads, so these are drawn ahead. Most colours are not negative."""
        what = Input("texels", resource.set, resource.binding)
        if (what, texel) not in self._texels:
            components = self.words(what, 4 * _TEXELS).reshape(4, -1)
            if not texel.is_integer and (self.recipe.data_seed % 4 or texel.numeric == "UNORM"):
                components &= np.uint64(ones(31))
            self._texels[what, texel] = _packed(texel, components).ravel()
        return self._texels[what, texel]

    def words(self, what: Input, count: int) -> Lanes:
        return self._values(what, 32, np.arange(count, dtype=np.uint64))

    def floats(self, what: Input, count: int) -> Lanes:
        """Words that ignore its pattern."""
        size = min(self.roles.float_size(what) or 32, 32)
        return self._floats(size, size, 32, count)

    def shared_content(self) -> bytes:
        return self._image.get(SCRATCH.start, self.roles.shader.shared_size) or b"\0"

    def repeated(self) -> Recipe:
        """After the run: a recipe that names every input that steered it."""
        words = {
            each: Pattern("same", word) for each, word in self._words.items() if each in self.roles.steering_inputs
        }
        planted = [each._replace(is_decided=False) for each in self.recipe.planted]
        return evolve(self.recipe, patterns={**self.recipe.patterns, **words}, loads=self._loads, planted=planted)

    def initial(self, addresses: Lanes) -> Lanes:
        """The bytes that were there before the run."""
        first: Lanes = self._image.load(addresses, 1)[0][0]
        return first

    def before_load(self, wave: int, access: LaneAccess) -> LoadKey:
        result = access.intrinsic.result
        assert result
        first = LoadKey(result.number, (access.first, access.size, access.elements), wave)
        key = first._replace(repeat=self._repeats[first])
        self._repeats[first] += 1
        place, in_image = (access.addresses, access.size), (_in_image(access), access.size)
        decided, undecided = self._image.load(*in_image, access.elements)
        if np.count_nonzero(undecided):
            values, poison = access.memory.load(*place, access.elements)
            fresh = self._fresh(key, access) & undecided
            self._image.store(*in_image, fresh | decided & ~undecided)
            access.memory.store(*place, fresh | values & ~undecided, poison)
        if result in self.roles.steering:
            decided, _ = access.memory.load(*place, access.elements)  # lanes may overlap
            self._loads[key], count = decided, self.roles.shader.abi.wave_size
            if len(access.lanes) < count:
                self._loads[key] = decided[:, np.arange(count) % len(access.lanes)]
                self._loads[key][:, access.lanes] = decided
        return key

    def _fresh(self, key: LoadKey, access: LaneAccess) -> Lanes:
        """A loop that goes further than in the earlier run often gets what kept it going before."""
        result = access.intrinsic.result
        assert result
        known = self.recipe.loads.get(key)
        if known is None and self.recipe.loads and self.recipe.data_seed % 2 and self._random.random() < 0.9:
            known = self._loads.get(key._replace(repeat=key.repeat - 1))
        if known is not None:
            return known[:, access.lanes]
        rows, indices = [], access.addresses // np.uint64(access.size)
        indices = indices[:1] if (indices == indices[0]).all() else indices
        if texel := pipe_format(str(access.intrinsic.indices.get("format"))):
            return self._attribute(texel, result.number, len(indices), access)
        for row, what in enumerate(key.inputs(self.roles)):
            rows.append(self._values(what, 8 * access.size, indices + np.uint64(row)))
        return np.array(rows)

    def _attribute(self, texel: Format, result: int, count: int, access: LaneAccess) -> Lanes:
        """A vertex's, whose roles are those of its channels after conversion."""
        channels = [Input("load", result, each) for each in range(4)]
        components = np.array([(self.words if texel.is_integer else self.floats)(each, count) for each in channels])
        if not texel.is_integer and self.roles.float_size(channels[0]) == 16:
            components = texel.widened(components & np.uint64(ones(16)))
        return to_elements(_packed(texel, components)[:, : access.size * access.elements].copy(), access.size)

    def before_store(self, access: LaneAccess) -> None:
        if not self.recipe.is_frozen:
            self._image.define(_in_image(access), access.size * access.elements)

    def _page(self, address: int) -> Page:
        return Page(np.frombuffer(self._image.get(address, PAGE_SIZE), np.uint8))

    def _undecided_page(self, address: int) -> Page:
        self._pages += 1
        if self._pages > _MAX_PAGES:
            raise OutOfSteps(f"the dispatch touched more than {_MAX_PAGES * PAGE_SIZE >> 20} MiB")
        scatter = address // PAGE_SIZE * 0x9E3779B1
        if (resource := resource_at(self.launch, address)) and resource.format:
            texels = self._texels_of(resource, resource.format)
            return Page(np.resize(np.roll(texels, scatter % _TEXELS * resource.format.size), PAGE_SIZE))
        start = scatter % (_NOISE_SIZE - 15)
        return Page(self._noise[start : start + PAGE_SIZE], 0xFF)

    def _word(self, what: Input) -> int:
        self._words[what] = int(self._values(what, 32, np.ones(1, np.uint64))[0])
        return self._words[what]

    def _stream(self, what: Input) -> np.random.Generator:
        if what not in self._streams:
            is_kept = what in self.roles.steering_inputs and not self.roles.float_size(what)
            self._streams[what] = np.random.default_rng([self.recipe.seed, *what[1:]]) if is_kept else self._random
        return self._streams[what]

    def _values(self, what: Input, size: int, indices: Lanes) -> Lanes:
        role, count, random = self.roles.inputs.get(what, Role.CONTROL), len(indices), self._stream(what)
        float_size, pattern = self.roles.float_size(what), self.recipe.patterns.get(what)
        if not pattern:
            if role & POINTER:
                return self._pointers(role, size, count)
            if self.recipe.filler is not None and what in self.roles.varying:
                return np.full(count, ones(size) // 0xFF * self.recipe.filler, np.uint64)
            if float_size:
                return self._floats(float_size, min(size, 16 if role & Role.BFLOAT else float_size), size, count)
            pattern = self._usual_pattern(what, role)
        if pattern.kind == "same":
            return np.full(count, pattern.number & ones(size), np.uint64)
        if pattern.kind == "edges":
            return _EDGE_KINDS[random.integers(len(_EDGE_KINDS))](random, size, count)
        if pattern.kind in ("below", "close"):
            numbers: Lanes = random.integers(0, max(pattern.number, 1), count, np.uint64)
            if pattern.kind == "close":
                numbers ^= np.random.default_rng(self.recipe.data_seed).integers(0, 1 << 64, dtype=np.uint64)
        else:
            numbers = (indices & np.uint64(0xFFF)) * np.uint64(pattern.number & ones(size))
        if float_size == size:
            with np.errstate(over="ignore"):
                return to_bits(size, numbers.astype(np.float64))
        return numbers & np.uint64(ones(size))

    def _usual_pattern(self, what: Input, role: Role) -> Pattern:
        if what.kind == "group":
            return Pattern("same", 0)
        differs = what.kind in ("attribute", "texels") or (self.recipe.is_scrambled and self.recipe.data_seed & 2)
        if differs and role & Role.CONTROL:
            return Pattern("below", self.recipe.scale + 1)
        return Pattern("same", self.recipe.scale) if role & Role.CONTROL else Pattern("edges")

    def _pointers(self, role: Role, size: int, count: int) -> Lanes:
        """Far apart, and aligned. Some lie just below a multiple of 2**32, so that sums carry."""
        high = self._random.integers(1, 0x400, count, np.uint64)
        low: Lanes = self._random.choice(np.array([0, 0x1000, 0xFFFFFF00], np.uint64), count)
        return high << np.uint64(32) | low if size == 64 else (low if role & Role.LOW else high) & np.uint64(ones(size))

    def _floats(self, float_size: int, kept: int, size: int, count: int) -> Lanes:
        """Words of `size` bits, filled with the top `kept` bits of floats: a bfloat16 is the top of a single."""
        tops = self._styled(float_size, count * (size // kept)) >> np.uint64(float_size - kept)
        shifts = np.arange(0, size, kept, dtype=np.uint64)
        packed: Lanes = np.bitwise_or.reduce(tops.reshape(count, -1) << shifts, axis=1)
        return packed

    def _styled(self, size: int, count: int) -> Lanes:
        random, signs = self._random, self._random.integers(0, 2, count) * 2 - 1
        match self.recipe.floats:
            case "short":
                return to_bits(size, signs * random.integers(1, 32, count) / 8)
            case "zeros":
                kinds = random.choice([0, 1, np.inf], count, p=[0.36, 0.6, 0.04])
                return to_bits(size, signs * kinds * random.integers(1, 32, count) / 8)
            case "negative":  # even the greatest of many
                return to_bits(size, random.integers(-64, 0, count) / 8)
            case "alike":
                return to_bits(size, np.full(count, signs[0] * random.integers(1, 9) / 4))
            case "powers":
                return to_bits(size, signs * 2.0 ** random.integers(-2, 3, count))
            case "fractions":
                return to_bits(size, random.integers(1, 65, count) / 64)
            case "wide":
                return to_bits(size, signs * 2.0 ** (random.uniform(-0.5, 0.5, count) * (28 if size == 16 else 60)))
            case "ties":  # halfway between two numbers of a narrower format, or next to that
                half = np.uint64(1) << random.choice(np.array(_HALFWAY_BITS[size], np.uint64), count)
                ties: Lanes = ordinary_floats(random, size, count) & ~(2 * half - np.uint64(1)) | half
                ties += random.choice([-1, 0, 0, 1], count).view(np.uint64)
                return ties
            case "edges":  # a long sum is a NaN unless they are rare
                usual = random.integers(0, (2, 6, 64)[self.recipe.data_seed % 3], count)
                return np.where(usual, ordinary_floats(random, size, count), random.choice(float_edges(size), count))
        return ordinary_floats(random, size, count)


def _in_image(access: LaneAccess) -> Lanes:
    return access.addresses + _SHARED if access.intrinsic.info.space is Space.LDS else access.addresses


def _packed(texel: Format, components: Lanes) -> Bytes:
    """Numbers that a format has no room for wrap around: if they were clamped, most would be the same."""
    if texel.is_integer:
        components = components & np.uint64(ones(texel.widths[0] - (texel.numeric == "SINT" and texel.widths[0] < 32)))
    elif texel.numeric.endswith("NORM"):
        with np.errstate(invalid="ignore"):
            numbers = reals(components)
            components = float_bits(np.where(abs(numbers) > 1, np.fmod(numbers, 1), numbers))
    return texel.pack(components)
