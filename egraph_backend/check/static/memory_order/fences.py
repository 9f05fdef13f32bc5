"""Which NIR accesses must have finished before others start, by Vulkan's memory model."""

from collections.abc import Sequence
from itertools import takewhile
from math import prod

from attrs import define, field

from ....nir.cfg import falls
from ....nir.shader import Block, Body, Intrinsic, Loop, Shader, exits, intrinsics
from .accesses import BARRIERS, EXPORTS, RING, NirAccess

_DEVICE_SCOPES = ("QUEUE_FAMILY", "DEVICE")


def barriers_order_lds(shader: Shader) -> bool:
    """Whether every barrier at which the waves meet is a release of LDS too, as GLSL's `barrier()` is."""
    barriers = (each for each in intrinsics(shader.body) if each.indices.get("execution_scope") == "WORKGROUP")
    return all(
        "shared" in each.flags("mem_modes")
        and "REL" in each.flags("mem_semantics")
        and each.indices.get("memory_scope") in ("WORKGROUP", *_DEVICE_SCOPES)
        for each in barriers
    )


class Fences:
    def __init__(self, shader: Shader, accesses: Sequence[NirAccess]) -> None:
        self._body = shader.body
        self._bits = {each.intrinsic: 1 << index for index, each in enumerate(accesses)}
        self._has_other_waves = prod(shader.workgroup_size) > shader.abi.wave_size
        self._fences = [each for each in intrinsics(shader.body) if each.name == "barrier"]
        self._unfenced: dict[tuple[object, ...], dict[Intrinsic, int]] = {}
        # LDS keeps its own accesses in order. If all barriers wait for it, the wait checker sees to that.
        self._left_out = {"lds", ""} if barriers_order_lds(shader) else {"lds"}
        self.need_checking = "" not in self._left_out or any(
            each.flags("mem_modes") - {"shared"} for each in self._fences
        )

    def order(self, first: NirAccess, second: NirAccess, *, shares_cache: bool) -> bool:
        """Whether a fence orders the two on every way from one to the other.

        `shares_cache`: the first goes through a cache that keeps it in order for the whole workgroup."""
        spaces = {first.stream.space, second.stream.space}
        if not first.mode or not (second.mode or second.stream in (BARRIERS, EXPORTS)) or spaces <= self._left_out:
            return False
        if "lds" in spaces and (not self._has_other_waves or second.stream == EXPORTS):
            return False
        key = (first.mode, first.stream, second.mode, second.stream, shares_cache)
        if key not in self._unfenced:
            walk = _Walk(self._bits, {each for each in self._fences if self._orders(each, first, second, shares_cache)})
            walk.body(self._body, 0, _Jumps([]))
            self._unfenced[key] = walk.unfenced
        return not self._unfenced[key][second.intrinsic] & self._bits[first.intrinsic]

    def _orders(self, fence: Intrinsic, first: NirAccess, second: NirAccess, shares_cache: bool) -> bool:
        """A release holds back later writes, barriers and exports; an acquire waits for earlier reads.

        A store to the attribute ring signals nothing: it is read only once the position has been exported."""
        scope, semantics = fence.indices.get("memory_scope"), fence.flags("mem_semantics")
        in_workgroup = scope == "WORKGROUP" and self._has_other_waves and not shares_cache
        releases = "REL" in semantics and second.stream.kind != "load" and second.stream != RING
        acquires = "ACQ" in semantics and first.stream.kind != "store" and second.stream not in (BARRIERS, EXPORTS)
        covers = {first.mode, second.mode or first.mode} <= fence.flags("mem_modes")
        return (in_workgroup or scope in _DEVICE_SCOPES) and covers and (releases or acquires)


@define
class _Jumps:
    """The accesses that get to the end of a loop, and to its next iteration, other than by falling through."""

    loop: Body
    breaks: int = 0
    continues: int = 0


@define
class _Walk:
    """Finds the accesses that can come before each with none of `fences` between. A set of accesses is an integer.

    It follows a wave and not a lane, and takes every branch for divergent. A wave may run both sides of an if in either
    order, or neither. It goes on past a jump, or skips from there to the end of whatever the jump is in.
    """

    bits: dict[Intrinsic, int]
    fences: set[Intrinsic]
    unfenced: dict[Intrinsic, int] = field(factory=dict)
    _headers: dict[Loop, int] = field(factory=dict)

    def body(self, body: Body, reaching: int, jumps: _Jumps) -> tuple[int, int]:
        """Gives what falls out of its end, and what skips there."""
        skipping = 0
        for node in body:
            if isinstance(node, Block):
                reaching = self._block(node, reaching)
            elif isinstance(node, Loop):
                reaching = self._loop(node, reaching)
            else:
                for side, other in ((node.then, node.otherwise), (node.otherwise, node.then)):
                    self._allow(side, other if falls(side) else jumps.loop)
                for ends in [self.body(side, reaching, jumps) for side in (node.then, node.otherwise)]:
                    reaching |= ends[0] | ends[1]
            if kinds := exits([node]) - {"end"}:
                skipping |= reaching
                jumps.breaks |= reaching
                jumps.continues |= reaching if "continue" in kinds else 0
        return reaching, skipping

    def _block(self, block: Block, reaching: int) -> int:
        for each in (each for each in block.instructions if isinstance(each, Intrinsic)):
            reaching = 0 if each in self.fences else reaching
            if each in self.bits:
                self.unfenced[each] = self.unfenced.get(each, 0) | reaching
                reaching |= self.bits[each]
        return reaching

    def _loop(self, loop: Loop, reaching: int) -> int:
        if not falls(loop.body):
            self._allow(list(takewhile(lambda node: "continue" not in exits([node]), loop.body[::-1])), loop.body)
        reaching |= self._headers.get(loop, 0)
        while True:
            falling, skipping = self.body(loop.body, reaching, jumps := _Jumps(loop.body))
            again = falling | jumps.continues | (skipping if "continue" in exits(loop.body) else 0)
            if not again & ~reaching:
                self._headers[loop] = reaching
                return jumps.breaks | falling
            reaching |= again

    def _allow(self, earlier: Body, later: Body) -> None:
        """A wave may get from one to the other with lanes that were not in `earlier`."""
        accesses = sum(self.bits.get(each, 0) for each in intrinsics(earlier))
        for each in intrinsics(later) if accesses else ():
            bit = self.bits.get(each, 0)
            on_the_way = bit - 1 if bit & accesses else 0  # inside `earlier`, lanes do go forward
            self.unfenced[each] = self.unfenced.get(each, 0) | accesses & ~on_the_way
