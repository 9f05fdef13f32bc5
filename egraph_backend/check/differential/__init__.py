"""Runs code in the emulator against its NIR in the interpreter, on inputs that are made up for it."""
