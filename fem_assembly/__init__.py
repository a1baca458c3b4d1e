"""Node-parallel finite-element assembly on the GPU and on CPU threads."""

from . import reference
from .assembler import Assembler, assemble
from .connectivity import Connectivity, build_connectivity
from .errors import DeviceError, FemAssemblyError, InputError, MeshError, SolveError
from .forms import AnisotropicElasticity, Diffusion, Elasticity, Mass, NeoHookean, Nodal, form
from .matrix import BlockMatrix
from .mesh import Mesh, read_mesh

__version__ = "0.1.0"

__all__ = [
    "AnisotropicElasticity",
    "Assembler",
    "BlockMatrix",
    "Connectivity",
    "DeviceError",
    "Diffusion",
    "Elasticity",
    "FemAssemblyError",
    "InputError",
    "Mass",
    "Mesh",
    "MeshError",
    "NeoHookean",
    "Nodal",
    "SolveError",
    "assemble",
    "build_connectivity",
    "form",
    "read_mesh",
    "reference",
]
