"""Where a cost model comes from: a shipped name, a file of weights, or Python."""

from collections.abc import Callable
from fnmatch import fnmatchcase

from attrs import evolve, frozen

from ..errors import InputError, suggestion
from ..files import TextFile
from ..lang.library import Library
from ..machine.limits import matches
from ..plugins import Plugin, name_of
from ..toml_input import Toml
from .costs import MOST_COST, Candidate, CostModel, Weights

ModelChoice = str | TextFile | Plugin | CostModel | Callable[[Candidate], float]

# Each has one aim. The small weights only break its ties.
_NOTHING = Weights(instruction=0, cycle=0, byte=0, latency=0, vgpr=0, sgpr=0, loop=Weights().loop)
MODELS = {
    "cycles": Weights(),
    "instructions": evolve(_NOTHING, instruction=1, byte=0.001),
    "size": evolve(_NOTHING, byte=1, instruction=0.01),
    "latency": evolve(_NOTHING, latency=1, byte=0.001),
    "registers": evolve(_NOTHING, vgpr=1, sgpr=0.125, instruction=0.05),
}

_FACTORS = ("instruction", "cycle", "byte", "latency", "vgpr", "sgpr")
_ENCODINGS = ("vop1", "vop2", "vopc", "vop3", "vop3p", "sdwa", "sop1", "sop2", "sopc", "sopk")
_PLACES = ("vgpr", "sgpr", "mask", "scc", "inline", "literal")
_MOST_WEIGHT = MOST_COST ** (1 / 4)  # a cost is a sum of products of up to three


@frozen
class _Adjusted:
    """What a file of weights says. Of several patterns that match an instruction, the last counts."""

    weights: Weights
    instructions: dict[str, float]
    cycles: dict[str, int]
    encodings: dict[str, float]
    operands: dict[str, float]

    def cost(self, instruction: Candidate) -> float:
        for pattern, cost in reversed(self.instructions.items()):
            if fnmatchcase(instruction.name, pattern):
                return cost
        for pattern, cycles in self.cycles.items():
            if fnmatchcase(instruction.name, pattern):
                instruction = evolve(instruction, cycles=cycles * instruction.passes)
        extra = self.encodings.get(instruction.encoding, 0) + sum(self.operands.get(p, 0) for p in instruction.operands)
        return self.weights.cost(instruction) + extra


@frozen
class _Function:
    function: Callable[[Candidate], float]

    def cost(self, instruction: Candidate) -> float:
        return self.function(instruction)


def cost_model(choice: ModelChoice, library: Library) -> CostModel:
    if isinstance(choice, TextFile):
        return _read_weights(choice, library)
    if isinstance(choice, str):
        if choice not in MODELS:
            known = f"; give {', '.join(MODELS)}, FILE.toml or MODULE:NAME"
            raise InputError(f"there is no cost model `{choice}`{suggestion(choice, MODELS) or known}")
        return MODELS[choice]
    model = choice.load() if isinstance(choice, Plugin) else choice
    if isinstance(model, CostModel):
        return model
    if not callable(model):
        raise InputError(f"the cost model `{name_of(choice)}` is no function, and has no method `cost`")
    return _Function(model)


def _read_weights(file: TextFile, library: Library) -> _Adjusted:
    root = Toml.parse(file, ("base", "weights", "instructions", "cycles", "encodings", "operands"))
    weights = MODELS[root.get("base", "cycles").choice(MODELS)]
    for name, entry in root.get("weights", {}).with_keys((*_FACTORS, "loop")).entries():
        weights = evolve(weights, **{name: _loop_weights(entry) if name == "loop" else _weight(entry)})  # type: ignore[arg-type]
    by_name = [root.get(key, {}) for key in ("instructions", "cycles")]
    for table in by_name:
        for pattern, entry in table.entries():
            _require_instruction(pattern, entry, library)
    return _Adjusted(
        weights,
        {pattern: _weight(entry) for pattern, entry in by_name[0].entries()},
        {pattern: entry.integer(0, int(_MOST_WEIGHT)) for pattern, entry in by_name[1].entries()},
        {name: _weight(entry) for name, entry in root.get("encodings", {}).with_keys(_ENCODINGS).entries()},
        {name: _weight(entry) for name, entry in root.get("operands", {}).with_keys(_PLACES).entries()},
    )


def _weight(entry: Toml) -> float:
    return entry.number(0, _MOST_WEIGHT)


def _loop_weights(entry: Toml) -> tuple[float, ...]:
    if not entry.items():
        raise entry.error("needs a number for code outside loops, at least")
    return tuple(map(_weight, entry.items()))


def _require_instruction(pattern: str, entry: Toml, library: Library) -> None:
    if isinstance(entry.value, dict):
        raise entry.error('is a table; put a name with a dot in quotes, as in "v_add_u32.clamp"')
    instructions = {name: each for name, each in library.definitions.items() if each.kind == "instruction"}
    named = [each for name, each in instructions.items() if matches(name, [pattern])]
    if not named:
        raise entry.error(f"names no instruction{suggestion(pattern, instructions)}")
    if not any("valu" in each.traits or "salu" in each.traits for each in named):
        raise entry.error("names no ALU instruction, and extraction chooses no others")
