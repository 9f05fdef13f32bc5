"""A log does not name its chip, but its disassembly shows how the chip encodes instructions."""

from ..machine.loading import load_machine
from ..machine.machine import Machine
from ..nir.shader import Shader
from ..support.errors import InputError, Location
from .decode import decode_at


def require_logged_target(shader: Shader) -> None:
    """The NIR is lowered for one generation, and would give wrong code for another."""
    if not shader.logged_instructions:
        return
    machine = load_machine(shader.abi.target, shader.abi.wave_size)
    known = {each.mnemonic for each in machine.specs.values()}
    for mnemonic, code in shader.logged_instructions.items():
        if mnemonic in known and not _may_be(mnemonic, code, machine):
            cause = f"the log is not from a {machine.name}, which encodes ACO's `{mnemonic}` otherwise"
            raise InputError(f"{cause}; give the --target that the application ran on", Location(shader.file))


def _may_be(mnemonic: str, code: bytes, machine: Machine) -> bool:
    try:
        return decode_at(code, 0, machine)[0].spec.mnemonic == mnemonic
    except InputError:  # most instructions have some field that the decoder refuses
        return not mnemonic.startswith("s_load_")
