"""The program that a subprocess runs: it executes a rule file, and writes the rules as JSON.

Mesa's code generator is replaced by stand-ins that only collect, so the file needs no build tree and no Mako.
"""

import ast
import json
import os
import re
import sys
import traceback
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

_TYPE_SIZES = {"bool": [1, 8, 16, 32], "float": [16, 32, 64]}


class _NoteLines(ast.NodeTransformer):
    """Passes each tuple through a function that notes its line."""

    def visit_Tuple(self, node: ast.Tuple) -> ast.expr:
        self.generic_visit(node)
        if not isinstance(node.ctx, ast.Load) or not 2 <= len(node.elts) <= 4:
            return node
        call = ast.Call(ast.Name("__noted__", ast.Load()), [node, ast.Constant(node.lineno)], [])
        return ast.copy_location(call, node)


def collect(path: str) -> list[dict[str, Any]]:
    lines: dict[int, tuple[int, object]] = {}  # holding a tuple keeps its id from being used again
    passes: list[tuple[str, list[Any]]] = []

    def noted(value: object, line: int) -> object:
        lines[id(value)] = line, value
        return value

    def algebraic_pass(name: str, transforms: Iterable[Any], *_: object, **__: object) -> object:
        passes.append((name, list(transforms)))
        return SimpleNamespace(render=str)

    _stand_in("nir_algebraic", AlgebraicPass=algebraic_pass, ignore_exact=lambda *expression: expression)
    _stand_in("nir_opcodes", type_sizes=_type_sizes)
    sys.argv = [path, "--out", os.devnull]
    sys.path.insert(0, str(Path(path).parent))
    names: dict[str, Any] = {"__name__": "__main__", "__file__": path, "__noted__": noted}
    tree = ast.fix_missing_locations(_NoteLines().visit(ast.parse(Path(path).read_bytes(), path)))
    exec(compile(tree, path, "exec"), names)
    lists = [(name, value) for name, value in names.items() if name.endswith("optimizations")]
    return [
        {"group": group, "line": lines.get(id(rule), (None,))[0], "rule": rule}
        for group, rules in passes or [each for each in lists if isinstance(each[1], list)]
        for rule in rules
    ]


def _stand_in(name: str, **members: object) -> None:
    sys.modules[name] = ModuleType(name)
    vars(sys.modules[name]).update(members)


def _type_sizes(kind: str) -> list[int]:
    sized = re.search(r"\d+", kind)
    return [int(sized[0])] if sized else _TYPE_SIZES.get(kind, [1, 8, 16, 32, 64])


def _main(path: str, output: str) -> None:
    try:
        answer = json.dumps({"rules": collect(path)}, default=lambda value: {"object": type(value).__name__})
    except (Exception, SystemExit) as error:
        frames = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == path]
        line = error.lineno if isinstance(error, SyntaxError) else frames[-1] if frames else None
        cause = error.msg if isinstance(error, SyntaxError) else error
        answer = json.dumps({"error": f"{type(error).__name__}: {cause}", "line": line})
    Path(output).write_text(answer, encoding="utf-8")


if __name__ == "__main__":
    _main(*sys.argv[1:])
