import pytest
from attrs import evolve

from egraph_backend import ShaderBuilder
from tests.helpers.compiled import checked


@pytest.mark.parametrize(
    ("size", "counts"), [((128, 1, 1), False), ((40, 1, 1), False), ((64, 2, 1), False), ((8, 16, 1), True)]
)
@pytest.mark.parametrize("target", ["gfx900", "gfx1100"])
def test_the_lane_comes_from_the_local_id_where_that_tells(target, size, counts):
    b = ShaderBuilder(target, size[0])
    lane = b.intrinsic("mbcnt_amd", b.constant(2**64 - 1, 64), 5)
    b.local_index()  # so that the ABI passes it
    b.store(0, b.alu("ishl", lane, 2), lane)
    assert ("v_mbcnt" in checked(evolve(b.shader(), workgroup_size=size)).assembly) == counts
