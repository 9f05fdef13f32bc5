"""Removing branches over code that is short and does no harm when it runs needlessly."""

from ...machine.locations import EXEC, SCC, Const, File, Reg, Source
from ...machine.machine import Machine
from ...machine.specs import Unit
from ..ir.register_sets import EXEC_PAIR, SCC_BIT, SGPRS, VGPRS
from .cfg import CfgNode, Op, predecessor_counts
from .dead_code import implicitly_read

# In plain vector instructions. A branch that is taken costs about this much; from GFX10 they issue faster.
_BRANCH_COST_GCN, _BRANCH_COST_RDNA = 6, 16
_MOST_SELECTS = 3


def remove_skip_branches(nodes: list[CfgNode], machine: Machine) -> None:
    """Needs `live_in`. Inner branches go first, since the cost of an outer one depends on them."""
    position = {node: index for index, node in enumerate(nodes)}
    predecessors = predecessor_counts(nodes)
    for node in reversed(nodes):
        if not (node.branch and node.next and node.taken):
            continue
        if node.branch.name == "s_cbranch_execz":
            if _is_skip_redundant(node, position, machine):
                predecessors[node.taken] -= 1
                node.drop_branch()
            elif predecessors[node.next] == 1:
                _test_at_latch(node, position, machine)
        elif node.branch.read == SCC_BIT:
            _if_convert(node, [each for each in node.successors if predecessors[each] == 1], machine)


def _is_skip_redundant(start: CfgNode, position: dict[CfgNode, int], machine: Machine) -> bool:
    """Whether falling through with an empty exec reaches the branch's target cheaply, and changes nothing live."""
    wave = _EmptyExecRun(machine)
    node, following = start, start.next
    while following is not start.taken:
        if not following or position[following] <= position[node] or following.loop_depth > start.loop_depth:
            return False
        node = following
        if not wave.run(node) or (node.branch and not (node.branch.name == "s_cbranch_execz" and wave.exec_is_empty)):
            return False
        following = node.taken or node.next
    return following is not None and wave.preserves(following.live_in)


def _test_at_latch(node: CfgNode, position: dict[CfgNode, int], machine: Machine) -> None:
    """Moves a loop's exit below the rest of the iteration, where one branch does for both."""
    latch, wave = node.next, _EmptyExecRun(machine)
    assert latch and node.taken
    closes_loop = latch.next and not latch.branch and position[latch.next] <= position[node]
    keeps_exec = not any(op.written & EXEC_PAIR for op in latch.ops)
    if closes_loop and keeps_exec and wave.run(latch) and wave.preserves(node.taken.live_in):
        node.ops += latch.ops
        node.next = latch.next


def _if_convert(node: CfgNode, arms: list[CfgNode], machine: Machine) -> None:
    """An if on SCC whose sides only move scalars becomes selects."""
    arms = [arm for arm in arms if not arm.branch and arm.ops and all(map(_is_scalar_move, arm.ops))]
    joins = {each.next if each in arms else each for each in node.successors}
    if len(joins) > 1 or sum(len(arm.ops) for arm in arms) > _MOST_SELECTS:
        return
    assert node.branch
    for arm in arms:
        when_set = (arm is node.taken) == (node.branch.name == "s_cbranch_scc1")
        for move in arm.ops:
            assert move.target
            choices = [move.sources[0], move.target] if when_set else [move.target, move.sources[0]]
            select = machine.specs[f"s_cselect_b{8 * move.target.size}"]
            node.ops.append(move.replaced(select, [move.target], [*choices, SCC]))
    node.drop_branch()
    (node.next,) = joins


def _is_scalar_move(op: Op) -> bool:
    return op.name in ("s_mov_b32", "s_mov_b64") and not op.written & EXEC_PAIR


_ZERO, _UNKNOWN = -1, -2


class _EmptyExecRun:
    """Runs code symbolically from an empty exec. An SGPR holds zero, something unknown, or what SGPR n held at first.

    That is enough to see that a nested if keeps exec empty, and that merging into a lane mask changes nothing.
    """

    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._budget = _BRANCH_COST_RDNA if machine.has("simd32") else _BRANCH_COST_GCN
        self._initial = {EXEC: _ZERO, EXEC + 1: _ZERO}
        self._values = dict(self._initial)
        self._wrote_scc = False

    @property
    def exec_is_empty(self) -> bool:
        return all(each == _ZERO for each in self._read(self._machine.exec))

    def run(self, node: CfgNode) -> bool:
        """False as soon as it costs too much, or has an effect beyond scalar registers."""
        for op in node.ops:
            spec = op.instruction.spec
            self._budget -= max(spec.cycles, 1)
            if self._budget < 0 or not self._is_harmless(op):
                return False
            self._execute(op)
        return True

    def preserves(self, live: int) -> bool:
        changed = sum(1 << n for n, value in self._values.items() if value != self._initial.get(n, n))
        return not (changed | (SCC_BIT if self._wrote_scc else 0)) & (live | implicitly_read(self._machine))

    def _is_harmless(self, op: Op) -> bool:
        spec = op.instruction.spec
        if spec.unit is Unit.VALU:
            ignores_exec = spec.name == "v_writelane_b32" or "matrix" in spec.traits
            return not ignores_exec and (self.exec_is_empty or not op.written & (VGPRS | EXEC_PAIR))
        return spec.unit is Unit.SALU and "writes_mode" not in spec.traits

    def _execute(self, op: Op) -> None:
        spec, exec_mask = op.instruction.spec, self._machine.exec
        self._wrote_scc |= bool(op.written & SCC_BIT)
        known: list[tuple[Source | None, list[int]]] = []
        if spec.unit is Unit.VALU:
            known = [(exec_mask, self._read(exec_mask))]
        elif spec.name.startswith("s_mov_b"):
            known = [(op.target, self._read(op.sources[0]))]
        elif "combines" in spec.traits and not {"exec_first", "gives_new_exec"} & spec.traits.keys():
            combined = self._combine(str(spec.traits["combines"][0]), op.sources[0], exec_mask)
            known = [(op.target, self._read(exec_mask)), (exec_mask, combined)]
        elif len(op.sources) == 2:
            known = [(op.target, self._combine(spec.name, *op.sources))]
        scalars = op.written & SGPRS
        self._values.update({n: _UNKNOWN for n in range(scalars.bit_length()) if scalars >> n & 1})
        for target, values in known:
            if isinstance(target, Reg) and target.file is File.SGPR:
                self._values.update(zip(_numbers(target), values, strict=False))

    def _combine(self, name: str, first: Source | None, second: Source | None) -> list[int]:
        stem = name.rpartition("_")[0]
        return [_bitwise(stem, *pair) for pair in zip(self._read(first), self._read(second), strict=False)]

    def _read(self, source: Source | None) -> list[int]:
        if isinstance(source, Reg) and source.file is File.SGPR:
            return [self._values.get(n, n) for n in _numbers(source)]
        is_zero = isinstance(source, Const) and not source.value
        return [_ZERO if is_zero else _UNKNOWN] * (source.size // 4 if source else 0)


def _numbers(register: Reg) -> range:
    return range(register.number, register.number + -(-register.size // 4))


def _bitwise(stem: str, first: int, second: int) -> int:
    match stem:
        case "s_and" if _ZERO in (first, second):
            return _ZERO
        case "s_andn2" if _ZERO in (first, second):
            return first
        case "s_or" | "s_xor" if _ZERO in (first, second):
            return second if first == _ZERO else first
    return _UNKNOWN
