"""One GPU generation, at one wave size."""

from collections.abc import Mapping

from attrs import field, frozen

from .locations import EXEC, VCC, Reg, sgpr
from .specs import Spec


@frozen(eq=False)
class Machine:
    name: str  # "gfx1030"
    gfx: int  # 7, 8, 9, 10 or 11
    wave_size: int
    specs: Mapping[str, Spec] = field(repr=False)  # just the instructions that it has
    sgprs: int  # that a wave may allocate, from s0; VCC comes on top
    vgprs: int

    @property
    def mask_size(self) -> int:
        return self.wave_size // 8

    @property
    def exec(self) -> Reg:
        return sgpr(EXEC, self.wave_size // 32)

    @property
    def vcc(self) -> Reg:
        return sgpr(VCC, self.wave_size // 32)

    def mask_spec(self, stem: str) -> Spec:
        """The scalar instruction for lane masks: "s_and" gives s_and_b32 or s_and_b64."""
        return self.specs[f"{stem}_b{self.wave_size}"]
