"""The path condition of one lane of a traced run, over the words that it was given.

Addresses keep their concrete values, and what comes from other lanes is approximated. It only steers the search: a
wrong path condition costs a run, and is never a wrong verdict.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import groupby
from random import Random
from typing import NamedTuple

import numpy as np
from attrs import define, evolve, field

from ...interpret.state import ones
from ...lang.lane_integers import Lanes
from ...machine.memory_model import Space
from ...nir.intrinsics import Effect
from ...nir.scalarize import Component, Literal, Scalar, scalarize
from ...nir.shader import Alu, Block, If, Intrinsic, Loop, Source, blocks
from .divisions import as_integers, division_operands
from .goals import CoverageGoal, arguments, cases, kind_of
from .inputs import BUFFER_SIZE, MOST_GROUPS, Pattern, Recipe
from .origins import Input
from .races import flat_addresses
from .symbolic import Symbolic, SymbolicGraph
from .trace import Event, Trace, TracedAccess

_MAX_DEPTH = 120  # what lies deeper keeps its concrete value
_MAX_USES = 12  # how far a result is followed, to keep it visible
_MAX_VISITS = 5000
_BRANCHES, _ACCESSES = 10, 2  # how many executions of one line are constrained
_WRITES = (Effect.STORE, Effect.ATOMIC, Effect.EXPORT)
_FLOAT_TESTS = ("flt", "fge", "fltu", "fgeu")
_HUGE, _ULPS = 0x6000_0000, 256  # the bits of a single, and a distance between two
_scalarized = lru_cache(maxsize=8192)(scalarize)


class Constraint(NamedTuple):
    event: Event
    holds: Symbolic
    # "branch"; "valid", without which the run faults; or "aliasing", which keeps a load at the bytes of an earlier one
    kind: str


class Target(NamedTuple):
    goal: CoverageGoal | None
    time: int
    holds: Symbolic
    worth: float


class _Element(NamedTuple):
    """Memory that got its value at this load."""

    load: TracedAccess
    address: int


@define(eq=False)
class LanePath:
    trace: Trace
    recipe: Recipe  # which repeats the run
    wave: int
    lane: int
    horizon: int = 0  # for this many of its events, all values are followed and all branches constrained
    graph: SymbolicGraph = field(init=False)
    constraints: list[Constraint] = field(factory=list, init=False)
    origins: dict[Symbolic, Input] = field(factory=dict, init=False)
    events: list[Event] = field(init=False)
    values: dict[tuple[Event, int, int], Symbolic] = field(factory=dict, init=False)  # by component and lane
    _inputs: dict[Input | _Element, Symbolic] = field(factory=dict, init=False)
    _cases: dict[Event, list[Symbolic]] = field(factory=dict, init=False)
    _showing: dict[Event, Symbolic | None] = field(factory=dict, init=False)
    _depth: int = field(default=0, init=False)

    def __attrs_post_init__(self) -> None:
        self.graph, seen = SymbolicGraph(self.trace.roles.settings), Counter[object]()
        self.events = [each for each in self.trace.events if each.wave == self.wave and each.mask >> self.lane & 1]
        for at, event in enumerate(self.events):
            for component in range(len(event.vector)) if at < self.horizon else ():
                self.value(event, component)
            if isinstance(node := event.node, If):
                taken = int(event.vector[0].value[self.lane])
                seen[node, taken] += 1
                if seen[node, taken] <= _BRANCHES or at < self.horizon:
                    self._constrain(event, self.cases(event, "branch")[taken], "branch")
            elif kind_of(node) == "discard":
                self._constrain(event, self.cases(event, "discard")[0], "valid")
            elif event.accesses:
                seen[node] += 1
                if seen[node] <= _ACCESSES and (len(self.values) < _MAX_VISITS or at < self.horizon):
                    self._constrain(event, self.is_valid(event), "valid")

    def value(self, event: Event, component: int) -> Symbolic:
        return self._value(event, component, self.lane)

    def operand(self, event: Event, position: int, component: int) -> Symbolic:
        return self._operand(event, position, component, self.lane)

    def address(self, event: Event) -> Symbolic:
        return self._address(event, self.lane)

    def has_followed(self, event: Event) -> bool:
        return any((event, each, self.lane) in self.values for each in range(len(event.vector)))

    def word(self, origin: Input, value: int) -> Symbolic | None:
        """A push constant or an axis of the workgroup's ID, which has this value in the run."""
        if origin not in self.recipe.patterns:
            return None
        word = self._input(origin, origin, 32, value)
        return self.graph.apply("iand", word, MOST_GROUPS[origin.place]) if origin.kind == "group" else word

    def group_count(self, axis: int, value: int) -> Symbolic | None:
        """It is a little above the workgroup's ID."""
        if not (pattern := self.recipe.patterns.get(origin := Input("group", axis))):
            return None
        group = self.word(origin, pattern.number & MOST_GROUPS[axis])
        return group and self.graph.apply("iadd", group, value - group.value)

    def cases(self, event: Event, kind: str) -> list[Symbolic]:
        if event not in self._cases:
            values = [self.value(*each) for each in arguments(event, kind)]
            self._cases[event] = cases(self.graph, kind, values)
        return self._cases[event]

    def target(self, goal: CoverageGoal, event: Event, worth: float, *, must_show: bool) -> Target:
        holds = self.cases(event, goal.site.kind)[goal.case]
        if must_show and holds.inputs and (shows := self.shows(event)):
            holds = self.graph.apply("iand", holds, shows)
        return Target(goal, event.time, holds, worth)

    def effects(self) -> Iterator[Symbolic]:
        """The addresses that the lane uses, and what it stores or exports."""
        seen = Counter[Intrinsic]()
        for event in self.events:
            if not isinstance(node := event.node, Intrinsic) or len(self.values) > _MAX_VISITS:
                continue
            seen[node] += 1
            if seen[node] <= _ACCESSES and node.info.space and node.info.space is not Space.IMAGE:
                yield self.address(event)
            if seen[node] <= _ACCESSES and "data" in node.roles and node.info.effect in _WRITES:
                position, components = list(node.roles).index("data"), range(len(node.roles["data"].swizzle))
                yield from (self.operand(event, position, each) for each in components)

    def essential_constraints(self, event: Event) -> list[Constraint]:
        """Without the ifs and loops that are over before the event, and that it would follow either way."""
        flow = self.trace.roles.flow
        home = next(each for each in flow.loop_of if event.node in (*each.instructions, flow.branches.get(each)))
        deciding = {branch for block, branch in flow.branches.items() if _decides(branch, flow.loop_of[block], home)}
        return [each for each in self.constraints if each.kind == "valid" or each.event.node in deciding]

    def is_valid(self, event: Event) -> Symbolic:
        """Whether an access is within bounds, and aligned as it claims."""
        op, node = self.graph.apply, event.node
        assert isinstance(node, Intrinsic)
        if node.info.space is Space.IMAGE:
            return self.graph.constant(1, 1)
        address = self.address(event)
        limit = 1 << 46 if address.size == 64 else BUFFER_SIZE
        size = (node.result or node.roles["data"].value).size // 8
        if node.info.space is Space.LDS:
            limit = self.trace.roles.shader.shared_size
        alignment = min(node.number("align_mul") or size, 16)
        is_aligned = op("ieq", op("iand", address, alignment - 1), node.number("align_offset") % alignment)
        return op("iand", op("ult", address, limit), is_aligned)

    def changed_recipe(
        self, recipe: Recipe, changes: Mapping[Symbolic, int], others: Mapping[Symbolic, Lanes]
    ) -> Recipe:
        """`others` has what the other lanes are to load at the same time. Only the waves concerned run."""
        patterns, loads, waves = dict(recipe.patterns), dict(recipe.loads), {self.wave}
        for place, node in self._inputs.items():
            if isinstance(place, Input) and (node in changes or place.kind == "attribute"):
                patterns[place] = Pattern("same", changes.get(node, node.value))
            if isinstance(place, Input) or node not in changes:
                continue
            part, key = place.load.part, place.load.key
            assert key
            waves.add(key.wave)
            is_its = flat_addresses(part) + part.size * np.arange(part.elements)[:, None] == place.address
            loads[key] = rows = loads[key].copy()
            if node in others:
                rows[is_its.any(axis=1).argmax()] = others[node]
            rows[:, part.lanes] = np.where(is_its, np.uint64(changes[node]), rows[:, part.lanes])
        return evolve(recipe, patterns=patterns, loads=loads, waves=frozenset(waves))

    def shared_recipe(self, changes: Mapping[Symbolic, int], share: float, random: np.random.Generator) -> Recipe:
        """In which this share of the other lanes load the new values too, in every iteration."""
        loads, lanes = dict(self.recipe.loads), random.random(self.trace.roles.shader.abi.wave_size) < share
        for place, node in self._inputs.items() if lanes.any() else ():
            if isinstance(place, _Element) and node in changes and np.ptp((part := place.load.part).addresses):
                assert place.load.key
                is_its = np.arange(part.elements)[:, None] == self.origins[node].component - part.first // part.size
                for key in [each for each in loads if each[:2] == place.load.key[:2]]:
                    loads[key] = np.where(is_its & lanes, np.uint64(changes[node]), loads[key])
        return self.changed_recipe(evolve(self.recipe, loads=loads), changes, {})

    def shows(self, event: Event, depth: int = _MAX_USES) -> Symbolic | None:
        """When its result gets through the selects and the logic that it passed in the run. None if there are none."""
        if event not in self._showing and depth:
            self._showing[event] = None
            for user, position, _ in [each for each in event.uses if each[2] >> self.lane & 1]:
                if isinstance(user.node, Alu | Source):
                    own, later = self._lets_through(user, position), self.shows(user, depth - 1)
                    self._showing[event] = self.graph.apply("iand", own, later) if own and later else own or later
        return self._showing.get(event)

    def _lets_through(self, user: Event, position: int) -> Symbolic | None:
        op, alu = self.graph.apply, user.node
        if not isinstance(alu, Alu) or not (
            alu.opcode == "bcsel" or (alu.opcode in ("iand", "ior") and user.size == 1)
        ):
            return None
        others = [self.operand(user, at, 0) for at in range(len(alu.sources)) if at != position]
        if alu.opcode == "bcsel" and not position:
            return op("ine", *others)
        return op("inot", others[0]) if alu.opcode == "ior" or position == 2 else others[0]

    def _constrain(self, event: Event, holds: Symbolic, kind: str) -> None:
        if holds.inputs and holds.value:
            self.constraints.append(Constraint(event, holds, kind))

    def _input(self, place: Input | _Element, origin: Input, size: int, value: int) -> Symbolic:
        if place not in self._inputs:
            self._inputs[place] = self.graph.input(size, value)
            self.origins[self._inputs[place]] = origin
        return self._inputs[place]

    def _value(self, event: Event, component: int, lane: int) -> Symbolic:
        while True:
            if event.previous and not event.mask >> lane & 1:
                event = event.previous
            elif isinstance(node := event.node, If | Source):
                event, component = (
                    event.sources[0],
                    (node.condition if isinstance(node, If) else node).swizzle[component],
                )
            else:
                break
        if known := self.values.get((event, component, lane)):
            return known
        concrete, found = int(event.vector[component].value[lane]), None
        if self._depth < _MAX_DEPTH and event.mask >> lane & 1:
            self._depth += 1
            if not self.horizon and (operands := division_operands(event)):
                dividend, divisor = (self._value(*each, lane) for each in operands)
                found, holds = as_integers(self.graph, dividend, divisor, concrete)
                self._constrain(event, holds, "valid")
            elif isinstance(node, Alu):
                found = self._scalar(event, _scalarized(node)[component], lane, concrete)
            elif isinstance(node, Intrinsic):
                found = self._intrinsic(event, node, component, lane, concrete)
            self._depth -= 1
        if not found or found.value != concrete:
            found = self.graph.constant(event.size, concrete)
        self.values[event, component, lane] = found
        return found

    def _operand(self, event: Event, position: int, component: int, lane: int) -> Symbolic:
        assert isinstance(event.node, Alu | Intrinsic)
        return self._value(event.sources[position], event.node.sources[position].swizzle[component], lane)

    def _scalar(self, event: Event, scalar: Scalar, lane: int, value: int | None = None) -> Symbolic:
        if isinstance(scalar, Literal):
            return self.graph.constant(scalar.size, scalar.value)
        if isinstance(scalar, Component):
            assert isinstance(event.node, Alu)
            position = [each.value for each in event.node.sources].index(scalar.value)
            return self._value(event.sources[position], scalar.index, lane)
        first, *others = [self._scalar(event, each, lane) for each in scalar.operands]
        result = self.graph.apply(scalar.opcode, first, *others, value=value)
        if is_undefined := self.graph.is_undefined(result):
            self._constrain(event, self.graph.apply("inot", is_undefined), "valid")
        if not self.trace.roles.exact and scalar.opcode in _FLOAT_TESTS and first.size == 32:
            self._constrain(event, self._is_robust(first, others[0]), "valid")
        return result

    def _is_robust(self, a: Symbolic, b: Symbolic) -> Symbolic:
        """Whether a comparison is likely to come out the same however its operands are rounded."""
        op = self.graph.apply
        if not (a.float_inputs | b.float_inputs):
            return self.graph.constant(1, 1)
        is_finite = op("ult", op("umax", op("ishl", a, 1), op("ishl", b, 1)), 2 * _HUGE)
        is_apart = op("uge", op("iadd", op("isub", a, b), _ULPS), 2 * _ULPS)
        return op("iand", is_finite, is_apart)

    def _intrinsic(self, event: Event, node: Intrinsic, component: int, lane: int, value: int) -> Symbolic | None:
        assert node.result
        roles = self.trace.roles
        origin = roles.origins.get(Component(node.result, component))
        if node.name == "load_num_workgroups":
            return self.group_count(component, value)
        if origin and origin.kind == "attribute":
            return self._input(origin, origin, 32, value) if node.result in roles.steering else None
        if origin and origin.kind != "load" and origin in self.recipe.patterns:
            return self.word(origin, value)
        if node.info.space and node.info.space is not Space.IMAGE:
            return self._loaded(event, component, lane) if node.result in roles.steering else None
        if node.sources and node.info.effect in (Effect.PERMUTATION, Effect.SUBGROUP):
            return self._across_lanes(event, node, component, lane, value)
        return None

    def _across_lanes(self, event: Event, node: Intrinsic, component: int, lane: int, value: int) -> Symbolic | None:
        op, graph = self.graph.apply, self.graph
        if node.name in ("inverse_ballot", "mbcnt_amd"):
            return None
        given = event.sources[0].vector[node.sources[0].swizzle[component]].value.tolist()
        active = [each for each in (lane, *range(len(given))) if event.mask >> each & 1]
        if "ballot" in node.name:  # if the lanes agree, they are taken to change together
            bits = event.mask if value in (0, event.mask) else 1 << lane
            sides = (graph.constant(event.size, each) for each in (value | bits, value & ~bits))
            return op("bcsel", self._operand(event, 0, 0, lane), *sides)
        if node.operation == "iadd" and event.size > 1:
            own = self._operand(event, 0, component, lane)
            return None if node.name == "exclusive_scan" else op("iadd", own, value - own.value)
        if "lane" in node.info.sources:
            active.insert(0, int(event.operand(len(node.sources) - 1).value[lane]) % len(given))
        return next((self._operand(event, 0, component, each) for each in active if given[each] == value), None)

    def _address(self, event: Event, lane: int) -> Symbolic:
        """Without a descriptor's base."""
        op, node = self.graph.apply, event.node
        assert isinstance(node, Intrinsic)
        parts = {role: at for at, role in enumerate(node.info.sources)}
        address = self._operand(event, parts["offset"], 0, lane) if parts else self.graph.constant(32, 0)
        if "pointer" in parts:
            address = op("iadd", self._operand(event, parts["pointer"], 0, lane), op("u2u64", address))
        return op("iadd", address, node.number("base")) if node.number("base") else address

    def _loaded(self, event: Event, component: int, lane: int) -> Symbolic | None:
        op, size = self.graph.apply, event.size // 8
        for access in event.accesses:
            part, within = access.part, component * size - access.part.first
            if part.size == size and 0 <= within < size * part.elements and lane in part.lanes:
                break
        else:
            return None
        start = int(flat_addresses(part)[part.lanes.searchsorted(lane)]) + within
        first, last = (self.trace.writer(start + at, access) for at in (0, size - 1))
        writers = [first] * size if first == last else [self.trace.writer(start + at, access) for at in range(size)]
        pieces = [self._byte(*each, start + at) if each else None for at, each in enumerate(writers)]
        total, at = None, 0
        for _, run in groupby(pieces, lambda each: each and each[0]):
            (piece, *others) = run
            if not piece:
                return None
            node, length = piece[0], 8 * (1 + len(others))
            node = self.graph.resized(op("ushr", node, 8 * piece[1]) if piece[1] else node, 8 * size)
            node = op("iand", node, ones(length)) if length < 8 * size else node
            total, at = op("ior", total, op("ishl", node, at)) if total else node, at + length
        if first and (other := first[0].event) and other is not event:
            own, theirs = self._address(event, lane), self._address(other, int(first[0].part.lanes[first[1]]))
            if own.size == theirs.size:
                distance = op("isub", own, theirs)
                self._constrain(event, op("ieq", distance, distance.value), "aliasing")
        return total

    def _byte(self, writer: TracedAccess, position: int, address: int) -> tuple[Symbolic, int] | None:
        """The element that a byte is part of, and its place in that."""
        part, intrinsic, lane = writer.part, writer.part.intrinsic, int(writer.part.lanes[position])
        row, byte = divmod(address - int(flat_addresses(part)[position]), part.size)
        if writer.key in self.recipe.loads and writer.key and intrinsic.result:
            origin = Input("load", intrinsic.result.number, part.first // part.size + row)
            value = int(self.recipe.loads[writer.key][row, lane])
            return self._input(_Element(writer, address - byte), origin, 8 * part.size, value), byte
        if writer.event and intrinsic.info.effect is Effect.STORE and writer.event.sources[0].size == 8 * part.size:
            return self._operand(writer.event, 0, part.first // part.size + row, lane), byte
        return None


@define(eq=False)
class RecentPaths:
    random: Random
    work: float = 0  # so far, in steps of a run that take as long
    _paths: dict[tuple[Trace, int, int], LanePath] = field(factory=dict)  # by wave and lane

    @property
    def traces(self) -> set[Trace]:
        return {each for each, _, _ in self._paths}

    def of(self, recipe: Recipe, trace: Trace, wave: int, mask: int, *, prefers_known: bool = False) -> LanePath:
        """For one of these lanes. The first is often special."""
        lanes = [each for each in range(mask.bit_length()) if mask >> each & 1]
        known = [each for each in lanes if prefers_known and (trace, wave, each) in self._paths]
        key = trace, wave, self.random.choice(known or self.random.choice([lanes[:1], lanes]))
        path = self._paths.pop(key, None)
        if not path:
            path = LanePath(trace, recipe, *key[1:])
            self.work += len(path.values) + len(trace.events) / 100
        self._paths = dict([*self._paths.items(), (key, path)][-16:])
        return path


def _decides(branch: If, loop: Loop | None, block: Block) -> bool:
    inside = [*blocks([branch])]
    return block in inside or bool(loop and any(each.jump for each in inside) and block in blocks(loop.body))
