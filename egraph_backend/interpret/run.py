"""Runs a shader's control flow on masks of lanes.

Lanes diverge at an if and reconverge after it; those that continue wait for the end of the iteration, and those that
break wait for the end of the loop. The waves of a workgroup take turns, each until its next barrier or its end.
"""

from collections.abc import Generator, Iterator

import numpy as np
from attrs import define, field

from ..launch.dispatch import Dispatch, WaveLaunch, Workgroup
from ..launch.draw.fragments import PixelWave
from ..launch.errors import Fault
from ..launch.memory import LocalMemory
from ..nir.cfg import ControlFlow, control_flow
from ..nir.shader import Alu, Block, Body, If, Instruction, Intrinsic, Loop, Shader, Source, Value
from .arithmetic import Arithmetic
from .helper_lanes import condition, needs_helpers, start_pixels
from .instructions import Evaluator, evaluator, stops_wave
from .state import Bits, Mask, Observer, Vector, WaveState, blend


def interpret(dispatch: Dispatch) -> Bits | None:
    """Leaves the results in the dispatch's memory. An expression's value is returned."""
    return Interpreter(dispatch.shader, Arithmetic(dispatch.shader.abi.settings())).run(dispatch, Observer())


class ShaderFault(Fault):
    def __init__(self, cause: str, line: int) -> None:
        super().__init__(f"line {line}: {cause}")
        self.cause, self.line = cause, line


@define
class _Jumps:
    """The lanes that have left the current iteration of a loop."""

    broken: Mask
    continued: Mask


@define(eq=False)
class Interpreter:
    """One serves any number of dispatches of its shader."""

    shader: Shader
    arithmetic: Arithmetic
    _compiled: dict[Block, list[tuple[Instruction, Evaluator]]] = field(factory=dict, init=False)  # when first reached
    _phi_copies: dict[Block, list[tuple[Value, Source]]] = field(factory=dict, init=False)  # at a block's end
    _live_out: set[Value] = field(factory=set, init=False)
    _needs_helpers: bool = field(init=False)

    def __attrs_post_init__(self) -> None:
        flow = control_flow(self.shader.body)
        self._live_out, self._needs_helpers = _read_after_their_loop(flow), needs_helpers(self.shader)
        for block, predecessors in flow.predecessors.items():
            for before in predecessors:
                copies = self._phi_copies.setdefault(before, [])
                copies += [(phi.result, phi.sources[before.label]) for phi in block.phis]

    def run(self, dispatch: Dispatch, observer: Observer) -> Bits | None:
        returned = None
        for workgroup in dispatch.workgroups():
            states = [self._start(dispatch, workgroup, wave, observer) for wave in workgroup.waves]
            running = [(each, self._body(each, self.shader.body, each.active)) for each in states]
            while running:
                running = [each for each in running if _run_to_barrier(*each)]
            returned = states[0].returned
        return returned

    def _start(self, dispatch: Dispatch, workgroup: Workgroup, wave: WaveLaunch, observer: Observer) -> WaveState:
        count = self.shader.abi.wave_size
        scratch, active = LocalMemory(self.shader.scratch_size * count), np.arange(count) < wave.lanes
        state = WaveState(dispatch, wave, workgroup.shared, scratch, observer, active, np.arange(wave.lanes))
        if isinstance(wave, PixelWave):
            start_pixels(state, with_helpers=self._needs_helpers)
        return state

    def _body(
        self, state: WaveState, body: Body, mask: Mask, jumps: _Jumps | None = None
    ) -> Generator[None, None, Mask]:
        """Yields at each barrier. Returns the lanes that reach the body's end."""
        for node in body:
            if state.running is not None:
                mask = mask & state.running
            if not np.count_nonzero(mask):
                break
            if isinstance(node, Block):
                yield from self._block(state, node, mask)
                if node.jump and jumps:
                    jumps.broken = jumps.broken | mask & (node.jump == "break")
                    jumps.continued = jumps.continued | mask & (node.jump == "continue")
                    return np.zeros_like(mask)
            elif isinstance(node, If):
                state.line = node.line
                taken = condition(state, node.condition)
                through_then = yield from self._body(state, node.then, mask & taken, jumps)
                mask = through_then | (yield from self._body(state, node.otherwise, mask & ~taken, jumps))
            else:
                inner = _Jumps(np.zeros_like(mask), np.zeros_like(mask))
                while np.count_nonzero(mask):
                    inner.continued = np.zeros_like(mask)
                    mask = (yield from self._body(state, node.body, mask, inner)) | inner.continued
                mask = inner.broken
        return mask

    def _block(self, state: WaveState, block: Block, mask: Mask) -> Iterator[None]:
        if block not in self._compiled:
            self._compiled[block] = [(each, evaluator(each, self.arithmetic)) for each in block.instructions]
        state.dispatch.count_steps(len(block.instructions) + 1)
        state.activate(mask)
        state.observer.entered(state, block)
        for instruction, evaluate in self._compiled[block]:
            state.line, result = instruction.line, instruction.result
            vector = evaluate(state)
            if result in self._live_out:
                _write_active_lanes(state, result, vector)
            elif result:
                state.values[result] = vector
            elif stops_wave(instruction):
                yield
            elif not len(state.lanes):
                state.observer.discarded(state, block)
                return
        state.observer.leaving(state, block)
        for phi, vector in [(phi, state.read(source)) for phi, source in self._phi_copies.get(block, ())]:
            _write_active_lanes(state, phi, vector)


def _run_to_barrier(state: WaveState, body: Iterator[None]) -> bool:
    """False if the wave has ended instead."""
    try:
        return any(True for _barrier in body)
    except Fault as fault:
        raise ShaderFault(f"{fault} ({state.wave})", state.line) from None


def _write_active_lanes(state: WaveState, value: Value, vector: Vector) -> None:
    if value in state.values and len(state.lanes) < state.wave.lanes:
        vector = [blend(state.active, new, old) for new, old in zip(vector, state.values[value], strict=True)]
    state.values[value] = [Bits(each.value, each.poison, None, each.error) for each in vector]


def _read_after_their_loop(flow: ControlFlow) -> set[Value]:
    """A lane that has left a loop must keep these, while other lanes go on to compute them anew."""
    homes = {each.result: loop for block, loop in flow.loop_of.items() for each in block.instructions if each.result}
    uses = [(block, branch.condition) for block, branch in flow.branches.items()]
    for block, predecessors in flow.predecessors.items():
        uses += [(before, phi.sources[before.label]) for phi in block.phis for before in predecessors]
        users = [each for each in block.instructions if isinstance(each, Alu | Intrinsic)]
        uses += [(block, source) for each in users for source in each.sources]

    def is_inside(block: Block, loop: Loop) -> bool:
        around = flow.loop_of[block]
        while around and around is not loop:
            around = flow.loop_of[flow.exit_of[around]]
        return around is loop

    return {source.value for block, source in uses if (home := homes.get(source.value)) and not is_inside(block, home)}
