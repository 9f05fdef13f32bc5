"""Where a cost model comes from: a shipped name, a file of weights, or Python."""

from collections.abc import Callable, Mapping
from fnmatch import fnmatchcase
from functools import partial
from inspect import signature
from types import MappingProxyType, SimpleNamespace
from typing import Annotated, Any, TypedDict

from attrs import Factory, evolve, frozen

from ..lang.library import Library
from ..machine.chips import matches
from ..support.errors import InputError, suggestion
from ..support.files import TextFile
from ..support.plugins import Plugin, name_of, user_failure
from ..support.schema import Document, between, one_of, with_keys
from .costs import MOST_COST, Candidate, CostModel, Weights

ModelChoice = str | TextFile | Plugin | CostModel | Callable[[Candidate], float]

# Each has one aim. The small weights only break its ties.
_NOTHING = Weights(instruction=0, cycle=0, byte=0, latency=0, vgpr=0, sgpr=0)
MODELS = {
    # A vector instruction costs more than two scalar ones, and one at a quarter of the rate more than two at full rate.
    "vector": Weights(instruction=0.25, cycle=0.85, valu=1.2),
    "cycles": Weights(),
    "instructions": evolve(_NOTHING, instruction=1, byte=0.001),
    "size": evolve(_NOTHING, byte=1, instruction=0.01),
    "latency": evolve(_NOTHING, latency=1, byte=0.001),
    "registers": evolve(_NOTHING, vgpr=1, sgpr=0.125, instruction=0.05),
}

_ENCODINGS = ("vop1", "vop2", "vopc", "vop3", "vop3p", "sdwa", "sop1", "sop2", "sopc", "sopk")
_PLACES = ("vgpr", "sgpr", "mask", "scc", "inline", "literal")
_MOST_WEIGHT = MOST_COST ** (1 / 4)  # a cost is a sum of products of up to three
_Weight = Annotated[float, between(0, _MOST_WEIGHT)]


class _Factors(TypedDict, total=False):
    instruction: _Weight
    cycle: _Weight
    byte: _Weight
    latency: _Weight
    vgpr: _Weight
    sgpr: _Weight
    valu: _Weight
    loop: Annotated[list[_Weight], tuple]


@frozen
class _WeightsFile:
    base: Annotated[str, one_of(MODELS)] = "cycles"
    weights: _Factors = Factory(_Factors)
    instructions: dict[str, _Weight] = Factory(dict)
    cycles: dict[str, Annotated[int, between(0, int(_MOST_WEIGHT))]] = Factory(dict)
    encodings: Annotated[dict[str, _Weight], with_keys(_ENCODINGS)] = Factory(dict)
    operands: Annotated[dict[str, _Weight], with_keys(_PLACES)] = Factory(dict)


@frozen
class _Adjusted:
    """Of several patterns that match an instruction, the last counts."""

    weights: Weights
    file: _WeightsFile

    def cost(self, instruction: Candidate) -> float:
        for pattern, cost in reversed(self.file.instructions.items()):
            if fnmatchcase(instruction.name, pattern):
                return cost
        for pattern, cycles in self.file.cycles.items():
            if fnmatchcase(instruction.name, pattern):
                instruction = evolve(instruction, cycles=cycles * instruction.passes)
        operands = sum(self.file.operands.get(place, 0) for place in instruction.operands)
        return self.weights.cost(instruction) + (self.file.encodings.get(instruction.encoding, 0) + operands)


def cost_model(
    choice: ModelChoice, library: Library, parameters: Mapping[str, object] = MappingProxyType({})
) -> CostModel:
    """The parameters are weights, or for a model in Python, keyword arguments of its class or function."""
    if isinstance(choice, TextFile):
        adjusted = _read_weights(choice, library)
        return evolve(adjusted, weights=_with_parameters(adjusted.weights, parameters))
    if isinstance(choice, str):
        if choice not in MODELS:
            known = f"; give {', '.join(MODELS)}, FILE.toml or MODULE:NAME"
            raise InputError(f"there is no cost model `{choice}`{suggestion(choice, MODELS) or known}")
        return _with_parameters(MODELS[choice], parameters)
    model = choice.find() if isinstance(choice, Plugin) else choice
    if isinstance(model, type):
        try:
            model, parameters = model(**parameters), {}
        except Exception as error:
            raise user_failure(f"`{name_of(choice)}` cannot be loaded", error) from error
    if isinstance(model, Weights):
        return _with_parameters(model, parameters)
    if isinstance(model, CostModel) and not parameters:
        return model
    function = model.cost if isinstance(model, CostModel) else model
    if not callable(function):
        raise InputError(f"the cost model `{name_of(choice)}` is no function, and has no method `cost`")
    try:
        if parameters:
            signature(function).bind(None, **parameters)
    except (TypeError, ValueError) as error:
        raise InputError(f"the cost model `{name_of(choice)}` does not take these parameters: {error}") from None
    return SimpleNamespace(cost=partial(function, **parameters))


def _with_parameters(weights: Weights, parameters: Mapping[str, Any]) -> Weights:
    for name, value in parameters.items():
        if name not in (known := list(_Factors.__annotations__)):
            hint = suggestion(name, known) or f"; it has {', '.join(known)}"
            raise InputError(f"the cost model has no parameter `{name}`{hint}")
        numbers = value if name == "loop" and isinstance(value, tuple) else (value,)
        if not numbers or not all(type(each) in (int, float) and 0 <= each <= _MOST_WEIGHT for each in numbers):
            raise InputError(f"the cost parameter `{name}` must be a number from 0 to {_MOST_WEIGHT:g}, not {value!r}")
        changes: dict[str, Any] = {name: numbers if name == "loop" else value}
        weights = evolve(weights, **changes)
    return weights


def _read_weights(file: TextFile, library: Library) -> _Adjusted:
    document = Document.toml(file)
    for key in ("instructions", "cycles"):
        for pattern, value in table.items() if isinstance(table := document.data.get(key), dict) else ():
            if cause := _fault_of_pattern(pattern, value, library):
                raise document.error(cause, key, pattern)
    given = document.read(_WeightsFile)
    changes: dict[str, Any] = dict(given.weights)
    if changes.get("loop") == ():
        raise document.error("needs a number for code outside loops, at least", "weights", "loop")
    return _Adjusted(evolve(MODELS[given.base], **changes), given)


def _fault_of_pattern(pattern: str, value: object, library: Library) -> str:
    if isinstance(value, dict):
        return 'is a table; put a name with a dot in quotes, as in "v_add_u32.clamp"'
    instructions = {name: each for name, each in library.definitions.items() if each.kind == "instruction"}
    named = [each for name, each in instructions.items() if matches(name, [pattern])]
    if not named:
        return f"names no instruction{suggestion(pattern, instructions)}"
    is_alu = any("valu" in each.traits or "salu" in each.traits for each in named)
    return "" if is_alu else "names no ALU instruction, and extraction chooses no others"
