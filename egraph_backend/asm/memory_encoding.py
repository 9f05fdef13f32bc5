"""Memory instructions: to bit fields, from them, and as text."""

from ..machine.constants import LITERAL
from ..machine.instruction import Instruction, Operand, Result
from ..machine.locations import NULL, Const, sgpr
from ..machine.machine import Machine
from ..machine.specs import DstUnused, Form, ResultSlot, SourceSlot, Spec, Unit
from .layouts import BitFields, Fields, layouts
from .operands import (
    FIRST_VGPR,
    Undecodable,
    operand_code,
    read_register,
    read_source,
    register_code,
    register_text,
    source_text,
)

_OFF = 0x7F  # as `saddr`
_CACHE_FLAGS = ("glc", "slc", "dlc")
CACHE_FIELDS = (*_CACHE_FLAGS, "scope", "th")
_RETURNS = 1  # in an atomic's `th`
_UNTYPED = 1  # as `format`
_SCOPES = ("CU", "SE", "DEV", "SYS")
_HINTS = {
    "load": ("RT", "NT", "HT", "LU", "NT_RT", "RT_NT", "NT_HT"),
    "store": ("RT", "NT", "HT", "WB", "NT_RT", "RT_NT", "NT_HT", "NT_WB"),
    "atomic": ("RT", "RETURN", "NT", "NT_RETURN", "CASCADE_RT", None, "CASCADE_NT"),
}
# The field of each operand. Those of a buffer's descriptor and a scalar base leave out the low bits of the number.
_SOURCE_FIELDS = {
    "smem": ("base", "soffset"),
    "ds": ("src0", "src1", "src2"),
    "mubuf": ("descriptor", "vaddr", "soffset", "data"),
    "flat": ("vaddr", "saddr", "data"),
}
_SHIFTS = {"base": 1, "descriptor": 2}


def encode(instruction: Instruction, form: Form, machine: Machine) -> BitFields:
    given, spec, format = instruction.fields, instruction.spec, _family(form)
    words = BitFields(cache_fields(instruction) | dict(form.preset))
    fields = words.fields
    for index, (name, operand) in enumerate(zip(_source_fields(spec, format), instruction.operands, strict=False)):
        if format == "mubuf" and name == "soffset" and operand.source is None:
            operand = Operand(sgpr(NULL) if machine.has("vbuffer") else Const(0, 4))
        if operand.source is not None:
            words.sources[index] = encoded = operand_code(operand, form.sources[index], machine)
            fields[name] = encoded.code % FIRST_VGPR >> _SHIFTS.get(name, 0)
    target = instruction.results[0].target if instruction.results else None
    if target:
        fields["data" if format == "mubuf" else "dst"] = register_code(target, machine) % FIRST_VGPR
    offset = given.get("offset", 0) or given.get("offset0", 0) | given.get("offset1", 0) << 8
    fields["offset"] = offset % (1 << layouts(machine.chip.gfx)[format].width("offset"))
    if format == "smem" and form.sources:
        _encode_scalar_offset(words, offset, form, machine)
    elif format == "mubuf":
        has_offset = form.sources[1].size == 8 if fields.get("idxen") else not fields.get("addr64")
        fields["offen"] = int("vaddr" in fields and has_offset)
        fields["format"] = given.get("format", 0) if "typed" in spec.traits else _UNTYPED
    elif format == "flat":
        is_scratch = spec.name.startswith("scratch")
        fields.setdefault("saddr", _absent_saddr(spec, machine, has_vaddr="vaddr" in fields))
        fields["has_vaddr"] = int(is_scratch and "vaddr" in fields)
    return words


def _family(form: Form) -> str:
    """A typed buffer instruction differs only in where its fields are."""
    return "mubuf" if form.encoding == "mtbuf" else form.encoding


def cache_fields(instruction: Instruction) -> Fields:
    """With the bit that makes an atomic return."""
    fields = {name: instruction.fields.get(name, 0) for name in CACHE_FIELDS}
    if "atomic" in instruction.spec.traits and instruction.spec.unit is Unit.VMEM:
        fields["glc"] = int(instruction.results[0].target is not None)
        fields["th"] = fields["th"] & ~_RETURNS | fields["glc"]
    return fields


def read_cache_fields(spec: Spec, fields: Fields) -> tuple[Fields, bool]:
    """Without the bit that makes an atomic return; and whether the instruction writes the result that it has."""
    if fields.get("th") and not _hint(spec, fields):
        raise Undecodable("its temporal hint is reserved")
    found = {name: fields.get(name, 0) for name in CACHE_FIELDS}
    if "atomic" not in spec.traits or spec.unit is not Unit.VMEM:
        return found, True
    return found | {"glc": 0, "th": found["th"] & ~_RETURNS}, bool(found["glc"] or found["th"] & _RETURNS)


def loaded(code: int, slot: ResultSlot, machine: Machine) -> Result:
    target = read_register(code, slot.size, machine).part(slot.offset, slot.size)
    return Result(target, DstUnused.KEEP if DstUnused.KEEP in slot.unused_modes else DstUnused.ANY)


def _source_fields(spec: Spec, format: str) -> tuple[str, ...]:
    return _SOURCE_FIELDS[format][1:] if "lane_address" in spec.traits else _SOURCE_FIELDS[format]


def _encode_scalar_offset(words: BitFields, offset: int, form: Form, machine: Machine) -> None:
    fields = words.fields
    if machine.has("smem_soffset_always"):
        fields.setdefault("soffset", register_code(sgpr(NULL), machine))
    elif "soffset" in fields and not offset:
        fields["offset"] = fields.pop("soffset")
    elif not machine.has("smrd"):
        fields.update(immediate=1, both=int("soffset" in fields))
    elif form.size == 4:
        fields.update(immediate=1, offset=offset // 4)
    else:
        fields["offset"], words.literal = LITERAL, offset // 4


def _absent_saddr(spec: Spec, machine: Machine, *, has_vaddr: bool) -> int:
    if not machine.has("null_register"):
        return 0 if "flat" in spec.traits else _OFF
    return register_code(sgpr(NULL), machine) if has_vaddr or machine.has("scratch_vaddr_enable") else _OFF


def has_literal(form: Form, words: BitFields) -> bool:
    is_short = form.encoding == "smem" and form.size == 4
    return is_short and words.fields["offset"] == LITERAL and not words.fields["immediate"]


def decode(spec: Spec, words: BitFields, machine: Machine) -> Instruction:
    form = spec.forms[0]  # until it is known which operands are present
    format, fields = _family(form), dict(words.fields)
    if not (form.sources or form.results):
        return Instruction(spec, [], [], {name: fields[name] for name in form.flags if fields[name]}, form)
    cache, returns = read_cache_fields(spec, fields)
    addressing = {name: 1 for name in ("addr64", "idxen") if fields.get(name)}
    offset = _take_address(spec, fields, words.literal, format, machine)
    names = _source_fields(spec, format)[: len(form.sources)]
    matching = [
        each
        for each in spec.forms
        if all(_allows(slot, name in fields) for name, slot in zip(names, each.sources, strict=True))
        and dict(each.preset) == addressing
    ]
    if not matching:
        raise Undecodable("its address is of a kind that is not supported")
    form = matching[0 if words.literal is None and not fields.get("offen") else -1]  # the last is the longest
    operands = [
        _read(fields[name] << _SHIFTS.get(name, 0), slot, machine) if name in fields else Operand(None)
        for name, slot in zip(names, form.sources, strict=True)
    ]
    results = [Result(None) for _ in form.results]
    for slot in form.results if returns else ():
        code = fields["data" if format == "mubuf" else "dst"] + (0 if format == "smem" else FIRST_VGPR)
        results = [loaded(code, slot, machine)]
    offsets = {"offset0": offset & 0xFF, "offset1": offset >> 8} if "pair" in spec.traits else {"offset": offset}
    immediate = cache | addressing | offsets | {"format": fields["format"] if "typed" in spec.traits else 0}
    return Instruction(spec, results, operands, {name: value for name, value in immediate.items() if value}, form)


def _take_address(spec: Spec, fields: Fields, literal: int | None, format: str, machine: Machine) -> int:
    """Removes the fields of the operands that are absent, and gives the offset."""
    offset, null = fields.get("offset", 0), register_code(sgpr(NULL), machine)
    sign = 1 << max(layouts(machine.chip.gfx)[format].width("offset") - 1, 0)
    if format == "mubuf" and machine.has("vbuffer"):
        if offset & sign:
            raise Undecodable("its offset is negative")
        if fields["soffset"] == null:
            del fields["soffset"]
    if format == "mubuf" and not (fields["offen"] or fields["idxen"] or fields.get("addr64")):
        del fields["vaddr"]
    elif format == "mubuf" and fields["offen"] and fields.get("addr64"):
        raise Undecodable("it has two kinds of address")
    elif format == "flat":
        is_flat, saddr = "flat" in spec.traits, fields.get("saddr")
        if is_flat or saddr == _OFF or (machine.has("null_register") and saddr == null):
            fields.pop("saddr", None)
        has_vaddr = fields.get("has_vaddr", saddr == _absent_saddr(spec, machine, has_vaddr=True))
        if spec.name.startswith("scratch") and not has_vaddr:
            del fields["vaddr"]
        return offset if is_flat and not machine.has("vbuffer") else (offset ^ sign) - sign
    elif format == "smem":
        if (fields["soffset"] == null) if machine.has("smem_soffset_always") else not fields.get("both"):
            fields.pop("soffset", None)
        if literal is None and not fields.get("immediate", 1):
            fields.setdefault("soffset", offset)
            return 0
        if machine.has("smrd"):
            return 4 * (offset if literal is None else literal)
        return (offset ^ sign) - sign if machine.has("smem_adds_both") else offset
    return offset


def _allows(slot: SourceSlot, is_present: bool) -> bool:
    return slot.vgpr or slot.sgpr if is_present else slot.optional


def _read(code: int, slot: SourceSlot, machine: Machine) -> Operand:
    if slot.vgpr:
        return Operand(read_register(FIRST_VGPR + code, slot.size, machine).part(slot.offset, slot.size))
    if slot.inline:
        return read_source(code, 0, slot, machine)
    if code >= FIRST_VGPR:
        raise Undecodable(f"operand {code} is not an SGPR")
    return Operand(read_register(code, slot.size, machine))


def text(instruction: Instruction, form: Form, words: BitFields, machine: Machine) -> str:
    spec, fields, offset = instruction.spec, instruction.fields, instruction.fields.get("offset", 0)
    if not (form.sources or form.results):
        return " ".join([spec.mnemonic, *cache_options(spec, words.fields, machine)])

    def shown(index: int) -> str:
        if index not in words.sources:
            return "off"
        source = instruction.operands[index].source or (sgpr(NULL) if machine.has("vbuffer") else Const(0, 4))
        return source_text(Operand(source), words.sources[index], form.sources[index], machine)

    sources = [shown(index) for index in range(len(form.sources))]
    targets = [register_text(each.target, machine) for each in instruction.results if each.target]
    options = [f"{name}:{fields[name]}" for name in ("offset", "offset0", "offset1") if fields.get(name)]
    if form.encoding == "smem" and sources[1:] == ["off"]:
        sources[1], options = hex(offset // 4 if machine.has("smrd") else offset), []
    elif _family(form) == "mubuf":
        sources, targets = [sources[1], sources[0], sources[2]], sources[3:] or targets
        options[:0] = [name for name in ("idxen", "offen", "addr64") if words.fields.get(name)]
        options[:0] = [f"format:{words.fields['format']}"] if "typed" in spec.traits else []
    elif form.encoding == "flat":
        sources = [sources[0], *sources[2:], *([] if "flat" in spec.traits else [sources[1]])]
    options += cache_options(spec, words.fields, machine)
    return " ".join([spec.mnemonic, ", ".join(targets + sources), *options])


def cache_options(spec: Spec, fields: Fields, machine: Machine) -> list[str]:
    if not machine.has("scopes"):
        return [name for name in _CACHE_FLAGS if fields[name]]
    hints = [f"th:{_hint(spec, fields)}"] if fields["th"] else []
    return [*hints, f"scope:SCOPE_{_SCOPES[fields['scope']]}"] if fields["scope"] else hints


def _hint(spec: Spec, fields: Fields) -> str | None:
    kind = next(each for each in _HINTS if each in spec.traits)
    bypasses = kind != "atomic" and fields["th"] == fields["scope"] == 3
    name = "BYPASS" if bypasses else dict(enumerate(_HINTS[kind])).get(fields["th"])
    return name and f"TH_{kind.upper()}_{name}"
