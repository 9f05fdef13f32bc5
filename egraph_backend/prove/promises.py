"""The claim of a rule that selects an approximate opcode: its code is as accurate as NIR promises."""

from collections.abc import Iterator

from attrs import evolve

from ..lang.meanings import Meanings
from .framing import Frame


def promise_of(frame: Frame) -> str | None:
    """The helper that the right side must meet, if the rule has instructions for a bare opcode that names one."""
    instance, left = frame.instance, frame.instance.left
    selects = any(function.definition.kind == "instruction" for function in instance.functions)
    if not (left.function and selects) or frame.is_real or any(arg.op != "input" for arg in left.args):
        return None
    return next(map(str, left.function.definition.traits.get("promises", ())), None)


def accuracies(frame: Frame) -> Iterator[int]:
    """What verify/accuracy.defs assumes of each approximation on the right side."""
    graph = frame.graph
    for node in graph.cone([frame.value(frame.instance.right)]):
        op, _, args, _ = graph.steps[node]
        if op.startswith("approx_"):
            yield _holds(frame, frame.meanings, op.replace("approx_", "accuracy_of_"), [*args, node])


def is_kept(frame: Frame, promise: str) -> int:
    own, instance = frame.meanings, frame.instance
    modes = [own]
    if "any_denormal" in instance.rule.freedoms:
        settings = (evolve(own.settings, flush32=flush, flush16=flush) for flush in (False, True))
        modes = [Meanings(own.library, each) for each in settings]
    operands = [*map(frame.value, instance.left.args), frame.value(instance.right)]
    return frame.graph.any_of([_holds(frame, mode, promise, operands) for mode in modes])


def _holds(frame: Frame, meanings: Meanings, name: str, operands: list[int]) -> int:
    function = meanings.function(name, list(map(frame.graph.size, operands)))
    return frame.within(function, function.results[0], operands)
