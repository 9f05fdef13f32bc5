"""A shader from any kind of file that the backend takes."""

import os
from pathlib import Path

from .capture.options import SOURCE_SUFFIXES, CaptureOptions
from .errors import InputError, Location, UnsupportedError
from .nir.abi import TARGETS
from .nir.reader import read_shader
from .nir.shader import Shader

_OTHER_STAGES = (".vert", ".frag", ".geom", ".tesc", ".tese", ".mesh", ".task", ".rgen", ".rchit", ".rmiss")


def load_shader(
    path: str | os.PathLike[str],
    *,
    target: str | None = None,
    index: int | None = None,
    capture: CaptureOptions | None = None,
) -> Shader:
    """GLSL (.comp, .glsl) and SPIR-V (.spv) go through RADV. Any other file is NIR, or a log with NIR in it.

    `index` picks one of several compute shaders in a log, counting from 1.
    """
    file, at = Path(path), Location(os.fspath(path))
    if file.suffix in _OTHER_STAGES:
        raise UnsupportedError("only compute shaders are supported", at)
    if file.suffix not in SOURCE_SUFFIXES:
        if capture and capture != CaptureOptions(mesa=capture.mesa):
            raise InputError("--spec, --wave-size, --entry, -D and -I go with GLSL and SPIR-V, not with NIR", at)
        return read_shader(file, target, index=index)
    if index is not None:
        raise InputError("--index picks a shader in a log; in SPIR-V, --entry does", at)
    from .capture.captures import capture_shader  # NIR needs none of it

    return capture_shader(file, target=required_target(target, at), options=capture).shader()


def required_target(target: str | None, at: Location | None = None) -> str:
    if target is None:
        raise InputError(f"{'this' if at else 'an expression'} needs --target: one of {', '.join(TARGETS)}", at)
    return target
