"""Every other public function at two sizes, in milliseconds."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import fem_assembly as fa

from . import workloads
from .measure import Row, milliseconds


def functions(device: str) -> Iterator[Row]:
    columns = {}
    with TemporaryDirectory() as folder:
        for mesh in (workloads.pipe(), workloads.pipe(1)):
            calls = _calls(mesh, device, Path(folder)).items()
            columns[f"{mesh.n_elements:,} tets"] = {
                name: milliseconds(c, 0.05) for name, c in calls
            }
    for name, _ in calls:
        yield {"call": name} | {size: times[name] for size, times in columns.items()}


def _calls(mesh: fa.Mesh, device: str, folder: Path) -> dict[str, Callable[[], object]]:
    assembler, material = fa.Assembler(mesh, device), fa.Elasticity({"wall": 210e9}, 0.3)
    K, fixed = assembler.matrix(material), [fa.Fix("bottom")]
    u, fe = np.sin(mesh.points).ravel(), np.ones((mesh.n_elements, 12))
    f, held = assembler.vector(fa.Pressure("bore", 1e5)), K.copy()
    return {
        "refine": mesh.refine,
        "to_quadratic": mesh.to_quadratic,
        "Elem_Conc": lambda: fa.build_connectivity(mesh.cells, device=device).Elem_Conc,
        "matrix, E by region": partial(assembler.matrix, material),
        "vector, Gravity": partial(assembler.vector, fa.Gravity(7850, (0, 0, -9.81))),
        "vector, Pressure": partial(assembler.vector, fa.Pressure("bore", 1e5)),
        "vector, NeoHookean": partial(assembler.vector, fa.NeoHookean(1, 0.3, u)),
        "vector, given": partial(assembler.vector, fe),
        "apply_constraints": partial(fa.apply_constraints, held, f.copy(), fixed),
        "K @ x": partial(K.matvec, u),
        "K + 0.25 * K": lambda: K + 0.25 * K,
        "to_scipy, bsr": K.to_scipy,
        "to_scipy, csr": partial(K.to_scipy, "csr"),
        "to_scipy, csc": partial(K.to_scipy, "csc"),
        "save, npz": partial(K.save, folder / "K.npz"),
        "save, mtx": partial(K.save, folder / "K.mtx"),
        "solve": partial(fa.solve, K, f, fixed),
        "stress": partial(fa.stress, assembler, material, u),
        "strain_energy": partial(fa.strain_energy, assembler, material, u),
        "Mesh.write": partial(mesh.write, folder / "u.vtu", {"u": u}),
        "reference.assemble_coo": partial(fa.reference.assemble_coo, mesh, material),
    }
