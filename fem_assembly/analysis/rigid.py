"""Motions that strain nothing, and whether a system leaves any of them free."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats
from ..matrix import BlockMatrix
from ..mesh import Mesh
from ..mesh.pieces import node_pieces


def rigid_body_modes(mesh: Mesh) -> Floats:
    """The translations along x, y and z and the rotations about them, as six columns.

    The rotations are about the mean of the nodes.
    """
    return smooth_fields(mesh.points - mesh.points.mean(axis=0), 3).reshape(-1, 6)


def smooth_fields(positions: Floats, components: int) -> Floats:
    """Rigid motions for three components, else constants: (nodes, components, fields)."""
    constants = np.broadcast_to(np.eye(components), (len(positions), components, components))
    if components != 3:
        return constants.copy()
    rotations = [np.cross(axis, positions) for axis in np.eye(3)]
    return np.dstack([constants, *rotations])


class FreeMotions(NamedTuple):
    """Rigid motions that cost no energy. Each is of one connected piece of the mesh."""

    fields: Floats
    pieces: NDArray[np.int32]  # of each node
    moving: NDArray[np.intp]  # the piece that each motion moves
    mixtures: Floats  # how each combines the fields

    def as_columns(self) -> Floats:
        is_moving = self.pieces[:, None, None] == self.moving
        motions = self.fields @ self.mixtures.T * is_moving
        return motions.reshape(self.fields[..., 0].size, -1)


def free_motions(A: BlockMatrix, is_held: NDArray[np.bool_], precision: float) -> FreeMotions:
    """Compare each piece's rigid motions' energy under `A` with that under its diagonal alone."""
    import scipy.sparse

    pieces, points = node_pieces(A.mesh), A.mesh.points
    nodes = np.flatnonzero(pieces >= 0)
    summing = scipy.sparse.csr_array(
        (np.ones(len(nodes)), (pieces[nodes], nodes)), (pieces.max() + 1, len(pieces))
    )
    counts = summing.sum(axis=1)[:, None]
    offsets = points - (summing @ points / counts)[pieces]
    radii = np.sqrt(summing @ (offsets**2).sum(axis=1, keepdims=True) / counts)
    fields = smooth_fields(offsets / radii[pieces], A.components)
    fields[is_held.reshape(len(points), -1)] = 0

    def energies(forces: Floats) -> Floats:
        if len(counts) == 1:  # the usual case, and many times faster
            return np.einsum("di,dj->ij", fields.reshape(forces.shape), forces)[None]
        products = fields.swapaxes(1, 2) @ forces.reshape(fields.shape)
        return (summing @ products.reshape(len(points), -1)).reshape(-1, *products.shape[1:])

    columns = fields.reshape(A.shape[0], -1)
    actual, reference = energies(A @ columns), energies(abs(A.diagonal())[:, None] * columns)
    # Where few nodes are free, some mixtures of the fields vanish. They are not motions.
    sizes, bases = np.linalg.eigh(reference)
    exists = sizes > 1e-10 * sizes[:, -1:]
    bases *= (exists / np.sqrt(np.where(exists, sizes, 1)))[:, None]
    reduced = bases.swapaxes(1, 2) @ actual @ bases + ~exists[:, None] * np.eye(len(sizes.T))
    _, ratios, directions = np.linalg.svd(reduced)
    moving, which = np.nonzero(ratios < precision)
    return FreeMotions(fields, pieces, moving, (directions @ bases.swapaxes(1, 2))[moving, which])
