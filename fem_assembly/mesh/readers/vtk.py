"""VTK's legacy format, text and binary, with the cell layouts from before and since version 5."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
from numpy.typing import NDArray

from ...errors import MeshError
from ..overlaps import Integers
from .cursor import Cursor, ragged_runs
from .labels import CellArray, add_labels
from .listing import Listing
from .text import read_bytes
from .vtk_cells import add_vtk_cells

_TYPES = {
    **{"float": "f4", "double": "f8", "vtktypefloat32": "f4", "vtktypefloat64": "f8"},
    **{"char": "i1", "signed_char": "i1", "short": "i2", "int": "i4", "long": "i8"},
    **{"unsigned_char": "u1", "unsigned_short": "u2", "unsigned_int": "u4", "unsigned_long": "u8"},
    **{f"vtktype{u}int{8 * n}": f"{u or 'i'}{n}" for u in ("", "u") for n in (1, 2, 4, 8)},
    "vtkidtype": "i4",
}
_COMPONENTS = {
    **dict.fromkeys(("GLOBAL_IDS", "PEDIGREE_IDS", "EDGE_FLAGS"), 1),
    **{"VECTORS": 3, "NORMALS": 3, "TENSORS": 9, "TENSORS6": 6},
}
_METADATA = re.compile(rb"\s*METADATA.*?(\n[ \t\r]*\n|\Z)", re.S)


def read(path: Path) -> Listing:
    cursor = Cursor(read_bytes(path), "the header")
    if not cursor.line().lower().startswith("# vtk datafile"):
        raise MeshError("it does not start with '# vtk DataFile', so it is not a legacy VTK file")
    while (line := cursor.line().upper()) not in ("ASCII", "BINARY", ""):
        pass  # the title
    cursor.byte_order = ">" if line == "BINARY" else None
    if (dataset := cursor.line().upper().split()) != ["DATASET", "UNSTRUCTURED_GRID"]:
        raise MeshError(
            f"only an UNSTRUCTURED_GRID is supported, not {' '.join(dataset[1:]) or 'nothing'}; "
            "ParaView's Append Datasets filter makes one"
        )
    grid: dict[str, NDArray[Any]] = {}
    cell_data: list[tuple[str, NDArray[Any]]] = []
    owner, count = "", 0
    while words := cursor.line().split():
        keyword = cursor.section = words[0].upper()
        if keyword == "POINTS":
            grid[keyword] = _array(cursor, 3 * int(words[1]), words[2]).reshape(-1, 3)
        elif keyword == "CELLS":
            grid["OFFSETS"], grid[keyword] = _cells(cursor, int(words[1]), int(words[2]))
        elif keyword == "CELL_TYPES":
            grid[keyword] = _array(cursor, int(words[1]), "int")
        elif keyword in ("POINT_DATA", "CELL_DATA"):
            owner, count = keyword, int(words[1])
        else:
            arrays = list(_attributes(cursor, words, count))
            cell_data += arrays if owner == "CELL_DATA" else []
    listing = Listing(grid["POINTS"])
    cells = add_vtk_cells(
        listing, nodes=grid["CELLS"], ends=grid["OFFSETS"], types=grid["CELL_TYPES"]
    )
    add_labels(listing, [CellArray(unquote(name), cells, values) for name, values in cell_data])
    return listing


def _array(cursor: Cursor, count: int, type_name: str) -> NDArray[Any]:
    if (dtype := _TYPES.get(type_name.lower())) is not None:
        values = cursor.array(count, dtype)
    elif type_name.lower() in ("string", "bit"):
        values = _skip_odd_array(cursor, count, type_name.lower())
    else:
        raise MeshError(f"{cursor.section} has an array of the unknown type {type_name!r}")
    if metadata := _METADATA.match(cursor.data, cursor.position):
        cursor.position = metadata.end()
    return values.astype("f4") if dtype == "f4" else values


def _skip_odd_array(cursor: Cursor, count: int, type_name: str) -> NDArray[Any]:
    """Binary bits are packed, and the first two bits of a binary string size its length."""
    if type_name == "bit":
        cursor.array(-(-count // 8) if cursor.byte_order else count, "u1")
    for _ in range(min(count, len(cursor.data)) if type_name == "string" else 0):
        if cursor.byte_order:
            size = 8 >> (cursor.data[cursor.position] >> 6)
            cursor.array(cursor.integer(f"u{size}") % (1 << 8 * size - 2), "u1")
        else:
            cursor.rest_of_line()
    return np.empty(0)


def _cells(cursor: Cursor, count: int, size: int) -> tuple[Integers, Integers]:
    """Where each cell's nodes end, and the nodes."""
    if cursor.peek().upper() == "OFFSETS":
        ends = _array(cursor, count, cursor.line().split()[1])[1:]
        return ends, _array(cursor, size, cursor.line().split()[-1])
    values = _array(cursor, size, "int")
    runs = ragged_runs(values, lambda head: (slice(0, 1), 1 + head[0]), "CELLS")
    sizes = np.concatenate([values[:0], *(table[:, 0] for table in runs)])
    ends = np.cumsum(sizes)
    return ends, np.delete(values, ends - sizes + np.arange(len(sizes)))


def _attributes(cursor: Cursor, words: list[str], count: int) -> Iterator[tuple[str, NDArray[Any]]]:
    """The arrays of one section of point, cell or field data."""
    colour_type = "unsigned_char" if cursor.byte_order else "float"
    match words[0].upper(), *words[1:]:
        case "FIELD", _, n_arrays:
            for _ in range(int(n_arrays)):
                if (line := cursor.line()) != "NULL_ARRAY":
                    name, components, tuples, type_name = line.split()
                    yield name, _array(cursor, int(components) * int(tuples), type_name)
        case "SCALARS", name, type_name, *rest:
            if cursor.peek().upper() == "LOOKUP_TABLE":
                cursor.line()
            yield name, _array(cursor, count * int(rest[0] if rest else 1), type_name)
        case keyword, _, type_name if keyword in _COMPONENTS:
            _array(cursor, count * _COMPONENTS[keyword], type_name)
        case "TEXTURE_COORDINATES", _, components, type_name:
            _array(cursor, count * int(components), type_name)
        case "COLOR_SCALARS", _, components:
            _array(cursor, count * int(components), colour_type)
        case "LOOKUP_TABLE", _, size:
            _array(cursor, 4 * int(size), colour_type)
        case _:
            raise MeshError(f"{' '.join(words)[:40]!r} stands where a section should start")
