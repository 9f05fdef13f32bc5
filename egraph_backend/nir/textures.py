"""Texture instructions: their text, and their dimension, which Mesa prints only from 26.1 on."""

import re
from collections.abc import Callable, Mapping

from attrs import evolve

from ..machine.chips import Chip
from ..support.errors import InputError, Location, UnsupportedError
from .intrinsics import TEXTURE_OPCODES, TEXTURE_ROLES
from .opcodes import LOWERING_HINT
from .shader import Body, Intrinsic, Source, Texture, Value, blocks

# By the hardware's name, as in the ABI file: NIR's dimension, whether it has layers, and the number of coordinates.
DIMENSIONS = {
    "1d": ("1D", False, 1),
    "2d": ("2D", False, 2),
    "3d": ("3D", False, 3),
    "cube": ("Cube", False, 3),
    "1darray": ("1D", True, 2),
    "2darray": ("2D", True, 3),
    "2dmsaa": ("2D-MSAA", False, 2),
    "2darraymsaa": ("2D-MSAA", True, 3),
    "buffer": ("Buf", False, 1),
}
FMASK_LOADS = ("fragment_mask_fetch_amd", "bindless_image_fragment_mask_load_amd")
_NAMES = {(dimension, is_array): name for name, (dimension, is_array, _) in DIMENSIONS.items()}
_SUBPASSES = {"Subpass": "2darray", "Subpass-MSAA": "2darraymsaa"}
PRINTED_DIMENSIONS = (*dict.fromkeys(dimension for dimension, _ in _NAMES), *_SUBPASSES)

_SOURCE = re.compile(r"%([^%]*?)\s*\(([a-z]\w*)\)\s*(?:,\s*|$)", re.A)
_NUMBERED = re.compile(r"(\d{1,9}) \((gather_component|texture|sampler)\)", re.A)
_LOWERED_ROLES = ("projector", "plane", "texture_deref", "sampler_deref", "texture_offset", "sampler_offset")


def parse_texture(
    result: Value, dest_type: str, opcode: str, text: str, source_of: Callable[[str], Source], at: Location
) -> Texture:
    """`text` is as in `%1 (texture_handle), %2 (sampler_handle), %3 (coord), 0 (texture), 0 (sampler), 2D`."""
    if opcode not in TEXTURE_OPCODES:
        raise InputError(f"the texture operation `{opcode}`: {LOWERING_HINT}", at)
    sources: dict[str, Source] = {}
    position = 0
    while match := _SOURCE.match(text, position):
        role, position = match[2], match.end()
        if role in _LOWERED_ROLES:
            raise InputError(f"`{opcode}` with the source `{role}`: {LOWERING_HINT}", at)
        if role not in TEXTURE_ROLES:
            raise UnsupportedError(f"`{opcode}` with the source `{role[:40]}` is not supported", at)
        if role in sources:
            raise InputError(f"`{opcode}` has `{role}` twice", at)
        sources[role] = source_of(match[1])
    indices: dict[str, int | str] = {"dest_type": dest_type}
    for word in filter(None, map(str.strip, text[position:].split(","))):
        if numbered := _NUMBERED.fullmatch(word):
            if numbered[2] == "gather_component":  # the others are slots, which the handles replace
                indices["component"] = int(numbered[1])
        elif word in PRINTED_DIMENSIONS:
            indices["image_dim"] = word
        elif word == "sparse":
            indices[word] = 1
        elif word.endswith("non-uniform"):
            raise InputError(f"`{opcode}` with a descriptor that is not uniform: {LOWERING_HINT}", at)
        elif word != "skip_helpers":  # a permission, which the code is right without
            raise UnsupportedError(f"`{opcode}` with `{word[:40]}` is not supported", at)
    return Texture(result, opcode, tuple(sources.values()), indices, at.line or 0, tuple(sources))


def dimension_of(image: Intrinsic) -> str:
    """That of a texture instruction or an image intrinsic, as a key of DIMENSIONS."""
    dimension = str(image.indices["image_dim"])
    return _SUBPASSES.get(dimension) or _NAMES.get((dimension, image.indices["image_array"] == "true"), "cube")


def resolve_dimensions(body: Body, stated: Mapping[str, str], chip: Chip, file: str) -> None:
    """Gives each texture instruction `image_dim` and `image_array`. `stated` is the ABI file's `texture_dims`."""
    for block in blocks(body):
        for index, each in enumerate(block.instructions):
            if isinstance(each, Texture):
                dimension, is_array, _ = DIMENSIONS[_dimension(each, stated, chip, Location(file, each.line))]
                indices = {**each.indices, "image_dim": dimension, "image_array": str(is_array).lower()}
                block.instructions[index] = evolve(each, indices=indices)


def _dimension(texture: Texture, stated: Mapping[str, str], chip: Chip, at: Location) -> str:
    assert texture.result
    roles, value = texture.roles, f"%{texture.result.number}"
    coordinates = roles.get("coord") or roles.get("backend1")
    if not coordinates or "texture_handle" not in roles:
        raise InputError(f"`{texture.name}` needs a `coord` and a `texture_handle`", at)
    count = len(coordinates.swizzle)
    if len(roles["texture_handle"].swizzle) == 4:
        name = "buffer"
    elif printed := str(texture.indices.get("image_dim", "")):
        printed = "2D" if printed == "1D" and chip.has("no_1d_images") else printed
        fitting = (name for name, (dimension, _, n) in DIMENSIONS.items() if (dimension, n) == (printed, count))
        name = _SUBPASSES.get(printed) or next(fitting, None) or _NAMES[printed, False]
    elif value in stated:
        name = stated[value]
    else:
        cause = f"the dump does not say which dimension the texture of `{texture.name}` has"
        raise InputError(
            f"{cause}, nor does ACO's part of a log. The ABI file must, under `texture_dims`, for {value}", at
        )
    # A query of the level takes no layer.
    wanted = DIMENSIONS[name][2]
    if count != wanted and not (texture.name == "lod" and name.endswith("array") and count == wanted - 1):
        raise InputError(f"`{texture.name}` has {count} coordinates, but a {name} texture takes {wanted}", at)
    return name
