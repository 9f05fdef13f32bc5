"""Value numbering of the bytes of temporaries, through copies.

A value is a number: a constant byte is itself, and anything else gets a number above 255. Bytes with equal values
have equal contents wherever both are live.
"""

from bisect import bisect_right
from collections.abc import Mapping, Sequence, Set

from ...machine.instruction import Instruction
from ...machine.locations import Const, File, Part, Temp
from ..ir.liveness import Live, parts_written, predecessors
from ..ir.program import Program
from .editing import Pair

_FIRST_UNKNOWN = 256


def constant_of(values: Sequence[int]) -> int | None:
    return int.from_bytes(bytes(values), "little") if max(values) < _FIRST_UNKNOWN else None


class ValueNumbers:
    """A temporary in `rewritten` has new values after each write, and where paths with different ones join."""

    def __init__(
        self,
        program: Program,
        starts: list[int],
        live_in: list[Live],
        rewritten: Set[Temp],
        moves: Mapping[Instruction, list[Pair]],
    ) -> None:
        self._starts = starts
        self._rewritten = rewritten
        self._unused = _FIRST_UNKNOWN
        self._ssa: dict[Temp, list[int]] = {}
        self._in_block: dict[tuple[Temp, int], tuple[list[int], list[list[int]]]] = {}  # points, and values from each
        wave, lanes = predecessors(program)
        for block in program.blocks:
            for temp in live_in[block.index]:
                if temp in rewritten:
                    self._inherit(temp, block.index, (lanes if temp.file is File.VGPR else wave)[block.index])
            for point, instruction in enumerate(block.instructions, starts[block.index]):
                pairs = moves.get(instruction)
                copied = [self._copied(*pair, point) for pair in pairs] if pairs else ()
                for part in parts_written(instruction):
                    if part.temp in rewritten:
                        self._write(part, self._fresh(part.size), point + 1)
                for (target, _), values in zip(pairs or (), copied, strict=True):
                    if values and isinstance(target, Part):
                        self._write(target, values, point + 1)

    def of(self, temp: Temp, point: int) -> list[int]:
        """Of all its bytes, and of the rest of its last register."""
        if temp in self._rewritten:
            points, values = self._history(temp, point)
            return values[bisect_right(points, point) - 1]
        if temp not in self._ssa:
            self._ssa[temp] = self._fresh(temp.size + 3 & ~3)
        return self._ssa[temp]

    def _inherit(self, temp: Temp, block: int, before: list[int]) -> None:
        if before and max(before) < block:
            first, *others = (self.of(temp, self._starts[each + 1] - 1) for each in before)
            if all(each == first for each in others):
                self._in_block[temp, block + 1] = [0], [first]

    def _history(self, temp: Temp, point: int) -> tuple[list[int], list[list[int]]]:
        key = temp, bisect_right(self._starts, point)
        if key not in self._in_block:
            self._in_block[key] = [0], [self._fresh(temp.size + 3 & ~3)]
        return self._in_block[key]

    def _fresh(self, count: int) -> list[int]:
        self._unused += count
        return list(range(self._unused - count, self._unused))

    def _copied(self, target: object, source: object, point: int) -> list[int] | None:
        """A copy to or from a whole-wave temporary may leave some of its lanes out."""
        if not isinstance(target, Part) or target.temp.whole_wave:
            return None
        if isinstance(source, Const):
            return list(source.value.to_bytes(source.size, "little"))
        if isinstance(source, Part) and source.file is target.file and not source.temp.whole_wave:
            return self.of(source.temp, point)[source.offset : source.offset + source.size]
        return None

    def _write(self, part: Part, values: list[int], point: int) -> None:
        if part.temp in self._rewritten:
            points, history = self._history(part.temp, point)
            if points[-1] != point:
                points.append(point)
                history.append(list(history[-1]))
        self.of(part.temp, point)[part.offset : part.offset + part.size] = values
