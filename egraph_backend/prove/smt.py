"""Writes a graph as SMT-LIB bit vectors and floats."""

from collections.abc import Collection, Iterator, Sequence

from ..lang.terms import Step
from .graph import FRACTION_BITS, Graph, float_operands, gives_float

_SAME_SIZE = {
    "+": "bvadd", "-": "bvsub", "*": "bvmul", "&": "bvand", "|": "bvor", "^": "bvxor", "~": "bvnot",
    "/": "bvudiv", "%": "bvurem", "signed_div": "bvsdiv", "signed_rem": "bvsrem", "concat": "concat",
}  # fmt: skip
_TESTS = {"==": "=", "<": "bvult", "signed_lt": "bvslt"}
_SHIFTS = {"<<": "bvshl", ">>": "bvlshr", "signed_shr": "bvashr"}
_ROUNDED = {"ieee_add": "fp.add", "ieee_mul": "fp.mul", "ieee_div": "fp.div", "ieee_fma": "fp.fma"}
_TO_INTEGRAL = {"ieee_floor": "RTN", "ieee_ceil": "RTP", "ieee_trunc": "RTZ", "ieee_round_even": "RNE"}


def script(graph: Graph, facts: Sequence[int], free: Collection[int] = ()) -> str:
    """Asserts the facts. Node N is `vN`. The nodes in `free`, and the approximate functions, may have any value."""
    return "\n".join([*definitions(graph, facts, free), *(f"(assert (= v{fact} #b1))" for fact in facts)])


def definitions(graph: Graph, roots: Sequence[int], free: Collection[int]) -> Iterator[str]:
    for node in graph.cone(roots):
        step = graph.steps[node]
        sort = f"(_ BitVec {step.size})"
        if step.op == "input" or step.op.startswith("approx_") or node in free:
            yield f"(declare-const v{node} {sort})"
        elif gives_float(step.op):
            # SMT-LIB has one NaN, so this leaves a NaN's bits open.
            yield f"(declare-const v{node} {sort})"
            yield f"(assert (= {_as_float(f'v{node}', step.size)} {_float(graph, step)}))"
        else:
            yield f"(define-fun v{node} () {sort} {_vector(graph, step)})"


def _number(value: int, size: int) -> str:
    return f"(_ bv{value & (1 << size) - 1} {size})"


def _extended(term: str, by: int, kind: str = "zero") -> str:
    return f"((_ {kind}_extend {by}) {term})" if by else term


def _extract(term: str, low: int, size: int) -> str:
    return f"((_ extract {low + size - 1} {low}) {term})"


def _vector(graph: Graph, step: Step) -> str:
    op, size, args, data = step
    if op == "const":
        return _number(data, size)
    names = [f"v{arg}" for arg in args]
    a, operands = names[0], " ".join(names)
    if op in _SAME_SIZE:
        return f"({_SAME_SIZE[op]} {operands})"
    if op in _TESTS:
        return f"(ite ({_TESTS[op]} {operands}) #b1 #b0)"
    match op:
        case "select":
            return f"(ite (= {a} #b1) {names[1]} {names[2]})"
        case "slice":
            return _extract(a, data, size)
        case "<<" | ">>" | "signed_shr":
            wide = max(size, graph.size(args[1]))
            value = _extended(a, wide - size, "sign" if op == "signed_shr" else "zero")
            return _extract(f"({_SHIFTS[op]} {value} {_extended(names[1], wide - graph.size(args[1]))})", 0, size)
        case "mul_high" | "signed_mul_high":
            factors = (_extended(name, size, "zero" if op == "mul_high" else "sign") for name in names)
            return _extract(f"(bvmul {' '.join(factors)})", size, size)
        case "clz" | "ctz":
            count = _number(size, size)
            for zeros in reversed(range(size)):
                bit = _extract(a, zeros if op == "ctz" else size - 1 - zeros, 1)
                count = f"(ite (= {bit} #b1) {_number(zeros, size)} {count})"
            return count
        case "ieee_eq" | "ieee_lt":
            floats = " ".join(_as_float(name, graph.size(args[0])) for name in names)
            return f"(ite (fp.{op.removeprefix('ieee_')} {floats}) #b1 #b0)"
        case "ieee_to_signed" | "ieee_to_unsigned":
            return _to_integer(_as_float(a, graph.size(args[0])), size, op == "ieee_to_signed")
    raise AssertionError(f"the simplifier leaves no `{op}`")


def _format(size: int, more_exponent: int = 0) -> str:
    return f"{size - 1 - FRACTION_BITS[size] + more_exponent} {FRACTION_BITS[size] + 1}"


def _as_float(bits: str, size: int) -> str:
    return f"((_ to_fp {_format(size)}) {bits})"


def _float(graph: Graph, step: Step) -> str:
    op, size, args, toward_zero = step
    mode = "RTZ" if toward_zero else "RNE"
    floats = [_as_float(f"v{arg}", graph.size(arg)) for arg in float_operands(step)]
    if op in _ROUNDED:
        return f"({_ROUNDED[op]} {mode} {' '.join(floats)})"
    if op in _TO_INTEGRAL:
        return f"(fp.roundToIntegral {_TO_INTEGRAL[op]} {floats[0]})"
    if op in ("ieee_min", "ieee_max"):
        a, b = floats
        low, high = (a, b) if op == "ieee_min" else (b, a)
        below = f"(or (fp.lt {low} {high}) (and (fp.isNegative {low}) (fp.isPositive {high})))"
        return f"(ite (or (fp.isNaN {b}) {below}) {a} {b})"
    if op == "ieee_ldexp":
        return f"((_ to_fp {_format(size)}) {mode} {_scaled(floats[0], f'v{args[1]}', size)})"
    source = floats[0] if op == "ieee_convert" else _extended(f"v{args[0]}", 1, "sign" if "_signed" in op else "zero")
    return f"((_ to_fp {_format(size)}) {mode} {source})"


def _scaled(value: str, exponent: str, size: int) -> str:
    """Exactly, in a format with room for any product. Exponents beyond the limit all overflow, or all underflow."""
    exponent_bits = size - 1 - FRACTION_BITS[size]
    limit, bias = 2 << exponent_bits, (4 << exponent_bits) - 1
    low, high = _number(-limit, 32), _number(limit, 32)
    clamped = f"(ite (bvslt {exponent} {low}) {low} (ite (bvslt {high} {exponent}) {high} {exponent}))"
    biased = _extract(f"(bvadd {clamped} {_number(bias, 32)})", 0, exponent_bits + 3)
    power = f"(fp #b0 {biased} {_number(0, FRACTION_BITS[size])})"
    return f"(fp.mul RNE ((_ to_fp {_format(size, 3)}) RNE {value}) {power})"


def _to_integer(value: str, size: int, signed: bool) -> str:
    bits = size - signed
    double = f"((_ to_fp 11 53) RNE {value})"
    limit = _as_float(_number(1023 + bits << 52, 64), 64)
    too_low = f"(fp.leq {double} (fp.neg {limit}))" if signed else f"(fp.isNegative {value})"
    inside = f"((_ fp.to_{'s' if signed else 'u'}bv {size}) RTZ {value})"
    inside = f"(ite {too_low} {_number(signed << bits, size)} {inside})"
    return f"(ite (fp.isNaN {value}) {_number(0, size)} (ite (fp.geq {double} {limit}) {_number((1 << bits) - 1, size)} {inside}))"
