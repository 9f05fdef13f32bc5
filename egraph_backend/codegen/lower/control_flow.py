"""Lays a skeleton out as blocks, with the branches and exec masks that its control flow needs.

Exec is never empty where code runs: when the last lane leaves, the wave skips to the end of the innermost divergent
construct. The code is plain here; cleanup/ shortens it once the registers are known.
"""

from math import prod

from attrs import define, evolve, field

from ...extract.chosen import Chosen
from ...extract.selector import Selector
from ...machine.instruction import Instruction
from ...machine.locations import TTMP, Const, File, Part, Source
from ...nir.shader import Shader
from ...translate.skeleton import Body, Branch, Jump, Loop, Region, Skeleton
from ..ir.builder import Builder
from ..ir.program import Block, Program
from .emission import Emitter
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
    )
    builder = Builder(machine, program, program.blocks[0])
    layout = _Layout(shader, Emitter(builder, skeleton, chosen, placement, selector))
    # RADV may dispatch its own shaders with a partly filled last workgroup (radv_shader_info.c).
    has_full_waves = program.workgroup_size % machine.wave_size == 0 and not shader.internal
    layout.body(skeleton.body, _Context(), layout.all_lanes if has_full_waves else None)
    if layout.wave_falls:
        builder.emit("s_endpgm")
    _read_trap_temporaries_in_place(program)
    return program


def _read_trap_temporaries_in_place(program: Program) -> None:
    """Nothing can write them, so they are not the allocator's to manage."""
    entry = program.blocks[0].instructions[0]
    for result in [*entry.results]:
        assert isinstance(result.target, Part)
        temp = result.target.temp
        if temp.file is File.SGPR and temp.fixed and temp.fixed.number in TTMP:
            entry.results.remove(result)
            for instruction in program.instructions():
                for index, operand in enumerate(instruction.operands):
                    if isinstance(part := operand.source, Part) and part.temp is temp:
                        instruction.operands[index] = operand._replace(source=temp.fixed.part(part.offset, part.size))


_Test = tuple[Source, bool]  # where a condition is, and whether that is its opposite


@define(eq=False)
class _Label:
    """A block that has not begun yet, and what leads there."""

    branches: list[tuple[Block, Instruction]] = field(factory=list)
    lanes: list[Block] = field(factory=list)


@define(eq=False)
class _LoopTargets:
    header: Block
    exit: _Label
    continued: Part | None  # the lanes that wait for the next iteration


@define(eq=False)
class _Context:
    loop: _LoopTargets | None = None
    loop_depth: int = 0
    skip: _Label | None = None  # where the wave goes when no lane is left
    is_partial: bool = False  # some lanes of this iteration are waiting elsewhere
    divergent_region: int | None = None


class _Layout:
    def __init__(self, shader: Shader, emitter: Emitter) -> None:
        builder = emitter.builder
        self.shader, self.emitter, self.builder, self.machine = shader, emitter, builder, builder.machine
        self.exec = builder.machine.exec
        self.all_lanes = Const((1 << self.machine.wave_size) - 1, self.machine.mask_size)
        self.wave_falls = True
        self._lanes_from: Block | None = builder.block

    def body(self, body: Body, context: _Context, active: Source | None) -> Source | None:
        """`active` holds the same as exec, if anything does. Returns what does so at the end."""
        test: _Test = self.exec, False
        for node in body:
            if isinstance(node, Region):
                self.emitter.exec_is_full = active == self.all_lanes
                lower_region(self.emitter, node, self.shader)
                test = self.emitter.test(node.test) if node.test else test
            elif isinstance(node, Loop):
                active = self._loop(node, context, active)
            elif isinstance(node, Jump):
                self._jump(node, test, context)
                active = None if node.divergent else active
            elif not node.divergent:
                active = self._uniform_if(node, test, context, active)
            elif node.has_jumps:
                self._divergent_if_with_jumps(node, test, context)
                active = None
            else:
                active = self._divergent_if(node, test, context, active)
        return active

    def _uniform_if(self, branch: Branch, test: _Test, context: _Context, active: Source | None) -> Source | None:
        merge, partial_before = _Label(), context.is_partial
        other = _Label() if branch.otherwise else merge
        self._branch_on(test, False, other)
        self._begin(context)
        ends = [self.body(branch.then, context, active)]
        if branch.otherwise:
            self._leave(merge)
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

    def _then_side(self, branch: Branch, outer: _Context) -> tuple[_Context, _Label, _Label]:
        """With an else, it also begins the block that inverts exec. Gives the labels of the else and of the merge."""
        merge = _Label()
        invert, others = (_Label(), _Label()) if branch.otherwise else (merge, merge)
        inner = evolve(outer, skip=invert, is_partial=True, divergent_region=self._region_within(outer))
        others.lanes.append(self.builder.block)
        self._skip_if_empty(inner)
        self.body(branch.then, inner, None)
        if branch.otherwise:
            self._send_lanes(merge)
            self._begin(inner, invert)
        return inner, others, merge

    def _else_side(self, side: Body, inner: _Context, others: _Label, merge: _Label) -> None:
        self._branch("s_cbranch_execz", merge)
        self._begin(inner, others)
        self.body(side, evolve(inner, skip=merge), None)

    def _loop(self, node: Loop, outer: _Context, active: Source | None) -> Source | None:
        is_divergent = node.divergent_break or node.divergent_continue
        if node.divergent_break:
            active = active or self._save_exec()
        region = self._region_within(outer) if is_divergent else outer.divergent_region
        after, latch = _Label(), _Label()
        inner = _Context(None, outer.loop_depth + 1, latch if node.divergent_continue else after, False, region)
        self._begin(inner)
        continued = self.builder.mask() if node.divergent_continue else None
        inner.loop = loop = _LoopTargets(self.builder.block, after, continued)
        if loop.continued:
            self.builder.copy([loop.continued], [Const(0, self.machine.mask_size)])
        self.body(node.body, inner, None if node.divergent_break else active)
        if loop.continued and latch.branches:
            self._begin(inner, latch)
            self._mask("s_or", self.exec, self.exec, loop.continued)
            self._branch_back("s_cbranch_execnz" if node.divergent_break else "s_branch", loop)
        if after.branches or self.wave_falls:
            self._begin(outer, after)
            if node.divergent_break and active:
                self._mask("s_mov", self.exec, active)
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
                self._branch_on(test, True, stay := _Label())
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
        self._lanes_from = None
        if not context.is_partial:
            self._branch("s_branch", loop.exit) if is_break else self._branch_back("s_branch", loop)
            return
        if not is_break and loop.continued:
            self._mask("s_or", loop.continued, loop.continued, self.exec)
        self._mask("s_mov", self.exec, Const(0, self.machine.mask_size))
        self._branch("s_branch", context.skip)

    def _mask(self, stem: str, target: Source, *operands: Source) -> None:
        assert not isinstance(target, Const)
        self.builder.emit(self.machine.mask_spec(stem), [target], operands)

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
        self._branch("s_cbranch_execz", context.skip)
        self._begin(context)

    def _branch_on(self, test: _Test, outcome: bool, label: _Label) -> None:
        label.lanes.append(self.builder.block)
        self._branch(f"s_cbranch_scc{int(outcome != test[1])}", label, test[0])

    def _branch(self, name: str, label: _Label, *operands: Source) -> None:
        label.branches.append((self.builder.block, self.builder.emit(name, [], operands)))
        self.wave_falls = name != "s_branch"

    def _branch_back(self, name: str, loop: _LoopTargets) -> None:
        self.builder.emit(name, target=loop.header.index)
        self.builder.block.successors.append(loop.header.index)
        self.wave_falls = name != "s_branch"

    def _send_lanes(self, label: _Label) -> None:
        if self._lanes_from:
            label.lanes.append(self._lanes_from)
        self._lanes_from = None

    def _leave(self, label: _Label) -> None:
        self._send_lanes(label)
        if self.wave_falls:
            self._branch("s_branch", label)

    def _begin(self, context: _Context, label: _Label | None = None) -> None:
        label, blocks = label or _Label(), self.builder.program.blocks
        if not (self.wave_falls or label.branches):
            return
        block = Block(len(blocks), loop_depth=context.loop_depth, divergent_region=context.divergent_region)
        self._send_lanes(label)
        for _, branch in label.branches:
            branch.fields["target"] = block.index
        falling = blocks[-1:] if self.wave_falls else []
        for source in dict.fromkeys([source for source, _ in label.branches] + falling):
            source.successors.append(block.index)
        for source in dict.fromkeys(label.lanes):
            source.lane_successors.append(block.index)
        blocks.append(block)
        self.builder.block, self.wave_falls, self._lanes_from = block, True, block if label.lanes else None
