"""A matrix with its constraints, examined for what would make a solver's answer wrong."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..constraints import Constraints, hold, prescribed_by
from ..errors import InputError, SolveError, numbered
from ..matrix import BlockMatrix
from .rigid import FreeMotions, free_motions

_SMALL = 12_000  # unknowns that are factorised at once
# Those that are factorised if iteration is slow. It is so on thin parts, whose factors are small.
_FACTORISABLE = 100_000


class System:
    """`A` is a float64 copy of `K` with the held degrees of freedom uncoupled."""

    def __init__(self, K: BlockMatrix, constraints: Constraints) -> None:
        self.is_held, self.values = prescribed_by(constraints, K)
        self.backend, self.rounding = K.pattern.backend, float(np.finfo(K.dtype).eps)
        self.A = BlockMatrix(K.mesh, K.pattern, self.backend.asarray(K.data, np.float64, copy=True))
        self.lifting = self.A @ self.values  # the forces that the prescribed values bring
        self.diagonal = hold(self.A, self.is_held)
        self.is_small, self.is_factorisable = K.shape[0] <= _SMALL, K.shape[0] <= _FACTORISABLE
        if not np.isfinite(self.lifting).all():
            raise InputError("the matrix must be finite")

    def refuse_limp_nodes(self) -> None:
        if len(limp := np.flatnonzero(self.diagonal == 0)):
            nodes = numbered("node", np.unique(limp // self.A.components))
            raise SolveError(
                f"the matrix has a zero diagonal at {nodes}: every element there has no stiffness. "
                "Give them a little, or fix those nodes"
            )

    @cached_property
    def is_symmetric(self) -> bool:
        """Whether `x A y = y A x` for random vectors, scaled so that every row counts alike."""
        scale = np.sqrt(abs(self.diagonal))
        x, y = np.random.default_rng(0).normal(size=(2, len(scale))) / scale
        terms = x * (self.A @ y), y * (self.A @ x)
        return bool(
            abs(np.sum(terms[0] - terms[1])) < 1e3 * self.rounding * np.linalg.norm(terms[0])
        )

    def free_motions(self) -> FreeMotions:
        return free_motions(self.A, self.is_held, max(1e-14, self.rounding / 4))


def factorised(A: BlockMatrix, is_symmetric: bool) -> Any:
    """SuperLU's factors, on the host."""
    from scipy.sparse.linalg import splu

    symmetric = {
        "permc_spec": "MMD_AT_PLUS_A",
        "diag_pivot_thresh": 0.01,
        "options": {"SymmetricMode": True},
    }
    try:
        return splu(A.to_scipy("csc"), **(symmetric if is_symmetric else {}))
    except RuntimeError as error:
        raise SolveError(SINGULAR) from error


SINGULAR = (
    "the matrix is singular or nearly so. Likely causes are parts that meet only at a node or "
    "along an edge, a part held only by elements with no stiffness, or an extremely slender part"
)


def norm(vector: NDArray[Any]) -> float:
    """BLAS's sum would depend on its thread count."""
    return float((vector * vector).sum()) ** 0.5
