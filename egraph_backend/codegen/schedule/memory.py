"""Which memory accesses of a block must keep their order.

Two accesses are told apart by their offsets only if no lane can reach what another does through the other access.
Shaders do pass values between the lanes of a wave with no barrier, and that must work as it does in lockstep.
"""

from collections.abc import Callable, Hashable
from typing import NamedTuple

from attrs import define, field

from ...machine.locations import File, Part, Reg, Source
from ...machine.program import Instruction
from ...machine.specs import FENCE, Unit
from ..timing import MEMORY_UNITS

# After this many stores, the next is ordered against everything, which keeps the comparisons linear.
_MOST_LOOSE_STORES = 16


class _Access(NamedTuple):
    node: int
    base: Hashable  # equal bases are the same address, offsets apart; None is equal to nothing
    start: int
    end: int

    def may_overlap(self, other: "_Access") -> bool:
        return self.base is None or self.base != other.base or (self.start < other.end and other.start < self.end)


@define
class _Space:
    """The accesses since `anchor`, the last node that nothing in this address space may cross."""

    anchor: int | None = None
    loads: list[_Access] = field(factory=list)
    stores: list[_Access] = field(factory=list)

    def load(self, access: _Access) -> list[int]:
        self.loads.append(access)
        return self._conflicts(access, self.stores)

    def store(self, access: _Access) -> list[int]:
        if access.base is None or len(self.stores) == _MOST_LOOSE_STORES:
            return self.fence(access.node)
        earlier = self._conflicts(access, self.stores + self.loads)
        self.stores.append(access)
        return earlier

    def fence(self, node: int) -> list[int]:
        earlier = self._conflicts(_Access(node, None, 0, 0), self.stores + self.loads)
        self.anchor, self.loads, self.stores = node, [], []
        return earlier

    def _conflicts(self, access: _Access, others: list[_Access]) -> list[int]:
        nodes = [other.node for other in others if access.may_overlap(other)]
        return nodes if self.anchor is None else [self.anchor, *nodes]


# What a register or temporary holds at the moment, so that equal names are not enough.
_Version = Callable[[Source | None], Hashable]


class MemoryOrder:
    def __init__(self) -> None:
        self._lds, self._scratch, self._global = _Space(), _Space(), _Space()

    def add(self, instruction: Instruction, node: int, version: _Version) -> list[int]:
        """Records the next instruction, and gives the nodes that it must follow."""
        spec = instruction.spec
        if spec is FENCE or spec.unit is Unit.CONTROL:
            return self._fence(node)
        if spec.unit not in MEMORY_UNITS or instruction.reorderable or "cross_lane" in spec.traits:
            return []
        if not instruction.operands:  # cache control, or a counter in LDS
            return self._fence(node)
        space = self._lds if spec.unit is Unit.LDS else self._scratch if _is_scratch(instruction) else self._global
        if instruction.ordered or "atomic" in spec.traits:
            return space.fence(node)
        access = self._access(instruction, node, version)
        return space.load(access) if "load" in spec.traits else space.store(access)

    def _fence(self, node: int) -> list[int]:
        return self._lds.fence(node) + self._scratch.fence(node) + self._global.fence(node)

    def _access(self, instruction: Instruction, node: int, version: _Version) -> _Access:
        spec, fields = instruction.spec, instruction.fields
        assert spec.definition is not None
        count = 3 if spec.name.startswith("buffer") else 1 if spec.unit is Unit.LDS else 2
        sources = [operand.source for operand in instruction.operands[:count]]
        by_lane = any(isinstance(each, Part | Reg) and each.file is File.VGPR for each in sources)
        if by_lane and not _is_scratch(instruction):
            return _Access(node, None, 0, 0)
        data = (*spec.definition.results, *spec.definition.parameters[count:])
        size = max(int(each.size) for each in data) // 8
        offset = fields.get("offset", 0)
        return _Access(node, tuple(map(version, sources)), offset, offset + size)


def _is_scratch(instruction: Instruction) -> bool:
    """Before GFX9 that is a buffer access whose descriptor is yet to be filled in."""
    name = instruction.spec.name
    return name.startswith("scratch") or (name.startswith("buffer") and instruction.operands[0].source is None)
