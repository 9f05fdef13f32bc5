"""Reading a clock, with the instructions that ACO takes for `shader_clock`."""

from ...machine.locations import SCC, Const, File
from ...support.errors import UnsupportedError
from ...translate.nodes import Clock
from ..ir.builder import Builder

_CYCLES, _CYCLES_HIGH = 29, 30  # hardware registers
_SALU_WRITES = 0xFFFE  # as s_waitcnt_depctr awaits them
_ZERO = Const(0, 4)


def lower_clock(builder: Builder, clock: Clock) -> None:
    machine, low, high = builder.machine, clock.target.part(0, 4), clock.target.part(4, 4)
    bits = machine.chip.shader_cycles
    if clock.of_device and "s_sendmsg_rtn_b64.realtime" in machine.specs:
        builder.emit("s_sendmsg_rtn_b64.realtime", [clock.target])
        # It is awaited like a scalar load, but to the hazards it is a write by the scalar unit.
        builder.emit("s_waitcnt_depctr", imm=_SALU_WRITES)
    elif clock.of_device or not bits:
        if (name := "s_memrealtime" if clock.of_device else "s_memtime") not in machine.specs:
            raise UnsupportedError(
                f"{machine.name} has no clock of {'device' if clock.of_device else 'subgroup'} scope"
            )
        builder.emit(name, [clock.target])
    elif bits <= 32:
        builder.emit("s_getreg_b32", [low], imm=bits - 1 << 11 | _CYCLES)
        builder.copy([high], [_ZERO])
    else:  # if the low word wraps in between, the moment at which it did is the answer
        before, read = builder.temp(File.SGPR), builder.temp(File.SGPR)
        for target, register in ((before, _CYCLES_HIGH), (read, _CYCLES), (high, _CYCLES_HIGH)):
            builder.emit("s_getreg_b32", [target], imm=31 << 11 | register)
        builder.emit("s_cmp_eq_u32", [SCC], [before, high])
        builder.emit("s_cselect_b32", [low], [read, _ZERO, SCC])
