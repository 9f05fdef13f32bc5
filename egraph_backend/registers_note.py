"""The comments that say where an expression's variables arrive and where its value is left."""

from .asm.operands import register_text
from .machine.locations import File, Reg
from .machine.machine import Machine
from .nir.expression import result_size, variable_sizes
from .nir.shader import Shader


def registers_note(shader: Shader, result: Reg | None, machine: Machine) -> str:
    """Empty for a shader that is not an expression."""
    if not result:
        return ""
    sizes, lines = variable_sizes(shader), []
    for each in shader.abi.arguments:
        size = sizes[each.name]
        register = Reg(File(each.file), 4 * each.register, size // 8 or 4)
        lines.append(f"{each.name}: {_described(register, machine)}{', as 0 or 1' * (size == 1)}")
    lines.append(f"result: {_described(result, machine)}{', as a lane mask' * (result_size(shader) == 1)}")
    return "".join(f"; {line}\n" for line in lines)


def _described(register: Reg, machine: Machine) -> str:
    whole = register_text(Reg(register.file, 4 * register.number, max(4, register.size)), machine)
    first = 8 * register.byte
    return whole if register.size >= 4 else f"{whole}, bits {first + 8 * register.size - 1}:{first}"
