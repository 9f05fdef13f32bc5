"""Cost models, and the pricing of a choice graph by one."""

from functools import partial
from numbers import Real
from typing import Protocol, runtime_checkable

from attrs import frozen

from ..machine.locations import File
from ..machine.machine import Machine
from ..support.errors import InputError
from ..support.plugins import user_failure
from ..translate.uses import Place
from .choices.graph import ChoiceGraph, ChoiceKind
from .choices.variants import Variant, result_files
from .problem import Label, Option, Problem

MOST_COST = 1e16  # so that no sum overflows, which would read as "impossible"

_REGISTER_CLASSES = {
    **{place: place.value for place in (Place.VGPR, Place.SGPR, Place.MASK, Place.SCC)},
    **{Place.INTO_VGPR: "vgpr", Place.INTO_SGPR: "sgpr", Place.TEST_MASK: "mask", Place.TEST_SCC: "scc"},
}


@frozen
class Candidate:
    """A machine instruction that extraction is considering."""

    name: str  # as in target/
    unit: str  # "valu" or "salu"
    encoding: str  # the shortest that fits: "vop2", "vop3", "sdwa", "sop2", ...
    size: int  # in bytes, with its literal
    operands: tuple[str, ...]  # the place of each: "vgpr", "sgpr", "mask", "scc", "inline" or "literal"
    vgprs: int  # that it writes
    sgprs: int
    passes: int  # 2 for a vector instruction in wave64 on a 32-lane SIMD, otherwise 1
    cycles: int  # to issue, all passes together; a scalar instruction takes 1
    latency: int  # cycles until its result can be used
    wave_size: int
    loop_depth: int  # at which it can run, once it is hoisted as far as its operands allow


@runtime_checkable
class CostModel(Protocol):
    def cost(self, instruction: Candidate) -> float:
        """From 0 to MOST_COST. Within one shader it is asked once for each candidate."""


@frozen
class Weights:
    """The defaults are the `cycles` model."""

    instruction: float = 0.6
    cycle: float = 0.5
    byte: float = 0.02
    latency: float = 0.0
    vgpr: float = 0.001  # so that a tie goes to the scalar unit
    sgpr: float = 0.0
    loop: tuple[float, ...] = (1, 4, 8, 12)  # what a cycle counts for, by loop depth
    valu: float = 0.0  # for a vector instruction, on top of `instruction`

    def cost(self, instruction: Candidate) -> float:
        runs = self.loop[min(instruction.loop_depth, len(self.loop) - 1)]
        space = self.byte * instruction.size + self.vgpr * instruction.vgprs + self.sgpr * instruction.sgprs
        issue = self.instruction + (self.valu if instruction.unit == "valu" else 0)
        return issue + space + runs * (self.cycle * instruction.cycles + self.latency * instruction.latency)


class Pricing:
    """Asks a model once for each variant and loop depth."""

    def __init__(self, model: CostModel, name: str, machine: Machine) -> None:
        self._model = model
        self._name = name
        self._machine = machine
        self._costs: dict[tuple[Variant, int], float] = {}

    def problem(self, graph: ChoiceGraph) -> Problem:
        if not isinstance(self._model, Weights):
            self._costs.clear()  # an object of a user's may have been changed since the last shader
        loop_depths = graph.matches.graph.loop_depths
        classes = []
        for (tile, _), choices, children in zip(graph.keys, graph.classes, graph.children, strict=True):
            depth = loop_depths[graph.matches.ready(tile)]
            options = []
            for choice, below in zip(choices, children, strict=True):
                cost = 0.0
                for variant, count in choice.priced:
                    cost += count * self.cost(variant, depth)
                options.append(Option(cost, below))
            classes.append(options)
        return Problem(classes, list(dict.fromkeys(graph.roots.values())), partial(_label, graph))

    def cost(self, variant: Variant, depth: int) -> float:
        cost = self._costs.get((variant, depth))
        if cost is None:
            cost = self._costs[variant, depth] = self._ask(self._candidate(variant, depth))
        return cost

    def _candidate(self, variant: Variant, depth: int) -> Candidate:
        spec, unit, machine = variant.spec, variant.spec.unit.value, self._machine
        by_lane = unit == "valu" and "pseudo_scalar" not in spec.traits
        passes = 2 if by_lane and machine.has("simd32") and machine.wave_size == 64 else 1
        written = [(file, -(-size // 4)) for file, size in result_files(spec, machine)]
        return Candidate(
            name=spec.name,
            unit=unit,
            encoding=variant.encoding,
            size=variant.size,
            operands=variant.operands,
            vgprs=sum(count for file, count in written if file is File.VGPR),
            sgprs=sum(count for file, count in written if file is File.SGPR),
            passes=passes,
            cycles=spec.cycles * passes,
            latency=spec.latency,
            wave_size=machine.wave_size,
            loop_depth=depth,
        )

    def _ask(self, candidate: Candidate) -> float:
        try:
            cost: object = self._model.cost(candidate)
        except Exception as error:
            raise user_failure(f"the cost model `{self._name}` failed on `{candidate.name}`", error) from error
        if not isinstance(cost, Real) or cost < 0 or not cost <= MOST_COST:
            raise InputError(
                f"the cost model `{self._name}` gives {cost!r:.40} for `{candidate.name}` ({candidate.encoding}); "
                f"a cost must be a number from 0 to {MOST_COST:g}"
            )
        return float(cost)


def _label(graph: ChoiceGraph, number: int, index: int) -> Label:
    choice, (value, place) = graph.classes[number][index], graph.keys[number]
    variant = choice.priced[0][0] if choice.priced else None
    return Label(
        variant.spec.name if variant and choice.kind is ChoiceKind.INSTRUCTION else choice.kind.value,
        variant.spec.unit.value if variant else "",
        _REGISTER_CLASSES.get(place, "") if place else "",
        graph.matches.graph.sizes[value] if isinstance(value, int) else value.size,
        variant.encoding if variant else "",
        choice.match.rule if choice.match else "",
    )
