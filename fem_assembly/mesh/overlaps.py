"""Finding cells that repeat one another and elements that fold over one another.

Both searches sort one 64-bit fingerprint a cell or face, many times faster than sorting rows.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..elements import ELEMENTS
from .geometry import handedness
from .mesh import Mesh

Integers = NDArray[np.integer[Any]]

_CELLS_AT_ONCE = 1 << 13


def fingerprints(cells: Integers) -> NDArray[np.int64]:
    """A number for each cell that depends on its nodes but not on their order."""
    runs = np.array_split(cells, len(cells) // _CELLS_AT_ONCE + 1)
    return np.concatenate([np.einsum("ij->i", _scrambled(run)) for run in runs])


def repeated(values: Integers) -> NDArray[np.intp]:
    """The positions of the values that occur more than once."""
    ordered = np.sort(values)
    repeats = ordered[1:][ordered[1:] == ordered[:-1]]
    if not len(repeats):
        return np.empty(0, np.intp)
    return np.flatnonzero(repeats.take(np.searchsorted(repeats, values), mode="clip") == values)


def first_listings(cells: Integers) -> NDArray[np.intp]:
    """For each cell, the first one with the same nodes: itself, unless it is a repeat."""
    first = np.arange(len(cells))
    suspects = repeated(fingerprints(cells))
    nodes = np.sort(cells[suspects], axis=1)
    order = np.lexsort(nodes.T)
    is_new = np.diff(nodes[order], axis=0, prepend=-1).any(axis=1)
    suspects = suspects[order]
    first[suspects] = suspects[is_new][np.cumsum(is_new) - 1]
    return first


def folded_elements(mesh: Mesh) -> NDArray[np.intp]:
    """The elements that lie on the same side of a face as another element.

    With the nodes scattered at random in a plane, a face's fingerprint is its signed area there,
    going round it as seen from outside its element. Neighbours give a shared face opposite signs,
    so a fingerprint repeats only at a fold.
    """
    marks = _scrambled(np.arange(2 * mesh.n_nodes)).reshape(2, -1)
    signs = handedness(mesh)
    most_faces = max(len(ELEMENTS[name].face_corners) for name in mesh.cells)
    areas = np.zeros((most_faces, mesh.n_elements), np.int64)
    done = 0
    for name, cells in mesh.cells.items():
        element = ELEMENTS[name]
        for first in range(0, len(cells), _CELLS_AT_ONCE):
            corners = cells[first : first + _CELLS_AT_ONCE, : len(element.corners)]
            x, y = marks.take(corners.T, axis=1)
            run = slice(done, done := done + len(corners))
            x *= signs[run]
            for side, face in enumerate(element.face_corners):
                a, b, c, d = (*face, face[0])[:4]
                areas[side, run] = (x[c] - x[a]) * (y[d] - y[b]) - (x[d] - x[b]) * (y[c] - y[a])
    folds = repeated(areas.ravel())
    return np.unique(folds[areas.ravel()[folds] != 0] % mesh.n_elements)


def _scrambled(numbers: Integers) -> NDArray[np.int64]:
    """Numbers that look random, by two rounds of multiplying and folding the high bits down."""
    bits = numbers.astype(np.uint64)
    bits += 1
    for _ in range(2):
        bits *= 0x9E3779B97F4A7C15  # 2^64 over the golden ratio
        bits ^= bits >> 29
    return bits.view(np.int64)
