"""VTK's cell types, which its legacy and XML formats share."""

import numpy as np

from ...errors import MeshError
from ..overlaps import Integers
from .listing import Listing, split_by

# Each code's shape, and the numbers of nodes with which we know its node order.
_TYPES: dict[int, tuple[str, tuple[int, ...]]] = {
    **dict.fromkeys((0, 1, 2), ("vertex", ())),
    **dict.fromkeys((3, 4, 21, 35, 68), ("line", ())),
    **dict.fromkeys((5, 22, 34, 69), ("triangle", ())),
    **dict.fromkeys((8, 9, 23, 28, 70), ("quad", ())),
    **dict.fromkeys((6, 7, 30, 36), ("polygon", ())),
    10: ("tetra", (4,)),
    24: ("tetra", (10,)),
    71: ("tetra", (4, 10)),
    **dict.fromkeys((11, 12, 72), ("hexahedron", (8,))),
    25: ("hexahedron", (20,)),
    29: ("hexahedron", (27,)),
    **dict.fromkeys((13, 73), ("wedge", (6,))),
    26: ("wedge", (15,)),
    32: ("wedge", (18,)),
    **dict.fromkeys((14, 74), ("pyramid", (5,))),
    27: ("pyramid", (13,)),
}
# Pixels and voxels go row by row, and meshio's linear wedge is the mirror image of VTK's.
_NODE_ORDERS = {8: [0, 1, 3, 2], 11: [0, 1, 3, 2, 4, 5, 7, 6], 13: [0, 2, 1, 3, 5, 4]}


def add_vtk_cells(listing: Listing, types: Integers, ends: Integers, nodes: Integers) -> Integers:
    """List the cells whose nodes end at `ends` in `nodes`, and give each one's position."""
    sizes = np.diff(ends, prepend=0)
    if len(types) != len(ends) or (sizes < 0).any() or sizes.sum() != len(nodes):
        raise MeshError("the cells' types, offsets and connectivity do not fit one another")
    positions = np.empty(len(types), np.int64)
    kinds = sorted(split_by(types.astype(np.int64) << 32 | sizes), key=lambda kind: kind[1][0])
    for kind, chosen in kinds:
        code, size = divmod(kind, 1 << 32)
        shape, known_sizes = _TYPES.get(code, ("", ()))
        if not shape or (known_sizes and size not in known_sizes):
            what = "polyhedra" if code == 42 else f"cells of VTK type {code} with {size} nodes"
            raise MeshError(f"{what} are not supported")
        table = nodes[(ends[chosen] - size)[:, None] + np.arange(size)]
        positions[chosen] = listing.add_cells(shape, table[:, _NODE_ORDERS.get(code, slice(None))])
    return positions
