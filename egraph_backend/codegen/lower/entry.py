"""The first instructions of each stage."""

from ...machine.locations import M0, TTMP, Const, File, Part, sgpr
from ...machine.specs import ENTRY
from ...nir.shader import Shader
from ...nir.stages import Stage
from ...translate.nodes import Entry
from ..ir.builder import Builder
from ..ir.program import Program
from .helper_lanes import HelperLanes

# The rule of what must stay at the very start: even a move of an argument has to come after exec is set.
ENTRY_RULE = "entry"

_NO_LDS_BOUND = Const(0xFFFFFFFF, 4)
_ROUNDING_HWREG = 3 << 11 | 1  # the lowest four bits of MODE
_VERTEX_PRIORITY = 3  # as ACO: all else waits for vertices


def all_lanes(builder: Builder) -> Const:
    return Const((1 << builder.machine.wave_size) - 1, builder.machine.mask_size)


def starts_with_all_lanes(shader: Shader) -> bool:
    if shader.stage is not Stage.COMPUTE:
        return shader.abi.is_ngg
    # RADV may dispatch its own shaders with a partly filled last workgroup (radv_shader_info.c).
    x, y, z = shader.workgroup_size
    return x * y * z % shader.abi.wave_size == 0 and not shader.internal


def lower_entry(builder: Builder, entry: Entry, shader: Shader, helpers: HelperLanes) -> None:
    machine = builder.machine
    builder.emit(ENTRY, [each.whole for each in entry.arguments])
    if shader.stage is Stage.VERTEX:
        builder.emit("s_setprio", imm=_VERTEX_PRIORITY)
    if shader.abi.is_ngg:
        builder.emit_mask("s_mov", machine.exec, all_lanes(builder))
        if machine.has("ngg_launch_barrier"):
            builder.emit("s_barrier")
    if shader.abi.entry_float_mode is not None:
        _set_rounding(builder, shader.abi.float_mode & 0xF)
    helpers.turn_on()
    for instruction in builder.block.instructions[1:]:
        instruction.rule = ENTRY_RULE
    # Nothing else that a shader with either can do writes M0.
    if entry.primitive_mask:
        builder.emit("s_mov_b32", [sgpr(M0)], [entry.primitive_mask])
    elif entry.uses_lds and machine.has("m0_bounds_lds"):
        builder.emit("s_mov_b32", [sgpr(M0)], [_NO_LDS_BOUND])


def _set_rounding(builder: Builder, rounding: int) -> None:
    if "s_round_mode" in builder.machine.specs:
        builder.emit("s_round_mode", imm=rounding)
    else:
        builder.emit("s_setreg_imm32_b32", [], [Const(rounding, 4)], imm=_ROUNDING_HWREG)


def read_trap_temporaries_in_place(program: Program) -> None:
    """Nothing can write them, so they are not the allocator's to manage."""
    entry = program.blocks[0].instructions[0]
    for result in [*entry.results]:
        assert isinstance(result.target, Part)
        temp = result.target.temp
        if temp.file is File.SGPR and temp.fixed and temp.fixed.number in TTMP:
            entry.results.remove(result)
            for instruction in program.instructions():
                for index, operand in enumerate(instruction.operands):
                    if isinstance(part := operand.source, Part) and part.temp is temp:
                        instruction.operands[index] = operand._replace(source=temp.fixed.part(part.offset, part.size))
