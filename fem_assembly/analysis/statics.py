"""Solving `K u = f` under constraints."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..arrays import Array, like_inputs, on_host
from ..constraints import Constraints, checked_vector
from ..errors import InputError, SolveError, numbered
from ..matrix import BlockMatrix
from .iteration import Step, conjugate_gradients, restarted_gmres
from .system import SINGULAR, System, factorised, norm

_WORST_ROUNDING = 1e-4  # a residual above this share of the load is refused, whatever its cause


def solve(K: BlockMatrix, f: Any, constraints: Constraints = (), rtol: float = 1e-8) -> Array:
    """The `u` that meets the constraints, and `K u = f` elsewhere. The inputs are left unchanged.

    The residual is at most `rtol` of the load, or else as small as rounding lets it be. If no such
    `u` is found, `SolveError` gives the likely cause. The result lies where `f` does.
    """
    if not 0 < rtol < 1:
        raise InputError(f"rtol must lie between 0 and 1, not {rtol}")
    system = System(K, constraints)
    with system.backend.active():
        load = on_host(checked_vector(K, f, "f")).ravel()
        system.refuse_limp_nodes()
        _refuse_free_motion(system)
        remaining = np.where(system.is_held, 0, load - system.lifting)
        free = _solution(system, remaining, rtol)
        return like_inputs(np.where(system.is_held, system.values, free).astype(K.dtype), [f])


def _refuse_free_motion(system: System) -> None:
    motions = system.free_motions()
    if not len(motions.moving):
        return
    ways = int(np.count_nonzero(motions.moving == motions.moving[0]))
    freedom = f"can move rigidly in {ways} way{'s' * (ways > 1)}"
    if system.A.components != 3:
        freedom = "has no prescribed value to set its level"
    if motions.pieces.max() == 0:
        raise SolveError(f"the body is not supported: it {freedom}. Fix more of it")
    nodes = numbered("node", np.flatnonzero(motions.pieces == motions.moving[0]), most=4)
    raise SolveError(
        f"the mesh has {motions.pieces.max() + 1} separate pieces, and the one with {nodes} is "
        f"loose: it {freedom}. Fix it, or mesh the pieces with shared nodes"
    )


def _solution(system: System, load: Array, rtol: float) -> Array:
    """Correct the solution until its true residual is small enough."""
    size = float(abs(load).max())
    if size == 0:
        return load
    load = load / size  # so that squares stay in range, whatever the units
    for step, tries in _methods(system):
        u, residual = np.zeros_like(load), load
        for _ in range(tries):
            u += step(residual, rtol * norm(load))
            residual = load - system.A @ u
            rounding = 10 * np.finfo(float).eps * norm(system.diagonal * u) / norm(load)
            error = norm(residual) / norm(load)
            if error <= max(rtol, min(rounding, _WORST_ROUNDING)):
                return u * size
            if not error < 0.1:
                break
    raise SolveError(
        f"no convergence: the residual is {error:.1e} of the load. Either the matrix is far from "
        f"positive definite, as past buckling, or {SINGULAR}"
    )


def _methods(system: System) -> Iterator[tuple[Step, int]]:
    """The methods to try in turn, and how many corrections each may make."""
    if not system.is_small:
        is_for_cg = system.is_symmetric and system.diagonal.min() > 0
        method = conjugate_gradients if is_for_cg else restarted_gmres
        yield method(system.A, patience=1 if system.is_factorisable else 20), 2
    if system.is_factorisable:
        yield _direct(system), 3


def _direct(system: System) -> Step:
    factors = factorised(system.A, system.is_symmetric)
    # A mechanism that this load leaves at rest would still put arbitrary motion in the answer.
    scale = np.sqrt(abs(system.diagonal))
    probe = np.random.default_rng(0).normal(size=len(scale)) * scale
    if not norm(system.A @ factors.solve(probe) - probe) < 1e-3 * norm(probe):
        raise SolveError(SINGULAR)
    return lambda load, tolerance: factors.solve(load)
