"""The checkers that read machine code without running it."""

from ...machine.loading import load_machine
from ...nir.shader import Shader
from .findings import Finding, Kind
from .hazards import check_hazards
from .memory_order.check import check_memory_order
from .memory_order.fences import barriers_order_lds
from .waits import check_waits


def static_findings(shader: Shader, code: bytes) -> list[Finding]:
    machine = load_machine(shader.abi.target, shader.abi.wave_size)
    waits = check_waits(code, machine)
    # Where not all barriers order LDS, it takes the NIR to tell which s_barrier needs the wait.
    if shader.abi.cu_mode or not barriers_order_lds(shader):
        waits = [each for each in waits if each.kind is not Kind.LDS_AT_BARRIER]
    return [*waits, *check_hazards(code, machine), *check_memory_order(shader, code)]
