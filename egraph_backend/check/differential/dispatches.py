"""The dispatch of one run, and its twin for the emulator."""

from collections.abc import Collection, Iterator

from attrs import define, evolve, field

from ...launch.dispatch import SCRATCH, Dispatch, Workgroup

_STEP_RATIO = 20  # the code may take this many steps for each of the interpreter's, and for each of its own words


@define(eq=False)
class PartialDispatch(Dispatch):
    """The waves of a workgroup mostly do the same, so most runs leave out all but one.

    It then finds made-up values where the others would have stored to the LDS. If memory is frozen, stores are only
    logged, and all loads find made-up values: nothing can race. Spills are exempt, of which ACO has some in the LDS.
    """

    only_waves: Collection[int] | None = field(default=None, kw_only=True)
    is_frozen: bool = field(default=False, kw_only=True)

    def workgroups(self) -> Iterator[Workgroup]:
        for group in super().workgroups():
            if self.is_frozen:
                self.memory.writable, group.shared.writable = SCRATCH, range(self.shader.shared_size, 1 << 32)
            waves = tuple(each for each in group.waves if self.only_waves is None or each.index in self.only_waves)
            yield evolve(group, waves=waves or group.waves[:1])  # a workgroup that is cut short has fewer


def emulator_steps(reference: Dispatch, code: bytes) -> int:
    return 10_000 + _STEP_RATIO * (reference.steps + len(code) // 4)
