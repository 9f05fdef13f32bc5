import json
import re
import struct
import subprocess

import pytest
from attrs import evolve

from egraph_backend.asm.compiled_program import CompiledProgram
from egraph_backend.asm.driver import driver_settings
from egraph_backend.asm.elf import elf_object
from egraph_backend.machine.chips import MAIN_TARGETS
from egraph_backend.machine.loading import load_machine
from egraph_backend.nir.abi import SYSTEM_SGPRS, Abi, Argument
from egraph_backend.nir.abi_file import parse_abi_file

ENDPGM = {True: bytes.fromhex("0000b0bf"), False: bytes.fromhex("000081bf")}
LOCAL_ID_COUNT = 3 << 11  # RADV sets it from the IDs that the shader uses, and we from those that the ABI has
SGPR_COUNT = 15 << 6  # RADV adds three more than it needs to those of the arguments


def output(*command):
    done = subprocess.run(command, text=True, capture_output=True, check=True)
    assert not done.stderr
    return done.stdout


@pytest.mark.parametrize("target", MAIN_TARGETS)
def test_llvm_reads_the_object(target, llvm_mc, tmp_path):
    machine, path = load_machine(target), tmp_path / "shader.o"
    abi = Abi(target, 64, (Argument("ring_offsets", "s", 0, 2), Argument("workgroup_id.x", "s", 2, 1)), user_sgprs=2)
    use = {"vgprs": 9, "sgprs": 20, "lds_size": 600, "scratch_size": 16}
    stats = {"code_size": 4, **use, **driver_settings(machine, abi, **use)}
    path.write_bytes(
        elf_object(CompiledProgram("shader", target, 64, ENDPGM[machine.chip.gfx >= 11] + b"data", "", stats))
    )

    described = output("llvm-readelf-22", "-hs", "-x.AMDGPU.config", path)
    assert re.search(rf"Flags: .*{target}", described) and "MESA3D" in described
    symbols = {
        name: (int(value, 16), int(size))
        for value, size, name in re.findall(r": (\w{16}) +(\d+) .* (main\S*)", described)
    }
    assert symbols == {"main": (0, 4), "main.constant_data": (4, 4)} | {f"main.{key}": (use[key], 0) for key in use}
    assert "4cb80000 85000100" in described  # RSRC2: scratch, 2 user SGPRs, the workgroup's x, 2 units of LDS
    if machine.chip.gfx > 7:  # LLVM has no disassembler for GFX7
        assert re.search(r"<main>:\s+s_endpgm", output("llvm-objdump-22", "-d", path))


@pytest.mark.parametrize("target", MAIN_TARGETS)
def test_the_settings_are_radvs_for_the_same_use(target, shared):
    for path in [*(shared / "corpus" / target).glob("*.json"), *shared.glob(f"cases/launches/*/{target}.json")]:
        described, abi = json.loads(path.read_text()), parse_abi_file(path.read_text(), str(path)).abi
        theirs, stats, machine = described["config"], described["stats"], load_machine(target, abi.wave_size)
        ours = driver_settings(
            machine,
            abi,
            vgprs=stats["VGPRs"],
            sgprs=stats["SGPRs"] - 6,
            lds_size=stats["LDS size"],
            scratch_size=theirs["scratch_bytes_per_wave"] // abi.wave_size,
            shared_vgprs=8 * (theirs["rsrc3"] & 15),
        )
        enables = sum(SYSTEM_SGPRS.values()) * machine.has("trap_temporaries")  # only the NIR's reader sets them
        for each in (ours, theirs):
            each["rsrc2"] &= ~LOCAL_ID_COUNT & ~enables
        assert ours == {key: theirs[key] for key in ours}, path.name


@pytest.mark.parametrize("target", MAIN_TARGETS)
def test_the_settings_are_radvs_for_vertex_and_fragment_shaders(target, shared):
    folder = shared / "sets/graphics"
    for path in [
        *sorted(folder.glob(f"corpus/{target}/*.json"))[::3],
        *folder.glob(f"cases/launches/*/{target}.*.json"),
    ]:
        described, abi = json.loads(path.read_text()), parse_abi_file(path.read_text(), str(path)).abi
        theirs, stats, machine = described["config"], described["stats"], load_machine(target, abi.wave_size)
        use = {"vgprs": stats["VGPRs"], "sgprs": stats["SGPRs"] - 6, "lds_size": described["shared_size"]}
        use["scratch_size"] = theirs["scratch_bytes_per_wave"] // abi.wave_size
        ours = driver_settings(machine, abi, **use)
        assert ours.pop("hardware_stage") == described["hardware_stage"]
        for each in (ours, theirs):
            each["rsrc1"] &= ~SGPR_COUNT
        assert ours == {key: theirs[key] for key in ours}, path.name
        # Without the driver's words, a wave is given no fewer inputs.
        assumed = driver_settings(machine, evolve(abi, config={}), **use)
        for key, low in (("rsrc1", 29), ("rsrc2", 16)) if abi.is_ngg else (("rsrc1", 24),):
            assert assumed[key] >> low & 3 >= theirs[key] >> low & 3, path.name
        assert assumed.get("spi_ps_input_addr") == theirs.get("spi_ps_input_addr")


@pytest.mark.parametrize(
    ("target", "stage", "addresses"),
    [
        ("gfx900", "vs", [0xB128, 0xB12C, 0x286E8]),
        ("gfx1100", "ngg", [0xB228, 0xB22C, 0x286E8]),
        ("gfx1030", "ps", [0xB028, 0xB02C, 0x286CC, 0x286D0, 0x286E8]),
        ("gfx1201", "ps", [0xB028, 0xB02C, 0x2865C, 0x28660, 0x286E8]),
    ],
)
def test_each_stage_has_its_own_registers(target, stage, addresses):
    stats = dict.fromkeys(("vgprs", "sgprs", "lds_size", "scratch_size", "scratch_bytes_per_wave", "rsrc3"), 0)
    stats |= {
        "code_size": 4,
        "hardware_stage": stage,
        "rsrc1": 1,
        "rsrc2": 2,
        "spi_ps_input_ena": 3,
        "spi_ps_input_addr": 4,
    }
    values = [*range(1, len(addresses)), 0]
    config = b"".join(struct.pack("<II", *pair) for pair in zip(addresses, values, strict=True))
    assert config in elf_object(CompiledProgram("shader", target, 64, bytes(4), "", stats))
