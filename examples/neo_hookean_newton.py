"""A rubber bar stretched to twice its length, by Newton's method with one matrix throughout."""

from pathlib import Path

import numpy as np

import fem_assembly as fa

mesh = fa.read_mesh(Path(__file__).parent.parent / "meshes/beam.msh")
asm = fa.Assembler(mesh)
u = np.zeros(3 * mesh.n_nodes)
rubber = fa.NeoHookean(E=1e6, nu=0.45, displacement=u)  # it reads u at every assembly
K = asm.matrix(rubber)

rollers = [
    fa.Fix("root", components="x"),
    fa.Fix(lambda x: x[:, 1] < 1e-9, components="y"),
    fa.Fix(lambda x: x[:, 2] < 1e-9, components="z"),
]
for _ in range(4):
    pull = 0.25  # each step's first iteration moves the tip, and the others restore balance
    for _ in range(10):
        asm.matrix(rubber, out=K)
        step = fa.solve(K, -asm.vector(rubber), [*rollers, fa.Fix("tip", pull, "x")])
        u += step
        pull = 0.0
        if abs(step).max() < 1e-10:
            break
    else:
        raise SystemExit("Newton's method did not converge")

force = asm.vector(rubber)[3 * np.unique(mesh.boundaries["tip"])].sum()
print(f"the bar pulls back with {force:.6g} N")
