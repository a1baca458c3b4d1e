"""Node-parallel finite-element assembly on the GPU and on CPU threads."""

from .errors import DeviceError, FemAssemblyError, InputError, MeshError, SolveError
from .mesh import Mesh, read_mesh

__version__ = "0.1.0"

__all__ = [
    "DeviceError",
    "FemAssemblyError",
    "InputError",
    "Mesh",
    "MeshError",
    "SolveError",
    "read_mesh",
]
