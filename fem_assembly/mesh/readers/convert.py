"""From meshio's mesh to ours."""

import meshio
import numpy as np

from ..groups import Key
from ..mesh import Mesh


def from_meshio(source: meshio.Mesh) -> Mesh:
    """The volume cells and the named cell sets of a meshio mesh."""
    cells = source.cells_dict
    volumes = [name for name in cells if any(b.dim == 3 and b.type == name for b in source.cells)]
    starts = dict(zip(volumes, np.cumsum([0] + [len(cells[v]) for v in volumes]), strict=False))
    regions: dict[Key, np.ndarray] = {}
    boundaries: dict[Key, np.ndarray] = {}
    for key, members in source.cell_sets_dict.items():
        if key.startswith("gmsh:"):
            continue
        if inside := [starts[n] + members[n].astype(int) for n in members if n in starts]:
            regions[key] = np.concatenate(inside)
        for name in members.keys() & {"triangle", "triangle6", "quad", "quad8"}:
            boundaries[key] = cells[name][members[name]]
    return Mesh(source.points, cells, regions=regions, boundaries=boundaries)
