"""Writes the four files that launch.json names."""

import itertools
import struct
from pathlib import Path

import numpy as np


def vertices():
    """Two triangles for each face, counter-clockwise from outside."""
    for axis, sign in itertools.product(range(3), (1, -1)):
        normal, across, up = np.roll(np.eye(3, dtype=int), -axis, axis=0) * [[sign], [sign], [1]]
        for u, v in ((0, 0), (1, 0), (1, 1), (0, 0), (1, 1), (0, 1)):
            position = normal + (2 * u - 1) * across + (2 * v - 1) * up
            yield struct.pack("<3f4b2H", *position, *127 * normal, 0, 65535 * u, 65535 * v)


def tiles():
    """Each level of four by four glazed tiles, with dull joints."""
    y, x = np.mgrid[:64, :64]
    texels = np.where((x // 16 + y // 16)[..., None] % 2, (225, 85, 45, 255), (35, 150, 175, 255))
    texels[abs(x % 16 - 7.5) + abs(y % 16 - 7.5) < 5] = 250, 215, 110, 255
    texels[np.isin(x % 16, (0, 15)) | np.isin(y % 16, (0, 15))] = 225, 220, 210, 0
    for size in (64, 32, 16, 8, 4, 2, 1):
        yield texels.reshape(size, 64 // size, size, 64 // size, 4).mean(axis=(1, 3)).round().astype("u1").tobytes()


def rotation(first, second, angle):
    matrix = np.eye(4)
    matrix[np.ix_([first, second], [first, second])] = [[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]
    return matrix


def scene():
    model_view = rotation(1, 2, 0.5) @ rotation(2, 0, 0.6)
    model_view[:3, 3] = 0, 0.12, -5
    projection = np.array([[2.75, 0, 0, 0], [0, -2.75, 0, 0], [0, 0, -10 / 9, -10 / 9], [0, 0, -1, 0]])
    return np.array([*model_view.T, *projection.T, (2.5, 1.2, -2.6, 1)], "<f4").tobytes()


if __name__ == "__main__":
    folder = Path(__file__).parent
    (folder / "vertices.bin").write_bytes(b"".join(vertices()))
    (folder / "tiles.bin").write_bytes(b"".join(tiles()))
    (folder / "scene.bin").write_bytes(scene())
    (folder / "color.bin").write_bytes(bytes((24, 26, 33, 255)) * 128 * 128)
