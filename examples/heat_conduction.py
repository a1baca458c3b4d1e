"""A thick pipe, heated through its bore and cooled on the outside."""

from pathlib import Path

import numpy as np

import fem_assembly as fa

mesh = fa.read_mesh(Path(__file__).parent.parent / "meshes/pipe.msh")
asm = fa.Assembler(mesh)

K = asm.matrix(fa.Diffusion(conductivity=50))
heat = asm.vector(fa.HeatFlux("bore", 1e5))
outside = fa.Fix(lambda x: np.hypot(x[:, 0], x[:, 1]) > 0.0999, value=20)
temperature = fa.solve(K, heat, [outside])

at_bore = temperature[mesh.boundaries["bore"]].mean()
print(f"the bore is at {at_bore:.2f} degrees; theory gives {20 + 120 * np.log(0.1 / 0.06):.2f}")
