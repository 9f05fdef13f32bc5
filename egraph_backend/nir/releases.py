"""Where the dumps of Mesa's releases differ. Spellings that cannot be confused are read in any dump."""

from attrs import frozen

from .float_controls import KEEP_DENORMALS, SIGNED_ZERO

# By Mesa 26's name: that of Mesa 25.0, which the rules use.
RENAMED_OPCODES = {"fsin_normalized_2_pi": "fsin_amd", "fcos_normalized_2_pi": "fcos_amd"}


@frozen
class Release:
    wave_size_key: str  # of the header, which tells the releases apart
    first_float_control: int  # the bit, as Mesa 25.0 counts, at which float_controls_execution_mode starts
    prints_instruction_controls: bool  # what SPIR-V's FPFastMathMode demands, as `// preserve:sz`
    prints_float_mode: bool  # Mesa 26.2 prints no float controls for a shader whose f16 rounds toward zero
    system_values_are_arguments: bool  # no load_workgroup_id or load_num_workgroups


MESA_25 = Release(
    wave_size_key="subgroup_size",
    first_float_control=SIGNED_ZERO,
    prints_instruction_controls=False,
    prints_float_mode=True,
    system_values_are_arguments=False,
)
MESA_26 = Release(
    wave_size_key="max_subgroup_size",
    first_float_control=KEEP_DENORMALS,
    prints_instruction_controls=True,
    prints_float_mode=False,
    system_values_are_arguments=True,
)
