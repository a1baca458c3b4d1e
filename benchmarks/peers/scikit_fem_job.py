"""The static analysis in scikit-fem, solved by CG with pyamg and the rigid-body modes.

It borrows our reader and writer, which are faster than meshio's, and leaves out the stress.
"""

from pathlib import Path

import numpy as np
import pyamg
import skfem

import fem_assembly as fa

from . import PRESSURE, G, bracket_materials
from .scikit_fem import basis_of, stiffness

NAME = "scikit-fem and pyamg"


def analyse(path: Path, output: Path) -> list[float]:
    mesh = fa.read_mesh(path)
    lam, mu, density = (values[:, None] for values in bracket_materials(mesh))
    basis = basis_of(mesh.points, mesh.cells["tetra10"])
    K = skfem.BilinearForm(stiffness, nthreads=2).assemble(basis, lam=lam, mu=mu)
    top = basis.mesh.facets_satisfying(lambda x: x[2] > 0.12 - 1e-9)
    f = skfem.LinearForm(lambda v, w: w.density * G[2] * v[2]).assemble(basis, density=density)
    f += skfem.LinearForm(lambda v, w: -PRESSURE * v[2]).assemble(basis.boundary(top))

    points = basis.doflocs[:, ::3].T
    free = np.flatnonzero(np.repeat(points[:, 0] > 1e-9, 3))
    rigid = fa.rigid_body_modes(fa.Mesh(points, [[0, 1, 2, 3]]))[free]
    solver = pyamg.smoothed_aggregation_solver(K[free][:, free].tobsr((3, 3)), rigid)
    u = np.zeros(len(f))
    u[free] = solver.solve(f[free], tol=1e-8, maxiter=2000, accel="cg")
    fa.Mesh(points, basis.element_dofs[::3].T // 3).write(output, {"displacement": u})
    return [f @ u]
