"""What waves are worth: they hide each other's stalls, until the vector unit is always busy."""

from typing import NamedTuple

from ...machine.machine import Machine

# The estimates know nothing of cache misses. So more waves are taken even if that seems this much slower,
_PRICE_OF_WAVES = 1.03
FEW_WAVES = 5 / 8  # and at any price below this share of the most.


class Estimate(NamedTuple):
    """Of a scheduled program. The times are for one wave, with the loops weighted."""

    pressure: int = 0  # the fewest VGPRs that will do
    waves: int = 1  # that the VGPRs allow
    cycles: int = 0  # if it has its SIMD to itself
    busy: int = 0  # those in which it occupies the vector unit
    lds_waves: int = 1  # the most that LDS and the size of a workgroup allow

    @property
    def time_per_wave(self) -> float:
        return max(self.busy, self.cycles / max(min(self.waves, self.lds_waves), 1))

    @property
    def waits_for_waves(self) -> bool:
        """More of them would have the vector unit idle less."""
        return self.waves < self.lds_waves and self.time_per_wave > self.busy

    def has_few_waves(self, machine: Machine) -> bool:
        return self.waves < FEW_WAVES * machine.most_waves

    def gains_waves_on(self, other: "Estimate", machine: Machine) -> bool:
        """And they are worth what they cost."""
        is_cheap = self.cycles < other.cycles or self.time_per_wave <= _PRICE_OF_WAVES * other.time_per_wave
        return self.waves > other.waves and (is_cheap or other.has_few_waves(machine))
