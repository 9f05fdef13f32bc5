"""What the static checkers report."""

from enum import Enum

from attrs import frozen


class Kind(Enum):
    # Waits.
    LOAD_IN_FLIGHT = "load in flight"
    LDS_AT_BARRIER = "LDS access in flight"
    STORE_AT_DEALLOCATION = "scratch store in flight"
    EXPORT_IN_FLIGHT = "export in flight"
    # Memory order.
    NOT_COHERENT = "a coherent access stays in a cache"
    UNFINISHED_AT_FENCE = "access in flight across a fence"
    # Hazards of GFX7 to GFX9.
    SGPR_THEN_VMEM = "VALU writes an SGPR, VMEM reads it"
    SGPR_THEN_LANE_INDEX = "VALU writes an SGPR, it selects a lane"
    EXEC_THEN_DPP = "VALU writes exec, then DPP"
    VGPR_THEN_DPP = "VALU writes a VGPR, DPP reads it"
    STORE_THEN_OVERWRITE = "a wide store's data is overwritten"
    M0_THEN_MESSAGE = "SALU writes M0, then a message"
    M0_THEN_INTERPOLATION = "SALU writes M0, then an interpolation"
    SETREG_THEN_REGISTER = "s_setreg, then a hardware register"
    STALE_VCCZ = "a scalar load leaves VCCZ stale"
    REPLAYED_LOAD = "a run of scalar loads overwrites its operands"
    # GFX10.1.
    VMEM_THEN_SCALAR_WRITE = "VMEM or LDS reads an SGPR, the scalar unit writes it"
    SMEM_THEN_VECTOR_WRITE = "SMEM reads an SGPR, VALU writes it"
    EXEC_READ_THEN_CMPX = "another unit reads exec, VALU writes it"
    LDS_BRANCH_VMEM = "LDS and VMEM on either side of a branch"
    BROKEN_INSTRUCTION = "the instruction does not work on this chip"
    WRITELANE_THEN_NSA = "v_writelane, then separate image addresses"
    # GFX10.3.
    EXEC_THEN_NSA = "SALU writes exec, then many separate image addresses"
    # From GFX10.
    BROKEN_CLAUSE = "a clause mixes kinds of instruction"
    # GFX11.
    CMPX_THEN_PERMLANE = "v_cmpx, then a permlane"
    RESULT_OVERLAPS = "a result overlaps an operand"
    TRANSCENDENTAL_USE = "a transcendental's result is read early"
    PARTIAL_FORWARDING = "operands are written on either side of an exec write"
    MASK_REWRITTEN = "a lane mask is rewritten, then read"
    WMMA_THEN_WMMA = "a matrix product is a factor of the next"
    DEALLOCATION_WITHOUT_NOP = "no s_nop before the VGPRs are released"
    VALU_THEN_PARAMETER = "VALU uses a VGPR, a parameter load writes it"
    MEMORY_THEN_PARAMETER = "VMEM or LDS uses a VGPR, a parameter load writes it"
    # GFX11.5.
    EXPORT_PRIORITY = "an export without its changes of priority"
    # GFX12.
    SGPR_REWRITTEN = "VALU has read an SGPR, it is rewritten, then read"


@frozen
class Finding:
    kind: Kind
    offset: int  # of the instruction that comes too early
    cause: str

    def __str__(self) -> str:
        return f"offset {self.offset:#x}: {self.kind.value}: {self.cause}"
