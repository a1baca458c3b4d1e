"""Writing a mesh and its results for ParaView."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape

import meshio
import numpy as np
from numpy.typing import NDArray

from ..arrays import on_host, real_array
from ..errors import InputError
from ..files import replacing
from .mesh import Mesh


def write_vtu(
    mesh: Mesh, path: Path, point_data: Mapping[str, Any], cell_data: Mapping[str, Any]
) -> None:
    if path.suffix.lower() != ".vtu":
        raise InputError(f"{path}: a mesh is written as VTU, so the name must end in .vtu")
    by_element = _arrays(cell_data, mesh.n_elements, "element")
    if mesh.regions:
        region = np.zeros(mesh.n_elements, np.int32)
        for number, elements in enumerate(mesh.regions.values(), start=1):
            region[elements] = number
        by_element.setdefault("region", region)
    ends = np.cumsum([len(cells) for cells in mesh.cells.values()])[:-1]
    grid = meshio.Mesh(
        mesh.points,
        [_cell_block(name, cells) for name, cells in mesh.cells.items()],
        point_data=_arrays(point_data, mesh.n_nodes, "node"),
        cell_data={name: np.split(values, ends) for name, values in by_element.items()},
    )
    with replacing(path) as temporary:
        meshio.vtu.write(temporary, grid, compression=None, header_type="UInt64")


def _cell_block(name: str, cells: NDArray[np.int32]) -> meshio.CellBlock:
    block = meshio.CellBlock("tetra", cells)
    block.type = name  # its constructor does not know wedge15, though its writer does
    return block


def _arrays(data: Mapping[str, Any], count: int, noun: str) -> dict[str, NDArray[Any]]:
    arrays = {}
    for name, values in data.items():
        array = on_host(real_array(values, str(name)))
        is_flat = array.ndim == 1 and array.size and array.size % count == 0
        if array.shape[:1] != (count,) and not is_flat:
            raise InputError(f"{name} needs a row for each of the {count} {noun}s: {array.shape}")
        rows = array.reshape(count, -1).astype(np.uint8 if array.dtype == bool else array.dtype)
        arrays[_as_attribute(str(name))] = rows[:, 0] if rows.shape[1] == 1 else rows
    return arrays


def _as_attribute(name: str) -> str:
    """meshio puts names between quotes as they are, in the locale's encoding."""
    if not name.isprintable():
        raise InputError(f"the array name {name!r} has control characters")
    return escape(name, {'"': "&quot;"}).encode("ascii", "xmlcharrefreplace").decode()
