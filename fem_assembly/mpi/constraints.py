"""Prescribed values in a distributed system."""

from functools import partial
from typing import Any

import numpy as np

from ..arrays import on_host
from ..constraints import Constraints, fixes_in, hold
from ..errors import InputError
from ..mesh.selection import Where
from .agreement import agreed, collectively
from .exchange import Rows
from .matrix import DistributedMatrix
from .selection import Prescription, prescribed_at_owners


def apply_constraints(K: DistributedMatrix, f: Any, constraints: Constraints) -> None:
    """Change `K` and this rank's part of `f` in place, as the serial `apply_constraints` does."""
    subdomain, local, comm = K.subdomain, K.local, K.subdomain.comm
    with collectively(comm):
        given: list[tuple[Where, Prescription]] = [
            (fix.where, partial(fix.dofs_and_values, per_node=K.components))
            for fix in fixes_in(constraints)
        ]
        if f is not None:
            _check_load(f, K.components * subdomain.owned.count)
    agreed(comm, "the number of constraints", len(given))
    wanted = prescribed_at_owners(subdomain, K.components, given, "constraints")
    is_unused = np.diff(on_host(local.indptr[: len(wanted) + 1])) == 1
    wanted[is_unused[:, None] & np.isnan(wanted)] = 0
    # Ghosts too: their columns are in this rank's rows.
    with_ghosts = subdomain.nodes.fetch(wanted).ravel()
    is_held, values = ~np.isnan(with_ghosts), np.nan_to_num(with_ghosts)
    typical = sum(comm.allgather(abs(K.diagonal()).sum(dtype=float))) / K.shape[0] or 1.0

    with collectively(comm), local.pattern.backend.active():
        owned = slice(wanted.size)
        remaining = None if f is None else f - (local @ values)[owned]
        _fill_diagonal(K, np.flatnonzero(is_held[owned] & (K.diagonal() <= 0)), typical)
        diagonal = hold(local, is_held)
        if f is not None:
            f[:] = np.where(is_held[owned], (diagonal * values)[owned], remaining)


def _check_load(f: Any, size: int) -> None:
    if not (isinstance(f, np.ndarray) and f.dtype.kind == "f" and f.flags.writeable):
        raise InputError("f is changed in place, so it must be a writable NumPy array of floats")
    if f.shape != (size,) or not np.isfinite(f).all():
        raise InputError(f"f must be this rank's {size} finite values; its shape is {f.shape}")


def _fill_diagonal(K: DistributedMatrix, dofs: Rows, value: float) -> None:
    """`hold` would fill these from this rank's rows alone, and so vary with the partition."""
    pattern = K.local.pattern
    nodes, parts = (pattern.backend.asarray(a, np.intp) for a in np.divmod(dofs, K.components))
    K.local.data[pattern.diagonal_blocks[nodes], parts, parts] = value
