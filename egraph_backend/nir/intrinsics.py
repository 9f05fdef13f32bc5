"""The intrinsics that a shader may use (Mesa's nir_intrinsics.py). One that is not listed here is refused."""

import re
from collections.abc import Mapping
from enum import Enum, auto
from functools import cache

from attrs import frozen

from ..machine.memory_model import Space
from .stages import Stage

REDUCTIONS = ("iadd", "imul", "imin", "imax", "umin", "umax", "iand", "ior", "ixor", "fadd", "fmul", "fmin", "fmax")
IDEMPOTENT = ("imin", "imax", "umin", "umax", "iand", "ior")  # not fmin or fmax, which flush and drop NaNs
SWAPS = ("cmpxchg", "fcmpxchg")
ATOMICS = (*(each for each in REDUCTIONS if "mul" not in each), "xchg", "inc_wrap", "dec_wrap")

# A shape is a size, with `xN` for a vector, or one of these, which is then the same throughout one intrinsic.
_SHAPE_VARIABLES = {
    "T": (r".*", "any"),
    "F": (r"(8|16)x\d+", "8xN or 16xN"),
    "D": (r"(8|16|32|64)(x\d+)?", "8 to 64"),
    "A": (r"32|64", "32 or 64"),
    "W": (r"32(x\d+)?", "32xN"),
    "P": (r"(32|64)x2", "32x2 or 64x2"),
    "H": (r"32x[48]", "32x4 or 32x8"),  # a buffer's or an image's descriptor
    "I": (r"(16|32|64)(x[2-4])?", "up to four of 16 to 64"),
    "R": (r"(16|32|64)x[2-5]", "two to five of 16 to 64"),  # with a residency code
    "C": (r"(16|32)(x[2-4])?", "up to four of 16 or 32"),
    "G": (r"(16|32)(x[2-4])?", "up to four of 16 or 32"),
    "V": (r"(16|32)(x[2-4])?", "up to four of 16 or 32"),
    **dict.fromkeys("BLMS", (r"16|32", "16 or 32")),
}


class Effect(Enum):
    ARGUMENT = auto()  # reads the registers that `base` names: see Shader.argument
    SYSTEM_VALUE = auto()
    LOAD = auto()
    STORE = auto()
    ATOMIC = auto()
    APPEND = auto()
    BARRIER = auto()
    PERMUTATION = auto()  # each lane gets the `data` of some lane
    SUBGROUP = auto()  # anything else between lanes
    MATRIX = auto()
    CLOCK = auto()
    INPUT = auto()  # reads a fragment shader's attribute
    DERIVATIVE = auto()
    WQM_COORDINATE = auto()  # a copy, in whole quads, for a sample that comes after they may have parted
    DISCARD = auto()
    HELPER = auto()  # asks whether the lane is one
    EXPORT = auto()
    MESSAGE = auto()
    RETURN = auto()


class Divergent(Enum):
    """When the result may differ between lanes."""

    NEVER = auto()
    ALWAYS = auto()
    IF_ANY = auto()  # of its sources does
    IF_BOTH = auto()
    IF_CLUSTERED = auto()  # and then as a scan
    AS_A_SCAN = auto()  # if its source does, or its operation is not idempotent


@frozen
class IntrinsicInfo:
    effect: Effect
    divergent: Divergent
    sources: Mapping[str, str]  # each one's role and shape, in order
    result: str | None
    indices: Mapping[str, bool]  # those that it may have, and whether it must
    space: Space | None
    read_only: bool  # nothing writes its memory while the shader runs

    @property
    def signature(self) -> str:
        *sources, result = (_SHAPE_VARIABLES.get(each, (each, each))[1] for each in self._shapes)
        return f"({', '.join(sources)}) -> {result or 'nothing'}"

    def accepts(self, sources: tuple[str, ...], result: str | None) -> bool:
        bound: dict[str, str] = {}
        return len(sources) == len(self.sources) and all(
            re.fullmatch(_SHAPE_VARIABLES.get(wanted, (wanted,))[0], given)
            and bool(wanted) == bool(given)
            and bound.setdefault(wanted, given) == given
            for wanted, given in zip(self._shapes, (*sources, result or ""), strict=True)
        )

    @property
    def _shapes(self) -> tuple[str, ...]:
        return *self.sources.values(), self.result or ""


def _row(names: str, effect: str, space: str, divergent: str, signature: str, indices: str) -> dict[str, IntrinsicInfo]:
    sources, _, result = signature.partition("->")
    info = IntrinsicInfo(
        Effect[effect.upper()],
        Divergent[divergent.upper()],
        {role: shape for role, _, shape in (each.partition(":") for each in sources.split())},
        result.strip() or None,
        {index.rstrip("!"): index.endswith("!") for index in indices.split()},
        Space(space.removeprefix("constant ")) if space else None,
        space.startswith("constant "),
    )
    return dict.fromkeys(names.split(), info)


_ARGUMENT = "base! arg_upper_bound_u32_amd arg_num_lsb_zero"
_ALIGNED = "access align_mul align_offset"
_PAIR = "access offset0 offset1 st64"
_BUFFER = "descriptor:32x4 offset:32"
_SCAN = "reduction_op! cluster_size"
_INDEXED = "descriptor:32x4 offset:32 scalar_offset:32 index:32"
_TEXEL = "texture_handle:H coord:C ms_index:S"
_IMAGE = "image_dim! image_array! format access"
_INPUT = "base! component! dest_type range location slots io"

# Names; effect; memory; when the result is divergent; sources by role, and the result; indices (`!`: required).
_TABLE = (
    # What `wg_div` marks differs between the waves of a workgroup.
    ("load_scalar_arg_amd load_scalar_arg_wg_div_amd", "argument", "", "never", "-> W", _ARGUMENT),
    ("load_ttmp_register_amd load_ttmp_register_wg_div_amd", "argument", "", "never", "-> 32", _ARGUMENT),
    ("load_vector_arg_amd", "argument", "", "always", "-> W", _ARGUMENT),
    ("load_workgroup_id load_num_workgroups", "system_value", "", "never", "-> 32x3", ""),
    ("load_subgroup_id", "system_value", "", "never", "-> 32", ""),

    ("load_smem_amd", "load", "constant global", "if_any", "table:A offset:32 -> W", f"{_ALIGNED} base"),
    ("load_constant", "load", "constant buffer", "if_any", "offset:32 -> D", f"{_ALIGNED} base range!"),
    ("load_ubo", "load", "constant buffer", "if_any", f"{_BUFFER} -> D", f"{_ALIGNED} range_base range"),
    ("load_ssbo", "load", "buffer", "if_any", f"{_BUFFER} -> D", f"{_ALIGNED} offset_shift"),
    ("load_global_amd", "load", "global", "if_any", "pointer:64 offset:32 -> D", f"{_ALIGNED} base"),
    ("load_global_tr_amd", "load", "global", "always", "pointer:64 offset:32 -> F", f"{_ALIGNED} base"),
    ("load_shared", "load", "lds", "if_any", "offset:32 -> D", f"{_ALIGNED} base"),
    ("load_shared2_amd", "load", "lds", "if_any", "offset:32 -> P", _PAIR),
    ("load_scratch", "load", "scratch", "always", "offset:32 -> D", _ALIGNED),
    ("load_buffer_amd", "load", "buffer", "if_any", f"{_INDEXED} -> D", f"{_ALIGNED} base mem_modes dest_type"),
    ("load_typed_buffer_amd", "load", "buffer", "if_any", f"{_INDEXED} -> V", f"{_ALIGNED} base mem_modes format!"),
    ("bindless_image_load", "load", "image", "if_any", f"{_TEXEL} lod:L -> I", f"{_IMAGE} dest_type"),
    ("bindless_image_sparse_load", "load", "image", "if_any", f"{_TEXEL} lod:L -> R", f"{_IMAGE} dest_type"),
    ("bindless_image_fragment_mask_load_amd", "load", "image", "if_any", "texture_handle:32x8 coord:C -> 32", _IMAGE),

    ("store_buffer_amd", "store", "buffer", "never", f"data:D {_INDEXED}", f"{_ALIGNED} base mem_modes wrmask!"),
    ("bindless_image_store", "store", "image", "never", f"{_TEXEL} data:I lod:L", f"{_IMAGE} src_type"),
    ("store_ssbo", "store", "buffer", "never", f"data:D {_BUFFER}", f"{_ALIGNED} offset_shift wrmask!"),
    ("store_global_amd", "store", "global", "never", "data:D pointer:64 offset:32", f"{_ALIGNED} base wrmask!"),
    ("store_shared", "store", "lds", "never", "data:D offset:32", f"{_ALIGNED} base wrmask!"),
    ("store_shared2_amd", "store", "lds", "never", "data:P offset:32", _PAIR),
    ("store_scratch", "store", "scratch", "never", "data:D offset:32", f"{_ALIGNED} wrmask!"),

    ("ssbo_atomic", "atomic", "buffer", "always", f"{_BUFFER} data:A -> A", "access offset_shift atomic_op!"),
    ("ssbo_atomic_swap", "atomic", "buffer", "always",
        f"{_BUFFER} compare:A data:A -> A", "access offset_shift atomic_op!"),
    ("global_atomic_amd", "atomic", "global", "always", "pointer:64 data:A offset:32 -> A", "access base atomic_op!"),
    ("global_atomic_swap_amd", "atomic", "global", "always",
        "pointer:64 compare:A data:A offset:32 -> A", "access base atomic_op!"),
    ("shared_atomic", "atomic", "lds", "always", "offset:32 data:A -> A", "access base atomic_op!"),
    ("shared_atomic_swap", "atomic", "lds", "always", "offset:32 compare:A data:A -> A", "access base atomic_op!"),
    ("bindless_image_atomic", "atomic", "image", "always", f"{_TEXEL} data:A -> A", f"{_IMAGE} atomic_op!"),
    ("bindless_image_atomic_swap", "atomic", "image", "always",
        f"{_TEXEL} compare:A data:A -> A", f"{_IMAGE} atomic_op!"),
    ("shared_append_amd shared_consume_amd", "append", "lds", "never", "-> 32", "base"),
    ("barrier", "barrier", "", "never", "", "execution_scope! memory_scope mem_semantics mem_modes"),

    ("read_invocation", "permutation", "", "never", "data:T lane:32 -> T", ""),
    ("shuffle", "permutation", "", "if_both", "data:T lane:32 -> T", ""),
    ("quad_broadcast", "permutation", "", "if_any", "data:T lane:32 -> T", ""),
    ("rotate", "permutation", "", "if_any", "data:T distance:32 -> T", "cluster_size"),
    ("quad_swap_horizontal quad_swap_vertical quad_swap_diagonal", "permutation", "", "if_any", "data:T -> T", ""),
    ("quad_swizzle_amd masked_swizzle_amd", "permutation", "", "if_any", "data:T -> T", "swizzle_mask! fetch_inactive"),

    ("read_first_invocation as_uniform", "subgroup", "", "never", "data:T -> T", ""),
    ("first_invocation last_invocation", "subgroup", "", "never", "-> 32", ""),
    ("elect", "subgroup", "", "always", "-> 1", ""),
    ("ballot ballot_relaxed", "subgroup", "", "never", "condition:1 -> A", ""),
    ("inverse_ballot", "subgroup", "", "always", "mask:A -> 1", ""),
    ("mbcnt_amd", "subgroup", "", "always", "mask:A addend:32 -> 32", ""),
    ("vote_all vote_any", "subgroup", "", "never", "condition:1 -> 1", ""),
    ("quad_vote_all quad_vote_any", "subgroup", "", "if_any", "condition:1 -> 1", ""),
    ("reduce", "subgroup", "", "if_clustered", "data:T -> T", _SCAN),
    ("inclusive_scan", "subgroup", "", "as_a_scan", "data:T -> T", _SCAN),
    ("exclusive_scan", "subgroup", "", "always", "data:T -> T", _SCAN),
    ("dpp16_shift_amd", "subgroup", "", "always", "data:D -> D", "base!"),
    ("write_invocation_amd", "subgroup", "", "always", "data:D written:D lane:32 -> D", ""),
    ("lane_permute_16_amd", "subgroup", "", "always", "data:32 low_lanes:32 high_lanes:32 -> 32", ""),

    ("cmat_muladd_amd", "matrix", "", "always", "a:F b:F c:D -> D",
        "saturate cmat_signed neg_lo_amd neg_hi_amd src_base_type src_base_type2"),
    ("shader_clock", "clock", "", "never", "-> 32x2", "memory_scope!"),

    # A wave has the pixels of several primitives, so even a flat input is divergent.
    ("load_interpolated_input", "input", "", "always", "barycentrics:32x2 offset:32 -> V", _INPUT),
    ("load_input load_per_primitive_input", "input", "", "always", "offset:32 -> I", _INPUT),
    ("load_input_vertex", "input", "", "always", "vertex:32 offset:32 -> I", _INPUT),
    ("ddx ddy ddx_fine ddy_fine ddx_coarse ddy_coarse", "derivative", "", "if_any", "data:V -> V", ""),
    ("strict_wqm_coord_amd", "wqm_coordinate", "", "always", "data:W -> W", "base!"),
    ("demote terminate", "discard", "", "never", "", ""),
    ("demote_if terminate_if", "discard", "", "never", "condition:1", ""),
    ("is_helper_invocation load_helper_invocation", "helper", "", "always", "-> 1", ""),
    ("export_amd", "export", "", "never", "data:V", "base! wrmask! flags!"),
    ("export_dual_src_blend_amd", "export", "", "never", "data:V second:V", "wrmask!"),
    ("is_subgroup_invocation_lt_amd", "subgroup", "", "always", "count:32 -> 1", "base"),
    ("sendmsg_amd", "message", "", "never", "m0:32", "base!"),
)  # fmt: skip

INTRINSICS = {name: info for row in _TABLE for name, info in _row(*row).items()}
# Not Mesa's: it ends the shader that stands for an expression, and no dump may have it.
RETURN_VALUE = _row("return_value", "return", "", "never", "data:T", "")

# The stages that have an effect, where not all do.
STAGES = {
    **dict.fromkeys((Effect.INPUT, Effect.WQM_COORDINATE, Effect.DISCARD, Effect.HELPER), (Stage.FRAGMENT,)),
    Effect.DERIVATIVE: (Stage.FRAGMENT, Stage.COMPUTE),
    Effect.EXPORT: (Stage.VERTEX, Stage.FRAGMENT),
    Effect.MESSAGE: (Stage.VERTEX,),
    Effect.SYSTEM_VALUE: (Stage.COMPUTE,),
}

# `backend1` is the result of strict_wqm_coord_amd, in place of `coord`; `backend2` is then the offset.
TEXTURE_ROLES = {
    **{"texture_handle": "H", "sampler_handle": "32x4", "coord": "C", "backend1": "32(x[2-4])?", "comparator": "32"},
    **{"offset": "32(x[23])?", "backend2": "32(x[23])?", "bias": "B", "lod": "L", "min_lod": "M", "ms_index": "S"},
    **{"ddx": "G", "ddy": "G"},
}
_SAMPLE = "sampler_handle! comparator offset backend2"
# The sources that each may have beside the handle and the coordinates (`!`: required).
TEXTURE_OPCODES = {
    "tex": f"{_SAMPLE} min_lod",
    "txb": f"{_SAMPLE} min_lod bias!",
    "txl": f"{_SAMPLE} lod!",
    "txd": f"{_SAMPLE} min_lod ddx! ddy!",
    "tg4": f"{_SAMPLE} lod",
    "lod": "sampler_handle!",
    "txf": "sampler_handle lod",
    "txf_ms": "sampler_handle lod ms_index!",
    "fragment_fetch_amd": "sampler_handle lod ms_index!",
    "fragment_mask_fetch_amd": "sampler_handle lod",
}


@cache
def texture_info(roles: tuple[str, ...], is_sparse: bool) -> IntrinsicInfo:
    signature = " ".join(f"{role}:{TEXTURE_ROLES[role]}" for role in roles)
    indices = "image_dim! image_array! dest_type! component sparse"
    return _row("texture", "load", "constant image", "if_any", f"{signature} -> {'IR'[is_sparse]}", indices)["texture"]
