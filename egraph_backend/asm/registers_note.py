"""The comments that say which registers the code reads on entry, unless an ABI file does, and where its value is."""

from ..machine.locations import File, Reg
from ..machine.machine import Machine
from ..nir.expression import result_size, variable_sizes
from ..nir.shader import Shader
from .operands import register_text


def registers_note(shader: Shader, result: Reg | None, machine: Machine) -> str:
    lines = _of_expression(shader, result, machine) if result else _assumed(shader, machine)
    return "".join(f"; {line}\n" for line in lines)


def _assumed(shader: Shader, machine: Machine) -> list[str]:
    abi = shader.abi
    if not abi.is_assumed:
        return []
    lines = [f"There is no ABI file. This assumes wave{abi.wave_size}, float mode {abi.float_mode}, and on entry:"]
    for each in abi.arguments:
        register = Reg(File(each.file), 4 * each.register, 4 * each.size)
        lines.append(f"{each.name}: {_described(register, machine)}")
    return lines


def _of_expression(shader: Shader, result: Reg, machine: Machine) -> list[str]:
    sizes, lines = variable_sizes(shader), []
    for each in shader.abi.arguments:
        size = sizes[each.name]
        register = Reg(File(each.file), 4 * each.register, size // 8 or 4)
        lines.append(f"{each.name}: {_described(register, machine)}{', as 0 or 1' * (size == 1)}")
    lines.append(f"result: {_described(result, machine)}{', as a lane mask' * (result_size(shader) == 1)}")
    return lines


def _described(register: Reg, machine: Machine) -> str:
    whole = register_text(Reg(register.file, 4 * register.number, max(4, register.size)), machine)
    first = 8 * register.byte
    return whole if register.size >= 4 else f"{whole}, bits {first + 8 * register.size - 1}:{first}"
