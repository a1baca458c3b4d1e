"""Time `read_mesh` on a cube of tetrahedra with shuffled nodes, as Gmsh and Abaqus files.

    python -m benchmarks.reading [TETRAHEDRA ...]

"checks" is the part of the time that looks for repeated elements and folds, and "add" is how
much they add to the rest of the read.
"""

import argparse
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import fem_assembly as fa
from fem_assembly.mesh.overlaps import first_listings, folded_elements

from .workloads import cube_of


def cube(n_tetrahedra: int) -> fa.Mesh:
    grid = cube_of("tetra", round((n_tetrahedra / 6) ** (1 / 3)))
    numbers = np.random.default_rng(0).permutation(grid.n_nodes)
    return fa.Mesh(grid.points[np.argsort(numbers)], numbers[grid.cells["tetra"]])


def numbered_cells(mesh: fa.Mesh) -> np.ndarray:
    return np.column_stack([np.arange(mesh.n_elements), mesh.cells["tetra"]]) + 1


def write_gmsh(path: Path, mesh: fa.Mesh, binary: bool) -> None:
    n, m = mesh.n_nodes, mesh.n_elements
    with path.open("wb") as file:

        def put(values: np.ndarray | list[int], dtype: str = "<i8") -> None:
            array = np.asarray(values, dtype)
            if binary:
                file.write(array.tobytes())
            else:
                np.savetxt(file, np.atleast_2d(array), "%.16g" if dtype == "<f8" else "%d")

        file.write(b"$MeshFormat\n" + (b"4.1 1 8\n\1\0\0\0" if binary else b"4.1 0 8"))
        file.write(b"\n$EndMeshFormat\n$Nodes\n")
        put([1, n, 1, n])
        put([3, 1, 0], "<i4")
        put([n])
        put(np.arange(1, n + 1)[:, None])
        put(mesh.points, "<f8")
        file.write(b"\n$EndNodes\n$Elements\n")
        put([1, m, 1, m])
        put([3, 1, 4], "<i4")
        put([m])
        put(numbered_cells(mesh))
        file.write(b"\n$EndElements\n")


def write_abaqus(path: Path, mesh: fa.Mesh) -> None:
    nodes = np.column_stack([np.arange(1, mesh.n_nodes + 1), mesh.points])
    with path.open("w") as file:
        np.savetxt(file, nodes, "%.16g", ", ", header="*Node", comments="")
        np.savetxt(
            file, numbered_cells(mesh), "%d", ", ", header="*Element, type=C3D4", comments=""
        )


WRITERS: dict[str, Callable[[Path, fa.Mesh], None]] = {
    "gmsh-binary.msh": partial(write_gmsh, binary=True),
    "gmsh-text.msh": partial(write_gmsh, binary=False),
    "abaqus.inp": write_abaqus,
}


def check(mesh: fa.Mesh) -> None:
    first_listings(mesh.cells["tetra"])
    folded_elements(mesh)


def best_of_three(work: Callable[[], object]) -> float:
    return min(timeit.repeat(work, number=1, repeat=3))


def main() -> None:
    parser = argparse.ArgumentParser(description="Time reading mesh files.")
    parser.add_argument("sizes", nargs="*", type=int, default=[500_000, 5_000_000])
    print(f"{'file':<16}{'tetrahedra':>12}{'MB':>6}{'read, s':>9}{'checks, s':>11}{'add':>6}")
    for mesh in map(cube, parser.parse_args().sizes):
        checks = best_of_three(partial(check, mesh))
        for name, write in WRITERS.items():
            with TemporaryDirectory() as folder:
                path = Path(folder, name)
                write(path, mesh)
                assert np.array_equal(fa.read_mesh(path).cells["tetra"], mesh.cells["tetra"])
                seconds = best_of_three(partial(fa.read_mesh, path))
                size = path.stat().st_size / 1e6
            times = f"{seconds:>9.3f}{checks:>11.3f}{checks / (seconds - checks):>6.0%}"
            print(f"{name:<16}{mesh.n_elements:>12,}{size:>6.0f}{times}")


if __name__ == "__main__":
    main()
