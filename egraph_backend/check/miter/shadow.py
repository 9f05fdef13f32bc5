"""The code's side: follows one lane through a run of the emulator, and builds expressions of what it does."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache, partial

from ...emulate.addressing import ADDRESSING
from ...emulate.cfg import Decoded, uses_dpp
from ...emulate.cross_lane import CROSS_LANE
from ...emulate.meanings import Shape, circuit_of, plain_shape, shape_of
from ...emulate.memory_instructions import words_of
from ...emulate.operands import register
from ...emulate.run import emulate
from ...emulate.wave import Executor, Wave
from ...lang.meanings import Settings
from ...launch.dispatch import Dispatch
from ...launch.errors import Fault, OutOfSteps
from ...machine.instruction import Instruction, Result
from ...machine.locations import EXEC, File, Reg, sgpr
from ...machine.specs import Unit
from ...nir.abi import Abi
from ..differential.origins import Input
from ..differential.paths import LanePath
from ..differential.symbolic import Function, Symbolic, function_of
from .accesses import Accesses
from .claims import Claims, Site
from .pieces import CONCRETE, LOST, pieces_of
from .reference import Reference
from .registers import ShadowRegisters

_Write = Callable[[], None]  # is called once the emulator has run the instruction


def follow(paths: Sequence[LanePath], dispatch: Dispatch, code: bytes) -> list[Claims]:
    """The lanes of these paths, which are of one wave, as far as the code runs."""
    shadows: list[_Shadow] = []

    def trace(wave: Wave, decoded: Decoded, execute: Executor) -> None:
        writes = []
        if paths and wave.context.index == paths[0].wave:
            shadows.extend(_Shadow(Reference(each), wave) for each in paths[len(shadows) :])
            writes = [each for shadow in shadows for each in shadow.before(decoded)]
        execute(wave)
        for write in writes:
            write()

    with suppress(Fault, OutOfSteps):
        emulate(dispatch, code, trace)
    return [each.claims for each in shadows]


class _Shadow:
    def __init__(self, reference: Reference, wave: Wave) -> None:
        self.claims, self._reference, self._wave = Claims(), reference, wave
        self._path, self._graph = reference.path, reference.path.graph
        self._registers = ShadowRegisters(self._graph, wave, self._path.lane)
        self._accesses = Accesses(reference, self._registers, self.claims, wave)
        for reg, node in self._arguments():
            self._registers.write(reg, pieces_of(node, reg.size))

    def before(self, decoded: Decoded) -> list[_Write]:
        """Reads the operands. What it returns writes the results."""
        instruction, spec, traits = decoded.instruction, decoded.spec, decoded.spec.traits
        is_active = self._wave.active.mask >> self._path.lane & 1
        if spec.name.startswith("s_cbranch"):
            if is_active and "reads_exec" not in traits:
                source = self._wave.machine.vcc if "_vcc" in spec.name else instruction.operands[0].source
                tested = self._registers.read(source)
                self._keep(decoded, self._graph.apply("ine", self._graph.resized(tested, 64), 0))
            return []
        if "combines" in traits:
            writes = list(self._save_exec(instruction))
        elif _has_meaning(instruction):
            writes = [each for half in instruction.halves for each in self._compute(half, is_active=bool(is_active))]
        elif _is_plain_access(instruction) and (is_active or spec.unit is Unit.SMEM):
            writes = list(self._access(decoded))
        else:
            writes = list(self._unfollowed(decoded, is_active=bool(is_active)))
        return [*writes, partial(self._settle_exec, decoded)]

    def _arguments(self) -> Iterator[tuple[Reg, Symbolic | None]]:
        path, concrete = self._path, self._registers.concrete
        for argument in path.trace.roles.shader.abi.entry_registers:
            name, _, index = argument.name.rstrip("]").replace("[", ".").partition(".")
            for at, reg in enumerate(words_of(sgpr(argument.register, argument.size))):
                if name == "push_constant":
                    yield reg, path.word(Input("push", int(index) + 4 * at), concrete(reg))
                elif name == "num_workgroups":
                    yield reg, path.group_count(at, concrete(reg))
                elif name == "workgroup_id":
                    for position, axis in enumerate(index):  # y and z may share a register
                        part = reg.part(2 * position, 4 // len(index))
                        yield part, path.word(Input("group", "xyz".index(axis)), concrete(part))

    def _compute(self, instruction: Instruction, *, is_active: bool) -> Iterator[_Write]:
        spec, registers = instruction.spec, self._registers
        assert spec.definition
        by_lane = spec.unit is Unit.VALU and "pseudo_scalar" not in spec.traits
        results = [each for each in instruction.results if is_active or register(each.target).file is not File.VGPR]
        if (by_lane and not is_active) or all(registers.is_concrete(each.source) for each in instruction.operands):
            yield from (partial(self._write_concrete, each) for each in results)
            return
        pairs = zip(instruction.operands, spec.definition.parameters, strict=False)
        operands = [(registers.own_bit if kind.type == "mask" else registers.read)(each.source) for each, kind in pairs]
        for result, node in zip(results, self._applied(shape_of(instruction, self._settings), operands), strict=True):
            if by_lane and (target := register(result.target)).file is not File.VGPR:
                for reg in [target] + [self._wave.machine.exec] * ("writes_exec" in spec.traits):
                    yield partial(registers.write_mask, reg, node, self._wave.active.mask)
            elif any(registers.is_lost(each.source) for each in instruction.operands):
                yield partial(self._adopt, result, node)
            else:
                yield partial(self._write, result, node)

    def _save_exec(self, instruction: Instruction) -> Iterator[_Write]:
        traits, (saved, scc) = instruction.spec.traits, instruction.results
        mask = sgpr(EXEC, register(saved.target).size // 4)
        operand, old = self._registers.read(instruction.operands[0].source), self._registers.read(mask)
        shape = plain_shape(str(traits["combines"][0]), [8 * mask.size] * 2, self._settings)
        new, _ = self._applied(shape, [old, operand] if "exec_first" in traits else [operand, old])
        yield from (partial(self._write_concrete, each) for each in (saved, scc))
        yield partial(self._registers.write, mask, pieces_of(new, mask.size))

    def _access(self, decoded: Decoded) -> Iterator[_Write]:
        places = self._accesses.places(decoded)
        if "store" in decoded.spec.traits:
            self._accesses.store(decoded, places)
        elif "atomic" in decoded.spec.traits:
            self._accesses.update(decoded, places[0])
        if any(each.target for each in decoded.instruction.results):
            yield partial(self._accesses.load, decoded.instruction, places)

    def _unfollowed(self, decoded: Decoded, *, is_active: bool) -> Iterator[_Write]:
        instruction, registers = decoded.instruction, self._registers
        if is_active and decoded.spec.unit in (Unit.EXPORT, Unit.VMEM):
            self._claim_operands(decoded)
        results = [each for each in instruction.results if each.target]
        results = [each for each in results if is_active or register(each.target).file is not File.VGPR]
        is_concrete = all(registers.is_concrete(each.source) for each in instruction.operands)
        if decoded.name == "v_readfirstlane_b32" and is_active and not is_concrete:
            own = registers.read(instruction.operands[0].source)
            yield partial(self._take_first_lane, results[0], own)
        elif decoded.spec.unit in (Unit.SALU, Unit.CONTROL) or (is_concrete and "mbcnt" in decoded.name):
            yield from (partial(self._write_concrete, each) for each in results)
        else:
            yield from (partial(self._adopt, each, None) for each in results)

    def _claim_operands(self, decoded: Decoded) -> None:
        sources = (each.source for each in decoded.instruction.operands)
        vgprs = [each for each in sources if isinstance(each, Reg) and each.file is File.VGPR]
        for word in (one for each in vgprs for one in words_of(each)):
            node = self._registers.read(word)
            found = [each for each in self._reference.operands(node.value) if each[1].size == node.size]
            if nodes := [each for _, each in found]:
                self.claims.add(Site(decoded.offset, "data"), word.start, node, nodes, found[-1][0])

    def _applied(self, shape: Shape, operands: Sequence[Symbolic]) -> list[Symbolic]:
        sized = [self._graph.resized(each, size) for each, (size, _) in zip(operands, shape.operands, strict=True)]
        return [self._graph.call(each, sized) for each in _functions(shape)]

    def _write(self, result: Result, node: Symbolic) -> None:
        target = register(result.target)
        self._registers.write(target, pieces_of(node, target.size), result.unused)

    def _take_first_lane(self, result: Result, own: Symbolic) -> None:
        if own.value == self._registers.concrete(register(result.target)):
            self._write(result, own)
        else:
            self._adopt(result, None)

    def _write_concrete(self, result: Result) -> None:
        target = register(result.target)
        self._registers.write(target, [CONCRETE] * target.size, result.unused)

    def _adopt(self, result: Result, node: Symbolic | None) -> None:
        """`node` is what can be said of it if the NIR has no such value."""
        target = register(result.target)
        known = pieces_of(node, target.size) if node and node.inputs else [LOST] * target.size
        for word in words_of(target):
            found = None
            if target.file is not File.SCC:
                found = self._reference.adopt(
                    self._wave.inspect(word)[0], self._wave.active.mask | 1 << self._path.lane
                )
            pieces = pieces_of(found, word.size) if found else known[word.start - target.start :][: word.size]
            self._registers.write(word, pieces, result.unused)

    def _settle_exec(self, decoded: Decoded) -> None:
        """Whether the lane is active becomes a claim, and is then as in the run."""
        mask = self._wave.machine.exec
        if not self._registers.is_concrete(mask):
            self._keep(decoded, self._registers.own_bit(mask))
            self._write_concrete(Result(mask))

    def _keep(self, decoded: Decoded, condition: Symbolic) -> None:
        holds = condition if condition.value else self._graph.apply("inot", condition)
        self.claims.add_branch(decoded.offset, holds, self._graph.constant(1, 1), condition.value)

    @property
    def _settings(self) -> Settings:
        return _settings(self._wave.machine.name, self._wave.machine.wave_size, self._wave.float_mode)


@cache
def _settings(target: str, wave_size: int, float_mode: int) -> Settings:
    return Abi(target, wave_size, (), float_mode).settings()


@cache
def _functions(shape: Shape) -> list[Function]:
    circuit, sizes = circuit_of(shape)
    return [function_of(circuit._replace(outputs=(each,))) for each in circuit.outputs[: len(sizes)]]


def _has_meaning(instruction: Instruction) -> bool:
    """As a function of its own lane's operands."""
    spec = instruction.spec
    if spec.name in CROSS_LANE or uses_dpp(instruction) or spec.traits.keys() & {"interpolates", "parameter", "matrix"}:
        return False
    body = spec.definition and spec.definition.body
    return spec.unit in (Unit.VALU, Unit.SALU) and bool(body and (body.result or body.lets))


def _is_plain_access(instruction: Instruction) -> bool:
    spec = instruction.spec
    if spec.unit is Unit.SMEM:
        return bool(instruction.operands and instruction.results)
    if spec.name in CROSS_LANE or spec.traits.keys() & {"formatted", "transposes", "counts_lanes"}:
        return False
    return spec.name.partition("_")[0] in ADDRESSING and bool(spec.traits.keys() & {"load", "store", "atomic"})
