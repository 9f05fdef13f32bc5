"""A pipeline layout under which a shader can be checked, made up from how it loads and uses its descriptors.

It is not the application's, so the compiler must never see it: it would take the tables' sizes for promises.
"""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from attrs import evolve

from ...launch.images.descriptors import descriptor_size
from ...nir.abi import Binding
from ...nir.shader import Alu, Constant, Instruction, Intrinsic, Shader, Source, Texture, Value, instructions
from ...nir.tables import table_loads

_MOST_PUSH_CONSTANTS = 256
_ARRAY_LENGTH = 1024  # where nothing follows
_DYNAMIC = -1  # for the number of a set
_ORIGINS = ("iand", "ior", "read_first_invocation")  # Mesa masks some words of a descriptor


class _Use(NamedTuple):
    set: int
    offset: int
    stride: int  # 0 for one descriptor
    type: str


def with_layout(shader: Shader) -> Shader:
    abi, bindings = shader.abi, list[Binding]()
    uses = sorted(_Tracer(shader).uses(), key=lambda each: (each.set, each.offset, -each.stride, each.type))
    pushed = _MOST_PUSH_CONSTANTS
    if not abi.argument("dynamic_descriptors_ptr"):  # in Mesa 25.0 they follow the push constants
        pushed = min((each.offset for each in uses if each.set == _DYNAMIC), default=pushed)
        uses = [each._replace(offset=each.offset - pushed * (each.set == _DYNAMIC)) for each in uses]
    for number, members in groupby(uses, key=lambda each: each.set):
        in_set, end = list(members), 0
        for use in in_set:
            kind = use.type + "_dynamic" * (number == _DYNAMIC)
            if kind == "sampled_image" and use.stride > descriptor_size(abi, kind):
                kind = "combined_image_sampler"
            size = descriptor_size(abi, kind)
            if use.offset >= end:
                later = (each.offset for each in in_set if each.offset >= use.offset + size)
                room = min(later, default=use.offset + size * _ARRAY_LENGTH) - use.offset
                count = room // size if use.stride else 1
                bindings.append(Binding(max(number, 0), len(bindings), kind, count, use.offset))
                end = use.offset + size * count
    has_pushed = any(each.name.startswith("push_constant") for each in abi.arguments)
    return evolve(shader, abi=evolve(abi, bindings=tuple(bindings), push_constant_size=pushed * has_pushed))


class _Tracer:
    def __init__(self, shader: Shader) -> None:
        self._shader, self._tables = shader, table_loads(shader)
        self._makers: dict[Value, Instruction] = {
            each.result: each for each in instructions(shader.body) if each.result
        }

    def uses(self) -> set[_Use]:
        found = set()
        for each in instructions(self._shader.body):
            for handle, kind in _handles(each) if isinstance(each, Intrinsic) else ():
                last = len(handle.swizzle) - 1
                load, word = self._origin(handle.value, handle.swizzle[last])
                if isinstance(load, Intrinsic) and load in self._tables and (number := self._set_of(load)) is not None:
                    start, stride = self._offset(load.roles["offset"])
                    start += load.number("base") + 4 * (word - last) + self._offset(load.sources[0])[0]
                    found.add(_Use(number, start % 2**32, stride or self._offset(load.sources[0])[1], kind))
        return {each for each in found if each.offset < 2**24}

    def _set_of(self, load: Intrinsic) -> int | None:
        name = self._tables[load].name
        if name == "descriptor_set[]":  # its pointer is itself loaded, from a table of them
            pointer, word = self._origin(load.sources[0].value, 0)
            if not isinstance(pointer, Intrinsic) or pointer not in self._tables:
                return None
            return (self._offset(pointer.sources[1])[0] + pointer.number("base")) // 4 + word
        if name.startswith("descriptor_set["):
            return int(name.removeprefix("descriptor_set[").removesuffix("]"))
        return _DYNAMIC if name in ("push_constants_ptr", "dynamic_descriptors_ptr") else None

    def _origin(self, value: Value, word: int) -> tuple[Instruction | None, int]:
        while isinstance(maker := self._makers.get(value), Alu | Intrinsic):
            name = maker.opcode if isinstance(maker, Alu) else maker.name
            if name.startswith("vec"):
                source, word = maker.sources[word], 0
            elif name in ("mov", "pack_64_2x32_split", *_ORIGINS):
                source = next((each for each in maker.sources if self._constant(each) is None), maker.sources[0])
            else:
                break
            value, word = source.value, source.swizzle[word]
        return maker, word

    def _constant(self, source: Source) -> int | None:
        maker = self._makers.get(source.value)
        return maker.values[source.swizzle[0]] if isinstance(maker, Constant) else None

    def _offset(self, source: Source, depth: int = 0) -> tuple[int, int]:
        """Its constant part, and the step of the rest."""
        if (constant := self._constant(source)) is not None:
            return constant, 0
        maker, _ = self._origin(source.value, source.swizzle[0])
        if not isinstance(maker, Alu):
            return 0, 0
        if maker.opcode == "iadd" and depth < 8:
            starts, strides = zip(*(self._offset(each, depth + 1) for each in maker.sources), strict=True)
            return sum(starts), max(strides)
        factor = next((number for each in maker.sources[::-1] if (number := self._constant(each)) is not None), 0)
        return 0, 1 << factor % 32 if maker.opcode == "ishl" else factor if "mul" in maker.opcode else 1


def _handles(intrinsic: Intrinsic) -> Iterator[tuple[Source, str]]:
    """The descriptors that it takes, each with a type that fits."""
    roles, is_sampled = intrinsic.roles, isinstance(intrinsic, Texture)
    if descriptor := roles.get("descriptor"):
        yield descriptor, "storage_texel_buffer" if "uses-format-amd" in intrinsic.flags("access") else "storage_buffer"
    if sampler := roles.get("sampler_handle"):
        yield sampler, "sampler"
    if (image := roles.get("texture_handle")) and "mask" not in intrinsic.name:  # FMASK lies behind its image
        is_buffer = len(image.swizzle) == 4
        yield image, "storage_texel_buffer" if is_buffer else "sampled_image" if is_sampled else "storage_image"
