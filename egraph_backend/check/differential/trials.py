"""One run of the interpreter on random inputs, and whether machine code can be compared with it."""

from collections import Counter, defaultdict

import numpy as np
from attrs import define, evolve, field, frozen

from ...interpret.run import Interpreter, ShaderFault
from ...interpret.state import LaneAccess, Observer, WaveState
from ...lang.lane_integers import Lanes
from ...launch.dispatch import CODE_ADDRESS, SCRATCH, Dispatch, WaveLaunch
from ...launch.errors import Fault, OutOfSteps
from ...launch.memory import ADDRESS_MASK, Store
from ...machine.memory_model import Space
from ...nir.shader import Block
from .inputs import Inputs, LoadKey, Recipe
from .races import AccessLog
from .roles import Roles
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
    stored: int = 0  # bytes
    defined: int = 0  # of those, in the end
    # By the line of the store: the defined bytes that wrong code would hardly get right by chance. They have changed,
    # and they are not zero unless the shader stores a constant.
    observable: dict[int, int] = field(factory=dict)
    lines: frozenset[int] = frozenset()  # of the stores that ran

    @property
    def is_prefix(self) -> bool:
        return self.rejection is not None and self.rejection.kind != "race"

    @property
    def observed(self) -> int:
        return sum(self.observable.values())


def run_trial(interpreter: Interpreter, roles: Roles, recipe: Recipe, max_steps: int) -> tuple[Trial, Dispatch, Trace]:
    """The dispatch has the results, and its launch has the inputs."""
    inputs = Inputs(roles, recipe)
    dispatch = Dispatch(roles.shader, inputs.launch, max_steps)
    dispatch.memory.stores = stores = list[Store]()
    dispatch.shared_stores, recorder, rejection = [], _Recorder(dispatch, inputs, max_steps, Trace(roles)), None
    is_complete = False
    try:
        interpreter.run(dispatch, recorder)
        is_complete = True
    except ShaderFault as fault:
        rejection = Rejection("fault", f"line {fault.line}: {fault.cause}", (fault.line,))
        recorder.trace_up_to(fault.line)
    except OutOfSteps:
        rejection = Rejection("steps", "the steps ran out", tuple(each for each, _ in recorder.blocks.most_common(6)))
    is_comparable = is_complete or bool(stores or dispatch.shared_stores)
    if race := recorder.log.first_race():
        rejection, is_comparable = rejection or Rejection("race", str(race), race.lines), race.unread is not None
        if race.unread is not None:
            dispatch.memory.store(race.unread, 1, race.unread, ~np.zeros_like(race.unread))
    cost = dispatch.steps + _ACCESS_COST * len(recorder.trace.accesses)
    trial = Trial(inputs.repeated(), recorder.blocks, dispatch.steps, cost, rejection, is_comparable)
    return trial if rejection else _with_counts(trial, stores, dispatch, inputs), dispatch, recorder.trace


def _with_counts(trial: Trial, stores: list[Store], dispatch: Dispatch, inputs: Inputs) -> Trial:
    addresses, by_line = stored_bytes(stores), defaultdict(list)
    (values,), (poison,) = dispatch.memory.load(addresses, 1)
    changed = (poison == 0) & (values != inputs.initial(addresses))
    for each in stores:
        by_line[each.origin.site].append(each)
    observable = {}
    for line, own in by_line.items():
        at = np.searchsorted(addresses, stored_bytes(own))
        if count := np.count_nonzero(changed[at] & ((values[at] != 0) | (line in inputs.roles.fills))):
            observable[line] = int(count)
    defined = int(np.count_nonzero(poison == 0))
    return evolve(trial, stored=len(addresses), defined=defined, observable=observable, lines=frozenset(by_line))


def stored_bytes(stores: list[Store]) -> Lanes:
    """The address of each, once."""
    return np.unique(np.concatenate([np.zeros(0, np.uint64), *(each.byte_addresses.ravel() for each in stores)]))


@define(eq=False)
class _Recorder(Observer):
    dispatch: Dispatch
    inputs: Inputs
    step_budget: int
    trace: Trace
    blocks: Counter[Block] = field(factory=Counter)
    log: AccessLog = field(factory=AccessLog)
    _deadline: int = 0  # in steps
    _unfinished: dict[WaveState, Block] = field(factory=dict)

    def entered(self, state: WaveState, block: Block) -> None:
        self._unfinished[state] = block
        if block not in self.blocks:  # a run that still gets somewhere new is given more time
            self._deadline = min(self.dispatch.steps, _MAX_EXTENSION) + self.step_budget
        self.dispatch.max_steps = self._deadline
        self.blocks[block] += 1

    def leaving(self, state: WaveState, block: Block) -> None:
        self.trace.add_block(state, self._unfinished.pop(state))

    def trace_up_to(self, faulty_line: int) -> None:
        for state, block in self._unfinished.items():
            if state.line == faulty_line:
                self.trace.add_block(state, block, faulty_line)

    def loading(self, wave: WaveLaunch, access: LaneAccess) -> None:
        if access.memory is self.dispatch.memory:
            if "table" in access.intrinsic.info.sources and _touches(access, self.dispatch.driver_tables.region):
                return
            self._require_own_memory(access)
            self._log(wave, access, None, self.inputs.before_load(wave.index, access))
        else:
            self._log(wave, access, None)

    def storing(self, wave: WaveLaunch, access: LaneAccess, values: Lanes) -> None:
        if access.memory is self.dispatch.memory:
            self._require_own_memory(access)
            self.inputs.before_store(access)
        self._log(wave, access, values)

    def passed_barrier(self, wave: WaveLaunch, *, of_workgroup: bool) -> None:
        self.log.barrier(wave, of_workgroup=of_workgroup)

    def _log(self, wave: WaveLaunch, access: LaneAccess, values: Lanes | None, key: LoadKey | None = None) -> None:
        if access.memory is self.dispatch.memory or access.intrinsic.info.space is Space.LDS:
            self.log.add(wave, access, values)
            self._deadline -= _ACCESS_COST
            self.trace.add_access(wave.index, access, key, is_store=values is not None)

    def _require_own_memory(self, access: LaneAccess) -> None:
        if _touches(access, self.dispatch.driver_tables.region) or _touches(access, range(CODE_ADDRESS, SCRATCH.stop)):
            raise Fault("a pointer strays into the driver's memory")


def _touches(access: LaneAccess, region: range) -> bool:
    return bool(np.count_nonzero((access.addresses & np.uint64(ADDRESS_MASK)) - np.uint64(region.start) < len(region)))
