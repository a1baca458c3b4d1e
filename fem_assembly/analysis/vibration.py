"""Natural frequencies and mode shapes."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..arrays import on_host
from ..constraints import Constraints, fixes_in
from ..errors import InputError, SolveError
from ..matrix import BlockMatrix
from .operators import Operator
from .preconditioners import multigrid
from .system import SINGULAR, System, factorised

Floats = NDArray[np.float64]

_SPARE_VECTORS = 2  # they speed up the highest wanted mode, and need not converge themselves
_RESIDUAL = 5e-4  # relative; an eigenvalue's error is about its square
_SHIFT = 1e-11  # of the mean eigenvalue: enough to make a free body's matrix invertible


def modes(
    K: BlockMatrix, M: BlockMatrix, constraints: Constraints = (), n: int = 6
) -> tuple[Floats, Floats]:
    """The lowest `n` frequencies in hertz, and their shapes as columns with unit modal mass.

    Held components stay at rest. Each rigid motion that is left free is a mode at 0 Hz.
    """
    fixes = fixes_in(constraints)
    stiffness, mass = System(K, fixes), System(M, fixes)
    K.require_like(M)
    free = np.flatnonzero(~stiffness.is_held)
    if not isinstance(n, int | np.integer) or not 1 <= n <= len(free):
        raise InputError(f"n must be from 1 to the {len(free)} free degrees of freedom, not {n}")
    with stiffness.backend.active():
        stiffness.refuse_limp_nodes()
        if mass.diagonal.min() <= 0:
            raise SolveError("every free node needs some mass; give its elements a small density")
        if not (stiffness.is_symmetric and mass.is_symmetric):
            raise SolveError("modes need symmetric matrices")
        rigid = stiffness.free_motions().as_columns()
        rigid = rigid @ np.linalg.inv(np.linalg.cholesky(rigid.T @ (mass.A @ rigid))).T
        squares, shapes = np.zeros(n), np.zeros((K.shape[0], n))
        n_rigid = min(n, rigid.shape[1])
        shapes[:, :n_rigid] = rigid[:, :n_rigid]
        if n > n_rigid:
            found = _elastic_modes(stiffness, mass, free, rigid[free], n - n_rigid)
            squares[n_rigid:], shapes[free, n_rigid:] = found
    if squares.min() < 0:
        raise SolveError("the stiffness has a negative eigenvalue, so the body is unstable")
    signs = np.sign(shapes[abs(shapes).argmax(axis=0), np.arange(n)])
    return np.sqrt(squares) / (2 * np.pi), shapes * signs


def _elastic_modes(
    stiffness: System, mass: System, free: NDArray[np.intp], rigid: Floats, n: int
) -> tuple[Floats, Floats]:
    """By SciPy's LOBPCG, on the free unknowns scaled to unit mass, so that units do not matter."""
    import scipy.linalg
    from scipy.sparse.linalg import lobpcg

    n_rigid, width = rigid.shape[1], n + _SPARE_VECTORS
    if len(free) < 10 * (width + n_rigid):
        K, M = (system.A.to_scipy("csr")[free][:, free].toarray() for system in (stiffness, mass))
        return scipy.linalg.eigh(K, M, subset_by_index=(n_rigid, n_rigid + n - 1))

    scale = 1 / np.sqrt(mass.diagonal[free, None])
    typical = float(stiffness.diagonal[free].sum() / mass.diagonal[free].sum())
    shifted = (
        stiffness.A + max(_SHIFT, stiffness.rounding) * typical * mass.A if n_rigid else stiffness.A
    )
    backend = stiffness.backend

    def on_device(operator: Callable[[Any], Any]) -> Callable[[Floats], Floats]:
        return lambda vector: on_host(operator(backend.asarray(vector, np.float64)))

    def scaled(operator: Callable[[Floats], Floats], by: Floats) -> Callable[[Floats], Floats]:
        def apply(columns: Floats) -> Floats:
            whole = np.zeros((columns.shape[1], len(mass.diagonal)))
            whole[:, free] = (by * columns).T
            return by * np.stack([operator(vector)[free] for vector in whole], axis=1)

        return apply

    A, B = (scaled(on_device(Operator.of(system.A)), scale) for system in (stiffness, mass))
    excluded: Any = rigid / scale if n_rigid else None
    noise = 100 * np.finfo(float).eps * typical
    vectors, tolerance = np.random.default_rng(0).normal(size=(len(free), width)), noise
    inverse: Any = None if stiffness.is_small else on_device(multigrid(shifted))
    inertia = B(excluded) if n_rigid else None

    def balanced(forces: Floats) -> Floats:
        """Less what accelerates the rigid motions, which rounding in the stiffness leaves."""
        return forces - inertia @ (excluded.T @ forces) if n_rigid else forces

    def precondition(forces: Floats) -> Floats:
        return scaled(inverse, 1 / scale)(balanced(forces))

    for attempt in range(60):
        if inverse is None or (attempt == 5 and stiffness.is_factorisable):
            inverse = factorised(shifted, is_symmetric=True).solve
        steps = 12 if attempt else 6
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of stopping early; the tests below decide
            values, vectors = lobpcg(A, vectors, B, precondition, excluded, tolerance, steps, False)
        squares, wanted = values[:n], vectors[:, :n]
        residuals = balanced(A(wanted) - B(wanted) * squares)
        allowed = np.maximum(_RESIDUAL * abs(squares), noise)
        settled = (np.linalg.norm(residuals, axis=0) <= allowed).all()
        if not settled and attempt > 2:
            # A slender part's residual stalls on rounding, which hardly moves its eigenvalues.
            errors = (residuals * precondition(residuals)).sum(axis=0)
            settled = (abs(errors) < 1e-10 * abs(squares)).all()
        if settled:
            return np.where(abs(squares) < noise / 100, 0, squares), scale * wanted
        tolerance = allowed.min()
    raise SolveError(f"the modes did not converge; perhaps {SINGULAR}")
