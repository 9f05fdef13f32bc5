"""The uncompressed colour formats of VkFormat, by their names without the prefix."""

import re

_ALL = "UNORM SNORM USCALED SSCALED UINT SINT"
# Each run has consecutive numbers: its first, then its layouts, each with all of its numeric formats.
_RUNS = (
    (2, "R4G4B4A4_{}_PACK16 B4G4R4A4_{}_PACK16 R5G6B5_{}_PACK16 B5G6R5_{}_PACK16", "UNORM"),
    (6, "R5G5B5A1_{}_PACK16 B5G5R5A1_{}_PACK16 A1R5G5B5_{}_PACK16", "UNORM"),
    (9, "R8_{} R8G8_{} R8G8B8_{} B8G8R8_{} R8G8B8A8_{} B8G8R8A8_{} A8B8G8R8_{}_PACK32", f"{_ALL} SRGB"),
    (58, "A2R10G10B10_{}_PACK32 A2B10G10R10_{}_PACK32", _ALL),
    (70, "R16_{} R16G16_{} R16G16B16_{} R16G16B16A16_{}", f"{_ALL} SFLOAT"),
    (98, "R32_{} R32G32_{} R32G32B32_{} R32G32B32A32_{}", "UINT SINT SFLOAT"),
    (110, "R64_{} R64G64_{} R64G64B64_{} R64G64B64A64_{}", "UINT SINT SFLOAT"),
    (122, "B10G11R11_{}_PACK32 E5B9G9R9_{}_PACK32", "UFLOAT"),
)
VK_FORMATS = {
    name: number
    for first, layouts, kinds in _RUNS
    for number, name in enumerate((each.format(kind) for each in layouts.split() for kind in kinds.split()), first)
}
D32_SFLOAT = 126
DEPTH_FORMATS = {"D16_UNORM": 124, "D32_SFLOAT": D32_SFLOAT, "S8_UINT": 127}


def format_size(name: str) -> int:
    """In bytes."""
    return sum(map(int, re.findall(r"\d+", name.partition("_")[0]))) // 8


def numeric_type(name: str) -> str:
    """What a shader sees: SFLOAT, UINT or SINT."""
    kind = name.split("_")[1]
    return kind if kind in ("UINT", "SINT") else "SFLOAT"


def plain_format(kind: str, bits: int, components: int) -> str:
    return "".join(f"{channel}{bits}" for channel in "RGBA"[:components]) + f"_{kind}"
