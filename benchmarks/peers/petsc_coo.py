"""PETSc's COO interface, on given element matrices."""

from typing import Any

from petsc4py import PETSc

from . import Peer
from .triplets import rows_and_columns


def prepare(points: Any, cells: Any, Ke: Any) -> Peer:
    matrix = PETSc.Mat().create(PETSc.COMM_SELF)
    matrix.setSizes(points.size)
    matrix.setType("aij")
    matrix.setPreallocationCOO(*rows_and_columns(cells))
    return Peer(
        lambda: matrix.setValuesCOO(Ke.ravel(), PETSc.InsertMode.INSERT_VALUES),
        lambda _: {"frobenius": matrix.norm(PETSc.NormType.FROBENIUS)},
    )
