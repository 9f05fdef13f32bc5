"""Pairs a lane's loads and stores in the code with those in the NIR, by their addresses in the run."""

from collections.abc import Iterator
from typing import NamedTuple

from attrs import frozen

from ...emulate.addressing import scalar_access
from ...emulate.cfg import Decoded
from ...emulate.memory_instructions import data_registers, load_length, locators_of, narrow_size, words_of
from ...emulate.operands import register
from ...emulate.wave import Wave
from ...launch.memory import ADDRESS_MASK
from ...launch.tables import GROUP_COUNTS, PUSH_CONSTANTS
from ...machine.instruction import Instruction
from ...machine.locations import Reg, Source
from ...machine.specs import Unit
from ...nir.shader import Intrinsic
from ..differential.origins import Input
from ..differential.races import SHARED_START
from ..differential.symbolic import Symbolic
from .claims import Claims, Site
from .pieces import CONCRETE, Piece, assembled, pieces_of
from .reference import Reference
from .registers import ShadowRegisters

_MOST_ALIASES = 4  # accesses of the NIR to one byte, of which the code's may be any


class Place(NamedTuple):
    start: int  # the LDS lies behind global memory
    length: int  # of what is within bounds


@frozen
class Accesses:
    reference: Reference
    registers: ShadowRegisters
    claims: Claims
    wave: Wave

    def places(self, decoded: Decoded) -> list[Place]:
        """Before it runs. It also claims that they move with the inputs as the NIR's do."""
        instruction, is_store = decoded.instruction, "store" in decoded.spec.traits
        places = list(self._places(instruction))
        for place in places[:1]:
            aliases = (self.reference.accesses(place.start + at, is_store=is_store) for at in range(place.length))
            if found := next(filter(None, aliases), None):
                path = self.reference.path
                wanted = {path.address(each.event): each.event for each in found}
                size, last = max(each.size for each in wanted), max(wanted.values(), key=lambda each: each.time)
                if len(wanted) <= _MOST_ALIASES and (address := self._address(instruction, size)):
                    nodes = (path.graph.resized(each, size) for each in wanted)
                    moved = [path.graph.apply("iadd", each, address.value - each.value) for each in nodes]
                    self.claims.add(Site(decoded.offset, "address"), 0, address, moved, last)
        return places

    def load(self, instruction: Instruction, places: list[Place]) -> None:
        """After it has run. It gets the very unknowns that the NIR loads."""
        result = instruction.results[0]
        target = register(result.target)
        length = narrow_size(instruction) or target.size // len(places)
        value = sum(self.registers.concrete(word) << 32 * at for at, word in enumerate(words_of(target)))
        pieces = [
            self._loaded(place.start + at, value >> 8 * (row * length + at)) if at < place.length else CONCRETE
            for row, place in enumerate(places)
            for at in range(length)
        ]
        if "sign_extends" in instruction.spec.traits:
            pieces = self.registers.sign_extended(pieces, value, target.size)
        self.registers.write(target, pieces + [CONCRETE] * (target.size - len(pieces)), result.unused)

    def store(self, decoded: Decoded, places: list[Place]) -> None:
        graph, site = self.reference.path.graph, Site(decoded.offset, "data")
        for place, data in zip(places, data_registers(decoded.instruction), strict=True):
            for word in words_of(data)[: -(-place.length // 4)]:
                start, value = place.start + word.start - data.start, self.registers.concrete(word)
                addresses = enumerate(range(start, start + word.size))
                found = [
                    self.reference.next_access(each, value >> 8 * at & 0xFF, is_store=True) for at, each in addresses
                ]
                if len(paired := list(filter(None, found))) == word.size:
                    value = sum(each.value << 8 * at for at, each in enumerate(paired))
                    wanted = assembled(graph, [each.piece for each in paired], value)
                    last = max((each.event for each in paired), key=lambda each: each.time)
                    self.claims.add(site, word.start, self.registers.read(word), [wanted], last)

    def update(self, decoded: Decoded, place: Place) -> None:
        """An atomic's operands are those of the NIR's that have their values. A compiler may have combined others."""
        path, site = self.reference.path, Site(decoded.offset, "data")
        events = dict.fromkeys(each.event for each in self.reference.accesses(place.start, is_store=False))
        operands = [
            (event, path.operand(event, position, 0))
            for event in events
            if isinstance(event.node, Intrinsic)
            for position, role in enumerate(event.node.roles)
            if role in ("compare", "data")
        ]
        for data in (each for each in data_registers(decoded.instruction) if each.size <= 8):
            own = self.registers.read(data)
            alike = [each for each in operands if (each[1].size, each[1].value) == (own.size, own.value)]
            if 0 < len(alike) <= _MOST_ALIASES:
                self.claims.add(site, data.start, own, [each for _, each in alike], alike[-1][0])

    def _places(self, instruction: Instruction) -> Iterator[Place]:
        wave, traits = self.wave, instruction.spec.traits
        if instruction.spec.unit is Unit.SMEM:
            size = narrow_size(instruction) or 4
            start, count = scalar_access(instruction, register(instruction.results[0].target).size // 4, wave, size)
            yield Place(start & ADDRESS_MASK, count * size)
            return
        length = load_length(instruction) if "load" in traits else data_registers(instruction)[0].size
        own = (wave.active.mask & (1 << self.reference.path.lane) - 1).bit_count()
        for access in (each(wave) for each in locators_of(instruction, length)):
            start = int(access.addresses[own]) & ADDRESS_MASK | SHARED_START * (access.memory is wave.context.lds)
            yield Place(start, length if access.in_bounds is None else min(length, int(access.in_bounds[own])))

    def _address(self, instruction: Instruction, size: int) -> Symbolic | None:
        """But for a constant."""
        graph, total = self.reference.path.graph, None
        for source in _address_terms(instruction):
            term = self.registers.read(source)
            if instruction.spec.unit is Unit.SMEM:
                term = graph.apply("iand", term, -(narrow_size(instruction) or 4))
            total = graph.apply("iadd", total, graph.resized(term, size)) if total else graph.resized(term, size)
        return total

    def _loaded(self, address: int, value: int) -> Piece:
        if found := self.reference.next_access(address, value & 0xFF, is_store=False):
            return found.piece
        path, dispatch, (start, byte) = self.reference.path, self.wave.context.dispatch, divmod(address, 4)
        assert dispatch
        pushed, counts = 4 * start - (dispatch.pointer(PUSH_CONSTANTS) & ADDRESS_MASK), 4 * start - GROUP_COUNTS.start
        word = None
        if 0 <= pushed < len(words := dispatch.launch.push_constants):
            word = path.word(Input("push", pushed), int.from_bytes(words[pushed : pushed + 4], "little"))
        elif address in GROUP_COUNTS:
            word = path.group_count(counts // 4, dispatch.launch.groups[counts // 4])
        return pieces_of(word, 4)[byte] if word else CONCRETE


def _address_terms(instruction: Instruction) -> list[Source]:
    """Of a descriptor, the base."""
    operands = instruction.operands[: len(instruction.operands) - len(_data(instruction))]
    sources = (each.source for each in operands)
    return [each.part(0, 8) if isinstance(each, Reg) and each.size > 8 else each for each in sources if each]


def _data(instruction: Instruction) -> list[Reg]:
    return [] if instruction.spec.unit is Unit.SMEM else data_registers(instruction)
