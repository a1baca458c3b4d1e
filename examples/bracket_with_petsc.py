"""The bracket of bracket.py, solved by PETSc: mpiexec -n 4 python bracket_with_petsc.py

It writes bracket.vtu.
"""

from pathlib import Path

from mpi4py import MPI
from petsc4py import PETSc

import fem_assembly as fa
from fem_assembly import mpi

comm, mesh = MPI.COMM_WORLD, None
with mpi.collectively(comm):  # if rank 0 cannot read the file, every rank stops
    if comm.rank == 0:
        mesh = fa.read_mesh(Path(__file__).parent.parent / "meshes/bracket.msh").to_quadratic()
material = fa.Elasticity(
    E={"steel": 210e9, "aluminium": 70e9}, nu={"steel": 0.3, "aluminium": 0.33}
)
weight = fa.Gravity({"steel": 7850, "aluminium": 2700}, g=(0, 0, -9.81))

asm = mpi.DistributedAssembler(mesh)
K = asm.matrix(material)
f = asm.vector(fa.Pressure("load", 1e5)) + asm.vector(weight)
mpi.apply_constraints(K, f, [fa.Fix("clamp")])

A = K.to_petsc()
x, b = A.createVecs()
b.setArray(f)
solver = PETSc.KSP().create(comm)
solver.setOperators(A)
solver.setType("cg")
solver.getPC().setType("gamg")
solver.setTolerances(rtol=1e-10)
solver.setErrorIfNotConverged(True)
solver.solve(b, x)

u, compliance = asm.collect(x.array), b.dot(x)
if mesh:
    mesh.write("bracket.vtu", point_data={"displacement": u})
    print(f"compliance {compliance:.9g} J after {solver.getIterationNumber()} iterations")
