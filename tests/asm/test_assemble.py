import pytest

from egraph_backend.asm.assemble import assemble
from egraph_backend.asm.decode import decode
from egraph_backend.asm.encode import text_of
from egraph_backend.codegen.ir.program import Block, Program
from egraph_backend.machine.chips import MAIN_TARGETS
from egraph_backend.machine.fitting import EncodingError, choose_encoding
from egraph_backend.machine.instruction import Instruction, Result
from egraph_backend.machine.loading import load_machine
from egraph_backend.machine.locations import SCC, sgpr
from egraph_backend.machine.specs import CONSTANT_DATA
from tests.helpers.instructions import instruction
from tests.helpers.llvm import assemble_text


def program_of(machine, *blocks, **rest):
    return Program([Block(i, [instruction(each, machine) for each in texts]) for i, texts in enumerate(blocks)], **rest)


@pytest.mark.parametrize(
    ("allocated", "selects"),
    [
        ("v0.b0 = v_add_u32 v1.b0 v2.b0", None),
        ("v0.b0 = v_add_u32 v1.b3 v2.b0", "BYTE_0 UNUSED_PAD BYTE_3 BYTE_0"),
        ("v0.b0/keep = v_add_u32 v1.b0 v2.b0", "BYTE_0 UNUSED_PRESERVE BYTE_0 BYTE_0"),
        ("v0.b2/keep = v_add_u32 v1.b1 v1.b2", "BYTE_2 UNUSED_PRESERVE BYTE_1 BYTE_2"),
    ],
)
def test_one_addition_of_bytes_gets_its_selects_from_the_allocation(allocated, selects):
    machine = load_machine("gfx900")
    text = text_of(choose_encoding(instruction(allocated, machine), machine), machine)
    assert (" ".join(word.partition(":")[2] for word in text.split() if ":" in word) or None) == selects


def test_an_instruction_that_does_not_fit_is_a_bug():
    machine = load_machine("gfx900")
    with pytest.raises(EncodingError):
        assemble(program_of(machine, ["v0 = v_add_u32 s0 s1"]), machine)


def test_a_loop_with_constant_data():
    machine = load_machine("gfx1030")
    program = program_of(machine, [], ["s_waitcnt imm=0x3f70", "s_cbranch_scc1 scc target=1"], ["s_endpgm"])
    program.blocks[0].instructions = [Instruction(CONSTANT_DATA, [Result(sgpr(4, 2)), Result(SCC)], [])]
    program.constant_data = bytes(range(1, 7))
    assembled = assemble(program, machine)
    assert assembled.text.splitlines() == [
        "\ts_getpc_b64 s[4:5]",
        "\ts_add_u32 s4, s4, lit(0x14)",
        ".LBB1:",
        "\ts_waitcnt vmcnt(0)",
        "\ts_cbranch_scc1 .LBB1",
        "\ts_endpgm",
        ".Lconstant_data:",
        "\t.long 0x04030201, 0x00000605",
    ]
    assert (assembled.code_size, assembled.code[24:]) == (24, bytes([1, 2, 3, 4, 5, 6, 0, 0]))
    assert decode(assembled.code[:24], machine)[16].fields == {"target": 12}


@pytest.mark.parametrize("target", MAIN_TARGETS)
def test_llvm_makes_the_same_bytes_of_the_text(target, llvm_mc, tmp_path):
    machine = load_machine(target)
    blocks = ["s_cbranch_execz target=2"], ["v0 = v_mov_b32 1000", "s_cbranch_vccnz vcc target=0"], ["s_endpgm"]
    program = program_of(machine, *blocks, constant_data=b"some constant data, of more than a line")
    program.blocks[1].instructions.insert(0, Instruction(CONSTANT_DATA, [Result(sgpr(0, 2)), Result(SCC)], []))
    assembled = assemble(program, machine)
    assert assemble_text(assembled.text, machine, tmp_path) == assembled.code


def test_far_branches_hop_and_leave_clauses_whole(llvm_mc, tmp_path):
    machine = load_machine("gfx1030")
    ends = ["s0 = s_mov_b32 1", "s_cbranch_scc0 scc target=0"], ["s0 = s_mov_b32 2", "s_endpgm"]
    program = program_of(machine, ["s_cbranch_execz target=3", "s_cbranch_scc1 scc target=2"], [], *ends)
    clause = [instruction(each, machine) for each in ["s_clause imm=31", *["s0 = s_load_dword s[2:3] off"] * 32]]
    program.blocks[1].instructions = clause * 1100  # over twice the reach
    assembled = assemble(program, machine)
    assert assemble_text(assembled.text, machine, tmp_path) == assembled.code

    code = decode(assembled.code, machine)

    def landing(offset):
        while code[offset].spec.name == "s_branch":
            offset = code[offset].fields["target"]
        return offset

    branches = [each for each in code.values() if each.spec.name.startswith("s_cbranch")]
    assert [text_of(code[landing(each.fields["target"])], machine)[:15] for each in branches[:2]] == [
        "s_mov_b32 s0, 2",
        "s_mov_b32 s0, 1",
    ]
    assert landing(branches[2].fields["target"]) == 0
    names, offset, offsets = [], 0, dict(zip(code, [*list(code)[1:], None], strict=True))
    while offset is not None:  # with no conditional branch taken
        names.append(code[landing(offset)].spec.name)
        offset = offsets[landing(offset)]
    assert names == [each.spec.name for each in program.instructions()]
    assert all(
        code[at + 4 + 8 * index].spec.name == "s_load_dword"
        for at in code
        if code[at].spec.name == "s_clause"
        for index in range(32)
    )


@pytest.mark.parametrize(("target", "offsets"), [("gfx1010", [0x40, 0x40]), ("gfx1030", [0x3E, 0x3F])])
def test_rdna1_has_no_branch_over_0x3f_words(target, offsets):
    """The NOP after the second branch makes the first one a word longer."""
    machine, move = load_machine(target), "s0 = s_mov_b32 0"
    blocks = ["s_cbranch_execz target=2"], ["s_cbranch_execz target=3", *[move] * 0x3D], [move] * 2, ["s_endpgm"]
    code = decode(assemble(program_of(machine, *blocks), machine).code, machine)
    assert [(each.fields["target"] - at - 4) // 4 for at, each in code.items() if "target" in each.fields] == offsets
