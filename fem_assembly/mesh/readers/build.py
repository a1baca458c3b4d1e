"""From a file's listing to a mesh: repeats are dropped, and groups are sorted by dimension."""

from collections import defaultdict

import numpy as np

from ...elements import ELEMENTS
from ...errors import MeshError
from ..groups import Key
from ..mesh import Mesh
from ..overlaps import Integers, first_listings
from .faces import FaceFinder, face_table
from .listing import Block, Listing
from .shapes import dimension


def build_mesh(listing: Listing) -> Mesh:
    """The mesh of a listing's volume cells."""
    cells, ids = {}, []
    element_at = np.full(listing.n_cells, -1, np.int32)
    n_elements = 0
    for name, blocks in _solid_blocks(listing).items():
        nodes = np.concatenate([block.nodes for block in blocks])
        first = first_listings(nodes)
        kept = first == np.arange(len(nodes))
        positions = np.concatenate([block.start + np.arange(len(block.nodes)) for block in blocks])
        element_at[positions] = n_elements + np.cumsum(kept)[first] - 1
        cells[name] = nodes.compress(kept, axis=0)
        n_elements += len(cells[name])
        if known := [block.ids for block in blocks if block.ids is not None]:
            ids.append(np.concatenate(known)[kept])
    element_ids = np.concatenate(ids) if len(ids) == len(cells) else None
    _check_finite(listing)
    mesh = Mesh(listing.points, cells, node_ids=listing.node_ids, element_ids=element_ids)
    _add_groups(mesh, listing, element_at)
    return mesh


def _solid_blocks(listing: Listing) -> dict[str, list[Block]]:
    solids = defaultdict(list)
    for block in listing.blocks:
        if dimension(block.shape) == 3:
            solids[block.type].append(block)
    if unsupported := [name for name in solids if name not in ELEMENTS]:
        raise MeshError(
            f"{', '.join(unsupported)} cells are not supported; these are: {', '.join(ELEMENTS)} "
            "(Gmsh makes hexahedron20 and wedge15 with Mesh.SecondOrderIncomplete = 1)"
        )
    if not listing.blocks:
        raise MeshError("there are no volume cells, nor any others")
    if not solids:
        shapes = ", ".join(sorted({block.shape for block in listing.blocks}))
        raise MeshError(
            f"there are no volume cells, only {shapes} cells. Mesh the part in 3D; Gmsh also "
            "leaves the tetrahedra out when there are physical groups but no Physical Volume"
        )
    return solids


def _check_finite(listing: Listing) -> None:
    """`Mesh` checks this too, but names the node by its row and not by the file's id."""
    if listing.node_ids is not None and not np.isfinite(listing.points).all():
        node = listing.node_ids[~np.isfinite(listing.points).all(axis=1)][0]
        raise MeshError(f"the coordinates of the node with id {node} are not finite")


def _add_groups(mesh: Mesh, listing: Listing, element_at: Integers) -> None:
    """A group's solids become a region, its faces a boundary, its lines and points a node set."""
    finder = FaceFinder(mesh)
    node_sets: dict[Key, list[Integers]] = defaultdict(list, listing.node_sets)
    for key, parts in listing.groups.items():
        positions = np.concatenate(parts)
        elements = element_at[positions]
        if (elements >= 0).any():
            mesh.regions[key] = elements[elements >= 0]
        cells = defaultdict(list)
        for block, rows in listing.locate(positions[elements < 0]):
            cells["face" if dimension(block.shape) == 2 else block.shape].append(block.nodes[rows])
        if isinstance(key, int) and "line" in cells and "vertex" in cells:
            node_sets[f"point {key}"] += cells.pop("vertex")  # each dimension has its own tags
        if "face" in cells:
            table = face_table([part for faces in cells["face"] for part in finder.whole(faces)])
            if table is not None:
                repeats = first_listings(table) != np.arange(len(table))
                mesh.boundaries[key] = table[~repeats]
                del cells["face"]
        for blocks in cells.values():
            node_sets[key] += blocks
    for key, parts in node_sets.items():
        if len(nodes := np.concatenate(parts, axis=None)):
            mesh.node_sets[key] = nodes
