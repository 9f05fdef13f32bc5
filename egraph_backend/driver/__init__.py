"""RADV: has it compile GLSL or SPIR-V, for the NIR, the ABI and ACO's code, and has it run our code."""
