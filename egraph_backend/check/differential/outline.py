"""What can be read off a shader without running it: its constants, what varies, and where it writes."""

from collections.abc import Iterable

from attrs import define, field

from ...interpret.addresses import data_sources
from ...interpret.instructions import stops_wave
from ...interpret.stages import colour_exports
from ...launch.draw.exports import PRIMITIVE
from ...machine.memory_model import Space
from ...nir.intrinsics import Effect
from ...nir.scalarize import Component, Scalar
from ...nir.shader import (
    Alu,
    Block,
    Constant,
    Instruction,
    Intrinsic,
    Shader,
    Source,
    Undefined,
    Value,
    blocks,
    intrinsics,
)

_LEAST_HIDDEN = 12  # values behind a checksum


@define(eq=False)
class Outline:
    shader: Shader
    definitions: dict[Value, Alu | Intrinsic | Constant] = field(factory=dict, init=False)
    block_of: dict[Instruction, Block] = field(factory=dict, init=False)
    varying: set[Value] = field(factory=set, init=False)  # between the lanes, or the iterations of a loop
    phi_copies: dict[str, list[tuple[Value, Source]]] = field(factory=dict, init=False)  # at the end of each block
    stores: set[int] = field(factory=set, init=False)  # the lines that write to a buffer or an image, or export
    fills: set[int] = field(factory=set, init=False)  # those of them that write constants
    exports: dict[int, list[Intrinsic]] = field(factory=dict, init=False)  # those with data to compare, by target
    discards: set[int] = field(factory=set, init=False)  # their lines
    waves_interact: bool = field(default=False, init=False)
    lanes_interact: bool = field(default=False, init=False)
    _constants: set[Value] = field(factory=set, init=False)

    def __attrs_post_init__(self) -> None:
        earlier = set[str]()
        for block in blocks(self.shader.body):
            self._add_phis(block, earlier)
            self._add_values(block)
            earlier.add(block.label)
        for each in intrinsics(self.shader.body):
            self._add_effect(each)
        self.stores |= set() if self.exports else self.discards

    def constant(self, scalar: Scalar) -> int | None:
        maker = self.definitions.get(scalar.value) if isinstance(scalar, Component) else None
        return maker.values[scalar.index] if isinstance(maker, Constant) and isinstance(scalar, Component) else None

    def is_constant(self, source: Source, position: int) -> bool:
        """Of a component. One that the source does not have counts as such."""
        maker = self.definitions.get(source.value)
        if position < len(source.swizzle) and isinstance(maker, Alu) and maker.opcode.startswith("vec"):
            return self._are_constant([maker.sources[source.swizzle[position]]])
        return position >= len(source.swizzle) or self._are_constant([source])

    def checksums(self) -> set[Alu]:
        """The tests for equality that are all that shows of a long computation. They hide it unless they hold."""
        every = list(self.definitions.values()) + list(intrinsics(self.shader.body))
        sources = {each.result: list(each.sources) for each in every if isinstance(each, Alu | Intrinsic)}
        for phi, source in (each for copies in self.phi_copies.values() for each in copies):
            sources.setdefault(phi, []).append(source)
        tests = [each for each in every if isinstance(each, Alu) and each.opcode in ("ieq", "ine")]

        def reached(roots: Iterable[Source]) -> set[Value]:
            found, work = set(), [each.value for each in roots]
            while work:
                if (value := work.pop()) not in found and value.size > 1 and value not in self._constants:
                    found.add(value)
                    work += [each.value for each in sources.get(value, ())]
            return found

        shown = reached(one for each in every if isinstance(each, Intrinsic) for one in each.sources)
        tests = [each for each in tests if not any(one.value in self._constants for one in each.sources)]
        return {each for each in tests if len(reached(each.sources) - shown) >= _LEAST_HIDDEN}

    def _are_constant(self, sources: Iterable[Source]) -> bool:
        return all(each.value in self._constants for each in sources)

    def _add_phis(self, block: Block, earlier: set[str]) -> None:
        for phi in block.phis:
            is_header = not earlier.issuperset(phi.sources)
            if is_header or any(each.value in self.varying for each in phi.sources.values()):
                self.varying.add(phi.result)
            for label, source in phi.sources.items():
                self.phi_copies.setdefault(label, []).append((phi.result, source))

    def _add_values(self, block: Block) -> None:
        self.block_of |= dict.fromkeys(block.instructions, block)
        for each in block.instructions:
            if isinstance(each, Alu | Intrinsic | Constant) and each.result:
                self.definitions[each.result] = each
            if isinstance(each, Constant | Undefined) or (isinstance(each, Alu) and self._are_constant(each.sources)):
                self._constants.add(each.result)
            elif isinstance(each, Alu | Intrinsic) and each.result:
                is_own = isinstance(each, Intrinsic) and (
                    each.name in ("load_vector_arg_amd", "mbcnt_amd") or each.info.effect is Effect.INPUT
                )
                if is_own or any(source.value in self.varying for source in each.sources):
                    self.varying.add(each.result)

    def _add_effect(self, intrinsic: Intrinsic) -> None:
        info = intrinsic.info
        self.waves_interact |= info.space is Space.LDS or stops_wave(intrinsic)
        self.lanes_interact |= info.effect in (Effect.PERMUTATION, Effect.SUBGROUP) and "ballot" not in intrinsic.name
        if info.effect is Effect.DISCARD:
            self.discards.add(intrinsic.line)
        elif info.effect in (Effect.STORE, Effect.ATOMIC) and info.space not in (Space.LDS, Space.SCRATCH):
            self._add_store(intrinsic.line, data_sources(intrinsic))
        for export in colour_exports(intrinsic) if info.effect is Effect.EXPORT else ():
            if export.number("wrmask") and export.number("base") != PRIMITIVE:
                self.exports.setdefault(export.number("base"), []).append(export)
                self._add_store(export.line, export.sources)

    def _add_store(self, line: int, data: Iterable[Source]) -> None:
        self.stores.add(line)
        if self._are_constant(data):
            self.fills.add(line)
