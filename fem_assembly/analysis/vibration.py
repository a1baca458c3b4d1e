"""Natural frequencies and mode shapes."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from ..arrays import Array, Floats, on_host
from ..constraints import Constraints, fixes_in
from ..errors import InputError, SolveError
from ..matrix import BlockMatrix
from .eigenpairs import Problem, improved
from .operators import Operator
from .preconditioners import Apply, multigrid
from .system import SINGULAR, System, factorised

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
    n_free = np.count_nonzero(~stiffness.is_held)
    if not isinstance(n, int | np.integer) or not 1 <= n <= n_free:
        raise InputError(f"n must be from 1 to the {n_free} free degrees of freedom, not {n}")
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
            if n_free < 10 * (n + _SPARE_VECTORS):
                found = _dense_modes(stiffness, mass, n_rigid, n - n_rigid)
            else:
                found = _iterated_modes(stiffness, mass, rigid, n - n_rigid)
            squares[n_rigid:], shapes[:, n_rigid:] = found
    if squares.min() < 0:
        raise SolveError("the stiffness has a negative eigenvalue, so the body is unstable")
    signs = np.sign(shapes[abs(shapes).argmax(axis=0), np.arange(n)])
    return np.sqrt(squares) / (2 * np.pi), shapes * signs


def _dense_modes(stiffness: System, mass: System, n_rigid: int, n: int) -> tuple[Floats, Floats]:
    import scipy.linalg

    free = np.flatnonzero(~stiffness.is_held)
    K, M = (system.A.to_scipy("csr")[free][:, free].toarray() for system in (stiffness, mass))
    shapes = np.zeros((len(stiffness.is_held), n))
    squares, shapes[free] = scipy.linalg.eigh(K, M, subset_by_index=(n_rigid, n_rigid + n - 1))
    return squares, shapes


def _iterated_modes(
    stiffness: System, mass: System, rigid: Floats, n: int
) -> tuple[Floats, Floats]:
    """The modes above the `rigid` ones. Residuals are scaled by the mass, to suit any units."""
    backend, is_free = stiffness.backend, ~stiffness.is_held
    on_device = partial(backend.asarray, dtype=np.float64)
    typical = float(stiffness.diagonal[is_free].sum() / mass.diagonal[is_free].sum())
    noise = 100 * np.finfo(float).eps * typical
    shifted = stiffness.A
    if rigid.size:
        shifted = shifted + max(_SHIFT, stiffness.rounding) * typical * mass.A
    K, M = _by_rows(Operator.of(stiffness.A)), _by_rows(Operator.of(mass.A))
    mask, scale = on_device(is_free), on_device(is_free / np.sqrt(mass.diagonal))
    motions, inertia = on_device(rigid.T), on_device((mass.A @ rigid).T)

    def balanced(forces: Array) -> Array:
        """Less what accelerates the rigid motions, which rounding in the stiffness leaves."""
        return forces - forces @ motions.T @ inertia if rigid.size else forces

    def elastic(shapes: Array) -> Array:
        """Less the rigid motions, and at rest where held."""
        return mask * (shapes - shapes @ inertia.T @ motions if rigid.size else shapes)

    def precondition(forces: Array) -> Array:
        return elastic(_by_rows(inverse)(balanced(forces)))

    def unsettled(squares: Floats, residuals: Array) -> NDArray[np.intp]:
        norms = on_host(((scale * balanced(residuals)) ** 2).sum(axis=1)) ** 0.5
        is_off = ~(norms <= np.maximum(_RESIDUAL * abs(squares), noise))
        return np.flatnonzero(is_off & is_off[:n].any())

    def by_factors() -> Apply:
        solve = factorised(shifted, is_symmetric=True).solve
        return lambda forces: on_device(solve(on_host(forces)))

    inverse = by_factors() if stiffness.is_small else multigrid(shifted)
    start = np.random.default_rng(0).normal(size=(n + _SPARE_VECTORS, len(is_free)))
    vectors = scale * on_device(start)
    for attempt in range(60):
        if attempt == 5 and stiffness.is_factorisable and not stiffness.is_small:
            inverse = by_factors()
        # Each attempt starts afresh, since the products that LOBPCG updates gather rounding.
        values, vectors = improved(Problem(K, M, precondition, unsettled), elastic(vectors), 12)
        squares, wanted = values[:n], vectors[:n]
        residuals = K(wanted) - on_device(squares[:, None]) * M(wanted)
        settled = not len(unsettled(squares, residuals))
        if not settled and attempt > 2:
            # A slender part's residual stalls on rounding, which hardly moves its eigenvalues.
            errors = on_host((residuals * precondition(residuals)).sum(axis=1))
            settled = bool((abs(errors) < 1e-10 * abs(squares)).all())
        if settled:
            return np.where(abs(squares) < noise / 100, 0, squares), backend.to_host(wanted).T
    raise SolveError(f"the modes did not converge; perhaps {SINGULAR}")


def _by_rows(operator: Apply) -> Apply:
    return lambda vectors: np.stack([operator(vector) for vector in vectors])
