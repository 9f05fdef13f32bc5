"""Cost models, and the pricing of a choice graph by one."""

from typing import Protocol

from attrs import frozen

from .choices import ChoiceGraph
from .problem import Option, Problem
from .shapes import Shape


@frozen
class Candidate:
    """A machine instruction that extraction is considering."""

    name: str  # as in target/
    unit: str  # "valu" or "salu"
    encoding: str  # the shortest that fits: "vop2", "vop3", "sdwa", "sop2", ...
    size: int  # in bytes, with its literal
    operands: tuple[str, ...]  # the place of each: "vgpr", "sgpr", "mask", "scc", "inline" or "literal"
    cycles: int  # to issue for the whole wave, relative to a scalar instruction
    latency: int
    wave_size: int
    loop_depth: int  # at which it can run, once it is hoisted as far as its operands allow


class CostModel(Protocol):
    def cost(self, instruction: Candidate) -> float:
        """Finite, and not negative. The same candidate must always get the same cost."""


@frozen
class Weights:
    instruction: float = 0.6
    cycle: float = 0.5
    byte: float = 0.02
    loop: tuple[float, ...] = (1, 4, 8, 12)  # what a cycle counts for, by loop depth

    def cost(self, instruction: Candidate) -> float:
        runs = self.loop[min(instruction.loop_depth, len(self.loop) - 1)]
        return self.instruction + self.byte * instruction.size + self.cycle * runs * instruction.cycles


class Pricing:
    """Asks a model once for each shape and loop depth."""

    def __init__(self, model: CostModel, wave_size: int, vector_passes: int) -> None:
        self._model = model
        self._wave_size = wave_size
        self._vector_passes = vector_passes
        self._costs: dict[tuple[Shape, int], float] = {}

    def problem(self, graph: ChoiceGraph) -> Problem:
        loop_depths = graph.recipes.graph.loop_depths
        classes = []
        for (recipe, _), choices, children in zip(graph.keys, graph.classes, graph.children, strict=True):
            depth = loop_depths[graph.recipes.ready(recipe)]
            options = []
            for choice, below in zip(choices, children, strict=True):
                cost = 0.0
                for shape, count in choice.priced:
                    cost += count * self.cost(shape, depth)
                options.append(Option(cost, below))
            classes.append(options)
        return Problem(classes, list(dict.fromkeys(graph.roots.values())))

    def cost(self, shape: Shape, depth: int) -> float:
        if (shape, depth) not in self._costs:
            spec, unit = shape.spec, shape.spec.unit.value
            cycles = spec.cycles * (self._vector_passes if unit == "valu" else 1)
            self._costs[shape, depth] = self._model.cost(
                Candidate(
                    spec.name,
                    unit,
                    shape.encoding,
                    shape.size,
                    shape.operands,
                    cycles,
                    spec.latency,
                    self._wave_size,
                    depth,
                )
            )
        return self._costs[shape, depth]
