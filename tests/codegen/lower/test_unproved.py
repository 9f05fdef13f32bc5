"""Values that Python computes without a rule are held to the opcodes' and instructions' meanings."""

from itertools import product
from random import Random

import numpy as np
import pytest

from egraph_backend.codegen.lower.subgroup.reductions import identity
from egraph_backend.codegen.regalloc.allocator import allocate
from egraph_backend.interpret.arithmetic import Arithmetic
from egraph_backend.interpret.state import Bits, splat
from egraph_backend.lang.meanings import Settings
from egraph_backend.machine.loading import load_machine
from egraph_backend.machine.locations import SCC, Const, File, sgpr
from egraph_backend.machine.specs import KEEP
from egraph_backend.nir.intrinsics import REDUCTIONS
from tests.helpers.allocated import kept_values
from tests.helpers.machine_programs import start_program


def edge_values(operation, bits):
    if operation.startswith("f"):
        limits = np.finfo(f"f{bits // 8}")
        magnitudes = np.array([0, limits.tiny, 0.3, 1, limits.max, np.inf], limits.dtype)
        return np.concatenate([magnitudes, -magnitudes]).view(f"u{bits // 8}").astype(np.uint64)
    sign = 1 << bits - 1
    return np.array([0, 1, 5, sign - 1, sign, 2 * sign - 1], np.uint64)


@pytest.mark.parametrize("operation", REDUCTIONS)
def test_the_identity_of_a_reduction_changes_no_value(operation):
    for bits in (16, 32, 64) if operation.startswith("f") else (8, 16, 32, 64):
        values = edge_values(operation, bits)
        combine = Arithmetic(Settings()).operator(operation, (bits, bits)).apply
        neutral = splat(identity(operation, bits // 8).value, len(values))
        assert combine(neutral, Bits(values)).value.tolist() == values.tolist()


@pytest.mark.parametrize("target", ["gfx803", "gfx900", "gfx1100"])  # with no, three and four s_pack instructions
@pytest.mark.parametrize("sizes", [(2, 2), (1, 1, 2), (2, 1, 1), (1, 3), (1, 1, 1, 1)], ids=str)
def test_bytes_are_packed_into_an_sgpr_and_scc_survives(target, sizes):
    machine, random = load_machine(target), Random(0)
    choices = list(product(*([*range(0, 5 - size, 2 if size == 2 else 1), None] for size in sizes)))
    for offsets in random.sample(choices, 9):  # None: a constant
        builder, words = start_program(machine, *map(sgpr, range(4, 8)))
        contents = [Const(random.getrandbits(32), 4) for _ in words]
        wanted = [each.part(at or 0, size) for each, at, size in zip(contents, offsets, sizes, strict=False)]
        pieces = [
            value if at is None else word.part(at, value.size)
            for word, at, value in zip(words, offsets, wanted, strict=False)
        ]
        scc, flag = random.getrandbits(1), builder.temp(File.SGPR)
        builder.emit("s_cmp_lg_u32", [SCC], [Const(scc, 4), Const(0, 4)])
        packed = builder.collect(File.SGPR, pieces)
        builder.emit("s_cselect_b32", [flag], [Const(1, 4), Const(0, 4), SCC])
        builder.emit(KEEP, [], [packed, flag])
        builder.emit("s_endpgm")
        arguments = {sgpr(number): each.value for number, each in enumerate(contents, 4)}
        found = kept_values(allocate(builder.program, machine, verify=True), machine, arguments)
        expected = b"".join(each.value.to_bytes(each.size, "little") for each in wanted)
        assert [int(each[0]) for each in found] == [int.from_bytes(expected, "little"), scc]
