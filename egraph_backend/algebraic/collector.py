"""The program that a subprocess runs: it executes the rule file on its standard input, and writes the rules as JSON.

Mesa's code generator is replaced by stand-ins that only collect, so the file needs no build tree and no Mako.
"""

import ast
import itertools
import json
import math
import os
import re
import struct
import sys
import traceback
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

_TYPE_SIZES = {"bool": [1, 8, 16, 32], "float": [16, 32, 64]}


def _type_sizes(kind: str) -> list[int]:
    sized = re.search(r"\d+", kind)
    return [int(sized[0])] if sized else _TYPE_SIZES.get(kind, [1, 8, 16, 32, 64])


_GENERATOR = {
    "ignore_exact": lambda *expression: expression,
    "TestStatus": SimpleNamespace(PASS=0, XFAIL=1, UNSUPPORTED=2),
}
# What the top of nir_opt_algebraic.py declares, so that a piece from its middle runs alone.
_PRELUDE: dict[str, object] = {
    **{letter: letter for letter in "abcde"},
    **{module.__name__: module for module in (itertools, math, struct)},
    **{
        f"denorm_ftz_{size}": f"nir_is_denorm_flush_to_zero(info->float_controls_execution_mode, {size})"
        for size in _TYPE_SIZES["float"]
    },
    **_GENERATOR,
    "NAN": math.nan,
    "pi": math.pi,
    "has_fmulz": "options->has_fmulz",
    "type_sizes": _type_sizes,
}
_LISTS = ("optimizations", "late_optimizations", "before_ffma_optimizations", "before_lower_int64_optimizations")


class _Instrument(ast.NodeTransformer):
    """Notes the line of each tuple that is written or returned, and keeps the tuples and lists that stand alone."""

    def visit_Tuple(self, node: ast.Tuple) -> ast.expr:
        self.generic_visit(node)
        return _call("__noted__", node) if isinstance(node.ctx, ast.Load) else node

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        return _call("__noted__", node)

    def visit_Expr(self, node: ast.Expr) -> ast.Expr:
        is_data = isinstance(node.value, ast.Tuple | ast.List | ast.ListComp | ast.BinOp)
        self.generic_visit(node)
        if is_data:
            node.value = _call("__bare__", node.value)
        return node


def _call(name: str, node: ast.expr) -> ast.expr:
    return ast.copy_location(ast.Call(ast.Name(name, ast.Load()), [node, ast.Constant(node.lineno)], []), node)


def collect(text: str, path: str) -> list[dict[str, Any]]:
    lines: dict[int, tuple[int, object]] = {}  # holding a tuple keeps its id from being used again
    passes: list[tuple[str, list[Any]]] = []
    bare: list[Any] = []

    def noted(value: object, line: int) -> object:
        if isinstance(value, tuple):
            lines.setdefault(id(value), (line, value))
        return value

    def stands_alone(value: Any, _line: int) -> None:
        is_several = isinstance(value, list) or (isinstance(value, tuple) and value and _is_rule(value[0]))
        bare.extend(value if is_several else [value])

    def algebraic_pass(name: str, transforms: Iterable[Any], *_: object, **__: object) -> object:
        passes.append((name, list(transforms)))
        return SimpleNamespace(render=str)

    _stand_in("nir_algebraic", AlgebraicPass=algebraic_pass, **_GENERATOR)
    _stand_in("nir_opcodes", type_sizes=_type_sizes)
    sys.argv = [path, "--out", os.devnull]
    sys.path.insert(0, str(Path(path).parent))
    names = {**_PRELUDE, **{name: [] for name in _LISTS}, "__name__": "__main__", "__file__": path}
    names |= {"__noted__": noted, "__bare__": stands_alone}
    exec(compile(ast.fix_missing_locations(_Instrument().visit(_parse(text, path))), path, "exec"), names)
    found: dict[object, dict[str, Any]] = {}
    for group, rules in passes or [("optimizations", bare), *_lists(names)]:
        for rule in rules:
            key = len(found) if passes else id(rule)  # one list may have been added to another
            found.setdefault(key, {"group": group, "line": lines.get(id(rule), (None,))[0], "rule": rule})
    return list(found.values())


def _parse(text: str, path: str) -> ast.Module:
    """What is pasted from the middle of a file keeps its indentation, which is taken off."""
    lines = text.split("\n")
    while True:
        try:
            return ast.parse("\n".join(lines), path)
        except IndentationError as error:
            first = (error.lineno or 1) - 1
            indent = re.match(r"\s*", lines[first])
            if error.msg != "unexpected indent" or not indent or not indent[0]:
                raise
            for at in range(first, len(lines)):
                if lines[at].partition("#")[0].strip() and not lines[at].startswith(indent[0]):
                    break
                lines[at] = lines[at].removeprefix(indent[0])


def _lists(names: dict[str, Any]) -> Iterator[tuple[str, list[Any]]]:
    for name, value in names.items():
        if isinstance(value, list) and (name.endswith("optimizations") or any(map(_is_rule, value))):
            yield name, value


def _is_rule(value: object) -> bool:
    match value:
        case ((str(), _, *_), _, *_):
            return True
    return False


def _stand_in(name: str, **members: object) -> None:
    sys.modules[name] = ModuleType(name)
    vars(sys.modules[name]).update(members)


def _main(path: str, output: str) -> None:
    try:
        rules = collect(sys.stdin.buffer.read().decode(), path)
        answer = json.dumps({"rules": rules}, default=lambda value: {"object": type(value).__name__})
    except (Exception, SystemExit) as error:
        frames = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == path]
        line = error.lineno if isinstance(error, SyntaxError) else frames[-1] if frames else None
        cause = error.msg if isinstance(error, SyntaxError) else error
        answer = json.dumps({"error": f"{type(error).__name__}: {cause}", "line": line})
    Path(output).write_text(answer, encoding="utf-8")


if __name__ == "__main__":
    _main(*sys.argv[1:])
