"""One run of the interpreter on random inputs, and whether machine code can be compared with it."""

from collections import Counter, defaultdict

import numpy as np
from attrs import define, evolve, field, frozen

from ...interpret.run import Interpreter, ShaderFault
from ...interpret.state import LaneAccess, Observer
from ...lang.lane_integers import Lanes
from ...launch.dispatch import CODE_ADDRESS, SCRATCH, Dispatch, WaveLaunch
from ...launch.errors import Fault, OutOfSteps
from ...launch.memory import ADDRESS_MASK, Store
from ...machine.memory_model import Space
from ...nir.shader import Block
from .inputs import Inputs, Recipe
from .races import AccessLog
from .roles import Roles

_MAX_EXTENSION = 5


@frozen
class Rejection:
    """Why a run says nothing about the code."""

    cause: str
    sites: tuple[Block | int, ...] = ()  # the blocks or lines to blame


@frozen(eq=False)
class Trial:
    recipe: Recipe
    blocks: dict[Block, int] = field(repr=False)  # how often each was entered
    steps: int
    rejection: Rejection | None
    stored: int = 0  # bytes
    defined: int = 0  # of those, in the end
    # By the line of the store: the defined bytes that wrong code would hardly get right by chance. They have changed,
    # and they are not zero unless the shader stores a constant.
    observable: dict[int, int] = field(factory=dict)
    lines: frozenset[int] = frozenset()  # of the stores that ran

    @property
    def observed(self) -> int:
        return sum(self.observable.values())


def run_trial(interpreter: Interpreter, roles: Roles, recipe: Recipe, max_steps: int) -> tuple[Trial, Dispatch]:
    """The dispatch has the results, and its launch has the inputs."""
    inputs = Inputs(roles, recipe)
    dispatch = Dispatch(roles.shader, inputs.launch, max_steps)
    dispatch.memory.stores = stores = list[Store]()
    recorder = _Recorder(dispatch, inputs, max_steps)
    try:
        interpreter.run(dispatch, recorder)
    except ShaderFault as fault:
        rejection: Rejection | None = Rejection(f"line {fault.line}: {fault.cause}", (fault.line,))
    except OutOfSteps:
        rejection = Rejection("the steps ran out", tuple(block for block, _ in recorder.blocks.most_common(6)))
    else:
        race = recorder.log.first_race()
        rejection = Rejection(str(race), race.lines) if race else None
    trial = Trial(recipe, recorder.blocks, dispatch.steps, rejection)
    return trial if rejection else _with_counts(trial, stores, dispatch, inputs), dispatch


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
    spans = [(each.addresses[:, None] + np.arange(each.length, dtype=np.uint64)).ravel() for each in stores]
    return np.unique(np.concatenate([np.zeros(0, np.uint64), *spans]))


@define(eq=False)
class _Recorder(Observer):
    dispatch: Dispatch
    inputs: Inputs
    step_budget: int
    blocks: Counter[Block] = field(factory=Counter)
    log: AccessLog = field(factory=AccessLog)

    def entered(self, block: Block) -> None:
        if block not in self.blocks:  # a run that still gets somewhere new is given more time
            self.dispatch.max_steps = min(self.dispatch.steps + self.step_budget, _MAX_EXTENSION * self.step_budget)
        self.blocks[block] += 1

    def loading(self, wave: WaveLaunch, access: LaneAccess) -> None:
        if access.memory is self.dispatch.memory:
            if "table" in access.intrinsic.info.sources and _touches(access, self.dispatch.driver_tables.region):
                return
            self._require_own_memory(access)
            self.inputs.before_load(access)
        self._log(wave, access, None)

    def storing(self, wave: WaveLaunch, access: LaneAccess, values: Lanes) -> None:
        if access.memory is self.dispatch.memory:
            self._require_own_memory(access)
            self.inputs.before_store(access)
        self._log(wave, access, values)

    def passed_barrier(self, wave: WaveLaunch, *, of_workgroup: bool) -> None:
        self.log.barrier(wave, of_workgroup=of_workgroup)

    def _log(self, wave: WaveLaunch, access: LaneAccess, values: Lanes | None) -> None:
        if access.memory is self.dispatch.memory or access.intrinsic.info.space is Space.LDS:
            self.log.add(wave, access, values)

    def _require_own_memory(self, access: LaneAccess) -> None:
        if _touches(access, self.dispatch.driver_tables.region) or _touches(access, range(CODE_ADDRESS, SCRATCH.stop)):
            raise Fault("a pointer strays into the driver's memory")


def _touches(access: LaneAccess, region: range) -> bool:
    return bool(np.count_nonzero((access.addresses & np.uint64(ADDRESS_MASK)) - np.uint64(region.start) < len(region)))
