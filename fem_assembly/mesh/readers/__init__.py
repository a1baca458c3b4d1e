"""Reading mesh files."""

from os import PathLike
from pathlib import Path

from ...errors import MeshError
from ..mesh import Mesh


def read_mesh(path: str | PathLike[str]) -> Mesh:
    """Read the volume cells and the groups of a Gmsh file."""
    import meshio

    try:
        return Mesh.from_meshio(meshio.gmsh.read(Path(path)))
    except (OSError, ValueError, meshio.ReadError) as error:
        raise MeshError(f"{path}: {error}") from error
