"""What `cmat_muladd_amd` multiplies. RADV leaves it on vectors that hold each lane's share of the matrices."""

from ..lang.matrix_types import ELEMENT_SIZES, MatrixTypes
from ..machine.loading import load_machine
from ..machine.matrices import fragment_sizes, matrix_specs
from ..support.errors import InputError, Location, UnsupportedError
from .abi import Abi
from .shader import Intrinsic

_BASE_TYPES = {3: "f16", 4: "bf16", 5: "fp8", 6: "bf8", 8: "u8", 9: "i8"}  # Mesa's glsl_base_type


def matrix_types(intrinsic: Intrinsic) -> MatrixTypes:
    """Mesa 25.0 gives only the signs, and the sizes say the rest."""
    factor, _, size = (source.value.size for source in intrinsic.sources)
    if "src_base_type" in intrinsic.indices:
        a, b = (_BASE_TYPES.get(intrinsic.number(each), "unknown") for each in ("src_base_type", "src_base_type2"))
    else:
        a, b = ("f16" if factor > 8 else "i8" if each in intrinsic.flags("cmat_signed") else "u8" for each in "AB")
    c = f"i{size}" if a in ("i8", "u8") else a if size == factor else f"f{size}"
    return MatrixTypes(a, b, c, bool(intrinsic.number("saturate")))


def check_matrices(intrinsic: Intrinsic, abi: Abi, at: Location) -> None:
    machine, types, name = load_machine(abi.target, abi.wave_size), matrix_types(intrinsic), intrinsic.name
    if types not in matrix_specs(machine):
        kind = f"{types.a} by {types.b} into {'saturating ' if types.saturates else ''}{types.c}"
        raise UnsupportedError(f"`{name}`: {abi.target} has no matrix product of {kind}", at)
    factor, addend = fragment_sizes(types, machine.chip, abi.wave_size)
    for source, kind, size in zip(intrinsic.sources, types[:3], (factor, factor, addend), strict=True):
        bits = ELEMENT_SIZES[kind]
        if (source.value.size, len(source.swizzle)) != (bits, 8 * size // bits):
            cause = f"`{name}` takes this matrix as {bits}x{8 * size // bits} on {abi.target} in wave{abi.wave_size}"
            raise InputError(f"{cause}, and %{source.value.number} is not", at)
    negated = intrinsic.number("neg_lo_amd") | intrinsic.number("neg_hi_amd")
    slots = matrix_specs(machine)[types].forms[0].sources
    if any(negated >> index & 1 and not slot.modifiers for index, slot in enumerate(slots)):
        raise UnsupportedError(f"`{name}` cannot negate a matrix of {types.a}", at)


def check_transposed_load(load: Intrinsic, abi: Abi, at: Location) -> None:
    assert load.result
    if "global_load_tr_b64" not in load_machine(abi.target, abi.wave_size).specs:
        raise UnsupportedError(f"`{load.name}`: {abi.target} has no load that transposes", at)
    if load.result.components != 256 // abi.wave_size:
        raise InputError(f"`{load.name}` gives {256 // abi.wave_size} components in wave{abi.wave_size}", at)
