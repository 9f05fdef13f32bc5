"""Proves a goal with few input bits by evaluating it on every input."""

import numpy as np

from ..lang.lanes import compile_lanes
from .goals import Goal, Progress, ProofContext


class Exhaustive:
    MAX_BITS = 18

    def __init__(self, ctx: ProofContext, goal: Goal) -> None:
        self._ctx, self._goal = ctx, goal
        self.methods = ["every input"]

    def attempt(self, work: int) -> Progress:
        graph = self._ctx.graph
        read = [node for node in graph.cone(self._goal.facts) if graph.gates[node].op == "input"]
        grids = np.meshgrid(*(np.arange(1 << graph.size(node), dtype=np.uint64) for node in read))
        columns = {node: grid.ravel() for node, grid in zip(read, grids, strict=True)}
        evaluate = compile_lanes(graph.circuit([graph.all_of(self._goal.facts)]))
        (failures,) = evaluate(*(columns.get(node, np.zeros(1, np.uint64)) for node in graph.inputs))
        if not failures.any():
            return Progress.PROVED
        self._ctx.try_as_counterexample({node: int(column[failures.argmax()]) for node, column in columns.items()})
        return Progress.STUCK
