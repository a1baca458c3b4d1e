"""Meshes: their arrays, groups, subdivision and files."""

from .mesh import Mesh
from .readers import read_mesh

__all__ = ["Mesh", "read_mesh"]
