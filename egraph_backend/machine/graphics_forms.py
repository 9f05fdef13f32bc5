"""What the encodings of exports and of interpolation accept."""

from ..lang.declarations import Definition, Parameter
from .chips import Chip, matches
from .locations import M0
from .opcodes import Encoding
from .slots import tied_operand
from .specs import DstUnused, Form, ResultSlot, SourceSlot


def export_form(definition: Definition, encoding: Encoding) -> Form:
    sources = tuple(SourceSlot(vgpr=True, kind=each.type, optional=True) for each in definition.parameters)
    return Form(encoding.format, encoding.opcode, 8, sources, ())


def interpolation_form(definition: Definition, encoding: Encoding, chip: Chip) -> Form:
    """lds_param_load too."""
    in_registers = encoding.format == "vinterp"

    def source(parameter: Parameter) -> SourceSlot:
        if parameter.name == "m0":
            return SourceSlot(sgpr=True, fixed=M0)
        size = int(parameter.size) // 8
        return SourceSlot(True, modifiers=in_registers, stride=size, kind=parameter.type, size=size, true16=size == 2)

    size = int(definition.results[0].size) // 8
    writes_half = size == 2 and matches(definition.name, chip.keeps_other_half)
    result = ResultSlot(
        stride=2 if writes_half and in_registers else 4,  # GFX10's VOP3 has that bit too, but LLVM cannot write it
        unused_modes=frozenset([DstUnused.KEEP] if writes_half else []),
        tied=tied_operand(definition),
        apart=(0,) if definition.name == "v_interp_p1_f32" and chip.has("lds_16_banks") else (),
        size=size,
        true16=writes_half and in_registers,
    )
    sources = tuple(map(source, definition.parameters))
    length = 4 if encoding.format in ("vintrp", "ldsdir") else 8
    return Form(encoding.format, encoding.opcode, length, sources, (result,), clamp=in_registers)
