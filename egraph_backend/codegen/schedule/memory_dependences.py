"""Which memory accesses of a block must keep their order.

Two accesses are told apart by their offsets only if no lane can reach what another does through the other access.
Shaders do pass values between the lanes of a wave with no barrier, and that must work as it does in lockstep.
"""

from collections.abc import Callable, Hashable
from typing import NamedTuple

from attrs import define, field

from ...machine.instruction import Instruction
from ...machine.locations import File, Part, Reg, Source
from ...machine.memory_model import Access, Scope, Space
from ...machine.specs import FENCE, Unit
from ..ir.timing import MEMORY_UNITS

# After this many stores, the next is ordered against everything, which keeps the comparisons linear.
_MOST_LOOSE_STORES = 16


class _Footprint(NamedTuple):
    node: int
    base: Hashable  # equal bases are the same address, offsets apart; None is equal to nothing
    start: int
    end: int

    def may_overlap(self, other: "_Footprint") -> bool:
        return self.base is None or self.base != other.base or (self.start < other.end and other.start < self.end)


@define
class _Space:
    """The accesses since `anchor`, the last node that nothing in this address space may cross."""

    anchor: int | None = None
    loads: list[_Footprint] = field(factory=list)
    stores: list[_Footprint] = field(factory=list)

    def load(self, access: _Footprint) -> list[int]:
        self.loads.append(access)
        return self._conflicts(access, self.stores)

    def store(self, access: _Footprint) -> list[int]:
        if access.base is None or len(self.stores) == _MOST_LOOSE_STORES:
            return self.fence(access.node)
        earlier = self._conflicts(access, self.stores + self.loads)
        self.stores.append(access)
        return earlier

    def fence(self, node: int) -> list[int]:
        earlier = self._conflicts(_Footprint(node, None, 0, 0), self.stores + self.loads)
        self.anchor, self.loads, self.stores = node, [], []
        return earlier

    def _conflicts(self, access: _Footprint, others: list[_Footprint]) -> list[int]:
        nodes = [other.node for other in others if access.may_overlap(other)]
        return nodes if self.anchor is None else [self.anchor, *nodes]


# What a register or temporary holds at the moment, so that equal names are not enough.
_Version = Callable[[Source | None], Hashable]


class MemoryOrder:
    def __init__(self) -> None:
        self._spaces = {space: _Space() for space in (Space.LDS, Space.SCRATCH, Space.GLOBAL)}
        self._exports = _Space()

    def add(self, instruction: Instruction, node: int, version: _Version) -> list[int]:
        """Records the next instruction, and gives the nodes that it must follow."""
        spec, access = instruction.spec, instruction.access
        if spec.unit is Unit.EXPORT:  # they keep their order, which the hardware and the flag `done` rely on
            return self._exports.fence(node)
        if access is None:  # a barrier, cache control or a counter in LDS holds back everything
            touches_memory = spec.unit in MEMORY_UNITS and not {"cross_lane", "parameter"} & spec.traits.keys()
            is_fence = spec is FENCE or spec.unit is Unit.CONTROL or touches_memory or "reads_clock" in spec.traits
            spaces = (*self._spaces.values(), self._exports) if is_fence else ()
            return [each for space in spaces for each in space.fence(node)]
        if access.reorderable:
            return []
        space = self._spaces[Space.GLOBAL if access.space in (Space.BUFFER, Space.IMAGE) else access.space]
        if access.scope > Scope.WAVE:
            return space.fence(node)
        footprint = _footprint(instruction, access, node, version)
        return space.load(footprint) if "load" in spec.traits else space.store(footprint)


def _footprint(instruction: Instruction, access: Access, node: int, version: _Version) -> _Footprint:
    definition = instruction.spec.definition
    assert definition
    data = [each for each in definition.parameters if each.name.startswith("data")]
    address = [operand.source for operand in instruction.operands[: len(definition.parameters) - len(data)]]
    by_lane = any(isinstance(each, Part | Reg) and each.file is File.VGPR for each in address)
    if access.space is Space.IMAGE or (by_lane and access.space is not Space.SCRATCH):
        return _Footprint(node, None, 0, 0)
    size = max(int(each.size) for each in (*definition.results, *data)) // 8
    offset = instruction.fields.get("offset", 0)
    return _Footprint(node, tuple(map(version, address)), offset, offset + size)
