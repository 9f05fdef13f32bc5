"""What the encodings of scalar, control and memory instructions accept."""

from collections.abc import Iterator

from attrs import evolve

from ..lang.declarations import Definition, Parameter
from .chips import Chip
from .locations import M0, VCC, File
from .opcodes import Encoding
from .slots import kind_of, size_of, tied_operand
from .specs import DstUnused, Form, ResultSlot, SourceSlot

_ABSENT = SourceSlot(optional=True)
_SHORT_SMEM_OFFSETS = range(0, 1024, 4)  # GFX7; others follow as a literal
_ATOMIC_DATA = 3


def scalar_form(definition: Definition, encoding: Encoding, wave_size: int) -> Form:
    def source(parameter: Parameter) -> SourceSlot:
        kind, size = kind_of(parameter, definition), size_of(parameter, wave_size)
        if kind == "scc" or kind.startswith("k"):
            return SourceSlot(literal=kind == "k32", kind=kind, size=size)
        if parameter.name in ("barrier", "m0"):
            return SourceSlot(sgpr=True, inline=parameter.name == "barrier", fixed=M0)
        constant = encoding.format in ("sop1", "sop2", "sopc") and parameter.name not in ("acc", "address")
        fixed = VCC if kind == "mask" else None
        return SourceSlot(sgpr=True, inline=constant, literal=constant, fixed=fixed, kind=kind, size=size)

    results = tuple(
        ResultSlot(file=File.SCC, size=1)
        if each.type == "scc"
        else ResultSlot(tied=tied_operand(definition), file=File.SGPR, size=size_of(each, wave_size))
        for each in definition.results
    )
    return Form(encoding.format, encoding.opcode, 4, tuple(map(source, definition.parameters)), results)


def memory_forms(definition: Definition, encoding: Encoding, chip: Chip) -> Iterator[Form]:
    """One for each way to make an address."""
    traits, format = definition.traits, encoding.format
    offset = 2 if "high_half" in traits else 0
    sources = tuple(_memory_source(each, offset) for each in definition.parameters)
    results = tuple(
        ResultSlot(
            unused_modes=loaded_beside(int(each.size) // 8, chip),
            tied=_ATOMIC_DATA if format == "mubuf" and "atomic" in traits else None,
            file=File.SGPR if format == "smem" else File.VGPR,
            size=int(each.size) // 8,
            offset=offset,
            optional="atomic" in traits and format != "ds",
        )
        for each in definition.results
    )
    is_long = format in ("mubuf", "flat") and chip.has("vbuffer")
    size = 4 if format == "smem" and chip.has("smrd") else 12 if is_long else 8
    form = Form(format, encoding.opcode, size, sources, results)
    if "formatted" not in traits and any(DstUnused.ANY in each.unused_modes for each in results):
        form = evolve(form, avoided=True)  # the load of a whole register is as good
    if not (sources or results) or "reads_clock" in traits:
        yield evolve(form, flags=("scope",)) if is_long else form
        return
    space = definition.name.partition("_")[0] if format == "flat" else format.replace("mtbuf", "mubuf")
    if format == "ds" and "pair" in traits:
        yield evolve(form, flags=("offset0", "offset1"))
        return
    yield from _addressed(evolve(form, offsets=chip.offsets[space], flags=cache_flags(definition, chip)), space, chip)


def cache_flags(definition: Definition, chip: Chip) -> tuple[str, ...]:
    traits = definition.traits
    if "lds" in traits or ("smem" in traits and chip.has("smrd")):
        return ()
    if chip.has("scopes"):
        return "scope", "th"
    flags = ("glc",) if "smem" in traits else ("glc", "slc")
    return (*flags, "dlc") if chip.has("dlc") and "atomic" not in traits else flags


def loaded_beside(size: int, chip: Chip) -> frozenset[DstUnused]:
    """What a load of this many bytes does to the rest of its last register."""
    return frozenset([DstUnused.ANY if chip.has("sram_ecc") else DstUnused.KEEP] if size % 4 else [])


def _memory_source(parameter: Parameter, offset: int) -> SourceSlot:
    is_vector, size = parameter.type.startswith("v"), int(parameter.size) // 8
    return SourceSlot(is_vector, not is_vector, kind=parameter.type, size=size, offset=offset if size < 4 else 0)


def _addressed(form: Form, space: str, chip: Chip) -> Iterator[Form]:
    def starting(*slots: SourceSlot) -> Form:
        return evolve(form, sources=(*slots, *form.sources[len(slots) :]))

    first, second, third = (*form.sources, _ABSENT, _ABSENT, _ABSENT)[:3]
    match space:
        case "smem" if chip.has("smem_adds_both"):
            yield starting(first, evolve(second, optional=True))
        case "smem":
            yield evolve(form, offsets=range(1))
            if chip.has("smrd"):
                yield evolve(starting(first, _ABSENT), offsets=_SHORT_SMEM_OFFSETS)
            yield evolve(starting(first, _ABSENT), size=8)
        case "mubuf":
            soffset = evolve(third, inline=not chip.has("vbuffer"), optional=True)
            yield starting(first, evolve(second, optional=True), soffset)
            for size in (4, 8):
                yield evolve(starting(first, evolve(second, size=size), soffset), preset=(("idxen", 1),))
            if chip.has("addr64"):
                yield evolve(starting(first, evolve(second, size=8), soffset), preset=(("addr64", 1),))
        case "flat":
            yield starting(first, _ABSENT)
        case "global":
            yield starting(first, _ABSENT)
            yield starting(evolve(first, size=4), second)
        case "scratch":
            for present in chip.scratch_addresses:
                yield starting(first if "vaddr" in present else _ABSENT, second if "saddr" in present else _ABSENT)
        case _:
            yield form
