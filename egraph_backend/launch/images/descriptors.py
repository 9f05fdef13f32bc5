"""The descriptors of images and samplers, as RADV builds them (ac_descriptors.c, radv_image_view.c, radv_sampler.c).

Fields for tiling, compression and performance stay zero.
"""

from ...machine.chips import Chip
from ...nir.abi import Abi
from .fields import generation_of
from .fmask import fmask_offset, has_fmask
from .formats import Format, X, format_number
from .resources import ADDRESS_MODES, COMPARISONS, FILTERS, SAMPLED_TYPES, Image, Sampler

# SQ_RSRC_IMG_TYPE, from 8 on. These are also the values of an instruction's `dim`, from 0 on.
TYPES = ("1d", "2d", "3d", "cube", "1darray", "2darray", "2dmsaa", "2darraymsaa")
FIRST_TYPE = 8
FMASK_FORMAT = Format((32,), "UINT", (X, X, X, X), "FMASK")
LOD_UNIT = 256  # a sampler has levels in fixed point
_OPAQUE_WHITE = 2


def descriptor_size(abi: Abi, descriptor_type: str) -> int:
    """In a descriptor set (radv_descriptor_set.c)."""
    if descriptor_type not in SAMPLED_TYPES:
        return 32 if descriptor_type == "storage_image" else 16
    size = 64 if abi.keeps_room_for_fmask or generation_of(abi.chip).fmask_formats else 32
    return size + 32 if descriptor_type == "combined_image_sampler" else size


def image_type(chip: Chip, image: Image, *, is_storage: bool = False) -> str:
    """It goes by the number of layers, so an array of one is no array (radv_tex_dim)."""
    kind = image.view.removesuffix("_array")
    if kind == "cube":
        return "2darray" if is_storage else kind
    kind = "2d" if kind == "1d" and chip.has("no_1d_images") else kind
    return kind + "array" * (image.layers > 1) + "msaa" * (image.samples > 1)


def image_descriptors(abi: Abi, descriptor_type: str, image: Image, address: int) -> bytes:
    """The image's own, and then that of its FMASK, which may be null."""
    chip, generation = abi.chip, generation_of(abi.chip)
    kind = image_type(chip, image, is_storage=descriptor_type == "storage_image")
    number = format_number(chip, image.format)
    assert number is not None
    width, height, depth = image.extent
    has_last_array = "last_array" in generation.image.pieces
    shape = {
        "width": width - 1,
        "pitch": width - 1,
        "height": height - 1,
        "depth": max(depth, image.layers // 6 if kind == "cube" and has_last_array else image.layers) - 1,
        "last_array": image.layers - 1,
        "resource_level": 1,
    }

    def pack(at: int, kind: str, number: int, texel: Format, **others: int) -> bytes:
        named = {"address": at >> 8, "type": FIRST_TYPE + TYPES.index(kind), "format": number, "dst_sel": texel.dst_sel}
        return generation.image.pack(**named, **shape, **others)

    last = image.samples.bit_length() - 1 if image.samples > 1 else image.levels - 1
    own = pack(address, kind, number, image.format, last_level=last, max_mip=last, sampler_mask=-(image.samples == 1))
    if not has_fmask(image, abi):
        return own + bytes(len(own))
    number = generation.fmask_formats[str(image.samples)]
    return own + pack(address + fmask_offset(image), kind.removesuffix("msaa"), number, FMASK_FORMAT)


def sampler_descriptor(chip: Chip, sampler: Sampler) -> bytes:
    fields = generation_of(chip).sampler
    highest = 17 if fields.width("max_lod") > 12 else 15
    return fields.pack(
        **{f"clamp_{axis}": ADDRESS_MODES[mode] for axis, mode in zip("xyz", sampler.address, strict=True)},
        depth_compare_func=COMPARISONS.index(sampler.compare or "never"),
        trunc_coord=sampler.filter == "nearest",
        min_lod=int(min(sampler.min_lod, highest) * LOD_UNIT),
        max_lod=int(min(sampler.max_lod, highest) * LOD_UNIT),
        lod_bias=int(sampler.lod_bias * LOD_UNIT),
        xy_mag_filter=FILTERS.index(sampler.filter),
        xy_min_filter=FILTERS.index(sampler.filter),
        mip_filter=1 + FILTERS.index(sampler.mipmap),
        border_color_type=_OPAQUE_WHITE * ("clamp_to_border" in sampler.address),
    )
