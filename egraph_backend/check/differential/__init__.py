"""Runs code in the emulator against its NIR in the interpreter, on generated inputs."""
