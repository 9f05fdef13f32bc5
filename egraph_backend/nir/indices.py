"""The values that the indices of an intrinsic may take."""

from collections.abc import Container

from ..machine.memory_model import Space
from ..support.errors import InputError, Location, UnsupportedError
from .intrinsics import ATOMICS, REDUCTIONS, SWAPS
from .opcodes import LOWERING_HINT
from .shader import Intrinsic
from .textures import PRINTED_DIMENSIONS

_UNSIGNED = range(2**32)
_NUMBERS: dict[str, Container[int]] = {
    "base": range(-(2**31), 2**32),
    **dict.fromkeys(("range", "align_offset", "arg_upper_bound_u32_amd", "wrmask", "swizzle_mask"), _UNSIGNED),
    "align_mul": (0, *(1 << bit for bit in range(32))),
    **dict.fromkeys(("offset0", "offset1"), range(256)),
    **dict.fromkeys(("st64", "saturate", "sparse"), range(2)),
    **dict.fromkeys(("neg_lo_amd", "neg_hi_amd"), range(8)),
    **dict.fromkeys(("src_base_type", "src_base_type2"), _UNSIGNED),
    "cluster_size": (0, 1, 2, 4, 8, 16, 32, 64, 128),
    "offset_shift": (0,),  # any other would scale the offset
    # Promises and permissions, which the code is right without.
    **dict.fromkeys(("range_base", "arg_num_lsb_zero"), range(-(2**31), 2**32)),
    "fetch_inactive": range(2),
    "component": range(4),
    "flags": range(8),  # of an export: 1 compressed, 2 done, 4 valid mask
    "slots": range(64),
}

_SCOPES = ("NONE", "INVOCATION", "SUBGROUP", "WORKGROUP")
_TYPES = (*(f"{base}{size}" for base in ("float", "int", "uint") for size in (16, 32, 64)), "bool32", "invalid")
_CHOICES = {
    "execution_scope": _SCOPES,
    "memory_scope": (*_SCOPES, "QUEUE_FAMILY", "DEVICE"),
    "atomic_op": ATOMICS,
    "reduction_op": REDUCTIONS,
    "image_dim": PRINTED_DIMENSIONS,
    "image_array": ("false", "true"),
    **dict.fromkeys(("dest_type", "src_type"), _TYPES),
}
_NAMES = ("format", "location")  # a typed load's format is checked where it is looked up
_FLAGS = {
    "access": (
        *("none", "coherent", "volatile", "reorderable", "smem-amd"),
        # Promises and hints, which the code is right without.
        *("restrict", "readonly", "writeonly", "speculatable", "in-bounds", "in-bounds-agx", "keep-scalar"),
        "non-temporal",
        *("include-helpers", "skip-helpers"),
        "atomic",  # an aligned element is never split, and barriers order every access
    ),
    "cmat_signed": ("0", "A", "B", "C", "Result"),
    "mem_semantics": ("NONE", "ACQ", "REL"),  # RADV lowers AVAILABLE and VISIBLE to `coherent`
    "mem_modes": ("0", "shared", "ssbo", "global", "image", "uniform", "shader_in", "shader_out"),
    "io": ("0", "high_16bits", "explicit_strict", "mediump", "no_varying", "no_sysval_output", "no_signed_zero"),
}
# Flags that only an intrinsic with this source can have.
_ACCESS_BY_ROLE = {"is-swizzled-amd": "index", "uses-format-amd": "index", "fmask-lowered-amd": "texture_handle"}


def check_indices(intrinsic: Intrinsic, at: Location) -> None:
    name, known = intrinsic.name, intrinsic.info.indices
    if missing := [index for index, is_required in known.items() if is_required and index not in intrinsic.indices]:
        raise InputError(f"`{name}` needs `{missing[0]}=`", at)
    if "non-uniform" in intrinsic.flags("access"):
        raise InputError(f"`{name}` with a descriptor that is not uniform: {LOWERING_HINT}", at)
    if "volatile" in intrinsic.flags("access") and intrinsic.info.space in (Space.LDS, Space.SCRATCH):
        raise UnsupportedError(f"`{name}` with `access=volatile` is not supported", at)
    for index, value in intrinsic.indices.items():
        if index not in known:
            raise UnsupportedError(f"`{name}` with the index `{index[:40]}` is not supported", at)
        if index in _NUMBERS:
            if isinstance(value, str) or value not in _NUMBERS[index]:
                raise InputError(f"`{index}` cannot be {value}", at)
            continue
        if index in _NAMES:
            continue
        is_swap = index == "atomic_op" and "compare" in intrinsic.info.sources
        choices = SWAPS if is_swap else _CHOICES.get(index) or _FLAGS[index]
        if index == "access":
            choices += tuple(flag for flag, role in _ACCESS_BY_ROLE.items() if role in intrinsic.info.sources)
        for word in sorted(intrinsic.flags(index)) if index in _FLAGS else [str(value)]:
            if word not in choices:
                cause = f"`{name}` with `{index}={word[:40]}` is not supported; it takes {', '.join(choices)}"
                raise UnsupportedError(cause, at)
    if name in ("inclusive_scan", "exclusive_scan") and intrinsic.number("cluster_size"):
        raise UnsupportedError(f"`{name}` with a `cluster_size` is not supported", at)
    if name == "dpp16_shift_amd" and not 0 < abs(intrinsic.number("base")) < 16:
        raise InputError(f"`{name}` shifts by 1 to 15 lanes", at)
