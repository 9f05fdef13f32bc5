"""Evaluates circuits on Python integers: for folding constants, deciding guards and running scalar instructions."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

from .primitives import is_float
from .scalar_floats import scalar_float
from .terms import Circuit

ScalarFunction = Callable[..., tuple[int, ...]]

# a, b, c: the operands; sa, sb: the first two as signed numbers; n: the size; ones: all its bits.
_SOURCE = {
    "+": "({a} + {b}) & {ones}",
    "-": "({a} - {b}) & {ones}",
    "*": "({a} * {b}) & {ones}",
    "&": "{a} & {b}",
    "|": "{a} | {b}",
    "^": "{a} ^ {b}",
    "~": "{a} ^ {ones}",
    "/": "{a} // {b} if {b} else {ones}",
    "%": "{a} % {b} if {b} else {a}",
    "signed_div": "divide({sa}, {sb}) & {ones}",
    "signed_rem": "({sa} - divide({sa}, {sb}) * {sb}) & {ones}",
    "mul_high": "({a} * {b}) >> {n}",
    "signed_mul_high": "({sa} * {sb} >> {n}) & {ones}",
    "<<": "({a} << {b}) & {ones} if {b} < {n} else 0",
    ">>": "{a} >> {b}",
    "signed_shr": "({sa} >> {b}) & {ones}",
    "==": "1 if {a} == {b} else 0",
    "<": "1 if {a} < {b} else 0",
    "signed_lt": "1 if {sa} < {sb} else 0",
    "select": "{b} if {a} else {c}",
    "zext": "{a}",
    "sext": "{sa} & {ones}",
    "slice": "({a} >> {data}) & {ones}",
    "concat": "{a} << {size_b} | {b}",
    "clz": "{n} - {a}.bit_length()",
    "ctz": "({a} & -{a}).bit_length() - 1 if {a} else {n}",
    "popcount": "{a}.bit_count()",
    "reverse": "int(format({a}, '0{n}b')[::-1], 2)",
    "const": "{data}",
}


@lru_cache(maxsize=8192)
def compile_scalar(circuit: Circuit) -> ScalarFunction:
    """A function from one unsigned integer for each input to a tuple with one for each output."""
    names: dict[str, Any] = {"divide": _divide}
    lines = [f"def evaluate({', '.join(f'v{index}' for index in range(circuit.inputs))}):"]
    for index, gate in enumerate(circuit.gates[circuit.inputs :], start=circuit.inputs):
        sizes = [circuit.gates[arg].size for arg in gate.args]
        if is_float(gate.op):
            names[f"f{index}"] = scalar_float(gate, sizes[0]) or partial(_on_one_lane, Circuit.of_gate(gate, sizes))
            lines.append(f" v{index} = f{index}({', '.join(f'v{arg}' for arg in gate.args)})")
            continue
        words: dict[str, object] = {"n": gate.size, "ones": (1 << gate.size) - 1, "data": gate.data}
        for letter, arg, size in zip("abc", gate.args, sizes, strict=False):
            sign = 1 << size - 1
            words |= {letter: f"v{arg}", f"s{letter}": f"((v{arg} ^ {sign}) - {sign})", f"size_{letter}": size}
        lines.append(f" v{index} = {_SOURCE[gate.op].format_map(words)}")
    lines.append(f" return ({''.join(f'v{output}, ' for output in circuit.outputs)})")
    exec("\n".join(lines), names)  # the source holds only the templates above and integers
    function: ScalarFunction = names["evaluate"]
    return function


def _divide(dividend: int, divisor: int) -> int:
    if not divisor:
        return 1 if dividend < 0 else -1
    quotient = abs(dividend) // abs(divisor)
    return quotient if (dividend < 0) == (divisor < 0) else -quotient


def _on_one_lane(circuit: Circuit, *args: int) -> int:
    """numpy is imported only when one of the rarer float primitives is evaluated."""
    import numpy as np

    from .lanes import compile_lanes

    return int(compile_lanes(circuit)(*(np.array([arg], np.uint64) for arg in args))[0][0])
