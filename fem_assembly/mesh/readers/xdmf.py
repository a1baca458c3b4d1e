"""XDMF 2 and 3, with its arrays in the XML, in HDF5 or in binary files."""

import math
import re
from collections.abc import Iterator
from itertools import combinations
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np
from numpy.typing import NDArray

from ...errors import MeshError
from ..overlaps import Integers
from .cursor import ragged_runs
from .joining import join_points, rows_of
from .labels import CellArray, add_labels
from .listing import Listing
from .text import existing, parse_numbers, read_bytes

# Each topology's code in a mixed one, its names, its shape, and its nodes (0 where they vary).
_TOPOLOGIES = [
    (1, "polyvertex", "vertex", 0),
    (2, "polyline", "line", 0),
    (3, "polygon", "polygon", 0),
    (4, "triangle", "triangle", 3),
    (5, "quadrilateral", "quad", 4),
    (6, "tetrahedron", "tetra", 4),
    (7, "pyramid", "pyramid", 5),
    (8, "wedge", "wedge", 6),
    (9, "hexahedron", "hexahedron", 8),
    (34, "edge_3", "line", 3),
    (35, "quadrilateral_9 quad_9", "quad", 9),
    (36, "triangle_6 tri_6", "triangle", 6),
    (37, "quadrilateral_8 quad_8", "quad", 8),
    (38, "tetrahedron_10 tet_10", "tetra", 10),
    (39, "pyramid_13", "pyramid", 13),
    (40, "wedge_15", "wedge", 15),
    (41, "wedge_18", "wedge", 18),
    (48, "hexahedron_20 hex_20", "hexahedron", 20),
    (50, "hexahedron_27 hex_27", "hexahedron", 27),
]
_CELLS = {
    key: (shape, width)
    for code, names, shape, width in _TOPOLOGIES
    for key in (str(code), *names.split())
}


def read(path: Path) -> Listing:
    file = _File(path)
    meshes = [list(file.grids(grid)) for grid in file.root.iterfind("Domain/Grid")]
    grids = [grid for mesh in meshes for grid in mesh]
    pieces = {grid: file.points(grid) for grid in grids}
    _check_apart([pieces[mesh[0]] for mesh in meshes if mesh])
    points, rows = join_points(list(pieces.values()))
    listing = Listing(points)
    arrays = []
    # A grid of tags lists the mesh's cells again, and so adds only groups.
    for grid, grid_rows in zip(grids, rows, strict=True):
        blocks = file.cells(grid)
        added = [listing.add_cells(shape, rows_of(nodes, grid_rows)) for shape, nodes in blocks]
        cells = np.concatenate([np.empty(0, int), *added])
        for attribute in file.children(grid, "Attribute"):
            items = file.children(attribute, "DataItem")
            if attribute.get("Center") == "Cell" and len(items) == 1 and _is_plain(items[0]):
                name = attribute.get("Name", "")
                arrays.append(CellArray(name, cells, file.arrays(attribute)[0]))
    add_labels(listing, arrays)
    return listing


def _check_apart(meshes: list[NDArray[Any]]) -> None:
    """Grids outside a collection may be other meshes of one body, which must not be added up."""
    for a, b in combinations(meshes, 2):
        low, high = (
            np.maximum(a.min(axis=0), b.min(axis=0)),
            np.minimum(a.max(axis=0), b.max(axis=0)),
        )
        if (low < high).all() and not np.array_equal(a, b):
            raise MeshError("it holds several meshes in one place; save one alone")


def _is_plain(item: Element) -> bool:
    return item.get("ItemType", "Uniform").lower() == "uniform"


def _type(node: Element, default: str = "") -> str:
    return node.get(f"{node.tag}Type", node.get("Type", default)).lower()


def _cell(topology: str | int) -> tuple[str, int]:
    if str(topology) not in _CELLS:
        raise MeshError(f"the XDMF topology {topology} is not supported")
    return _CELLS[str(topology)]


def _mixed_layout(head: list[int]) -> tuple[slice, int]:
    _, width = _cell(head[0])
    return (slice(0, 1), 1 + width) if width else (slice(0, 2), 2 + head[1])


class _File:
    def __init__(self, path: Path) -> None:
        self._folder = path.parent
        self.root = ElementTree.fromstring(read_bytes(path).lstrip())

    def grids(self, grid: Element) -> Iterator[Element]:
        """The grids with cells, in a grid. Of a time series, only the first step counts."""
        if grid.find("Topology") is not None:
            yield grid
        is_series = grid.get("CollectionType", "").lower() == "temporal"
        for member in grid.findall("Grid")[: 1 if is_series else None]:
            yield from self.grids(member)

    def children(self, parent: Element, tag: str) -> list[Element]:
        """The children with a tag, and those that references and XIncludes stand for."""
        found = []
        for child in parent:
            if child.tag.endswith("}include") and "href" not in child.attrib:
                found += self._select(child.get("xpointer", ""))
            elif child.tag == tag and (reference := child.get("Reference")):
                found += self._select((child.text or "") if reference == "XML" else reference)
            else:
                found.append(child)
        return [child for child in found if child.tag == tag]

    def points(self, grid: Element) -> NDArray[Any]:
        if not (geometries := self.children(grid, "Geometry")):
            raise MeshError(f"the grid {grid.get('Name')} has no Geometry in this file")
        kind, arrays = _type(geometries[0], "xyz"), self.arrays(geometries[0])
        if kind in ("xyz", "xy"):
            return arrays[0].reshape(-1, len(kind))
        if kind == "x_y_z":
            return np.column_stack(arrays)
        raise MeshError(f"the XDMF geometry {kind.upper()} is not supported")

    def cells(self, grid: Element) -> Iterator[tuple[str, Integers]]:
        topology = self.children(grid, "Topology")[0]
        if "Order" in topology.attrib:
            raise MeshError("a Topology with an Order of its own is not supported")
        base = int(topology.get("BaseOffset", 0))
        if _type(topology) == "mixed":
            for table in ragged_runs(self._integers(topology), _mixed_layout, "the Topology"):
                shape, width = _cell(table[0, 0])
                yield shape, table[:, 1 if width else 2 :] - base
        else:
            shape, width = _cell(_type(topology))
            width = width or int(topology.get("NodesPerElement", 2 if shape == "line" else 1))
            yield shape, self._integers(topology).reshape(-1, width) - base

    def arrays(self, parent: Element) -> list[NDArray[Any]]:
        if not (items := self.children(parent, "DataItem")):
            raise MeshError(f"a {parent.tag} has no DataItem")
        return [self._array(item) for item in items]

    def _integers(self, topology: Element) -> Integers:
        values = self.arrays(topology)[0]
        if (values % 1).any():  # they are reals where the file leaves their type out
            raise MeshError("the Topology holds numbers that are not whole")
        return values.astype(np.int64)

    def _select(self, pointer: str) -> list[Element]:
        """What an XPath selects, as far as ElementTree's subset of it goes."""
        path = re.sub(r"^xpointer\((.*)\)$", r"\1", pointer.strip())
        path = re.sub(r"\[self::[^]]*\]", "", path).removeprefix("/Xdmf")
        return self.root.findall(f".{path}") if path.startswith("/") else []

    def _array(self, item: Element) -> NDArray[Any]:
        if not _is_plain(item):
            raise MeshError(f"a DataItem of type {item.get('ItemType')} is not supported")
        text = (item.text or "").strip()
        number = item.get("NumberType", item.get("DataType", "Float")).lower()
        match item.get("Format", "XML").upper():
            case "XML":
                values = parse_numbers(text, float if number == "float" else int, "a DataItem")
            case "HDF":
                import h5py

                name, _, dataset = text.rpartition(":")
                with h5py.File(existing(self._folder / name), "r") as file:
                    values = np.ravel(file[dataset])
            case _:
                size = 1 if number.endswith("char") else item.get("Precision", 4)
                order = ">" if item.get("Endian") == "Big" else "<"
                dtype = f"{order}{number[0].replace('c', 'i')}{size}"
                offset = int(item.get("Seek", 0))
                values = np.fromfile(existing(self._folder / text), dtype, offset=offset)
                values = values[: _declared_size(item)]
        if len(values) != _declared_size(item):
            raise MeshError(f"a DataItem of {item.get('Dimensions')} holds {len(values)} numbers")
        return values


def _declared_size(item: Element) -> int:
    return math.prod(map(int, item.attrib["Dimensions"].split()))
