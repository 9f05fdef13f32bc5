"""From GLSL or SPIR-V to the NIR, the ABI and the code that RADV and ACO make of it, with no GPU."""
