"""Machine code from assembly text, by LLVM: the emulator and the checkers are not judged on our own encoder's bytes."""

import shutil
import subprocess

import pytest

from egraph_backend.emulate.run import run_wave
from egraph_backend.machine.loading import load_machine


def assemble(text, target, wave_size=64):
    """Instructions may be separated by `;`. An s_endpgm is added."""
    if not shutil.which("llvm-mc-22"):
        pytest.skip("llvm-mc-22 is not installed")
    features = f"+wavefrontsize{wave_size}" + (",+real-true16" if load_machine(target).has("true16") else "")
    command = ["llvm-mc-22", "-triple=amdgcn", f"-mcpu={target}", f"-mattr={features}", "-filetype=obj"]
    source = text.replace(";", "\n") + "\ns_endpgm\n"
    elf = subprocess.run(command, input=source.encode(), stdout=subprocess.PIPE, check=True).stdout
    command = ["llvm-objcopy-22", "-O", "binary", "-j", ".text", "-", "-"]
    return subprocess.run(command, input=elf, stdout=subprocess.PIPE, check=True).stdout


def run(text, registers=None, target="gfx1030", wave_size=64, **options):
    return run_wave(assemble(text, target, wave_size), load_machine(target, wave_size), registers or {}, **options)


def kinds_found(check, text, target, wave_size=64):
    return [finding.kind for finding in check(assemble(text, target, wave_size), load_machine(target, wave_size))]
