"""RADV: from GLSL or SPIR-V to the NIR, the ABI and the code that it and ACO make of it, with no GPU."""
