"""Loads, stores and atomics."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from attrs import evolve

from ..lang.lane_integers import Lanes
from ..lang.meanings import Settings
from ..launch.errors import Fault
from ..launch.memory import Indices, Origin, in_lane_order
from ..machine.images import DATA
from ..machine.instruction import Instruction
from ..machine.locations import File, Reg
from .addressing import ADDRESSING, Addresses, scalar_access
from .lane_sets import lane_set, pack
from .meanings import plain_shape, vector_meaning
from .operands import register
from .vgprs import GARBAGE, Bits, sign_extended
from .wave import Executor, Wave

_ADDRESS_OPERANDS = {"buffer": 3, "tbuffer": 3, "flat": 2, "global": 2, "scratch": 2, "ds": 1}


def scalar_load_executor(instruction: Instruction) -> Executor:
    target, traits = register(instruction.results[0].target), instruction.spec.traits
    size = narrow_size(instruction) or 4

    def execute(wave: Wave) -> None:
        address, count = scalar_access(instruction, target.size // 4, wave, size)
        value = poison = 0
        if count:
            words = wave.context.memory.load(np.array([address], np.uint64), size, count)
            if "sign_extends" in traits:
                words = sign_extended(words[0], size), sign_extended(words[1], size)
            value, poison = (int.from_bytes(each.astype("<u4").tobytes(), "little") for each in words)
        wave.write_scalar(target, value, poison)

    return execute


def vector_memory_executor(instruction: Instruction, site: int, settings: Settings) -> Executor:
    traits = instruction.spec.traits
    if "load" in traits:
        execute = sparing_helpers(instruction, _load(instruction))
    else:
        execute = _store(instruction, site) if "store" in traits else atomic_executor(instruction, site, settings)
    return lambda wave: execute(wave) if wave.active.mask else None


def sparing_helpers(load: Instruction, execute: Executor) -> Executor:
    """A helper lane gets no result from an atomic, and may still load from there: what it loads is undefined too."""
    sources = (each.source for each in load.operands)
    addresses = [each for each in sources if isinstance(each, Reg) and each.file is File.VGPR]
    undefined = np.array([GARBAGE], np.uint64), np.array([0xFFFFFFFF], np.uint64)

    def spare(wave: Wave) -> None:
        active, size, spared = wave.active, wave.machine.wave_size, 0
        for address in addresses if (helpers := active.mask & wave.uncovered) else ():
            if (poison := wave.vgprs.read(address, active)[1]) is not None:
                spared |= pack(poison) & helpers
        if not spared:
            execute(wave)
            return
        wave.active = lane_set(active.mask & ~spared, size)
        if wave.active.mask:
            execute(wave)
        wave.active = active
        for word in words_of(register(load.results[0].target)):
            wave.vgprs.write(word, lane_set(spared, size), undefined)

    return spare


def narrow_size(load: Instruction) -> int | None:
    narrow = load.spec.traits.get("zero_extends") or load.spec.traits.get("sign_extends")
    return int(narrow[0]) // 8 if narrow else None


def _family(instruction: Instruction) -> str:
    return instruction.spec.name.partition("_")[0]


def data_registers(instruction: Instruction) -> list[Reg]:
    if "image" in instruction.spec.traits:
        return [register(instruction.operands[DATA].source)]
    return [register(each.source) for each in instruction.operands[_ADDRESS_OPERANDS[_family(instruction)] :]]


def locators_of(instruction: Instruction, length: int) -> list[Callable[[Wave], Addresses]]:
    """One, or two for the LDS instructions that take a pair of elements."""
    fields, addressing = instruction.fields, ADDRESSING[_family(instruction)]
    offsets = [fields.get("offset", 0)]
    if pair := instruction.spec.traits.get("pair"):
        offsets = [fields.get(name, 0) * length * int(pair[0]) for name in ("offset0", "offset1")]
    return [partial(addressing, instruction, length, offset) for offset in offsets]


def words_of(reg: Reg) -> list[Reg]:
    return [reg.part(start, min(reg.size, 4)) for start in range(0, reg.size, 4)]


def load_length(load: Instruction) -> int:
    """In bytes, at each of its addresses."""
    return narrow_size(load) or register(load.results[0].target).size // (2 if "pair" in load.spec.traits else 1)


def _load(instruction: Instruction) -> Executor:
    traits, result = instruction.spec.traits, instruction.results[0]
    target, length = register(result.target), load_length(instruction)
    size, count = min(length, 4), max(length // 4, 1)
    locators, words = locators_of(instruction, length), words_of(target)

    def execute(wave: Wave) -> None:
        rows = [row for locate in locators for row in _read(locate(wave), size, count)]
        for word, (values, poison) in zip(words, rows, strict=True):
            if "sign_extends" in traits:
                values, poison = sign_extended(values, size), sign_extended(poison, size)
            wave.vgprs.write(word, wave.active, _in_active_lanes(wave, values, poison), result.unused)

    return execute


def _read(access: Addresses, size: int, count: int) -> list[tuple[Lanes, Lanes]]:
    """The values and the poison of each element. What is out of bounds is zero."""
    if access.in_bounds is None and (access.stride == 4 or count == 1):
        return list(zip(*access.memory.load(access.addresses, size, count), strict=True))
    values, poison = np.zeros((2, count, len(access.addresses)), np.uint64)
    for index, (inside, addresses) in enumerate(access.elements(size, count)):
        values[index, inside], poison[index, inside] = access.memory.load(addresses, size)
    return list(zip(values, poison, strict=True))


def _in_active_lanes(wave: Wave, values: Lanes, poison: Lanes) -> Bits:
    if not wave.active.is_full:
        spread = np.zeros((2, wave.machine.wave_size), np.uint64)
        spread[:, wave.active.indices] = values, poison
        values, poison = spread
    return values, poison if np.count_nonzero(poison) else None


def _store(instruction: Instruction, site: int) -> Executor:
    data = data_registers(instruction)
    size, parts = (
        min(data[0].size, 4),
        list(zip(locators_of(instruction, data[0].size), map(words_of, data), strict=True)),
    )

    def execute(wave: Wave) -> None:
        for locate, words in parts:
            access, (values, poison) = locate(wave), of_active_lanes(wave, words)
            if access.in_bounds is None and (access.stride == 4 or len(words) == 1):
                write_memory(wave, site, access, wave.active.indices, access.addresses, size, (values, poison))
                continue
            for index, (inside, addresses) in enumerate(access.elements(size, len(words))):
                bits = values[index, inside], None if poison is None else poison[index, inside]
                write_memory(wave, site, access, wave.active.indices[inside], addresses, size, bits)

    return execute


def of_active_lanes(wave: Wave, regs: Sequence[Reg]) -> Bits:
    """With a row for each register."""
    rows, lanes = [wave.vgprs.read(reg, wave.active) for reg in regs], wave.active.indices
    values = np.array([row[lanes] for row, _ in rows])
    if all(poison is None for _, poison in rows):
        return values, None
    return values, np.array([(np.zeros_like(row) if poison is None else poison)[lanes] for row, poison in rows])


def write_memory(
    wave: Wave, site: int, access: Addresses, lanes: Indices, addresses: Lanes, size: int, bits: Bits
) -> None:
    (values, poison), context = bits, wave.context
    if access.overflow:
        raise Fault(access.overflow)
    may_be_undefined = access.is_private or (context.dispatch and context.dispatch.has_random_inputs)
    if poison is not None and poison.any() and not may_be_undefined:
        raise Fault(f"lane {lanes[np.nonzero(poison)[-1].min()]} stores undefined bits")
    access.memory.store(addresses, size, values, poison, Origin(site, context.workgroup, context.index, lanes))


def atomic_executor(
    instruction: Instruction, site: int, settings: Settings, locator: Callable[[Wave], Addresses] | None = None
) -> Executor:
    traits, operands = instruction.spec.traits, _atomic_operands(instruction)
    target = register(instruction.results[0].target) if any(each.target for each in instruction.results) else None
    size = operands[0].size if operands else 4
    if traits["atomic"][0] == "fadd":  # it rounds to nearest whatever the mode, and outside the LDS it has no denormals
        settings = evolve(settings, flush32=settings.flush32 or _family(instruction) != "ds", rtz32=False, rtz16=False)
    sizes = [8 * size] * (1 + max(len(operands), 1))
    update = vector_meaning(plain_shape(f"hw_atomic_{traits['atomic'][0]}", sizes, settings))
    locate = locator or locators_of(instruction, size)[0]

    def execute(wave: Wave) -> None:
        access, lanes = locate(wave), wave.active.indices
        inside, addresses = next(access.elements(size, 1))
        if "counts_lanes" in traits:
            data, poison, addresses = np.full((1, len(lanes)), len(lanes), np.uint64), None, addresses[:1]
        else:
            data, poison = of_active_lanes(wave, operands)
        returned = np.zeros((2, len(lanes)), np.uint64)
        for turn in in_lane_order(addresses):
            at = inside[turn]
            (old,), (old_poison,) = access.memory.load(addresses[turn], size)
            given = [(row[at], None if poison is None else poison[index, at]) for index, row in enumerate(data)]
            (new,) = update([(old, old_poison if np.count_nonzero(old_poison) else None), *given])
            write_memory(wave, site, access, lanes[at], addresses[turn], size, new)
            returned[:, slice(None) if "counts_lanes" in traits else at] = old, old_poison
        if target:
            wave.vgprs.write(target, wave.active, _in_active_lanes(wave, *returned))

    return execute


def _atomic_operands(instruction: Instruction) -> list[Reg]:
    """The data, and then what a compare-and-swap compares with."""
    assert instruction.spec.definition
    data = data_registers(instruction)
    if len(data) == 2:
        return data[::-1] if instruction.spec.definition.parameters[1].name == "compare" else data
    if str(instruction.spec.traits["atomic"][0]).endswith("cmpxchg"):
        half = data[0].size // 2
        return [data[0].part(0, half), data[0].part(half, half)]
    return data
