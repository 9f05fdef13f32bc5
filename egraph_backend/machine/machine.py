"""One GPU generation, at one wave size."""

from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

from attrs import field, frozen

from .chips import Chip, RegisterFile
from .constants import encode_constant
from .instruction import Extend
from .locations import EXEC, VCC, Const, Reg, sgpr
from .opcodes import Row
from .specs import SourceSlot, Spec

_LDS_SIZE = 0x10000  # of one CU
_MOST_WORKGROUPS = 16  # on one CU, if each has several waves
_VCC_SGPRS = _XNACK_SGPRS = 2


class RegisterCounts(NamedTuple):
    vgprs: int  # without the shared ones
    sgprs: int  # without VCC and FLAT_SCRATCH

    def at_most(self, vgprs: int | None, sgprs: int | None) -> "RegisterCounts":
        return RegisterCounts(min(self.vgprs, vgprs or self.vgprs), min(self.sgprs, sgprs or self.sgprs))


@frozen(eq=False, slots=False)
class Machine:
    name: str  # "gfx1030"
    wave_size: int
    specs: Mapping[str, Spec] = field(repr=False)  # just the instructions that it has
    sgprs: int  # that a wave may allocate, from s0; VCC comes on top
    vgprs: int
    chip: Chip = field(repr=False)
    opcodes: Mapping[str, Row] = field(repr=False)

    def has(self, feature: str) -> bool:
        """By its name in target/features.toml."""
        return self.chip.features[feature]

    @property
    def has_dual_issue(self) -> bool:
        return self.has("vopd") and self.wave_size == 32

    @cached_property
    def issue_cycles(self) -> int:
        """For which a plain vector instruction occupies its SIMD."""
        return self.wave_size // 32 if self.has("simd32") else 4

    @cached_property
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
        return encode_constant(constant, Extend.ANY, False, slot, self.chip.has("inverse_two_pi")) is not None

    @property
    def most_waves(self) -> int:
        return self.chip.most_waves

    @cached_property
    def vgpr_file(self) -> RegisterFile:
        size, granule = self.chip.vgpr_file
        return RegisterFile(size * 64 // self.wave_size, granule * 64 // self.wave_size)

    def waves(
        self,
        vgprs: int,
        sgprs: int = 0,
        lds_size: int = 0,
        workgroup_size: int = 64,
        *,
        shared_vgprs: int = 0,
        scratch: bool = False,
    ) -> int:
        """How many run on one SIMD, in whole workgroups: 0 if none fits. As ACO's max_suitable_waves."""
        chip, vgpr_file = self.chip, self.vgpr_file
        waves = min(chip.most_waves, vgpr_file.waves(vgpr_file.allocated(vgprs) + shared_vgprs // 2))
        if chip.sgpr_file:
            waves = min(waves, chip.sgpr_file.waves(sgprs + self.extra_sgprs(scratch)))
        simds, in_workgroup = self._cus * chip.simds, -(-workgroup_size // self.wave_size)
        workgroups = waves * simds // in_workgroup
        if lds_size:
            workgroups = min(workgroups, RegisterFile(self._cus * _LDS_SIZE, chip.lds_granule).waves(lds_size))
        if workgroup_size > 64:
            workgroups = min(workgroups, self._cus * _MOST_WORKGROUPS)
        return -(-workgroups * in_workgroup // simds)

    def register_limits(self, workgroup_size: int, shared_vgprs: int = 0) -> RegisterCounts:
        """The most with which a workgroup can start, as all its waves must be resident at once."""
        waves = -(-workgroup_size // (self.wave_size * self._cus * self.chip.simds))
        return RegisterCounts(self.vgpr_budget(waves, shared_vgprs), self.sgpr_budget(waves, scratch=True))

    def vgpr_budget(self, waves: int, shared_vgprs: int = 0) -> int:
        """The most that a wave can use if this many are to fit. A shared VGPR has half the lanes."""
        file = self.vgpr_file
        taken = file.allocated(shared_vgprs // 2) if shared_vgprs else 0
        return min(self.vgprs - shared_vgprs, file.share(waves) - taken)

    def sgpr_budget(self, waves: int, *, scratch: bool = False) -> int:
        file = self.chip.sgpr_file
        return min(self.sgprs, file.share(waves) - self.extra_sgprs(scratch)) if file else self.sgprs

    def extra_sgprs(self, scratch: bool) -> int:
        """Before GFX10, the special registers are the last of those that a wave is given."""
        xnack_mask = _XNACK_SGPRS if "xnack_replay" in self.chip.hazards else 0
        return _VCC_SGPRS + max(xnack_mask, self.chip.flat_scratch_sgprs * scratch)

    @cached_property
    def _cus(self) -> int:
        return 2 if self.chip.has("wgp_mode") else 1
