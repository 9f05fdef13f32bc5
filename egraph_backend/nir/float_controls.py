"""The header's float_controls_execution_mode, in Mesa 25.0's bits, and the MODE register that goes with it."""

# Each of these starts a triple of bits: for 16, 32 and 64.
SIGNED_ZERO, INFINITY, NAN, KEEP_DENORMALS, FLUSH_DENORMALS, ROUND_TO_EVEN, ROUND_TO_ZERO = range(0, 21, 3)
PRESERVE_ALL = (1 << KEEP_DENORMALS) - 1
_F32, _F16_AND_F64 = 0b010, 0b101  # MODE has one setting for both

# The fields of MODE: the bits, the controls that need them set, and those that need them clear.
_FIELDS = (
    (0x03, _F32 << ROUND_TO_ZERO, _F32 << ROUND_TO_EVEN),
    (0x0C, _F16_AND_F64 << ROUND_TO_ZERO, _F16_AND_F64 << ROUND_TO_EVEN),
    (0x30, _F32 << KEEP_DENORMALS, _F32 << FLUSH_DENORMALS),
    (0xC0, _F16_AND_F64 << KEEP_DENORMALS, _F16_AND_F64 << FLUSH_DENORMALS),
)
USUAL_MODE = 0xC0


def float_mode(controls: int) -> int:
    """The mode that the driver sets (ACO's setup_fp_mode)."""
    mode = USUAL_MODE
    for bits, setting, clearing in _FIELDS:
        mode = mode | bits if controls & setting else mode & ~bits if controls & clearing else mode
    return mode


def satisfies(mode: int, controls: int) -> bool:
    return not any(controls & (clearing if mode & bits else setting) for bits, setting, clearing in _FIELDS)


def implied_controls(mode: int) -> int:
    """What a shader must have demanded of denormals, since the driver leaves the usual mode for no other reason."""
    changed = mode ^ USUAL_MODE
    return sum(setting if mode & bits else clearing for bits, setting, clearing in _FIELDS[2:] if changed & bits)
