"""A builder for subgroup operations. A `word` is a value, or a piece of one, of at most 4 bytes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import TypeVar

from ....machine.instruction import Instruction, Operand
from ....machine.locations import Const, File, Part, Source, Temp
from ....machine.specs import COPY, Spec, Unit
from ....translate.nodes import Derivative, Subgroup
from ...ir.liveness import writes_exec
from ..emission import Emitter

Data = Part | Const
_Source = TypeVar("_Source", bound=Source)

_RULE = "subgroup"
_LOOK_BACK = 256  # instructions


def number(value: int, size: int = 4) -> Const:
    return Const(value % (1 << 8 * size), size)


def words(value: Data) -> list[Data]:
    return [value.part(offset, min(4, value.size)) for offset in range(0, value.size, 4)]


def is_vector(value: Source) -> bool:
    return isinstance(value, Part) and value.file is File.VGPR


class Lanes:
    """Emits into fresh temporaries, and reuses what an earlier subgroup operation of the block has computed.

    Exec is not empty, and SCC is free.
    """

    def __init__(self, emitter: Emitter, node: Subgroup | Derivative) -> None:
        self._emitter = emitter
        self._sources = node.sources
        self.intrinsic, self.targets = node.intrinsic, node.targets
        self.component = 0  # the one being lowered
        self.exec_is_full = emitter.exec_is_full
        self.builder = emitter.builder
        self.machine = self.builder.machine
        self.count = self.machine.wave_size
        self._widened = False  # exec has been set to all lanes, so lanes that are busy elsewhere get written too

    def operand(self, index: int, component: int = 0) -> Data:
        """A source of the intrinsic: a constant; in SGPRs, which only a uniform one can be; or in VGPRs.

        It starts on a register boundary, with garbage above 8 or 16 bits. A boolean is a lane mask with garbage for
        inactive lanes, or the constant with no or all bits.
        """
        return self._emitter.source(self._sources[index][component])

    def is_uniform(self, index: int) -> bool:
        return all(map(self._emitter.is_uniform, self._sources[index]))

    @property
    def active(self) -> Source:
        return self.everyone if self.exec_is_full else self.machine.exec

    @property
    def everyone(self) -> Const:
        return number(-1, self.machine.mask_size)

    @contextmanager
    def whole_wave(self) -> Iterator[Part | None]:
        """Turns on all lanes. Gives the lanes that were active, or None if they all were."""
        if self.exec_is_full or self._widened:
            yield None
            return
        saved = self.builder.mask()
        self.builder.emit(self.machine.mask_spec("s_or_saveexec"), [saved], [self.everyone]).rule = _RULE
        self._widened = True
        yield saved
        self._widened = False
        self.builder.emit(self.machine.mask_spec("s_mov"), [self.machine.exec], [saved]).rule = _RULE

    def temp(self, size: int = 4) -> Part:
        return self.builder.temp(File.VGPR, size, whole_wave=self._widened)

    def vector(self, spec: Spec | str, operands: Sequence[Source], **fields: int) -> Part:
        """An instruction with a VGPR result. Scalar operands that are too many for it are moved first."""
        return self._compute(spec, self.temp, self._legal(operands), fields)

    def compare(self, name: str, operands: Sequence[Source]) -> Part:
        return self._compute(name, self.builder.mask, self._legal(operands), {})

    def scalar(self, spec: Spec | str, operands: Sequence[Source], size: int = 4) -> Part:
        return self._compute(spec, lambda: self.builder.temp(File.SGPR, size), operands, {})

    def mask(self, stem: str, *operands: Source) -> Part:
        return self.scalar(self.machine.mask_spec(stem), operands, self.machine.mask_size)

    def select(self, opcode: str, *operands: Source, file: File = File.VGPR) -> Part:
        """A NIR opcode, by the proved rules."""
        code = self.builder.block.instructions
        start = len(code)
        result = self._emitter.select(opcode, operands, file)
        if not self._widened:
            return result
        renamed: dict[Temp, Temp] = {}
        for instruction in code[start:]:
            instruction.operands = [_renamed(operand, renamed) for operand in instruction.operands]
            for index, each in enumerate(instruction.results):
                if isinstance(each.target, Part) and each.target.file is File.VGPR:
                    temp = renamed.setdefault(each.target.temp, self.temp(each.target.temp.size).temp)
                    instruction.results[index] = each._replace(target=each.target._replace(temp=temp))
        return result._replace(temp=renamed.get(result.temp, result.temp))

    def select_once(self, opcode: str, *operands: Source, file: File = File.VGPR) -> Part:
        """As `select`, but an equal instruction of an earlier operation is reused."""
        code = self.builder.block.instructions
        start, result = len(code), self.select(opcode, *operands, file=file)
        is_single = len(code) == start + 1 and code[-1].results[0].target == result
        return self.reuse_or_emit(code.pop(), result) if is_single else result

    def in_vgprs(self, value: Source) -> Part:
        if isinstance(value, Part) and value.file is File.VGPR:
            return value
        return self._compute(COPY, lambda: self.temp(value.size), [value], {})

    def in_sgprs(self, value: Data) -> Part:
        """Of the first active lane, if it is in VGPRs."""
        if isinstance(value, Const):
            return self.scalar(COPY, [value], value.size)
        if value.file is File.SGPR:
            return value
        return self.each_word(value, lambda word: self.scalar("v_readfirstlane_b32", [word]))

    def uniform(self, value: Data) -> Data:
        return value if isinstance(value, Const) else self.in_sgprs(value)

    def each_word(self, value: Data, function: Callable[[Data], Part]) -> Part:
        return self.join([function(word) for word in words(value)], value.size)

    def join(self, pieces: Sequence[Part], size: int) -> Part:
        if len(pieces) == 1:
            return pieces[0].part(0, size)
        whole = self.temp(size) if is_vector(pieces[0]) else self.builder.temp(File.SGPR, size)
        self.builder.copy([whole.part(4 * index, 4) for index in range(len(pieces))], pieces)
        return whole

    def blend(self, mask: Source, clear: Data, chosen: Data) -> Part:
        """`chosen` in the lanes of the mask, `clear` in the others."""
        if isinstance(mask, Const):
            mask = self.in_sgprs(mask)
        pairs = zip(words(clear), words(chosen), strict=True)
        return self.join([self.vector("v_cndmask_b32", [*pair, mask]) for pair in pairs], chosen.size)

    def mask_of(self, lanes: Iterable[int]) -> Part:
        return self.in_sgprs(Const(sum(1 << lane for lane in lanes), self.machine.mask_size))

    def count_below(self, mask: Source, base: Data) -> Part:
        """`base` plus the number of lanes of the mask below each lane."""
        count = self.vector("v_mbcnt_lo_u32_b32", [mask.part(0, 4), base])
        if self.count == 32 or mask.size == 4:
            return count
        return self.vector("v_mbcnt_hi_u32_b32", [mask.part(4, 4), count])

    def index(self) -> Part:
        return self.count_below(self.everyone, number(0))

    def read_lane(self, value: Part, lane: Data) -> Part:
        return self.each_word(value, lambda word: self.scalar("v_readlane_b32", [word, lane]))

    def write_lane(self, value: Part, lane: int, written: Data) -> Part:
        """It writes the lane even if that is not active, so it works on a copy that owns all lanes."""

        def write(word: Data, new: Data) -> Part:
            if not (isinstance(word, Part) and word.temp.whole_wave) and not self.exec_is_full:
                own = self.builder.temp(File.VGPR, word.size, whole_wave=True)
                self.builder.copy([own], [word])
                word = own
            new = _widen(new)
            if self._is_literal(new) and not self.machine.has("vop3_literal"):
                new = self.in_sgprs(new)
            result = self.builder.temp(File.VGPR, whole_wave=not self.exec_is_full)
            self.builder.emit("v_writelane_b32", [result], [new, number(lane), word]).rule = _RULE
            return result

        return self.join([write(*pair) for pair in zip(words(value), words(written), strict=True)], value.size)

    def as_integer(self, boolean: Data) -> Data:
        if isinstance(boolean, Const):
            return number(boolean.value & 1)
        return self.blend(boolean, number(0), number(1))

    def as_boolean(self, integer: Data) -> Part:
        return self.compare("v_cmp_ne_u32", [number(0), integer])

    def deliver(self, result: Part, value: Data) -> None:
        self.builder.copy([result], [(value if result.file is File.VGPR else self.uniform(value)).part(0, result.size)])

    def earlier(self) -> Iterator[Instruction]:
        """Backwards through the instructions that ran with the exec of this operation, or with all lanes."""
        for instruction in islice(reversed(self.builder.block.instructions), _LOOK_BACK):
            if instruction.rule != _RULE and writes_exec(instruction):
                return
            yield instruction

    def _compute(
        self, spec: Spec | str, new_result: Callable[[], Part], operands: Sequence[Source], fields: dict[str, int]
    ) -> Part:
        result = new_result()
        self.builder.emit(spec, [result], operands, **fields)
        return self.reuse_or_emit(self.builder.block.instructions.pop(), result)

    def reuse_or_emit(self, instruction: Instruction, result: Part) -> Part:
        instruction.rule = _RULE
        if equal := self._find_equal(instruction, result):
            return equal
        self.builder.block.instructions.append(instruction)
        return result

    def _find_equal(self, instruction: Instruction, result: Part) -> Part | None:
        """Under a widened exec, only whole-wave results can be told to have been computed for the same lanes."""
        scalar = instruction.spec.unit in (Unit.SALU, Unit.PSEUDO) and result.file is File.SGPR
        reads_exec = any(each.source == self.machine.exec for each in instruction.operands)
        if (self._widened and not (scalar or result.temp.whole_wave)) or reads_exec:
            return None
        for other in self.earlier():
            if other.spec is instruction.spec and other.rule == _RULE and other.operands == instruction.operands:
                found = other.results[0].target
                assert isinstance(found, Part)
                alike = (found.file, found.size) == (result.file, result.size) and other.fields == instruction.fields
                if alike and found.temp.whole_wave == result.temp.whole_wave:
                    return found
        return None

    def _legal(self, operands: Sequence[Source]) -> list[Source]:
        """For the long encoding. It goes from the back, where the operands are that can only be scalar."""
        bus: list[Source] = []
        legal: list[Source] = []
        for given in reversed(operands):
            operand = _widen(given)
            is_free = is_vector(operand) or (isinstance(operand, Const) and not self._is_literal(operand))
            if not is_free and operand not in bus:
                has_room_for_literal = self.machine.has("vop3_literal") and not any(map(self._is_literal, bus))
                if len(bus) == self.machine.chip.constant_bus:
                    operand = self.in_vgprs(operand)
                else:
                    if isinstance(operand, Const) and not has_room_for_literal:
                        operand = self.in_sgprs(operand)
                    bus.append(operand)
            legal.append(operand)
        return legal[::-1]

    def _is_literal(self, value: Source) -> bool:
        return isinstance(value, Const) and not self.machine.is_inline(value)


def _widen(value: _Source) -> _Source | Const:
    """A narrow constant gets its sign above it, which keeps small negative ones inline."""
    if not isinstance(value, Const) or value.size >= 4:
        return value
    sign = 1 << 8 * value.size - 1
    return number((value.value ^ sign) - sign)


def _renamed(operand: Operand, temps: dict[Temp, Temp]) -> Operand:
    source = operand.source
    if isinstance(source, Part) and source.temp in temps:
        return operand._replace(source=source._replace(temp=temps[source.temp]))
    return operand
