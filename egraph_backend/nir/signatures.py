"""The opcodes and intrinsics that a compute shader may use, and the shapes that the intrinsics take and give."""

import re
from functools import cache
from pathlib import Path

from attrs import frozen

from ..errors import BackendError, InputError, Location, UnsupportedError
from ..lang.declarations import Definition
from ..lang.library import shipped_meanings
from .shader import Intrinsic

# A shape is a size, with `xN` for a vector. `T` is any shape, the same throughout one intrinsic; `D` is too, but
# not boolean; so is `A`, a scalar of 32 or 64 bits. `P` is a pair of those, and `W` a word or a vector of words.
_SIGNATURES = {
    "load_scalar_arg_amd load_vector_arg_amd": "-> W",
    "load_workgroup_id load_num_workgroups": "-> 32x3",
    "load_subgroup_id first_invocation last_invocation shared_append_amd shared_consume_amd": "-> 32",
    "barrier": "->",
    "load_smem_amd": "A 32 -> W",
    "load_ubo load_ssbo": "32x4 32 -> D",
    "store_ssbo": "D 32x4 32 ->",
    "ssbo_atomic": "32x4 32 A -> A",
    "ssbo_atomic_swap": "32x4 32 A A -> A",
    "load_global_amd": "64 32 -> D",
    "store_global_amd": "D 64 32 ->",
    "global_atomic_amd": "64 A 32 -> A",
    "global_atomic_swap_amd": "64 A A 32 -> A",
    "load_shared load_scratch load_constant": "32 -> D",
    "store_shared store_scratch": "D 32 ->",
    "load_shared2_amd": "32 -> P",
    "store_shared2_amd": "P 32 ->",
    "shared_atomic": "32 A -> A",
    "shared_atomic_swap": "32 A A -> A",
    "ballot ballot_relaxed": "1 -> A",
    "inverse_ballot": "A -> 1",
    "elect": "-> 1",
    "vote_all vote_any quad_vote_all quad_vote_any": "1 -> 1",
    "read_invocation shuffle rotate quad_broadcast": "T 32 -> T",
    "read_first_invocation as_uniform reduce inclusive_scan exclusive_scan": "T -> T",
    "quad_swap_horizontal quad_swap_vertical quad_swap_diagonal quad_swizzle_amd masked_swizzle_amd": "T -> T",
    "dpp16_shift_amd": "D -> D",
    "write_invocation_amd": "D D 32 -> D",
    "lane_permute_16_amd": "32 32 32 -> 32",
    "mbcnt_amd": "A 32 -> 32",
}
_SHAPE_VARIABLES = {"T": r".*", "D": r"(8|16|32|64)(x\d+)?", "A": r"32|64", "W": r"32(x\d+)?", "P": r"(32|64)x2"}

REDUCTIONS = ("iadd", "imul", "imin", "imax", "umin", "umax", "iand", "ior", "ixor", "fadd", "fmul", "fmin", "fmax")
IDEMPOTENT = ("imin", "imax", "umin", "umax", "iand", "ior")  # not fmin or fmax, which flush and drop NaNs
_OF_BOOLEANS = {"iadd": "ixor", "imul": "iand", "umin": "iand", "imax": "iand", "umax": "ior", "imin": "ior"}
SWAPS = ("cmpxchg", "fcmpxchg")
ATOMICS = (*(each for each in REDUCTIONS if "mul" not in each), "xchg", "inc_wrap", "dec_wrap")

LOWERING_HINT = (
    "this NIR is not lowered yet; use the last dump that RADV prints before it runs ACO (RADV_DEBUG=shaders), or "
    "let `egb capture` make it"
)
_UNLOWERED = re.compile(
    r".*deref.*|vulkan_.*|load_vulkan_descriptor|load_push_constant|load_(local|global)_invocation_.*|get_ssbo_size"
    r"|load_subgroup_(invocation|size|.._mask)|load_num_subgroups|load_workgroup_size|(load|store)_global(_constant)?"
    r"|global_atomic(_swap)?|shuffle_(xor|up|down)|vote_[if]eq|ballot_(bit|find)_.*|(load|store|decl)_reg"
)
_IMAGES = re.compile(r".*image.*|te?x\w*|tg4|lod|query_levels|samples_identical|fragment_\w+_amd")


@frozen
class Signature:
    sources: tuple[str, ...]
    result: str | None

    def __str__(self) -> str:
        described = {"T": "any", "D": "8 to 64", "A": "32 or 64", "W": "32xN", "P": "32x2 or 64x2"}
        sources = ", ".join(described.get(shape, shape) for shape in self.sources)
        return f"({sources}) -> {described.get(self.result, self.result) if self.result else 'nothing'}"

    def accepts(self, sources: tuple[str, ...], result: str | None) -> bool:
        if len(sources) != len(self.sources) or (result is None) != (self.result is None):
            return False
        bound: dict[str, str] = {}
        for wanted, given in zip((*self.sources, self.result or ""), (*sources, result or ""), strict=True):
            if (
                not re.fullmatch(_SHAPE_VARIABLES.get(wanted, wanted), given)
                or bound.setdefault(wanted, given) != given
            ):
                return False
        return True


SIGNATURES = {
    name: Signature(tuple(text.partition("->")[0].split()), text.partition("->")[2].strip() or None)
    for names, text in _SIGNATURES.items()
    for name in names.split()
}


@cache
def nir_opcodes() -> dict[str, Definition]:
    """Those of verify/nir/, without the ones that the compiler declares for its own use."""
    definitions = shipped_meanings().definitions.items()
    return {
        name: each
        for name, each in definitions
        if each.kind == "op" and Path(each.statement.at.file).parent.name == "nir"
    }


def reduction_of(intrinsic: Intrinsic) -> str:
    operation = str(intrinsic.indices["reduction_op"])
    return _OF_BOOLEANS.get(operation, operation) if intrinsic.sources[0].value.size == 1 else operation


def refusal(name: str, at: Location) -> BackendError | None:
    """The reason why an instruction of this name cannot be compiled, if the name alone tells."""
    if _IMAGES.fullmatch(name):
        return UnsupportedError(f"`{name}`: image and texture instructions are not supported, only buffers", at)
    if _UNLOWERED.fullmatch(name):
        return InputError(f"`{name}`: {LOWERING_HINT}", at)
    return None
