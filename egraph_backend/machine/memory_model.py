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
    IMAGE = "image"  # texel buffers too. It may be the same memory as BUFFER and GLOBAL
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


def uses_sampler(spec: Spec) -> bool:
    """image_msaa_load goes that way too, although it names none."""
    return "sampler" in spec.traits or "msaa" in spec.traits


@frozen
class MemoryModel:
    """The table `memory` of a generation."""

    cache_bits: Mapping[str, Sequence[str]]  # each a bit's name, or "FIELD=VALUE"
    counters: Mapping[str, Sequence[str]]

    def bits(self, spec: Spec, access: Access) -> dict[str, int]:
        """Whether an atomic returns is the encoder's business."""
        if spec.unit is not Unit.VMEM:
            return {}
        kind = next(each for each in ("atomic", "load", "store") if each in spec.traits)
        bits = [*self.cache_bits.get(f"coherent_{kind}", ())] if access.scope is Scope.DEVICE else []
        if access.non_temporal:
            bits += self.cache_bits.get(f"non_temporal_{kind}", self.cache_bits["non_temporal"])
        return {name: int(value or 1) for name, _, value in (bit.partition("=") for bit in bits)}

    def counters_of(self, spec: Spec, *, returns: bool) -> Sequence[str]:
        if spec.unit is not Unit.VMEM:
            return self.counters["export" if "parameter" in spec.traits else spec.unit.value]
        if "vmem_sample" in self.counters and uses_sampler(spec):
            return self.counters["vmem_sample"]
        kind = "flat" if "flat" in spec.traits else "vmem"
        return self.counters[f"{kind}_{'load' if returns else 'store'}"]
