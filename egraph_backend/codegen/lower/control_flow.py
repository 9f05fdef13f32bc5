"""Lays a skeleton out as blocks, with the branches and exec masks that its control flow needs.

Exec is never empty where code runs: when the last lane leaves, the wave skips to the end of the innermost divergent
construct, or to the early exit. The code is plain here; cleanup/ shortens it once the registers are known.
"""

from math import prod

from attrs import define, evolve

from ...extract.chosen import Chosen
from ...extract.selector import Selector
from ...machine.locations import SCC, Const, Part, Source
from ...nir.shader import Shader
from ...translate.skeleton import Body, Branch, Discard, Jump, Loop, Region, Skeleton
from ..ir.builder import Builder
from ..ir.program import Block, Program
from .blocks import BlockWriter, Label
from .emission import Emitter
from .entry import all_lanes, read_trap_temporaries_in_place, starts_with_all_lanes
from .exports import lower_null_export
from .helper_lanes import HelperLanes
from .placement import Placement
from .steps import lower_region


def lower(skeleton: Skeleton, chosen: Chosen, placement: Placement, selector: Selector) -> Program:
    shader, machine = skeleton.shader, selector.book.machine
    assert shader
    program = Program(
        [Block(0)],
        prod(shader.workgroup_size),
        shader.shared_size,
        shader.scratch_size,
        skeleton.scratch_base,
        skeleton.scratch_offset,
        constant_data=shader.abi.constant_data,
        temp_count=skeleton.temp_count,
        stage=shader.stage,
    )
    builder = Builder(machine, program, program.blocks[0])
    _Layout(shader, skeleton, Emitter(builder, skeleton, chosen, placement, selector)).program()
    read_trap_temporaries_in_place(program)
    return program


_Test = tuple[Source, bool]  # where a condition is, and whether that is its opposite


@define(eq=False)
class _LoopTargets:
    header: Block
    exit: Label
    continued: Part | None  # the lanes that wait for the next iteration


@define(eq=False)
class _Context:
    loop: _LoopTargets | None = None
    loop_depth: int = 0
    skip: Label | None = None  # where the wave goes when no lane is left
    is_partial: bool = False  # some lanes of this iteration are waiting elsewhere
    divergent_region: int | None = None
    loop_masks: tuple[Part, ...] = ()  # what exec becomes after each loop around, which must forget the dead lanes


class _Layout:
    def __init__(self, shader: Shader, skeleton: Skeleton, emitter: Emitter) -> None:
        builder = emitter.builder
        self.shader, self.skeleton, self.emitter = shader, skeleton, emitter
        self.builder, self.machine, self.exec = builder, builder.machine, builder.machine.exec
        self.all_lanes = all_lanes(builder)
        self.blocks = BlockWriter(builder)
        self.helpers = HelperLanes(builder, skeleton)
        self._mask = builder.emit_mask
        self._early_exit = Label()  # for when exec is empty for good
        self._only_helpers = Label()  # the same, while helper lanes are on

    def program(self) -> None:
        top = _Context(skip=self._early_exit)
        self.body(self.skeleton.body, top, self.all_lanes if starts_with_all_lanes(self.shader) else None)
        self.blocks.end_program()
        if self._only_helpers.branches:
            self._begin(top, self._only_helpers)
            self._mask("s_mov", self.exec, Const(0, self.machine.mask_size))
        self._begin(top, self._early_exit)
        if self.blocks.wave_falls:
            lower_null_export(self.builder, self.skeleton)
            self.blocks.end_program()

    def body(self, body: Body, context: _Context, active: Source | None) -> Source | None:
        """`active` holds the same as exec, if anything does. Returns what does so at the end."""
        test: _Test = self.exec, False
        for node in body:
            if isinstance(node, Region):
                active = self._region(node, active)
                test = self.emitter.test(node.test) if node.test else test
            elif isinstance(node, Discard):
                self._discard(node, test, context)
                active = None
            elif isinstance(node, Jump):
                self._jump(node, test, context)
                active = None if node.divergent else active
            else:
                active = self._construct(node, test, context, None if node.discards else active)
        return active

    def _region(self, region: Region, active: Source | None) -> Source | None:
        """Helper lanes stay on to the end of the region that last needs them, so that nothing splits it."""
        if not region.outer and self.helpers.turn_off_if_done(region.start):
            active = None
        self.emitter.exec_is_full, had_helpers = active == self.all_lanes, self.helpers.exact is not None
        lower_region(self.emitter, region, self.shader, self.helpers)
        if not region.outer:
            self.helpers.turn_off_if_done(region.end)
        return None if had_helpers and not self.helpers.exact else active

    def _construct(self, node: Branch | Loop, test: _Test, context: _Context, active: Source | None) -> Source | None:
        if isinstance(node, Loop):
            active = self._loop(node, context, active)
            is_divergent = node.divergent_break or node.divergent_continue
        elif not (is_divergent := node.divergent):
            active = self._uniform_if(node, test, context, active)
        elif node.has_jumps or self._loses_lanes(node):
            self._divergent_if_with_jumps(node, test, context)
            active = None
        else:
            active = self._divergent_if(node, test, context, active)
        if node.discards and is_divergent and self.helpers.exact and context.divergent_region is None:
            self.helpers.drop_dead_quads()
        return None if node.discards else active

    def _loses_lanes(self, node: Branch | Loop) -> bool:
        """Where no helper lanes are needed, to demote is to terminate."""
        return "terminate" in node.discards or (bool(node.discards) and not self.helpers.exact)

    def _discard(self, discard: Discard, test: _Test, context: _Context) -> None:
        exact, lanes_wait = self.helpers.exact, context.divergent_region is not None
        if exact and lanes_wait:
            self._mask("s_andn2", exact, exact, self._dropped_lanes(test))
        elif exact:
            self._mask("s_andn2" if test[1] else "s_and", exact, exact, test[0])
        if exact and discard.kind == "demote" and not lanes_wait:
            self.helpers.drop_dead_quads()
            self.blocks.branch("s_cbranch_execz", self._early_exit)
            self._begin(context)
            return
        if exact:
            self.blocks.branch("s_cbranch_scc0", self._only_helpers, SCC)
            self._begin(context)
            if discard.kind == "demote":
                return
        for saved in context.loop_masks:
            self._mask("s_andn2", saved, saved, self._dropped_lanes(test))
        self._keep_lanes(test)
        if lanes_wait or not exact:
            self._skip_if_empty(context)

    def _uniform_if(self, branch: Branch, test: _Test, context: _Context, active: Source | None) -> Source | None:
        merge, partial_before = Label(), context.is_partial
        other = Label() if branch.otherwise else merge
        self._branch_on(test, False, other)
        self._begin(context)
        ends = [self.body(branch.then, context, active)]
        if branch.otherwise:
            self.blocks.leave(merge)
            partial_then, context.is_partial = context.is_partial, partial_before
            self._begin(context, other)
            ends.append(self.body(branch.otherwise, context, active))
            context.is_partial |= partial_then
        self._begin(context, merge)
        return active if all(end == active for end in ends) or not branch.has_jumps else None

    def _divergent_if(self, branch: Branch, test: _Test, context: _Context, active: Source | None) -> Source:
        if active is None and not test[1]:
            self._mask("s_and_saveexec", active := self.builder.mask(), test[0])
        elif active is not None and active == self.all_lanes and not test[1]:
            self._mask("s_mov", self.exec, test[0])
        else:
            active = active or self._save_exec()
            self._keep_lanes(test)
        inner, others, merge = self._then_side(branch, context)
        if branch.otherwise:
            self._mask("s_andn2", self.exec, active, self.exec)
            self._else_side(branch.otherwise, inner, others, merge)
        self._begin(context, merge)
        self._mask("s_mov", self.exec, active)
        return active

    def _divergent_if_with_jumps(self, branch: Branch, test: _Test, context: _Context) -> None:
        """The lanes that jump must not come back at the merge, so each side's are kept apart."""
        waiting = self._dropped_lanes(test)
        self._keep_lanes(test)
        inner, others, merge = self._then_side(branch, context)
        if branch.otherwise:
            survivors = self._save_exec()
            self._mask("s_mov", self.exec, waiting)
            self._else_side(branch.otherwise, inner, others, merge)
            waiting = survivors
        self._begin(context, merge)
        if branch.then_falls or branch.otherwise:
            self._mask("s_or", self.exec, self.exec, waiting)
        else:
            self._mask("s_mov", self.exec, waiting)
        self._skip_if_empty(context)
        context.is_partial |= branch.has_continues

    def _region_within(self, outer: _Context) -> int:
        return self.builder.block.index if outer.divergent_region is None else outer.divergent_region

    def _then_side(self, branch: Branch, outer: _Context) -> tuple[_Context, Label, Label]:
        """With an else, it also begins the block that inverts exec. Gives the labels of the else and of the merge."""
        merge = Label()
        invert, others = (Label(), Label()) if branch.otherwise else (merge, merge)
        inner = evolve(outer, skip=invert, is_partial=True, divergent_region=self._region_within(outer))
        others.lanes.append(self.builder.block)
        self._skip_if_empty(inner)
        self.body(branch.then, inner, None)
        if branch.otherwise:
            self.blocks.send_lanes(merge)
            self._begin(inner, invert)
        return inner, others, merge

    def _else_side(self, side: Body, inner: _Context, others: Label, merge: Label) -> None:
        self.blocks.branch("s_cbranch_execz", merge)
        self._begin(inner, others)
        self.body(side, evolve(inner, skip=merge), None)

    def _loop(self, node: Loop, outer: _Context, active: Source | None) -> Source | None:
        is_divergent = node.divergent_break or node.divergent_continue
        loses_lanes, masks = self._loses_lanes(node), outer.loop_masks
        if node.divergent_break:
            active = active or self._save_exec()
            masks = (*masks, active) if loses_lanes and isinstance(active, Part) else masks
        region = self._region_within(outer) if is_divergent else outer.divergent_region
        after, latch = Label(), Label()
        when_empty = after if node.divergent_break else outer.skip  # without such a break, only discards empty it
        inner = _Context(
            None, outer.loop_depth + 1, latch if node.divergent_continue else when_empty, False, region, masks
        )
        self._begin(inner)
        continued = self.builder.mask() if node.divergent_continue else None
        inner.loop = loop = _LoopTargets(self.builder.block, after, continued)
        if loop.continued:
            self.builder.copy([loop.continued], [Const(0, self.machine.mask_size)])
        self.body(node.body, inner, None if node.divergent_break else active)
        if loop.continued and latch.branches:
            self._begin(inner, latch)
            self._mask("s_or", self.exec, self.exec, loop.continued)
            if loses_lanes and not node.divergent_break:
                self._skip_if_empty(evolve(inner, skip=when_empty))
            self.blocks.branch_back("s_cbranch_execnz" if node.divergent_break else "s_branch", loop.header)
        if after.branches or self.blocks.wave_falls:
            self._begin(outer, after)
            if node.divergent_break and active:
                self._mask("s_mov", self.exec, active)
                if loses_lanes:
                    self._skip_if_empty(outer)
        return active

    def _jump(self, jump: Jump, test: _Test, context: _Context) -> None:
        loop, block = context.loop, self.builder.block
        assert loop and context.skip
        is_break = jump.kind == "break"
        if jump.conditional and not jump.divergent:
            if is_break and not context.is_partial:
                self._branch_on(test, False, loop.exit)
                self._begin(context)
            else:
                self._branch_on(test, True, stay := Label())
                self._begin(context)
                self._jump(Jump(jump.kind), test, context)
                self._begin(context, stay)
            return
        if is_break:
            loop.exit.lanes.append(block)
        else:
            block.lane_successors.append(loop.header.index)
        if jump.divergent:
            if not is_break and loop.continued:
                self._mask("s_or", loop.continued, loop.continued, self._dropped_lanes(test))
                context.is_partial = True
            self._keep_lanes(test)
            self._skip_if_empty(context)
            return
        self.blocks.lanes_from = None
        if not context.is_partial:
            self.blocks.branch("s_branch", loop.exit) if is_break else self.blocks.branch_back("s_branch", loop.header)
            return
        if not is_break and loop.continued:
            self._mask("s_or", loop.continued, loop.continued, self.exec)
        self._mask("s_mov", self.exec, Const(0, self.machine.mask_size))
        self.blocks.branch("s_branch", context.skip)

    def _begin(self, context: _Context, label: Label | None = None) -> None:
        self.blocks.begin(context.loop_depth, context.divergent_region, label)

    def _save_exec(self) -> Part:
        self._mask("s_mov", saved := self.builder.mask(), self.exec)
        return saved

    def _keep_lanes(self, test: _Test) -> None:
        self._mask("s_andn2" if test[1] else "s_and", self.exec, self.exec, test[0])

    def _dropped_lanes(self, test: _Test) -> Part:
        self._mask("s_and" if test[1] else "s_andn2", dropped := self.builder.mask(), self.exec, test[0])
        return dropped

    def _skip_if_empty(self, context: _Context) -> None:
        assert context.skip
        self.blocks.branch("s_cbranch_execz", context.skip)
        self._begin(context)

    def _branch_on(self, test: _Test, outcome: bool, label: Label) -> None:
        label.lanes.append(self.builder.block)
        self.blocks.branch(f"s_cbranch_scc{int(outcome != test[1])}", label, test[0])
