"""Loop-closed SSA: a value that changes in a loop leaves it only through a phi in the block after the loop.

Lanes may leave a loop in different iterations, so what is uniform inside can be divergent outside. The phi is the
value that carries that difference.
"""

from attrs import define, evolve, field

from .cfg import ControlFlow, control_flow
from .intrinsics import Effect
from .shader import (
    Alu,
    Block,
    Body,
    If,
    Instruction,
    Intrinsic,
    Loop,
    Phi,
    Shader,
    Source,
    Value,
    phis_and_instructions,
    whole,
)


def close_loops(shader: Shader) -> Shader:
    """The given shader is left as it is. Constants, and ALU values of what a loop does not change, need no phi."""
    flow = control_flow(shader.body)
    return evolve(shader, body=_Closer(flow).close(shader.body)) if flow.exit_of else shader


@define
class _Closer:
    flow: ControlFlow
    _nests: dict[Loop | None, tuple[Loop, ...]] = field(factory=dict)  # a loop and those around it, outermost first
    _varies: dict[Value, tuple[Loop, ...]] = field(factory=dict)  # the nest in which a value may change
    _copies: dict[Block, Block] = field(factory=dict)
    _exits: dict[tuple[Loop, Value], Value] = field(factory=dict)
    _last_number: int = 0

    def close(self, body: Body) -> Body:
        self._nests[None] = ()
        for loop in self.flow.loop_of.values():
            if loop and loop not in self._nests:
                self._nests[loop] = (*self._nests[self.flow.loop_of[self.flow.exit_of[loop]]], loop)
        self._last_number = max((each.result.number for each in phis_and_instructions(body) if each.result), default=0)
        closed = self._copy(body)
        for block, copy in self._copies.items():  # last, as a loop's phis read values that are defined after them
            for index, phi in enumerate(block.phis):
                sources = {
                    before.label: self._source(phi.sources[before.label], self._nest(before))
                    for before in self.flow.predecessors[block]
                }
                copy.phis[index] = evolve(phi, sources=sources)
        return closed

    def _nest(self, block: Block) -> tuple[Loop, ...]:
        return self._nests[self.flow.loop_of[block]]

    def _copy(self, body: Body) -> Body:
        copied: Body = []
        nest: tuple[Loop, ...] = ()
        for node in body:
            if isinstance(node, Block):
                nest = self._nest(node)
                self._varies.update({phi.result: nest for phi in node.phis})
                copy = self._copies[node] = Block(node.label, list(node.phis), [], node.jump)
                copy.instructions = [self._instruction(each, nest) for each in node.instructions]
                copied.append(copy)
            elif isinstance(node, If):
                condition = self._source(node.condition, nest)
                copied.append(If(condition, self._copy(node.then), self._copy(node.otherwise), node.line))
            else:
                copied.append(Loop(self._copy(node.body), node.line))
        return copied

    def _instruction(self, each: Instruction, nest: tuple[Loop, ...]) -> Instruction:
        if not isinstance(each, Alu | Intrinsic):
            self._varies[each.result] = ()
            return each
        sources = tuple([self._source(source, nest) for source in each.sources])
        if isinstance(each, Alu):
            self._varies[each.result] = max([self._varies[source.value] for source in sources], key=len)
        elif each.result:
            self._varies[each.result] = () if each.info.effect is Effect.ARGUMENT else nest
        return each if sources == each.sources else evolve(each, sources=sources)

    def _source(self, source: Source, nest: tuple[Loop, ...]) -> Source:
        value = source.value
        while (varies := self._varies[value]) and varies[-1] not in nest:
            value = self._exit_value(value, varies)
        return source if value is source.value else Source(value, source.swizzle)

    def _exit_value(self, value: Value, varies: tuple[Loop, ...]) -> Value:
        loop = varies[-1]
        if (loop, value) not in self._exits:
            after, source = self.flow.exit_of[loop], whole(value)
            sources = {before.label: source for before in self.flow.predecessors[after]}
            phi = next((phi for phi in after.phis if phi.sources == sources), None)
            if not phi:
                self._last_number += 1
                phi = Phi(Value(self._last_number, value.size, value.components), sources, loop.line)
                self._copies[after].phis.append(phi)
                self._varies[phi.result] = varies[:-1]
            self._exits[loop, value] = phi.result
        return self._exits[loop, value]
