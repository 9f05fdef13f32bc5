"""The ALU opcodes that a shader may use, and why an instruction of another name is refused."""

import re
from functools import cache
from pathlib import Path

from ..lang.declarations import Definition
from ..lang.library import shipped_meanings
from ..support.errors import BackendError, InputError, Location, UnsupportedError

LOWERING_HINT = (
    "this NIR is not lowered yet; use the last dump that RADV prints before it runs ACO (RADV_DEBUG=shaders), or "
    "let `egb capture` make it"
)
_UNLOWERED = re.compile(
    r".*deref.*|vulkan_.*|load_vulkan_descriptor|load_push_constant|load_(local|global)_invocation_.*|get_ssbo_size"
    r"|load_subgroup_(invocation|size|.._mask)|load_num_subgroups|load_workgroup_size|(load|store)_global(_constant)?"
    r"|global_atomic(_swap)?|shuffle_(xor|up|down)|vote_[if]eq|ballot_(bit|find)_.*|(load|store|decl)_reg"
    r"|image_\w+|bindless_image_(size|samples|levels)|load_barycentric_\w+|load_frag_coord|load_vertex_id.*"
)


@cache
def nir_opcodes() -> dict[str, Definition]:
    """Those of verify/nir/, without the ones that the compiler declares for its own use."""
    definitions = shipped_meanings().definitions.items()
    return {
        name: each
        for name, each in definitions
        if each.kind == "op" and Path(each.statement.at.file).parent.name == "nir"
    }


def refusal(name: str, at: Location) -> BackendError | None:
    """The reason why an instruction of this name cannot be compiled, if the name alone tells."""
    if name == "store_output":
        return UnsupportedError(f"`{name}`: a fragment epilog is not supported. If it has none, {LOWERING_HINT}", at)
    if _UNLOWERED.fullmatch(name):
        return InputError(f"`{name}`: {LOWERING_HINT}", at)
    return None
