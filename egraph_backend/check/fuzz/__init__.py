"""Generates expressions and shaders with Hypothesis, and checks what the compiler makes of them."""
