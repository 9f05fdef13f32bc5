"""Instructions that runs have executed, but whose results have never reached a store or a branch.

Each side of each branch may have been taken, and yet never on the way from such an instruction to its use. This finds
the branch at which a lane turned away from that use.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from random import Random
from typing import NamedTuple

from attrs import define, field

from ...nir.shader import Alu, Block, Body, If, Instruction, Intrinsic, Loop, Value, exits
from .roles import Roles
from .trace import Event, Trace
from .trials import Trial

_ATTEMPTS = 4  # for one block

_Side = tuple[If, bool]


class Turn(NamedTuple):
    """A branch that is to go the other way."""

    trial: Trial
    trace: Trace
    branch: Event
    lanes: int
    side: bool


@define(eq=False)
class DeadResults:
    roles: Roles
    random: Random
    _guards: dict[Value, set[_Side]] = field(factory=lambda: defaultdict(set), init=False)  # of each value's uses
    _live: set[Instruction] = field(factory=set, init=False)
    _latest: dict[Instruction, tuple[Trial, Trace, Event]] = field(factory=dict, init=False)  # of the dead ones
    _attempts: Counter[Block] = field(factory=Counter, init=False)
    _tried: Counter[Event] = field(factory=Counter, init=False)

    def __attrs_post_init__(self) -> None:
        for block, guards in _with_guards(self.roles.shader.body, frozenset()):
            sources = [one for each in block.instructions if isinstance(each, Alu | Intrinsic) for one in each.sources]
            sources += [each for _, each in self.roles.outline.phi_copies.get(block.label, ())]
            sources += [branch.condition] if (branch := self.roles.flow.branches.get(block)) else []
            for each in sources:
                self._guards[each.value] |= guards

    @property
    def live_count(self) -> int:
        return len(self._live)

    def reopen(self) -> None:
        self._attempts.clear()

    def add(self, trial: Trial, trace: Trace) -> None:
        if not trial.is_evidence:
            return
        for each in trace.first_live.keys() - self._live:
            self._live.add(each)
            self._latest.pop(each, None)
        for event in reversed(trace.events):
            if isinstance(event.node, Alu | Intrinsic) and event.result and event.node not in self._live:
                self._latest[event.node] = trial, trace, event

    def next_turn(self) -> Turn | None:
        """For a block that was tried least, and has the most such instructions."""
        dead = defaultdict(list)
        for each in self._latest:
            dead[self.roles.outline.block_of[each]].append(each)
        for block in sorted(dead, key=lambda each: (self._attempts[each], -len(dead[each]))):
            if self._attempts[block] < _ATTEMPTS:
                turns = self._turns(*self._latest[self.random.choice(dead[block])])
                untried = [each for each in turns if self._tried[each.branch] < _ATTEMPTS // 2]
                self._attempts[block] += 1 if untried else 2
                if untried:
                    self._tried[(turn := self.random.choice(untried[-3:])).branch] += 1
                    return turn
        return None

    def _turns(self, trial: Trial, trace: Trace, start: Event) -> Iterator[Turn]:
        """Follows the result forwards. The latest turns lead on from where it got furthest."""
        heirs, guards, seen = set[Event](), set[_Side](), set[_Side]()
        for event in (each for each in trace.events if each.wave == start.wave):
            lanes = event.mask & start.mask
            if isinstance(event.node, If) and lanes:
                for side in ((event.node, False), (event.node, True)):
                    is_taken = bool(lanes & event.lanes_taking(side[1]))
                    if side in guards and side not in seen and not is_taken:  # so no loop is made longer
                        yield Turn(trial, trace, event, lanes, side[1])
                    if is_taken or side in guards:
                        seen.add(side)
            elif event is start or event.previous in heirs or (lanes and not heirs.isdisjoint(event.sources)):
                heirs.add(event)
                guards |= self._guards[event.result] if event.result else set()


def _with_guards(body: Body, guards: frozenset[_Side]) -> Iterator[tuple[Block, frozenset[_Side]]]:
    """Each block with the sides that it lies in, and those that avoid a jump before it."""
    for node in body:
        if isinstance(node, Block):
            yield node, guards
        elif isinstance(node, Loop):
            yield from _with_guards(node.body, guards)
        else:
            sides = {True: node.then, False: node.otherwise}
            for side, inner in sides.items():
                yield from _with_guards(inner, guards | {(node, side)})
            guards |= {(node, not side) for side, inner in sides.items() if "end" not in exits(inner)}
