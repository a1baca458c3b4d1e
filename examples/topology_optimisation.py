"""Where to put 40% of a cantilever's material. It writes cantilever.vtu.

Each element's density sets its stiffness (the SIMP method), and the matrix is assembled again in
place at every step.
"""

from pathlib import Path

import numpy as np

import fem_assembly as fa

beam = fa.read_mesh(Path(__file__).parent.parent / "meshes/beam.msh").refine()
mesh = fa.Mesh(beam.points * [0.4, 0.5, 4], beam.cells, boundaries=beam.boundaries)
asm, cells = fa.Assembler(mesh), mesh.cells["tetra"]
volume = abs(np.linalg.det(mesh.points[cells[:, 1:]] - mesh.points[cells[:, :1]])) / 6
f = asm.vector(fa.Traction("tip", (0, 0, -1e6)))


def smoothed(values: np.ndarray) -> np.ndarray:
    """Average over the elements round each node and back, which prevents chequered designs."""
    totals, weights = (asm.vector(np.outer(v, np.ones(4))) for v in (values * volume, volume))
    return (totals / weights)[cells].mean(axis=1)


density, K, history = np.full(mesh.n_elements, 0.4), None, []
for _ in range(25):
    material = fa.Elasticity(E=70e9 * density**3, nu=0.3)
    K = asm.matrix(material, out=K)
    u = fa.solve(K, f, [fa.Fix("root")])
    history.append(f @ u)
    benefit = smoothed(fa.strain_energy(asm, material, u) / volume) / density

    low, high = benefit.min(), benefit.max()
    while high > low * (1 + 1e-9):  # seek the price of material that spends exactly the budget
        price = np.sqrt(low * high)
        trial = np.clip(density * np.sqrt(benefit / price), density - 0.2, density + 0.2).clip(
            0.02, 1
        )
        low, high = (price, high) if trial @ volume > 0.4 * volume.sum() else (low, price)
    density = trial

mesh.write("cantilever.vtu", cell_data={"density": density})
print(f"{history[0] / history[-1]:.2f} times as stiff as the same material spread evenly")
