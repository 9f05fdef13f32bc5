"""Evaluates circuits on numpy arrays, a lane in each element: for the interpreter, the emulator and the prover."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import numpy as np

from .lane_floats import float_primitive
from .lane_integers import INTEGER_PRIMITIVES, Lanes
from .terms import Circuit, Gate

LanesFunction = Callable[..., tuple[Lanes, ...]]

# a, b, c: the operands; ones: all the bits of the result; sign: the top bit of a.
_INLINE = {
    "+": "({a} + {b}){wrap}",
    "-": "({a} - {b}){wrap}",
    "*": "({a} * {b}){wrap}",
    "&": "{a} & {b}",
    "|": "{a} | {b}",
    "^": "{a} ^ {b}",
    "~": "{a} ^ {ones}",
    "<<": "({a} << {b}){wrap}",
    ">>": "{a} >> {b}",
    "==": "{a} == {b}",
    "<": "{a} < {b}",
    "signed_lt": "({a} ^ {sign}) < ({b} ^ {sign})",
    "select": "where({a}, {b}, {c})",
    "zext": "{a}",
    "sext": "(({a} ^ {sign}) - {sign}){wrap}",
    "slice": "({a}{down}){wrap}",
    "concat": "{a} << {size_b} | {b}",
}
_TESTS = ("==", "<", "signed_lt")


@lru_cache(maxsize=8192)
def compile_lanes(circuit: Circuit) -> LanesFunction:
    """A function from one uint64 array for each input to a tuple with one for each output.

    Inputs have no bits above their size. They have a common length, which the outputs have too, or length 1.
    An output may be the same array as an input.
    """
    names: dict[str, Any] = {"where": np.where, "uint64": np.uint64, "broadcast": _broadcast}
    inputs = [f"v{index}" for index in range(circuit.inputs)]
    lines = [f"def evaluate({', '.join(inputs)}):"]
    needed, as_numbers = _uses(circuit)
    reads = [1 << index for index in range(circuit.inputs)]  # the inputs that each gate depends on
    for index, gate in enumerate(circuit.gates[circuit.inputs :], start=circuit.inputs):
        reads.append(0)
        for arg in gate.args:
            reads[index] |= reads[arg]
        if index not in needed:
            continue
        source = _source(gate, [circuit.gates[arg].size for arg in gate.args], names)
        if gate.op in _TESTS and index in as_numbers:
            source = f"({source}).astype(uint64)"
        if reads[index]:
            lines.append(f" v{index} = {source}")
        else:
            with np.errstate(all="ignore"):
                names[f"v{index}"] = np.array(eval(source, names), np.uint64).reshape(())
    every_input = (1 << circuit.inputs) - 1
    outputs = [
        f"v{at}" if reads[at] and reads[at] == every_input else f"broadcast(v{at}, {', '.join(inputs)})"
        for at in circuit.outputs
    ]
    lines.append(f" return ({''.join(f'{output}, ' for output in outputs)})")
    exec("\n".join(lines), names)  # the source holds only the templates above and integers
    function: LanesFunction = names["evaluate"]
    # Arrays of integers wrap in silence; floats and numpy's scalars do not.
    may_warn = any(gate.op not in ("input", "const", *_INLINE) for gate in circuit.gates)
    return np.errstate(all="ignore")(function) if may_warn else function


def _uses(circuit: Circuit) -> tuple[set[int], set[int]]:
    """The gates that the outputs depend on, and those that are more than the condition of a select."""
    needed, as_numbers = set(circuit.outputs), set(circuit.outputs)
    for index in reversed(range(len(circuit.gates))):
        if index in needed:
            gate = circuit.gates[index]
            needed.update(gate.args)
            as_numbers.update(gate.args[1:] if gate.op == "select" else gate.args)
    return needed, as_numbers


def _source(gate: Gate, sizes: list[int], names: dict[str, Any]) -> str:
    def number(value: int) -> str:
        # numpy is quickest with an array of no dimensions.
        names.setdefault(f"k{value}", np.array(value, np.uint64))
        return f"k{value}"

    if gate.op == "const":
        return number(gate.data)
    args = [f"v{arg}" for arg in gate.args]
    if gate.op not in _INLINE:
        name = f"f{len(names)}"
        integer = INTEGER_PRIMITIVES.get(gate.op)
        names[name] = partial(integer, gate.size) if integer else float_primitive(gate, sizes[0])
        return f"{name}({', '.join(args)})"
    ones = number((1 << gate.size) - 1)
    return _INLINE[gate.op].format(
        **dict(zip("abc", args, strict=False)),
        ones=ones,
        wrap=f" & {ones}" if gate.size < 64 else "",
        down=f" >> {number(gate.data)}" if gate.data else "",
        sign=number(1 << sizes[0] - 1),
        size_b=number(sizes[-1]),
    )


def _broadcast(value: Lanes, *inputs: Lanes) -> Lanes:
    length = next((len(each) for each in inputs if len(each) != 1), 1)
    return value if value.shape == (length,) else np.full(length, value, np.uint64)
