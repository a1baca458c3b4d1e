"""Krylov iterations on the matrix's own product."""

from collections.abc import Callable

import numpy as np

from ..arrays import Array
from ..errors import SolveError
from ..matrix import BlockMatrix
from .operators import Operator
from .preconditioners import Preconditioner
from .system import SINGULAR, norm

_TINY = 1e-300  # keeps 0/0 out of the steps between convergence and the next look


def conjugate_gradients(
    A: BlockMatrix, load: Array, preconditioner: Preconditioner, tolerance: float
) -> Array:
    """SciPy's and CuPy's would fetch a number from the GPU at every step, and wait for it.

    Here all stays on the device, but for a look at the residual's norm now and then.
    """
    times, precondition = Operator.of(A), preconditioner.apply
    u, residual = 0 * load, load.copy()
    direction = precondition(residual)
    alignment, start = (residual * direction).sum(), norm(load)
    for _ in range(preconditioner.most_steps // preconditioner.steps_between_looks):
        for _ in range(preconditioner.steps_between_looks):
            force = times(direction)
            length = alignment / ((direction * force).sum() + _TINY)
            u += length * direction
            residual -= length * force
            smoothed = precondition(residual)
            previous, alignment = alignment, (residual * smoothed).sum()
            direction *= alignment / (previous + _TINY)
            direction += smoothed
        if not tolerance < norm(residual) < 1e12 * start:
            break
    return u


def restarted_gmres(A: BlockMatrix) -> Callable[[Array, float], Array]:
    """For an unsymmetric or indefinite matrix: SciPy's LGMRES and incomplete LU, on the host."""
    from scipy.sparse.linalg import LinearOperator, lgmres, spilu

    try:
        factors = spilu(
            A.to_scipy("csc"), 1e-3, 4, permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0.01
        )
    except RuntimeError as error:
        raise SolveError(SINGULAR) from error
    inverse = LinearOperator(A.shape, factors.solve, dtype=np.float64)
    return lambda load, tolerance: lgmres(A, load, rtol=0, atol=tolerance, maxiter=100, M=inverse)[
        0
    ]
