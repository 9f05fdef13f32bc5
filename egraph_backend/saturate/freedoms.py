"""Which inexact rules a shader lets the compiler use: what ACO takes, and no more."""

from collections.abc import Iterable

from attrs import frozen

from ..lang.instances import Instance
from ..lang.primitives import FLOAT_SIZES, is_float
from ..lang.terms import flatten
from ..nir.float_controls import FLUSH_DENORMALS, INFINITY, KEEP_DENORMALS, NAN, SIGNED_ZERO

_WITHHELD_BY = {
    "no_signed_zero": (SIGNED_ZERO,),
    "no_inf": (INFINITY,),
    "no_nan": (NAN,),
    "any_denormal": (KEEP_DENORMALS, FLUSH_DENORMALS),
    "real_arithmetic": (),
}
_PRESERVED_IN_F16 = 1 << SIGNED_ZERO | 1 << INFINITY | 1 << NAN
# By the flags of one instruction. Rules do not say which kind of real arithmetic they use.
_WITHHELD_BY_FLAG = {
    "exact": tuple(_WITHHELD_BY),
    **dict.fromkeys(("no-contract", "no-reassoc", "no-transform"), ("real_arithmetic",)),
    "sz": ("no_signed_zero",),
    "inf": ("no_inf",),
    "nan": ("no_nan",),
}


def withheld_by(flags: Iterable[str]) -> set[str]:
    return {freedom for flag in flags for freedom in _WITHHELD_BY_FLAG[flag]}


@frozen
class Freedoms:
    float_controls: int = 0
    exact: bool = False

    def allow(self, instance: Instance) -> bool:
        if not instance.rule.freedoms:
            return True
        if self.exact:
            return False
        gates = flatten(instance.variables, [instance.left]).gates
        floats = {gates[at].size for gate in gates if is_float(gate.op) for at in gate.args}
        sizes = (floats | {instance.left.size}).intersection(FLOAT_SIZES) if floats else FLOAT_SIZES
        triples = (first for freedom in instance.rule.freedoms for first in _WITHHELD_BY[freedom])
        # Mesa computes some f16 functions in f32 and keeps their controls, unprinted (vtn_glsl450.c).
        controls = self.float_controls | (self.float_controls & _PRESERVED_IN_F16) << 1
        return not any(controls >> first + FLOAT_SIZES.index(size) & 1 for first in triples for size in sizes)
