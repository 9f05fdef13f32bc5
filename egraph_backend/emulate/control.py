"""The instructions that control a wave: branches, barriers, waits and hardware registers."""

from ..launch.dispatch import CODE_ADDRESS
from ..launch.errors import Fault
from ..machine.instruction import Instruction
from ..machine.locations import Source
from ..machine.machine import Machine
from .cfg import releases_vgprs
from .exports import exports_of
from .operands import defined_scalar, register, scalar
from .wave import Executor, State, Wave

_MODE, _FLAT_SCRATCH_LO, _FLAT_SCRATCH_HI, _SHADER_CYCLES = 1, 20, 21, 29
_DX10_CLAMP = 1 << 8  # the one bit of MODE that is set above the float mode
# They bear on timing, or on hazards, which have a checker of their own. A wait is done by `Decoded.awaits`.
_WITHOUT_EFFECT = (
    "s_nop",
    "v_nop",
    "s_sleep",
    "s_setprio",
    "s_clause",
    "s_delay_alu",
    "s_inst_prefetch",
    "s_icache_inv",
)


def control_executor(instruction: Instruction, following: int, machine: Machine) -> Executor:
    """`following` is the offset of the next instruction."""
    name, imm = instruction.spec.name, instruction.fields.get("imm", 0)
    source = instruction.operands[0].source if instruction.operands else None
    if name in _WITHOUT_EFFECT or name.startswith("s_wait") or releases_vgprs(instruction, machine):
        return lambda wave: None
    if name.startswith("s_cbranch"):
        condition = (
            machine.exec if "reads_exec" in instruction.spec.traits else machine.vcc if "_vcc" in name else source
        )
        return _conditional_branch(condition, instruction.fields["target"], if_set=name.endswith(("1", "nz")))
    match name:
        case "s_branch":
            return lambda wave: _jump(wave, instruction.fields["target"])
        case "s_setpc_b64":
            return lambda wave: _jump(wave, defined_scalar(wave, source, "the address") - CODE_ADDRESS)
        case "s_getpc_b64":
            return lambda wave: wave.write_scalar(register(instruction.results[0].target), CODE_ADDRESS + following)
        case "s_barrier":
            return lambda wave: _stop(wave, State.AT_BARRIER)
        case "s_barrier_signal":
            return lambda wave: _signal(wave, defined_scalar(wave, source, "the barrier"))
        case "s_barrier_wait":
            return lambda wave: _await_barrier(wave, imm)
        case "s_sendmsg.gs_alloc_req":
            return lambda wave: exports_of(wave).allocate(defined_scalar(wave, source, "M0"))
        case "s_endpgm":
            return lambda wave: _stop(wave, State.ENDED)
        case "s_round_mode" | "s_denorm_mode":
            return lambda wave: _set_mode(wave, imm, 0 if name == "s_round_mode" else 4, 4)
        case "s_setreg_b32" | "s_setreg_imm32_b32":
            return lambda wave: _set_register(wave, imm, defined_scalar(wave, source, "the value"))
        case "s_getreg_b32":
            return lambda wave: wave.write_scalar(register(instruction.results[0].target), _get_register(wave, imm))
        case "s_memtime" | "s_memrealtime" | "s_sendmsg_rtn_b64.realtime":
            return lambda wave: wave.write_scalar(register(instruction.results[0].target), _time(wave))
    raise Fault("it is not emulated")


def _conditional_branch(condition: Source | None, target: int, *, if_set: bool) -> Executor:
    def execute(wave: Wave) -> None:
        value, poison = scalar(wave, condition)
        if poison and not value & ~poison:
            raise Fault("the condition is undefined")
        if bool(value) == if_set:
            wave.pc = target

    return execute


def _jump(wave: Wave, target: int) -> None:
    wave.pc = target


def _stop(wave: Wave, state: State) -> None:
    wave.state = state


def _signal(wave: Wave, barrier: int) -> None:
    if barrier != 0xFFFFFFFF:
        raise Fault("only the workgroup's barrier is emulated")
    if wave.has_signalled:
        raise Fault("the wave has signalled this barrier already")
    wave.has_signalled = True


def _await_barrier(wave: Wave, barrier: int) -> None:
    """It goes on when the others have come as far, which is after their signals."""
    if barrier != 0xFFFF or not wave.has_signalled:
        raise Fault("the wave has not signalled this barrier")
    wave.has_signalled, wave.state = False, State.AT_BARRIER


def _register_field(imm: int) -> tuple[int, int, int]:
    """Which hardware register, from which bit, and how many bits."""
    return imm & 63, imm >> 6 & 31, (imm >> 11 & 31) + 1


def _set_register(wave: Wave, imm: int, value: int) -> None:
    number, first, width = _register_field(imm)
    is_flat_scratch = number in (_FLAT_SCRATCH_LO, _FLAT_SCRATCH_HI) and wave.machine.has("flat_scratch_hwreg")
    if number == _MODE:
        _set_mode(wave, value, first, width)
    elif is_flat_scratch and (first, width) == (0, 32):
        wave.write_scalar(wave.flat_scratch.part(4 * (number - _FLAT_SCRATCH_LO), 4), value)
    else:
        raise Fault(f"hardware register {number} is not emulated")


def _time(wave: Wave) -> int:
    """Every clock counts the instructions of the dispatch, a block at a time."""
    return wave.context.dispatch.steps if wave.context.dispatch else 0


def _get_register(wave: Wave, imm: int) -> int:
    number, first, width = _register_field(imm)
    bits = wave.machine.chip.shader_cycles
    if (start := 32 * (number - _SHADER_CYCLES)) in range(bits):
        return _time(wave) % (1 << bits) >> start + first & (1 << width) - 1
    if number != _MODE:
        raise Fault(f"hardware register {number} is not emulated")
    return (wave.float_mode | _upper_mode(wave)) >> first & (1 << width) - 1


def _upper_mode(wave: Wave) -> int:
    return 0 if wave.machine.has("no_mode_bits") else _DX10_CLAMP


def _set_mode(wave: Wave, value: int, first: int, width: int) -> None:
    field = (1 << width) - 1 << first
    mode = (wave.float_mode | _upper_mode(wave)) & ~field | value << first & field
    if mode & ~0xFF != _upper_mode(wave) or any(mode >> shift & 3 in (1, 2) for shift in (4, 6)):
        raise Fault(f"MODE {mode:#x} is not emulated")
    wave.float_mode = mode & 0xFF
