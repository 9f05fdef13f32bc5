"""Which inexact rules a shader lets the compiler use: what ACO takes, and no more."""

from attrs import frozen

from ..lang.instances import Instance
from ..lang.primitives import FLOAT_SIZES, is_float
from ..lang.terms import flatten

# In float_controls_execution_mode, each of these starts a triple of bits: for 16, 32 and 64.
_WITHHELD_BY = {"no_signed_zero": (0,), "no_inf": (3,), "no_nan": (6,), "any_denormal": (9, 12), "real_arithmetic": ()}


@frozen
class Freedoms:
    float_controls: int = 0
    exact: bool = False

    def allow(self, instance: Instance) -> bool:
        if not instance.rule.freedoms:
            return True
        if self.exact:
            return False
        steps = flatten(instance.variables, [instance.left]).steps
        floats = {steps[at].size for step in steps if is_float(step.op) for at in step.args}
        sizes = (floats | {instance.left.size}).intersection(FLOAT_SIZES) if floats else FLOAT_SIZES
        triples = (first for freedom in instance.rule.freedoms for first in _WITHHELD_BY[freedom])
        return not any(
            self.float_controls >> first + FLOAT_SIZES.index(size) & 1 for first in triples for size in sizes
        )
