"""The checkers that read machine code without running it."""

from ..machine.loading import load_machine
from ..nir.shader import Shader
from .findings import Finding
from .hazards import check_hazards
from .waits import check_waits


def static_findings(shader: Shader, code: bytes) -> list[Finding]:
    machine = load_machine(shader.abi.target, shader.abi.wave_size)
    return [*check_waits(code, machine), *check_hazards(code, machine)]
