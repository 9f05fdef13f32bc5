"""Every chip, lightly: the other tests take one of each generation."""

import json

import pytest

from egraph_backend import (
    TARGETS,
    InputError,
    UnsupportedError,
    compile_expression,
    compile_shader,
    load_shader,
    parse_expression,
)
from egraph_backend.asm.assemble import assemble
from egraph_backend.asm.decode import decode
from egraph_backend.asm.elf import elf_object
from egraph_backend.lang.library import shipped_library
from egraph_backend.machine.chips import find_chip
from egraph_backend.machine.loading import distinct_machines, load_machine
from egraph_backend.machine.specs import DstUnused
from egraph_backend.prove.coverage import coverage
from tests.helpers.commands import EXAMPLES, egb, refusal
from tests.helpers.compiled import code_for
from tests.helpers.instructions import plainest
from tests.helpers.listings import program_of
from tests.helpers.llvm import assemble_text

MIX = "ffma(f2f32(a@16), b, c)"


@pytest.mark.parametrize("target", TARGETS)
def test_llvm_takes_each_chips_instructions_and_gives_its_elf_number(target, llvm_mc, tmp_path):
    machine = load_machine(target)
    program = program_of("", machine)
    differing = (spec for name, spec in machine.specs.items() if name.startswith(("v_ma", "v_fma", "v_dot", "v_xn")))
    program.blocks[0].instructions[:0] = [plainest(spec, spec.forms[0]) for spec in differing if spec.forms]
    assembled = assemble(program, machine)
    assert assemble_text(assembled.text, machine, tmp_path) == assembled.code
    assert (tmp_path / "llvm.o").read_bytes()[48] == machine.chip.elf_machine


@pytest.mark.parametrize(
    ("name", "target"),
    [("VanGogh", "gfx1033"), ("GFX90C", "gfx90c"), ("hawaii", "gfx701"), ("strix_halo", "gfx1151")],
)
def test_results_carry_llvms_name(name, target):
    assert load_machine(name) is load_machine(target)
    assert parse_expression("ineg(a)", name).abi.target == target


def test_a_dump_serves_the_chips_that_radv_lowers_alike(tmp_path):
    program = compile_shader(EXAMPLES / "scale.nir", "vangogh")
    assert (program.target, elf_object(program)[48]) == ("gfx1033", 0x39)
    with pytest.raises(InputError, match="it is for gfx1030, not gfx1012"):
        load_shader(EXAMPLES / "scale.nir", target="navi14")
    assert not find_chip("gfx1010").shares_nir_with(find_chip("gfx1012"))


def test_an_abi_file_may_have_mesas_name(tmp_path):
    (tmp_path / "scale.nir").write_text((EXAMPLES / "scale.nir").read_text())
    abi = json.loads((EXAMPLES / "scale.json").read_text()) | {"target": "NAVI22"}
    (tmp_path / "scale.json").write_text(json.dumps(abi))
    assert load_shader(tmp_path / "scale.nir").abi.target == "gfx1031"


@pytest.mark.parametrize(("name", "kind"), [("tahiti", "GFX6"), ("gfx601", "GFX6"), ("gfx90a", "CDNA")])
def test_other_chips_are_refused_by_name(name, kind):
    with pytest.raises(UnsupportedError, match=f"'{name}' is a {kind} chip"):
        compile_expression("ineg(a)", name)


def test_a_misspelled_name_gets_a_suggestion():
    assert "did you mean `vangogh`?" in refusal("compile", "-e", "ineg(a)", "--target", "vangog")


def test_the_command_lists_them():
    listed = {each["name"]: each for each in json.loads(egb("targets", "--json").stdout)}
    assert tuple(listed) == TARGETS
    assert (listed["gfx1102"]["other_names"], listed["gfx1102"]["vgprs"]) == (["navi33"], 512)
    assert len(egb("targets").stdout.splitlines()) == 1 + len(TARGETS)


@pytest.mark.parametrize(
    ("expression", "instruction", "having", "lacking"),
    [
        ("sdot_4x8_iadd(a, b, c)", "v_dot4", "gfx906", "gfx904"),
        ("udot_2x16_uadd(a, b, c)", "v_dot2", "gfx1012", "gfx1010"),
        (MIX, "v_fma_mix_f32", "gfx904", "gfx902"),
        ("fadd(fmul(a, b), c)", "v_ma", "gfx1010", "gfx1033"),
    ],
)
def test_a_chip_uses_what_it_has(expression, instruction, having, lacking):
    assert code_for(expression, having).startswith(instruction)
    assert not code_for(expression, lacking).startswith(instruction)


def test_every_chip_is_among_the_machines_of_the_proofs():
    def kind(machine):
        return machine.chip.settings(machine.wave_size), frozenset(machine.chip.instructions)

    every = {kind(load_machine(name, size)) for name in TARGETS for size in find_chip(name).wave_sizes}
    assert every == set(map(kind, distinct_machines()))


def test_a_claim_is_made_for_a_chip_that_differs_from_its_generation():
    def settings(rule):
        library = shipped_library().with_text(f"rule mine: {rule}", "mine.rules")
        return [dict(case.settings_read) for case in coverage(library, library.rules[-1]).cases]

    assert settings("fadd(fmul(a@32, b), c) => v_mad_f32(a, b, c) if gfx == 10")
    assert settings("udot_4x8_uadd(a, b, c) => v_dot4_u32_u8(a, b, c) if gfx == 9") == [{"gfx": 9}]
    assert not settings("udot_4x8_uadd(a, b, c) => v_dot4_u32_u8(a, b, c) if not dot_product")


def test_tonga_always_asks_for_96_sgprs():
    assert compile_expression("ineg(a)", "tonga").stats["rsrc1"] >> 6 & 15 == 96 // 8 - 1
    assert load_machine("tonga").register_limits(1024).sgprs == 94


def test_xnack_takes_two_sgprs_unless_scratch_has_taken_them():
    extra = [load_machine(name).extra_sgprs(scratch) for name in ("vega10", "renoir") for scratch in (False, True)]
    assert extra == [2, 6, 4, 6]


@pytest.mark.parametrize(("target", "unused"), [("gfx900", DstUnused.KEEP), ("gfx906", DstUnused.ANY)])
def test_a_d16_load_keeps_the_other_half_unless_registers_have_ecc(target, unused):
    machine = load_machine(target)
    code = assemble(program_of("v1.l/keep = ds_read_u16_d16 v0", load_machine("gfx900")), load_machine("gfx900")).code
    assert decode(code, machine)[0].results[0].unused is unused
    assert machine.specs["ds_read_u16_d16"].forms[0].avoided == (unused is DstUnused.ANY)
