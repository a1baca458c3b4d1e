"""Krylov iterations on the matrix's own product."""

from collections.abc import Callable

import numpy as np

from ..arrays import Array, on_host
from ..errors import SolveError
from ..matrix import BlockMatrix
from .operators import Operator
from .preconditioners import preconditioner_for
from .system import SINGULAR, norm

Step = Callable[[Array, float], Array]  # from a load and a tolerance to a rough solution

_TINY = 1e-300  # keeps 0/0 out of the steps between convergence and the next look


def conjugate_gradients(A: BlockMatrix, patience: int) -> Step:
    """SciPy's and CuPy's would fetch a number from the GPU at every step, and wait for it.

    Here all stays on the device, but for a look at the residual's norm now and then.
    """
    times, (precondition, most_steps, steps_between_looks) = Operator.of(A), preconditioner_for(A)

    def iterate(load: Array, tolerance: float) -> Array:
        residual = A.pattern.backend.asarray(load, np.float64, copy=True)
        u, direction = 0 * residual, precondition(residual)
        alignment, start = (residual * direction).sum(), norm(residual)
        for _ in range(patience * most_steps // steps_between_looks):
            for _ in range(steps_between_looks):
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
        return on_host(u)

    return iterate


def restarted_gmres(A: BlockMatrix, patience: int) -> Step:
    """For an unsymmetric or indefinite matrix: SciPy's LGMRES and incomplete LU, on the host."""
    from scipy.sparse.linalg import LinearOperator, lgmres, spilu

    try:
        factors = spilu(
            A.to_scipy("csc"), 1e-3, 4, permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0.01
        )
    except RuntimeError as error:
        raise SolveError(SINGULAR) from error
    inverse = LinearOperator(A.shape, factors.solve, dtype=np.float64)
    return lambda load, tolerance: lgmres(
        A, load, rtol=0, atol=tolerance, maxiter=10 * patience, M=inverse
    )[0]
