"""The graph that structured control flow stands for: predecessors, dominance and loop nesting."""

from attrs import define, field

from .shader import Block, Body, If, Loop, exits


@define(eq=False)
class ControlFlow:
    """Every table is in program order. As in Mesa, a block that nothing reaches is still a predecessor."""

    predecessors: dict[Block, list[Block]] = field(factory=dict)
    reachable: set[Block] = field(factory=set)
    loop_of: dict[Block, Loop | None] = field(factory=dict)  # the innermost one around it
    exit_of: dict[Loop, Block] = field(factory=dict)
    branches: dict[Block, If] = field(factory=dict)  # by the block that ends in them
    _dominator: dict[Block, Block] = field(factory=dict)
    _order: dict[Block, int] = field(factory=dict)
    _subtree: dict[Block, range] = field(factory=dict)  # a block's part of a preorder walk of the dominator tree

    def dominates(self, first: Block, second: Block) -> bool:
        """Whether every path to `second` passes through `first`; trivially so if there is none."""
        if second not in self.reachable:
            return True
        return first in self.reachable and self._subtree[second].start in self._subtree[first]

    def _add_body(
        self, body: Body, entering: list[Block], loop: Loop | None, jumps: dict[str, list[Block]]
    ) -> list[Block]:
        """Returns the blocks that fall out of the body's end."""
        for index, node in enumerate(body):
            if isinstance(node, Block):
                self._add_block(node, entering, loop)
                if index and isinstance(before := body[index - 1], Loop):
                    self.exit_of[before] = node
                entering = [] if node.jump else [node]
                if node.jump:
                    jumps[node.jump].append(node)
            elif isinstance(node, If):
                self.branches.update(dict.fromkeys(entering, node))
                sides = [self._add_body(side, entering, loop, jumps) for side in (node.then, node.otherwise)]
                entering = sides[0] + sides[1]
            else:
                inner: dict[str, list[Block]] = {"break": [], "continue": []}
                last = self._add_body(node.body, entering, node, inner)
                self.predecessors[first_block(node.body)] += inner["continue"] + last
                entering = inner["break"]
        return entering

    def _add_block(self, block: Block, entering: list[Block], loop: Loop | None) -> None:
        self._order[block] = len(self._order)
        self.predecessors[block] = list(entering)
        self.loop_of[block] = loop
        reached_from = [each for each in entering if each in self.reachable]
        if reached_from or not self._order[block]:
            self.reachable.add(block)
        if reached_from:
            # Latest first, so that the walk up from a loop's many breaks covers each block once.
            dominator = reached_from.pop()
            for other in reversed(reached_from):
                dominator = self._common_dominator(dominator, other)
            self._dominator[block] = dominator

    def _common_dominator(self, one: Block, other: Block) -> Block:
        while one is not other:
            if self._order[one] < self._order[other]:
                one, other = other, one
            one = self._dominator[one]
        return one

    def _number_dominator_tree(self) -> None:
        sizes = dict.fromkeys(self._order, 1)
        for block, dominator in reversed(self._dominator.items()):
            sizes[dominator] += sizes[block]
        entry = next(iter(self._order))
        self._subtree[entry], free = range(sizes[entry]), {entry: 1}
        for block, dominator in self._dominator.items():
            start = free[dominator]
            free[dominator] += sizes[block]
            self._subtree[block], free[block] = range(start, start + sizes[block]), start + 1


def control_flow(body: Body) -> ControlFlow:
    flow = ControlFlow()
    flow._add_body(body, [], None, {})
    flow._number_dominator_tree()
    return flow


def first_block(body: Body) -> Block:
    block = body[0]
    assert isinstance(block, Block)
    return block


def falls(body: Body) -> bool:
    """Whether its end can be reached, going by its jumps alone."""
    return "end" in exits(body)
