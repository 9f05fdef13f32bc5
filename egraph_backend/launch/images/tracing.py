"""Follows a descriptor back to the binding that it is loaded from."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ...nir.shader import Alu, Constant, Instruction, Intrinsic, Phi, Shader, Source, Value, phis_and_instructions
from ...nir.tables import table_loads
from .descriptors import descriptor_size
from .resources import Slot

_SET = re.compile(r"descriptor_set\[(\d*)\]")
_COPIES = ("mov", "pack_64_2x32", "pack_64_2x32_split", "u2u64")  # of a pointer, they lead to its low word


class Place(NamedTuple):
    slot: Slot
    is_indexed: bool  # something that is not constant is added to its offset


class DescriptorTracer:
    def __init__(self, shader: Shader) -> None:
        self._abi, self._tables = shader.abi, table_loads(shader)
        self._makers: dict[Value, Instruction | Phi] = {
            each.result: each for each in phis_and_instructions(shader.body) if each.result
        }

    def places_of(self, handle: Source) -> list[Place]:
        """By its last word, which Mesa never masks."""
        places, seen, waiting = list[Place](), set(), [(handle.value, handle.swizzle[-1])]
        while waiting:
            maker, component = origin = self._origin(*waiting.pop())
            if origin in seen:
                continue
            seen.add(origin)
            if isinstance(maker, Intrinsic) and maker in self._tables:
                places += self._places(maker, 4 * component)
            else:
                waiting += [(each.value, each.swizzle[component]) for each in _choices(maker)]
        return places

    def _places(self, load: Intrinsic, byte: int) -> Iterator[Place]:
        if not (table := _SET.fullmatch(self._tables[load].name)):
            return
        terms = [each for source in load.sources for each in self._terms(source.value, source.swizzle[0])]
        offset = byte + load.number("base") + sum(each for each in terms if isinstance(each, int)) & 0xFFFFFFFF
        pointer, *indices = (each for each in terms if not isinstance(each, int))
        number = int(table[1]) if table[1] else self._set_number(pointer)
        for each in self._abi.bindings:
            element = (offset - each.offset) // descriptor_size(self._abi, each.type)
            if each.set == number and not each.is_dynamic and 0 <= element < each.count:
                yield Place(Slot(each.set, each.binding, element=element), bool(indices))

    def _set_number(self, pointer: Instruction | Phi) -> int | None:
        """Of a pointer that is loaded from the table of all."""
        if not isinstance(pointer, Intrinsic) or "offset" not in pointer.roles:
            return None
        terms = self._terms(pointer.roles["offset"].value, 0)
        return (pointer.number("base") + sum(each for each in terms if isinstance(each, int))) // 4

    def _terms(self, value: Value, component: int) -> Iterator[Instruction | Phi | int]:
        """Of a sum."""
        waiting = [(value, component)]
        while waiting:
            maker, component = self._origin(*waiting.pop())
            if isinstance(maker, Alu) and maker.opcode == "iadd":
                waiting += [(each.value, each.swizzle[component]) for each in reversed(maker.sources)]
            else:
                yield maker.values[component] if isinstance(maker, Constant) else maker

    def _origin(self, value: Value, component: int) -> tuple[Instruction | Phi, int]:
        while isinstance(maker := self._makers[value], Alu):
            if maker.opcode.startswith("vec"):
                source, index = maker.sources[component], 0
            elif maker.opcode in _COPIES:
                source, index = maker.sources[0], component
            else:
                break
            value, component = source.value, source.swizzle[index]
        return maker, component


def _choices(maker: Instruction | Phi) -> list[Source]:
    if isinstance(maker, Phi):
        return list(maker.sources.values())
    if isinstance(maker, Alu) and maker.opcode == "bcsel":
        return list(maker.sources[1:])
    is_copy = isinstance(maker, Intrinsic) and maker.name in ("read_first_invocation", "as_uniform")
    return list(maker.sources) if isinstance(maker, Intrinsic) and is_copy else []
