"""Exports: to bit fields, from them, and as text."""

from ..machine.instruction import Instruction, Operand
from ..machine.locations import Source, vgpr
from ..machine.machine import Machine
from .layouts import BitFields
from .operands import FIRST_VGPR, Undecodable, register_code, register_text

_FLAGS = ("done", "compr", "vm")
_DESTINATIONS = {
    **{index: f"mrt{index}" for index in range(8)},
    8: "mrtz",
    9: "null",
    **{12 + index: f"pos{index}" for index in range(5)},
    20: "prim",
    21: "dual_src_blend0",
    22: "dual_src_blend1",
    **{32 + index: f"param{index}" for index in range(32)},
}


def encode(instruction: Instruction, machine: Machine) -> BitFields:
    fields = {name: instruction.fields.get(name, 0) for name in ("dest", *_FLAGS)}
    if fields["compr"] and (
        not machine.has("compressed_exports") or any(each.source for each in instruction.operands[2:])
    ):
        raise ValueError(f"{machine.name} has no such compressed export")
    numbers = [register_code(each.source, machine) - FIRST_VGPR if each.source else 0 for each in instruction.operands]
    enabled = sum(1 << index for index, source in enumerate(_channels(instruction)) if source)
    return BitFields(fields | {"en": enabled, "sources": int.from_bytes(numbers, "little")})


def _channels(instruction: Instruction) -> list[Source | None]:
    """The register that each comes from."""
    return [instruction.operands[index >> instruction.fields.get("compr", 0)].source for index in range(4)]


def decode(words: BitFields, machine: Machine) -> Instruction:
    fields, spec = words.fields, machine.specs["exp"]
    if fields["dest"] not in _DESTINATIONS:
        raise Undecodable(f"{fields['dest']} is no target of an export")
    enabled = [fields["en"] >> index & 1 for index in range(4)]
    if fields.get("compr"):
        if enabled[::2] != enabled[1::2]:
            raise Undecodable("it exports half of a register")
        enabled = [*enabled[::2], 0, 0]
    numbers = fields["sources"].to_bytes(4, "little")
    operands = [Operand(vgpr(number) if is_on else None) for number, is_on in zip(numbers, enabled, strict=True)]
    immediate = {name: fields[name] for name in ("dest", *_FLAGS) if fields.get(name)}
    return Instruction(spec, [], operands, immediate, spec.forms[0])


def text(instruction: Instruction, machine: Machine) -> str:
    fields = instruction.fields
    sources = ", ".join(register_text(each, machine) if each else "off" for each in _channels(instruction))
    flags = [name for name in (_FLAGS if machine.has("compressed_exports") else ("done",)) if fields.get(name)]
    return " ".join([instruction.spec.mnemonic, _DESTINATIONS[fields.get("dest", 0)], sources, *flags])
