"""A shader-compiler backend for AMD GPUs in which every rule is proved. docs/library.md describes these names."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .api import compile_expression, compile_shader, load_shader, parse_expression, parse_nir
    from .asm.compiled_program import CompiledProgram
    from .batch import compile_batch
    from .driver.captures import Capture, capture_shader
    from .driver.options import CaptureOptions
    from .extract.costs import Candidate, CostModel, Weights
    from .extract.problem import Problem
    from .machine.chips import TARGETS
    from .nir.builder import ShaderBuilder
    from .nir.shader import Shader
    from .options import Options
    from .pipeline import Compiler
    from .prove.api import ProofOptions, prove
    from .prove.results import ProofResult, Verdict
    from .support.errors import BackendError, InputError, InternalError, ToolError, UnprovedRuleError, UnsupportedError

__all__ = [
    "TARGETS",
    "BackendError",
    "Candidate",
    "Capture",
    "CaptureOptions",
    "CompiledProgram",
    "Compiler",
    "CostModel",
    "InputError",
    "InternalError",
    "Options",
    "Problem",
    "ProofOptions",
    "ProofResult",
    "Shader",
    "ShaderBuilder",
    "ToolError",
    "UnprovedRuleError",
    "UnsupportedError",
    "Verdict",
    "Weights",
    "capture_shader",
    "compile_batch",
    "compile_expression",
    "compile_shader",
    "load_shader",
    "parse_expression",
    "parse_nir",
    "prove",
]

# Each is imported when first used: the compiler, numpy and z3 take longer to load than `egb --help` may.
_HOMES = {
    ".api": ("compile_expression", "compile_shader", "load_shader", "parse_expression", "parse_nir"),
    ".batch": ("compile_batch",),
    ".driver.captures": ("Capture", "capture_shader"),
    ".driver.options": ("CaptureOptions",),
    ".pipeline": ("Compiler",),
    ".support.errors": (
        "BackendError",
        "InputError",
        "InternalError",
        "ToolError",
        "UnprovedRuleError",
        "UnsupportedError",
    ),
    ".extract.costs": ("Candidate", "CostModel", "Weights"),
    ".extract.problem": ("Problem",),
    ".machine.chips": ("TARGETS",),
    ".nir.builder": ("ShaderBuilder",),
    ".nir.shader": ("Shader",),
    ".options": ("Options",),
    ".prove.api": ("ProofOptions", "prove"),
    ".prove.results": ("ProofResult", "Verdict"),
    ".asm.compiled_program": ("CompiledProgram",),
}

if not TYPE_CHECKING:
    # A subpackage is bound here when it is first imported. Get that over with, so that `prove` means the function.
    import_module(".prove", __name__)
    del prove

    def __getattr__(name: str) -> object:
        for home, names in _HOMES.items():
            if name in names:
                return getattr(import_module(home, __name__), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
