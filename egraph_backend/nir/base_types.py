"""Whether a value is a float or an integer. NIR's values have no type: it follows from what makes and reads them."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from enum import Enum

from attrs import define, field


class BaseType(Enum):
    FLOAT = "float"
    INTEGER = "integer"
    HALVES = "pair of floats"
    BITS = "bits"  # floats are masked, compared and packed as well
    MOVED = "moved"  # the operand becomes the result, and has its type


_FLOAT, _INTEGER, _HALVES, _BITS, _MOVED = BaseType
# Opcodes, the types of their operands (the last one repeats), and that of their result. The first that fits counts.
_OPCODES = (
    (r"mov|vec\d+", (_MOVED,), _MOVED),
    (r"bcsel|icsel_eqz|i32csel_g[te]", (_INTEGER, _MOVED), _MOVED),
    (r"i(and|or|xor|not|eq|ne)|bitfield_select|(un)?pack_(32|64)_.*", (_BITS,), _BITS),
    (r"find_lsb", (_INTEGER,), _INTEGER),
    (r"f[a-z]+_2x16", (_HALVES,), _HALVES),
    (r"[biu]2f\d+|unpack_(half|[su]norm)_.*", (_INTEGER,), _FLOAT),
    (r"ldexp", (_FLOAT, _INTEGER), _FLOAT),
    (r"f2[iu]\d+|frexp_exp|pack_(half|[su]norm)_.*|f(lt|ge|eq|ne)[ou]?|f(un)?ord|fis.*", (_FLOAT,), _INTEGER),
    (r"f.*|s(lt|ge|eq|ne)|cube_.*", (_FLOAT,), _FLOAT),
    (r".*", (_INTEGER,), _INTEGER),
)


def base_types(opcode: str, count: int) -> tuple[list[BaseType], BaseType]:
    """Of an opcode's `count` operands, and of its result."""
    operands, result = next((operands, result) for names, operands, result in _OPCODES if re.fullmatch(names, opcode))
    return [operands[min(position, len(operands) - 1)] for position in range(count)], result


_Edges = defaultdict[Hashable, list[Hashable]]


@define
class TypeFlow:
    """A node is one component of a value."""

    _made: dict[Hashable, BaseType] = field(factory=dict)
    _read: defaultdict[Hashable, set[BaseType]] = field(factory=lambda: defaultdict(set))
    _copies: _Edges = field(factory=lambda: defaultdict(list))
    _originals: _Edges = field(factory=lambda: defaultdict(list))
    _siblings: _Edges = field(factory=lambda: defaultdict(list))

    def make(self, node: Hashable, base_type: BaseType) -> None:
        self._made[node] = base_type

    def read(self, node: Hashable, base_type: BaseType, result: Hashable = None) -> None:
        if base_type is BaseType.MOVED:
            self._copies[node].append(result)
            self._originals[result].append(node)
        else:
            self._read[node].add(base_type)

    def group(self, components: Sequence[Hashable]) -> None:
        for node in components:
            self._siblings[node] += components

    def types(self, node: Hashable) -> set[BaseType]:
        """The types that its copies are read or made as. If there are none, those of all that is connected to it."""
        copies = _reached([node], self._copies)
        if near := self._known(copies, _reached(copies, self._originals)):
            return near
        related = _reached([node], self._copies, self._originals, self._siblings)
        return self._known(related, related)

    def _known(self, read: Iterable[Hashable], made: Iterable[Hashable]) -> set[BaseType]:
        found = {each for node in read for each in self._read.get(node, ())}
        return (found | {self._made[node] for node in made if node in self._made}) - {BaseType.BITS, BaseType.MOVED}


def _reached(start: Iterable[Hashable], *graphs: _Edges) -> set[Hashable]:
    reached, pending = set(), list(start)
    while pending:
        if (node := pending.pop()) not in reached:
            reached.add(node)
            pending += [other for edges in graphs for other in edges.get(node, ())]
    return reached
