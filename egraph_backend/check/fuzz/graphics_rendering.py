"""From a plan to NIR, for the statements on images and those of fragment shaders.

A derivative needs its whole quad. So where lanes may have parted, it is left out, and a sample takes its level or
coordinates that were kept for it.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial, reduce
from typing import Any

from attrs import define, field

from ...machine.chips import find_chip
from ...nir.builder import Operand
from ...nir.shader import Source
from ...nir.textures import DIMENSIONS
from .builders import FragmentBuilder, ImageBuilder
from .plans import Branch, Derivative, Discard, Input, Repeat, Sample, Statement, Texel
from .rendering import Renderer
from .trees import Slot, Tree, walk

_PLAIN_2D: dict[str, Any] = {"image_dim": "2D", "image_array": "false"}


@define
class ImageRenderer(Renderer):
    b: ImageBuilder

    def _statement(self, statement: Statement) -> None:
        match statement:
            case Sample():
                self._sample(statement)
            case Texel():
                self._texel(statement)
            case _:
                super()._statement(statement)

    def _mix(self, slot: Slot, values: Iterable[Operand]) -> None:
        """Into what the variable holds, so that nothing before it becomes dead."""
        b, variable = self.b, self._variables[slot]
        for each in values:
            b.assign(variable, b.alu("iadd", b.alu("imul", variable, 5), b.alu("u2u32", each)))

    def _fields(self, tree: Tree, mask: int, count: int) -> list[Source]:
        word = self._tree(tree)
        return [self.b.alu("iand", self.b.alu("ushr", word, 3 * each), mask) for each in range(count)]

    def _floats(self, tree: Tree, count: int, size: int = 32) -> list[Source]:
        """From 0 to 1, and with so few digits that a derivative is exact."""
        b = self.b
        floats = [b.alu("fmul", b.alu("u2f32", each), 1 / 64) for each in self._fields(tree, 63, count)]
        return floats if size == 32 else [b.alu("f2f16", each) for each in floats]

    def _has_quads(self) -> bool:
        return False

    def _kept_coordinates(self, sample: Sample) -> Source | None:
        return None

    def _dimension(self, sample: Sample) -> str:
        return "2d" if sample.dimension == "1d" and find_chip(self.b.target).has("no_1d_images") else sample.dimension

    def _coordinates(self, dimension: str, floats: list[Source]) -> Source:
        b, floats = self.b, floats[: DIMENSIONS[dimension][2]]
        if dimension == "cube":
            floats[:2] = [b.alu("fadd", each, 1.0) for each in floats[:2]]
        if dimension in ("cube", "2darray"):
            floats[2] = b.alu("ffloor", b.alu("fmul", b.alu("fsat", floats[2]), 5.0))
        return b.vector(*floats)

    def _sample(self, sample: Sample) -> None:
        b, chip, dimension, opcode = self.b, find_chip(self.b.target), self._dimension(sample), sample.opcode
        kept, has_halves = self._kept_coordinates(sample), chip.has("packed_math")
        if opcode in ("tex", "txb") and kept is None and not self._has_quads():
            opcode = "txl"
        size = 16 if "a16" in sample.extras and has_halves and kept is None else 32
        axes, roles = 2 if dimension == "cube" else int(dimension[0]), dict[str, Operand]()
        floats = self._floats(sample.place, 10, size)
        roles |= {"coord": self._coordinates(dimension, floats)} if kept is None else {"backend1": kept}
        if opcode in ("txb", "txl"):
            roles["bias" if opcode == "txb" else "lod"] = b.alu("fmul", floats[3], 4.0)
        elif opcode == "txd":
            roles |= {"ddx": b.vector(*floats[4 : 4 + axes]), "ddy": b.vector(*floats[7 : 7 + axes])}
        if "offset" in sample.extras:
            roles["offset" if kept is None else "backend2"] = b.vector(*self._fields(sample.place, 7, axes))
        if "comparator" in sample.extras:
            roles["comparator"] = self._floats(sample.slot, 1)[0]
        count = 1 if "comparator" in roles and opcode != "tg4" else 4
        texel = b.texture(opcode, dimension, 16 if "d16" in sample.extras and has_halves else 32, count, roles)
        self._mix(sample.slot, [each for at, each in enumerate(b.components(texel)) if sample.channels >> at & 1])

    def _texel(self, texel: Texel) -> None:
        b, variable = self.b, self._variables[texel.slot]
        x, y, level = self._fields(texel.place, 15, 3)
        if texel.access in ("load", "store"):  # of the invocation's own
            x, y = b.alu("iand", self._index, 15), b.alu("ushr", self._index, 4)
        own = {**_PLAIN_2D, "format": "r32g32b32a32_uint"}
        match texel.access:
            case "fetch":
                loaded = b.texture("txf", "2d", 32, 4, {"coord": b.vector(x, y), "lod": b.alu("iand", level, 1)})
            case "buffer":
                loaded = b.texture("txf", "buffer", 32, 4, {"coord": x})
            case "load":
                operands = b.handle("own"), b.vector(x, y, 0, 0), 0, 0
                loaded = b.intrinsic("bindless_image_load", *operands, components=4, **own, dest_type="uint32")
            case "store":
                data = b.vector(variable, level, *[0 if texel.channels & 1 else variable] * 2)
                b.effect("bindless_image_store", b.handle("own"), b.vector(x, y, 0, 0), 0, data, 0, **own)
                return
            case operation:
                data_words = [level, variable] if operation == "cmpxchg" else [variable]
                name, place = "bindless_image_atomic" + "_swap" * (operation == "cmpxchg"), b.vector(x, y, 0, 0)
                indices = {**_PLAIN_2D, "format": "r32_uint", "atomic_op": operation}
                loaded = b.intrinsic(name, b.handle("counters"), place, 0, *data_words, **indices)
        self._mix(texel.slot, [each for at, each in enumerate(b.components(loaded)) if texel.channels >> at & 1])


@define
class FragmentRenderer(ImageRenderer):
    b: FragmentBuilder
    _splits: int = field(default=0, init=False)  # how many ifs and loops around here may part the lanes of a quad
    _is_torn: bool = field(default=False, init=False)  # a lane may have been terminated by itself
    _kept: list[Source] = field(factory=list, init=False)  # for the samples to come

    def _begin(self, plan: tuple[Statement, ...]) -> None:
        b = self.b
        for sample in (each for each in walk(plan) if isinstance(each, Sample) and "kept" in each.extras):
            coordinates = self._coordinates(self._dimension(sample), [b.interpolate(each) for each in range(3)])
            room = (sample.opcode == "txb") + len({"offset", "comparator"} & {*sample.extras})
            count = len(coordinates.swizzle)
            self._kept.append(b.intrinsic("strict_wqm_coord_amd", coordinates, components=count, base=4 * room))

    def _end(self, slots: list[Slot]) -> None:
        """Undefined bits spoil only their own place in an XOR."""
        b, words = self.b, []
        for slot in slots:
            variable = self._variables[slot]
            halves = [f"unpack_64_2x32_split_{each}" for each in "xy"]
            words += [b.alu(each, variable) for each in {1: ["b2i32"], 64: halves}.get(slot.size, ["u2u32"])]
        words += [self._index] * (not words)
        b.export(*(reduce(partial(b.alu, "ixor"), words[at::4]) for at in range(min(len(words), 4))))

    def _has_quads(self) -> bool:
        return not (self._splits or self._is_torn)

    def _kept_coordinates(self, sample: Sample) -> Source | None:
        return self._kept.pop(0) if "kept" in sample.extras else None

    def _statement(self, statement: Statement) -> None:
        b = self.b
        match statement:
            case Derivative(name, slot, value) if self._has_quads():
                self._mix(slot, [b.alu("f2i32", b.alu("fmul", b.intrinsic(name, self._floats(value, 1)[0]), 64.0))])
            case Input("helper", slot, _):
                self._mix(slot, [b.alu("b2i32", b.intrinsic("is_helper_invocation", size=1))])
            case Input(kind, slot, detail):
                self._mix(slot, [b.flat(detail % 4, detail // 4) if kind == "flat" else b.interpolate(detail % 4)])
            case Discard():
                self._discard(statement)
            case Derivative():
                pass
            case _:
                super()._statement(statement)

    def _discard(self, discard: Discard) -> None:
        """It takes at most half of the lanes, so that some are left to compare."""
        b, bit = self.b, 2 if discard.by_quad else 1
        condition = b.alu("ine", b.alu("iand", self._index, bit << 4 * discard.is_plain), 0)
        condition = b.alu("iand", condition, self._steering(discard.condition, by_quad=discard.by_quad))
        self._is_torn |= discard.name == "terminate" and not (discard.by_quad and not self._splits)
        if discard.is_plain:
            with b.if_(condition):
                b.effect(discard.name)
        else:
            b.effect(f"{discard.name}_if", condition)

    def _steering(self, tree: Tree, *, by_quad: bool) -> Operand:
        value = self.b.vector(self._tree(tree))
        if by_quad and self._has_quads():
            return self.b.intrinsic("quad_broadcast", value, 3, size=value.value.size)
        return value

    @contextmanager
    def _inside(self, node: Branch | Repeat) -> Iterator[None]:
        """What parts a quad in one iteration has done so for the next."""
        splits = not (node.by_quad and self._has_quads())
        if isinstance(node, Repeat):
            inner = list(walk(node))
            jumps = any(isinstance(each, Branch) and any(each.jumps) for each in inner)
            splits |= jumps and not all(each.by_quad for each in inner if isinstance(each, Branch | Repeat))
            splits |= any(isinstance(each, Discard) and each.name == "terminate" for each in inner)
        self._splits += splits
        yield
        self._splits -= splits
