"""A steel and aluminium bracket under pressure and its own weight. It writes bracket.vtu."""

from pathlib import Path

import fem_assembly as fa

mesh = fa.read_mesh(Path(__file__).parent.parent / "meshes/bracket.msh").to_quadratic()
material = fa.Elasticity(
    E={"steel": 210e9, "aluminium": 70e9}, nu={"steel": 0.3, "aluminium": 0.33}
)
weight = fa.Gravity({"steel": 7850, "aluminium": 2700}, g=(0, 0, -9.81))

asm = fa.Assembler(mesh)
K = asm.matrix(material)
f = asm.vector(fa.Pressure("load", 1e5)) + asm.vector(weight)
u = fa.solve(K, f, [fa.Fix("clamp")])

von_mises = fa.von_mises(fa.stress(asm, material, u))
mesh.write("bracket.vtu", point_data={"displacement": u, "von_mises": von_mises})
print(f"compliance {f @ u:.6g} J, peak stress {von_mises.max() / 1e6:.3g} MPa")
print(f"the clamp carries {fa.reaction(K, u, f, 'clamp')[2]:.6g} N")
