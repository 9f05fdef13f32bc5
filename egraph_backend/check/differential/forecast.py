"""Estimates what a shader would do on each of many changes to its inputs, for about the price of one run.

Here a lane is one invocation of one candidate. Only what decides a branch, a comparison or an address is computed, a
loop runs twice, and what comes from other invocations is guessed. It only steers the search: a wrong forecast costs a
run, and is never a wrong verdict.
"""

import math
import re
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from attrs import define, field
from numpy.typing import NDArray

from ...interpret.addresses import address_sources
from ...interpret.arithmetic import Arithmetic
from ...interpret.state import Bits, Mask, ones
from ...lang.lane_floats import to_doubles
from ...lang.lane_integers import Lanes
from ...machine.memory_model import Space
from ...nir.intrinsics import Effect
from ...nir.scalarize import Component, Literal, Scalar, scalarize
from ...nir.shader import Alu, Block, Body, Constant, If, Intrinsic, Loop, Source, Value, blocks
from .inputs import Inputs
from .roles import COMPARISONS, Input, Roles

CANDIDATES = 256  # the first is left as it is
INVOCATIONS = 4
_LANES = CANDIDATES * INVOCATIONS
_ZEROS = np.zeros(_LANES, np.uint64)
_DEEPEST = 3  # a loop inside this many runs once
_UNKNOWN_TRIPS = 8
_REMEMBERED = 12  # loads
_SPREAD = np.uint64(0x9E3779B97F4A7C15)  # keeps buffers apart
_ARITHMETIC = re.compile(r"iadd|isub|imul|[iu]mul_high|ishl|[iu]shr|iand|ior|ixor|imad.*")
_Counts = NDArray[np.float64]


class Goal(NamedTuple):
    """A coverage goal: a block entered, or one case of the operands at a line in it."""

    block: Block
    line: int = 0
    case: int = 0


class Forecast(NamedTuple):
    """The last axis of each array is the candidate."""

    goals: list[Goal]
    hits: Mask  # a row for each goal
    steps: _Counts  # of one wave
    stores: Mask
    faults: Mask
    compared: list[int]  # some of the values that were
    loaded: set[Input]  # by any candidate
    work: int  # that this took, in instructions


def forecast(inputs: Inputs, values: Lanes, random: np.random.Generator) -> Forecast:
    """`values` is indexed by the input that steers, the invocation and the candidate."""
    roles = inputs.roles
    changes = dict(zip(roles.steering_inputs, values.reshape(-1, _LANES), strict=True))
    count = math.prod(roles.shader.workgroup_size)
    chosen = np.array([0, 1, random.integers(2, 32), random.integers(count // 2, count)], np.uint64) % np.uint64(count)
    run = _Simulation(roles, inputs, changes, chosen.repeat(CANDIDATES), random)
    with np.errstate(all="ignore"):
        run.body(roles.shader.body, np.ones(_LANES, np.bool_), [])
    goals = [Goal(*site, case) for site, rows in run.hits.items() for case in range(len(rows))]
    steps = run.steps.reshape(INVOCATIONS, -1).max(axis=0)
    hits = np.concatenate([*run.hits.values()])
    return Forecast(goals, hits, steps, _any(run.stores), _any(run.faults), run.compared, run.loaded, run.work)


def _any(lanes: Mask) -> Mask:
    return np.asarray(lanes.reshape(*lanes.shape[:-1], INVOCATIONS, CANDIDATES).any(axis=-2))


@define(eq=False)
class _Iteration:
    continued: Mask = field(factory=lambda: _ZEROS != 0)
    gaps: dict[If, _Counts] = field(factory=dict)  # between the operands of each comparison that can end the loop


@define(eq=False)
class _Simulation:
    roles: Roles
    inputs: Inputs
    changes: Mapping[Input, Lanes]
    index: Lanes  # of the invocation in its workgroup
    random: np.random.Generator
    hits: dict[tuple[Block, int], Mask] = field(factory=dict)
    steps: _Counts = field(factory=lambda: np.zeros(_LANES))
    stores: Mask = field(factory=lambda: _ZEROS != 0)
    faults: Mask = field(factory=lambda: _ZEROS != 0)
    compared: list[int] = field(factory=list)
    loaded: set[Input] = field(factory=set)
    work: int = 0
    _values: dict[tuple[Value, int], Lanes] = field(factory=lambda: defaultdict(lambda: _ZEROS))
    _loads: dict[int, list[tuple[Lanes, Lanes]]] = field(factory=lambda: defaultdict(list))  # by size
    _gaps: dict[Value, _Counts] = field(factory=dict)
    _entered: dict[Block, Mask] = field(factory=dict)

    def body(self, body: Body, mask: Mask, loops: list[_Iteration]) -> Mask:
        for node in body:
            if not mask.any():
                break
            if isinstance(node, Block):
                self._block(node, mask)
                if node.jump:
                    loops[-1].continued |= mask & (node.jump == "continue")
                    return np.zeros_like(mask)
            elif isinstance(node, If):
                taken = self._read(node.condition) != 0
                leaves = any(each.jump == "break" for side in (node.then, node.otherwise) for each in blocks(side[-1:]))
                if loops and leaves and node.condition.value in self._gaps:
                    loops[-1].gaps[node] = self._gaps[node.condition.value]
                mask = self.body(node.then, mask & taken, loops) | self.body(node.otherwise, mask & ~taken, loops)
            else:
                self._loop(node, mask, loops)
        return mask

    def _loop(self, loop: Loop, mask: Mask, around: list[_Iteration]) -> None:
        """How long it goes on after that is told by how fast its exit conditions come closer."""
        iterations = [_Iteration() for _ in range(2 if len(around) < _DEEPEST else 1)]
        for each in iterations:
            before = self.steps
            mask = self.body(loop.body, mask, [*around, each]) | each.continued
        first, left = iterations[0].gaps, np.full(_LANES, np.inf)
        for node, gap in iterations[-1].gaps.items():
            gain = first.get(node, gap) - gap
            left = np.where(gain > 0, np.minimum(left, gap / gain), left)
        self.steps = self.steps + (self.steps - before) * mask * np.where(left < np.inf, left, _UNKNOWN_TRIPS)

    def _block(self, block: Block, mask: Mask) -> None:
        self.work += len(block.instructions) + 1
        self.steps = self.steps + mask * (len(block.instructions) + 1)
        again, self._entered[block] = self._entered.get(block, _ZEROS != 0) & mask, mask
        everyone = np.tile(~_any(~mask), INVOCATIONS)
        self._record(block, 0, mask, [mask, again, everyone, ~everyone])
        for each in block.instructions:
            if isinstance(each, Intrinsic):
                self._intrinsic(block, each, mask)
            elif each.result not in self.roles.steering:
                continue
            elif isinstance(each, Constant):
                self._write(each.result, [np.full(_LANES, value, np.uint64) for value in each.values])
            elif isinstance(each, Alu):
                self._write(each.result, [self._scalar(block, each, scalar, mask)[0] for scalar in scalarize(each)])
        copies = [
            ((phi, at), self._values[source.value, component])
            for phi, source in self.roles.phi_copies.get(block.label, ())
            if phi in self.roles.steering
            for at, component in enumerate(source.swizzle)
        ]
        for key, value in copies:
            self._values[key] = np.where(mask, value, self._values[key])

    def _record(self, block: Block, line: int, mask: Mask, cases: list[Mask]) -> None:
        rows = _any(np.array(cases) & mask)
        self.hits[block, line] = rows | self.hits.get((block, line), rows)

    def _read(self, source: Source) -> Lanes:
        return self._values[source.value, source.swizzle[0]]

    def _write(self, result: Value, components: list[Lanes]) -> None:
        self._values.update({(result, at): each for at, each in enumerate(components)})

    def _scalar(self, block: Block, alu: Alu, scalar: Scalar, mask: Mask) -> tuple[Lanes, int]:
        if isinstance(scalar, Component):
            return self._values[scalar.value, scalar.index], scalar.value.size
        if isinstance(scalar, Literal):
            return np.full(_LANES, scalar.value, np.uint64), scalar.size
        operands, sizes = zip(*(self._scalar(block, alu, each, mask) for each in scalar.operands), strict=True)
        apply, size = Arithmetic(self.roles.settings).operator(scalar.opcode, sizes)
        result = apply(*map(Bits, operands))
        if result.poison is not None:
            self.faults |= mask & (result.poison != 0)
        if scalar.opcode != alu.opcode:
            return result.value, size
        if COMPARISONS.fullmatch(alu.opcode):
            self._record(block, alu.line, mask, self._orders(alu, operands[0], operands[1], sizes[0], mask))
        elif size == 1:
            self._record(block, alu.line, mask, [result.value != 0, result.value == 0])
        elif _ARITHMETIC.fullmatch(alu.opcode):
            a, b = operands[:2]  # on other operands, a wrong opcode or register often gives the right result
            cases = [(a != 0) & (b != 0), (a > 1) & (b > 2) & (a != b), a >> sizes[0] - 1 != 0]
            self._record(block, alu.line, mask, cases)
        return result.value, size

    def _orders(self, alu: Alu, a: Lanes, b: Lanes, size: int, mask: Mask) -> list[Mask]:
        """The cases that tell a comparison from any other, and from one with a neighbouring constant."""
        some = mask.argmax()
        self.compared += [int(a[some]), int(b[some])]
        if alu.opcode.startswith("f"):
            x, y = to_doubles(size, a), to_doubles(size, b)
            return [x < y, x == y, x > y, (x != x) | (y != y)]
        top = np.uint64(1 << size - 1)
        if alu.opcode.startswith("i"):
            a, b = a ^ top, b ^ top
        gap = np.maximum(a, b) - np.minimum(a, b)
        self._gaps[alu.result] = gap.astype(np.float64)
        below, above, far = a < b, a > b, gap > 1
        return [below & far, below & ~far, a == b, above & ~far, above & far, a >= top, b >= top, (a ^ b) >= top]

    def _intrinsic(self, block: Block, intrinsic: Intrinsic, mask: Mask) -> None:
        info, result = intrinsic.info, intrinsic.result
        if info.sources.keys() & {"descriptor", "pointer"} or (info.space is Space.LDS and info.sources):
            self._access(block, intrinsic, mask)
            if info.effect is not Effect.LOAD and info.space is not Space.LDS:
                self.stores |= mask
        if result in self.roles.steering and result:
            values = [self._result(intrinsic, Component(result, at), mask) for at in range(result.components)]
            self._write(result, [each & np.uint64(ones(result.size)) for each in values])

    def _access(self, block: Block, intrinsic: Intrinsic, mask: Mask) -> None:
        sources = address_sources(intrinsic)
        address = self._read(sources[-1])
        if "pointer" in intrinsic.info.sources:
            address, inside = address + self._read(sources[0]), mask
        elif intrinsic.info.space is Space.LDS:
            inside = address + intrinsic.number("base") % 2**32 & ones(32) < self.roles.shader.shared_size
            self.faults |= mask & ~inside
        else:
            inside = address < self.inputs.recipe.buffer_size
        apart = address != np.tile(address[:CANDIDATES], INVOCATIONS)
        self._record(block, intrinsic.line, mask, [inside, inside & apart])

    def _loaded(self, intrinsic: Intrinsic, component: Component, origin: Input, mask: Mask) -> Lanes:
        """The first load of an address decides what is there."""
        base, offset = (self._read(each) for each in address_sources(intrinsic))
        size, value = component.value.size, self.changes[origin]
        self.loaded.add(origin)
        address = base * _SPREAD + offset + np.uint64(component.index * size // 8)
        for earlier, loaded in self._loads[size][-_REMEMBERED:]:
            value = np.where(earlier == address, loaded, value)
        self._loads[size].append((np.where(mask, address, ~_ZEROS), value))
        return value

    def _result(self, intrinsic: Intrinsic, component: Component, mask: Mask) -> Lanes:
        shader = self.roles.shader
        if (origin := self.roles.origins.get(component)) in self.changes and origin:
            return self.changes[origin] if origin.kind != "load" else self._loaded(intrinsic, component, origin, mask)
        lane, (width, height, _) = self.index % shader.abi.wave_size, shader.workgroup_size
        first = self._read(intrinsic.sources[0]) if intrinsic.sources else _ZEROS
        match shader.argument(intrinsic).name if intrinsic.info.effect is Effect.ARGUMENT else intrinsic.name:
            case name if intrinsic.name == "load_vector_arg_amd":
                x, y, z = self.index % width, self.index // width % height, self.index // (width * height)
                return {"x": x, "y": y, "z": z}.get(name.rpartition(".")[2], (x | y << 10 | z << 20).astype(np.uint64))
            case "wave_id":
                return self.index // shader.abi.wave_size << np.uint64(25)
            case "tg_size":
                wave = self.index // shader.abi.wave_size
                return wave * np.uint64(1 << 20 | 1 << 6) + -(-math.prod(shader.workgroup_size) // shader.abi.wave_size)
            case "load_smem_amd":  # a descriptor, for which its place stands
                return self._read(intrinsic.roles["offset"]) + np.uint64(intrinsic.number("base") % 2**32)
            case "load_subgroup_id":
                return self.index // shader.abi.wave_size
            case "load_num_workgroups" | "num_workgroups":
                return self.changes.get(Input("group", component.index), _ZEROS) + self.inputs.later_groups
            case "mbcnt_amd":
                return lane + self._read(intrinsic.roles["addend"])
            case "elect":
                return np.array(lane == 0, np.uint64)
            case "ballot":
                ballot: Lanes = np.bitwise_or.reduce((first * mask << lane).reshape(INVOCATIONS, -1))
                return np.tile(ballot, INVOCATIONS)
            case "inverse_ballot":
                return np.array(first >> lane, np.uint64)
        if intrinsic.info.effect in (Effect.LOAD, Effect.ATOMIC, Effect.SYSTEM_VALUE):
            return self.random.integers(0, 4, INVOCATIONS, np.uint64).repeat(CANDIDATES)
        return first
