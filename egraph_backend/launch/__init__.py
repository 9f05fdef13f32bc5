"""A dispatch of a shader: what the NIR interpreter and the emulator both start from and write to."""
