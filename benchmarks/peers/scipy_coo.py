"""NumPy element matrices in runs that stay in the cache, and SciPy's COO to CSR conversion."""

from typing import Any

import numpy as np
import scipy.sparse

from fem_assembly.elements import TETRA, TETRA10

from . import LAM, MU, Peer
from .triplets import rows_and_columns


def element_matrices(points: Any, cells: Any, E: Any, run: int = 2048) -> Any:
    """For NumPy or CuPy arrays."""
    n = cells.shape[1]
    element = TETRA if n == 4 else TETRA10
    places, weights = element.stiffness_rule
    slopes, weights = (np.asarray(a, like=points) for a in (element.gradients(places), weights))
    matrices = np.empty_like(points, shape=(len(cells), n, 3, n, 3))
    for start in range(0, len(cells), run):
        some = slice(start, start + run)
        jacobians = slopes.swapaxes(1, 2) @ points[cells[some]][:, None]
        cofactors = np.cross(jacobians[:, :, [1, 2, 0]], jacobians[:, :, [2, 0, 1]])
        volumes = abs((jacobians[:, :, 0] * cofactors[:, :, 0]).sum(axis=-1))
        scale = np.sqrt(E[some, None] * weights / volumes)[..., None]
        gradients = (slopes @ cofactors).reshape(-1, len(weights), 3 * n) * scale
        products = (gradients.swapaxes(1, 2) @ gradients).reshape(-1, n, 3, n, 3)
        blocks = np.multiply(products, LAM, out=matrices[some])
        products *= MU
        blocks += products.swapaxes(2, 4)
        traces = sum(products[:, :, i, :, i] for i in range(3))
        for i in range(3):
            blocks[:, :, i, :, i] += traces
    return matrices.reshape(-1, 3 * n, 3 * n)


def prepare(points: Any, cells: Any, E: Any) -> Peer:
    places, shape = rows_and_columns(cells), (points.size, points.size)

    def assemble() -> Any:
        values = element_matrices(points, cells, E).ravel()
        return scipy.sparse.coo_array((values, places), shape).tocsr().data

    return Peer(assemble)
