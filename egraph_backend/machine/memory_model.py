"""What a memory access means, and the cache bits and wait counters that this comes to on a target."""

from collections.abc import Mapping, Sequence
from enum import IntEnum
from typing import NamedTuple

from attrs import frozen

from ..support.enums import KeyEnum
from .specs import Spec, Unit


class Space(KeyEnum):
    BUFFER = "buffer"  # behind a descriptor. It may be the same memory as GLOBAL
    GLOBAL = "global"
    SCRATCH = "scratch"
    LDS = "lds"


class Scope(IntEnum):
    """The invocations that take part."""

    WAVE = 0
    WORKGROUP = 1
    DEVICE = 2


class Access(NamedTuple):
    space: Space
    scope: Scope = Scope.WAVE  # who may access the same bytes at the same time. Coherent is DEVICE
    reorderable: bool = False  # a load from memory that nothing writes
    non_temporal: bool = False


@frozen
class MemoryModel:
    """The table `memory` of a generation."""

    cache_bits: Mapping[str, Sequence[str]]
    counters: Mapping[str, Sequence[str]]

    @property
    def counter_names(self) -> list[str]:
        return sorted({name for names in self.counters.values() for name in names})

    def bits(self, spec: Spec, access: Access) -> dict[str, int]:
        """An atomic has no need of them to be coherent; whether it returns is the encoder's business."""
        if spec.unit is not Unit.VMEM:
            return {}
        meanings = ["non_temporal"] * access.non_temporal
        if access.scope is Scope.DEVICE and "atomic" not in spec.traits:
            meanings.append("coherent_load" if "load" in spec.traits else "coherent_store")
        return {bit: 1 for meaning in meanings for bit in self.cache_bits[meaning]}

    def counters_of(self, spec: Spec, *, returns: bool) -> Sequence[str]:
        if spec.unit is not Unit.VMEM:
            return self.counters[spec.unit.value]
        kind = "flat" if "flat" in spec.traits else "vmem"
        return self.counters[f"{kind}_{'load' if returns else 'store'}"]
