"""What the symbolic executions of a program and of its mutants share."""

from collections.abc import Hashable
from functools import cache

from queries import Queries

from egraph_backend.emulate.cfg import Cfg
from egraph_backend.machine.locations import NULL, File, Reg
from egraph_backend.nir.shader import Shader
from egraph_backend.prove.simplifier import Simplifier

Key = tuple[str, int]  # a register, by file and number; "lane" is this lane's bit of the mask that starts in an SGPR


class Program:
    def __init__(self, shader: Shader, cfg: Cfg) -> None:
        self.shader, self.cfg, self.graph = shader, cfg, Simplifier()
        self.names: dict[Hashable, int] = {}
        self.written: dict[int, tuple[int, int]] = {}  # for a VGPR's content: which lanes wrote what
        self.placed: dict[int, dict[int, int]] = {}  # and the scalars that single lanes hold
        self.queries, self.conjuncts = Queries(self.graph), cache(self._conjuncts)
        self.order, self.loops = _order_and_loops(cfg)
        # The scalar registers that each loop leaves as it found them: all at first, then those that bear it out.
        self.invariant = {(at, key) for at in self.loops for key in self.carried(at) if key[0] != "v"}

    def carried(self, header: int) -> list[Key]:
        keys = sorted(self.loops.get(header, ()))
        return keys + sorted(
            {("lane", at - back) for file, at in keys if file == "s" for back in range(min(at + 1, 2))}
        )

    def _conjuncts(self, condition: int) -> set[int]:
        op, _, args, data = self.graph.gates[condition]
        if op == "&":
            return set().union(*map(self.conjuncts, args))
        return set() if op == "const" and data else {condition}

    def unknown(self, name: Hashable, size: int) -> int:
        if (name, size) not in self.names:
            self.names[name, size] = self.graph.input(size)
        return self.names[name, size]


def _order_and_loops(cfg: Cfg) -> tuple[list[int], dict[int, set[Key]]]:
    """Reverse postorder, and for each loop's header the registers that the loop writes."""
    after = {at: [to for to in (each.taken, each.falls_to) if to is not None] for at, each in cfg.blocks.items()}
    order, seen, stack = [], {0}, [(0, iter(after[0]))]
    while stack:
        if (to := next((each for each in stack[-1][1] if each not in seen), None)) is None:
            order.insert(0, stack.pop()[0])
        else:
            seen.add(to)
            stack.append((to, iter(after[to])))
    loops: dict[int, set[Key]] = {}
    for latch, header in ((at, to) for at in order for to in after[at] if order.index(to) <= order.index(at)):
        inside, waiting = {header}, [latch]
        while waiting:
            if (at := waiting.pop()) not in inside:
                inside.add(at)
                waiting += [each for each in order if at in after[each]]
        for each in (half for at in inside for one in cfg.blocks[at].code for half in one.instruction.halves):
            targets = [result.target for result in each.results if isinstance(result.target, Reg)]
            targets += [cfg.machine.exec] * ("writes_exec" in each.spec.traits)
            loops.setdefault(header, set()).update(key for reg in targets for key in keys_of(reg))
    return order, loops


def keys_of(reg: Reg) -> list[Key]:
    step = (reg.file, reg.number) != (File.SGPR, NULL)  # exec follows null
    return [(reg.file.value, reg.number + at * step) for at in range((reg.size + 3) // 4)]
