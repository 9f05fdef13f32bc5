"""Machine instructions for tests: written out by hand, or drawn at random for a given form."""

import re

from attrs import evolve

from egraph_backend.machine.images import FIRST_ADDRESS, data_size, image_spec
from egraph_backend.machine.instruction import Extend, Instruction, Operand, Result
from egraph_backend.machine.legality import encoded_size
from egraph_backend.machine.locations import EXEC, M0, NULL, SCC, VCC, Const, File, Reg, sgpr, vgpr
from egraph_backend.machine.specs import DstUnused

_PARTS = {"": None, "l": (0, 2), "h": (2, 2), "b0": (0, 1), "b1": (1, 1), "b2": (2, 1), "b3": (3, 1)}
_NAMED = {"scc": SCC, "vcc": sgpr(VCC, 2), "vcc_lo": sgpr(VCC), "exec": sgpr(EXEC, 2), "m0": sgpr(M0), "off": None}


def source(text):
    """v1, v1.h, v1.b2, s[2:3], vcc, scc, off, 0x12 or 0x12@16."""
    if text in _NAMED:
        return _NAMED[text]
    if found := re.fullmatch(r"([vs])\[?(\d+)(?::(\d+)\])?\.?(\w*)", text):
        file, first, last, part = found.groups()
        register = (vgpr if file == "v" else sgpr)(int(first), int(last or first) - int(first) + 1)
        return register.part(*_PARTS[part]) if part else register
    value, _, bits = text.partition("@")
    return Const(int(value, 0) % (1 << int(bits or 32)), int(bits or 32) // 8)


def instruction(text, machine):
    """`v0.h/keep = v_add_f16 v1.l/neg s2.h clamp=1`: results, name, operands, fields."""
    targets, _, rest = text.rpartition(" = ")
    name, *words = rest.split()
    results = [
        Result(source(target), *map(DstUnused, marks)) for target, *marks in (w.split("/") for w in targets.split())
    ]
    operands = []
    for first, *marks in (word.split("/") for word in words if "=" not in word):
        flags = {mark: True for mark in marks if mark in Operand._fields}
        operands.append(Operand(source(first), *(Extend(mark) for mark in marks if mark not in flags), **flags))
    fields = {key: int(value, 0) for key, value in (word.split("=") for word in words if "=" in word)}
    spec = machine.specs[name]
    if "image" in spec.traits:
        sizes = tuple(each.source.size for each in operands[FIRST_ADDRESS:])
        spec = image_spec(machine, name, data_size(spec, fields), sizes)
    return Instruction(spec, results, operands, fields)


def plainest(spec, form):
    """On registers where the slots allow them."""
    operands = []
    for index, slot in enumerate(form.sources):
        if slot.kind == "scc":
            chosen = SCC
        elif slot.vgpr or slot.sgpr:
            number = slot.fixed or 16 * index + 16
            chosen = Reg(File.VGPR if slot.vgpr else File.SGPR, 4 * number + slot.offset, slot.size)
            if form.bus == 1 and index == 1 and not slot.vgpr and not form.sources[0].vgpr:
                chosen = Const(1, slot.size)
        else:
            chosen = None if slot.optional else Const(0x1234, slot.size)
        operands.append(Operand(chosen))
    results = []
    for index, slot in enumerate(form.results):
        start = 4 * (slot.fixed or 80 + 2 * index) + slot.offset
        start = start if slot.tied is None else operands[slot.tied].source.start
        results.append(Result(SCC if slot.file is File.SCC else Reg(slot.file, start, slot.size)))
    fields = {"dpp": {"dpp_ctrl": 0xE4, "row_mask": 15, "bank_mask": 15}, "dpp8": {"dpp8": 0xFAC688}}
    addressing = {name: 1 for name, _ in form.preset if name in ("addr64", "idxen")}
    if "image" in spec.traits:
        addressing = {"dmask": 3 if form.sources[2].size == 8 else 1} | ({"dim": 6} if "msaa" in spec.traits else {})
    if form.encoding == "smem" and len(form.offsets) > 1:
        addressing = {"offset": form.offsets[-1]}
    return Instruction(spec, results, operands, fields.get(form.encoding, addressing), form)


def variations(start, machine, random, tries):
    """A random walk. Its steps know little of the slots, and are kept if the form is said to take them."""
    current = start
    for _ in range(tries):
        changed = _changed(current, machine, random)
        if encoded_size(changed, changed.form, machine):
            current = changed
            yield current


_VALUES = (
    *(0, 1, 64, 65, -1, -16, -17, 0x3C00, 0x3118, 0xC400, 0x8000, 0xFFFF, 0x1234, 0x10001, 0x3C003C00, 0x3C000000),
    *(0x3F800000, 0x3E22F983, 0x80000000, 0x12345678, 0xFFFF0000, 0x3FF00000, 0x3FF0 << 48, 0x4009 << 48),
    0x3FC45F306DC9C882,
)


def _register(size, machine, random, offset=0):
    size = random.choice([size, size, 1, 2]) if size <= 4 else size
    byte = random.choice([offset, *range(0, 4, size)])
    if random.random() < 0.6:
        return Reg(File.VGPR, 4 * random.choice([0, 5, 127, 128, 255]) + byte, size)
    special = [VCC, EXEC, NULL, *([M0, VCC + 1] if size <= 4 else [])] if size <= 8 else []
    return Reg(File.SGPR, 4 * random.choice([0, 1, 2, 4, 84, *special]) + byte, size)


def _changed(old, machine, random):
    form, results, operands, fields = old.form, list(old.results), list(old.operands), dict(old.fields)
    index = random.randrange(-len(results) - 1, len(operands))
    if index >= 0:
        slot = form.sources[index]
        size = random.choice([slot.size, slot.size, 2]) if slot.size <= 4 else slot.size
        constant = Const(random.choice(_VALUES) % (1 << 8 * size), size)
        chosen = random.choice([constant, constant, *[_register(slot.size, machine, random, slot.offset)] * 4, None])
        is_narrow = chosen and chosen.size < min(slot.size, 4)
        flags = {flag: random.random() < 0.15 for flag in ("swap", "abs", "neg", "neg_hi")}
        extend = random.choice(list(Extend)) if is_narrow else Extend.ANY
        operands[index] = Operand(chosen, extend, **flags) if chosen else Operand(None)
    elif -index <= len(results):
        slot = form.results[index]
        target = None if random.random() < 0.1 else _register(slot.size, machine, random, slot.offset)
        results[index] = Result(target, random.choice(list(DstUnused)))
        if slot.tied is not None and target:
            operands[slot.tied] = Operand(target._replace(size=form.sources[slot.tied].size))
    else:
        choices = {"clamp": [1], "omod": [1, 2, 3], "offset": [form.offsets[0], form.offsets[-1], -4, 1, 4096]}
        choices = choices if len(form.offsets) < 1 << 24 else {"offset": [1024, form.offsets[-1]]}
        choices |= {name: [1, 255] if name.startswith("offset") else [1] for name in form.flags}
        choices |= {"fi": [1]} if form.encoding.startswith("dpp") else {}
        if form.encoding == "dpp":
            choices |= {"dpp_ctrl": [0x1B, 0x101, 0x11F, 0x128, 0x141], "row_mask": [5], "bound_ctrl": [1]}
        name = random.choice(list(choices))
        fields[name] = random.choice(choices[name])
    return evolve(old, results=results, operands=operands, fields=fields)
