"""The dispatch of one run: a workgroup of a compute or a vertex shader, or a wave of a fragment shader."""

import numpy as np

from ...launch.dispatch import Dispatch
from ...launch.draw.description import Draw
from ...launch.draw.fragments import FragmentDispatch, FragmentWave
from ...launch.draw.vertices import VertexDispatch, VertexGroup
from ...launch.draw.words import Flags, Words
from ...launch.images.channels import Reals, float_bits
from ...launch.memory import Indices
from ...nir.stages import Stage
from .dispatches import PartialDispatch
from .inputs import Inputs

_SIDE = 8  # of the square in which a wave's quads lie, in quads
_X, _Y = np.array([0, 1, 0, 1]), np.array([0, 0, 1, 1])  # of a quad's pixels
_BARYCENTRICS = [f"{kind}_{at}" for kind in ("persp", "linear") for at in ("center", "centroid", "sample")]
_CULLING = ("back", "back", "front", "back", "none", "off")
_ENOUGH = 48  # vertices: a workgroup of under 16 triangles is not culled
_VIEWPORT = (1024, 512)


def dispatch_of(inputs: Inputs, max_steps: int) -> Dispatch:
    shader, random = inputs.roles.shader, np.random.default_rng([inputs.recipe.seed, inputs.recipe.data_seed])
    if shader.stage is Stage.FRAGMENT:
        dispatch = FragmentDispatch(shader, inputs.launch, max_steps, waves=[_fragment_wave(inputs, random)])
        dispatch.always_runs_helpers = bool(inputs.roles.runs_helpers)
        dispatch.excludes_helpers = inputs.roles.runs_helpers is False and not shader.require_full_quads
        return dispatch
    if shader.stage is Stage.VERTEX:
        return _vertex_dispatch(inputs, max_steps)
    return PartialDispatch(
        shader, inputs.launch, max_steps, only_waves=inputs.recipe.waves, is_frozen=inputs.recipe.is_frozen
    )


def _fragment_wave(inputs: Inputs, random: np.random.Generator) -> FragmentWave:
    """Most have helper lanes and several primitives, and some have too few quads to be full."""
    abi = inputs.roles.shader.abi
    assert abi.fragment
    quads = abi.wave_size // 4 if random.random() < 0.75 else int(random.integers(2, abi.wave_size // 4))
    covered = random.random((quads, 4)) < random.choice([0.4, 0.7, 0.7, 0.9, 1])
    covered[np.arange(quads), random.integers(0, 4, quads)] = True
    primitives = np.cumsum([0, *(random.random(quads - 1) < random.choice([0.2, 0.5, 0.9]))])
    y, x = np.divmod(random.permutation(_SIDE**2)[:quads, None], _SIDE)
    x, y, of_lanes = (2 * x + _X).ravel(), (2 * y + _Y).ravel(), primitives.repeat(4)

    def planes(count: int) -> Reals:
        """Between 0 and 1, with few digits. How steep they are in a quad decides the level of its samples."""
        steps = random.integers(-2, 3, (2, count, quads, 1)) / random.choice([16, 16, 64], (quads, 1))
        rows: Reals = random.integers(2, 7, (count, quads, 1)) / 8 + (steps[0] * _X + steps[1] * _Y) / 2
        return rows.reshape(count, -1)

    floats = {name: planes(2) for name in _BARYCENTRICS if abi.argument(name)}
    floats |= {"pull_model": planes(3), "frag_pos.z": planes(1), "frag_pos.w": 2 * planes(1)}
    floats |= {"frag_pos.x": x + 0.5, "frag_pos.y": y + 0.5, "front_face": random.choice([-1.0, 1.0], quads)[of_lanes]}
    sample = random.integers(0, abi.fragment.samples, quads).repeat(4)
    coverage = covered.ravel() * (1 << sample | random.integers(0, 1 << abi.fragment.samples, len(x)))
    layer = (random.random(quads) < 0.2)[of_lanes]
    integers = {"pos_fixed_pt": x | y << 16, "sample_coverage": coverage, "ancillary": sample << 8 | layer << 16}
    entry = {name: float_bits(rows) for name, rows in floats.items()} | integers
    attributes = _attributes(inputs, random.random(primitives[-1] + 1) < 0.6)
    return FragmentWave(covered.ravel(), primitives, {name: Words.of(each) for name, each in entry.items()}, attributes)


def _attributes(inputs: Inputs, is_chosen: Flags) -> Words:
    """A float that the recipe names has that value all over the chosen primitives. The others keep their variety."""
    roles, state = inputs.roles, inputs.roles.shader.abi.fragment
    assert state
    read = [each for each in roles.inputs if each.kind == "attribute"]
    count = 1 + max([0, *(each.place for each in read), *(each.attribute for each in state.inputs)])
    attributes, is_chosen[0] = Words.undefined(len(is_chosen), count, 4, 3), True
    for what in read:
        values, pattern = inputs.words(what, 3 * len(is_chosen)).reshape(-1, 3), inputs.recipe.patterns.get(what)
        if roles.float_size(what) and (pattern.kind == "same" if pattern else inputs.recipe.floats == "alike"):
            values[:, 1:] *= what not in roles.interpolated
            values[~is_chosen] = inputs.floats(what, values.size).reshape(-1, 3)[~is_chosen] if pattern else values[0]
        attributes[:, what.place, what.component] = Words.of(values)
    return attributes


def _vertex_dispatch(inputs: Inputs, max_steps: int) -> VertexDispatch:
    """As of an indexed draw: triangles share vertices, and their IDs are in no order."""
    shader, random = inputs.roles.shader, np.random.default_rng(inputs.recipe.seed)
    assert shader.abi.vertex
    ngg, size, variant = shader.abi.vertex.ngg, shader.abi.wave_size, inputs.recipe.data_seed
    most = min(ngg.max_vertices, 3 * ngg.max_primitives, max(shader.workgroup_size)) if ngg else size
    vertices = int(random.choice([most, *random.integers(_ENOUGH, 2 * size, 3)]))
    vertices = max(3, min(most, vertices if variant % 7 else variant % _ENOUGH))
    primitives = int(random.integers(-(-vertices // 3), min(vertices, ngg.max_primitives if ngg else size) + 1))
    ids = random.permutation(vertices + 3)[:vertices], np.sort(random.integers(0, 3, vertices))
    vertex_ids, instance_ids = (each.astype(np.uint64) for each in ids)
    primitive_ids = np.arange(primitives, dtype=np.uint64) + np.uint64(5)
    group = VertexGroup(vertex_ids, instance_ids, _triangles(random, vertices, primitives), primitive_ids)
    first, *others = (random.integers(0, 2) * random.permutation(4)).tolist()
    draw = Draw(vertex_count=vertices, first_vertex=first, cull=_CULLING[variant % len(_CULLING)], extent=_VIEWPORT)
    given = dict(zip(("start_instance", "draw_id", "view_index"), others, strict=True))
    return VertexDispatch(shader, inputs.launch, max_steps, draw=draw, groups=[group], user_sgprs=given)


def _triangles(random: np.random.Generator, vertices: int, count: int) -> Indices:
    """Each vertex is in some. No two have the same first one, which carries the primitive's ID."""
    corners = np.concatenate([random.permutation(vertices), random.integers(0, vertices, 3 * count - vertices)])
    return corners.reshape(3, count).T
