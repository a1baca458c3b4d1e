"""The separate bodies that a mesh is made of."""

import numpy as np

from .checks import Indices
from .mesh import Mesh


def node_pieces(mesh: Mesh) -> Indices:
    """Each node's connected piece, numbered from 0, or -1 for a node that no element contains.

    Elements that share a node are in one piece.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    blocks = mesh.cells.values()
    hubs = np.concatenate([cells[:, 0].repeat(cells.shape[1] - 1) for cells in blocks])
    spokes = np.concatenate([cells[:, 1:].ravel() for cells in blocks])
    links = coo_array((np.ones(len(hubs), bool), (hubs, spokes)), shape=(mesh.n_nodes,) * 2)
    _, components = connected_components(links, directed=False)
    components[mesh.unused_nodes()] = -1
    labels, pieces = np.unique(components, return_inverse=True)
    return (pieces - (labels[0] < 0)).astype(np.int32)
