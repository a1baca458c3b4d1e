"""A solver computes its own element matrices, and has them summed for SciPy to solve with."""

from pathlib import Path

import numpy as np
import scipy.sparse.linalg

import fem_assembly as fa

mesh = fa.read_mesh(Path(__file__).parent.parent / "meshes/beam.msh")

# The Laplacian of each tetrahedron: its volume times the products of its gradients.
corners = mesh.points[mesh.cells["tetra"]]
affine = np.dstack([np.ones((mesh.n_elements, 4)), corners])
gradients = np.linalg.inv(affine)[:, 1:]
Ke = abs(np.linalg.det(affine))[:, None, None] / 6 * (gradients.swapaxes(1, 2) @ gradients)

K = fa.Assembler(mesh).matrix(Ke)
held, f = K.copy(), np.zeros(mesh.n_nodes)
fa.apply_constraints(held, f, [fa.Fix("root", 0.0), fa.Fix("tip", 1.0)])
u = scipy.sparse.linalg.spsolve(held.to_scipy("csc"), f)

conductance = u @ (K @ u)
print(f"conductance {conductance:.6g}, which is the section's area over the length")
