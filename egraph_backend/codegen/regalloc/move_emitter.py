"""The single instructions that copies are made of."""

from collections.abc import Sequence

from attrs import define, field

from ...machine.fitting import shortest_size
from ...machine.instruction import Instruction, Operand, Result
from ...machine.locations import SCC, Const, File, Reg, Source
from ...machine.machine import Machine
from ...machine.specs import DstUnused


def word(value: int) -> Const:
    return Const(value, 4)


@define
class MoveEmitter:
    machine: Machine
    lines: tuple[int, ...] = ()
    code: list[Instruction] = field(factory=list)

    def emit(self, name: str, target: Reg, *operands: Source, unused: DstUnused = DstUnused.KEEP) -> None:
        self.code.append(self._instruction(name, target, operands, unused))

    def try_emit(self, name: str, target: Reg, *operands: Source, unused: DstUnused = DstUnused.KEEP) -> bool:
        """Emits it if this machine has it, with such operands."""
        if name not in self.machine.specs:
            return False
        instruction = self._instruction(name, target, operands, unused)
        if encodable := bool(shortest_size(instruction, self.machine)):
            self.code.append(instruction)
        return encodable

    def move(self, target: Reg, source: Source) -> None:
        """Of one register."""
        self.emit(f"{target.file.value}_mov_b32", target, source)

    def move_pair(self, target: Reg, source: Source) -> bool:
        """Emits one instruction for two registers, if there is one that takes no longer than two."""
        if target.file is File.SGPR:
            return self.try_emit("s_mov_b64", target, source)
        is_plain = not isinstance(source, Const) or self.machine.is_inline(source)
        # With VOPD, two moves can be issued together.
        return is_plain and not self.machine.has("vopd") and self.try_emit("v_lshrrev_b64", target, word(0), source)

    def swap(self, first: Reg, second: Reg) -> None:
        """Of two registers, halves or bytes. For SGPRs it overwrites SCC."""
        name = f"v_swap_b{8 * first.size}"
        if first.file is File.VGPR and name in self.machine.specs:
            swap = self._instruction(name, first, [second, first], DstUnused.KEEP)
            swap.results[1:] = [swap.results[0]._replace(target=second)]
            if shortest_size(swap, self.machine):
                self.code.append(swap)
                return
        for target, other in ((first, second), (second, first), (first, second)):
            if not (first.size == 2 and self.try_emit("v_xor_b16", target, other, target)):
                self.emit(f"{first.file.value}_xor_b32", target, other, target)

    def _instruction(self, name: str, target: Reg, operands: Sequence[Source], unused: DstUnused) -> Instruction:
        spec = self.machine.specs[name]
        results = [Result(target, unused if target.size < 4 else DstUnused.ANY)]
        if spec.definition and len(spec.definition.results) > 1:
            results.append(Result(SCC))
        return Instruction(spec, results, [Operand(each) for each in operands], lines=self.lines, rule="copy")
