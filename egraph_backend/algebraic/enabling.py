"""The third part of a Mesa rule, an expression in C, as a guard on the float mode."""

import ast
import re
import warnings

from .opcodes import Unsupported

# What is known of the mode where the function returns true, and where it returns false. A shader that demands
# nothing of its denormals is covered by the freedom `any_denormal`.
_MODES = {
    "nir_is_denorm_flush_to_zero": ("flush{}", "true"),
    "nir_is_denorm_preserve": ("not flush{}", "flush{}"),
    "nir_is_rounding_mode_rtz": ("rtz{}", "not rtz{}"),
    "nir_is_rounding_mode_rtne": ("not rtz{}", "true"),
}
_AS_PYTHON = {"->": ".", "&&": " and ", "||": " or ", "!=": "!=", "!": "~", "true": "True", "false": "False"}


def enabling_guard(condition: object) -> tuple[str, list[str]]:
    """It holds wherever some driver's options would enable the rule. With it, the tests that had to be left out."""
    if not isinstance(condition, str):
        raise Unsupported("it is not written in Mesa's notation", f"; its third part must be C, not {condition!r}")
    text = re.sub(r"->|&&|\|\||!=?|\btrue\b|\bfalse\b", lambda found: _AS_PYTHON[found[0]], " ".join(condition.split()))
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text.strip(), mode="eval").body
    except (SyntaxError, ValueError, RecursionError):
        return "true", [condition]
    dropped: list[str] = []
    return _guard(tree, True, dropped), dropped


def _guard(node: ast.expr, holds: bool, dropped: list[str]) -> str:
    match node:
        case ast.Constant(value=value):
            return "true" if bool(value) == holds else "false"
        case ast.UnaryOp(op=ast.Invert()):
            return _guard(node.operand, not holds, dropped)
        case ast.BoolOp():
            parts = [_guard(each, holds, dropped) for each in node.values]
            joint, neutral, decisive = ("and", "true", "false")
            if isinstance(node.op, ast.And) != holds:
                joint, neutral, decisive = ("or", "false", "true")
            rest = [f"({each})" for each in parts if each != neutral]
            return decisive if decisive in parts else f" {joint} ".join(rest) or neutral
        case ast.Call(func=ast.Name(id=name), args=[_, ast.Constant(value=size)]) if name in _MODES:
            return _MODES[name][not holds].format(32 if size == 32 else 16)
    if "options." not in (text := ast.unparse(node)) or "info." in text:
        dropped.append(text.replace(".", "->"))
    return "true"
