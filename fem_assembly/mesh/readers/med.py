"""MED files, as Salome, Code_Aster and Gmsh write them."""

from collections.abc import Iterator
from pathlib import Path

import h5py
import numpy as np

from ...errors import MeshError
from ..overlaps import Integers
from .listing import Listing, split_by
from .text import padded_name

# MED's solids are mirror images of meshio's, with the middle nodes on the same edges.
_SHAPES = {
    code: shape
    for shape, codes in {
        "vertex": "PO1",
        "line": "SE2 SE3 SE4",
        "triangle": "TR3 TR6 TR7",
        "quad": "QU4 QU8 QU9",
        "tetra": "TE4 T10",
        "hexahedron": "HE8 H20 H27",
        "wedge": "PE6 P15 P18",
        "pyramid": "PY5 P13",
    }.items()
    for code in codes.split()
}


def read(path: Path) -> Listing:
    with h5py.File(path, "r") as file:
        names = list(file["ENS_MAA"])
        if len(names) != 1:
            raise MeshError(f"it holds {len(names)} meshes ({', '.join(names)}); export one alone")
        mesh = file["ENS_MAA"][names[0]]
        if mesh.attrs.get("TYP", 0) != 0 or mesh.attrs.get("REP", 0) != 0:
            raise MeshError("only unstructured meshes in Cartesian coordinates are supported")
        families = _families(mesh["FAS"] if "FAS" in mesh else file.get(f"FAS/{names[0]}"))
        step = mesh if "NOE" in mesh else mesh[min(mesh)]

        listing = Listing(_table(step["NOE/COO"]), _ids(step["NOE"]))
        for name, rows in _members(step["NOE"], families):
            listing.node_sets[name].append(rows)
        for code, block in step.get("MAI", {}).items():
            if code not in _SHAPES:
                raise MeshError(f"MED cells of type {code} are not supported")
            cells = listing.add_cells(_SHAPES[code], _table(block["NOD"]) - 1, _ids(block))
            for name, rows in _members(block, families):
                listing.groups[name].append(cells[rows])
    return listing


def _table(dataset: h5py.Dataset) -> np.ndarray:
    """MED stores a table column by column."""
    return dataset[()].reshape(-1, dataset.attrs["NBR"]).T


def _ids(entities: h5py.Group) -> Integers | None:
    return entities["NUM"][()] if "NUM" in entities else None


def _families(group: h5py.Group | None) -> dict[int, list[str]]:
    """The names of the groups that each family belongs to."""
    return {
        int(family.attrs["NUM"]): [
            padded_name(name) for name in family["GRO/NOM"][()].reshape(-1, 80)
        ]
        for kind in ("NOEUD", "ELEME")
        for family in (group or {}).get(kind, {}).values()
        if "GRO" in family
    }


def _members(
    entities: h5py.Group, families: dict[int, list[str]]
) -> Iterator[tuple[str, Integers]]:
    if "FAM" in entities:
        for family, rows in split_by(entities["FAM"][()]):
            for name in families.get(family, []):
                yield name, rows
