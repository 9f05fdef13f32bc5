import json
from pathlib import Path

import pytest

from egraph_backend import BackendError
from egraph_backend.nir.reader import parse_shader
from egraph_backend.nir.shader import Texture, intrinsics
from egraph_backend.nir.textures import dimension_of

DUMP = Path(__file__).parents[1] / "emulate/images/lines/gfx900.nir"
FIRST = "%45 (lod), %394 (coord), 0 (texture), 0 (sampler)"  # the end of line 51, which defines %50


def read(old=FIRST, new=FIRST, **dimensions):
    abi = json.loads(DUMP.with_suffix(".json").read_text())
    stated = abi["texture_dims"] | {f"%{name[1:]}": each for name, each in dimensions.items()}
    abi["texture_dims"] = {name: each for name, each in stated.items() if each}
    shader = parse_shader(DUMP.read_text().replace(old, new), "x.nir", None, json.dumps(abi))
    return next(each for each in intrinsics(shader.body) if isinstance(each, Texture))


def test_sources_have_roles_in_any_order():
    assert {role: source.value.number for role, source in read().roles.items()} == {
        "texture_handle": 1039, "sampler_handle": 1044, "lod": 45, "coord": 394,
    }  # fmt: skip


@pytest.mark.parametrize("printed", ["1D", "2D", "skip_helpers, 2D"])
def test_a_dump_that_prints_the_dimension_needs_no_other_source(printed):
    assert dimension_of(read(new=f"{FIRST}, {printed}", v50=None)) == "2d"


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        ({"v50": None}, "does not say which dimension"),
        ({"v50": "cube"}, "has 2 coordinates, but a cube texture takes 3"),
        ({"new": f"{FIRST}, implicit lod"}, "`txl` with `implicit lod` is not supported"),
        ({"new": f"{FIRST}, texture non-uniform"}, "not lowered yet"),
        ({"new": FIRST.replace("(lod)", "(bias)")}, "needs the source `lod`"),
        ({"new": f"%45 (bias), {FIRST}"}, "`txl` with the source `bias` is not supported"),
        ({"new": f"%45 (lod), {FIRST}"}, "has `lod` twice"),
        ({"old": "%50 = (float32)txl", "new": "%50 = (float32)txs"}, "not lowered yet"),
    ],
)
def test_what_is_missing_or_unknown_is_refused_with_its_line(edit, cause):
    with pytest.raises(BackendError, match=f"^x.nir:51: .*{cause}"):
        read(**edit)
