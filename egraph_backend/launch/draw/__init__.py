"""The fixed-function part of a draw. The emulator and the interpreter share it, and only run its waves."""
