"""The meshes that are timed. Gmsh makes each on first use, and `cache/` keeps it."""

import subprocess
import sys
from pathlib import Path

import numpy as np

import fem_assembly as fa

ROOT = Path(__file__).parent.parent
CACHE = Path(__file__).with_name("cache")


def mesh_file(part: str, size: float, order: int = 1) -> Path:
    """A part of `meshes/make_meshes.py` with elements of at most `size`."""
    path = CACHE / f"{part}-{size}-{order}.msh"
    if not path.exists():
        CACHE.mkdir(exist_ok=True)
        unfinished = path.with_name(f"unfinished-{path.name}")
        arguments = [part, str(size), str(unfinished), "--order", str(order)]
        subprocess.run([sys.executable, ROOT / "meshes/make_meshes.py", *arguments], check=True)
        unfinished.replace(path)
    return path


def bracket_file() -> Path:
    """The bracket in 532,343 linear tetrahedra."""
    return mesh_file("bracket", 0.00168)


def quadratic_bracket_file() -> Path:
    """The bracket in 63,137 quadratic tetrahedra."""
    return mesh_file("bracket", 0.0036, order=2)


def bracket(refinements: int = 0) -> fa.Mesh:
    return refined(fa.read_mesh(bracket_file()), refinements)


def pipe(refinements: int = 0) -> fa.Mesh:
    return refined(fa.read_mesh(mesh_file("pipe", 0.0062)), refinements)


def refined(mesh: fa.Mesh, times: int) -> fa.Mesh:
    for _ in range(times):
        mesh = mesh.refine()
    return mesh


def shuffled(mesh: fa.Mesh) -> fa.Mesh:
    """The mesh with its nodes and elements in random order."""
    rng = np.random.default_rng(0)
    order = rng.permutation(mesh.n_nodes)
    number = np.argsort(order).astype(np.int32)
    cells = {name: number[block[rng.permutation(len(block))]] for name, block in mesh.cells.items()}
    return fa.Mesh(mesh.points[order], cells)


def moduli(mesh: fa.Mesh) -> np.ndarray:
    """A Young's modulus for each element."""
    return np.random.default_rng(1).uniform(0.5, 2, mesh.n_elements)
