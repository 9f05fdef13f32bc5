"""Proves that a mutant does what its program does, from the instructions' meanings. It never looks at a run.

Both are executed symbolically. An unknown is the same in both if what it is made from is the same. Wherever the mutant
computes something else, z3 is asked whether that is equal after all. It is equivalent if no difference reaches a store
or a branch. Float arithmetic is an unknown function unless few bits decide it, and of a loop it knows only the scalar
registers that it restores, so some equivalents are not proved.
"""

from symbolic_execution import Execution
from symbolic_program import Program

from egraph_backend.emulate.cfg import Cfg
from egraph_backend.machine.instruction import Instruction
from egraph_backend.nir.shader import Shader

_MOST_APART = 4  # unknowns that a mutant may have of its own


class Equivalence:
    def __init__(self, shader: Shader, cfg: Cfg) -> None:
        self.program = program = Program(shader, cfg)
        self.cfg, self.graph, self.queries = cfg, program.graph, program.queries
        while (execution := Execution(program).run()).variant:
            program.invariant -= execution.variant
        self.original = execution

    def holds(self, offset: int, instruction: Instruction) -> bool:
        if self._is_unreachable(max(each for each in self.cfg.blocks if each <= offset)):
            return True
        apart = set[int]()
        while len(apart) <= _MOST_APART:
            second = Execution(self.program, {offset: instruction}, self.original, apart).run()
            if second.variant or None in (unequal := self._unequal(second)):
                return False
            if not unequal:
                return True
            apart |= unequal
        return False

    def _unequal(self, second: Execution) -> set[int | None]:
        """The unknowns that may not be the same after all. None stands for the stores and branches."""
        first = self.original
        waiting = [key for key in first.needs.keys() | second.needs.keys() if key[0] is None]
        seen, differences, unequal = set(second.apart), [], set()
        while waiting:
            key = waiting.pop()
            ours, theirs = first.needs.get(key), second.needs.get(key)
            if not ours or not theirs or len(ours.values) != len(theirs.values):
                return {None}
            differences += [(key[0], ours, theirs)] * (ours.values != theirs.values)
            nodes = [*ours.values, *theirs.values]
            while nodes:
                if (node := nodes.pop()) not in seen:
                    seen.add(node)
                    nodes += self.graph.gates[node].args
                    waiting += first.behind.get(node, ())
        for unknown, ours, theirs in sorted(differences, key=lambda each: (each[0] or 0, each[1].values)):
            if unknown not in unequal and not self.queries.never_differ(ours.values, theirs.values, ours.facts):
                unequal.add(unknown)
                if unknown is None or len(unequal) > _MOST_APART:
                    break
        return unequal

    def _is_unreachable(self, block: int) -> bool:
        """Whether the branches on the way to it contradict each other."""
        need = self.original.needs.get((None, (block, "branch")))
        return not need or self.queries.is_false(self.graph.const(1, 1), need.facts)
