"""What some generations need around an image instruction, and ACO adds after the NIR was printed."""

from ..machine.locations import File
from ..machine.memory_model import Access, Space
from ..nir.shader import Texture
from ..nir.textures import dimension_of
from .context import Context
from .nodes import Image
from .uses import Place, Use

_MINUS_HALF = 0xBF000000
# Fields of descriptors up to GFX9, as word, first bit and width (Mesa's registers/gfx8.json and gfx9.json).
_DATA_FORMAT, _NUM_FORMAT, _TYPE, _BASE_ARRAY = (1, 20, 6), (1, 26, 4), (3, 28, 4), (5, 0, 13)
_FORCE_UNNORMALIZED = 0, 15, 1  # of a sampler
_FORMAT_8_8_8_8, _USCALED, _UINT, _TYPE_3D = 10, 2, 4, 10  # the signed number formats follow the unsigned ones


class IntegerGather:
    """Up to GFX8, a gather from an integer format picks its texels as if it were half a texel further on.

    So the coordinates move back by that much. That would break a cube's seams; one of 8-bit channels is gathered as
    scaled floats instead (ACO's visit_tex).
    """

    def __init__(self, ctx: Context, gather: Texture, descriptor: list[int], sampler: list[int]) -> None:
        self._ctx, self._is_signed = ctx, str(gather.indices["dest_type"]).startswith("int")
        self._steps = self._half_texel(descriptor, sampler, dimension_of(gather))
        self._as_floats: int | None = None
        self.descriptor = list(descriptor)
        if dimension_of(gather) == "cube":
            self._as_floats = ctx.op("ieq", _field(ctx, descriptor, _DATA_FORMAT), ctx.constant(_FORMAT_8_8_8_8))
            word, shift, width = _NUM_FORMAT
            formats = (ctx.constant(each + self._is_signed << shift) for each in (_USCALED, _UINT))
            others = ctx.op("iand", descriptor[word], ctx.constant(~((1 << width) - 1 << shift)))
            self.descriptor[word] = ctx.op("ior", others, ctx.op("bcsel", self._as_floats, *formats))

    def coordinates(self, given: list[int]) -> list[int]:
        moved = [self._ctx.op("fadd", each, step) for each, step in zip(given, self._steps, strict=False)]
        if self._as_floats is not None:
            moved = [self._ctx.op("bcsel", self._as_floats, *pair) for pair in zip(given, moved, strict=False)]
        return moved + given[2:]

    def texel(self, term: int) -> int:
        if self._as_floats is None:
            return term
        return self._ctx.op("bcsel", self._as_floats, self._ctx.op("f2i32" if self._is_signed else "f2u32", term), term)

    def _half_texel(self, descriptor: list[int], sampler: list[int], dimension: str) -> list[int]:
        ctx, uses = self._ctx, [Use(word, Place.INTO_SGPR) for word in descriptor]
        query = Image(ctx.temp(File.VGPR, 8), Access(Space.IMAGE, reorderable=True), "get_resinfo", dimension, uses)
        assert query.target
        ctx.step(query._replace(address=[Use(ctx.constant(0), Place.INTO_VGPR)], dmask=3))
        sizes, half = ctx.word_leaves(query.target, uniform=True), ctx.constant(_MINUS_HALF)
        ctx.advance()
        steps = [ctx.op("fmul", ctx.op("frcp", ctx.op("i2f32", size)), half) for size in sizes]
        if dimension != "2d":
            return steps
        counts_texels = ctx.op("ine", _field(ctx, sampler, _FORCE_UNNORMALIZED), ctx.constant(0))
        return [ctx.op("bcsel", counts_texels, half, step) for step in steps]


def first_layer_of_view(ctx: Context, descriptor: list[int], level: list[int], size: int) -> int:
    """The third address of a 2D storage image on GFX9, where it may be a slice of a 3D one.

    The hardware ignores BASE_ARRAY in a 3D descriptor. With a 2D one, it takes the third address for the level. ACO's
    get_image_coords does this if the application enables image2DViewOf3D, which a dump does not say.
    """
    layer = _field(ctx, descriptor, _BASE_ARRAY)
    layer = layer if size == 32 else ctx.op("u2u16", layer)
    if not level:
        return layer
    return ctx.op("bcsel", ctx.op("ieq", _field(ctx, descriptor, _TYPE), ctx.constant(_TYPE_3D)), layer, level[0])


def _field(ctx: Context, words: list[int], field: tuple[int, int, int]) -> int:
    word, shift, width = field
    return ctx.op("ubfe", words[word], ctx.constant(shift), ctx.constant(width))
