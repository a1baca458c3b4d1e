"""The static analysis and six modes in NGSolve, with its sparse Cholesky factorisation.

It borrows our reader, and leaves out the stress and the output file.
"""

from pathlib import Path

import netgen.meshing
import ngsolve as ng
import numpy as np
import scipy.sparse.linalg

import fem_assembly as fa

from . import PRESSURE, G, bracket_materials
from .ngsolve_peer import by_element, mesh_of, stiffness

NAME = "NGSolve"


def analyse(path: Path, output: Path) -> list[float]:
    source = fa.read_mesh(path)
    geometry, number = mesh_of(source.points, source.cells["tetra10"])
    for index, (name, faces) in enumerate(source.boundaries.items(), start=1):
        geometry.Add(netgen.meshing.FaceDescriptor(surfnr=index, domin=1, bc=index))
        geometry.SetBCName(index - 1, name)
        triangles = np.ascontiguousarray(number[faces[:, [0, 1, 2, 4, 5, 3]]])
        geometry.AddElements(2, index, triangles, base=0)
    with ng.TaskManager():
        mesh = ng.Mesh(geometry)
        lam, mu, density = (by_element(mesh, values) for values in bracket_materials(source))
        space = ng.H1(mesh, order=2, dim=3, dirichlet="clamp")
        trial, test = space.TnT()
        K = stiffness(space, lam, mu, order=2).Assemble().mat
        M = ng.BilinearForm(density * trial * test * ng.dx, symmetric=True).Assemble().mat
        weight, pressure = density * G[2] * test[2] * ng.dx, -PRESSURE * test[2] * ng.ds("load")
        f = ng.LinearForm(weight + pressure).Assemble().vec
        inverse = K.Inverse(space.FreeDofs(), inverse="sparsecholesky")
        size, x, y = 3 * space.ndof, f.CreateVector(), f.CreateVector()

        def as_operator(matrix: ng.BaseMatrix) -> scipy.sparse.linalg.LinearOperator:
            def apply(vector: np.ndarray) -> np.ndarray:
                x.FV().NumPy()[:] = vector
                y.data = matrix * x
                return y.FV().NumPy().copy()

            return scipy.sparse.linalg.LinearOperator((size, size), apply, dtype=float)

        K, M, inverse = map(as_operator, (K, M, inverse))
        squares = scipy.sparse.linalg.eigsh(K, 6, M, sigma=0, OPinv=inverse, tol=1e-8)[0]
        load = f.FV().NumPy()
        return [load @ (inverse @ load), *np.sqrt(np.sort(squares)) / (2 * np.pi)]
