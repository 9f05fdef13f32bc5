"""Image instructions: to bit fields, from them, and as text."""

from ..machine.images import DATA, DESCRIPTOR, FIRST_ADDRESS, SAMPLER, Dim, address_words, data_size, image_spec
from ..machine.instruction import Instruction, Operand, Result
from ..machine.locations import Reg, vgpr
from ..machine.machine import Machine
from ..machine.specs import Form, Spec
from .layouts import BitFields, layouts
from .memory_encoding import cache_fields, cache_options, loaded, read_cache_fields
from .operands import FIRST_VGPR, Undecodable, read_register, register_code, register_text

_FIELDS = ("dmask", "dim", "unorm", "a16", "tfe", "da", "d16")
_DIMS = ("1D", "2D", "3D", "CUBE", "1D_ARRAY", "2D_ARRAY", "2D_MSAA", "2D_MSAA_ARRAY")


def encode(instruction: Instruction, form: Form, machine: Machine) -> BitFields:
    given, layout = instruction.fields, layouts(machine.chip.gfx)[form.encoding]
    _check_shape(instruction, form, machine)
    fields = {name: given.get(name, 0) for name in _FIELDS}
    fields["da"] |= Dim(fields["dim"]).has_layers
    fields = {name: value for name, value in fields.items() if name in layout.pieces} | cache_fields(instruction)
    fields["data"] = _data(instruction).number
    for name, index in (("descriptor", DESCRIPTOR), ("sampler", SAMPLER)):
        if source := instruction.operands[index].source:
            fields[name] = register_code(source, machine) >> 2
    numbers, room = bytes(each.number for each in _named(instruction, form, machine)), layout.width("vaddr") // 8
    nsa = numbers[room:] + bytes(-len(numbers[room:]) % 4)
    return BitFields(fields | {"vaddr": int.from_bytes(numbers[:room], "little"), "nsa": len(nsa) // 4}, nsa=nsa)


def _check_shape(instruction: Instruction, form: Form, machine: Machine) -> None:
    """The hardware goes by the fields, and would touch registers that no other stage knows about."""
    spec, fields = instruction.spec, instruction.fields
    data = form.sources[DATA]
    if data_size(spec, fields) > (data if data.vgpr else form.results[0]).size or (fields.get("tfe") and not data.vgpr):
        raise ValueError(f"the data of {spec.name} does not fit {fields}")
    words = sum(slot.size for slot in form.sources[FIRST_ADDRESS:]) // 4
    if "dim" in fields and words != address_words(spec, fields["dim"], bool(fields.get("a16")), machine):
        raise ValueError(f"the addresses of {spec.name} do not fit {fields}")
    if any(fields.get(name) and name not in layouts(machine.chip.gfx)[form.encoding].pieces for name in ("a16", "d16")):
        raise ValueError(f"{machine.name} has no 16-bit image instructions")


def _data(instruction: Instruction) -> Reg:
    data = instruction.operands[DATA].source or instruction.results[0].target
    assert isinstance(data, Reg)
    return data


def _named(instruction: Instruction, form: Form, machine: Machine) -> list[Reg]:
    """The addresses as the encoding names them."""
    numbers: list[int] = []
    for operand, slot in zip(instruction.operands[FIRST_ADDRESS:], form.sources[FIRST_ADDRESS:], strict=True):
        assert isinstance(operand.source, Reg)
        numbers += range(operand.source.number, operand.source.number + slot.size // 4)
    is_range = form.encoding == "mimg" and len(form.sources) == FIRST_ADDRESS + 1
    return _ranges(numbers, len(numbers), 1 if is_range else machine.chip.separate_addresses[form.encoding])


def _ranges(numbers: list[int], words: int, most: int) -> list[Reg]:
    """The last has all the words that are left."""
    last = min(words, most) - 1
    return [*map(vgpr, numbers[:last]), vgpr(numbers[last], words - last)]


def decode(spec: Spec, words: BitFields, machine: Machine) -> Instruction:
    """Before GFX10, the descriptor says how many addresses are read. This gives the fewest that it could."""
    fields, format = words.fields, spec.forms[0].encoding
    numbers = [*fields["vaddr"].to_bytes(layouts(machine.chip.gfx)[format].width("vaddr") // 8, "little"), *words.nsa]
    dim = fields.get("dim", Dim.D1_ARRAY if fields.get("da") else Dim.D1)
    count = address_words(spec, dim, bool(fields.get("a16")), machine)
    if len(numbers) > machine.chip.separate_addresses[format] or (words.nsa and count <= len(numbers) - 4):
        raise Undecodable("it names too many addresses")
    if words.nsa and count > len(numbers) and not machine.has("partial_nsa"):
        raise Undecodable("it names too few addresses")
    if fields["tfe"] and "load" not in spec.traits:
        raise Undecodable("only a load can tell whether a texel is resident")
    addresses = [
        read_register(FIRST_VGPR + each.number, each.size, machine) for each in _ranges(numbers, count, len(numbers))
    ]
    sizes = tuple(each.size for each in addresses)
    spec = image_spec(machine, spec.name, data_size(spec, fields), sizes, bool(fields["tfe"]))
    (form,) = spec.forms
    codes = fields["descriptor"] << 2, fields.get("sampler", 0) << 2, FIRST_VGPR + fields["data"]
    sources = [
        None if slot.optional else read_register(code, slot.size, machine)
        for code, slot in zip(codes, form.sources, strict=False)
    ]
    cache, returns = read_cache_fields(spec, fields)
    results = [loaded(codes[DATA], slot, machine) if returns else Result(None) for slot in form.results]
    immediate = {
        name: value for name, value in (cache | {name: fields.get(name, 0) for name in _FIELDS}).items() if value
    }
    return Instruction(spec, results, [*map(Operand, (*sources, *addresses))], immediate, form)


def text(instruction: Instruction, form: Form, words: BitFields, machine: Machine) -> str:
    spec, fields = instruction.spec, words.fields
    addresses = [register_text(each, machine) for each in _named(instruction, form, machine)]
    parts = [
        register_text(_data(instruction).part(0, data_size(spec, fields)), machine),
        f"[{', '.join(addresses)}]" if len(addresses) > 1 else addresses[0],
        *(register_text(each.source, machine) for each in instruction.operands[:DATA] if each.source),
    ]
    options = [f"dmask:{fields['dmask']:#x}", *([f"dim:SQ_RSRC_IMG_{_DIMS[fields['dim']]}"] if "dim" in fields else [])]
    options += ["unorm"] if fields.get("unorm") else []
    options += cache_options(spec, fields, machine)
    options += [name for name in ("a16", "tfe", "da", "d16") if fields.get(name)]
    return " ".join([spec.mnemonic, ", ".join(parts), *options])
