"""Compiles one shader or expression in one call."""

import os
from collections.abc import Collection
from functools import lru_cache

from .capture.options import CaptureOptions
from .compiler import Compiler
from .errors import InputError, Location
from .loading import load_shader
from .nir.expression import expression_shader
from .nir.reader import parse_shader
from .nir.shader import Shader
from .options import Options
from .results import CompiledProgram


def compile_shader(
    shader: str | os.PathLike[str] | Shader,
    target: str | None = None,
    *,
    options: Options | None = None,
    capture: CaptureOptions | None = None,
) -> CompiledProgram:
    """Compiles a file of NIR, GLSL or SPIR-V, or a `Shader`. An ABI file or a `Shader` says what the target is."""
    if not isinstance(shader, Shader):
        shader = load_shader(shader, target=target, capture=capture)
    elif target not in (None, shader.abi.target):
        raise InputError(f"it was made for {shader.abi.target}, not {target}", Location(shader.file))
    return shared_compiler(options or Options()).compile(shader)


def compile_expression(
    text: str, target: str, *, uniform: str | Collection[str] = (), options: Options | None = None
) -> CompiledProgram:
    """Compiles an expression of NIR opcodes. Its variables arrive in VGPRs, or in SGPRs if `uniform` names them."""
    return compile_shader(parse_expression(text, target, uniform=uniform), options=options)


def parse_nir(
    text: str, target: str | None = None, *, abi: str | None = None, index: int | None = None, name: str = "<string>"
) -> Shader:
    """`abi` is the text of an ABI file; without it, the default ABI of `target` applies. Messages cite `name`."""
    return parse_shader(text, name, target, abi, index=index)


def parse_expression(text: str, target: str, *, uniform: str | Collection[str] = ()) -> Shader:
    """`uniform` has names, or is one string with commas between them."""
    return expression_shader(text, target, uniform.replace(",", " ").split() if isinstance(uniform, str) else uniform)


@lru_cache(maxsize=8)
def shared_compiler(options: Options) -> Compiler:
    return Compiler(options)
