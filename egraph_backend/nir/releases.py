"""Where the dumps of Mesa's releases differ. Spellings that cannot be confused are read in any dump.

The releases between 25.0 and 26.1 are known from the commits that Mesa's release notes list, not from dumps.
"""

import re
from typing import NamedTuple

from .float_controls import KEEP_DENORMALS, SIGNED_ZERO
from .shader import Alu, Body, Intrinsic, instructions

# By Mesa 26's name: that of Mesa 25.0, which the rules use.
RENAMED_OPCODES = {"fsin_normalized_2_pi": "fsin_amd", "fcos_normalized_2_pi": "fcos_amd"}
# These are undefined for operands of more than 24 bits, so any result will do there.
RELAXED_OPCODES = {"imul24_relaxed": "imul24", "umul24_relaxed": "umul24"}
RENAMED_INDICES = {"target": "base", "enabled_channels": "wrmask"}  # of exports


class Release(NamedTuple):
    version: tuple[int, int]  # the first that is like this
    wave_size_key: str  # of the header
    first_float_control: int | None  # the bit, as Mesa 25.0 counts, at which float_controls_execution_mode starts
    keeps_float_mode: bool  # ACO's code starts in the mode that the header asks for
    prints_instruction_controls: bool  # what SPIR-V's FPFastMathMode demands, as `// preserve:sz`
    system_values_are_arguments: bool  # no load_workgroup_id or load_num_workgroups
    marks_tg_size: bool  # by loading it with load_scalar_arg_wg_div_amd


RELEASES = (
    Release((25, 0), "subgroup_size",     SIGNED_ZERO,    True,  False, False, False),
    Release((25, 3), "max_subgroup_size", SIGNED_ZERO,    False, False, False, False),
    Release((26, 0), "max_subgroup_size", KEEP_DENORMALS, False, False, False, False),
    Release((26, 1), "max_subgroup_size", KEEP_DENORMALS, False, True,  True,  False),
    Release((26, 2), "max_subgroup_size", KEEP_DENORMALS, False, True,  True,  True),
)  # fmt: skip
_OLDEST, _MESA_25_3, _, _MESA_26_1, _MESA_26_2 = RELEASES
_FROM_25_3 = _MESA_25_3._replace(first_float_control=None)  # all that holds for each of them


def identify_release(header_keys: set[str], body: Body, driver: str) -> Release:
    """By the ABI file's `driver`, as in "Mesa 26.2.6", or else by what only later releases print."""
    if _MESA_25_3.wave_size_key not in header_keys:
        return _OLDEST
    if found := re.search(r"Mesa (\d{1,3})\.(\d{1,3})", driver):
        version = max((int(found[1]), int(found[2])), _MESA_25_3.version)
        return next(each for each in reversed(RELEASES) if each.version <= version)
    release = _FROM_25_3
    for each in instructions(body):
        if isinstance(each, Intrinsic) and "arg_num_lsb_zero" in each.indices:
            return _MESA_26_2
        # Earlier releases print `exact` too, as `!`.
        if (isinstance(each, Alu) and each.flags - {"exact"}) or (isinstance(each, Intrinsic) and each.reads_ttmp):
            release = _MESA_26_1
    return release
