"""The address words of an image instruction, taken in the order in which the hardware reads them."""

import numpy as np
from numpy.typing import NDArray

from ..lang.lane_integers import Lanes
from ..launch.errors import Fault
from ..launch.images.channels import Reals, reals
from ..launch.images.sampling import tolerates_undefined
from ..launch.images.texels import Texels
from ..machine.images import FIRST_ADDRESS
from ..machine.locations import vgpr
from .cfg import Decoded
from .operands import register
from .register_sets import register_set
from .vgprs import VGPR_COUNT
from .wave import Wave


class AddressWords:
    def __init__(self, decoded: Decoded, wave: Wave) -> None:
        self.wave, self._decoded = wave, decoded
        self._taken = 0
        self._undefined = np.zeros(wave.machine.wave_size, np.bool_)

    def take(self, count: int, size: int, *, in_quads: int = 0) -> Lanes:
        """A row for each of `count` values of `size` bits, from the next word on. The first `in_quads` of them are
        read in the whole quad, whatever exec says."""
        wave, rows = self.wave, []
        for index in range(count):
            word, byte = divmod(index * size // 8, 4)
            reg = vgpr(self._number(self._taken + word)).part(byte, size // 8)
            values, poison = wave.vgprs.read(reg, wave.all_lanes if index < in_quads else wave.active)
            rows.append(values)
            if poison is not None:
                self._note(reg.number, poison != 0, in_quads=index < in_quads)
        self._taken += -(-count * size // 32)
        return np.array(rows)

    def take_floats(self, count: int, size: int, *, in_quads: int = 0) -> Reals:
        return reals(self.take(count, size, in_quads=in_quads), size)

    def spoil(self, texels: Texels) -> Texels:
        """Where an address was undefined, so is the result."""
        return texels._replace(poison=texels.poison | self._undefined * np.uint64(0xFFFFFFFF))

    def _number(self, word: int) -> int:
        """Before GFX10 the instruction names only the first register, so only here is it known which ones it reads."""
        named = [register(each.source) for each in self._decoded.instruction.operands[FIRST_ADDRESS:]]
        numbers = [each.number + step for each in named for step in range(each.size // 4)]
        if word < len(numbers):
            return numbers[word]
        if (number := numbers[0] + word) >= VGPR_COUNT:
            raise Fault("its addresses run past the last VGPR")
        self.wave.loads.check(self._decoded._replace(reads=register_set([vgpr(number)])), self.wave.active.mask)
        return number

    def _note(self, number: int, is_undefined: NDArray[np.bool_], *, in_quads: bool) -> None:
        wave, dispatch = self.wave, self.wave.context.dispatch
        spoiled = (is_undefined.reshape(-1, 4).any(axis=1).repeat(4) if in_quads else is_undefined) & wave.active.flags
        if spoiled.any() and not ("load" in self._decoded.spec.traits and dispatch and tolerates_undefined(dispatch)):
            where = f"{'the quad of ' * in_quads}lane {spoiled.argmax()}"
            raise Fault(f"the address in v{number} has undefined bits in {where}")
        self._undefined |= spoiled
