"""Walks a shader's control flow and builds its skeleton.

A side of an if that never reaches its end becomes the `then` of a branch with no other side, and what was on the
other side follows the branch. After that, nesting and order alone say which region dominates which.
"""

from attrs import define, field

from ..nir import shader as nir
from ..nir.cfg import falls, first_block
from ..nir.intrinsics import Effect
from ..nir.lcssa import close_loops
from ..saturate.rulebook import RuleBook
from . import phis
from .alu import translate_alu
from .assumptions import Shadowed, assume
from .context import Context
from .induction import Induction
from .intrinsics import translate_intrinsic
from .phis import Predecessor
from .prologue import Prologue
from .skeleton import Body, Branch, Discard, Jump, Loop, Region, Skeleton
from .uses import Place, Use

# This many ALU instructions before a divergent jump are speculated: that is cheaper than masking exec twice.
_MOST_BEFORE_DIVERGENT_JUMP = 3
# With so many, an empty side stays: written before the branch, its values would hold registers all through the other.
_MANY_PHIS = 12
_REGROUPING = ("mov", "vec", "pack_32_2x16", "unpack_32_2x16")


def translate(shader: nir.Shader, book: RuleBook) -> Skeleton:
    ctx = Context(close_loops(shader), book)
    builder = _SkeletonBuilder(ctx, Prologue(ctx))
    ctx.skeleton.body.append(ctx.entry)
    builder.body(ctx.shader.body, ctx.skeleton.body, None)
    builder.close(ctx.skeleton.body)
    builder.prologue.write()
    for region in ctx.skeleton.regions():
        ctx.graph.scope_ends += [region.scope_end] * (region.end + 1 - region.start)
    return ctx.skeleton


@define
class _SkeletonBuilder:
    ctx: Context
    prologue: Prologue
    jumps: dict[str, list[Predecessor]] = field(factory=lambda: {"break": [], "continue": []})  # of the innermost loop
    shadowed: Shadowed = field(factory=list)  # by what is assumed in the innermost body
    discards: list[str] = field(factory=list)  # the kind of each so far

    def body(self, source: nir.Body, out: Body, reached_from: str | None) -> str | None:
        """Appends to `out`, whose last region is open. Returns the label of the last block, if its end is reached.

        `reached_from` is the one predecessor of a block whose phis are not yet defined."""
        label = ""
        for index, node in enumerate(source):
            if isinstance(node, nir.Block):
                label = node.label
                if reached_from:
                    phis.alias_phis(self.ctx, node.phis, reached_from)
                self._instructions(node, out)
                if node.jump:
                    self.jumps[node.jump].append(Predecessor(self.ctx.region, label))
                    out.append(Jump(node.jump))
                    return None
                continue
            self.ctx.line = node.line
            after = first_block(source[index + 1 : index + 2])
            if isinstance(node, nir.If):
                reached_from = self._if(node, out, label, after)
            else:
                reached_from = self._loop(node, out, label, after)
            if reached_from is None:
                return None
        return label

    def close(self, body: Body) -> None:
        self._end_region()
        for node in body:
            if isinstance(node, Region):
                node.scope_end = self.ctx.position

    def _instructions(self, block: nir.Block, out: Body) -> None:
        ctx = self.ctx
        for each in block.instructions:
            ctx.line = each.line
            if isinstance(each, nir.Constant):
                ctx.terms[each.result] = [ctx.constant(bits, each.result.size) for bits in each.values]
            elif isinstance(each, nir.Undefined):
                ctx.terms[each.result] = [None] * each.result.components
            else:
                ctx.advance()
                if isinstance(each, nir.Alu):
                    translate_alu(ctx, each)
                elif each.info.effect is Effect.DISCARD:
                    self._discard(each, out)
                else:
                    translate_intrinsic(ctx, self.prologue, each)

    def _discard(self, discard: nir.Intrinsic, out: Body) -> None:
        ctx = self.ctx
        (condition,) = ctx.read(discard.sources[0]) if discard.sources else [ctx.constant(1, 1)]
        if ctx.graph.value_of(condition) != 0:
            before = self._end_region()
            before.test = self._test(ctx.op("inot", condition), divergent=True)
            self.discards.append(kind := discard.name.removesuffix("_if"))
            out.append(Discard(kind))
            self._start_region(out, before.outer, before.preheader)

    def _if(self, node: nir.If, out: Body, label: str, after: nir.Block) -> str | None:
        """Returns None if nothing follows; else the one predecessor of `after`, or "" if its phis are defined."""
        ctx, then, otherwise, outcome = self.ctx, node.then, node.otherwise, True
        (test,) = ctx.read(node.condition)
        if (known := ctx.graph.value_of(test)) is not None:
            return self.body(then if known else otherwise, out, label)
        divergent = ctx.analysis.divergence.branch(node)
        needs_else = divergent and len(after.phis) >= _MANY_PHIS
        if falls(then) and (not falls(otherwise) or _is_better_second(then, otherwise, divergent, needs_else)):
            then, otherwise, test, outcome = otherwise, then, ctx.op("inot", test), False
        if _is_bare_jump(then, _MOST_BEFORE_DIVERGENT_JUMP if divergent else 0):
            self._jump(first_block(then), out, label, test, divergent)
            self.shadowed += assume(ctx, node.condition.value, not outcome)
            return self.body(otherwise, out, label)

        is_one_sided = not falls(then) or (_is_empty(otherwise) and not needs_else)
        before, jumps_before = self._end_region(), {kind: len(each) for kind, each in self.jumps.items()}
        before.test = self._test(test, divergent)
        sides: list[Body] = [[], []]
        discards_before = len(self.discards)
        predecessors = [self._side(then, sides[0], before, label, node, outcome)]
        if not is_one_sided:
            predecessors.append(self._side(otherwise, sides[1], before, label, node, not outcome))
        jumps = {kind for kind, each in self.jumps.items() if len(each) > jumps_before[kind]}
        branch = Branch(divergent, sides[0], sides[1], bool(predecessors[0]), bool(jumps), "continue" in jumps)
        branch.discards = frozenset(self.discards[discards_before:])
        out.append(branch)
        self._start_region(out, before.outer, before.preheader)
        if not falls(then):
            self.shadowed += assume(ctx, node.condition.value, not outcome)
            return self.body(otherwise, out, label)
        if is_one_sided:  # the copies of the empty side go before the branch
            predecessors.append(Predecessor(before, self.body(otherwise, out, label) or ""))
        return self._merge(after, [each for each in predecessors if each], test if divergent else None, before)

    def _merge(
        self, after: nir.Block, predecessors: list[Predecessor], divergent_test: int | None, before: Region
    ) -> str | None:
        ctx, others = self.ctx, after.phis
        if divergent_test is not None and len(predecessors) == 2:
            booleans = [phi for phi in after.phis if phi.result.size == 1]
            phis.select_booleans(ctx, booleans, divergent_test, before, predecessors)
            others = [phi for phi in after.phis if phi.result.size > 1]
        others = [phi for phi in others if not phis.alias_if_known(ctx, phi, predecessors, before)]
        phis.merge(ctx, phis.allocate(ctx, others, divergent_join=divergent_test is not None), predecessors, before)
        return "" if predecessors else None

    def _side(
        self, source: nir.Body, out: Body, before: Region, label: str, node: nir.If, outcome: bool
    ) -> Predecessor | None:
        self._start_region(out, before, before.preheader)
        last = self._nested(source, out, label, assume(self.ctx, node.condition.value, outcome))
        return Predecessor(self.ctx.region, last) if last else None

    def _nested(self, source: nir.Body, out: Body, reached_from: str | None, shadowed: Shadowed) -> str | None:
        outer, self.shadowed = self.shadowed, shadowed
        last = self.body(source, out, reached_from)
        self.ctx.terms.update(reversed(self.shadowed))
        self.shadowed = outer
        self.close(out)
        return last

    def _jump(self, block: nir.Block, out: Body, label: str, test: int, divergent: bool) -> None:
        assert block.jump
        phis.alias_phis(self.ctx, block.phis, label)
        self._instructions(block, out)
        before = self._end_region()
        before.test = self._test(self.ctx.op("inot", test), divergent)
        self.jumps[block.jump].append(Predecessor(before, block.label))
        out.append(Jump(block.jump, conditional=True, divergent=divergent))
        self._start_region(out, before.outer, before.preheader)

    def _loop(self, node: nir.Loop, out: Body, label: str, after: nir.Block) -> str | None:
        ctx, divergence = self.ctx, self.ctx.analysis.divergence
        loop = Loop([], divergence.divergent_break(node), divergence.divergent_continue(node))
        before, outer_jumps, discards_before = self._end_region(), self.jumps, len(self.discards)
        self.jumps = jumps = {"break": [], "continue": [Predecessor(before, label)]}
        phi_registers = phis.allocate(ctx, first_block(node.body).phis, divergent_join=loop.divergent_continue)
        self._start_region(loop.body, before, before)
        phis.open_header(ctx, phi_registers, Induction(ctx, node, label).bounds)
        if last := self._nested(node.body, loop.body, None, []):
            jumps["continue"].append(Predecessor(ctx.region, last))
            loop.body.append(Jump("continue"))
        for predecessor in jumps["continue"]:
            phis.copy_incoming(ctx, phi_registers, predecessor)
        self.jumps, loop.discards = outer_jumps, frozenset(self.discards[discards_before:])
        out.append(loop)
        if not jumps["break"]:
            return None
        self._start_region(out, before.outer, before.preheader)
        phis.merge(ctx, phis.allocate(ctx, after.phis, divergent_join=loop.divergent_break), jumps["break"])
        return ""

    def _test(self, test: int, divergent: bool) -> Use:
        return Use(test, Place.TEST_MASK if divergent else Place.TEST_SCC, self.ctx.op("inot", test))

    def _start_region(self, out: Body, outer: Region | None, preheader: Region | None) -> None:
        depth = preheader.loop_depth + 1 if preheader else 0
        self.ctx.region = Region(self.ctx.position + 1, outer, preheader, depth)
        self.ctx.advance()
        out.append(self.ctx.region)

    def _end_region(self) -> Region:
        region = self.ctx.region
        if not region.end:
            self.ctx.advance()
            region.end = self.ctx.position
        return region


def _work(block: nir.Block) -> list[nir.Instruction]:
    return [each for each in block.instructions if isinstance(each, nir.Alu | nir.Intrinsic)]


def _is_empty(body: nir.Body) -> bool:
    """Or it only puts values side by side."""
    return _is_plain(body) and all(each.opcode.startswith(_REGROUPING) for each in _alu(first_block(body)))


def _alu(block: nir.Block) -> list[nir.Alu]:
    return [each for each in block.instructions if isinstance(each, nir.Alu)]


def _is_plain(body: nir.Body) -> bool:
    """One block of arithmetic."""
    block = first_block(body)
    return len(body) == 1 and not block.jump and len(_alu(block)) == len(_work(block))


def _is_better_second(then: nir.Body, otherwise: nir.Body, divergent: bool, needs_else: bool) -> bool:
    """An empty side is left out. And what the second side writes to a phi would wait for a load by the first."""
    if not needs_else and (_is_empty(then) or _is_empty(otherwise)):
        return not _is_empty(otherwise)
    loads = (each for each in _work(first_block(then[-1:])) if isinstance(each, nir.Intrinsic))
    return divergent and _is_plain(otherwise) and any(each.info.effect is Effect.LOAD for each in loads)


def _is_bare_jump(body: nir.Body, most_instructions: int) -> bool:
    work = _work(block := first_block(body))
    return bool(block.jump) and len(work) <= most_instructions and all(isinstance(each, nir.Alu) for each in work)
