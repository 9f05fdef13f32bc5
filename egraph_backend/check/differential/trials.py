"""One run of the interpreter on random inputs, and whether machine code can be compared with it."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np
from attrs import define, evolve, field, frozen

from ...interpret.run import Interpreter, ShaderFault
from ...interpret.state import LaneAccess, Mask, Observer, WaveState, ones
from ...lang.lane_integers import Lanes
from ...launch.dispatch import CODE_ADDRESS, SCRATCH, Dispatch, WaveLaunch
from ...launch.draw.stage import RINGS
from ...launch.errors import Fault, OutOfSteps
from ...launch.memory import ADDRESS_MASK, Store
from ...machine.memory_model import Space
from ...nir.shader import Block, Instruction
from ...nir.stages import Stage
from .exports import export_counts
from .inputs import Inputs, LoadKey, Recipe
from .loads import NirLoads
from .races import AccessLog, Race
from .roles import Roles
from .stages import dispatch_of
from .trace import Trace

_MAX_EXTENSION = 80_000  # steps
_ACCESS_COST = 16  # the steps that take as long


@frozen
class Rejection:
    """Why a run is no evidence that the code is right."""

    kind: str  # "fault", "steps" or "race"
    cause: str
    sites: tuple[Block | int, ...] = ()  # the blocks or lines to blame


@frozen(eq=False)
class Trial:
    recipe: Recipe
    blocks: dict[Block, int] = field(repr=False)  # how often each was entered
    steps: int
    cost: int  # with its accesses, in steps
    rejection: Rejection | None
    is_comparable: bool  # even a rejected run can show wrong code, unless a race bears on what it loads
    race: Race | None = field(repr=False)
    stored: int = 0  # bytes
    defined: int = 0  # of those, in the end
    # By the line of the store: the defined bytes that wrong code would hardly get right by chance. They have changed,
    # and they are not zero unless the shader stores a constant.
    observable: dict[int, int] = field(factory=dict)
    lines: frozenset[int] = frozenset()  # of the stores that ran
    live: Collection[Instruction] = field(default=(), repr=False)  # those whose results reach a store or a branch

    @property
    def is_prefix(self) -> bool:
        return self.rejection is not None and self.rejection.kind != "race"

    @property
    def hottest(self) -> Block:
        return max(self.blocks, key=self.blocks.__getitem__)

    @property
    def has_faulted(self) -> bool:
        return self.rejection is not None and self.rejection.kind == "fault"

    @property
    def is_evidence(self) -> bool:
        """What a race leaves open is undefined, and the rest of the run is as good as any."""
        return self.is_comparable and not self.is_prefix

    @property
    def assumption(self) -> str:
        """What it takes for granted, though the NIR does not promise it. Then it can only make code suspect."""
        if self.race and self.race.is_benign:
            return "if a wave's racing accesses to the LDS keep their order"
        return "if loads ignore all stores" if self.recipe.is_frozen else ""

    @property
    def has_failed(self) -> bool:
        return self.rejection is not None and not self.observed

    @property
    def observed(self) -> int:
        return sum(self.observable.values())


class Run(NamedTuple):
    trial: Trial
    dispatch: Dispatch  # it has the results, and its launch has the inputs
    loads: NirLoads | None  # if it was traced, and is complete or of a compute shader


def run_trial(
    interpreter: Interpreter,
    roles: Roles,
    recipe: Recipe,
    max_steps: int,
    known: Race | None = None,
    *,
    is_traced: bool = True,
    unavoidable: Mapping[Block, int] | None = None,
) -> tuple[Run, Trace]:
    """`known` is the race of an earlier run of the same recipe: its loads now give undefined bits.

    Without a trace, a long run needs far less memory. The `unavoidable` visits of a wave to a block take no steps.
    """
    inputs = Inputs(roles, recipe)
    dispatch = dispatch_of(inputs, max_steps)
    dispatch.memory.stores = stores = list[Store]()
    dispatch.shared_stores, trace, rejection, is_complete = [], Trace(roles, recipe.is_frozen), None, False
    recorder = _Recorder(dispatch, inputs, max_steps, trace, is_traced, known.loads if known else {}, unavoidable or {})
    try:
        interpreter.run(dispatch, recorder)
        is_complete = True
    except ShaderFault as fault:
        rejection = Rejection("fault", f"line {fault.line}: {fault.cause}", (fault.line,))
        recorder.trace_up_to(fault.line)
    except Fault as fault:  # in what it has exported
        rejection = Rejection("fault", str(fault))
    except OutOfSteps:
        rejection = Rejection("steps", "the steps ran out", tuple(each for each, _ in recorder.blocks.most_common(6)))
    is_compute = dispatch.shader.stage is Stage.COMPUTE
    is_comparable = is_complete or bool(stores or dispatch.shared_stores) or (is_compute and len(recorder.log) > 0)
    dispatch.launch = evolve(dispatch.launch, shared_content=inputs.shared_content())
    race = None if recipe.is_frozen else recorder.log.first_race()
    race = race._replace(is_benign=False) if race and known else race
    if race and not race.is_benign:
        rejection = rejection or Rejection("race", str(race), race.lines)
        is_comparable = not race.loads or (is_complete and known is not None and race.loads == known.loads)
        dispatch.memory.store(race.overwritten, 1, race.overwritten, ~np.zeros_like(race.overwritten))
    cost = dispatch.steps + _ACCESS_COST * len(recorder.log)
    trial = Trial(inputs.repeated(), recorder.blocks, dispatch.steps, cost, rejection, is_comparable, race)
    trace.mark_live(is_prefix=trial.is_prefix)
    trial = evolve(trial, live=tuple(trace.first_live))
    loads = NirLoads.of(trace, dispatch) if is_traced and is_comparable and (is_complete or is_compute) else None
    if not trial.is_evidence:
        return Run(trial, dispatch, loads), trace
    if recipe.is_frozen:
        return Run(evolve(trial, observable=_telling_bytes(stores)), dispatch, loads), trace
    return Run(_with_counts(trial, stores, dispatch, inputs), dispatch, loads), trace


def _telling_bytes(stores: list[Store]) -> dict[int, int]:
    counts = Counter[int]()
    for each in stores:
        counts[each.origin.site] += int(np.count_nonzero(each.data * (each.poison == 0)))
    return +counts


def _with_counts(trial: Trial, stores: list[Store], dispatch: Dispatch, inputs: Inputs) -> Trial:
    addresses, by_line = stored_bytes(stores), defaultdict(list)
    (values,), (poison,) = dispatch.memory.load(addresses, 1)
    changed = (poison == 0) & (values != inputs.initial(addresses))
    for each in stores:
        by_line[each.origin.site].append(each)
    observable = {}
    for line, own in by_line.items():
        at = np.searchsorted(addresses, stored_bytes(own))
        if count := np.count_nonzero(changed[at] & ((values[at] != 0) | (line in inputs.roles.outline.fills))):
            observable[line] = int(count)
    exported = export_counts(inputs.roles, dispatch)
    return evolve(
        trial,
        stored=len(addresses) + exported.stored,
        defined=int(np.count_nonzero(poison == 0)) + exported.defined,
        observable=observable | exported.observable,
        lines=frozenset([*by_line, *exported.lines]),
    )


def stored_bytes(stores: list[Store]) -> Lanes:
    """The address of each, once."""
    return np.unique(np.concatenate([np.zeros(0, np.uint64), *(each.byte_addresses.ravel() for each in stores)]))


@define(eq=False)
class _Recorder(Observer):
    dispatch: Dispatch
    inputs: Inputs
    step_budget: int
    trace: Trace
    is_traced: bool
    racing_loads: Mapping[int, list[int]]
    unavoidable: Mapping[Block, int]
    blocks: Counter[Block] = field(factory=Counter)
    log: AccessLog = field(factory=AccessLog)
    _deadline: int = 0  # in steps
    _visits: Counter[tuple[int, Block]] = field(factory=Counter)  # by wave
    _is_free: bool = False  # the visit to the current block
    _unfinished: dict[WaveState, tuple[Block, Mask]] = field(factory=dict)  # with the lanes that entered

    def entered(self, state: WaveState, block: Block) -> None:
        self._unfinished[state] = block, state.active
        if block not in self.blocks:  # a run that still gets somewhere new is given more time
            self._deadline = max(self._deadline, min(self.dispatch.steps, _MAX_EXTENSION) + self.step_budget)
        self._visits[state.wave.index, block] += 1
        self._is_free = self._visits[state.wave.index, block] <= self.unavoidable.get(block, 0)
        self._deadline += (len(block.instructions) + 1) * self._is_free
        self.dispatch.max_steps = self._deadline
        self.blocks[block] += 1

    def leaving(self, state: WaveState, block: Block) -> None:
        _, entering = self._unfinished.pop(state)
        if self.is_traced:
            self.trace.add_block(state, block, entering)

    def discarded(self, state: WaveState, block: Block) -> None:
        self.trace_up_to(state.line)
        del self._unfinished[state]

    def trace_up_to(self, faulty_line: int) -> None:
        for state, (block, entering) in self._unfinished.items():
            if state.line == faulty_line and self.is_traced:
                self.trace.add_block(state, block, entering, faulty_line)

    def loading(self, wave: WaveLaunch, access: LaneAccess) -> Lanes | None:
        index = len(self.log)
        if access.memory is self.dispatch.memory:
            if access.intrinsic.may_use_scalar_cache and _touches(access, *self.dispatch.driver_tables.regions, RINGS):
                return None
            self._require_own_memory(access)
        elif access.intrinsic.info.space is not Space.LDS:
            return None
        self._log(wave, access, None, self.inputs.before_load(wave.index, access))
        if index not in self.racing_loads:
            return None
        return np.isin(access.lanes, self.racing_loads[index]) * np.uint64(ones(8 * access.size))

    def storing(self, wave: WaveLaunch, access: LaneAccess, values: Lanes) -> None:
        if access.memory is self.dispatch.memory:
            self._require_own_memory(access)
        elif access.intrinsic.info.space is not Space.LDS:
            return
        self.inputs.before_store(access)
        self._log(wave, access, values)

    def passed_barrier(self, wave: WaveLaunch, *, of_workgroup: bool) -> None:
        self.log.barrier(wave, of_workgroup=of_workgroup)

    def _log(self, wave: WaveLaunch, access: LaneAccess, values: Lanes | None, key: LoadKey | None = None) -> None:
        self.log.add(wave, access, values)
        self._deadline -= 0 if self._is_free else _ACCESS_COST
        if self.is_traced:
            self.trace.add_access(wave.index, access, key, is_store=values is not None)

    def _require_own_memory(self, access: LaneAccess) -> None:
        if _touches(access, *self.dispatch.driver_tables.regions, range(CODE_ADDRESS, SCRATCH.stop)):
            raise Fault("a pointer strays into the driver's memory")


def _touches(access: LaneAccess, *regions: range) -> bool:
    addresses = np.sort(access.addresses.view(np.int64) & ADDRESS_MASK)
    low, high = int(addresses[0]), int(addresses[-1])
    near = [each for each in regions if low < each.stop and each.start <= high]
    return any(addresses[addresses.searchsorted(each.start)] < each.stop for each in near)
