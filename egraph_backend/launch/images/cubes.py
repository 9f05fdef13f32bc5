"""The geometry of cube maps, for what reaches from one face to the next. Coordinates on a face run from -1 to 1."""

import numpy as np

from .channels import Reals
from .views import Integers

# For each face, the directions of s, of t and of the face itself, as Vulkan has them.
_FRAMES = np.array([
    [[0, 0, -1], [0, -1, 0], [1, 0, 0]],
    [[0, 0, 1], [0, -1, 0], [-1, 0, 0]],
    [[1, 0, 0], [0, 0, 1], [0, 1, 0]],
    [[1, 0, 0], [0, 0, -1], [0, -1, 0]],
    [[1, 0, 0], [0, -1, 0], [0, 0, 1]],
    [[-1, 0, 0], [0, -1, 0], [0, 0, -1]],
], np.float64)  # fmt: skip


def face_and_cube(coordinate: Reals) -> tuple[Integers, Integers]:
    """From the third coordinate, which is the face plus 8 times the cube."""
    number = np.rint(np.clip(np.nan_to_num(coordinate), -(2**20), 2**20)).astype(np.int64)
    return np.minimum(number & 7, 5), number >> 3


def seen_from(face: Integers, own_face: Integers, points: Reals) -> Reals:
    """Projects points, a row for s and one for t, from the plane of their own face onto that of another."""
    seen = np.einsum("nij,nj->in", _FRAMES[face], _direction(own_face, points))
    return np.where(face == own_face, points, seen[:2] / np.abs(seen[2]))


def across_edge(face: Integers, indices: Integers, size: Integers) -> tuple[Integers, Integers]:
    """The face and the indices of the texels that take the place of some beyond the edge."""
    points = (2 * indices + 1) / size - 1
    neighbour = np.argmax(_direction(face, points) @ _FRAMES[:, 2].T, axis=1)
    moved = np.floor((seen_from(neighbour, face, points) + 1) / 2 * size).astype(np.int64)
    return neighbour, np.clip(moved, 0, size - 1)


def _direction(face: Integers, points: Reals) -> Reals:
    direction: Reals = np.einsum("nij,in->nj", _FRAMES[face], np.vstack([points, np.ones(len(face))]))
    return direction
