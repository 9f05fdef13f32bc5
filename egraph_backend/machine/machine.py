"""One GPU generation, at one wave size."""

from collections.abc import Mapping
from functools import cached_property

from attrs import field, frozen

from .constants import encode_constant
from .limits import Limits, RegisterFile
from .locations import EXEC, VCC, Const, Reg, sgpr
from .opcodes import Row
from .program import Extend
from .specs import SourceSlot, Spec

_LDS_SIZE = 0x10000
_VCC_SGPRS = 2


@frozen(eq=False, slots=False)
class Machine:
    name: str  # "gfx1030"
    gfx: int  # 7, 8, 9, 10 or 11
    wave_size: int
    specs: Mapping[str, Spec] = field(repr=False)  # just the instructions that it has
    sgprs: int  # that a wave may allocate, from s0; VCC comes on top
    vgprs: int
    limits: Limits = field(repr=False)
    opcodes: Mapping[str, Row] = field(repr=False)

    @property
    def mask_size(self) -> int:
        return self.wave_size // 8

    @cached_property
    def exec(self) -> Reg:
        return sgpr(EXEC, self.wave_size // 32)

    @cached_property
    def vcc(self) -> Reg:
        return sgpr(VCC, self.wave_size // 32)

    def mask_spec(self, stem: str) -> Spec:
        """The scalar instruction for lane masks: "s_and" gives s_and_b32 or s_and_b64."""
        return self.specs[f"{stem}_b{self.wave_size}"]

    def is_inline(self, constant: Const, kind: str = "") -> bool:
        """Whether it needs no literal as an operand of this type; by default, as an integer of its size."""
        size = max(constant.size, 2)
        if kind == "mix":
            kind = f"f{8 * size}"
        elif kind.startswith("k"):
            return False
        elif kind in ("", "mask"):
            kind = f"b{8 * size}"
        slot = SourceSlot(inline=True, kind=kind, size=4 if kind.startswith("pk_") else int(kind[1:]) // 8, stride=2)
        return encode_constant(constant, Extend.ANY, False, slot, self.limits.inverse_two_pi) is not None

    @property
    def most_waves(self) -> int:
        return self.limits.most_waves

    @property
    def vgpr_file(self) -> RegisterFile:
        size, granule = self.limits.vgpr_file
        return RegisterFile(size * 64 // self.wave_size, granule * 64 // self.wave_size)

    def waves(self, vgprs: int, sgprs: int = 0, lds_size: int = 0, workgroup_size: int = 64) -> int:
        """How many fit on one SIMD. `sgprs` is without VCC."""
        limits = self.limits
        waves = min(limits.most_waves, self.vgpr_file.waves(vgprs))
        if limits.sgpr_file:
            waves = min(waves, limits.sgpr_file.waves(sgprs + _VCC_SGPRS))
        if lds_size:
            workgroups = RegisterFile(_LDS_SIZE, limits.lds_granule).waves(lds_size)
            waves = min(waves, -(-workgroups * -(-workgroup_size // self.wave_size) // limits.simds))
        return waves

    def vgpr_budget(self, waves: int) -> int:
        """The most that a wave can use if this many are to fit."""
        return min(self.vgprs, self.vgpr_file.share(waves))

    def sgpr_budget(self, waves: int) -> int:
        file = self.limits.sgpr_file
        return min(self.sgprs, file.share(waves) - _VCC_SGPRS) if file else self.sgprs
