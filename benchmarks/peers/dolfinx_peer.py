"""DOLFINx's time for an elastic stiffness, with its own blocked CSR matrix.

    mpiexec -n RANKS python dolfinx_peer.py MESH.npz

The file holds `points`, `cells` (4 or 10 columns, in meshio's order) and `E` for each element.
"first" goes from those arrays to the matrix, and "again" refills it. Neither includes compiling.
"""

import json
import sys
from collections.abc import Callable
from typing import Any

import basix.ufl
import numpy as np
import ufl
from dolfinx import fem
from dolfinx.mesh import create_mesh
from mpi4py import MPI

NU = 0.3
COMM = MPI.COMM_WORLD
COMPILER = {"cffi_extra_compile_args": ["-O3", "-march=native", "-ffast-math"]}
TO_BASIX_ORDER = [0, 1, 2, 3, 9, 8, 5, 7, 6, 4]


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    """The seconds until the last rank is done, and this rank's result."""
    COMM.Barrier()
    start = MPI.Wtime()
    result = work()
    COMM.Barrier()
    return MPI.Wtime() - start, result


def own_share(rows: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(np.array_split(rows, COMM.size)[COMM.rank])


def stiffness_form(points: np.ndarray, cells: np.ndarray, young: np.ndarray) -> ufl.Form:
    degree = 1 if cells.shape[1] == 4 else 2
    element = basix.ufl.element("P", "tetrahedron", degree, shape=(3,))
    own_cells = own_share(cells).take(TO_BASIX_ORDER[: cells.shape[1]], axis=1).astype(np.int64)
    mesh = create_mesh(COMM, own_cells, ufl.Mesh(element), own_share(points))
    E = fem.Function(fem.functionspace(mesh, ("DG", 0)))
    E.x.array[E.function_space.dofmap.list.ravel()] = young[mesh.topology.original_cell_index]
    space = fem.functionspace(mesh, element)
    strain, virtual = (ufl.sym(ufl.grad(f(space))) for f in (ufl.TrialFunction, ufl.TestFunction))
    lam, mu = NU / ((1 + NU) * (1 - 2 * NU)), 0.5 / (1 + NU)
    work = 2 * mu * ufl.inner(strain, virtual) + lam * ufl.tr(strain) * ufl.tr(virtual)
    return E * work * ufl.dx(degree=2 * degree - 2)


def filled(matrix: Any, form: fem.Form) -> Any:
    matrix.data[:] = 0
    fem.assemble_matrix(matrix, form)
    matrix.scatter_reverse()
    return matrix


def measure(points: np.ndarray, cells: np.ndarray, young: np.ndarray) -> dict[str, float]:
    meshing, symbolic = timed(lambda: stiffness_form(points, cells, young))
    form = fem.form(symbolic, jit_options=COMPILER)
    assembling, matrix = timed(lambda: filled(fem.create_matrix(form), form))
    again = min(timed(lambda: filled(matrix, form))[0] for _ in range(3))
    return {
        "first": meshing + assembling,
        "again": again,
        "frobenius": matrix.squared_norm() ** 0.5,
    }


def main() -> None:
    with np.load(sys.argv[1]) as file:
        arrays = file["points"], file["cells"], file["E"]
    runs = [measure(*arrays) for _ in range(3)]
    if COMM.rank == 0:
        print(json.dumps({key: min(run[key] for run in runs) for key in runs[0]}))


if __name__ == "__main__":
    main()
