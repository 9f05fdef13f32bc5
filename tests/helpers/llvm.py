"""llvm-mc as the witness for encodings."""

import re
import subprocess


def _run(machine, source, *options):
    features = f"+wavefrontsize{machine.wave_size}" + (",+real-true16" if machine.has("true16") else "")
    command = ["llvm-mc-22", "-triple=amdgcn", f"-mcpu={machine.name}", f"-mattr={features}", *options]
    return subprocess.run(command, input=source, text=True, capture_output=True, timeout=120, check=False)


def assemble_lines(lines, machine):
    """The bytes of each line, or LLVM's complaint about it."""
    done = _run(machine, "".join(f"p{index}: {line}\n" for index, line in enumerate(lines)), "-show-encoding")
    found = {int(line) - 1: error for line, error in re.findall(r"^<stdin>:(\d+):\d+: error: (.*)", done.stderr, re.M)}
    for index, listed in re.findall(r"^p(\d+):\n\t.*; encoding: \[(.*)\]", done.stdout, re.M):
        found[int(index)] = bytes.fromhex(listed.replace("0x", "").replace(",", ""))
    return [found[index] for index in range(len(lines))]


def assemble_text(text, machine, folder):
    """The .text section that a whole listing gives."""
    done = _run(machine, text, "-filetype=obj", "-o", f"{folder}/llvm.o")
    assert not done.returncode, done.stderr
    subprocess.run(["llvm-objcopy-22", "-Obinary", "-j.text", f"{folder}/llvm.o", f"{folder}/llvm.bin"], check=True)
    return (folder / "llvm.bin").read_bytes()
