"""Reads or compiles one shader or expression in one call."""

import os
from collections.abc import Collection
from functools import lru_cache
from pathlib import Path

from attrs import evolve

from .asm.compiled_program import CompiledProgram
from .asm.logged_target import require_logged_target
from .driver.options import SOURCE_SUFFIXES, CaptureOptions, refuse_other_sources, shader_name
from .nir.expression import expression_shader
from .nir.log import split_numbered
from .nir.shader import Shader
from .options import Options
from .pipeline import Compiler
from .support.errors import InputError, Location


def compile_shader(
    shader: str | os.PathLike[str] | Shader,
    target: str | None = None,
    *,
    options: Options | None = None,
    capture: CaptureOptions | None = None,
) -> CompiledProgram:
    """Compiles a file of NIR, GLSL or SPIR-V, or a `Shader`. An ABI file or a `Shader` says what the target is."""
    shader = as_shader(shader, target, capture)
    return shared_compiler(options or Options()).compile(shader)


def as_shader(shader: str | os.PathLike[str] | Shader, target: str | None, capture: CaptureOptions | None) -> Shader:
    if not isinstance(shader, Shader):
        return load_shader(shader, target=target, capture=capture)
    if target not in (None, shader.abi.target):
        raise InputError(f"it was made for {shader.abi.target}, not {target}", Location(shader.file))
    return shader


def compile_expression(
    text: str, target: str, *, uniform: str | Collection[str] = (), options: Options | None = None
) -> CompiledProgram:
    """Compiles an expression of NIR opcodes. Its variables arrive in VGPRs, or in SGPRs if `uniform` names them."""
    return compile_shader(parse_expression(text, target, uniform=uniform), options=options)


def load_shader(
    path: str | os.PathLike[str],
    *,
    target: str | None = None,
    index: int | None = None,
    capture: CaptureOptions | None = None,
) -> Shader:
    """GLSL (.comp, .glsl, .vert, .frag) and SPIR-V (.spv) go through RADV. Any other file is NIR, or a log.

    `index` picks one of several shaders in a log, counting from 1; so does a path such as `radv.log#12`.
    """
    (file, number), at = split_numbered(Path(path)), Location(os.fspath(path))
    index = number or index
    refuse_other_sources(file)
    if file.suffix not in SOURCE_SUFFIXES:
        if capture and capture != CaptureOptions(mesa=capture.mesa):
            raise InputError("flags of a capture, such as --spec, go with GLSL and SPIR-V, not with NIR", at)
        from .nir.reader import read_shader  # an expression does without the reader

        require_logged_target(shader := read_shader(file, target, index=index))
        return evolve(shader, name=shader_name(Path(path))) if number else shader
    if index is not None:
        raise InputError("--index picks a shader in a log; in SPIR-V, --entry does", at)
    from .driver.captures import capture_shader

    return capture_shader(file, target=required_target(target, at), options=capture).shader()


def required_target(target: str | None, at: Location | None = None) -> str:
    if target is None:
        raise InputError(f"{'this' if at else 'an expression'} needs --target; `egb targets` lists them", at)
    return target


def parse_nir(
    text: str, target: str | None = None, *, abi: str | None = None, index: int | None = None, name: str = "<string>"
) -> Shader:
    """`abi` is the text of an ABI file; without it, the default ABI of `target` applies. Messages cite `name`."""
    from .nir.reader import parse_shader

    require_logged_target(shader := parse_shader(text, name, target, abi, index=index))
    return shader


def parse_expression(text: str, target: str, *, uniform: str | Collection[str] = ()) -> Shader:
    """`uniform` has names, or is one string with commas between them."""
    return expression_shader(text, target, uniform.replace(",", " ").split() if isinstance(uniform, str) else uniform)


@lru_cache(maxsize=8)
def shared_compiler(options: Options) -> Compiler:
    return Compiler(options)
